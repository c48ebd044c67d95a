"""Templates for SSSOM tables and Alignment files."""

NAMESPACE_A, NAMESPACE_B = "http://a.example/", "http://b.example/"
PAIRS = [(NAMESPACE_A + "e1", NAMESPACE_B + "e9"), (NAMESPACE_A + "e2", NAMESPACE_B + "e8")]
SSSOM_HEADER = f'#curie_map:\n#  x: "{NAMESPACE_A}"\n#  y: {NAMESPACE_B}\n'
SSSOM_HEADER += "subject_id\tpredicate_id\tobject_id\tpredicate_modifier\n"
ALIGNMENT_CELL = (
    '<map><Cell><entity1 rdf:resource="{}"/><entity2 rdf:resource="{}"/>{}</Cell></map>'
)
ALIGNMENT_TEMPLATE = (
    '<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment" '
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><Alignment>{}</Alignment></rdf:RDF>'
)


def format_sssom_with_column(header, cell, modifier=""):
    return f"{SSSOM_HEADER[:-1]}\t{header}\nx:e1\towl:sameAs\ty:e9\t{modifier}\t{cell}\n"
