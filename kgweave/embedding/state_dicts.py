"""Convert between the state dict of a torch module and NumPy arrays, without importing PyKEEN."""

from collections.abc import Mapping
from typing import Any

import torch

from kgweave.utils.arrays import NamedArrays


def export_state_dict(module: torch.nn.Module) -> NamedArrays:
    """Return the parameters and buffers of a module on the CPU, as arrays on the same memory."""
    return {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def import_state_dict(module: torch.nn.Module, arrays: Mapping[str, Any]) -> None:
    """Copy `arrays`, which `export_state_dict` returned, into `module`."""
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
