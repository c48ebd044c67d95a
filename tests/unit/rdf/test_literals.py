import pytest

from kgweave.rdf.literals import (
    compute_comparison_key,
    compute_comparison_text,
    list_tolerant_values,
    normalize_text,
    parse_xsd_value,
)
from kgweave.rdf.terms import Literal
from kgweave.rdf.vocabulary import RDF, XSD


def create_literal(lexical_form, datatype="string"):
    return Literal(lexical_form, XSD + datatype)


def compute_key(lexical_form):
    return compute_comparison_key(lexical_form, normalize_text(lexical_form))


@pytest.mark.parametrize(
    ("left", "right", "expected_levels"),
    [
        (("Oslo",), ("Oslo",), "xsd tolerant key"),
        (("01", "integer"), ("1.0", "decimal"), "xsd tolerant key"),
        (("1000", "integer"), ("1.0e3", "double"), "xsd tolerant"),
        (("true", "boolean"), ("1", "boolean"), "xsd tolerant"),
        (("true", "boolean"), ("1", "integer"), "tolerant"),
        (("PT60M", "duration"), ("PT1H", "duration"), "tolerant"),
        (("1984-03-25", "date"), ("March 25, 1984",), "tolerant"),
        (("1984-03-04", "date"), ("1984-04-03", "date"), ""),
        (("1984-03-04", "date"), ("03/04/1984",), "tolerant"),
        (("1984-04-03", "date"), ("03/04/1984",), "tolerant"),
        (("1984-03-04", "date"), ("1984-03-04T00:00:00Z", "dateTime"), "tolerant"),
        (
            ("2020-03-04T00:00:00+01:00", "dateTime"),
            ("2020-03-03T23:00:00Z", "dateTime"),
            "xsd tolerant",
        ),
        (
            ("<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(48.85 2.35)",),
            ("POINT(2.35 48.85)",),
            "tolerant",
        ),
        (("2020-01-01T10:00:00Z", "dateTime"), ("2020-01-01T11:00+01:00",), "tolerant"),
        (("7",), ("07.0",), "tolerant key"),
        (("7",), ("7", "integer"), "tolerant key"),
        (("AB-12",), ("ab 12",), "tolerant key"),
        (("Zürich",), ("Zurich",), "key"),
        (("张",), ("章",), "key"),
        (("A-",), ("A",), "key"),
        (("Lee, Ann",), ("Ann Lee",), "key"),
        (("2 by 4",), ("4 by 2",), ""),
        (("A+",), ("A-",), ""),
        (("C++",), ("C#",), ""),
        (("75", "integer"), ("-75", "integer"), ""),
        (("7.5", "decimal"), ("75", "decimal"), ""),
        (("2020-01-01T10:00:00Z", "dateTime"), ("2020-01-01T11:00:00Z", "dateTime"), ""),
        (("12345678901234567890", "integer"), ("12345678901234567891", "integer"), ""),
    ],
)
def test_equality_at_each_level(left, right, expected_levels):
    left, right = create_literal(*left), create_literal(*right)
    is_equal = {
        "xsd": parse_xsd_value(left) == parse_xsd_value(right),
        "tolerant": list_tolerant_values(left.value) & list_tolerant_values(right.value),
        "key": compute_key(left.value) == compute_key(right.value),
    }
    assert [level for level in is_equal if is_equal[level]] == expected_levels.split()


def test_xsd_value_distinguishes_language_tags():
    english, french = (Literal("chat", RDF + "langString", tag) for tag in ("en", "fr"))
    assert parse_xsd_value(english) != parse_xsd_value(french)


@pytest.mark.parametrize(("lexical_form", "datatype"), [("many", "integer"), ("NaN", "double")])
def test_xsd_value_keeps_invalid_and_non_finite_numbers(lexical_form, datatype):
    literal = create_literal(lexical_form, datatype)
    assert parse_xsd_value(literal) == literal


@pytest.mark.parametrize("lexical_form", ["", "?", "N/A", "Unknown", "not available"])
def test_placeholder_has_only_an_xsd_value(lexical_form):
    assert parse_xsd_value(create_literal(lexical_form)) == create_literal(lexical_form)
    assert list_tolerant_values(lexical_form) == set()
    assert compute_key(lexical_form) == ""


def test_comparison_key_canonicalizes_codes_and_decimals():
    keys = list(map(compute_key, ("AB-12", "ab 12", "+07.50", "7.5", "75", "-75")))
    assert keys == ["ab12", "ab12", "7.5", "7.5", "75", "-75"]


@pytest.mark.parametrize(
    ("lexical_form", "expected"),
    [
        ("Café  de Flore!", "cafe de flore"),
        ("978-0-14-143951-8", "9780141439518"),
        ("1984-03-25", "1984 03 25"),
        ("n/a", ""),
    ],
)
def test_comparison_text_joins_only_grouped_identifiers(lexical_form, expected):
    assert compute_comparison_text(lexical_form, normalize_text(lexical_form)) == expected
