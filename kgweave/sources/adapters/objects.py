"""Convert the graphs and data frames of other Python libraries to a `Graph`."""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyoxigraph as ox

from kgweave.errors import UsageError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.graph import Graph
from kgweave.sources.adapters.rows import (
    AttributeValue,
    NodeLabel,
    RowConverter,
    get_libraries,
    is_node_reference,
)
from kgweave.sources.interning import intern_statements
from kgweave.sources.repair import TermRepairer

_SUPPORTED_LIBRARIES = frozenset(
    ("rdflib", "pyoxigraph", "owlready2", "pykeen", "networkx", "pandas", "polars", "pyarrow")
)
_COLUMN_NAMES_BY_POSITION = (
    ("subject", "s", "head", "head_label", "source", "from"),
    ("predicate", "p", "relation", "relation_label", "rel", "property", "type"),
    ("object", "o", "tail", "tail_label", "target", "to", "value"),
)
TRIPLE_HEADERS = (
    ("subject", "predicate", "object"),
    ("s", "p", "o"),
    ("head", "relation", "tail"),
)
"""The headers that make a file a table of triples."""
_MIN_ROWS_TO_INFER_TABLE = 20
_SAMPLE_SIZE = 1000
_EDGE_PREDICATE_KEYS = ("predicate", "relation", "label", "type")
_DEFAULT_EDGE_PREDICATE = "relatedTo"


def is_library_object(value: object) -> bool:
    """Return whether a supported library defines `value`, which is then a single source.

    Most such objects are iterable, so they could be mistaken for a list of sources.
    """
    return not isinstance(value, str) and bool(get_libraries(value) & _SUPPORTED_LIBRARIES)


def is_stream(value: object) -> bool:
    return not is_library_object(value) and hasattr(value, "read")


def unpack_data_frame(frame: Any) -> tuple[list[str], Iterable[Any]]:
    """Return the lowercase column names and the rows of a pandas, Polars or Arrow table."""
    headers = _list_headers(frame)
    if "pyarrow" in get_libraries(frame):
        return headers, zip(*(column.to_pylist() for column in frame.columns), strict=True)
    if hasattr(frame, "iter_rows"):
        return headers, frame.iter_rows()
    return headers, frame.itertuples(index=False, name=None)


def is_record_list(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], Mapping)


def is_data_frame(value: object) -> bool:
    """Check the class, because an owlready2 ontology returns None for any unknown attribute."""
    return hasattr(type(value), "columns") and hasattr(type(value), "__len__")


def is_wide_frame(frame: Any) -> bool:
    """Return whether each row of a data frame is an entity, as opposed to a triple.

    Three columns are triples, unless the first is a key and the second cannot hold predicates.
    """
    headers = _list_headers(frame)
    columns = [column for column, header in enumerate(headers) if header != "graph"]
    if len(columns) != 3:
        return True
    named_count = sum(not set(names).isdisjoint(headers) for names in _COLUMN_NAMES_BY_POSITION)
    if named_count > 1 or not set(_COLUMN_NAMES_BY_POSITION[1][:-1]).isdisjoint(headers):
        return False
    rows = list(unpack_data_frame(frame[:_SAMPLE_SIZE])[1])
    key = headers.index("id") if "id" in headers else columns[0]
    keys, predicates = ({str(row[column]) for row in rows} for column in (key, columns[1]))
    if len(keys) < len(rows) or all(map(is_node_reference, predicates)):
        return False
    is_varied = len(rows) >= _MIN_ROWS_TO_INFER_TABLE and 2 * len(predicates) > len(rows)
    return is_varied or ("id" in headers and (len(predicates) > 1 or len(rows) < 2))


def convert_object(name: str, source: Any, base: str, *, strict: bool) -> Graph:
    """Return the graph of a library object or an iterable of triples.

    `base` is prepended to each label that is not an IRI.

    Raises:
        UsageError: `source` has no supported type or shape.
        SourceError: A row is not a triple, or `strict` is set and something needs a repair.
    """
    diagnostics, libraries = Diagnostics(), get_libraries(source)
    prefixes: dict[str, str] = {}
    if isinstance(source, ox.Store | ox.Dataset):
        statements: Iterable[Any] = source
    elif "owlready2" in libraries:
        buffer = io.BytesIO()
        source.save(buffer, format="ntriples")
        statements = ox.parse(buffer.getvalue(), ox.RdfFormat.N_TRIPLES, lenient=True)
    else:
        if "rdflib" in libraries and hasattr(source, "namespaces"):
            prefixes = {prefix: str(namespace) for prefix, namespace in source.namespaces()}
        statements = RowConverter(name, base, diagnostics).convert_rows(
            _extract_rows(name, source, diagnostics)
        )
    graph = intern_statements(name, statements, TermRepairer(base, diagnostics))
    diagnostics.check_strict(name, strict=strict)
    return replace(graph, prefixes=prefixes, diagnostics=diagnostics.to_list())


def _list_headers(frame: Any) -> list[str]:
    names = frame.column_names if "pyarrow" in get_libraries(frame) else frame.columns
    return [str(name).lower() for name in names]


def _extract_rows(name: str, source: Any, diagnostics: Diagnostics) -> list[Any]:
    """Return the triples or quads of `source`, as `RowConverter` accepts them."""
    libraries = get_libraries(source)
    if "rdflib" in libraries and hasattr(source, "quads"):  # includes the named graphs
        return list(source.quads((None, None, None, None)))
    if "pykeen" in libraries:
        return _extract_pykeen_rows(name, source)
    if "networkx" in libraries:
        return list(_extract_networkx_rows(source, diagnostics))
    if is_data_frame(source):
        return _extract_data_frame_rows(source)
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise UsageError(f"{name} must be a file, a URL or a graph, not {type(source).__name__}")
    rows = source.tolist() if isinstance(source, np.ndarray) else source
    # `DataFrame.itertuples()` puts the index first.
    return [row[1:] if getattr(row, "_fields", ())[:1] == ("Index",) else row for row in rows]


def _extract_pykeen_rows(name: str, factory: Any) -> list[Any]:
    if not hasattr(factory, "entity_to_id"):
        raise UsageError(
            f"{name} must be a TriplesFactory that has labels, got {type(factory).__name__}"
        )
    entities = {entity_id: NodeLabel([label]) for label, entity_id in factory.entity_to_id.items()}
    relations = {relation_id: label for label, relation_id in factory.relation_to_id.items()}
    edges = [
        (entities[head], relations[relation], entities[tail])
        for head, relation, tail in factory.mapped_triples.tolist()
    ]
    return edges + [
        (entities[entity_id], attribute, value)
        for attribute, column in getattr(factory, "literals_to_id", {}).items()
        for entity_id, value in enumerate(factory.numeric_literals[:, column].tolist())
        if value  # PyKEEN stores a missing value as zero
    ]


def _extract_networkx_rows(graph: Any, diagnostics: Diagnostics) -> Iterator[Any]:
    for node, attributes in graph.nodes(data=True):
        for attribute, values in attributes.items():
            for value in values if isinstance(values, list | set | tuple) else [values]:
                if isinstance(value, Iterable) and not isinstance(value, str):
                    diagnostics.add("attribute", repr(attribute))
                else:
                    yield NodeLabel([node]), attribute, AttributeValue([value])
    edge_options = {"keys": True} if graph.is_multigraph() else {}
    for head, tail, *edge_keys, attributes in graph.edges(data=True, **edge_options):
        if "triples" in attributes:  # set by rdflib's conversion to networkx
            yield from attributes["triples"]
            continue
        predicate_key = next((key for key in _EDGE_PREDICATE_KEYS if key in attributes), None)
        if predicate_key:
            predicate = attributes[predicate_key]
        else:  # a multigraph assigns integer keys to the edges that have none
            explicit_keys = (key for key in edge_keys if type(key) is not int)
            predicate = next(explicit_keys, _DEFAULT_EDGE_PREDICATE)
        for attribute in sorted(map(str, attributes.keys() - {predicate_key})):
            diagnostics.add("attribute", repr(attribute))
        yield NodeLabel([head]), predicate, NodeLabel([tail])
        if not graph.is_directed():
            yield NodeLabel([tail]), predicate, NodeLabel([head])


def _extract_data_frame_rows(frame: Any) -> list[Any]:
    """Assign the columns to subject, predicate and object by name, and the rest by position."""
    headers, rows = unpack_data_frame(frame)
    columns = [column for column, header in enumerate(headers) if header != "graph"]
    named_columns = [
        next((column for column in columns if headers[column] in names), None)
        for names in _COLUMN_NAMES_BY_POSITION
    ]
    other_columns = (column for column in columns if column not in named_columns)
    column_order = [next(other_columns) if column is None else column for column in named_columns]
    return [[row[column] for column in column_order] for row in rows]
