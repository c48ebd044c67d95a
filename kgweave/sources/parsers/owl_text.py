"""Parse OBO, and OWL's functional and Manchester syntaxes, with horned-owl."""

import re
from itertools import accumulate

import pyhornedowl
import pyoxigraph as ox

from kgweave.errors import SourceError
from kgweave.rdf.diagnostics import Diagnostics
from kgweave.rdf.vocabulary import OWL, RDF, RDFS, XSD
from kgweave.sources.parsers.syntax import OWL_SYNTAX_NAMES

_MAX_DEPTH = 100
_PREDEFINED_PREFIXES = {"owl": OWL, "rdf": RDF, "rdfs": RDFS, "xsd": XSD}
_PARENTHESIS = re.compile(r'"(?:[^"\\]++|\\.)*+"|<[^<>\s]*+>|#.*|([()])')
_ERROR_POSITION = re.compile(r"line_col: \w+\(\((\d+), ")
_ERROR_SPAN = re.compile(r'ValidityError\("([^"]*)", Byte\w+\((\d+)')
_SYNONYM_WITHOUT_SCOPE = re.compile(r'^(synonym: *"(?:[^"\\\n]|\\.)*") *(?=\[|$)', re.MULTILINE)
"""OBO 1.2 allows it, and defines it as related."""
_OBO_TAGS = (
    "id|name|namespace|alt_id|comment|subset|xref|xref_analog|property_value|is_a|intersection_of"
    "|union_of|equivalent_to|disjoint_from|relationship|created_by|creation_date|is_\\w+|consider"
    "|replaced_by|builtin|domain|range|inverse_of|transitive_over|holds_over_chain|instance_of"
    "|equivalent_to_chain|disjoint_over|expand_\\w+"
)
_UNSUPPORTED_CLAUSE = re.compile(
    rf'^(?!(?:{_OBO_TAGS}): *\S|(?:def|\w*synonym): *"(?:[^"\\\n]|\\.)*")\w+:.*', re.MULTILINE
)
"""The library skips such a clause without an error."""
_UNQUOTED_QUALIFIER = re.compile(r'( \{\w+=)([^\s"{},]+)(?=\} *(!.*)?$)', re.MULTILINE)
_FREE_TEXT = re.compile(r'^(?:name|comment):.*?[{}].*?(?=( \{\S+=".*"\})? *$)', re.MULTILINE)
_UNESCAPED_BRACE = re.compile(r'(?<!\\)(\{(?!\S+=")|(?<!")\})')
_XREF_WITH_SPACE = re.compile(r'^(xref: *)([^\s"{!\\]+(?: [^\s"{!\\]+)+)', re.MULTILINE)
"""These three are invalid in OBO 1.4, but the OWL API accepts them, and so they are common."""
_STANZA = re.compile(r"^\[\w+\]", re.MULTILINE)


def parse_owl_text(
    name: str, content: bytes, syntax: str, prefixes: dict[str, str], diagnostics: Diagnostics
) -> list[ox.Quad]:
    """Return the triples of OWL 2's mapping to RDF, and add the declarations to `prefixes`.

    `syntax` is a key of `OWL_SYNTAX_NAMES`. No import is followed.

    Raises:
        SourceError: The document is malformed.
    """
    try:
        text = content.decode().replace("\r\n", "\n") + "\n"
    except UnicodeError:
        raise SourceError(name, "this is not UTF-8 text; save it as UTF-8") from None
    if syntax == "obo":
        text = _prepare_obo(text, diagnostics)
    else:
        _check_depth(name, text)
        template = "Prefix({}:=<{}>) " if syntax == "ofn" else "Prefix: {}: <{}> "
        text = "".join(template.format(*item) for item in _PREDEFINED_PREFIXES.items()) + text
    try:
        ontology = pyhornedowl.open_ontology_from_string(text, syntax)  # type: ignore[arg-type]
        rdf_xml = ontology.save_to_string("rdf")
        quads = list(ox.parse(rdf_xml, ox.RdfFormat.RDF_XML, lenient=True))
    except (ValueError, SyntaxError) as error:
        raise _translate_error(name, text, syntax, str(error)) from None
    prefixes.update(ontology.prefix_mapping)
    return quads


def _prepare_obo(text: str, diagnostics: Diagnostics) -> str:
    text = _SYNONYM_WITHOUT_SCOPE.sub(r"\1 RELATED ", text)
    text = _UNQUOTED_QUALIFIER.sub(r'\1"\2"', text)
    text = _FREE_TEXT.sub(lambda match: _UNESCAPED_BRACE.sub(r"\\\g<0>", match[0]), text)
    text = _XREF_WITH_SPACE.sub(lambda match: match[1] + match[2].replace(" ", "\\ "), text)
    first_stanza = _STANZA.search(text)
    line, offset = 1, 0
    for match in _UNSUPPORTED_CLAUSE.finditer(text, first_stanza.end() if first_stanza else 0):
        if first_stanza:
            line, offset = line + text.count("\n", offset, match.start()), match.start()
            diagnostics.add("clause", repr(match[0]), line)
    return text


def _check_depth(name: str, text: str) -> None:
    """The library recurses, and would crash the process."""
    steps = (1 if token == "(" else -1 for token in _PARENTHESIS.findall(text) if token)
    if max(accumulate(steps), default=0) > _MAX_DEPTH:
        raise SourceError(name, f"expressions are nested more than {_MAX_DEPTH} deep")


def _translate_error(name: str, text: str, syntax: str, message: str) -> SourceError:
    """The library gives the position only in the text of its exception."""
    cause, line = f"not valid {OWL_SYNTAX_NAMES[syntax]}", None
    if span := _ERROR_SPAN.search(message):
        cause, line = f"{cause}: {span[1]}", text.encode().count(b"\n", 0, int(span[2])) + 1
    elif position := _ERROR_POSITION.search(message):
        line = int(position[1])
    else:
        return SourceError(name, f"{cause}: {message[:200]}")
    if excerpt := "".join(text.split("\n")[line - 1 : line]).strip():
        return SourceError(name, f"{cause}, at: {excerpt[-120:]}", line)
    return SourceError(name, f"the file ends early, so it is {cause}")
