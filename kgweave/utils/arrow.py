"""Convert between numpy and Arrow through their buffers.

pyarrow's own conversions import pandas, which takes 0.25 s.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_arrow(values: NDArray[Any]) -> Any:
    """For one-dimensional numbers or booleans."""
    is_mask = values.dtype == bool
    content = np.packbits(values, bitorder="little") if is_mask else np.ascontiguousarray(values)
    array_type = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(array_type, len(values), [None, pa.py_buffer(content)])


def to_numpy(array: Any) -> NDArray[Any]:
    """For numbers, which are read-only, or booleans. `array` must have no nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).astype(bool)
    dtype = np.dtype(str(array.type))
    buffer = array.buffers()[1] if len(array) else b""
    return np.frombuffer(buffer, dtype)[array.offset : array.offset + len(array)]
