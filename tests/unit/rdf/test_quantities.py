import pytest

from kgweave.rdf.quantities import parse_date, parse_quantity


@pytest.mark.parametrize(
    ("lexical_form", "expected"),
    [
        ("1.5e3", (1500,)),
        ("$1,234.50", (1234.5,)),
        ("1.234,50 €", (1234.5,)),
        ("12 kg", (12,)),
        ("3:25", (205,)),
        ("PT1H3M25S", (3805,)),
        ("3 min 25 sec", (205,)),
        ("POINT(2.35 48.85)", (48.85, 2.35)),
        ("48.85, 2.35", (48.85, 2.35)),
        ("48°51'N 2°21'W", (48.85, -2.35)),
        ("Apollo 11", ()),
    ],
)
def test_parse_quantity_formats(lexical_form, expected):
    assert parse_quantity(lexical_form) == pytest.approx(expected)


def test_parse_quantity_equates_date_formats_and_orders_dates():
    forms = "1984-03-25", "1984-03-25T10:00:00Z", "25.3.1984", "3/25/1984", "March 25, 1984"
    assert len(set(map(parse_quantity, forms))) == 1
    first, second, third = map(parse_quantity, ("25 Mar 1984", "26 Mar 1984", "1985-01-01"))
    assert first < second < third


def test_parse_date_returns_year_month_and_day():
    texts = "1984-03-25", "3/25/1984", "2 Nov 1984", "May 1984", "1984-13-13", "1984"
    expected = [(1984, 3, 25), (1984, 3, 25), (1984, 11, 2), (1984, 5, 0), None, None]
    assert list(map(parse_date, texts)) == expected
