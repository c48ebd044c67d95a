"""Temporary changes to torch's global settings. Each is restored when its block exits."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kgweave.runtime.parallel import limit_blas_threads


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Give torch and BLAS one thread each, and keep kgweave's thread pool open.

    torch's threads spin while they wait, which is very slow when another process needs a core.
    """
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with limit_blas_threads():
            yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def enable_bfloat16_matmul() -> Iterator[None]:
    """Let oneDNN multiply float32 matrices in bfloat16 on processors where that is faster."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous_precision, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = previous_precision
