"""Find an entity's label in another language than that of the run."""

from kgweave.rdf.languages import rank_language
from kgweave.records.trace import MatchTrace, PropertyCategory


def translate_label(trace: MatchTrace, iri: str, label: str, language: str) -> str:
    """Return the value of the property that gave `label` which best fits `language`."""
    for source, entity in reversed(trace.find_entity_refs(iri)):
        snapshot = trace.snapshots[source]
        names = [
            (path_id, snapshot.graph.get_literal(literal_id))
            for path_id, literal_id in snapshot.list_statements(entity)
            if snapshot.paths[path_id].category == PropertyCategory.NAME
        ]
        label_paths = {path_id for path_id, literal in names if literal.value == label}
        if literals := [literal for path_id, literal in names if path_id in label_paths]:
            best = min(
                literals, key=lambda x: (rank_language(x.language, language), x.value != label)
            )
            return best.value
    return label
