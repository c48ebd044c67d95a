"""Say why each false link was made, and why each true one was missed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kgweave.rdf.iris import IriPair
from kgweave.rdf.names import NameIndex
from kgweave.records.decisions import find_entity_pairs
from kgweave.records.pairs import EntityPair
from kgweave.records.trace import MatchTrace
from kgweave.review.explanation import PairExplanation, explain_pair

_PAIRS_PER_CHUNK = 256
_MAX_REASONS = 2


@dataclass(frozen=True)
class LinkError:
    """The attributes are public, and equal the keys of `evaluate --errors --json`."""

    kind: str
    """Either "false" or "missed"."""
    subject: str
    object: str
    confidence: float | None
    """None if the pair was not scored."""
    reason: str


def explain_errors(
    trace: MatchTrace, names: NameIndex, kind: str, links: Sequence[IriPair]
) -> Iterator[LinkError]:
    is_one_source = len(trace.sources) == 1
    for start in range(0, len(links), _PAIRS_PER_CHUNK):
        pairs_by_link = {
            link: find_entity_pairs(link, trace.find_entity_refs, is_one_source=is_one_source)[:1]
            for link in links[start : start + _PAIRS_PER_CHUNK]
        }
        excerpt = _select_candidates(trace, [p for pairs in pairs_by_link.values() for p in pairs])
        for link, pairs in pairs_by_link.items():
            if pairs:
                pair = explain_pair(excerpt, names, *pairs[0])
                yield LinkError(kind, *link, pair.confidence, _summarize_pair(pair))
            elif unknown := [iri for iri in link if not trace.find_entity_refs(iri)]:
                yield LinkError(kind, *link, None, f"No source has <{unknown[0]}>.")
            else:
                yield LinkError(kind, *link, None, "Both are in one source.")


def _select_candidates(trace: MatchTrace, pairs: list[EntityPair]) -> MatchTrace:
    """Keep only the candidates of these entities, because each explanation scans them."""
    masks = [np.zeros(len(snapshot.kinds), dtype=bool) for snapshot in trace.snapshots]
    for source, entity in (member for pair in pairs for member in pair):
        masks[source][entity] = True
    source_pairs = {}
    for (first, second), pair_trace in trace.source_pairs.items():
        mask = pair_trace.candidates.pairs.is_either_flagged((masks[first], masks[second]))
        source_pairs[first, second] = replace(
            pair_trace, candidates=pair_trace.candidates.take(mask)
        )
    return replace(trace, source_pairs=source_pairs)


def _summarize_pair(pair: PairExplanation) -> str:
    """Return the verdict, with the strongest reasons that led to it."""
    sign = 1 if pair.is_linked else -1
    reasons = sorted((r for r in pair.reasons if sign * r.weight > 0), key=lambda r: -abs(r.weight))
    phrases = [f"{reason.phrase} ({reason.weight:+.1f})." for reason in reasons[:_MAX_REASONS]]
    return " ".join([pair.verdict, *phrases])
