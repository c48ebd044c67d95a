import pytest

from kgweave.rdf.iris import (
    expand_curie,
    find_namespace_end,
    get_local_name,
    is_iri,
    sort_pair,
    strip_brackets,
)


@pytest.mark.parametrize("text", ["http://a.example/Zürich#x", "urn:isbn:1", "a:b", "x:%20"])
def test_is_iri_accepts_absolute_iris(text):
    assert is_iri(text)


@pytest.mark.parametrize("text", ["", "a/b", "#x", "_:b0", "<urn:a>", "urn:a b", "x:%zz"])
def test_is_iri_rejects_other_text(text):
    assert not is_iri(text)


@pytest.mark.parametrize(
    ("text", "expected"), [(" <urn:a>\n", "urn:a"), ("urn:a", "urn:a"), ("<<a>>", "<a>")]
)
def test_strip_brackets_removes_one_pair(text, expected):
    assert strip_brackets(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ex:a", "urn:ex:a"),
        ("ex:a:b/c", "urn:ex:a:b/c"),
        ("ex:", "urn:ex:"),
        (":a", "urn:default:a"),
        ("ex", "ex"),
        ("owl:sameAs", "owl:sameAs"),
        ("http://a.example/", "http://a.example/"),
    ],
)
def test_expand_curie_uses_only_supplied_prefixes(text, expected):
    prefixes = {"ex": "urn:ex:", "": "urn:default:", "http": "urn:http:"}
    assert expand_curie(text, prefixes) == expected


def test_expand_curie_defaults_to_standard_prefixes():
    assert expand_curie("owl:sameAs") == "http://www.w3.org/2002/07/owl#sameAs"


@pytest.mark.parametrize(
    ("iri", "namespace", "local_name"),
    [
        ("http://a.example/x#y", "http://a.example/x#", "y"),
        ("http://a.example/x#y/z", "http://a.example/x#y/", "z"),
        ("http://a.example/Category:Cats", "http://a.example/", "Category:Cats"),
        ("http://a.example/x/", "http://a.example/x/", "x"),
        ("http://a.example/K%C3%B6ln%2FBonn", "http://a.example/", "Köln/Bonn"),
        ("urn:isbn:1", "urn:isbn:", "1"),
        ("word", "", "word"),
    ],
)
def test_iri_splits_into_namespace_and_local_name(iri, namespace, local_name):
    assert find_namespace_end(iri) == len(namespace) - 1
    assert get_local_name(iri) == local_name


def test_sort_pair_is_independent_of_argument_order():
    assert sort_pair("urn:b", "urn:a") == sort_pair("urn:a", "urn:b") == ("urn:a", "urn:b")
