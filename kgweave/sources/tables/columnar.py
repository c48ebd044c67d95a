"""Read the tables that have typed columns: Parquet, JSON records and data frames."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kgweave.errors import SourceError
from kgweave.sources.adapters.rows import get_libraries
from kgweave.sources.tables.cells import convert_python_values
from kgweave.sources.tables.raw_table import ID_HEADER, RawTable

_MAX_RECORD_KEYS = 2000


def read_parquet(name: str, content: bytes) -> RawTable:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError):
        raise SourceError(name, "not a valid, complete Parquet file") from None
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        match index:  # pandas stores an index of consecutive integers only as metadata
            case {"name": str(header), "start": int(start), "step": int(step)}:
                table = table.append_column(header, pa.array(start + step * np.arange(len(table))))
    return convert_frame(name, table)


def convert_records(name: str, records: Sequence[Any], row_numbers: Sequence[int]) -> RawTable:
    """Each key of the mappings `records` is a column. Nested keys are joined with dots."""
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * len(records))
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            cause = f"row {row_numbers[index]} is not a record with keys: {repr(record)[:80]}"
            raise SourceError(name, cause)
        for key, value in _flatten_record(record, ""):
            columns[key][index] = value
        if len(columns) > _MAX_RECORD_KEYS:
            raise SourceError(name, f"the records have more than {_MAX_RECORD_KEYS:,} keys")
    arrays = list(map(convert_python_values, columns.values()))
    return RawTable(
        name,
        list(columns),
        arrays,
        np.array(row_numbers, dtype=np.int64),
        has_optional_columns=True,
    )


def convert_frame(name: str, frame: Any) -> RawTable:
    """Convert a pandas data frame, or any table that has Arrow's stream interface."""
    if "pandas" in get_libraries(frame):
        frame = _restore_index(frame)
        headers = list(map(str, frame.columns))
        arrays = [_convert_series(frame.iloc[:, index]) for index in range(len(headers))]
    else:
        frame = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        headers, arrays = frame.column_names, frame.columns
    return RawTable(name, headers, arrays, np.arange(len(frame)) + 1)


def _flatten_record(record: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flatten_record(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _restore_index(frame: Any) -> Any:
    """Make columns of an index that holds data. An index of labels without a name is the ID."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        return frame.reset_index(allow_duplicates=True)
    has_id = any(str(column).lower() == ID_HEADER for column in frame.columns)
    is_label = frame.index.name is None and frame.index.inferred_type == "string"
    return frame.rename_axis(ID_HEADER).reset_index() if is_label and not has_id else frame


def _convert_series(series: Any) -> Any:
    if series.dtype != object and not str(series.dtype).startswith(("period", "interval")):
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, TypeError):
            pass
    return convert_python_values(series.tolist())
