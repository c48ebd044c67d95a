"""The validated options of a `Table`. This module imports no third-party library."""

from dataclasses import dataclass, fields
from typing import Any, Self

from kgweave.errors import UsageError
from kgweave.sources.triples import Table, TableFields
from kgweave.utils.validation import validate_choice, validate_integer

DATE_ORDERS = ("dmy", "mdy", "ymd", "none")
DECIMAL_SEPARATORS = (".", ",")
MAX_HEADER_ROW = 1000


@dataclass(frozen=True)
class TableOptions(TableFields):
    """Unlike a `Table`, it has no data, and is compared by value."""

    @classmethod
    def from_table(cls, table: Table) -> Self:
        """Raise `UsageError` if an option is invalid."""
        values = {field.name: getattr(table, field.name) for field in fields(cls)}
        values = {name: value for name, value in values.items() if value is not None}
        for name, choices in ("date_order", DATE_ORDERS), ("decimal_separator", DECIMAL_SEPARATORS):
            if name in values:
                values[name] = validate_choice(values[name], choices, name=name)
        for name, minimum, maximum in ("header_row", 1, MAX_HEADER_ROW), ("max_year", 1000, 9999):
            if name in values:
                validate_integer(values[name], name=name, minimum=minimum, maximum=maximum)
        for name in values.keys() & {"id_column", "sheet", "delimiter", "encoding"}:
            if not isinstance(values[name], str):
                raise UsageError(f"{name} must be a string, got {values[name]!r}")
        if (delimiter := values.get("delimiter", ",")) in ("tab", "\\t"):
            values["delimiter"] = "\t"
        elif len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise UsageError(f"delimiter must be one ASCII character or 'tab', got {delimiter!r}")
        try:
            "".encode(values.get("encoding", "utf-8"))
        except (LookupError, ValueError):
            cause = f"encoding must be a name such as cp1251, got {table.encoding!r}"
            raise UsageError(cause) from None
        return cls(**values)

    def select_value_options(self) -> dict[str, Any]:
        """Return those that are set and describe the values, as opposed to the file."""
        names = ("id_column", "decimal_separator", "date_order", "max_year")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def format_option(name: str, value: str = "") -> str:
    """Name an option of `Table` for a message, as the command line and Python spell it."""
    flag = f"--{name.replace('_', '-')} {value}".strip()
    return f"{flag} (in Python, Table({name}=...))"
