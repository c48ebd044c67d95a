from pathlib import Path

import pytest

from kgweave import UsageError
from kgweave.utils.validation import find_source_index

SOURCE_NAMES = ["x/a.ttl", "y/a.ttl", "1", "z/b.ttl"]


def find_index(selector, first_position):
    """The alias of a source is its file name."""
    return find_source_index(
        selector,
        SOURCE_NAMES,
        name="prefer",
        first_position=first_position,
        is_alias=lambda index: Path(SOURCE_NAMES[index]).name == selector,
    )


@pytest.mark.parametrize(
    ("selector", "first_position", "expected_index"),
    [
        ("y/a.ttl", None, 1),
        (Path("y/a.ttl"), None, 1),
        ("b.ttl", None, 3),
        (0, 0, 0),
        (4, 1, 3),
        ("2", 1, 1),
        ("1", 1, 2),  # a name precedes a position
        (1, 1, 0),  # an integer is never a name
    ],
)
def test_selector_resolves_to_source_index(selector, first_position, expected_index):
    assert find_index(selector, first_position) == expected_index


def test_position_precedes_alias():
    index = find_source_index(
        "1", ["a", "b"], name="prefer", first_position=1, is_alias=lambda index: index == 1
    )
    assert index == 0


@pytest.mark.parametrize(
    ("selector", "first_position", "positions"),
    [
        (0, 1, "a position from 1 to 4 or "),
        (4, 0, "a position from 0 to 3 or "),
        (-1, 0, "a position from 0 to 3 or "),
        (2, None, ""),
        ("c.ttl", None, ""),
        ("a.ttl", None, ""),  # the alias of two sources
    ],
)
def test_unknown_or_ambiguous_selector_is_rejected(selector, first_position, positions):
    with pytest.raises(UsageError) as error:
        find_index(selector, first_position)
    expected = f"prefer must be {positions}one of x/a.ttl, y/a.ttl, 1, z/b.ttl, got {selector}"
    assert str(error.value) == expected
