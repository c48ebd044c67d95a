"""The clusters as a table, and a link specification as YAML."""

from typing import IO

import yaml

from kgweave.records.cluster_table import ClusterMember, ClusterTable
from kgweave.records.spec import SpecDocument
from kgweave.serializers.cells import format_tsv_cells
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import format_integers, join_columns, select_strings

_SPEC_HEADER = """\
# What this run was told and what it inferred. To steer another run, copy this file out of the
# result directory, edit it, and give it as --spec.
"""


def write_clusters(stream: IO[bytes], table: ClusterTable) -> None:
    """Write tab-separated text. An IRI starts with a letter, so it is never a formula."""
    stream.write("\t".join(ClusterMember._fields).encode() + b"\n")
    cells = join_columns(
        "\t", format_tsv_cells(PackedStrings.from_strings(table.source_names)), "\t"
    )
    for iris, sources, ids in table.iterate_blocks():
        lines = join_columns(iris, select_strings(cells, sources), format_integers(ids), "\n")
        stream.write(lines.data.data)


def format_spec(document: SpecDocument) -> bytes:
    return (_SPEC_HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)).encode()
