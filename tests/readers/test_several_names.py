"""`from` with several names, and columns that are not in the file. The cases are model-written."""

import io
import json

import pytest

from lakegate.contract.model import Contract
from lakegate.readers.read import read_text
from tests.support.files.formats import parquet, read, workbook

CUSTOMER = {"customer": {"type": "long", "from": ["ClientRef", "CustomerID"]}, "qty": "long"}
FORMATS = ["csv", "excel", "parquet", "jsonl", "xml"]
MANY = 60  # enough records for the fast paths


def written(format_, records):
    names = list(records[0])
    if format_ == "jsonl":
        return "".join(json.dumps(record) + "\n" for record in records).encode()
    if format_ == "xml":
        elements = ("".join(f"<{name}>{value}</{name}>" for name, value in record.items()) for record in records)
        return ("<a>" + "".join(f"<r>{element}</r>\n" for element in elements) + "</a>").encode()
    if format_ == "parquet":
        return parquet({name: [record[name] for record in records] for name in names})
    rows = [names, *(list(record.values()) for record in records)]
    return workbook(rows) if format_ == "excel" else "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def outcome(content, format_, columns=CUSTOMER, name="customer", **source):
    """One column's cells, and the problems."""
    batches = read(content, format_, columns, **source, **({"record": "r"} if format_ == "xml" else {}))
    cells = [cell for batch in batches if batch.cells for cell in batch.cells[name].to_pylist()]
    return cells, [problem for batch in batches for problem in batch.problems]


@pytest.mark.parametrize("format_", FORMATS)
@pytest.mark.parametrize("header", ["ClientRef", "customer_id"])
def test_a_file_may_have_either_name(format_, header):
    content = written(format_, [{"qty": 1, header: i} for i in range(MANY)])
    assert outcome(content, format_) == ([str(i) for i in range(MANY)], [])


@pytest.mark.parametrize("format_", FORMATS)
def test_both_names_hold_the_file(format_):
    content = written(format_, [{"CustomerID": i, "qty": 1, "ClientRef": i} for i in range(MANY)])
    _, (problem,) = outcome(content, format_, extra_columns="ignore")
    assert (problem.code, problem.column) == ("repeated_column", "customer")
    assert "'CustomerID' and 'ClientRef'" in problem.message


@pytest.mark.parametrize("format_", FORMATS)
def test_a_missing_column_lists_its_names(format_):
    _, (problem,) = outcome(written(format_, [{"qty": 1}]), format_)
    assert problem.code == "missing_column"
    assert "'ClientRef' or 'CustomerID'" in problem.message


def test_a_file_without_a_header_lists_all_names():
    _, (problem,) = outcome(b"1,2\n", "csv")
    assert "(ClientRef or CustomerID, qty)" in problem.message


@pytest.mark.parametrize("format_", ["jsonl", "xml"])
def test_the_names_may_not_be_in_different_records(format_, blocks):
    records = [{header: 7, "qty": 1} for header in ["ClientRef", "CustomerID"] for _ in range(MANY)]
    _, (problem,) = outcome(written(format_, records), format_)
    places = [(sample.value, sample.row, sample.line) for sample in problem.samples]
    assert places == [("ClientRef", 1, 1), ("CustomerID", MANY + 1, MANY + 1)]


def test_a_second_header_under_the_other_name_is_no_row():
    columns = {"customer": {**CUSTOMER["customer"], "type": "string"}, "note": "string"}
    _, (problem,) = outcome(b"ClientRef,note\nA,x\nCustomerID,note\nB,y\n", "csv", columns)
    assert problem.code == "suspect_header"


@pytest.mark.parametrize("format_", ["csv", "jsonl"])
def test_two_spellings_of_one_name_leave_other_names_as_tolerant(format_):
    columns = {"customer": {"type": "long", "from": ["CustomerID", "Customer_ID"]}, "unit_price": "long"}
    assert outcome(written(format_, [{"Customer_ID": 1, "Unit Price": 2}]), format_, columns) == (["1"], [])
    _, (problem,) = outcome(written(format_, [{"Customer_ID": 1, "CustomerID": 1, "unit_price": 2}]), format_, columns)
    assert "'Customer_ID' and 'CustomerID'" in problem.message


def test_the_paths_may_start_at_different_levels():
    columns = {"customer": {"type": "long", "from": ["@c", "../c", "../../c"]}, "qty": "long"}

    def found(top="", group="", own=""):
        return outcome(f"<a>{top}<g>{f'<r{own}><qty>1</qty></r>' * MANY}{group}</g></a>".encode(), "xml", columns)

    assert found(own=' c="1"') == found(group="<c>1</c>") == found(top="<c>1</c>") == (["1"] * MANY, [])
    assert "'@c' and '../../c'" in found(top="<c>1</c>", own=' c="2"')[1][0].message


@pytest.mark.parametrize(
    ("format_", "plain", "inner", "empty"),
    [
        ("jsonl", '{"n": 1}\n', '{"n": {"v": 1}}\n', '{"n": null}\n'),
        ("xml", "<r><n>1</n></r>", "<r><n><v>1</v></n></r>", "<r><n></n></r>"),
        ("xml", "<r><n>1</n></r>", '<r><n w="1"></n></r>', "<r><n/></r>"),
    ],
)
def test_one_path_may_lead_through_another(format_, plain, inner, empty, blocks):
    def found(*kinds):
        text = "".join(kind * MANY for kind in kinds)
        columns = {"customer": {"type": "long", "from": ["n", "n/v", "n/@w"]}}
        return outcome((f"<a>{text}</a>" if format_ == "xml" else text).encode(), format_, columns)

    assert found(empty, plain) == found(empty, inner) == ([None] * MANY + ["1"] * MANY, [])
    assert [problem.code for problem in found(plain, inner)[1]] == ["repeated_column"]


def test_the_columns_of_a_pivot_share_one_name():
    columns = {"kwh": {"type": "int", "from": ["slot", "period"], "pivot": {"by": "@t", "values": ["a", "b"]}}}

    def found(one, other):
        record = f'<r><{one} t="a">1</{one}><{other} t="b">2</{other}></r>'
        return outcome(f"<a>{record * MANY}</a>".encode(), "xml", columns, "kwh_b")

    assert found("slot", "slot") == found("period", "period") == (["2"] * MANY, [])
    (problem,) = found("slot", "period")[1]
    assert problem.column == "kwh"
    assert "'slot' and 'period'" in problem.message


@pytest.mark.parametrize(
    ("content", "names", "source", "codes"),
    [
        ("sku,qty\nA,1\nB,2\n", ["sku", "qty"], {}, []),
        ("sku,qty\nA,1\nB,2\nTotal,3\n", ["sku", "qty"], {}, ["suspect_totals"]),
        ("sku,qty\nA,1\nB,2\nTotal,3\n", ["sku", "qty"], {"footer_rows": 1}, []),
        ("sku,qty\nA,1\nB,2\nC,9\n", ["sku", "qty"], {"footer_rows": 1}, ["suspect_footer"]),
        ("sku,qty\nA,1\nsku,qty\nB,2\n", ["sku", "qty"], {}, ["suspect_header"]),
        ("sku,qty\n---,---\nA,1\nB,2\n", ["sku", "qty"], {}, []),
        ("A;1\nB;2\n", ["sku", "qty"], {"header": False}, []),
        ("store,sku,qty\nS,A,1\nS,B,2\n", ["sku", "qty"], {}, ["extra_column"]),
        ("sku\nA\nB\n", ["sku"], {}, []),
        ("A\nB\n", ["sku"], {"header": False}, []),
        ("sku\nA\nB\n(2 rows affected)\n", ["sku"], {}, ["suspect_trailer"]),
    ],
)
def test_key_columns_that_are_not_in_the_file_change_no_guard(content, names, source, codes):
    in_file = {name: {"sku": "string", "qty": "long"}[name] for name in names}
    columns = {"store": {"type": "string", "from": "{store}"}, **in_file, "code": {"type": "string", "sql": "sku"}}
    contract = Contract(table="a.b", source={"path": "{store}.csv", **source}, columns=columns, key=["store", "code"])
    batches = list(read_text(io.BytesIO(content.encode()), "a", contract.reading))
    assert [problem.code for batch in batches for problem in batch.problems] == codes
    assert [cell for batch in batches if batch.cells for cell in batch.cells["sku"].to_pylist()][:2] == ["A", "B"]
