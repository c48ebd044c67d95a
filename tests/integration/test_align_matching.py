"""The pairs that `align` links, and those that it rejects."""

import random
from collections import Counter
from itertools import combinations, product

import pytest
from support.helpers import (
    SyntheticDataset,
    align_to_pairs,
    compute_f1,
    format_labels,
    generate_word,
    select_individuals,
)

import kgweave


def format_record(prefix, properties, values):
    """Return Turtle for entity e1. Spaces separate the `properties`, and bars the `values`."""
    objects = (
        value if value.startswith(("<", ":")) else f'"{value}"' for value in values.split("|")
    )
    statements = (f":{name} {term}" for name, term in zip(properties.split(), objects, strict=True))
    return f"{prefix}:e1 {' ; '.join(statements)} ."


def count_linked_entities(links):
    return len({left for left, _ in links}), len({right for _, right in links})


def test_names_match_across_scripts(turtle):
    left = format_labels("a", "Владивосток", "Oslo")
    right = format_labels("b", "Vladivostok", "Quito")
    assert align_to_pairs(turtle(left), turtle(right)) == {("a:e1", "b:e1")}


@pytest.mark.parametrize("statement", ["", "{0}:e1 :population 545923 ; :mayor 'Carlos Moedas' ."])
def test_typo_needs_other_evidence(turtle, statement):
    """By their names alone, Lisbon and Lissbon are as alike as Gambia and Zambia."""
    left = format_labels("a", "Lisbon", "Oslo", "Dakar") + statement.format("a")
    right = format_labels("b", "Lissbon", "Oslo", "Quito") + statement.format("b")
    assert (("a:e1", "b:e1") in align_to_pairs(turtle(left), turtle(right))) == bool(statement)


def test_local_names_match_unless_serial_numbers(turtle):
    left = "a:Ada_Lovelace a:knew a:Charles_Babbage . a:item1 a:knew a:item2 ."
    right = "b:CharlesBabbage b:met b:Ada%20Lovelace . b:item1 b:met b:item2 ."
    assert align_to_pairs(turtle(left), turtle(right)) - {("a:knew", "b:met")} == {
        ("a:Ada_Lovelace", "b:Ada%20Lovelace"),
        ("a:Charles_Babbage", "b:CharlesBabbage"),
    }


@pytest.mark.parametrize("left_duplicate_count", [1, 2])
def test_ambiguous_entities_are_not_linked(turtle, left_duplicate_count):
    left = format_labels("a", "Dakar", *["Springfield"] * left_duplicate_count)
    right = format_labels("b", "Dakar", "Springfield", "Springfield")
    assert align_to_pairs(turtle(left), turtle(right)) == {("a:e1", "b:e1")}


def test_neighbors_disambiguate_names(turtle):
    left = format_labels("a", "Springfield", "Springfield", "Illinois", "Oregon")
    right = format_labels("b", "Springfield", "Springfield", "Illinois", "Oregon")
    left += "a:e1 a:state a:e3 . a:e2 a:state a:e4 ."
    right += "b:e4 b:contains b:e1 . b:e3 b:contains b:e2 ."
    assert {("a:e1", "b:e2"), ("a:e2", "b:e1")} <= align_to_pairs(turtle(left), turtle(right))


@pytest.mark.parametrize(
    "constraint",
    [
        "a:e1 owl:differentFrom b:e1 .",
        "[] a owl:AllDifferent ; owl:members ( b:e1 a:e1 ) .",
        "a:e1 a :Planet . :Planet rdfs:subClassOf :Body . :Body owl:disjointWith :Element .",
        "a:e1 a owl:Class .",
        "a:e1 owl:sameAs :q1 . b:e1 owl:differentFrom :q1 .",
    ],
)
def test_kinds_and_axioms_block_link(turtle, constraint):
    left = format_labels("a", "Mercury", "Iron")
    right = format_labels("b", "Mercury", "Iron") + "b:e1 a :Element ."
    assert align_to_pairs(turtle(left + constraint), turtle(right)) == {("a:e2", "b:e2")}


def test_link_predicate_depends_on_entity_kind(turtle):
    schema = "{0}:Volcano a owl:Class . {0}:eruptedIn a owl:ObjectProperty ."
    result = kgweave.align(turtle(schema.format("a")), turtle(schema.format("b")), links_only=True)
    predicates = [link.predicate.split("#")[1] for link in result.links]
    assert predicates == ["equivalentClass", "equivalentProperty"]


def test_blank_nodes_are_never_linked(turtle):
    text = '{0}:e1 rdfs:label "Louvre" ; {0}:address [ rdfs:label "Rue de Rivoli" ] .'
    links = align_to_pairs(turtle(text.format("a")), turtle(text.format("b")), min_confidence=0)
    assert links - {("a:address", "b:address")} == {("a:e1", "b:e1")}


@pytest.mark.parametrize("has_edges", [False, True])
def test_disjoint_graphs_give_no_links(turtle, has_edges):
    views = (
        SyntheticDataset(600, seed=1).generate_view("a", edges=has_edges),
        SyntheticDataset(600, seed=2).generate_view("b", edges=has_edges),
    )
    result = kgweave.align(*map(turtle, views), links_only=True)
    assert result.links == []
    assert "Found no new links" in result.summary()


@pytest.mark.parametrize(
    ("right", "reason"),
    [
        (format_labels("b", "Xyz"), "no two unlinked entities have a name"),
        (format_labels("b", "Lisburn Road"), "the likeliest pair, <http://a.example/e1> and"),
        (format_labels("a", "Lisboa"), "is linked already"),
    ],
)
def test_summary_explains_empty_result(turtle, right, reason):
    result = kgweave.align(turtle(format_labels("a", "Lisbon")), turtle(right), links_only=True)
    assert result.links == []
    assert reason in result.summary()


def test_min_confidence_filters_monotonically_and_zero_covers_all_entities(turtle):
    dataset = SyntheticDataset(300)
    sources = (
        turtle(dataset.generate_view("a", range(250))),
        turtle(dataset.generate_view("b", range(100, 300))),
    )
    strict_links, lenient_links, all_links = (
        select_individuals(align_to_pairs(*sources, min_confidence=threshold))
        for threshold in (0.99, 0.2, 0)
    )
    assert strict_links <= lenient_links <= all_links
    assert compute_f1(lenient_links, dataset.get_true_pairs(range(100, 250))) > 0.98
    assert count_linked_entities(lenient_links) == (len(lenient_links), len(lenient_links))
    assert count_linked_entities(all_links) == (250, 200)


def test_three_graphs_give_transitive_one_to_one_links(turtle):
    dataset = SyntheticDataset(300)
    entities_by_prefix = {"a": range(250), "b": range(50, 300), "c": range(100, 200)}
    sources = [turtle(dataset.generate_view(*item)) for item in entities_by_prefix.items()]
    links = select_individuals(align_to_pairs(*sources))
    gold_pairs = set()
    for first, second in combinations(entities_by_prefix, 2):
        shared_entities = set(entities_by_prefix[first]) & set(entities_by_prefix[second])
        gold_pairs |= dataset.get_true_pairs(shared_entities, first, second)
    assert compute_f1(links, gold_pairs) > 0.99
    link_counts_by_entity_and_source = Counter(
        (entity, partner[0]) for pair in links for entity, partner in (pair, pair[::-1])
    )
    assert max(link_counts_by_entity_and_source.values()) == 1
    for (head, middle), (other_head, tail) in product(links, repeat=2):
        assert middle != other_head or (head, tail) in links


@pytest.mark.parametrize(
    ("properties", "left_values", "right_values"),
    [
        ("name jobTitle", "Ann Lee|Accountant", "Brad Pitt|Accountant"),
        ("name title", "Ann Lee|Professor", "Brad Pitt|Professor"),
        ("name companyName", "Ann Lee|Siemens", "Brad Pitt|Siemens"),
        ("name birthDate", "John Smith|1950-03-02", "John Smith|25 December 1988"),
        ("name birthDate", "Li Wei|1980-01-03", "Li Wei|1980-12-23"),
        ("name gtin13", "T-Shirt Basic S|5001234500011", "T-Shirt Basic M|5001234500028"),
        ("name doi", "Editorial|10.1000/a.1", "Editorial|https://doi.org/10.1000/a.2"),
        ("name orcid", "Li Wei|0000-0001-0000-001X", "Li Wei|0000-0001-0000-0028"),
        ("name lat long", "Paris|48.8566|2.3522", "Paris|33.6609|-95.5555"),
        ("name mbox", "Ann Lee|<mailto:info@x.example>", "Brad Pitt|<mailto:info@y.example>"),
        ("name img", "Ann Lee|<http://p.example/me.jpg>", "Brad Pitt|<http://q.example/me.jpg>"),
        ("name child child", "Marie Curie|:irene|:eve", "Pierre Curie|:irene|:eve"),
        ("amount", "12.5", "12.5"),
        ("name", "Unknown", "unknown"),
        ("name", "C++", "C#"),
        ("name", "World War I", "World War II"),
        ("name", "Vertebrate", "Invertebrate"),
        ("name", "山西", "陕西"),
    ],
)
def test_similar_distinct_records_are_not_linked(turtle, properties, left_values, right_values):
    left = turtle(format_record("a", properties, left_values))
    right = turtle(format_record("b", properties, right_values))
    assert align_to_pairs(left, right) == set()


@pytest.mark.parametrize(
    ("properties", "left_values", "right_values"),
    [
        ("productName", "Walkman", "Walkman"),
        ("name modified", "John Smith|1950-03-02", "John Smith|1988-12-25"),
        ("name born", "Marie Curie|1867-11-07", "M. Curie|7 November 1867"),
        ("name born", "Marie Curie|1867-11-07", "Marie Curie|1867"),
        ("name born", "Marie Curie|1867-11-07", "Marie Curie|1867-01-01"),
        ("name born", "Marie Curie|1867-11-07", "Marie Curie|1867-11-09"),
        pytest.param(
            "name founded",
            "Acme Tools|1990-03-05",
            "Acme Tools|1990-06-20",
            marks=pytest.mark.xfail(strict=True, reason="the date outweighs the equal name"),
        ),
        ("name gtin", "Walkman|027242923201", "Walkman|0027242923201"),
        ("name gtin", "Walkman|027242923201", "Walkman|0000000000000"),
        ("name gtin gtin", "Walkman|12345670|22345670", "Walkman|32345670|22345670"),
        ("name doi", "On Graphs|10.1000/A.1", "On Graphs|https://doi.org/10.1000%2Fa.1"),
        ("isbn", "978-0-14-143951-8", "9780141439518"),
        pytest.param(
            "lat long",
            "48.85661|2.35222",
            "48.857|2.352",
            marks=pytest.mark.xfail(strict=True, reason="a location alone is too little evidence"),
        ),
        ("name page", "Ann Lee|<http://p.example/annlee>", "Ann Lee|<http://q.example/annlee>"),
        ("name", "山西", "山西"),
    ],
)
def test_record_variants_are_linked(turtle, properties, left_values, right_values):
    left = turtle(format_record("a", properties, left_values))
    right = turtle(format_record("b", properties, right_values))
    assert align_to_pairs(left, right) == {("a:e1", "b:e1")}


def test_death_count_is_not_taken_for_a_life_date(turtle):
    """A different life date would give a confidence near 0."""
    left = turtle(format_record("a", "name deaths", "Great Fire|12"))
    right = turtle(format_record("b", "name deaths", "Great Fire|80"))
    assert align_to_pairs(left, right, min_confidence=0.4) == {("a:e1", "b:e1")}


def test_row_numbers_give_no_links(turtle):
    left = "\n".join(f"a:e{row} a:id {row} ; a:celsius {row * 7 % 30} ." for row in range(300))
    right = "\n".join(
        f"b:e{row} b:number {row} ; b:total {row * 37 % 901}.5 ." for row in range(300)
    )
    assert align_to_pairs(turtle(left), turtle(right)) == set()


@pytest.mark.parametrize("anchor_count", [0, 350])
def test_conflicting_values_and_types_override_equal_name(turtle, anchor_count):
    def format_town(name, country, population):
        return f'a :Town ; :name "{name}" ; :land "{country}" ; :size {population}'

    rng, countries = random.Random(0), ["FR", "US", "GB", "CA", "DE", "ES", "AR", "IT"]
    shared_records = [
        format_town(generate_word(rng), rng.choice(countries), rng.randrange(10**6))
        for _ in range(600)
    ]
    shared_records += [f'a :Ship ; :name "{generate_word(rng)}"' for _ in range(300)]
    homonym_records = {
        "a": [format_town("Paris", "FR", 990_000), format_town("Florence", "IT", 360_000)],
        "b": [format_town("Paris", "US", 24_000), 'a :Ship ; :name "Florence"'],
    }
    dataset = SyntheticDataset(0)
    texts = (
        "".join(
            f"{dataset.get_curie(prefix, entity)} {record} .\n"
            for entity, record in enumerate(shared_records + homonym_records[prefix])
        )
        for prefix in "ab"
    )
    anchors = turtle(dataset.format_anchors(range(anchor_count))) if anchor_count else None
    links = select_individuals(align_to_pairs(*map(turtle, texts), anchors=anchors))
    assert links == dataset.get_true_pairs(range(anchor_count, 900))


def test_parts_of_different_records_are_not_linked(turtle):
    rng = random.Random(0)
    titles = [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(140)]

    def format_works(p, indices):
        return "\n".join(
            f'{p}:e{i} rdfs:label "{titles[i]}" ; :event {p}:v{i} ; :work {p}:w{i} . '
            f"{p}:v{i} :made {p}:w{i} ; :by :person{i % 20} ."
            for i in indices
        )

    left, right = format_works("a", range(120)), format_works("b", [*range(100), *range(120, 140)])
    links = align_to_pairs(turtle(left), turtle(right))
    assert {(f"a:v{i}", f"b:v{i}") for i in range(100)} <= links
    assert all(left[2:] == right[2:] for left, right in links)


@pytest.mark.parametrize(("category", "is_conflict"), [("Tree", False), ("Wood", True)])
def test_added_word_is_implied_by_the_category(turtle, category, is_conflict):
    left = turtle(f"a:Oak a owl:Class ; rdfs:subClassOf a:{category} .")
    right = turtle("b:OakTree a owl:Class ; rdfs:subClassOf b:Plant .")
    result = kgweave.align(left, right, links_only=True)
    (pair,) = kgweave.explain(result, "a:Oak", "b:OakTree")
    assert ("other words" in {reason.ground for reason in pair.reasons}) == is_conflict
