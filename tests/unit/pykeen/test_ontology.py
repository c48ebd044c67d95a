import numpy as np
import pytest
from pykeen.triples import TriplesFactory
from support.helpers import TOWN_ONTOLOGY

from kgweave import UsageError
from kgweave.pykeen import knowledge


def test_knowledge_rejects_labels_that_are_not_iris(turtle):
    factory = TriplesFactory.from_labeled_triples(np.array([["tom", "livesIn", "paris"]]))
    with pytest.raises(UsageError, match="absolute IRIs"):
        knowledge(factory, turtle(TOWN_ONTOLOGY))
