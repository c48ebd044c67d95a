import pyoxigraph as ox
from hypothesis import given
from hypothesis import strategies as st

from kgweave.sources.repair import repair_iri, repair_language_tag


@given(st.text(), st.text())
def test_term_repair_is_valid_and_idempotent(iri, tag):
    for text in (iri, "http://" + iri, "http://a/" + iri):
        repaired = repair_iri(text, "file:///data/a.nt")
        assert repair_iri(ox.NamedNode(repaired).value, None) == repaired
    repaired_tag = repair_language_tag(tag)
    assert repair_language_tag(ox.Literal("", language=repaired_tag).language) == repaired_tag
