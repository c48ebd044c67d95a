from kgweave.sources.reader import read_graph


def test_repair_keeps_multiline_string_across_blocks(tmp_path):
    long_string = "<not an iri>\n" * 100_000
    text = f'@prefix : <urn:x:> . :a :p """{long_string}""" .\n'
    text += ':a :q <urn:b c>, :100\\%, "\\uD83D\\uDE00" .'
    (path := tmp_path / "a.ttl").write_text(text)
    graph = read_graph(path)
    assert {literal.value for literal in graph.literals} == {long_string, "😀"}
    assert {"urn:b%20c", "urn:x:100%25"} < set(graph.terms)
    assert graph.diagnostics[0].examples[0] == "<urn:b c> (line 100002)"
