"""Large tables are matched by keys, unless a check shows that they need all comparators."""

import logging
import random
import string
from functools import partial

import pandas as pd
import pytest

import kgweave
from kgweave.commands.align_stages import AlignOptions
from kgweave.matching.settings import MatcherSettings
from kgweave.utils import mapped_arrays

ROW_COUNT, SHARED_COUNT = 3000, 2000
EXPECTED = {(f"a{n}", f"b{n}") for n in range(ROW_COUNT - SHARED_COUNT, ROW_COUNT)}


@pytest.fixture(autouse=True)
def lower_size_threshold(monkeypatch, caplog):
    options = partial(AlignOptions, matcher_settings=MatcherSettings(min_keyed_records=1000))
    monkeypatch.setattr("kgweave.commands.align.AlignOptions", options)
    caplog.set_level(logging.INFO, "kgweave.matching.keyed")


def generate_tables():
    """Row n of either table is person n. A cell is empty or mistyped with probability 0.04 each."""
    rng = random.Random(0)

    def draw_words(count, alphabet=string.ascii_lowercase):
        words = ["".join(rng.choices(alphabet, k=8)) for _ in range(count)]
        return rng.choices(words, k=2 * ROW_COUNT - SHARED_COUNT)

    def corrupt_cell(text):
        draw, index = rng.random(), rng.randrange(len(text))
        return text if draw > 0.08 else "" if draw > 0.04 else text[:index] + text[index + 1 :]

    counts = {"first_name": 300, "last_name": 2000, "street": 3000, "city": 100}
    columns = {name: draw_words(count) for name, count in counts.items()}
    persons = pd.DataFrame(columns | {"account": draw_words(50_000, "123456789")})
    parts = {"a": persons[:ROW_COUNT], "b": persons[-ROW_COUNT:]}
    return [part.map(corrupt_cell).rename(f"{side}{{}}".format) for side, part in parts.items()]


def align_tables(left, right, **options):
    sources = (kgweave.Table(t, name=n, base=f"urn:{n}:") for t, n in ((left, "l"), (right, "r")))
    return kgweave.align(*sources, links_only=True, **options)


def get_id_pairs(result):
    return {(k.subject[6:], k.object[6:]) for k in result.links if k.predicate.endswith("sameAs")}


def is_keyed(result):
    return "pair 0-1/is keyed" in result.matcher


def test_tables_get_links_of_rows_and_columns_with_evidence(tmp_path, monkeypatch):
    left, right = generate_tables()
    right = right.rename(columns={"account": "c5"})
    result = align_tables(left, right, threads=1)
    pairs = get_id_pairs(result)
    assert is_keyed(result)
    assert len(pairs - EXPECTED) <= 2 and len(EXPECTED - pairs) <= 10
    assert ("urn:l:account", "urn:r:c5") in {(k.subject, k.object) for k in result.links}

    monkeypatch.setattr(mapped_arrays, "MIN_MAPPED_BYTES", 5000)
    assert align_tables(left, right, output=tmp_path / "out", threads=4).links == result.links
    (explanation,) = kgweave.explain(tmp_path / "out", "urn:l:a2000")
    assert (explanation.object, explanation.is_linked) == ("urn:r:b2000", True)
    assert "agreements" in {reason.ground for reason in explanation.reasons}
    assert kgweave.explain(tmp_path / "out", "urn:l:city")[0].object == "urn:r:city"
    merged = kgweave.merge(tmp_path / "out", output=tmp_path / "merged.nt")
    assert merged.iris["urn:r:b2000"] == "urn:l:a2000"


def test_new_and_changed_records_are_scored_by_the_stored_model(tmp_path):
    left, right = generate_tables()
    result = align_tables(left.drop(index=["a0", "a2000"]), right, output=tmp_path / "out")
    assert is_keyed(result)
    records = left.loc[["a0", "a2000"]].rename_axis("id").reset_index().to_dict("records")
    assert get_id_pairs(kgweave.link(tmp_path / "out", records)) == {("a2000", "b2000")}
    assert not kgweave.link(result, {"first_name": right["first_name"]["b3500"]}).links
    updated = align_tables(left, right, previous=tmp_path / "out")
    assert updated.run.update.refit_reason is None
    assert get_id_pairs(updated) == get_id_pairs(result) | {("a2000", "b2000")}


def test_anchors_give_an_estimate_and_decisions_are_followed():
    anchors = [(f"urn:l:a{n}", f"urn:r:b{n}") for n in range(1000, 1200)]
    decisions = [
        ("urn:l:a2000", "http://www.w3.org/2002/07/owl#differentFrom", "urn:r:b2000"),
        ("urn:l:a0", "http://www.w3.org/2002/07/owl#sameAs", "urn:r:b2001"),
    ]
    result = align_tables(*generate_tables(), anchors=anchors, decisions=decisions)
    pairs = get_id_pairs(result)
    assert is_keyed(result) and result.run.estimate.recall > 0.97
    assert pairs.isdisjoint({("a1000", "b1000"), ("a2000", "b2000"), ("a2001", "b2001")})
    assert pairs >= {("a0", "b2001"), ("a2002", "b2002")}


@pytest.mark.parametrize(("cardinality", "expected_count"), [("auto", 400), ("one-to-one", 0)])
def test_copies_share_their_counterpart(cardinality, expected_count):
    left, right = generate_tables()
    right = pd.concat([right, right[:400].rename("{}-copy".format)])
    result = align_tables(left, right, cardinality=cardinality)
    pairs = get_id_pairs(result)
    count = sum((a, f"{b}-copy") in pairs for a, b in pairs & EXPECTED)
    assert is_keyed(result) and count == pytest.approx(expected_count, rel=0.03)


def test_spouses_whom_only_the_other_table_has_are_not_linked():
    left, right = generate_tables()
    shared = ["last_name", "street", "city"]
    right.loc[right.index[-300:], shared] = left[shared][:300].to_numpy()
    result = align_tables(left, right)
    pairs = get_id_pairs(result)
    assert is_keyed(result) and len(pairs - EXPECTED) <= 10 and len(EXPECTED - pairs) <= 20


@pytest.mark.parametrize(
    ("change_tables", "cause"),
    [
        (lambda left, right: (left, right[SHARED_COUNT:]), "few records share rare values"),
        (lambda *tables: (t[["last_name", "account"]] for t in tables), "few columns"),
    ],
)
def test_full_matcher_runs_if_keys_are_not_enough(change_tables, cause, caplog):
    assert not is_keyed(align_tables(*change_tables(*generate_tables())))
    assert cause in caplog.text


def test_three_tables_get_clusters_and_vectors():
    tables = dict(zip("lr", generate_tables(), strict=True))
    tables["t"] = tables["r"][:1500].rename(lambda name: name.replace("b", "c"))
    result = kgweave.align(*(kgweave.Table(t, name=n, base=f"urn:{n}:") for n, t in tables.items()))
    assert all(f"pair {pair}/is keyed" in result.matcher for pair in ("0-1", "0-2", "1-2"))
    pairs = get_id_pairs(result)
    assert sum(left[1:] != right[1:] for left, right in pairs) <= 4 and len(pairs) > 4970
    assert result.embeddings["urn:l:a2000"] @ result.embeddings["urn:t:c2000"] > 0.8
