"""Links and clusters as CSV or Parquet, with the IDs that the user's own tables have."""

import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from kgweave.records.alignment import AlignmentArtifact
from kgweave.serializers.cells import escape_cell


class RecordTable(NamedTuple):
    types: dict[str, str]
    """By column name, the name of its Arrow type."""
    rows: list[tuple[Any, ...]]


class _Record(NamedTuple):
    id: str
    source: str
    row: int | None


class _RecordIndex:
    """Finds the source, the ID and the row number of an IRI."""

    def __init__(self, alignment: AlignmentArtifact) -> None:
        self.sources = sources = alignment.run.sources
        names = [Path(source.name).name if source.path else source.name for source in sources]
        self._names = [
            name if names.count(name) == 1 else f"{name} ({position})"
            for position, name in enumerate(names, 1)
        ]
        self.columns = {iri for source in sources for iri in source.columns}
        self._row_numbers: list[dict[str, int]] = [{} for _ in sources]
        for index, snapshot in enumerate(alignment.trace.snapshots if alignment.trace else ()):
            rows = zip(snapshot.graph.terms, snapshot.graph.row_numbers.tolist(), strict=False)
            self._row_numbers[index] = dict(rows)

    def get_record(self, iri: str, source_index: int | None) -> _Record:
        if source_index is None:
            return _Record(iri, "", None)
        base = self.sources[source_index].base
        is_minted = base and iri.startswith(base) and iri != base
        own_id = unquote(iri.removeprefix(base)) if is_minted else iri
        row_number = self._row_numbers[source_index].get(iri)
        return _Record(own_id, self._names[source_index], row_number or None)


def build_link_table(alignment: AlignmentArtifact) -> RecordTable:
    """One row per link. Links to a table's columns are left out, because they are no records."""
    index = _RecordIndex(alignment)
    indices_by_name = {source.name: i for i, source in enumerate(index.sources)}
    source_indices: dict[str, int] = {}
    for member in alignment.clusters:
        own_index = indices_by_name.get(member.source)
        if own_index is not None:
            source_indices[member.entity] = min(
                own_index, source_indices.get(member.entity, own_index)
            )
    rows = []
    for link in alignment.links:
        if index.columns.isdisjoint((link.subject, link.object)):
            left, right = (
                index.get_record(iri, source_indices.get(iri))
                for iri in (link.subject, link.object)
            )
            labels = link.subject_label, link.object_label
            confidence = round(link.confidence, 4)
            rows.append((left.id, right.id, confidence, *labels, *left[1:], *right[1:], *link[:3]))
    types = {"subject_id": "string", "object_id": "string", "confidence": "double"}
    types |= {"subject_label": "string", "object_label": "string"}
    for side in ("subject", "object"):
        types |= {f"{side}_source": "string", f"{side}_row": "int64"}
    return RecordTable(types | dict.fromkeys(("subject", "predicate", "object"), "string"), rows)


def build_cluster_table(alignment: AlignmentArtifact) -> RecordTable:
    """One row per entity, without the columns of tables."""
    index = _RecordIndex(alignment)
    indices_by_name = {source.name: i for i, source in enumerate(index.sources)}
    labels = dict(alignment.names.labels.items())
    rows = [
        (cluster, *index.get_record(iri, indices_by_name.get(source)), labels.get(iri, ""), iri)
        for iri, source, cluster in alignment.clusters
        if iri not in index.columns
    ]
    types = {"cluster": "int64", "id": "string", "source": "string", "row": "int64"}
    return RecordTable(types | {"label": "string", "entity": "string"}, rows)


def write_csv(stream: IO[bytes], table: RecordTable) -> None:
    """Write UTF-8 in which a spreadsheet evaluates no cell as a formula."""
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(table.types)
    writer.writerows(
        [escape_cell(cell) if type(cell) is str else cell for cell in row] for row in table.rows
    )
    stream.write(buffer.getvalue().encode(errors="replace"))


def write_parquet(stream: IO[bytes], table: RecordTable) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    arrays = {
        name: pa.array([row[index] for row in table.rows], pa.type_for_alias(type_name))
        for index, (name, type_name) in enumerate(table.types.items())
    }
    pyarrow.parquet.write_table(pa.table(arrays), stream)


TABLE_BUILDERS = {"links": build_link_table, "clusters": build_cluster_table}
TABLE_WRITERS: dict[str, Callable[[IO[bytes], RecordTable], None]] = {
    ".csv": write_csv,
    ".parquet": write_parquet,
}
"""By file extension."""
