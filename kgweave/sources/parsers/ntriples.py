"""Read N-Triples in its usual layout on all cores: one triple per line, with single spaces.

The lines are split and dictionary-encoded in blocks. So each distinct term is checked only once: by
a pattern if it is plain, and else by pyoxigraph.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyoxigraph as ox

from kgweave.rdf.graph import Graph
from kgweave.rdf.graph_columns import sort_literals
from kgweave.rdf.literal_table import LiteralTable
from kgweave.rdf.terms import Literal
from kgweave.runtime.parallel import iterate_parallel, parallel_map, run_parallel, split_into_chunks
from kgweave.sources.interning import format_literal_type
from kgweave.utils.arrays import BoolArray, IntArray, select_rows, sort_unique_rows
from kgweave.utils.mapped_arrays import spill_array
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    concatenate_strings,
    encode_strings,
    join_columns,
    mark_members,
    mark_prefixed,
    match_strings,
    select_strings,
    slice_strings,
    to_arrow_strings,
)
from kgweave.utils.string_ranks import sort_strings

_BLOCK_SIZE = 1 << 21
_BLOCKS_PER_THREAD = 4
_MAX_LINE_LENGTH = 1 << 23
_IRI_CHARACTERS = r"([A-Za-z0-9._~:/?@!$&'()*+,;=\x{a0}-\x{d7ff}-]|%[0-9A-Fa-f]{2})*"
_PLAIN_TERM = (
    rf"^(<[a-z]+://[A-Za-z0-9.-]+(/{_IRI_CHARACTERS})?(#{_IRI_CHARACTERS})?>"
    r'|"[^"\\\r]*"[^" ]*) $'
)
"""An IRI or a literal without escapes, with the space after it."""


class _UnusualLayoutError(Exception):
    """The document may still be valid."""


class _Block(NamedTuple):
    tokens: PackedStrings
    """The distinct terms, each with the space after it, and the ends of lines."""
    rows: IntArray
    """Shape (lines, 4): indices into `tokens`."""


def read_plain_ntriples(name: str, stream: IO[bytes]) -> Graph | None:
    """Return None if the document is invalid, or has another layout or a triple term."""
    try:
        return _build_graph(name, _merge_blocks(list(_split_blocks(stream))))
    except (_UnusualLayoutError, SyntaxError, pa.ArrowInvalid):
        return None


def _require_layout(condition: object) -> None:
    if not condition:
        raise _UnusualLayoutError


def _split_blocks(stream: IO[bytes]) -> Iterator[_Block]:
    contents = iter(lambda: stream.read(_BLOCK_SIZE) + stream.readline(_MAX_LINE_LENGTH), b"")
    return iterate_parallel(_split_lines, contents, _BLOCKS_PER_THREAD)


def _split_lines(content: bytes) -> _Block:
    _require_layout(len(content) < _MAX_LINE_LENGTH)
    data = np.frombuffer(content if content.endswith(b"\n") else content + b"\n", np.uint8)
    lines = PackedStrings(data, np.append(0, np.flatnonzero(data == ord("\n")) + 1))
    if (is_skipped := np.isin(data[lines.offsets[:-1]], list(b"#\r\n"))).any():
        # A carriage return ends a comment too.
        _require_layout(not match_strings(select_strings(lines, is_skipped), r"\r[^\n]").any())
        lines = select_strings(lines, ~is_skipped)
    token_starts = np.flatnonzero(lines.data == ord(" ")) + 1
    firsts = token_starts.searchsorted(lines.offsets, "right")
    _require_layout((np.diff(firsts) >= 3).all())
    bounds = [token_starts[index] for index in (firsts[:-1], firsts[:-1] + 1, firsts[1:] - 1)]
    offsets = np.append(0, np.column_stack([*bounds, lines.offsets[1:]]))
    tokens, ids = encode_strings(PackedStrings(lines.data, offsets))
    return _Block(tokens, ids.reshape(-1, 4))


def _merge_blocks(blocks: list[_Block]) -> _Block:
    _require_layout(blocks)
    tokens, ids = encode_strings(concatenate_strings(block.tokens for block in blocks))
    ids_by_block = np.split(ids, np.cumsum([len(block.tokens) for block in blocks]))
    rows = [ids[block.rows] for ids, block in zip(ids_by_block, blocks, strict=False)]
    to_arrow_strings(tokens).validate(full=True)  # as UTF-8
    return _Block(tokens, np.concatenate(rows))


def _build_graph(name: str, block: _Block) -> Graph:
    tokens, (subjects, predicates, objects, ends) = block.tokens, block.rows.T
    initials, is_end = tokens.data[tokens.offsets[:-1]], mark_members(tokens, (".\n", ".\r\n"))
    is_literal = initials == ord('"')
    _require_layout(len(ends) and is_end[ends].all() and not is_literal[subjects].any())
    _require_layout(
        (initials == ord("<"))[predicates].all() and not mark_prefixed(tokens, "<<").any()
    )
    _require_layout((is_literal | is_end | (initials == ord("<")) | (initials == ord("_"))).all())
    chunks = parallel_map(
        lambda rows: match_strings(tokens[rows], _PLAIN_TERM), split_into_chunks(len(tokens))
    )
    is_plain = np.concatenate(chunks)
    tasks: list[Any] = [
        lambda: _encode_nodes(tokens, is_plain, ~is_literal & ~is_end),
        lambda: _encode_literals(tokens, is_plain, is_literal),
    ]
    (terms, term_ids), (literals, literal_ids) = run_parallel(*tasks)
    ids = np.where(is_literal, literal_ids, term_ids)[block.rows[:, :3]]
    edges, attributes = parallel_map(
        lambda mask: spill_array(sort_unique_rows(select_rows(ids, mask[objects]))),
        (~is_literal, is_literal),
    )
    return Graph(name, terms.spill_arrays(), literals, edges, attributes)


def _parse_terms(tokens: Sequence[str]) -> list[Any]:
    """The graph name shows that a token holds exactly one term, and starts no comment."""
    document = join_columns("<a:s> <a:p> ", tokens, "<a:g> .\n").data.tobytes()
    quads = list(ox.parse(document, ox.RdfFormat.N_QUADS))
    _require_layout(
        len(quads) == len(tokens) and not any(type(q.graph_name) is ox.DefaultGraph for q in quads)
    )
    return [quad.object for quad in quads]


def _scatter_ids(masks: Iterable[BoolArray], id_groups: Iterable[IntArray], count: int) -> IntArray:
    ids = np.zeros(count, np.int32)
    for mask, group in zip(masks, id_groups, strict=True):
        ids[mask] = group
    return ids


def _encode_nodes(
    tokens: PackedStrings, is_plain: BoolArray, is_node: BoolArray
) -> tuple[PackedStrings, IntArray]:
    """Return the sorted terms, and the ID of each token that is one."""
    masks = is_node & is_plain, is_node & ~is_plain
    plain, blank_labels = select_strings(tokens, masks[0]), dict[Any, str]()
    others = [
        term.value
        if type(term) is ox.NamedNode
        else blank_labels.setdefault(term, f"_:{len(blank_labels)}")
        for term in _parse_terms(select_strings(tokens, masks[1]))
    ]
    terms, id_groups = sort_strings([slice_strings(plain, 1, plain.lengths - 2), others])
    return terms, _scatter_ids(masks, id_groups, len(tokens))


def _encode_literals(
    tokens: PackedStrings, is_plain: BoolArray, is_literal: BoolArray
) -> tuple[LiteralTable, IntArray]:
    masks = is_literal & is_plain, is_literal & ~is_plain
    plain, others = select_strings(tokens, masks[0]), _parse_terms(select_strings(tokens, masks[1]))
    closing_quotes = np.flatnonzero(plain.data == ord('"'))[1::2] - plain.offsets[:-1]
    suffixes, suffix_ids = encode_strings(slice_strings(plain, closing_quotes, plain.lengths))
    examples = _parse_terms(join_columns('"', suffixes))
    types = [format_literal_type(t.datatype.value, t.language, t.direction) for t in examples]
    literals = [
        Literal(t.value, *format_literal_type(t.datatype.value, t.language, t.direction))
        for t in others
    ]
    tables = [LiteralTable(slice_strings(plain, 1, closing_quotes), suffix_ids, types)]
    table, id_groups = sort_literals([*tables, LiteralTable.from_literals(literals)])
    return table, _scatter_ids(masks, id_groups, len(tokens))
