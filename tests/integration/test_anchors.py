"""The anchors of `align`: where they come from, their formats, and how they are validated."""

import json

import numpy as np
import pandas
import pytest
from support.helpers import align_to_pairs, format_labels, get_link_pairs
from support.link_files import (
    ALIGNMENT_CELL,
    ALIGNMENT_TEMPLATE,
    NAMESPACE_A,
    NAMESPACE_B,
    PAIRS,
    SSSOM_HEADER,
    format_sssom_with_column,
)

import kgweave
from kgweave.sources.reader import read_links

LEFT = 'a:e1 a :Firm ; :label "Acme" . a:e2 a :Firm ; :label "Bolt" .'
RIGHT = 'b:e8 a :Firm ; :label "Zinc" . b:e9 a :Firm ; :label "Quill" .'


def align_links_only(*sources, **options):
    return kgweave.align(*sources, links_only=True, **options)


def format_pairs(template):
    return "".join(template.format(*pair) for pair in PAIRS)


@pytest.mark.parametrize("link", ["a:e1 owl:sameAs b:e9 .", "b:e9 skos:exactMatch a:e1 ."])
@pytest.mark.parametrize("source_index", range(3))
def test_stated_link_in_any_input_is_anchor_and_not_output(turtle, link, source_index):
    texts = [LEFT, RIGHT, ""]
    texts[source_index] += link
    left, right, anchors = map(turtle, texts)
    result = align_links_only(left, right, anchors=anchors if source_index == 2 else None)
    assert (result.run.anchors.stated, result.links) == (1, [])


def test_links_to_same_external_iri_entail_link(turtle):
    result = align_links_only(
        turtle(LEFT + "a:e1 owl:sameAs :q ."), turtle(RIGHT + "b:e9 owl:sameAs :q .")
    )
    assert get_link_pairs(result) == {("a:e1", "b:e9")}
    assert (result.links[0].confidence, result.links[0].entailed) == (1, True)


def test_ambiguous_external_iri_entails_no_link(turtle):
    left = LEFT + "a:e1 owl:sameAs :unknown . a:e2 owl:sameAs :unknown ."
    right = RIGHT + 'b:e9 owl:sameAs :unknown . b:e7 a :Firm ; :label "Bolt" .'
    assert align_to_pairs(turtle(left), turtle(right)) == {("a:e2", "b:e7")}


def test_ambiguous_and_unknown_anchors_are_reported(turtle):
    anchors = "a:e1 owl:sameAs b:e8, b:e9 . a:e2 owl:sameAs b:e9 . a:typo owl:sameAs b:typo ."
    result = align_links_only(turtle(LEFT), turtle(RIGHT), anchors=turtle(anchors))
    assert result.links == []
    assert "Ignored 1 anchor with an IRI that no source describes" in result.summary()
    assert "<http://a.example/typo>" in result.summary()
    assert "1 group of anchors with several entities of one source" in result.summary()


@pytest.mark.parametrize(
    ("axiom", "left", "right", "is_linked"),
    [
        (":vat a owl:InverseFunctionalProperty", 'a:e1 :vat "7"', 'b:e9 :vat "7"', True),
        (":vat a owl:InverseFunctionalProperty", 'a:e1 :vat "n/a"', 'b:e9 :vat "n/a"', False),
        (":vat a owl:InverseFunctionalProperty", "a:e1 :vat 7 . a:e2 :vat 7", "b:e9 :vat 7", False),
        (":owner a owl:FunctionalProperty", ":ship :owner a:e1", ":ship :owner b:e9", True),
        (":Firm owl:hasKey (:x :y)", "a:e1 :x 1 ; :y 2", "b:e9 :x 1 ; :y 2", True),
        (":Firm owl:hasKey (:x :y)", "a:e1 :x 1 ; :y 2", "b:e9 :x 1 ; :y 3", False),
    ],
)
def test_keys_link_only_unique_values(turtle, axiom, left, right, is_linked):
    sources = turtle(f"{LEFT} {left} ."), turtle(f"{RIGHT} {right} .")
    result = align_links_only(*sources, ontology=turtle(f"{axiom} ."))
    assert result.run.anchors.equal_keys == is_linked
    assert (("a:e1", "b:e9") in get_link_pairs(result)) == is_linked


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.csv", format_pairs("{},{}\n")),
        ("reversed.tsv", "right\tleft\n" + format_pairs("{1}\t{0}\n")),
        (
            "excel.csv",
            "\ufeffsep=;\r\nLinks: May;\r\n;\r\nleft;right\r\n"
            + format_pairs('"{}"; {} ;\r\n')
            + ";;\r\n",
        ),
        ("frame.csv", ",0,1\n" + format_pairs("0,<{}>,<{}>\n").replace("0", "1", 1)),
        ("spaces.txt", format_pairs("{} {}\n")),
        ("ent_links", format_pairs("{}\t{}\n")),
        ("curies.csv", "a:e1,b:e9\na:e2,b:e8\n"),
        ("a.sssom.tsv", SSSOM_HEADER + "x:e1\tskos:exactMatch\ty:e9\ny:e8\towl:sameAs\tx:e2\t\n"),
        (
            "a.rdf",
            ALIGNMENT_TEMPLATE.format(
                format_pairs(ALIGNMENT_CELL.format("{}", "{}", "<relation>=</relation>"))
            ),
        ),
    ],
)
def test_anchor_file_formats_are_equivalent(turtle, tmp_path, name, text):
    (path := tmp_path / name).write_text(text, encoding="utf-8", newline="")
    result = align_links_only(turtle(LEFT), turtle(RIGHT), anchors=path)
    assert (result.run.anchors.stated, result.run.anchors.unknown) == (2, 0)
    assert result.run.anchor_files[0].notes == []


@pytest.mark.parametrize(
    "anchors",
    [PAIRS, dict(PAIRS), np.array(PAIRS), pandas.DataFrame(PAIRS), pandas.Series(dict(PAIRS))],
)
def test_anchors_accept_python_objects(turtle, anchors):
    assert align_links_only(turtle(LEFT), turtle(RIGHT), anchors=anchors).run.anchors.stated == 2


@pytest.mark.parametrize(
    ("name", "text", "diagnostic"),
    [
        (
            "three.csv",
            f"{NAMESPACE_A}e1,owl:sameAs,{NAMESPACE_B}e9\n{NAMESPACE_A}e2,skos:broadMatch,{NAMESPACE_B}e8\n",
            "1 mapping",
        ),
        ("gap.csv", f"{NAMESPACE_A}e1,{NAMESPACE_B}e9\n{NAMESPACE_A}e2,\n", "1 incomplete row"),
        (
            "a.tsv",
            SSSOM_HEADER + "x:e1\towl:sameAs\ty:e9\nx:e2\tskos:broadMatch\ty:e8\n",
            "1 mapping",
        ),
        (
            "a.rdf",
            ALIGNMENT_TEMPLATE.format(
                ALIGNMENT_CELL.format(*PAIRS[0], "")
                + ALIGNMENT_CELL.format(*PAIRS[1], "<relation>&lt;</relation>")
            ),
            "1 mapping",
        ),
    ],
)
def test_non_identity_rows_are_skipped_and_reported(turtle, tmp_path, name, text, diagnostic):
    (path := tmp_path / name).write_text(text)
    result = align_links_only(turtle(LEFT), turtle(RIGHT), anchors=path)
    assert result.run.anchors.stated == 1
    assert f"left out {diagnostic}" in result.summary()
    assert name == "a.rdf" or f"left out {diagnostic}" in kgweave.inspect(path).summary()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_pairs("{},{},no\n").encode(), "this table has 3 columns"),
        (
            f"match,left,right\n1,{NAMESPACE_A}e1,{NAMESPACE_B}e9\n0,{NAMESPACE_A}e2,{NAMESPACE_B}e8".encode(),
            "has 3 columns",
        ),
        (
            f"left,match,rejected\n{NAMESPACE_A}e1,{NAMESPACE_B}e9,\n{NAMESPACE_A}e2,,{NAMESPACE_B}e8".encode(),
            "has 3 columns",
        ),
        (format_pairs("{},not sameAs,{}\n").encode(), "has 3 columns"),
        (
            ("subject_id,object_id,is_match\n" + format_pairs("{},{},no\n")).encode(),
            "has 3 columns",
        ),
        (
            (SSSOM_HEADER + 'x:e1\t"a\ty:e9\nx:e2\towl:sameAs"\ty:e8\n').encode(),
            "line 5: a quote opens",
        ),
        ((SSSOM_HEADER + "x:e1\towl:sameAs\ty:e9\t\nx:e2\towl:sameAs\ty:e").encode(), "ends early"),
        (
            format_sssom_with_column("correct", "no").encode(),
            "line 5: the column 'correct' is not one of",
        ),
        (format_sssom_with_column("", "x").encode(), "the column 5 is not one of SSSOM"),
        (b"left,right\n17,23\n", "no row of this table has two IRIs"),
        (f"{NAMESPACE_A}Москва,{NAMESPACE_B}e9".encode("cp1251"), "save it as UTF-8"),
    ],
)
def test_ambiguous_or_malformed_table_is_rejected(turtle, tmp_path, content, message):
    (path := tmp_path / "links.csv").write_bytes(content)
    with pytest.raises(kgweave.SourceError, match=message):
        align_links_only(turtle(LEFT), turtle(RIGHT), anchors=path)


def test_contradicted_anchors_are_reported_with_examples(turtle):
    axioms = (
        "a:e1 owl:differentFrom b:e9 . a:e2 a :Shop . b:e8 a :Bank . :Shop owl:disjointWith :Bank ."
    )
    left = turtle(LEFT + "a:e1 owl:sameAs :q . a:e2 a :Shop .")
    right = turtle(RIGHT + "b:e9 owl:sameAs :q . b:e8 a :Bank .")
    result = align_links_only(left, right, anchors=PAIRS[1:], ontology=turtle(axioms))
    assert result.links == []
    different_pair, refuted_pair = (f"<{left}> and <{right}>" for left, right in PAIRS)
    summary = result.summary()
    assert f"1 anchor whose ends are declared different, such as {different_pair}" in summary
    assert f"1 anchor that the axioms rule out, such as {refuted_pair}" in summary


def test_conflicting_prefix_resolves_to_source_with_entity(turtle, tmp_path):
    left = turtle(f"@prefix ex: <{NAMESPACE_A}> . {format_labels('ex', 'Acme', 'Bolt')}")
    right = turtle(
        f"@prefix ex: <{NAMESPACE_B}> . {format_labels('ex', 'Zinc')} ex:e9 rdfs:label 'Quill' ."
    )
    (path := tmp_path / "links.csv").write_text("ex:e2,ex:e9\n")
    result = align_links_only(left, right, anchors=path)
    (explanation,) = kgweave.explain(result, "ex:e2")
    assert (explanation.subject, explanation.object, explanation.is_linked) == (
        NAMESPACE_A + "e2",
        NAMESPACE_B + "e9",
        True,
    )
    path.write_text("ex:e1,ex:e9\n")
    with pytest.raises(
        kgweave.SourceError, match=f"ex:e1 may be <{NAMESPACE_A}e1> or <{NAMESPACE_B}e1>"
    ):
        align_links_only(left, right, anchors=path)


def test_equal_relative_iris_are_anchors_only_with_equal_base(turtle):
    left, right = (turtle(f'<1> :name "{a}" . <2> :name "{b}" .') for a, b in ("AB", "BC"))
    assert align_links_only(left, right).run.anchors.shared_iris == 1  # the property
    for base, shared_count in ((NAMESPACE_A, 3), (NAMESPACE_B, 1)):  # with the property
        result = align_links_only(
            kgweave.Triples(left, base=NAMESPACE_A), kgweave.Triples(right, base=base)
        )
        assert result.run.anchors.shared_iris == shared_count


@pytest.mark.parametrize("subject", ["<file:///photos/1.jpg>", "<graph0.ttl#it>"])
def test_intentionally_shared_file_iri_is_anchor(turtle, subject):
    sources = (turtle(f'{subject} :name "{name}" .') for name in ("Acme", "Bolt"))
    assert align_links_only(*sources).run.anchors.shared_iris == 2  # with the property


def test_negative_mapping_forbids_link(turtle, tmp_path):
    sources = turtle(LEFT + "a:e1 owl:sameAs :q ."), turtle(RIGHT + "b:e9 owl:sameAs :q .")
    (path := tmp_path / "links.tsv").write_text(SSSOM_HEADER + "x:e1\towl:sameAs\ty:e9\tNot\n")
    assert align_to_pairs(*sources) == {("a:e1", "b:e9")}
    assert align_to_pairs(*sources, anchors=path) == set()


def test_axioms_in_rdf_anchor_file_apply(turtle):
    sources = turtle(LEFT + 'a:e1 :vat "7" .'), turtle(RIGHT + 'b:e9 :vat "7" .')
    anchors = turtle("a:e2 owl:sameAs b:e8 . :vat a owl:InverseFunctionalProperty .")
    assert align_links_only(*sources, anchors=anchors).run.anchors.equal_keys == 1


@pytest.mark.parametrize(
    ("left_value", "right_value", "expected_count"),
    [
        ("007", "7", 1),
        ('"007"', '"7"', 0),
        ('"2020-01-01T10:00:00Z"^^xsd:dateTime', '"2020-01-01T11:00:00+01:00"^^xsd:dateTime', 1),
    ],
)
def test_keys_are_compared_by_value(turtle, left_value, right_value, expected_count):
    left = turtle(f"{LEFT} a:e1 :key {left_value} . :key a owl:InverseFunctionalProperty .")
    result = align_links_only(left, turtle(f"{RIGHT} b:e9 :key {right_value} ."))
    assert result.run.anchors.equal_keys == expected_count


def write_link_file(directory, filename):
    rows = [(left, "owl:sameAs", right) for left, right in PAIRS]
    frame = pandas.DataFrame(rows, columns=["subject_id", "predicate_id", "object_id"])
    curies = frame.replace({NAMESPACE_A: "x:", NAMESPACE_B: "y:"}, regex=True)
    prefixes, path = {"x": NAMESPACE_A, "y": NAMESPACE_B}, directory / filename
    match filename:
        case "notes.sssom.tsv":
            frame.assign(notes="checked", derived_from="x:m").to_csv(path, sep="\t", index=False)
        case "external.sssom.tsv":
            curies.to_csv(path, sep="\t", index=False)
            path.with_suffix(".yml").write_text(json.dumps({"curie_map": prefixes}))
        case "links.sssom.json":
            path.write_text(
                json.dumps({"curie_map": prefixes, "mappings": curies.to_dict("records")})
            )
        case "context.json":
            path.write_text(
                json.dumps({"mappings": curies.to_dict("records"), "@context": prefixes})
            )
        case "links.xlsx":
            frame.to_excel(path, index=False)
        case "links.parquet":
            frame.to_parquet(path)
        case "utf16.txt":
            path.write_text(format_pairs("{}\t{}\n"), encoding="utf-16")
        case _:
            frame.iloc[:, ::2].to_csv(path, index=False, header=["left", "right"])
    return path


@pytest.mark.parametrize(
    "filename",
    [
        *("notes.sssom.tsv", "external.sssom.tsv", "links.sssom.json", "context.json"),
        *("links.xlsx", "links.parquet", "utf16.txt", "pairs.csv", "pairs.csv.zip"),
    ],
)
def test_link_file_is_read_and_counted_by_inspect(tmp_path, filename):
    path = write_link_file(tmp_path, filename)
    assert read_links(path).same == sorted(PAIRS)
    assert kgweave.inspect(path).anchors == len(PAIRS)
    with pytest.raises(kgweave.SourceError, match="give it as anchors"):
        kgweave.dedupe(path)
