import csv
import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from tests.support.files.workbooks import columns, contract
from tests.support.lake import SAMPLES


def infer(lake, file, *options):
    """Saves the draft, which the file must pass."""
    result = lake.run("infer", file, *options)
    assert result.status == 0, result.err
    lake.write("include/feeds/items.yaml", result.out)
    checked = lake.run("check", "items", file, "--json")
    assert checked.status == 0, (result.out, checked.out, checked.err)
    return result.out


def loaded(lake, file, *options):
    """The rows that the file's own draft gives, without lineage."""
    infer(lake, file, *options)
    assert lake.load("items", file).status == 0
    rows = lake.table(contract().table).scan().to_arrow().sort_by("source_row")
    return [list(row.values()) for row in rows.select(list(contract().columns)).to_pylist()]


def table(lake, cells, name="a.csv"):
    text = io.StringIO()
    csv.writer(text).writerows([list(cells), *zip(*cells.values(), strict=True)])
    return lake.write(name, text.getvalue())


def test_types(lake):
    cases = {
        "long": ["17850.0", " -3 ", "１２"],
        "string": ["1", "007", "3"],
        "decimal(18,2)": ["1,234.50", "2", ""],
        "decimal(18,2) ": ["100.00", "200.00", "3.00"],
        "double": ["0.30000000000000004", "1.5e-7", "2"],
        "boolean": ["Y", "n", ""],
        "string ": ["F", "F", "F"],
        "string  ": ["1.23457E+15", "1234567890123456", "1"],
        "string   ": ["123456789012345678901", "1", "2"],
        "string    ": ["+819012345678", "+819012345679", ""],
        "date": ["2024/6/1", "1 Jun 2024", "2024-06-02"],
        "date[%d.%m.%Y]": ["01.02.2024", "31.01.2024", ""],
        "timestamp[%m/%d/%Y %I:%M %p]": ["1/2/2024 1:00 PM", "1/31/2024 11:00 AM", ""],
        "timestamp": ["2024-06-01 00:00:00", "2024-06-01", ""],
        "timestamptz": ["2024-06-01T09:00:00+09:00", "2024-06-01T00:00:00Z", ""],
    }
    infer(lake, table(lake, {f"c{i}": cells for i, cells in enumerate(cases.values())}))
    assert columns().split(", ") == [f"c{i} {kind.strip()}" for i, kind in enumerate(cases)]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("boolean", {"a": ["true", "TRUE"], "b": ["Yes", "NO"], "c": ["T", "F"], "d": ["on", "off"]}),
        ("string", {"a": ["NO", "NO"], "b": ["ON", "NO"], "c": ["Y", "Y"], "d": ["N", "F"], "e": ["1", "yes"]}),
        ("string", {"a": ["+44", "+1"], "b": ["+007", "-1"], "c": ["1E5", "2"], "d": ["555 123 456", "555 987 654"]}),
        ("string", {"a": ["1.9", "1.10"], "app_version": ["1.0", "2.0"], "release": ["2024.1.5", "2024.10.1"]}),
        ("string", {"host": ["192.168.100.200", "192.168.100.201"], "a": ["1.2345678901234567891e5", "1"]}),
        ("string", {"a": ["20240601", "20240602"], "update_id": ["20240601", ""], "b": ["20240601120000", ""]}),
        ("string", {"a": ["2024-06-01T09:00+09:00", "2024-06-01T09:00"], "qty": ["500", "25.000"]}),
        (
            "string",
            {"sku": ["2024-1-2", "2023-11-5"], "part_no": ["1234-5-6", ""], "a": ["2024-01-02 10:00-11:00", ""]},
        ),
        ("date", {"valid": ["2024-01-02", ""], "release_date": ["2024.1.5", ""], "paid": ["2024/1/2", ""]}),
        ("decimal(18,3)", {"qty": ["1.000", "25.000"], "weight": ["0.250", "1"]}),
        ("long", {"qty": ["1,234", "12"], "a": ["1", "2"]}),
        ("long", {"a": ["0", "1"], "b": ["+5", "-3"], "amount": ["20240601", "20240602"], "c": ["1 234", "12 345"]}),
        ("date[%Y%m%d]", {"order_date": ["20240601", ""], "paid_on": ["20240601", ""], "受注日": ["20240601", ""]}),
        ("decimal(18,2)", {"price": ["1.9", "1.10"], "a": ["1.50", "2.25"], "b": ["1.5", "2.25"]}),
        ("decimal(18,3)", {"a": ["1.250", "2.375"], "b": ["1.125", "3"]}),
        ("decimal(38,17)", {"a": ["0.12345678901234567", "0.10000000000000001"]}),
    ],
)
def test_a_type_is_drafted_only_if_each_value_has_one_meaning_in_it(lake, kind, cells):
    infer(lake, table(lake, cells))
    assert columns() == ", ".join(f"{name} {kind}" for name in cells)


def test_a_mark_that_nothing_settles_is_not_guessed(lake):
    file = lake.write("a.csv", "qty;price\n500;1.250\n25.000;2.375\n")
    assert "--decimal" in infer(lake, file)
    assert columns() == "qty string, price string"
    assert loaded(lake, file, "--decimal", ",") == [[500, 1250], [25000, 2375]]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "kg;a\n1,234;x\n25,500;y\n"), ("a.jsonl", '{"kg": "1,234"}\n{"kg": "25,500"}\n')]
)
def test_a_lone_comma_is_not_settled_by_the_type_that_it_would_fit(lake, name, content):
    assert [row[0] for row in loaded(lake, lake.write(name, content))] == ["1,234", "25,500"]


@pytest.mark.parametrize("options", [[], ["--decimal", ","]])
@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl"])
def test_real_numbers_stay_numbers_beside_text_with_decimal_commas(lake, name, options):
    file, record = lake.root / name, {"a": 1.125, "b": 1.5, "c": "2,25", "d": "1.000"}
    if name == "a.xlsx":
        book = Workbook()
        book.active.append(list(record))
        book.active.append(list(record.values()))
        book.save(file)
    else:
        file.write_text(json.dumps(record))
    assert loaded(lake, file, *options) == [[Decimal("1.125"), Decimal("1.5"), Decimal("2.25"), 1000]]


def test_what_has_two_readings_stays_text_and_the_comment_says_why(lake):
    file = table(lake, {"day": ["01/02/2024", "03/04/2024"], "n": ["1,230", "4.5"], "m": ["1", "NA"], "e": ["", " "]})
    text = infer(lake, file)
    assert columns() == "day string, n string, m string, e string"
    assert all(hint in text for hint in ('"%d/%m/%Y" or "%m/%d/%Y"', "source.decimal", "'NA'", "always empty"))
    infer(lake, file, "--decimal", ".", "--null-value", "NA")
    assert columns() == "day string, n decimal(18,1), m long, e string"


@pytest.mark.parametrize(
    ("content", "drafted"),
    [
        (",a,b\n0,x,1\n1,y,2\n2,z,3\n", "a string, b long"),
        (",a\n0,x\n1,y\n2,z\n", "a string"),
        (",a,b\n1,x,u\n2,y,v\n3,z,w\n", "a string, b string"),
        ("a,2024-01,2024-02\nx,1,2\ny,3,4\n", "a string, 2024_01 long, 2024_02 long"),
        ("id,n,7\n1,2,3\n4,5,6\n", "id long, n long, 7 long"),
        ("Report,Tokyo,\na,b,c\nx,1,2\ny,3,4\n", "a string, b long, c long"),
        (",Sales,Cost\na,b,c\nx,1,2\ny,3,4\n", "a string, b long, c long"),
        ("a,2024\nx,none\ny,3\n", "a string, 2024 string"),
        (",Prices\na,b\nx,1\ny,2\n", "a string, b long"),
        ("Prices; June\n\na,b\nx,1\n", "a string, b long"),
        ("a,2023,2024\nx,1,2\ny,3,4\n", "a string, 2023 long, 2024 long"),
        ("a,2000,2005,2010\nx,1,2,3\n", "a string, 2000 long, 2005 long, 2010 long"),
        ("{store},{Date}\nx,y\n", "store string, date string"),
        ("col1,col2\nval1,val2\n", "col1 string, col2 string"),
    ],
)
def test_the_header_is_told_from_titles_and_data(lake, content, drafted):
    infer(lake, lake.write("a.csv", content))
    assert columns() == drafted


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("1,x\n2,y\n", [[1, "x"], [2, "y"]]),
        ("1,x\n", [[1, "x"]]),
        ("1,,\n2,b,c\n3,d,e\n4,f,g\n", [[1, None, None], [2, "b", "c"], [3, "d", "e"], [4, "f", "g"]]),
        ("A-1,Oslo\nA-2,Rome\n", [["A-1", "Oslo"], ["A-2", "Rome"]]),
        ("a,2000,2000,2000\nb,1,2,3\n", [["a", 2000, 2000, 2000], ["b", 1, 2, 3]]),
        ("1,5;2,5\n3,5;4,5\n", [[Decimal("1.5"), Decimal("2.5")], [Decimal("3.5"), Decimal("4.5")]]),
        ("bolt,2000\nnut,500\n", [["bolt", 2000], ["nut", 500]]),
        ("007,,a\n008,b,c\n009,d,e\n", [["007", None, "a"], ["008", "b", "c"], ["009", "d", "e"]]),
    ],
)
def test_a_first_row_that_is_like_the_others_is_data(lake, content, rows):
    assert loaded(lake, lake.write("a.csv", content)) == rows


def test_a_header_of_numbers_can_be_declared(lake):
    assert loaded(lake, lake.write("a.csv", "a,1,2\nx,5,6\n"), "--header") == [["x", 5, 6]]


@pytest.mark.parametrize(
    ("name", "content", "lost", "kept"),
    [
        ("a.csv", ",a,b\np,x,u\nq,y,v\nr,z,w\n", "no name", "a string, b string"),
        ("a.csv", ",a,b\n7,x,u\n8,y,v\n9,z,w\n", "no name", "a string, b string"),
        ("a.csv", "Straße,STRASSE\nx,y\n", "STRASSE, which", "straße string"),
        ("a.csv", "a,,b\n1,2,3\n4,5,6\n7,8,9\n", "no name", "a long, b long"),
        ("a.jsonl", '{"id": 1, "tags": ["a"]}\n', "tags, which", "id long"),
        ("a.jsonl", '{"id": 1, "x[0]": 2}\n', "x[0], which", "id long"),
        ("a.jsonl", '{"id": 1, "km/h": 3}\n', "km/h, which", "id long"),
        ("a.xml", "<a><r><id>1</id><t>a</t><t>b</t></r><r><id>2</id></r></a>", "t, which", "id long"),
        ("a.xml", '<a><r><id>1</id><t k="a"/><t k="a"/></r><r><id>2</id></r></a>', "t/@k, which", "id long"),
        ("a.xml", "<a><r><id>1</id><p>x<b>y</b></p></r><r><id>2</id></r></a>", "the text of p", "id long, p_b string"),
        ("a.parquet", {"id": [1], "l": [[1]]}, "l, which", "id long"),
    ],
)
def test_a_value_that_no_column_can_keep_holds_the_file_unless_it_is_given_up(lake, name, content, lost, kept):
    file = lake.root / name
    pq.write_table(pa.table(content), file) if isinstance(content, dict) else lake.write(name, content)
    result = lake.run("infer", file)
    assert result.status == 3 and lost in result.out and "--extra-columns ignore" in result.out
    lake.contract(result.out)
    assert lake.load("items", file).outcomes == {name: "held"}
    infer(lake, file, "--extra-columns", "ignore")
    assert columns() == kept


def test_a_second_header_is_pointed_out_and_changes_no_type(lake):
    result = lake.run("infer", lake.write("a.csv", "id,a,b\n1,x,2\nid,a,b\n2,y,3\n"))
    lake.contract(result.out)
    assert (result.status, "a.csv:3" in result.err, columns()) == (3, True, "id long, a string, b long")


def test_a_line_of_totals_is_pointed_out(lake):
    result = lake.run("infer", lake.write("a.csv", "a,b\nx,1\ny,2\nTotal,3\n"))
    assert (result.status, "footer_rows" in result.err) == (3, True)


def test_digits_of_one_width_are_a_code_unless_their_name_is_that_of_a_quantity(lake):
    digits = [str(1_000_000 + i) for i in range(40)]
    cells = {"a": digits, "b": [f"{100 + i}  " for i in range(40)], "c": [*digits[1:], "5"], "amount": digits}
    infer(lake, table(lake, cells | {"d": [f"{i:5}" for i in range(40)], "phoneNumber": list(range(40))}))
    assert columns() == "a string, b string, c long, amount long, d long, phonenumber string"


def test_a_cover_sheet_and_an_empty_column_are_passed_over(lake):
    book = Workbook()
    book.active.append(["Monthly report"])
    sheet = book.create_sheet()
    for row in (["Title"], [None, "a", "b"], [None, "x", 1], [None, "y", 2]):
        sheet.append(row)
    book.save(lake.root / "a.xlsx")
    text = infer(lake, lake.root / "a.xlsx")
    assert "extra_columns" not in text and "Not read: all but one of the sheets Sheet, Sheet1" in text
    assert columns() == "a string, b long"


def test_the_last_row_of_a_long_file_counts(lake):
    rows = "".join(f"{i},{i},{'x' * 60}\n" for i in range(1, 150_000))
    infer(lake, lake.write("a.csv.gz", gzip.compress(f"a,b,c\n{rows}01,0.125,x\n".encode(), 1)))
    assert columns() == "a string, b decimal(18,3), c string"


def test_a_european_export_with_a_title_a_footer_and_awkward_names(lake):
    text = "Umsatz Juni\n\nPreis (€);Menge;source_file;ZIP\n29,99;1.230;x;10115\n1,230;4;y;80331\nSumme;31,22\n"
    infer(lake, lake.write("Umsatz 2024-06-01.csv", text.encode("cp1252")), "--encoding", "cp1252", "--footer-rows", 1)
    assert columns() == "preis decimal(18,3), menge long, source_file_2 string, zip string"
    assert (contract().source.decimal, contract().source.path) == (",", "raw/umsatz/Umsatz {date:%Y-%m-%d}.csv")


def test_a_comma_in_one_column_does_not_change_the_points_of_another(lake):
    infer(lake, table(lake, {"pair": ["1,2", "3,4"], "price": ["1.5", "1.230"]}))
    assert columns() == "pair string, price decimal(18,3)"


def test_a_file_with_both_marks_settles_no_thousands(lake):
    file = lake.write("a.csv", "preis;lat;menge;kg\n29,99;52.5201;25.000;1,250\n")
    assert loaded(lake, file) == [["29,99", Decimal("52.5201"), "25.000", "1,250"]]


def test_an_encoding_is_never_detected(lake):
    file = SAMPLES / "raw/uriage/uriage_20250401.csv"
    refused = lake.run("infer", file)
    assert (refused.status, "source.encoding" in refused.err) == (3, True)
    infer(lake, file, "--encoding", "cp932")
    assert "order_type string" in columns()


def test_without_a_header(lake):
    infer(lake, lake.write("a.txt", "1|a\n2|b\n"), "--no-header")
    assert columns() == "column_1 long, column_2 string"


@pytest.mark.parametrize(
    ("name", "content", "options", "status", "cause"),
    [
        ("a.csv", "", [], 3, "empty"),
        ("a.csv", "a,b\n1,2\n3,4\n5,6,7\n", [], 3, "a.csv:4"),
        ("a.csv", "id,name,,\n1,a,x,y\n2,b,x,y\n3,c,x,y\n", [], 3, "names all its fields"),
        ("a.csv", "a,A\n1,2\n", [], 3, "repeated column"),
        ("a.xml", "<a><b>", [], 3, "a.xml"),
        ("a.xml", "<a><b>1</b></a>", ["--record", "c"], 3, "no fields"),
        ("a.xlsx", "a,b", [], 3, "a.xlsx"),
        ("a.parquet", "a,b", [], 3, "Parquet"),
        ("a.csv", "a", ["--sheet", "x"], 2, "applies to excel"),
        ("a.xml", "a", ["--encoding", "x"], 2, "unknown encoding"),
    ],
)
def test_a_file_that_no_draft_can_pass_is_refused_with_its_cause(lake, name, content, options, status, cause):
    result = lake.run("infer", lake.write(name, content), *options)
    assert (result.status, cause in result.err) == (status, True), result.err


def test_xml_with_attributes_and_repeats(lake):
    record = """<r id="0{0}"><day>2024-01-1{0}</day>{1}
        <use><slot time="00:00">1</slot><slot time="00:30">1.25</slot></use>
        <fee kind="a"><sum>1</sum></fee><fee kind="b"><sum>2</sum></fee></r>"""
    infer(
        lake,
        lake.write("a.xml", f"<all>{record.format(1, '<note>x</note>')}{record.format(2, '')}</all>"),
        "--record",
        "r",
    )
    assert columns() == (
        "id string, day date, note string, use_slot_0000 decimal(18,2), use_slot_0030 decimal(18,2), "
        "fee_sum_a long, fee_sum_b long"
    )


def test_xml_keeps_text_beside_attributes_and_all_that_is_in_a_repeat(lake):
    fees = '<Fee Kind="a"><Amt Ccy="EUR">1.50</Amt></Fee><Fee Kind="b"><Amt Ccy="USD">2</Amt><Why>late</Why></Fee>'
    file = lake.write("a.xml", f'<x:S xmlns:x="u"><x:N><x:Amt x:Ccy="NOK">10.50</x:Amt>{fees}</x:N></x:S>')
    (row,) = loaded(lake, file, "--record", "N")
    assert row == ["NOK", Decimal("10.50"), "EUR", "USD", Decimal("1.50"), 2, None, "late"]


def test_xml_rows_get_the_values_of_their_ancestors(lake):
    lines = "<line><sku>a</sku><n>1</n></line><line><sku>b</sku><n>2</n></line>"
    orders = f'<order id="07">{lines}<to><city>Oslo</city></to></order><order id="08">{lines}</order><order id="09"/>'
    file = lake.write("a.xml", f"<all>{'<log>x</log>' * 12_000}<shop>S1</shop>{orders}</all>")
    rows = loaded(lake, file, "--record", "line")
    assert columns() == "sku string, n long, order_id string, order_to_city string, all_shop string"
    assert rows[1:3] == [["b", 2, "07", "Oslo", "S1"], ["a", 1, "08", None, "S1"]]
    assert "Not read: ../../log, ../../order, which repeat" in lake.run("infer", file, "--record", "line").err


def test_xml_keeps_the_kind_of_a_record_and_names_the_elements_that_are_only_flags(lake):
    records = '<e xsi:type="Credit"><n xsi:type="int">1</n><Paid/></e><e xsi:type="Debit"><n>2</n></e>'
    file = lake.write("a.xml", f'<all xmlns:xsi="u">{records}</all>')
    assert loaded(lake, file) == [["Credit", 1, None], ["Debit", 2, None]]
    assert "Not read: which records have Paid" in lake.run("infer", file).err


def test_json_lines(lake):
    infer(lake, lake.write("a.jsonl", '{"Id": 1, "a": null}\n{"Id": 2, "a": {"b": true}, "at": "2024-06-01T00:00Z"}\n'))
    assert columns() == "id long, a_b boolean, at timestamptz"
    assert contract().columns["at"].may_be_absent


def test_json_keys_that_differ_only_in_case_or_start_like_attributes(lake):
    file = lake.write("a.jsonl", '{"ID": 1, "id": 2, "a": {"@t": "x"}}\n{"id": 3, "a": null}\n')
    assert loaded(lake, file) == [[1, 2, "x"], [None, 3, None]]


def test_excel(lake):
    book = Workbook()
    book.active.append(["Cover"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], ["Code", "Day", "At", "Price"], ["01", date(2024, 6, 1), datetime(2024, 6, 1, 9), 1.5]):
        sheet.append(row)
    book.save(lake.root / "a.xlsx")
    infer(lake, lake.root / "a.xlsx", "--sheet", "Data")
    assert columns() == "code string, day date, at timestamp, price decimal(18,1)"


def test_parquet_keeps_its_own_types(lake):
    row = {"s": "1", "d": Decimal("1.50"), "f": 1.0, "n": 20240601, "at": datetime(2024, 6, 1, tzinfo=UTC), "c": "1"}
    pq.write_table(
        pa.Table.from_pylist([row]).set_column(5, "c", pa.array(["1"]).dictionary_encode()), lake.root / "a.parquet"
    )
    infer(lake, lake.root / "a.parquet")
    assert columns() == "s string, d decimal(3,2), f double, n long, at timestamptz, c string"


def test_parquet_keeps_its_types_where_the_values_do_not_show_them(lake):
    empty = {"b": pa.bool_(), "d": pa.date32(), "t": pa.timestamp("us"), "z": pa.timestamp("ms", "UTC")}
    cells = {name: pa.nulls(1, kind) for name, kind in empty.items()} | {"raw": [b"12"], "version": [date(2024, 6, 1)]}
    pq.write_table(pa.table(cells), lake.root / "a.parquet")
    infer(lake, lake.root / "a.parquet")
    assert columns() == "b boolean, d date, t timestamp, z timestamptz, raw string, version date"


def test_500_columns(lake):
    infer(lake, table(lake, {f"c{i}": [f"x{i}" if i % 2 else i, 1] for i in range(500)}))
    assert [column.type for column in contract().columns.values()] == ["long", "string"] * 250


KINDS = [
    [
        "1",
        "-20",
        "1.0",
        "1,000",
        "1,234",
        "1.230",
        "29,99",
        "1,234.5",
        "1.234,5",
        "1e3",
        "0.1234567890123456789",
        "9" * 19,
    ],
    ["20240601", "2024-06-01", "31/01/2024", "01/31/2024", "01/02/2024", "2024-06-01 10:00", "2024-06-01T10:00Z"],
    ["1", "0", "yes", "F", "x"],
]
COLUMN = st.sampled_from(KINDS).flatmap(lambda kind: st.lists(st.sampled_from([*kind, ""]), min_size=2, max_size=2))


@settings(max_examples=8)
@given(st.lists(COLUMN, min_size=4, max_size=8))
def test_any_file_passes_its_draft(lake, cells):
    infer(lake, table(lake, {"id": ["a", "b"]} | {f"c{i}": column for i, column in enumerate(cells)}))


def test_a_packed_document_has_its_values_outside_the_records_too(lake):
    text = '<s account="A1"><e><a>1</a><b>p</b></e><e><a>2</a><b>q</b></e><total>3</total></s>'
    assert loaded(lake, lake.write("a.xml.gz", gzip.compress(text.encode()))) == [[1, "p", "A1", 3], [2, "q", "A1", 3]]
