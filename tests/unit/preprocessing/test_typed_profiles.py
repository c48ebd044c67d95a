import pytest
from support.helpers import parse_knowledge_graph

from kgweave.preprocessing.columns import ValueType
from kgweave.preprocessing.names import NameRole
from kgweave.preprocessing.profiles import build_profiles
from kgweave.rdf.geometry import parse_wkt_centroid

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XL = "http://www.w3.org/2008/05/skos-xl#"
ENTITY = "http://a.example/e1"


def create_profiles(*texts):
    return build_profiles(list(map(parse_knowledge_graph, texts)))[0]


def create_column(values):
    text = "\n".join(f'a:e{n} :p1 "{v}" ; rdfs:label "e{n}" .' for n, v in enumerate(values))
    return next(column for column in create_profiles(text).columns if not column.is_name)


def list_names(profiles, iri=ENTITY):
    entity, names = profiles.graph.entity_ids[iri], profiles.names
    indices = range(*names.offsets[entity : entity + 2])
    return [(names.texts[index], NameRole(names.roles[index])) for index in indices]


def list_auxiliary_iris(profiles):
    flags = zip(profiles.graph.entities, profiles.entity_names.folded.is_auxiliary, strict=True)
    return {iri for iri, is_auxiliary in flags if is_auxiliary}


@pytest.mark.parametrize(
    ("values", "value_type"),
    [
        (["1984-03-25", "2.3.1990", "1975"], ValueType.DATE),
        (["1984", "12", "540000", "3.5"], ValueType.NUMBER),
        ([str(1001 + n) for n in range(50)], ValueType.NUMBER),
        (["AB-1234", "AB-7781", "CD-0042"], ValueType.IDENTIFIER),
        (["POINT(1 2)", "48.1, 11.5"], ValueType.COORDINATE),
        (["Oslo", "New York"], ValueType.TEXT),
        (["a word " * 12, "other words " * 20], ValueType.PROSE),
    ],
)
def test_type_is_inferred_from_values(values, value_type):
    assert create_column(values).value_type == value_type


def test_frequent_value_among_distinct_ones_is_placeholder():
    assert (
        create_column(["1955-05-05"] * 4 + [f"198{n}-03-25" for n in range(6)]).subject_count == 6
    )
    assert (
        create_column(["France"] * 6 + ["Spain", "Peru", "Chad", "Mali", "Iran"]).subject_count
        == 11
    )


def test_only_dense_unique_codes_are_row_numbers():
    assert create_column([f"R{n:04}" for n in range(20)]).is_serial
    assert not create_column([f"R{n * 37:04}" for n in range(20)]).is_serial


def test_phone_number_with_isbn_checksum_is_not_converted():
    text = 'a:e1 :p1 "702-734-0410" . a:e2 :p1 "702-734-0411" . a:e3 :p1 "702-734-0412" .'
    assert "7027340410" in create_profiles(text).texts


def test_property_label_from_other_source_is_a_hint():
    profiles = create_profiles(
        'a:e1 :P569 "1815" .', ':P569 a owl:DatatypeProperty ; rdfs:label "date of birth" .'
    )
    assert profiles.columns[0].is_identifying
    assert not create_profiles('a:e1 :P569 "1815" .').columns[0].is_identifying


def test_skos_xl_labels_keep_role_and_language():
    profiles = create_profiles(f"""
        a:e1 <{XL}prefLabel> a:l1, a:l2 ; <{XL}altLabel> a:l3 .
        a:l1 <{XL}literalForm> "Dürre"@de ; :created "2020" . a:l2 <{XL}literalForm> "drought"@en .
        a:l3 <{XL}literalForm> "DRY"@en .""")
    assert sorted(list_names(profiles)) == [
        ("drought", NameRole.PREFERRED),
        ("dry", NameRole.ABBREVIATION),
        ("durre", NameRole.PREFERRED),
    ]
    assert list_auxiliary_iris(profiles) == {f"http://a.example/l{n}" for n in (1, 2, 3)}
    entity = profiles.graph.entity_ids[ENTITY]
    labels = [
        profiles.entity_names.select_labels(tag).texts[entity] for tag in ("en", "de-AT", "fr")
    ]
    assert labels == ["drought", "Dürre", "drought"]


def test_reified_statement_becomes_a_value():
    profiles = create_profiles(
        f'a:s1 <{RDF}subject> a:e1 ; <{RDF}predicate> :name ; <{RDF}object> "Ada" .'
    )
    assert list_names(profiles) == [("ada", NameRole.PREFERRED)]
    assert list_auxiliary_iris(profiles) == {"http://a.example/s1"}


@pytest.mark.parametrize(
    ("statement", "is_folded"),
    [
        (":wikiPageRedirects a:e1", True),
        ("owl:deprecated true ; :isReplacedBy a:e1", True),
        (":isReplacedBy a:e1", False),  # a law and the law that replaces it are two things
    ],
)
def test_superseded_entity_yields_its_name(statement, is_folded):
    profiles = create_profiles(f'a:e1 rdfs:label "New" . a:e2 rdfs:label "Old" ; {statement} .')
    assert (("old", NameRole.ALTERNATIVE) in list_names(profiles)) == is_folded
    assert bool(list_auxiliary_iris(profiles)) == is_folded


@pytest.mark.parametrize(
    ("class_name", "role"), [("Order", NameRole.QUALIFIED), ("Customer", NameRole.PREFERRED)]
)
def test_qualified_name_is_own_only_if_class_agrees(class_name, role):
    assert list_names(create_profiles(f'a:e1 a :{class_name} ; :customerName "Ada" .')) == [
        ("ada", role)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("POINT(10 50)", (50, 10)),
        ("<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(50 10)", (50, 10)),
        ("SRID=4326;POINT(10 50)", (50, 10)),
        ("<http://www.opengis.net/def/crs/EPSG/0/3857> POINT(1113194.9 6446275.8)", (50, 10)),
        ("POLYGON((9 49, 11 49, 11 51, 9 51, 9 49))", (50, 10)),
        ("POLYGON((9 49, 11", None),
        ("<urn:kgweave:moon> POINT(10 50)", None),
    ],
)
def test_wkt_centroid(text, expected):
    assert parse_wkt_centroid(text) == (expected and pytest.approx(expected, abs=1e-4))
