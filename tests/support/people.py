"""Records of invented people, for the tests of duplicates and of specifications."""

import random
from collections import defaultdict

from support.helpers import generate_word, shorten_iri


def generate_people(count, seed=0):
    rng, people = random.Random(seed), []
    for _ in range(count):
        given, family = (generate_word(rng).title() for _ in range(2))
        year, month, day = rng.randint(1940, 1999), rng.randint(1, 12), rng.randint(2, 28)
        people.append(
            {
                "name": f"{given} {family}",
                "email": f"{given}.{family}@mail.example".lower(),
                "birthDate": f"{year}-{month:02}-{day:02}",
                "street": f"{rng.randint(1, 99)} {generate_word(rng).title()} Road",
            }
        )
    return people


def format_person(curie, person, vocabulary="", **changes):
    """A change to None removes the property."""
    values = (person | changes).items()
    statements = (f'{vocabulary}:{key} "{value}"' for key, value in values if value is not None)
    return f"{curie} a {vocabulary}:Person ; {' ; '.join(statements)} .\n"


def format_people(prefix, people, vocabulary=""):
    """The entities are `prefix:e0`, `prefix:e1`, ..."""
    return "".join(format_person(f"{prefix}:e{n}", p, vocabulary) for n, p in enumerate(people))


def get_clusters(result):
    """Return the sets of CURIEs that share a cluster, without the singletons."""
    clusters = defaultdict(set)
    for member in result.clusters:
        clusters[member.cluster].add(shorten_iri(member.entity))
    return sorted((curies for curies in clusters.values() if len(curies) > 1), key=min)
