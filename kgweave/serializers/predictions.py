"""Predicted triples as RDF."""

from collections.abc import Callable, Iterable, Iterator
from typing import IO

import pyoxigraph as ox

from kgweave.rdf.vocabulary import KGWEAVE, RDF, TYPE
from kgweave.records.lookups import PredictedFact, Prediction
from kgweave.serializers.provenance import build_triples

PREDICTION_FORMATS = {".nt": ox.RdfFormat.N_TRIPLES, ".ttl": ox.RdfFormat.TURTLE}
PREDICTIONS_HEADER = b"# Predicted by kgweave. These triples are a model's guesses.\n"


def write_predictions(
    stream: IO[bytes], predictions: Iterable[Prediction | PredictedFact], rdf_format: ox.RdfFormat
) -> None:
    """Assert each prediction that is not refuted, and describe it with its rank and evidence."""
    stream.write(PREDICTIONS_HEADER)
    triples = reify_predictions((p for p in predictions if not p.refuted_by), ox.BlankNode)
    ox.serialize(triples, stream, rdf_format, prefixes={"rdf": RDF, "kgweave": KGWEAVE})


def reify_predictions(
    predictions: Iterable[Prediction | PredictedFact],
    create_node: Callable[[str], ox.BlankNode | ox.NamedNode],
) -> Iterator[ox.Triple]:
    """`create_node` takes a label, and returns the node that describes one prediction."""
    for rank, prediction in enumerate(predictions, 1):
        subject, predicate, target = map(ox.NamedNode, prediction[:3])
        yield ox.Triple(subject, predicate, target)
        yield from build_triples(
            create_node(f"prediction{rank}"),
            [
                (TYPE, ox.NamedNode(KGWEAVE + "Prediction")),
                (RDF + "subject", subject),
                (RDF + "predicate", predicate),
                (RDF + "object", target),
                (KGWEAVE + "rank", ox.Literal(rank)),
                *_list_evidence(prediction),
            ],
        )


def _list_evidence(prediction: Prediction | PredictedFact) -> list[tuple[str, ox.Literal]]:
    if isinstance(prediction, Prediction):
        return [(KGWEAVE + "score", ox.Literal(prediction.score))]
    return [
        (KGWEAVE + "probability", ox.Literal(prediction.probability)),
        *((KGWEAVE + "statedBy", ox.Literal(name)) for name in prediction.stated_by),
    ]
