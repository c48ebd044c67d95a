"""Turn arrays of any type into dictionary-encoded columns of lexical forms."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.literals import is_placeholder, normalize_text
from kgweave.rdf.terms import STRING
from kgweave.rdf.vocabulary import XSD
from kgweave.sources.adapters.rows import is_missing
from kgweave.utils.arrays import BoolArray, IntArray
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    convert_strings,
    encode_arrow_strings,
    encode_strings,
    from_arrow_strings,
    mark_members,
    to_arrow_strings,
)

_MAX_EXACT_INTEGER = 2**53
_SAMPLE_SIZE = 300
_NULL_MARKERS = ("\\N", "NULL", "#N/A", "#VALUE!", "#REF!", "#DIV/0!")
"""What databases and spreadsheets write for an absent value. NA is also a country code."""


@dataclass(frozen=True, eq=False)
class TableColumn:
    """The cells of one column that are not empty. A row with a list has several."""

    header: str
    rows: IntArray
    """For each cell, the index of its row."""
    codes: IntArray
    """For each cell, an index into `values`."""
    values: PackedStrings
    """They may repeat after `replace_values`, and may be unused."""
    datatype: str = STRING

    def replace_values(self, values: Sequence[str]) -> "TableColumn":
        return replace(self, values=PackedStrings.from_strings(values))

    def select_cells(self, mask: BoolArray) -> "TableColumn":
        return self if mask.all() else replace(self, rows=self.rows[mask], codes=self.codes[mask])

    def sample_values(self) -> list[str]:
        """Return some cells, without placeholders such as "n/a"."""
        codes = self.codes[:: 1 + len(self.codes) // _SAMPLE_SIZE]
        return [
            text for text in self.values.take(codes) if not is_placeholder(normalize_text(text))
        ]


def format_cell(value: object) -> str:
    """Return the lexical form of a Python value, or "" if it is missing."""
    if type(value) is str:
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
        return str(int(value))
    if is_missing(value):
        return ""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value).lower() if isinstance(value, bool) else str(value)


def convert_python_values(values: Sequence[Any]) -> Any:
    """Return an Arrow array. Values of mixed types become text, or lists of texts."""
    if len(types := {type(value) for value in values if not is_missing(value)}) == 1 or (
        types == {int, float}
    ):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values, from_pandas=True)
    if types.isdisjoint((list, tuple, set, dict, np.ndarray)):
        return pa.array(list(map(format_cell, values)), pa.large_string())
    return pa.array([list(_list_leaves(v)) for v in values], pa.list_(pa.large_string()))


def encode_array(
    header: str, array: Any, rows: IntArray, diagnostics: Diagnostics
) -> Iterator[TableColumn]:
    """Yield the column of `array`, whose items belong to `rows`, or one per field of a struct."""
    if isinstance(array, pa.ChunkedArray) and array.type != pa.large_string():
        array = array.combine_chunks()
    array_type, types = array.type, pa.types
    if types.is_dictionary(array_type):
        yield from encode_array(header, array.dictionary.take(array.indices), rows, diagnostics)
    elif types.is_struct(array_type):
        for field, child in zip(array_type, array.flatten(), strict=True):
            yield from encode_array(f"{header}.{field.name}", child, rows, diagnostics)
    elif types.is_nested(array_type) and not types.is_union(array_type):
        if types.is_map(array_type):
            array = array.cast(pa.list_(pa.struct([array_type.key_field, array_type.item_field])))
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        yield from encode_array(header, array.flatten(), np.repeat(rows, lengths), diagnostics)
    elif array.null_count < len(array):
        try:
            texts, datatype = _format_array(array)
        except pa.ArrowException:  # binary data, such as an image
            diagnostics.add("attribute", repr(header))
            return
        values, codes = encode_arrow_strings(texts.fill_null("") if texts.null_count else texts)
        if len((cleaned := _clean_values(values)).data) < len(values.data):
            values, cleaned_codes = encode_strings(cleaned)
            codes = cleaned_codes[codes]
        column = TableColumn(header, rows, codes, values, datatype)
        yield column.select_cells(codes != values.index("")) if "" in values else column


def _clean_values(values: PackedStrings) -> PackedStrings:
    """Trim whitespace and the byte order marks of concatenated files, and empty null markers."""
    array = pc.utf8_ltrim(pc.utf8_trim_whitespace(to_arrow_strings(values)), "\ufeff")
    values = from_arrow_strings(array)
    return convert_strings(values, mark_members(values, _NULL_MARKERS), lambda _: "")


def _list_leaves(value: Any) -> Iterator[str]:
    if isinstance(value, list | tuple | set | dict | np.ndarray):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _list_leaves(item)
    else:
        yield format_cell(value)


def _format_array(array: Any) -> tuple[Any, str]:
    """Return the lexical forms of a flat array, and their datatype."""
    types = pa.types
    if isinstance(array.type, pa.BaseExtensionType):  # such as a UUID
        return pa.array(list(map(format_cell, array.to_pylist())), pa.large_string()), STRING
    if types.is_floating(array.type):
        if types.is_float16(array.type):
            array = array.cast(pa.float32())
        array = pc.if_else(pc.is_nan(array), None, array)
        with suppress(pa.ArrowInvalid):  # a missing value makes pandas turn integers into floats
            array = array.cast(pa.int64())
    elif types.is_timestamp(array.type) and not array.type.tz:
        if pc.all(pc.equal(array, pc.floor_temporal(array, unit="day"))).as_py():
            array = array.cast(pa.date32())
    elif types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    elif types.is_duration(array.type):
        seconds = pc.divide(array.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
        return _format_array(seconds)
    texts = array.cast(pa.large_string())
    if types.is_timestamp(array.type):
        texts = pc.replace_substring_regex(texts, r" ([\d:]+)(?:\.0+(Z?)$)?", r"T\1\2")
    elif types.is_floating(array.type):
        texts = pc.replace_substring(texts, "inf", "INF")
    datatypes = {
        "integer": types.is_integer,
        "double": types.is_floating,
        "decimal": types.is_decimal,
        "boolean": types.is_boolean,
        "date": types.is_date,
        "dateTime": types.is_timestamp,
        "time": types.is_time,
    }
    return texts, XSD + next((k for k, test in datatypes.items() if test(array.type)), "string")
