"""Operations on whole graphs that work on their columns of strings, and so need pyarrow."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from kgweave.rdf.graph import Graph
from kgweave.rdf.literal_table import LiteralTable
from kgweave.rdf.terms import Literal, escape_text, format_term
from kgweave.runtime.parallel import iterate_parallel
from kgweave.utils.arrays import (
    LARGE_BLOCK_SIZE,
    IntArray,
    encode_keys,
    split_into_blocks,
)
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    convert_strings,
    join_columns,
    mark_prefixed,
    match_strings,
    select_strings,
)
from kgweave.utils.string_ranks import sort_strings

_POSSIBLY_ESCAPED = r'[^ -~\x{a0}-\x{2027}\x{206a}-\x{10ffff}]|["\\]'


def sort_literals(tables: Sequence[LiteralTable]) -> tuple[LiteralTable, list[IntArray]]:
    """Return the sorted distinct literals, and for each table the IDs of its own among them."""
    values, id_groups = sort_strings([table.values for table in tables])
    types = sorted({literal_type for table in tables for literal_type in table.types})
    type_ids = np.zeros(len(values), np.int32)
    if len(types) > 1:
        ids_by_type = {literal_type: index for index, literal_type in enumerate(types)}
        key_groups = [
            ids.astype(np.int64) * len(types)
            + np.array([ids_by_type[name] for name in table.types], np.int64)[table.type_ids]
            for table, ids in zip(tables, id_groups, strict=True)
        ]
        keys, ids = encode_keys(np.concatenate(key_groups))
        values = select_strings(values, keys // len(types))
        type_ids = (keys % len(types)).astype("i4")
        id_groups = np.split(ids, np.cumsum(list(map(len, tables)))[:-1])
    return LiteralTable(values.spill_arrays(), type_ids, types), id_groups


def format_lines(graph: Graph, line_end: str) -> Iterator[PackedStrings]:
    """Yield the triples in N-Triples syntax, in blocks. `line_end` follows each object."""
    terms, values = map(PackedStrings.from_strings, (graph.terms, graph.literals.values))
    suffixes = [format_term(Literal("", *name))[1:] for name in graph.literals.types]

    def format_node(term: str) -> str:
        return format_term(graph.triple_terms.get(term, term))

    def format_nodes(ids: IntArray) -> PackedStrings:
        nodes = select_strings(terms, ids)
        mask = mark_prefixed(nodes, "_:", '"')
        return convert_strings(join_columns("<", nodes, ">"), mask, format_node, nodes)

    def format_literals(ids: IntArray) -> PackedStrings:
        texts = select_strings(values, ids)
        texts = convert_strings(texts, match_strings(texts, _POSSIBLY_ESCAPED), escape_text)
        return join_columns('"', texts, select_strings(suffixes, graph.literals.type_ids[ids]))

    def format_rows(
        rows: IntArray, format_objects: Callable[[IntArray], PackedStrings], block: slice
    ) -> PackedStrings:
        subjects, predicates, objects = rows[block].T
        parts = format_nodes(subjects), " ", format_nodes(predicates), " ", format_objects(objects)
        return join_columns(*parts, line_end)

    for rows, format_objects in ((graph.edges, format_nodes), (graph.attributes, format_literals)):
        blocks = split_into_blocks(len(rows), LARGE_BLOCK_SIZE)
        yield from iterate_parallel(partial(format_rows, rows, format_objects), blocks)
