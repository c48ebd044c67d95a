import pytest

from kgweave.sources.parsers.syntax import (
    EmptyFileError,
    NotRdfError,
    TableFileError,
    detect_syntax,
)


@pytest.mark.parametrize(
    ("head", "extension", "error_type"),
    [
        (b" \n", ".ttl", EmptyFileError),
        (b"left,right\n", "", TableFileError),
        (b"urn:a urn:b\n", ".tsv", TableFileError),
        (b"%PDF-1.7", ".csv", NotRdfError),
    ],
)
def test_detect_syntax_raises_error_type_for_cause(head, extension, error_type):
    with pytest.raises(NotRdfError) as exception_info:
        detect_syntax("source", head, extension)
    assert exception_info.type is error_type
