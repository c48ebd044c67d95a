import pytest
from support.helpers import (
    PREFIXES,
    TOWN_ONTOLOGY,
    format_citizenships,
    generate_town_graph,
    run_cli,
)

# A blank node, an entity without edges, a refuted triple, control characters in a label, an
# ambiguous local name, and an alias.
EDGE_CASES = r"""
    :p0 :livesIn [ a :Town ] . :hermit rdfs:label "Alone" . :p1 :livesIn :land1 .
    :town7 rdfs:label "Seven\u001B[2J\nlines" . a:p5 a :Person . :p3 owl:sameAs :third .
    :third a :Person .
"""


@pytest.fixture(scope="session")
def town_directory(tmp_path_factory):
    """The splits of the town graph, the result `out` of `embed`, and its `stdout.txt`."""
    directory = tmp_path_factory.mktemp("town")
    documents = {
        "train": generate_town_graph(20) + EDGE_CASES,
        "ontology": TOWN_ONTOLOGY,
        "valid": format_citizenships(range(10, 20)),
        "test": format_citizenships(range(10)),
    }
    for name, text in documents.items():
        (directory / f"{name}.ttl").write_text(PREFIXES + text)
    options = ["--ontology", directory / "ontology.ttl", "--valid", directory / "valid.ttl"]
    result = run_cli(
        "embed", directory / "train.ttl", *options, "--dim", 24, "-o", directory / "out"
    )
    (directory / "stdout.txt").write_text(result.stdout)
    return directory


@pytest.fixture
def example_directory(example, tmp_path):
    """A new result directory with `example`."""
    example.save(tmp_path / "out")
    return tmp_path / "out"
