import dataclasses

import pandas
import pytest
import sssom_schema
from support.link_files import (
    ALIGNMENT_CELL,
    ALIGNMENT_TEMPLATE,
    NAMESPACE_A,
    NAMESPACE_B,
    PAIRS,
    format_sssom_with_column,
)

from kgweave.rdf.vocabulary import DIFFERENT_FROM, SAME_AS
from kgweave.sources.reader import read_links


@pytest.mark.parametrize(
    ("text", "predicate"),
    [
        (format_sssom_with_column("confidence", "0", "Not"), DIFFERENT_FROM),
        (format_sssom_with_column("reviewer_agreement", "-1"), DIFFERENT_FROM),
        (format_sssom_with_column("reviewer_agreement", "0.8"), SAME_AS),
        (format_sssom_with_column("unused", ""), SAME_AS),
        (
            "#extension_definitions:\n#  - slot_name: fund\n"
            + format_sssom_with_column("fund", "EU"),
            SAME_AS,
        ),
        (
            ALIGNMENT_TEMPLATE.format(
                ALIGNMENT_CELL.format(*PAIRS[0], "<relation>%</relation><measure>0</measure>")
            ),
            DIFFERENT_FROM,
        ),
    ],
)
def test_mapping_metadata_selects_same_or_different(tmp_path, text, predicate):
    (path := tmp_path / "links").write_text(text)
    links = read_links(path)
    assert {SAME_AS: links.same, DIFFERENT_FROM: links.different}[predicate] == PAIRS[:1]


def test_sssom_parser_accepts_all_schema_columns():
    row = {slot.name: "1" for slot in dataclasses.fields(sssom_schema.Mapping)}
    row |= {
        "subject_id": NAMESPACE_A + "e1",
        "predicate_id": "owl:sameAs",
        "object_id": NAMESPACE_B + "e9",
    }
    frame = pandas.DataFrame([row | {"predicate_modifier": ""}])
    assert read_links(frame).same == PAIRS[:1]


def test_result_data_frame_gives_its_links(example):
    same_pairs = read_links(example.to_pandas()).same
    assert set(same_pairs) == {link[:3:2] for link in example.links}
