"""The result of `publish`."""

from dataclasses import dataclass

from kgweave.utils.text import format_count


@dataclass(frozen=True)
class Publication:
    store: str
    """Its URL, without secrets."""
    graph: str
    triples: int
    """How many the store counts in the graph."""
    links: int
    vectors: int
    facts: int

    def summary(self) -> str:
        counts = {"link": self.links, "vector": self.vectors, "predicted fact": self.facts}
        content = ", ".join(
            format_count(n, noun) for noun, n in counts.items() if n or noun == "link"
        )
        return (
            f"Published {content} to <{self.graph}> at {self.store}, "
            f"which counts {self.triples:,} triples there"
        )
