"""Minimum F1 on the smaller public datasets. `benchmarks/links.py` covers all of them.

Each minimum is less than 0.02 below the F1 of the default seed.
"""

import pytest
from benchmark_data import LinkDataset
from duplicates import count_pairs, index_gold_clusters

import kgweave


@pytest.mark.parametrize(
    ("name", "min_f1"),
    [
        ("oaei_restaurant_blind", 0.96),
        ("oaei_doremus_fp_trap", 0.88),
        ("abt_buy", 0.948),
        ("amazon_google", 0.765),
        ("oaei_anatomy", 0.91),
        ("oaei_conference", 0.645),
        ("dh_oeai_parthenos", 0.795),
        ("mse_mi_matonto", 0.33),
    ],
)
def test_align_reaches_minimum_f1(data, name, min_f1):
    dataset = LinkDataset(data / "align" / name)
    result = kgweave.align(*dataset.graphs, anchors=dataset.anchors, links_only=True)
    metrics = dataset.evaluate_links((link.subject, link.object) for link in result.links)
    assert metrics.f1 >= min_f1


def test_dedupe_reaches_minimum_f1(data):
    dataset = LinkDataset(data / "align" / "cora")
    clusters = {row.entity: row.cluster for row in kgweave.dedupe(*dataset.graphs).clusters}
    correct_count, found_count, true_count = count_pairs(clusters, index_gold_clusters(dataset))
    assert 2 * correct_count / (found_count + true_count) >= 0.865


@pytest.mark.parametrize("name", ["dblp_acm/acm.nt.gz", "amazon_google/amazon.nt.gz"])
def test_dedupe_merges_under_one_percent_of_a_clean_source(data, name):
    result = kgweave.dedupe(data / "align" / name)
    merged = {iri for link in result.links for iri in (link.subject, link.object)}
    assert len(merged) < len(result.clusters) / 100
