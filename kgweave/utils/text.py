"""Format counts and tables for the terminal."""

from collections.abc import Mapping, Sequence


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return, for example, "1 link" or "1,200 links"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_breakdown(counts: Mapping[str, int], singular: str, plural: str | None = None) -> str:
    """Return the total with its non-zero parts, such as "7 anchors (4 stated, 3 derived)"."""
    details = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    total = format_count(sum(counts.values()), singular, plural)
    return f"{total} ({details})" if details else total


def format_table(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Return one line per row. `alignment` has `<` or `>` for each column.

    rich's `Table` is not used, because it takes 4 s for 10,000 rows, and `--top` allows far more.
    """
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            f"{cell:{side}{width}}"
            for cell, side, width in zip(row, alignment, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def replace_surrogates(text: str) -> str:
    """Return `text` in a form that UTF-8 can encode. A file name may hold undecodable bytes."""
    return text.encode(errors="replace").decode()


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[:max_length] + "…"
