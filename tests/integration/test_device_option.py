"""Invalid values of `device`."""

import pytest
from support.helpers import EXAMPLE, run_cli

import kgweave


def test_align_rejects_unknown_device_type():
    assert "auto, cpu, cuda" in run_cli("align", *EXAMPLE, "--device", "tpu").stderr


def test_align_rejects_missing_gpu():
    with pytest.raises(kgweave.UsageError, match="no device cuda:63"):
        kgweave.align(*EXAMPLE, device="cuda:63")
