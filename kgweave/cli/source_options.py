"""The options that control how sources are read."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from kgweave.errors import SourceError, UsageError
from kgweave.remote.endpoint import Endpoint, is_url
from kgweave.sources.triples import Table, Triples

F = TypeVar("F", bound=Callable[..., Any])

_POSITION_PREFIX = re.compile(r"(?:(\d+)=)?(.*)", re.DOTALL)
_SELECTION_FLAGS = {"graphs": "--graph", "classes": "--class", "query": "--query"}
_NOT_AN_ENDPOINT = "{} applies only to a source that is a SPARQL endpoint"
_CONNECTION_KEYS = ("snapshots", "reuse_snapshot", "timeout", "max_triples", "contact")

strict = click.option(
    "--strict",
    is_flag=True,
    help="Refuse invalid IRIs and language tags. By default they are repaired.",
)
timeout = click.option(
    "--timeout",
    default=float(Endpoint.timeout),
    metavar="SECONDS",
    help="The timeout for connecting to a server, and for each read.",
)
contact = click.option(
    "--contact",
    metavar="ADDRESS",
    help="Your e-mail address or URL, for the User-Agent header. Public servers ask for it.",
)
_FILE_OPTIONS = [
    strict,
    click.option(
        "--imports",
        multiple=True,
        metavar="PATH",
        help="A local file or directory to resolve owl:imports from. Repeatable.",
    ),
    click.option(
        "--base",
        multiple=True,
        metavar="[N=]IRI",
        help="The base of relative IRIs and of a table's IDs. By default, kgweave://NAME/.",
    ),
    click.option(
        "--context",
        multiple=True,
        metavar="URL=FILE",
        help="The local copy of a remote JSON-LD context. Repeatable.",
    ),
]
_TABLE_OPTIONS = {
    "id_column": ("NAME", "The column with the IDs of a table's rows. By default, id."),
    "sheet": ("NAME", "The sheet of a workbook, if several have data."),
    "header_row": ("NUMBER", "The row of a table that names its columns."),
    "delimiter": ("CHARACTER", "The delimiter of a table, such as ';' or tab."),
    "encoding": ("NAME", "The encoding of a table, if it is not Unicode or Windows-1252."),
    "decimal_separator": ("CHARACTER", "'.' or ',', where a table's numbers do not tell."),
    "date_order": ("ORDER", "dmy, mdy or ymd, where a table's dates do not tell, or none."),
    "max_year": ("YEAR", "The latest year that a two-digit year in a table can mean."),
}
"""The metavariable and the help of each attribute of `Table`."""
_ENDPOINT_OPTIONS = [
    click.option(
        "--graph",
        "graphs",
        multiple=True,
        metavar="[N=]IRI",
        help="Read this named graph from the endpoints, or from the Nth source. Repeatable.",
    ),
    click.option(
        "--class",
        "classes",
        multiple=True,
        metavar="[N=]IRI",
        help="Read the instances of this class from the endpoints. Repeatable.",
    ),
    click.option(
        "--query",
        multiple=True,
        metavar="[N=]FILE",
        help="Read the result of the CONSTRUCT query in this file from the endpoints.",
    ),
    click.option("--snapshots", metavar="DIR", help="Cache the downloads in this directory."),
    click.option("--reuse-snapshot", is_flag=True, help="Download only what is not cached yet."),
    timeout,
    click.option(
        "--max-triples",
        default=Endpoint.max_triples,
        metavar="N",
        help="Refuse an endpoint that would return more triples.",
    ),
    contact,
]


def add_endpoint_options(command: F) -> F:
    return _add_options(command, _ENDPOINT_OPTIONS)


def add_read_options(command: F) -> F:
    table_options = [
        click.option(_format_flag(key), multiple=True, metavar=f"[N=]{metavar}", help=text)
        for key, (metavar, text) in _TABLE_OPTIONS.items()
    ]
    return _add_options(command, _FILE_OPTIONS + table_options + _ENDPOINT_OPTIONS)


def apply_source_options(
    names: Sequence[str], arguments: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Wrap each of `names` in an `Endpoint`, a `Table` or `Triples` if an option applies to it.

    Return those sources, and the remaining `arguments` for the Python API.
    """
    url_indices = endpoint_indices = [index for index, name in enumerate(names) if is_url(name)]
    if len(url_indices) > 1:
        from kgweave.sources.download import is_dump_url

        endpoint_indices = [index for index in url_indices if not is_dump_url(names[index])]
    selections = {}
    for key, flag in _SELECTION_FLAGS.items():
        selections[key] = _group_by_source(flag, arguments[key], names, endpoint_indices)
        if any(
            group and not is_url(name) for group, name in zip(selections[key], names, strict=True)
        ):
            raise UsageError(_NOT_AN_ENDPOINT.format(flag))
    bases = _group_by_source("--base", arguments.get("base", ()), names, range(len(names)))
    table_options = _parse_table_options(names, arguments)
    contexts = dict(map(_parse_context, arguments.get("context", ()))) or None
    connection = {key: arguments[key] for key in _CONNECTION_KEYS}

    sources: list[Any] = []
    for index, name in enumerate(names):
        graphs, classes, query_files = (selections[key][index] for key in _SELECTION_FLAGS)
        if len(query_files) > 1 or len(bases[index]) > 1:
            raise UsageError(f"source {index + 1} can have only one --query and one --base")
        source: Any = name
        if is_url(name):
            query = _read_query(query_files[0]) if query_files else None
            source = Endpoint(name, graphs=graphs, classes=classes, query=query, **connection)
        if table_options[index]:
            source = Table(source, **table_options[index])
        sources.append(_wrap_source(source, bases[index], contexts))

    consumed_keys = {*_SELECTION_FLAGS, *_CONNECTION_KEYS, *_TABLE_OPTIONS, "base", "context"}
    remaining = {key: value for key, value in arguments.items() if key not in consumed_keys}
    common_bases = [text for text in arguments.get("base", ()) if not _has_position(text)]
    for key in remaining.keys() & {"anchors", "decisions", "ontology"}:
        remaining[key] = [
            _wrap_source(Endpoint(n, **connection) if is_url(n) else n, common_bases, contexts)
            for n in remaining[key]
        ]
    return sources, remaining


def _wrap_source(source: Any, bases: Sequence[str], contexts: dict[str, str] | None) -> Any:
    base = bases[0] if bases else None
    return Triples(source, base=base, contexts=contexts) if base or contexts else source


def _format_flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _parse_context(text: str) -> tuple[str, str]:
    url, _, path = text.rpartition("=")
    if not (url and path):
        raise UsageError(f"--context must be URL=FILE, got {text!r}")
    return url, path


def _parse_table_options(
    names: Sequence[str], arguments: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return the attributes of each source's `Table`. A value with N= overrides one without."""
    options: list[dict[str, Any]] = [{} for _ in names]
    for key in _TABLE_OPTIONS:
        flag, texts = _format_flag(key), sorted(arguments.get(key, ()), key=_has_position)
        for index, values in enumerate(_group_by_source(flag, texts, names, range(len(names)))):
            if values and key in ("header_row", "max_year"):
                if not values[-1].isdecimal():
                    raise UsageError(f"{flag} must be an integer, got {values[-1]!r}")
                options[index][key] = int(values[-1])
            elif values:
                options[index][key] = values[-1]
    return options


def _has_position(text: str) -> bool:
    return bool(re.match(r"\d+=", text))


def _add_options(command: F, options: Sequence[Callable[[F], F]]) -> F:
    for option in reversed(options):
        command = option(command)
    return command


def _group_by_source(
    flag: str, values: Sequence[str], names: Sequence[str], default_indices: Sequence[int]
) -> list[list[str]]:
    """Assign each `[N=]VALUE` to the Nth source or, without N, to `default_indices`."""
    groups: list[list[str]] = [[] for _ in names]
    for text in values:
        position, value = _POSITION_PREFIX.fullmatch(text).groups()  # type: ignore[union-attr]
        if position and not 1 <= int(position) <= len(names):
            raise UsageError(
                f"N in {flag} must be a position from 1 to {len(names)}, got {position}"
            )
        indices = [int(position) - 1] if position else default_indices
        if not indices:
            raise UsageError(_NOT_AN_ENDPOINT.format(flag))
        for index in indices:
            groups[index].append(value)
    return groups


def _read_query(filename: str) -> str:
    try:
        return Path(filename).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise SourceError(filename, f"the query cannot be read: {cause}") from None
