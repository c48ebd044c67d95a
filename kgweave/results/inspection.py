"""The result of `inspect`."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from kgweave.ontology.axioms import Violation
from kgweave.rdf.diagnostics import Diagnostic
from kgweave.rdf.names import NameIndex
from kgweave.results import json_schema
from kgweave.serializers.summaries import format_entity_count
from kgweave.utils.text import format_breakdown, format_count


@dataclass(frozen=True, repr=False)
class Inspection:
    """The statistics of a source, and its violations of the ontology."""

    source: str
    triples: int
    facts: int
    """The number of triples between two entities."""
    entities: int
    classes: int
    properties: int
    languages: dict[str, int]
    """The number of triples whose literal has each language tag."""
    axioms: dict[str, int]
    """The number of axioms of each kind. An equivalence counts as two inclusions."""
    anchors: int
    repairs: list[Diagnostic]
    unsatisfiable: list[str]
    """The classes that can have no instance."""
    violations: list[Violation]
    names: NameIndex

    def __repr__(self) -> str:
        return f"<Inspection: {self.triples} triples, {len(self.violations)} violations>"

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return json_schema.INSPECTION.encode(self)

    def summary(self, examples: int | None = 3) -> str:
        """Return the lines that the command prints, with `examples` per axiom, or with all."""
        classes = format_count(self.classes, "class", "classes")
        properties = format_count(self.properties, "property", "properties")
        axiom_counts = {kind.replace("_", "-"): count for kind, count in self.axioms.items()}
        lines = [
            f"{self.source}: {format_count(self.triples, 'triple')}, "
            f"{self.facts:,} between entities",
            f"{format_entity_count(self.entities)}, among them {classes} and {properties}",
            format_breakdown(axiom_counts, "axiom"),
            format_count(self.anchors, "anchor"),
        ]
        if self.languages:
            nouns = "literal with a language", "literals with a language"
            lines.append(format_breakdown(self.languages, *nouns))
        lines += [f"While reading, {diagnostic}" for diagnostic in self.repairs] or ["No repairs"]
        if self.unsatisfiable:
            class_names = ", ".join(map(self.names.shorten_iri, self.unsatisfiable))
            lines.append(f"Can have no instance: {class_names}")
        refuted_count = len({violation[:3] for violation in self.violations})
        lines.append(f"The ontology refutes {format_count(refuted_count, 'triple')}")
        return "\n".join(lines + self._format_violations(examples))

    def _format_violations(self, max_examples: int | None) -> list[str]:
        names, lines, violations_by_axiom = self.names, [], defaultdict(list)
        for violation in self.violations:
            violations_by_axiom[violation.axiom].append(violation)
        for axiom, group in sorted(violations_by_axiom.items(), key=lambda item: -len(item[1])):
            lines += ["", f"{names.shorten_text(axiom)}: {format_count(len(group), 'violation')}"]
            for violation in group[:max_examples]:
                lines.append(f"  {' '.join(map(names.shorten_iri, violation[:3]))}")
                lines.append(f"    {names.shorten_text(violation.reason)}")
            if max_examples is not None and len(group) > max_examples:
                lines.append(f"  and {len(group) - max_examples:,} more; --all shows them")
        return lines
