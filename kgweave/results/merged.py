"""The result of `merge`."""

from typing import TYPE_CHECKING, Any

from kgweave.records.merged import MergeArtifact
from kgweave.results import json_schema
from kgweave.results.base import PublicResult
from kgweave.serializers.graphs import format_n_quads
from kgweave.serializers.summaries import format_iri_pairs, list_unused_decisions
from kgweave.storage.exports import export_graphs
from kgweave.utils.files import FilePath
from kgweave.utils.string_columns import encode_strings
from kgweave.utils.text import format_count

if TYPE_CHECKING:
    import rdflib


class Merged(MergeArtifact, PublicResult):
    """The sources as one graph or dataset. Its length is the number of triples."""

    def __len__(self) -> int:
        return self.triple_count

    def __repr__(self) -> str:
        return f"<Merged: {len(self)} triples, {len(self.conflicts)} conflicts>"

    def to_rdflib(self) -> "rdflib.Graph":
        """Return a `Graph`, or a `Dataset` if there are named graphs."""
        from kgweave.rdf.rdflib_adapter import convert_to_rdflib

        n_quads = b"".join(format_n_quads(self.graphs))
        return convert_to_rdflib(n_quads, as_dataset=len(self.graphs) > 1)

    def save(self, file: FilePath, replace: bool = False) -> None:
        """Write the triples. The extension of `file` selects the syntax and the compression."""
        export_graphs(file, self.graphs, self.names.prefixes, replace=replace)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return json_schema.MERGE.encode(self)

    def summary(self, examples: int | None = 10) -> str:
        """Return the lines that the command prints, with `examples` conflicts, or all."""
        names, triples = self.names, format_count(len(self), "triple")
        clusters = format_count(len(encode_strings(self.replacements.sorted_values)[0]), "cluster")
        lines = [
            f"Merged {', '.join(self.sources)}, in that priority, into {triples}",
            f"Replaced {format_count(self.replaced_count, 'IRI')}, in {clusters}",
            *list_unused_decisions(self.unused_decisions, self.missing_decisions),
        ]
        if self.still_stated:
            pairs = format_iri_pairs(self.still_stated)
            lines.append(f"A source itself states these rejected links: {pairs}")
        lines.append(f"Functional properties that now have several values: {len(self.conflicts):,}")
        for subject, predicate, values in self.conflicts[:examples]:
            lines.append(
                f"  {names.format_with_label(subject)} {names.shorten_iri(predicate)} "
                + ", ".join(map(names.shorten_term, values))
            )
        if examples is not None and len(self.conflicts) > examples:
            lines.append(f"  and {len(self.conflicts) - examples:,} more; --all shows them")
        return "\n".join(lines)
