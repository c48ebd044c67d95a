"""The labels of a source's terms, and sample uses of its classes and properties."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from kgweave.rdf.names import NameIndex
from kgweave.rdf.terms import is_blank
from kgweave.records.trace import PropertyCategory, PropertyPath, SourceSnapshot
from kgweave.utils.arrays import IntArray
from kgweave.utils.text import truncate_text

_MAX_LABEL_LENGTH = 240
_MAX_USE_LENGTH = 60
_USE_COUNT = 3


class TermTexts:
    def __init__(self, snapshot: SourceSnapshot, names: NameIndex) -> None:
        self._snapshot, self._names = snapshot, names

    def format_label(self, iri: str) -> str:
        label = "(a blank node)" if is_blank(iri) else self._names.get_label(iri)
        return truncate_text(label, _MAX_LABEL_LENGTH)

    def format_entity(self, entity: int) -> str:
        return self.format_label(self._snapshot.get_iri(entity))

    def format_path(self, path: PropertyPath) -> str:
        text = " / ".join(map(self.format_label, path.predicates))
        return f"← {text}" if path.category == PropertyCategory.INVERSE_EDGE else text

    def list_uses(self, term: str) -> list[str]:
        """Return some instances of a class, or some subjects of a property with their values.

        `term` is an IRI, or a path of IRIs with spaces between them.
        """
        snapshot, rows = self._snapshot, self._rows_by_property.get(term, [])
        if not rows and (entity := snapshot.find_entity(term)) is not None:
            rows = self._rows_by_class.get(entity, [])
        uses = []
        for subject, path, target in snapshot.statements[rows[:_USE_COUNT]].tolist():
            parts, category = [self.format_entity(subject)], snapshot.paths[path].category
            if category <= PropertyCategory.VALUE:
                parts.append(snapshot.graph.lexical_forms[target])
            elif category == PropertyCategory.EDGE:
                parts.append(self.format_entity(target))
            uses.append(
                " → ".join(truncate_text(part, _MAX_USE_LENGTH) for part in dict.fromkeys(parts))
            )
        return uses

    @cached_property
    def _rows_by_property(self) -> dict[str, list[int]]:
        rows_by_term, paths = defaultdict[str, list[int]](list), self._snapshot.statements[:, 1]
        for path, rows in _sample_rows(paths, np.arange(len(paths))).items():
            category, predicates = self._snapshot.paths[path]
            if category not in (PropertyCategory.TYPE, PropertyCategory.INVERSE_EDGE):
                for term in {" ".join(predicates), predicates[-1]}:
                    rows_by_term[term] += rows
        return rows_by_term

    @cached_property
    def _rows_by_class(self) -> dict[int, list[int]]:
        _, paths, targets = self._snapshot.statements.T
        rows = np.flatnonzero((self._snapshot.path_categories == PropertyCategory.TYPE)[paths])
        return _sample_rows(targets[rows], rows)


def _sample_rows(keys: IntArray, rows: IntArray) -> dict[int, list[int]]:
    """Return for each key one of its `rows` from each of `_USE_COUNT` ranges that has any."""
    samples = defaultdict(list)
    for chunk_keys, chunk_rows in zip(
        *(np.array_split(a, _USE_COUNT) for a in (keys, rows)), strict=True
    ):
        row_by_key = np.full(keys.max(initial=-1) + 1, -1)
        row_by_key[chunk_keys] = chunk_rows
        for key in np.flatnonzero(row_by_key >= 0).tolist():
            samples[key].append(int(row_by_key[key]))
    return samples
