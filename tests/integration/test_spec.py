"""Link specifications, for `align` and `dedupe`."""

import shutil

import pytest
import yaml
from support.commands import align_links, assert_cli_error
from support.helpers import EXAMPLE, align_to_pairs, get_link_pairs, run_cli, select_individuals
from support.people import format_people, format_person, generate_people, get_clusters

import kgweave

PEOPLE = generate_people(30)
LINKS = {(f"a:e{n}", f"b:e{n}") for n in range(30)}


@pytest.fixture
def create_sources(turtle):
    def write_sources(left="", right=""):
        return [
            turtle(format_people(prefix, PEOPLE, prefix) + extra)
            for prefix, extra in (("a", left), ("b", right))
        ]

    return write_sources


def find_links(sources, **spec):
    return select_individuals(align_to_pairs(*sources, spec=spec))


def test_classes_restrict_the_links(create_sources):
    towns = "{0}:eTown a {0}:Town ; {0}:name 'Valparaiso' . {0}:e0 {0}:home {0}:eTown ."
    sources = create_sources(towns.format("a"), towns.format("b"))
    assert ("a:eTown", "b:eTown") in align_to_pairs(*sources)
    result = align_links(*sources, spec={"classes": ["a:Person", "b:Person"]})
    assert get_link_pairs(result) == LINKS
    assert "classes that the specification" in kgweave.explain(result, "a:eTown")[0].verdict
    assert align_to_pairs(*sources, spec={"classes": "a:Town"}) == {("a:eTown", "b:eTown")}


def test_ignored_property_is_no_evidence_but_is_merged(create_sources):
    key = "a:tag a owl:InverseFunctionalProperty . a:eX a:tag 'q7' ."
    sources = create_sources(key, "b:eY a:tag 'q7' .")
    assert find_links(sources) == LINKS | {("a:eX", "b:eY")}
    result = kgweave.align(*sources, spec={"ignore": ["a:tag"]})
    assert select_individuals(get_link_pairs(result)) == LINKS
    assert "q7" in kgweave.merge(result).to_rdflib().serialize(format="nt")


def test_required_field_must_agree_where_both_have_a_value(create_sources):
    left = "a:e0 a:since '2001-05-06' . a:e1 a:since '2002-05-06' . a:e2 a:since '2003-05-06' ."
    sources = create_sources(left, "b:e0 b:joined '2001' . b:e1 b:joined '07.05.2002' .")
    assert find_links(sources) == LINKS
    field = {"properties": ["a:since", "b:joined"], "type": "date", "required": True}
    result = align_links(*sources, spec={"fields": [field]})
    assert select_individuals(get_link_pairs(result)) == LINKS - {("a:e1", "b:e1")}
    assert "specification requires" in kgweave.explain(result, "a:e1", "b:e1")[0].verdict


def test_composite_key_links_through_corresponding_properties(create_sources):
    left = "a:eX a:shop 'north' ; a:number 7 . a:eZ a:shop 'south' ; a:number 7 ."
    sources = create_sources(left, "b:eY b:branch 'North' ; b:position '07' .")
    fields = [{"properties": ["a:shop", "b:branch"]}, {"properties": ["a:number", "b:position"]}]
    result = align_links(*sources, spec={"fields": fields, "keys": [["a:shop", "a:number"]]})
    assert ("a:eX", "b:eY") in get_link_pairs(result)
    assert result.run.anchors.equal_keys == 1


def test_declared_name_and_type_are_used(turtle):
    left = turtle("a:e0 a:p1 '7 of 9' ; a:p2 '1850' .")
    right = turtle("b:e0 b:q1 '7 of 9' ; b:q2 '1853' .")
    fields = [
        {"properties": ["a:p1", "b:q1"], "type": "name"},
        {"properties": ["a:p2", "b:q2"], "type": "date"},
    ]
    result = align_links(left, right, spec={"fields": fields})
    summary = kgweave.explain(result, "a:e0", "b:e0").summary()
    assert "The names are 100% alike" in summary and "3 years apart" in summary


def test_spec_steers_dedupe(turtle):
    text = format_people("a", PEOPLE) + format_person("a:copy", PEOPLE[0], tier="gold")
    source = turtle(text + "a:e0 :tier 'silver' . a:e1 :card 'c-1' . a:other :card 'C 1' .")
    assert {"a:copy", "a:e0"} in get_clusters(kgweave.dedupe(source))
    spec = {"fields": [{"properties": ":tier", "required": True}], "keys": [":card"]}
    assert get_clusters(kgweave.dedupe(source, spec=spec)) == [{"a:e1", "a:other"}]


def test_inferred_spec_names_the_correspondences(create_sources):
    fields = align_links(*create_sources()).spec["fields"]
    for name, type_name in (("name", "name"), ("birthDate", "date"), ("email", "identifier")):
        properties = [f"http://{prefix}.example/{name}" for prefix in "ab"]
        assert {"properties": properties, "type": type_name} in fields


def test_written_spec_is_accepted_and_gives_the_same_links(tmp_path):
    first = align_links(*EXAMPLE, output=tmp_path / "first")
    path = shutil.copy(tmp_path / "first" / "spec.yaml", tmp_path)
    assert yaml.safe_load((tmp_path / "spec.yaml").read_bytes()) == first.spec
    run = run_cli("align", *EXAMPLE, "--links-only", "--spec", path, "-o", tmp_path / "second")
    assert run.exit_code == 0
    second = kgweave.load(tmp_path / "second")
    assert get_link_pairs(second) == get_link_pairs(first)
    assert second.spec["fields"][: len(first.spec["fields"])] == first.spec["fields"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clases: [a:Person]", "the top level: 'clases' is none of prefixes, classes"),
        ("classes: [a:Person, a:Persn]", "classes, entry 2: the data has no class a:Persn; did"),
        ("ignore: [3]", "ignore, entry 1: expected an IRI or a CURIE, got 3"),
        ("ignore: [a:name]\nignore: [a:email]", "line 2: invalid YAML: ignore occurs twice"),
        ("fields: [a:name]", "fields, entry 1: expected a mapping"),
        ("fields: [{type: date}]", "fields, entry 1: it names no property"),
        ("fields: [{properties: a:name, type: day}]", "entry 1: type must be one of name, text"),
        ("fields: [{properties: a:name, required: 1}]", "entry 1: required must be true or false"),
        ("fields: [{properties: a:email, type: coordinate}]", "can be compared as coordinate"),
        ("keys: [[a:email], [email]]", "keys, entry 2: property email may be"),
        ("{keys: [a:email], ignore: [a:email]}", "keys, entry 1: <http://a.example/email> is also"),
        ("keys: [a:email", "line 1: invalid YAML"),
    ],
)
def test_error_names_the_entry(create_sources, tmp_path, text, message):
    sources = create_sources()
    (path := tmp_path / "spec.yaml").write_text(text)
    arguments = ["align", *sources, "--links-only", "--spec", path, "-o", tmp_path / "out"]
    assert_cli_error(arguments, 1, message)
    assert not (tmp_path / "out").exists()


def test_error_in_an_object_is_a_usage_error(create_sources):
    with pytest.raises(kgweave.UsageError, match="spec: keys, entry 1: the data has no property"):
        align_links(*create_sources(), spec={"keys": ["a:isbn"]})
