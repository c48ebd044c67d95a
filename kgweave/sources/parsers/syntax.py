"""Detect a document's RDF syntax from its first bytes and its extension, or what else it is."""

import codecs
import re
from enum import Enum, auto

import pyoxigraph as ox
from pyoxigraph import RdfFormat

from kgweave.errors import SourceError
from kgweave.sources.streams import get_extension

SYNTAX_BY_EXTENSION = {
    ".ttl": RdfFormat.TURTLE,
    ".n3": RdfFormat.TURTLE,
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".trig": RdfFormat.TRIG,
    ".rdf": RdfFormat.RDF_XML,
    ".rdfs": RdfFormat.RDF_XML,
    ".xml": RdfFormat.RDF_XML,
    ".owl": RdfFormat.RDF_XML,
    ".owx": RdfFormat.RDF_XML,
    ".jsonld": RdfFormat.JSON_LD,
    ".json": RdfFormat.JSON_LD,
    ".ndjsonld": RdfFormat.JSON_LD,
    ".ndjson": RdfFormat.JSON_LD,
    ".jsonl": RdfFormat.JSON_LD,
}
OWL_SYNTAX_NAMES = {"obo": "OBO", "ofn": "OWL functional syntax", "omn": "OWL Manchester syntax"}
"""By extension."""
RDF_EXTENSIONS = (*SYNTAX_BY_EXTENSION, *(f".{name}" for name in OWL_SYNTAX_NAMES))
LINE_BASED_SYNTAXES = (RdfFormat.N_TRIPLES, RdfFormat.N_QUADS)
DELIMITED_EXTENSIONS = (".csv", ".tsv", ".tab")
JSON_EXTENSIONS = (".json", ".jsonl", ".ndjson")
"""Each may hold JSON-LD, or plain records."""
TABLE_EXTENSIONS = (*DELIMITED_EXTENSIONS, ".parquet", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ARCHIVE_EXTENSIONS = (".zip", ".tar", ".tgz")
ZIP_SIGNATURE = b"PK\x03\x04"

_TURTLE_FAMILY = (*LINE_BASED_SYNTAXES, RdfFormat.TURTLE, RdfFormat.TRIG)
_UNSUPPORTED_FORMAT_BY_SIGNATURE = {
    rb"\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<(?i:!doctype\s+html|html[\s>]|head>|body[\s>])": (
        "an HTML page; if it was downloaded, look for the link to the raw file"
    ),
    rb"%PDF-": "a PDF document",
    rb"PK\x03\x04": "a workbook, or an archive inside an archive",
    rb"\xd0\xcf\x11\xe0": "an office document; save a table as CSV",
    rb"7z\xbc\xaf|Rar!": "an archive; extract it, and pass the directory",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed twice; decompress it once",
    rb"\$HDT": "an HDT file; convert it with hdt2rdf",
    rb"PAR1": "a Parquet table",
    rb"SQLite format 3": "an SQLite database",
    rb"\x89PNG|\xff\xd8\xff|GIF8": "an image",
    rb"\{\\rtf": "rich text; save it as plain text",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
}
_OWL_SIGNATURES = {
    "ofn": rb"(\s*+#.*\n)*+\s*(Prefix|Ontology)\s*\(",
    "omn": rb"(\s*+#.*\n)*+\s*(Prefix|Ontology):\s+\S*(:|<|$)",
    "obo": rb"(\s*+!.*\n)*+\s*(format-version:|\[Term\]\s)",
}
_XML_START = re.compile(rb"\s*<(\?xml|!DOCTYPE|!--|[\w.:-]+\s+[\w:.-]+\s*=\s*[\"'])")
_XML_TAG_START = re.compile(rb"\s*<([\w:.-]*\s|[\w.-]+/?>)")
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')
_TURTLE_DIRECTIVE = re.compile(
    rb"^\s*(@prefix|@base|prefix\s|base\s)", re.IGNORECASE | re.MULTILINE
)
_TURTLE_START = re.compile(
    rb"\s*(#|@|<|_:|\[|\(|\{|(prefix|base|version|graph)[\s<]|[\w.-]*:\S*\s)", re.IGNORECASE
)
_TABLE_START = re.compile(rb"(?!\s*[#@]|(?i:\s*prefix\s))([^\n,;\t|]*\n){0,5}[^\n]*[,;\t|]")
"""A delimiter in the first line, or in the first one below a title."""
_JSON_LD_KEY = re.compile(rb'"(@(context|id|graph|type)|https?://[^"]*)"\s*:')
_IRI_PAIR = re.compile(rb"\w+://\S+[\t,;]\w+://\S+\r?\n")
"""Starts a table of links, though it looks like two prefixed names of Turtle."""
_NEXT_JSON_LINE = re.compile(rb"\}[ \t\r]*\n\s*\{")
_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBER = re.compile(
    rb"(?s:\A.{30}(\[Content_Types]\.xml|_rels/|docProps/|xl/|mimetype.*opendocument\.spreadsheet))"
)
_QUAD_LINE = re.compile(rb'(\S+\s+){2}(".*"\S*|\S+)\s+[<_]\S+\s*\.\s*')
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class NotRdfError(SourceError):
    """The document is not RDF at all, as opposed to malformed RDF."""


class EmptyFileError(NotRdfError):
    """The document contains nothing but whitespace."""


class LinkFileError(NotRdfError):
    """The document is in a link format, which `read_links` accepts."""


class TableFileError(NotRdfError):
    """The document is delimited text."""


class TableFormat(Enum):
    DELIMITED = auto()
    PARQUET = auto()
    WORKBOOK = auto()
    JSON = auto()


def has_rdf_extension(file_name: str) -> bool:
    return get_extension(file_name) in RDF_EXTENSIONS


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


def is_workbook(head: bytes) -> bool:
    """Return whether the first bytes of a ZIP file name the members of a workbook."""
    return bool(_WORKBOOK_MEMBER.search(head))


def detect_owl_syntax(head: bytes, extension: str) -> str | None:
    """Return the key in `OWL_SYNTAX_NAMES`, or None for any other document."""
    for syntax, signature in _OWL_SIGNATURES.items():
        if re.match(signature, head) and extension not in TABLE_EXTENSIONS:
            return syntax
    return "obo" if extension == ".obo" and head.strip() and not is_xml(head) else None


def detect_table_format(name: str, head: bytes, extension: str) -> TableFormat | None:
    """Return None unless the document whose first bytes are `head` is a table."""
    if head.startswith(b"PAR1"):
        return TableFormat.PARQUET
    if head.startswith(ZIP_SIGNATURE):
        return TableFormat.WORKBOOK if is_workbook(head) else None
    if head.startswith(_OFFICE_SIGNATURE):
        return TableFormat.WORKBOOK if extension in TABLE_EXTENSIONS else None
    is_generic = extension not in RDF_EXTENSIONS
    if _JSON_START.match(head) and not _JSON_LD_KEY.search(head):
        has_records = head.lstrip().startswith(b"[") or _NEXT_JSON_LINE.search(head)
        if extension in JSON_EXTENSIONS[1:] or (
            has_records and (is_generic or extension == ".json")
        ):
            return TableFormat.JSON
    if not is_generic or detect_owl_syntax(head, extension):
        return None
    if head.startswith(UTF16_BOMS) and not is_xml(head):
        head = head[2:].replace(b"\0", b"")
    elif extension in DELIMITED_EXTENSIONS and head[1:4:2] == b"\0\0":
        return TableFormat.DELIMITED
    try:
        detect_syntax(name, head, extension)
    except SourceError as error:
        return TableFormat.DELIMITED if isinstance(error, TableFileError) else None
    return TableFormat.DELIMITED if _IRI_PAIR.match(head) else None


def reject_unsupported_format(name: str, head: bytes) -> None:
    """Raise `SourceError` if the first bytes `head` rule out both RDF and a table."""
    if not head.strip():
        raise EmptyFileError(name, "the file is empty")
    for signature, description in _UNSUPPORTED_FORMAT_BY_SIGNATURE.items():
        if re.match(signature, head):
            raise NotRdfError(name, f"this is not RDF, but {description}")
    if head.startswith(UTF16_BOMS) and not is_xml(head):
        raise SourceError(name, "this is UTF-16 text; save it as UTF-8")


def is_xml(head: bytes) -> bool:
    """Return whether the first bytes `head` are those of XML, which may be in UTF-16."""
    if head.startswith(UTF16_BOMS):
        head = head[2:].replace(b"\0", b"")
    return bool(_XML_START.match(head))


def detect_syntax(name: str, head: bytes, extension: str) -> RdfFormat:
    """Return the syntax of the document whose first bytes are `head`. `RDF_XML` denotes any XML.

    `head` overrides `extension` where it is unambiguous.

    Raises:
        SourceError: The document is not RDF, or it is in UTF-16.
    """
    reject_unsupported_format(name, head)
    declared_syntax = SYNTAX_BY_EXTENSION.get(extension)
    if is_xml(head):
        return RdfFormat.RDF_XML
    if extension == ".json" and b'"@' not in head and head.lstrip().startswith((b"{", b"[", b"/")):
        content = "JSON with no @context; a table must be an array of objects, or one per line"
        if b'"vars"' in head:
            content = "the result of a SPARQL SELECT"
        raise NotRdfError(name, f"this is not RDF, but {content}")
    if _JSON_START.match(head):
        return RdfFormat.JSON_LD
    if declared_syntax in LINE_BASED_SYNTAXES and _TURTLE_DIRECTIVE.search(head):
        return RdfFormat.TRIG
    if declared_syntax in _TURTLE_FAMILY and _TURTLE_START.match(head):
        return declared_syntax
    if _is_n_quads(head):
        return RdfFormat.N_QUADS
    if declared_syntax == RdfFormat.JSON_LD and head.lstrip().startswith((b"{", b"[")):
        return declared_syntax
    if declared_syntax == RdfFormat.RDF_XML and _XML_TAG_START.match(head):
        return declared_syntax
    if _TURTLE_START.match(head) and extension not in DELIMITED_EXTENSIONS:
        return RdfFormat.TRIG
    if b"\0" in head:
        raise NotRdfError(name, "this is not RDF, but binary data")
    if extension in DELIMITED_EXTENSIONS or _TABLE_START.match(head):
        raise TableFileError(name, "this is not RDF, but a table; give it the extension .csv")
    excerpt = head.lstrip()[:40].decode(errors="replace")
    raise NotRdfError(name, f"this is not RDF, but text that starts with {excerpt!r}")


def _is_n_quads(head: bytes) -> bool:
    """Return whether `head` is N-Quads, of which N-Triples is a subset."""
    complete_lines = head[: head.rfind(b"\n") + 1] or head
    try:
        return bool(list(ox.parse(complete_lines, RdfFormat.N_QUADS, lenient=True)))
    except SyntaxError:
        # The error may be a repairable term. TriG covers that case unless there are graph names.
        first_statement = re.search(rb"^[<_].*", complete_lines, re.MULTILINE)
        return bool(first_statement and _QUAD_LINE.fullmatch(first_statement[0]))
