"""Link quality on generated graphs whose templates the scorer was not trained on."""

import pytest
from generated import count_links
from synthetic.jobs import JobSpecification, generate_job


def test_same_seed_generates_same_job():
    first, second, other = (generate_job(seed) for seed in (5, 5, 6))
    assert (first.documents, first.links) == (second.documents, second.links)
    assert first.documents != other.documents


@pytest.mark.parametrize(
    ("scenario", "min_precision", "min_recall"),
    [
        ("athletes", 0.7, 0.9),
        ("groceries", 0.9, 0.9),
        ("stations", 0.93, 0.9),
        ("events", 0.9, 0.74),
    ],
)
def test_near_twins_in_noisy_held_out_templates(scenario, min_precision, min_recall):
    specification = JobSpecification(
        scenario, entity_count=150, overlap=0.8, noise_level=0.2, sibling_rate=0.15, trap_rate=0.7
    )
    counts = [count_links(generate_job(seed, specification)) for seed in range(4)]
    correct_count, link_count, true_count = map(sum, zip(*counts, strict=True))
    assert correct_count / link_count > min_precision
    assert correct_count / true_count > min_recall
