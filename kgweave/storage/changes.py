"""The files that list how a result differs from the previous one."""

from kgweave.records.changes import Changes, ClusterChange, IriTriple
from kgweave.serializers.changes import format_cluster_changes, format_sparql_update
from kgweave.serializers.links import format_link_triples
from kgweave.storage import schema
from kgweave.storage.repository import ResultRepository, ResultWriter


def write_changes(writer: ResultWriter, changes: Changes) -> None:
    for filename, content in (
        (schema.ADDED_FILE, format_link_triples(changes.added)),
        (schema.REMOVED_FILE, format_link_triples(changes.removed)),
        (schema.SPARQL_UPDATE_FILE, format_sparql_update(changes)),
        (schema.CLUSTER_CHANGES_FILE, format_cluster_changes(changes.clusters)),
    ):
        writer.write_bytes(filename, content)


def read_changes(repository: ResultRepository) -> Changes | None:
    """Return None if the run did not write the files, or the user removed one."""
    filenames = schema.ADDED_FILE, schema.REMOVED_FILE, schema.CLUSTER_CHANGES_FILE
    if not all(map(repository.has_file, filenames)):
        return None
    added, removed, table = (
        repository.verify_file(name).read_bytes().splitlines() for name in filenames
    )
    rows = (line.decode().split("\t") for line in table[1:])
    clusters = [
        ClusterChange(change, int(previous), int(cluster)) for change, previous, cluster in rows
    ]
    return Changes(list(map(_parse_triple, added)), list(map(_parse_triple, removed)), clusters)


def _parse_triple(line: bytes) -> IriTriple:
    subject, predicate, target = line[1:-3].decode().split("> <")
    return subject, predicate, target
