"""Cells of text files that a spreadsheet may open."""

import re

from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import convert_strings, match_strings

_WHITESPACE_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_FORMULA_START = re.compile(r'(^|; *"?)(?=[-=+@])')
"""In many locales, a spreadsheet also starts a cell after a semicolon."""
_POSSIBLY_CHANGED = r'[^ -~]|[";]|^[-=+@ ]| $'


def escape_cell(label: str) -> str:
    """Return `label` on one line, in a form that no spreadsheet evaluates as a formula."""
    label = (label if label.isprintable() else _WHITESPACE_AND_CONTROLS.sub(" ", label)).strip()
    return _FORMULA_START.sub(r"\1'", label)


def format_tsv_cells(labels: PackedStrings) -> PackedStrings:
    """Apply `escape_cell`, and quote the cells that have a quotation mark."""

    def format_cell(label: str) -> str:
        cell = escape_cell(label)
        return '"{}"'.format(cell.replace('"', '""')) if '"' in cell else cell

    return convert_strings(labels, match_strings(labels, _POSSIBLY_CHANGED), format_cell)
