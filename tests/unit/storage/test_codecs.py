from typing import NamedTuple

import pytest

from kgweave.storage.codecs import (
    Codec,
    Field,
    RecordSchema,
    create_dict_codec,
    create_list_codec,
    create_optional_codec,
    create_row_codec,
)


class Point(NamedTuple):
    x: int
    y: int


class Circle(NamedTuple):
    name: str
    radius: int
    center: Point


INTEGER_AS_TEXT = Codec(str, int)
CIRCLE_SCHEMA = RecordSchema(
    "name",
    Field("r", "radius", INTEGER_AS_TEXT),
    Field("at.", "center", RecordSchema("x", "y").to_codec(Point)),
)
CIRCLE = Circle("unit", 1, Point(2, 3))
STORED_CIRCLE = {"name": "unit", "r": "1", "at.x": 2, "at.y": 3}


def test_encode_renames_converts_and_flattens_in_field_order():
    assert list(CIRCLE_SCHEMA.encode(CIRCLE).items()) == list(STORED_CIRCLE.items())


def test_decode_ignores_unknown_keys():
    assert CIRCLE_SCHEMA.decode(STORED_CIRCLE | {"x": 9, "attic": 9}) == CIRCLE._asdict()


def test_decode_raises_key_error_for_missing_key():
    with pytest.raises(KeyError, match="'r'"):
        CIRCLE_SCHEMA.decode({"name": "unit", "radius": "1", "at.x": 2, "at.y": 3})


def test_to_attribute_names_renames_only_stored_keys():
    values = {"r": "1", "name": "unit", "other": 0}
    assert CIRCLE_SCHEMA.to_attribute_names(values) == {"radius": "1", "name": "unit", "other": 0}


@pytest.mark.parametrize(
    ("codec", "value", "stored"),
    [
        (Codec(), [1], [1]),
        (CIRCLE_SCHEMA.to_codec(Circle), CIRCLE, STORED_CIRCLE),
        (create_row_codec(Point, "y", "x"), Point(x=2, y=3), [3, 2]),
        (create_list_codec(INTEGER_AS_TEXT), [1, 2], ["1", "2"]),
        (create_dict_codec(INTEGER_AS_TEXT), {"a": 1}, {"a": "1"}),
        (create_optional_codec(INTEGER_AS_TEXT), 0, "0"),
        (create_optional_codec(INTEGER_AS_TEXT), None, None),
    ],
)
def test_codec_round_trip(codec, value, stored):
    assert codec.encode(value) == stored
    assert codec.decode(stored) == value


def test_row_codec_rejects_row_of_wrong_length():
    with pytest.raises(ValueError, match="longer"):
        create_row_codec(Point, "x", "y").decode([1, 2, 3])
