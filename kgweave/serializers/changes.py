"""The differences between two results, as a SPARQL Update and as a table."""

from collections.abc import Iterable

from kgweave.records.changes import Changes, ClusterChange
from kgweave.serializers.links import format_link_triples


def format_sparql_update(changes: Changes) -> bytes:
    """Return one request that turns the previous links into the current ones."""
    operations = (b"DELETE DATA", changes.removed), (b"INSERT DATA", changes.added)
    return (
        b" ;\n".join(b"%b {\n%b}" % (name, format_link_triples(rows)) for name, rows in operations)
        + b"\n"
    )


def format_cluster_changes(changes: Iterable[ClusterChange]) -> bytes:
    return "".join(
        "\t".join(map(str, row)) + "\n" for row in (ClusterChange._fields, *changes)
    ).encode()
