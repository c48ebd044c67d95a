"""Tables as graphs. The oracles are hand-written triples, and pandas as the writer of files."""

import csv
import datetime
import gzip
import io
import uuid
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgweave import SourceError, Table, UsageError
from kgweave.sources.reader import read_graph

BASE = "kgweave://people/"
FRAME = pd.DataFrame(
    {
        "ID": ["007", "a b/ü", "https://x.example/9"],
        "name": ["Müller, Jörg", 'Ann "Nan"\nLee; MD', None],
        "born": pd.to_datetime(["1984-03-04", "1990-12-25", None]),
        "income": [1234.5, None, 0.25],
        "zip code": ["00501", "NA", "01067"],
        "knows": ["https://x.example/9", None, None],
    }
)
EXPECTED = {
    ("007", "name", "Müller, Jörg"),
    ("007", "born", "1984-03-04"),
    ("007", "income", "1234.5"),
    ("007", "zip%20code", "00501"),
    ("007", "knows", "<https://x.example/9>"),
    ("a%20b/%C3%BC", "name", 'Ann "Nan"\nLee; MD'),
    ("a%20b/%C3%BC", "born", "1990-12-25"),
    ("a%20b/%C3%BC", "zip%20code", "NA"),
    ("https://x.example/9", "income", "0.25"),
    ("https://x.example/9", "zip%20code", "01067"),
}


def format_csv(**options):
    return FRAME.to_csv(**({"index": False} | options))


def list_cells(graph):
    terms = [term.removeprefix(graph.base) for term in graph.terms]
    cells = {(terms[s], terms[p], graph.literals.values[o]) for s, p, o in graph.attributes}
    return cells | {(terms[s], terms[p], f"<{terms[o]}>") for s, p, o in graph.edges}


def read_text(text, **options):
    stream = io.BytesIO(text if isinstance(text, bytes) else text.encode())
    stream.name = "people.csv"
    return read_graph(Table(stream, **options))


def read_column(*cells, delimiter=",", **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("id", "value"), *enumerate(cells)])
    return [value for *_, value in sorted(list_cells(read_text(buffer.getvalue(), **options)))]


GERMAN = format_csv(sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n")
TEXT_FILES = {
    "plain.csv": format_csv().encode(),
    "quoted.csv": format_csv(quoting=csv.QUOTE_ALL).encode(),
    "index.csv": format_csv(index=True).encode(),
    "bom.csv": format_csv().encode("utf-8-sig"),
    "compressed.csv.gz": gzip.compress(format_csv().encode()),
    "tabs.tsv": format_csv(sep="\t").encode(),
    "unicode.txt": format_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "pipes": format_csv(sep="|").encode(),
    "mac.csv": format_csv(lineterminator="\r").encode(),
    "german.csv": GERMAN.encode("cp1252"),
    "grouped.csv": GERMAN.replace("1234,5", "1.234,5").encode(),
    "declared.csv": f"sep=;\r\n{GERMAN}".encode(),
    "title.csv": f"People, 2020;;;;;\r\nAs of;May;;;;\r\n;;;;;\r\n{GERMAN};;;;;\r\n\r\n".encode(),
    "typed.csv": f"People, all, by name, 2020\n\n{format_csv()}  \n,,\n".encode(),
    "wide-title.csv": f"People,By name,2020,May,,\n{format_csv()}".encode(),
    "nulls.csv": format_csv(na_rep="\\N").encode(),
    "mysql.csv": format_csv().replace('""', '\\"').encode(),
    "american.csv": format_csv(date_format="%-m/%-d/%Y 12:00 AM").encode(),
    "months.csv": format_csv(date_format="%d-%b-%Y").encode(),
    "long.csv": format_csv(date_format="%A, %B %-d, %Y").encode(),
    "concatenated.csv": (
        FRAME[:1].to_csv(index=False) + "\ufeff" + FRAME[1:].to_csv(index=False)
    ).encode(),
    "lines.jsonl": FRAME.astype({"born": str}).to_json(orient="records", lines=True).encode(),
    "array.json": FRAME.astype({"born": str}).to_json(orient="records", indent=1).encode(),
    "table.parquet.gz": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("filename", TEXT_FILES)
def test_file_gives_cells_of_clean_table(tmp_path, filename):
    (tmp_path / filename).write_bytes(TEXT_FILES[filename])
    assert list_cells(read_graph(tmp_path / filename)) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("ID"),
        FRAME.astype({"name": "category", "zip code": object}),
        FRAME.convert_dtypes(),
        FRAME.to_dict("records"),
        pa.Table.from_pandas(FRAME),
        pl.from_pandas(FRAME),
    ],
)
def test_frame_gives_cells_of_clean_table(frame):
    graph = read_graph(frame)
    assert (list_cells(graph), graph.diagnostics) == (EXPECTED, [])
    assert sorted(filter(None, graph.row_numbers)) == [1, 2, 3]


def test_workbook_gives_cells_of_clean_table(tmp_path):
    FRAME.to_excel(path := tmp_path / "people.xlsx", index=False, startrow=2, startcol=1)
    workbook = openpyxl.load_workbook(path)
    workbook.active["A1"], workbook.active["F4"] = "People", 501
    workbook.active["F4"].number_format = "00000"
    workbook.create_sheet("Empty")
    workbook.save(path)
    graph = read_graph(path)
    assert list_cells(graph) == EXPECTED
    assert graph.row_numbers[graph.find_term_id(BASE + "007")] == 4
    workbook.create_sheet("Towns").append(["id", "town"])
    workbook["Towns"].append([1, "Ulm"])
    workbook.save(path)
    with pytest.raises(SourceError, match="choose from 'Sheet1', 'Towns' with --sheet"):
        read_graph(path)
    assert list_cells(read_graph(Table(path, sheet="towns"))) == {("1", "town", "Ulm")}
    workbook["Towns"]["XFD1048576"] = 1
    workbook.save(path)
    with pytest.raises(SourceError, match="extends to XFD1048576"):
        read_graph(path)


def test_typed_values_get_xsd_datatypes():
    instant = datetime.datetime(
        2020, 1, 2, 3, 4, tzinfo=datetime.timezone(datetime.timedelta(hours=1))
    )
    record = {"id": 1.0, "a": 7, "b": True, "c": Decimal("1.50"), "d": instant, "e": ["x", "y"]}
    record |= {"f": {"g": 0.5}, "h": uuid.UUID(int=1), "i": b"\xff"}
    graph = read_graph([record])
    assert {(value, datatype.partition("#")[2]) for value, datatype, _ in graph.literals} == {
        *(("7", "integer"), ("true", "boolean"), ("1.50", "decimal"), ("0.5", "double")),
        *(("2020-01-02T02:04:00Z", "dateTime"), ("x", "string"), ("y", "string")),
        (str(uuid.UUID(int=1)), "string"),
    }
    assert ("1", "f.g", "0.5") in list_cells(graph) and graph.diagnostics[0].examples == ["'i'"]


@given(
    st.lists(st.tuples(*[st.text('ab1,;"\n\t é', max_size=6)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_any_cells_survive_csv_module(rows, delimiter):
    rows = [(f"r{n}", f"x{left}x", right) for n, (left, right) in enumerate(rows)]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("id", "p", "q"), *rows])
    expected = {(row[0], h, c.strip()) for row in rows for h, c in zip("pq", row[1:], strict=True)}
    assert list_cells(read_text(buffer.getvalue())) == {cell for cell in expected if cell[2]}


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "5"], {}, ["1234", "5"]),
        (["1,234", "5"], {"delimiter": ";"}, ["1.234", "5"]),
        (["1.234", "0,5"], {"delimiter": ";"}, ["1234", "0.5"]),
        (["1.234", "0.5"], {"delimiter": ";"}, ["1.234", "0.5"]),
        (["1 234,5 €", "-7,25 €"], {"delimiter": "\t"}, ["1234.5 €", "-7.25 €"]),
        (["1,234"], {"delimiter": "\t", "decimal_separator": "."}, ["1234"]),
        (["192.168.100.200", "123 456 789"], {}, ["192.168.100.200", "123 456 789"]),
        (
            ["03/04/2020", "25/04/2020", "1850-01-02"],
            {},
            ["2020-04-03", "2020-04-25", "1850-01-02"],
        ),
        (["13/04/2020", "n/a", "1/4/2020"], {}, ["2020-04-13", "n/a", "2020-04-01"]),
        (["04/25/2020"], {"date_order": "dmy"}, ["2020-04-25"]),
        (["3,14", "7,12"], {"decimal_separator": "."}, ["3,14", "7,12"]),
        (["03/04/2020"], {"date_order": "mdy"}, ["2020-03-04"]),
        (["2020/3/4 1:05 pm"], {}, ["2020-03-04T13:05:00"]),
        (["3/25/27", "3/25/26"], {"max_year": 2026}, ["1927-03-25", "2026-03-25"]),
        (["1.2.10", "3.0.12"], {}, ["1.2.10", "3.0.12"]),
        (["20-45-77", "40-47-84"], {}, ["20-45-77", "40-47-84"]),
    ],
)
def test_numbers_and_dates_are_normalized(cells, options, expected):
    assert read_column(*cells, **options) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a\n1,x\n\n2,y,z\n3,w\n", "row 4 has 3 cells, but the header in row 1 has 2"),
        ("id,a,b\n1,x,y\n2,y", "row 3 has 2 cells"),
        ('T\nid,a\n1,"x\ny"\n \n1 ,z\n', "row 5 repeats the ID '1' of row 3"),
        ("id,a\n1,x\n,y\n", "row 3 has no ID"),
        ("id,ID,a\n1,2,x\n", "2 columns are called 'id'.*--id-column"),
        ('id,a\n1,"x\n2,y\n3,z\n', "line 2: a quote opens"),
        ('id,a\n1,"x\n2,"y\n3,z\n', "line 2: a quote opens"),
        ("1,Ada\n2,Alan\n", "row 1 looks like data.*--header-row"),
        ("id,a\n", "no rows"),
        ("People,May,\nname,town,age\nAda,Ulm,3\n", "row 1 may be a title.*--header-row"),
        ("name\nAcme\nBolt\nSmith, John\nDoe, Jane\n", "row 4 has 2 cells"),
        ("id\n1\n", "no values besides"),
        ("id,a\n1,03/04/2020\n", "'03/04/2020' may have the day or the month first.*--date-order"),
        ("id,a\n1,3/25/20\n", "two-digit year.*--max-year"),
        ("id;a\n1;1.234\n", "'1.234' in the column 'a'.*--decimal-separator"),
        ("id,a\n1,Москва\n".encode("cp1251"), "--encoding"),
        ("id,a\n1,é\n".encode() + b"2,\xe9\n", "--encoding"),
        ("id,a\n1,x\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_ambiguous_or_malformed_table_names_cause(text, message):
    with pytest.raises(SourceError, match=message):
        read_text(text)


def test_options_resolve_ambiguity():
    content = "2019:2020\nМосква:x\n".encode("cp1251")  # noqa: RUF001
    graph = read_text(content, encoding="cp1251", delimiter=":", header_row=1, id_column="2020")
    assert ("x", "2019", "Москва") in list_cells(graph)
    with pytest.raises(UsageError, match="encoding must be a name"):
        read_text(content, encoding="klingon")


def test_tsv_may_have_unbalanced_quotes():
    cells = list_cells(read_text('id\ta\n1\t"Weird\n2\tAl\n'))
    assert cells == {("1", "a", '"Weird'), ("2", "a", "Al")}
    assert len(read_text('id\ta\n1\t"Pipe\n2\tBolt\n3\tNail 5"\n')) == 3


def test_quoted_cell_may_follow_a_space():
    assert list_cells(read_text('id, name\n1, "Acme, Ltd"\n')) == {("1", "name", "Acme, Ltd")}


def test_parquet_keeps_index_and_partition_columns(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "name": ["A", "B"], "land": ["N O", "DE"]})
    expected = list_cells(read_graph(frame))
    frame.set_index(pd.RangeIndex(1, 3, name="id")).drop(columns="id").to_parquet(
        tmp_path / "a.parquet"
    )
    frame.to_parquet(tmp_path / "parts", partition_cols=["land"])
    for name in ("a.parquet", "parts"):
        assert list_cells(read_graph(tmp_path / name)) == expected


def test_parts_may_be_empty_or_lack_optional_keys(tmp_path):
    (tmp_path / "0.jsonl").write_text('{"id": 1, "name": "A"}')
    (tmp_path / "1.jsonl").write_text('{"id": 2, "name": "B", "fax": "x"}')
    (tmp_path / "2.csv").write_text("id,name\n")
    expected = {("1", "name", "A"), ("2", "name", "B"), ("2", "fax", "x")}
    assert list_cells(read_graph(tmp_path)) == expected


def test_formula_without_saved_value_is_reported(tmp_path):
    pd.DataFrame({"id": [1], "a": ["A"], "b": ["=B2"]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_graph(tmp_path / "a.xlsx").diagnostics[0].examples == ["C2"]


def test_content_ids_ignore_order_and_dialect_and_keep_equal_rows_apart():
    graph = read_text("name,size\nAda,1.5\nAlan,2\nAda,1.5\n")
    assert graph.terms == read_text("size;name\n2;Alan\n1,5;Ada\n1,5;Ada\n").terms
    assert len(graph) == 6


@pytest.mark.parametrize(("key", "is_value"), [("C17", False), ("ada@mail.example", True)])
def test_id_is_also_a_value_unless_it_is_serial(key, is_value):
    graph = read_text(f"key,name\n{key},Ada\n", id_column="Key")
    assert (key in graph.literals.values) == is_value


def test_column_and_row_with_same_name_stay_apart():
    assert list_cells(read_text("id,name\nname,x\n")) == {("name", "column/name", "x")}


@pytest.mark.parametrize(
    ("columns", "is_triples"),
    [
        ({"a": ["1", "2"], "b": ["name", "town"], "c": ["Ada", "Ulm"]}, True),
        ({"id": ["1", "2"], "property": ["name", "town"], "c": ["Ada", "Ulm"]}, True),
        ({"id": ["1", "1"], "b": ["name", "town"], "c": ["Ada", "Ulm"]}, True),
        ({"id": ["1", "2"], "b": ["name", "town"], "c": ["Ada", "Ulm"]}, False),
    ],
)
@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_three_columns_are_triples_unless_they_have_a_key(columns, is_triples, create_frame):
    assert (("1", "name", "Ada") in list_cells(read_graph(create_frame(columns)))) == is_triples


def test_file_with_triple_headers_holds_triples():
    graph = read_text("object,subject,predicate\nAda,1,name\nUlm,1,town\n")
    assert list_cells(graph) == {("1", "name", "Ada"), ("1", "town", "Ulm")}
