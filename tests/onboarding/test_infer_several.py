"""`infer` on several files. Each draft is tried by landing the files and loading them."""

import gzip
import io
import shutil
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from tests.support.files.workbooks import columns, contract

MARCH_1, MARCH_2 = date(2025, 3, 1), date(2025, 3, 2)


def infer(lake, files, *options):
    shutil.rmtree(lake.root / "sales", ignore_errors=True)
    for name, content in files.items():
        lake.write(f"sales/{name}", content)
    result = lake.run("infer", lake.root / "sales", *options)
    if result.out and "--json" not in options:
        lake.contract(result.out)
    return result


def loaded(lake, files, *options):
    """The draft's result, and the rows that it loads, in the order of the files' names."""
    result = infer(lake, files, *options)
    assert result.status == 0, (result.out, result.err)
    for name, content in files.items():
        lake.land("/".join([*contract().source.pattern.folders[:2], name]), content)
    load = lake.load()
    assert load.status == 0, (result.out, load.out)
    rows = (
        lake.table(contract().table)
        .scan()
        .to_arrow()
        .sort_by([("source_file", "ascending"), ("source_row", "ascending")])
    )
    return result, [list(row.values()) for row in rows.select(list(contract().columns)).to_pylist()]


def column(rows, position=1):
    return [str(row[position]) for row in rows]


def test_stores_and_days(lake):
    result, rows = loaded(
        lake,
        {
            "sales_store_01_20250301.csv": "SKU,Qty,Paid on\nA,1,01/02/2025\n",
            "sales_store_02_20250301.csv.gz": gzip.compress(b"sku;QTY;paid_on;Note\nA;2.5;13/02/2025;late\n"),
            "sales_store_01_20250302_v2.csv": "SKU,Qty,Paid on\nA,,14/02/2025\n",
        },
    )
    assert contract().source.path == "raw/sales/sales_store_{store}_{date:%Y%m%d}*.csv*"
    assert rows == [
        ["A", 1, date(2025, 2, 1), None, "01", MARCH_1],
        ["A", None, date(2025, 2, 14), None, "01", MARCH_2],
        ["A", Decimal("2.5"), date(2025, 2, 13), "late", "02", MARCH_1],
    ]
    assert '# expect: {store: ["01", "02"]}' in result.out and "# key: [store, business_date, sku]" in result.out
    assert not contract().layouts and not result.err
    lake.contract(result.out.replace("# expect", "expect").replace("# key", "key"))
    assert (len(contract().source.expected_senders), len(contract().key)) == (2, 3)


def test_the_path_gives_only_what_the_files_lack(lake):
    files = {f"store={s}/dt=2025-03-13/a.csv": f"shop,store,day\n{s},x,13.03.2025\n" for s in ("S01", "S02")}
    infer(lake, files)
    assert columns() == "shop string, store string, day date[%d.%m.%Y]"
    infer(lake, files | {"store=S03/dt=2025-03-13/a.csv": "shop,store,day\nS03,x,13.03.2025\nS01,x,\n"})
    assert columns().endswith("path_store string, business_date date")


def test_what_is_no_data_is_passed_over_and_a_marker_is_suggested(lake):
    others = dict.fromkeys([".DS_Store", ".git/a.csv", "README.md", "spec.pdf", "20250301/_SUCCESS", "b.csv.tmp"], "x")
    result = infer(lake, {"20250301/part-0.csv": "a\n1\n", "20250301/part-1.csv": "a\n2\n"} | others)
    assert result.status == 0 and "# done: _SUCCESS" in result.out
    assert all(name.partition("/a.csv")[0] in result.err for name in others)
    marked = {f"S0{i}_2025030{i}.{ending}": "a\n1\n" for i in (1, 2) for ending in ("csv", "done")}
    assert '# done: "{sender}_{date:%Y%m%d}.done"' in infer(lake, marked).out
    refused = infer(lake, others)
    assert (refused.status, "no file of data" in refused.err) == (2, True)


def test_named_files_that_have_landed_keep_their_folder(lake):
    for day in (1, 2):
        lake.land(f"in/eu/orders_2025030{day}.csv", "a\n1\n")
    lake.contract(lake.run("infer", *(lake.home / "landing/in/eu").iterdir()).out)
    assert (contract().source.path, contract().table) == ("in/eu/orders_{date:%Y%m%d}.csv", "analytics.orders")


def test_a_renamed_header_is_one_column_and_another_kind_of_value_is_not(lake):
    result, rows = loaded(
        lake,
        {"20250301.csv": "id,ClientRef,n,m,tax\n1,7,1,1,2\n", "20250302.csv": "id,CustomerID,n,m,note\n2,8,1,1,x\n"},
    )
    assert contract().columns["customerid"].headers == ("CustomerID", "ClientRef") and "ClientRef" in result.err
    assert rows == [[1, 7, 1, 1, None, 2, MARCH_1], [2, 8, 1, 1, "x", None, MARCH_2]]
    infer(lake, {"1.csv": "id,n,a\n1,1,1\n", "2.csv": "id,n,b\n1,1,1\n", "3.csv": "id,n,a,b\n1,1,1,1\n"})
    assert columns() == "id long, n long, a long, b long"


def test_each_sender_has_its_own_way_of_writing(lake):
    book, sheet, parquet = Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["id", "kg", "day", "Größe"], [5, 1.125, date(2025, 2, 1), "é"]):
        book.active.append(row)
    book.save(sheet)
    pq.write_table(pa.table({"id": [6], "kg": [0.5], "day": [date(2025, 2, 1)], "Größe": ["é"]}), parquet)
    files = {
        "berlin_20250301.csv": "id;kg;day;Größe\n1;1.250;01.02.2025;é\n".encode("cp1252"),
        "berlin_20250302.csv": "id;kg;day;Größe\n2;2,5;13.02.2025;é\n".encode("cp1252"),
        "leeds_20250301.csv": "id,kg,day,Größe\n3,1.250,2025-02-01,é\n",
        "osaka_20250301.jsonl": '{"id": 4, "kg": 2.5, "day": "2025-02-01", "Größe": "é"}\n',
        "paris_20250301.xlsx": sheet.getvalue(),
        "quito_20250301.parquet": parquet.getvalue(),
        "rome_20250301.xml": '<a><r id="7"><kg>3</kg><day>2025-02-01</day><Größe>é</Größe></r></a>',
        "sofia_20250301.csv": "id\tkg\tday\tGröße\n8\t4\t2025-02-01\té\n".encode("utf-16"),
    }
    _, rows = loaded(lake, files, "--encoding", "cp1252")
    assert [row[:4] for row in rows] == [
        [i, Decimal(kg), date(2025, 2, 13 if i == 2 else 1), "é"]
        for i, kg in enumerate(["1250", "2.5", "1.25", "2.5", "1.125", "0.5", "3", "4"], 1)
    ]


def test_encodings_are_given_and_never_detected(lake):
    files = {"berlin.csv": "id,a\n1,Größe\n".encode("cp1252"), "leeds.csv": "id,a\n2,x\n"}
    files["osaka.csv"] = "id,a\n3,売上\n".encode("cp932")
    refused = infer(lake, files)
    assert refused.status == 3 and all(text in refused.err for text in ("berlin.csv", "osaka.csv", "SENDER=NAME"))
    assert infer(lake, files, "--encoding", "tokyo=cp932").status == 2
    _, rows = loaded(lake, files, "--encoding", "cp1252", "--encoding", "Osaka=cp932")
    assert column(rows) == ["Größe", "x", "売上"]


def test_a_change_on_a_day_and_a_sender_that_kept_out_of_it(lake):
    cells = {"a_20250301": "02/13", "a_20250302": "02/01", "a_20250303": "02/14", "a_20250310": "13/02"}
    cells |= {"a_20250311": "01/02", "b_20250301": "13/02", "b_20250302": "01/02"}
    result, rows = loaded(lake, {f"{name}.csv": f"id,paid\n{name},{cell}/2025\n" for name, cell in cells.items()})
    assert [row[1].day for row in rows] == [13, 1, 14, 13, 1, 13, 1]
    assert "until: 2025-03-03" in result.out and "the next sample is of 2025-03-10" in result.out


def test_a_column_that_repeats_the_date_of_the_name_shows_its_order(lake):
    _, rows = loaded(lake, {"us_20250301.csv": "id,day\n1,03/01/2025\n", "uk_20250301.csv": "id,day\n2,01/03/2025\n"})
    assert column(rows) == ["2025-03-01"] * 2


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"a_20250301": "13/02/2025", "b_20250301": "02/13/2025", "c_20250301": "01/02/2025"}, "c_20250301"),
        ({"20250301": "13/02/2025", "20250302": "01/02/2025", "20250303": "02/13/2025"}, "20250302"),
        ({"20250301": "13/02/2025", "20250302": "02/13/2025", "20250303": "14/02/2025"}, "20250302"),
        ({"aa": "13.02.2025", "bb": "01/02/2025"}, "bb"),
        ({"aa": "2,5", "bb": "2.5", "cc": "1.250"}, "cc"),
        ({"20250301": "2,5", "20250302": "1.250", "20250303": "2.5"}, "20250302"),
    ],
)
def test_what_no_file_settles_stays_text(lake, cells, named):
    result = infer(lake, {f"{name}.csv": f"id;x\n1;{cell}\n" for name, cell in cells.items()})
    assert (result.status, contract().columns["x"].type, f"{named}.csv" in result.err) == (0, "string", True)


def test_a_mark_is_taken_only_from_files_that_look_alike_and_that_is_said(lake):
    infer(lake, {"leeds.csv": "id,kg\n1,2.5\n", "berlin.csv": "id;kg\n2;1.250\n"})
    assert contract().columns["kg"].type == "string"
    result, rows = loaded(lake, {"bonn.csv": "id;kg\n1;2,5\n", "berlin.csv": "id;kg\n2;1.250\n"})
    assert column(rows) == ["1250.0", "2.5"] and "berlin.csv is taken from other senders" in result.err


def test_marks_that_follow_nothing_are_left_to_each_file(lake):
    _, rows = loaded(lake, {"1.csv": "id;kg\n1;2,5\n2;1.250\n", "2.csv": "id;kg\n3;2.5\n4;1.250\n"})
    assert column(rows) == ["2.500", "1250.000", "2.500", "1.250"] and not contract().source.decimal


def test_senders_may_pad_their_fractions_differently(lake):
    infer(lake, {"leeds.csv": "id,kg\n1,1.5\n", "york.csv": "id,kg\n1,1.50\n"})
    assert contract().columns["kg"].type == "decimal(18,2)"


def test_files_without_a_header(lake):
    _, rows = loaded(lake, {"leeds.csv": "id,name\n1,a\n", "york.csv": "2,b\n3,c\n", "zug.csv": "4,d\n"})
    assert rows == [[1, "a", "leeds"], [2, "b", "york"], [3, "c", "york"], [4, "d", "zug"]]


def test_records_share_their_optional_paths_and_pivot_values(lake):
    first = '<a><r><id>1</id><fee k="a">1</fee><fee k="b">2</fee></r><r><id>2</id></r></a>'
    _, rows = loaded(lake, {"1.xml": first, "2.xml": '<a><r><id>3</id><fee k="c">3</fee><n>x</n></r></a>'})
    assert rows == [[1, 1, 2, None, None], [2, None, None, None, None], [3, None, None, 3, "x"]]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"orders.csv": "id,sku,qty\n1,a,2\n", "people.csv": "id,name,city\n1,a,b\n"}, "people.csv: id, name, city"),
        ({"a.jsonl": '{"id": 1, "n": 2}', "b.jsonl": '{"id": 1, "name": "x"}'}, "b.jsonl: id, name"),
        ({"1.csv": "1,a\n2,b\n", "2.csv": "1,2,a\n2,3,b\n"}, "2.csv: 3 columns and no header"),
        ({"1.csv": "id,n\n1,2\n", "2.jsonl": '{"id": 1, "n": 2}'}, "csv in 1.csv; jsonl in 2.jsonl"),
    ],
)
def test_files_that_are_not_one_feed_get_no_draft(lake, files, said):
    result = infer(lake, files)
    assert (result.status, result.out, said in result.err) == (3, "", True), result.err


def test_a_file_that_fails_the_draft_is_named(lake):
    files = {"1.csv": "a,b\n1,2\n", "2.csv": "a,b\n1,2\n3,4\n5,6,7\n", "3.csv": "", "4.csv": "a,b\n"}
    result = infer(lake, files, "--json")
    faults = [(problem["file"][-5:], problem["code"]) for problem in result.json["problems"]]
    assert (result.status, faults) == (3, [("2.csv", "too_many_fields"), ("3.csv", "empty_file")])
    assert "a: long" in result.json["contract"]
