"""Read one sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.sources.archives import check_expansion
from kgweave.sources.tables.cells import format_cell
from kgweave.sources.tables.options import MAX_HEADER_ROW, TableOptions, format_option
from kgweave.sources.tables.raw_table import EmptyTableError, RawTable, find_header

_SHEET_DIRECTORY = "xl/worksheets/"
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_STYLES_FILE = "xl/styles.xml"
_PADDING_FORMAT = re.compile(rb'formatCode="00+"')
_MAX_CELLS = 200_000_000
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_workbook(name: str, content: bytes, options: TableOptions) -> RawTable:
    """Return all cells as strings. A formula gives the value that was saved with it.

    Raises:
        SourceError: The file is malformed or too large, or the sheet is ambiguous.
    """
    diagnostics = Diagnostics()
    try:
        is_package = zipfile.is_zipfile(io.BytesIO(content))
        has_padding = is_package and _inspect_package(name, content, diagnostics)
        sheet = _choose_sheet(name, CalamineWorkbook.from_filelike(io.BytesIO(content)), options)
        rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise SourceError(name, f"not a valid, complete workbook: {error}") from None
    if has_padding:
        _restore_leading_zeros(content, sheet.name, rows)
    sample = [list(map(format_cell, row)) for row in rows[: MAX_HEADER_ROW + 1]]
    index = find_header(name, sample, options, diagnostics)
    if index + 1 == len(rows):
        raise EmptyTableError(name, "the table has a header, but no rows")
    columns = zip(*rows[index + 1 :], strict=True)
    arrays = [pa.array(list(map(format_cell, column)), pa.large_string()) for column in columns]
    row_numbers = np.arange(index + 1, len(rows)) + 1
    return RawTable(name, sample[index], arrays, row_numbers, diagnostics=diagnostics)


def _inspect_package(name: str, content: bytes, diagnostics: Diagnostics) -> bool:
    """Check the limits and the formulas. Return whether a cell format pads numbers with zeros."""
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        members = package.infolist()
        check_expansion(name, len(content), sum(m.file_size for m in members), len(members))
        for member in members:
            xml = package.read(member) if member.filename.startswith(_SHEET_DIRECTORY) else b""
            for cell in _FORMULA_WITHOUT_VALUE.findall(xml if b"</f>" in xml else b""):
                diagnostics.add("formula", cell.decode())
            if dimension := _DIMENSION.search(
                xml, 0, 1 << 12
            ):  # the library allocates the whole rectangle
                letters = enumerate(reversed(dimension[1]))
                width = sum((letter - ord("A") + 1) * 26**power for power, letter in letters)
                if width * int(dimension[2]) > _MAX_CELLS:
                    last_cell = b"".join(dimension.groups()).decode()
                    cause = f"a sheet extends to {last_cell}, which is over {_MAX_CELLS:,} cells"
                    raise SourceError(name, f"{cause}; delete its unused rows and columns")
        styles = package.read(_STYLES_FILE) if _STYLES_FILE in package.namelist() else b""
    return bool(_PADDING_FORMAT.search(styles))


def _choose_sheet(name: str, workbook: Any, options: TableOptions) -> Any:
    worksheets = [m for m in workbook.sheets_metadata if m.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is None:
        names = [m.name for m in worksheets if m.visible == SheetVisibleEnum.Visible]
    else:
        names = [m.name for m in worksheets if m.name.casefold() == options.sheet.casefold()]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) == 1:
        return sheets[0]
    cause = f"{len(sheets)} sheets have data"
    if options.sheet is not None:
        cause = f"no sheet {options.sheet!r} has data"
    listing = ", ".join(repr(sheet.name) for sheet in sheets or worksheets)
    raise SourceError(name, f"{cause}; choose from {listing} with {format_option('sheet', 'NAME')}")


def _restore_leading_zeros(content: bytes, sheet_name: str, rows: list[list[Any]]) -> None:
    """A postal code may be the number 501 with the format 00000. Only openpyxl reads formats."""
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet_name]
    sheet.reset_dimensions()
    for cells in sheet.iter_rows():
        for cell in cells:
            if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
                padded = str(cell.value).zfill(len(cell.number_format))
                rows[cell.row - 1][cell.column - 1] = padded
