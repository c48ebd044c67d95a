"""Compile inner loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kgweave.utils.arrays import IntArray

F = TypeVar("F", bound=Callable[..., Any])

PREFETCH_DISTANCE = 8
"""How many iterations ahead a kernel prefetches, so that the cache misses overlap."""
_CACHE_LINE_BYTES = 64
_MAX_PREFETCHED_LINES = 16


def compile_kernel(function: F) -> F:
    """Compile `function` on its first call, without the GIL and with an on-disk cache.

    Division by zero raises no error, which lets loops vectorize.
    Write plain loops: a numpy function or a slice assignment can take seconds to compile.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(
        function
    )
    with suppress(RuntimeError):  # no cache directory is writable, as in a read-only container
        compiled.enable_caching()
    return cast(F, compiled)


@compile_kernel
def find_lower_bound(values: IntArray, start: int, stop: int, key: int) -> int:
    """Return the first index of the sorted `values[start:stop]` with a value >= `key`."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < key:
            start = middle + 1
        else:
            stop = middle
    return start


def _type_prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        is_write, locality, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(prefetch, [address, is_write, locality, is_data])

    return numba.void(array, numba.intp), generate_code


prefetch_item = cast(Callable[[NDArray[Any], Any], None], intrinsic(_type_prefetch))
"""In a kernel, start to load the item at a flat index into the cache. Any index is safe."""


@compile_kernel
def prefetch_range(array: NDArray[Any], start: int, stop: int) -> None:
    """Like `prefetch_item`, for the beginning of the contiguous `array[start:stop]`."""
    step = _CACHE_LINE_BYTES // array.itemsize
    for index in range(start, min(stop, start + _MAX_PREFETCHED_LINES * step) + step - 1, step):
        prefetch_item(array, index)
