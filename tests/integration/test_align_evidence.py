"""For each kind of evidence, an input that `align` can resolve only with that evidence."""

import random
import re

import numpy as np
import pytest
from support.helpers import (
    SyntheticDataset,
    align_to_pairs,
    compute_f1,
    format_labels,
    generate_word,
    get_link_pairs,
    select_individuals,
)

import kgweave


@pytest.mark.parametrize(
    ("format_left", "format_right"),
    [
        (lambda value: value * 1000 + 137, lambda value: f"{value // 60}:{value % 60:02}"),
        (lambda value: f"{value + 1000}-03-25", lambda value: f"25 March {value + 1000}"),
        (
            lambda value: f"POINT({value / 9:.5f} {value / 11:.5f})",
            lambda value: f"{value / 11:.2f}, {value / 9:.2f}",
        ),
    ],
    ids=["durations", "dates", "coordinates"],
)
def test_quantities_in_different_formats_disambiguate_names(turtle, format_left, format_right):
    dataset, rng = SyntheticDataset(300), random.Random(0)
    names = dataset.names[:260] + dataset.names[:40]
    values = rng.sample(range(100, 900), 260)
    values += [(value + 300) % 800 + 100 for value in values[:40]]
    texts = (
        "\n".join(
            f'{dataset.get_curie(prefix, entity)} {prefix}:name "{names[entity]}" ; '
            f'{prefix}:x "{format_value(values[entity])}" .'
            for entity in range(300)
        )
        for prefix, format_value in (("a", format_left), ("b", format_right))
    )
    links = select_individuals(align_to_pairs(*map(turtle, texts)))
    assert compute_f1(links, dataset.get_true_pairs(range(300))) > 0.99


def test_blank_node_values_disambiguate_names(turtle):
    left, right = format_labels("a", "Rialto", "Rialto"), format_labels("b", "Rialto", "Rialto")
    left += 'a:e1 a:at [ a:street "Quay Road 14" ] . a:e2 a:at [ a:street "Mill Lane 3" ] .'
    right += 'b:e1 b:address "Mill Lane 3" . b:e2 b:address "Quay Road 14" .'
    links = select_individuals(align_to_pairs(turtle(left), turtle(right)))
    assert links == {("a:e1", "b:e2"), ("a:e2", "b:e1")}


def test_synonym_matches_and_different_numeral_does_not(turtle):
    left = format_labels("a", "Myocardium", "Symphony No. 5")
    left += 'a:e1 skos:altLabel "heart muscle" .'
    right = format_labels("b", "Heart muscle", "Symphony No. 6")
    assert align_to_pairs(turtle(left), turtle(right)) == {("a:e1", "b:e1")}


def test_extension_overlap_overrides_class_and_property_names(turtle):
    dataset = SyntheticDataset(120)

    def generate_typed_view(prefix, even_class, odd_class, rare_class):
        classes = [even_class, odd_class] * 50 + [rare_class] * 20
        type_triples = [
            f"{dataset.get_curie(prefix, entity)} a {prefix}:{class_name} ."
            for entity, class_name in enumerate(classes)
        ]
        return turtle("\n".join([dataset.generate_view(prefix), *type_triples]))

    links = align_to_pairs(
        generate_typed_view("a", "Car", "Bank", "Lender"),
        generate_typed_view("b", "Voiture", "Shore", "Bank"),
    )
    assert links - select_individuals(links) == {
        *(("a:Car", "b:Voiture"), ("a:Bank", "b:Shore"), ("a:Lender", "b:Bank")),
        *(("a:name", "b:name"), ("a:year", "b:year")),
        *((f"a:r{index}", f"b:r{(index + 1) % 8}") for index in range(8)),
    }


def test_third_graph_gives_transitive_link(turtle):
    left, right = format_labels("a", "Mumbai", "Oslo"), format_labels("b", "Bombay", "Quito")
    third = format_labels("c", "Mumbai") + 'c:e1 skos:altLabel "Bombay" .'
    assert align_to_pairs(turtle(left), turtle(right)) == set()
    assert ("a:e1", "b:e1") in align_to_pairs(turtle(left), turtle(right), turtle(third))


def test_same_as_aliases_share_links(turtle):
    left = format_labels("a", "Mumbai", "Bombay") + "a:e1 owl:sameAs a:e2 ."
    links = align_to_pairs(turtle(left), turtle(format_labels("b", "Bombay")))
    assert links == {("a:e1", "b:e1"), ("a:e2", "b:e1")}


def test_anchors_propagate_along_edges_without_text(turtle):
    chain = " ".join(f"{{0}}:e{index} {{0}}:next {{0}}:e{index + 1} ." for index in range(1, 7))
    anchors = turtle(" ".join(f"a:e{index} owl:sameAs b:e{index} ." for index in (1, 2, 3)))
    sources = turtle(chain.format("a")), turtle(chain.format("b"))
    assert select_individuals(align_to_pairs(*sources)) == set()
    links = select_individuals(align_to_pairs(*sources, anchors=anchors))
    assert links == {(f"a:e{index}", f"b:e{index}") for index in range(4, 8)}


def test_small_graph_matches_subgraph_of_large_graph(turtle):
    dataset = SyntheticDataset(3000)
    links = align_to_pairs(
        turtle(dataset.generate_view("a", range(1000, 1020))), turtle(dataset.generate_view("b"))
    )
    assert select_individuals(links) == dataset.get_true_pairs(range(1000, 1020))


def test_incorrect_anchors_do_not_propagate(turtle):
    dataset = SyntheticDataset(1000)
    incorrect_anchors = [
        f"{dataset.get_curie('a', entity)} owl:sameAs "
        f"{dataset.get_curie('b', 285 + (entity + 1) % 15)} ."
        for entity in range(285, 300)
    ]
    anchors = turtle("\n".join([dataset.format_anchors(range(285)), *incorrect_anchors]))
    sources = [turtle(dataset.generate_view(prefix, text=False)) for prefix in "ab"]
    links = select_individuals(align_to_pairs(*sources, anchors=anchors))
    assert compute_f1(links, dataset.get_true_pairs(range(300, 1000))) > 0.97


def test_isomorphic_records_do_not_reinforce_false_links(turtle):
    rng = random.Random(0)
    titles = [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(140)]

    def format_records(prefix, indices):
        return "\n".join(
            f'{prefix}:e{index} rdfs:label "{titles[index]}" ; '
            f":event {prefix}:v{index} ; :work {prefix}:w{index} . "
            f"{prefix}:v{index} :made {prefix}:w{index} ; :by :person{index % 20} ."
            for index in indices
        )

    left = format_records("a", range(120))
    right = format_records("b", [*range(100), *range(120, 140)])
    links = select_individuals(align_to_pairs(turtle(left), turtle(right)))
    assert links == {(f"a:e{index}", f"b:e{index}") for index in range(100)}


def test_holdout_estimate_approximates_precision_and_recall(turtle):
    dataset = SyntheticDataset(2500)
    dataset.edges = dataset.edges[::3]
    sources = [turtle(dataset.generate_view(prefix, text=False)) for prefix in "ab"]
    anchors = turtle(dataset.format_anchors(range(1200, 2500)))
    entities = set(re.findall(r"[ab]:e\d+", "".join(path.read_text() for path in sources)))
    gold_pairs = set(filter(entities.issuperset, dataset.get_true_pairs(range(1200))))
    estimated_metrics, actual_metrics = [], []
    for seed in range(2):  # the choice of held-out anchors changes the recall by up to 0.02
        result = kgweave.align(*sources, anchors=anchors, links_only=True, seed=seed)
        links, estimate = select_individuals(get_link_pairs(result)), result.run.estimate
        correct_count = len(links & gold_pairs)
        actual_metrics.append([correct_count / len(links), correct_count / len(gold_pairs)])
        estimated_metrics.append([estimate.precision, estimate.recall])
    assert all(0.5 < recall < 0.97 for _, recall in actual_metrics)
    expected = pytest.approx(np.mean(actual_metrics, axis=0), abs=0.06)
    assert np.mean(estimated_metrics, axis=0) == expected
    low, high = estimate.recall_interval
    assert f"recall {estimate.recall:.1%} ({low:.1%} to {high:.1%})" in result.summary()
