"""The result of `embed`."""

from kgweave.embedding.artifact import EmbeddingArtifact
from kgweave.results.base import PublicResult
from kgweave.serializers.summaries import (
    format_embedding_shape,
    format_entity_count,
    summarize_inputs,
)
from kgweave.storage.embedding import write_embedding
from kgweave.utils.files import FilePath
from kgweave.utils.text import format_count


class EmbeddedGraph(EmbeddingArtifact, PublicResult):
    """A trained model, with the triples and axioms that `evaluate` and `predict` need."""

    def __repr__(self) -> str:
        return f"<EmbeddedGraph: {self.model_name}, {len(self.embeddings)} vectors>"

    def summary(self) -> str:
        """Return the lines that the command prints."""
        run = self.run
        lines = summarize_inputs(run)
        training = f"Trained {self.model_name} on {format_count(run.facts, 'fact')}"
        axioms = format_count(run.axioms, "axiom")
        if run.axioms and self.settings.axioms == "none":
            lines.append(f"{training}, without the {axioms}; --axioms adds them")
        else:
            lines.append(f"{training} and {axioms}")
        if run.violations:
            lines.append(
                f"The ontology refutes {run.violations:,} of the facts; kgweave inspect lists them"
            )
        if run.checks:
            best = max(run.checks, key=lambda check: check["mrr"])
            lines.append(
                f"Kept epoch {best['epoch']:g} of {run.checks[-1]['epoch']:g}, with a filtered MRR "
                f"of {best['mrr']:.3f} on the validation triples"
            )
        lines.append(format_embedding_shape(self.embeddings))
        if run.without_facts:
            entities = format_entity_count(run.without_facts)
            lines.append(f"Gave no vector to {entities} with no edge to another entity")
        return "\n".join(lines)

    def save(self, folder: FilePath) -> None:
        """Write the result directory atomically. It may replace only an earlier result."""
        write_embedding(folder, self)
