"""What a column's `sql` gives for single rows, and which expressions are refused. The cases are model-written."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from random import Random

import pyarrow as pa
import pytest

from lakegate.contract.model import Contract
from lakegate.engines.duckdb import DuckDB
from lakegate.errors import SettingError
from lakegate.readers.batch import LINE, ROW
from lakegate.staging.check_contract import check_columns
from lakegate.staging.checks.column import column_checks
from lakegate.staging.derived import evaluate
from lakegate.staging.inputs import FILE, Input
from lakegate.staging.rows import RowTyper

COLUMNS = {
    "a": "long",
    "b": "long",
    "d": "decimal(10,2)",
    "fx": "decimal(18,6)",
    "wide": "decimal(38,18)",
    "f": "double",
    "s": "string",
    "day": "date",
    "clock": "timestamp",
    "instant": "timestamptz",
}
MONEY = "decimal(18,2)"
TEN_UTC = datetime(2025, 3, 1, 10, 0, 0, 123000, tzinfo=UTC)


def contract(kind, expression, source=(), timezone="Europe/Berlin", **options):
    columns = COLUMNS | {"result": {"type": kind, "sql": expression, **options}, "below": "int"}
    return Contract(table="test.items", source={"path": "in/*.csv", **dict(source)}, columns=columns, timezone=timezone)


@pytest.fixture(scope="module")
def work_out():
    """The results for columns of cells, and their problems."""

    def run(contract, **cells):
        size = len(next(iter(cells.values()), [0]))
        texts = {name: pa.array(cells.get(name, [None] * size), pa.string()) for name in contract.reading.columns}
        table = pa.table(texts | {FILE: [0] * size, ROW: range(1, size + 1), LINE: range(2, size + 2)})
        typer = RowTyper.of(engine, [Input("id", "a.csv", open, contract.reading)])
        batch, _ = typer.typed(engine.connection, table, column_checks(contract.reading))
        return batch.values["result"].to_pylist(), list(batch.tallies[0].problems.values())

    with DuckDB(500) as engine:
        yield run


def one_row(cells):
    return {name: [value] for name, value in (cell.split("=") for cell in cells.split(";") if cell)}


@pytest.mark.parametrize(
    ("kind", "expression", "cells", "value"),
    [
        (MONEY, "a / 100", "a=999999999999999999", Decimal("9999999999999999.99")),
        (MONEY, "a / 100 - b / 100", "a=100000001;b=100000000", Decimal("0.01")),
        (MONEY, "d / 12 * a", "d=100;a=6", 50),
        (MONEY, "round(d / 2, 2)", "d=2.01", Decimal("1.01")),
        (MONEY, "CAST(-d / 2 AS DECIMAL(9, 2))", "d=2.01", Decimal("-1.01")),
        (MONEY, "round(fx * fx, 2)", "fx=5000000.5", Decimal("25000005000000.25")),
        (MONEY, "coalesce(d / nullif(a, 0), 0)", "d=1;a=0", 0),
        (MONEY, "CASE WHEN a <> 0 THEN d / a END", "d=1;a=0", None),
        (MONEY, "f + 0.2", "f=0.1", Decimal("0.3")),
        (MONEY, "f * a", "f=19.99;a=3", Decimal("59.97")),
        (MONEY, "replace(s, '$', '')", "s=$1,234.50", Decimal("1234.5")),
        ("decimal(38,18)", "wide / 4", "wide=1000.5", Decimal("250.125")),
        ("decimal(18,6)", "CASE WHEN a > 1 THEN a * d * d ELSE fx END", "a=1;fx=0.123456", Decimal("0.123456")),
        ("decimal(18,6)", "coalesce(CAST(d AS DECIMAL(38, 2)), fx)", "fx=0.123456", Decimal("0.123456")),
        ("boolean", "s = 'x' OR CAST(s AS INT) > 1", "s=x", True),
        ("int", "length(rpad(lpad(s, 40, '0'), 120, ' '))", "s=x", 120),
        ("long", "a / b", "a=9223372036854775806;b=2", 2**62 - 1),
        ("long", "floor(greatest(a / 49, 0) * 49)", "a=1", 1),
        ("double", "a / b", "a=4;b=3", 4 / 3),
        ("double", "round(d / 2, 2)", "d=2.01", 1.01),
        ("boolean", "a / 10 + b / 10 = 0.3", "a=1;b=2", True),
        ("boolean", "b <> 0 AND a / b > 1", "a=1;b=0", False),
        ("string", "'it''s ' || round(a / 2, 2) -- half", "a=3", "it's 1.5"),
        ("string", "trim(S)", "s= ", None),
        ("string", "left(s.sha256(), 8)", "s=abc", "ba7816bf"),
        ("string", "repeat('*', length(s) - 2) || lpad(right(s, 2), 3, '-')", "s=1234", "**-34"),
        ("string", "array_to_string([upper(x) FOR x IN split(s, ' ')], '')", "s=a b", "AB"),
        ("int", "s -> 'n' ->> 0", 's={"n": [7]}', 7),
        ("string", "'north'", "", "north"),
        ("string", "1.10", "", "1.10"),
        (MONEY, "round(TRY(d / a), 2)", "d=2.01;a=2", Decimal("1.01")),
        (MONEY, "CAST(TRY(d / a) AS DECIMAL(10, 2))", "d=2.01;a=2", Decimal("1.01")),
        (MONEY, "round(TRY(d / a), 2)", "d=2.01;a=0", None),
        (MONEY, "coalesce(TRY(d / (1 / a)), 7)", "d=1;a=0", 7),
        (MONEY, "TRY(CAST(s AS INT) / 2)", "s=x", None),
        (MONEY, "nullif(d / 3, 0.1)", "d=0.30", None),
        ("boolean", "d / 3 BETWEEN 0.1 AND 1", "d=0.30", True),
        ("boolean", "d / 3 NOT BETWEEN 0 AND 0.09", "d=0.30", True),
        ("boolean", "d / 3 IN (5, 0.1)", "d=0.30", True),
        ("boolean", "d / 3 NOT IN (5, NULL)", "d=0.30", None),
        ("boolean", "d / 3 IS DISTINCT FROM 0.1", "d=0.30", False),
        ("boolean", "d / 3 IS DISTINCT FROM 0.1", "a=1", True),
        ("int", "CAST(d / 0.1 AS INT)", "d=0.35", 4),
        ("int", "sign(d / 3 - 0.1)", "d=0.30", 0),
        ("double", "(d / 3) % 0.1", "d=0.30", 0),
        (MONEY, "(d / a) % 0.1", "d=0.75;a=-3", Decimal("-0.05")),
        ("decimal(38,18)", "round(wide / fx, 18)", "wide=12.5;fx=3", Decimal("4.166666666666666667")),
        ("decimal(38,18)", "round(-wide / (wide - 9.5), 18)", "wide=12.5", Decimal("-4.166666666666666667")),
        ("decimal(38,18)", "round(wide / fx, 18)", "fx=3", None),
        (
            MONEY,
            "round(fx / (fx + 749999.5) + (fx + 749999.5) / (fx + 1749999.5) + (fx + 1749999.5) / fx, 2)",
            "fx=1250000.5",
            Decimal("3.69"),
        ),
        ("string", "lpad(s, CASE WHEN a = 1 THEN 3 ELSE 9 END, '0')", "s=7;a=1", "007"),
        ("string", "repeat('*', length(s) // 2) || rpad(s, 2 * 3, '-')", "s=abcd", "**abcd--"),
        ("timestamptz", "to_timestamp(a / 1000)", "a=1740823200123", TEN_UTC),
        ("timestamptz", "epoch_ms(a) AT TIME ZONE 'UTC'", "a=1740823200123", TEN_UTC),
        ("long", "epoch_ms(instant)", "instant=2025-03-01T10:00:00.123Z", 1740823200123),
        ("date", "NULL", "", None),
        ("date", "day + INTERVAL 1 MONTH", "day=2025-01-31", date(2025, 2, 28)),
        ("date", "CAST(instant AS DATE)", "instant=2025-03-01T23:30:00Z", date(2025, 3, 2)),
        ("int", "year(age(day, DATE '2000-06-01'))", "day=2025-01-31", 24),
        ("timestamp", "instant", "instant=2025-03-01T23:30:00Z", datetime(2025, 3, 2, 0, 30)),
        ("timestamptz", "day + CAST(s AS TIME)", "day=2025-07-01;s=10:00", datetime(2025, 7, 1, 8, tzinfo=UTC)),
        ("timestamptz", "to_timestamp(a)", "a=1761438600", datetime(2025, 10, 26, 0, 30, tzinfo=UTC)),
    ],
)
def test_results(work_out, kind, expression, cells, value):
    check_columns(contract(kind, expression))
    assert work_out(contract(kind, expression), **one_row(cells)) == ([value], [])


@pytest.mark.parametrize(
    ("kind", "expression", "cells", "code", "says"),
    [
        (MONEY, "a / 3", "a=4", "too_many_places", "1.33333333"),
        (MONEY, "a / 3", "a=10000000000000000", "too_many_places", "3333333333333333.33333333"),
        (MONEY, "1 / a", "a=1000000000000000", "too_many_places", "0.00000001"),
        (MONEY, "d * 1.19", "d=0.05", "too_many_places", "0.0595"),
        (MONEY, "f / 3", "f=10000000000000", "lost_digits", "double"),
        ("long", "f + 1", "f=1e17", "lost_digits", "double"),
        (MONEY, "f + 0.001", "f=1", "too_many_places", "1.001"),
        (MONEY, "s", "s=1.000", "ambiguous_number", "set source.decimal"),
        ("double", "s", "s=1.250", "ambiguous_number", "set source.decimal"),
        ("double", "replace(s, ',', '.')", "s=1,250", "ambiguous_number", "cast it"),
        (MONEY, "TRY(wide / 7 * wide * wide)", "wide=12.5", "expression_failed", "overflow"),
        (MONEY, "wide * 1 / 7 * wide * wide", "wide=12.5", "expression_failed", "cast an operand to DOUBLE"),
        ("int", "a / 2", "a=3", "wrong_type", "fraction"),
        ("int", "a * 2", "a=2000000000", "out_of_range", "4000000000"),
        ("long", "a * b", "a=4000000000;b=4000000000", "expression_failed", "Overflow in multiplication"),
        ("long", "CAST(s AS INT)", "s=x", "expression_failed", "Could not convert string 'x'"),
        (MONEY, "d / a", "d=1;a=0", "expression_failed", "d=1.00, a=0"),
        (MONEY, "d / (1 / a)", "d=1;a=0", "expression_failed", "division by zero"),
        ("double", "least(f / a, 100)", "f=1;a=0", "expression_failed", "division by zero"),
        ("double", "f * f", "f=1e200", "out_of_range", "infinity"),
        ("date", "clock", "clock=2025-01-01 10:00", "has_time_of_day", "10:00"),
        ("date", "day + 3000000", "day=2025-01-01", "wrong_type", "not a date"),
        ("timestamptz", "clock + INTERVAL 1 DAY", "clock=2025-03-29 02:30", "clock_change", "Berlin skips"),
        ("timestamptz", "clock AT TIME ZONE s", "clock=2025-03-01 10:00;s=Mars", "expression_failed", "Mars"),
    ],
)
def test_faults(work_out, kind, expression, cells, code, says):
    values, (problem,) = work_out(contract(kind, expression, required=True), **one_row(cells))
    assert (values, problem.column, problem.code, problem.scope) == ([None], "result", code, "row")
    assert says in problem.model_dump_json()


@pytest.mark.parametrize(
    ("source", "expression", "cells", "value"),
    [
        ({"decimal": ","}, "replace(s, ' EUR', '')", "s=1.250 EUR", 1250),
        ({"decimal": ","}, "regexp_extract(s, '[0-9.,]+')", "s=EUR 1,250", 1.25),
        ({"decimal": ","}, "CASE WHEN f > 0.5 THEN s END", "f=1;s=1.250", 1250),
        ({"decimal": "."}, "replace(s, '$', '')", "s=$1,250", 1250),
        ({"decimal": "."}, "replace(s, '$', '')", "s=$1,25", "wrong_type"),
        ({"decimal": "."}, "coalesce(s, '0.00')", "s=1.250", 1.25),
        ({}, "s", "s=12.5", 12.5),
        ({}, "s", "s=29,99", 29.99),
        ({"decimal": ","}, "'1.250'", "", 1.25),
        ({"decimal": ","}, "CAST(f AS TEXT)", "f=1,125", 1.125),
        # The expression writes a point, so the file's comma does not make 1125 of these.
        ({"decimal": ","}, "s || f", "s=-;f=1,125", "ambiguous_number"),
        ({"decimal": ","}, "s || a / 8", "s=-;a=9", "ambiguous_number"),
        ({"decimal": ","}, "CAST(CAST(s AS DOUBLE) AS TEXT)", "s=1.125", "ambiguous_number"),
        ({"decimal": ","}, "replace(s, ',', '.')", "s=1,125", "ambiguous_number"),
        ({"decimal": ","}, "replace(s, ',', '.')", "s=1,5", 1.5),
        ({"decimal": ",", "format": "excel"}, "s", "s=1.125", "ambiguous_number"),
    ],
)
def test_text_becomes_a_number_by_the_mark_of_whoever_wrote_it(work_out, source, expression, cells, value):
    (found,), problems = work_out(contract("double", expression, source), **one_row(cells))
    assert (problems[0].code if problems else found) == value


def test_in_utc_a_count_from_the_epoch_is_its_instant(work_out):
    assert work_out(contract("timestamptz", "epoch_ms(a)", timezone="UTC"), a=["1740823200123"]) == ([TEN_UTC], [])


def test_a_result_meets_its_columns_constraints(work_out):
    checked = contract("string", "trim(s)", required=True, max_length=2, pattern="[a-z]+")
    _, problems = work_out(checked, s=["ab", " ", "abc", "A"])
    found = {problem.code: [sample.row for sample in problem.samples] for problem in problems}
    assert found == {"missing_value": [2], "too_long": [3], "pattern_mismatch": [4]}


def test_a_faulty_cell_gives_no_result_and_no_second_problem(work_out):
    values, problems = work_out(
        contract("long", "8 // coalesce(a, 0) + b", required=True), a=["x", "4", "0"], b=["1"] * 3
    )
    assert values == [None, 3, None]
    assert [(problem.column, [sample.row for sample in problem.samples]) for problem in problems] == [
        ("a", [1]),
        ("result", [3]),
    ]


@pytest.mark.parametrize(
    ("kind", "expression", "cell", "most"),
    [("long", "CAST(s AS INT)", "x{}", 10), ("timestamptz", "TIMESTAMP '2025-01-01' AT TIME ZONE s", "x{}", 50)],
)
def test_many_failing_rows_take_few_queries(work_out, monkeypatch, kind, expression, cell, most):
    queries, select = [], evaluate._select
    monkeypatch.setattr(evaluate, "MAX_SEARCHED", 10)
    monkeypatch.setattr(evaluate, "_select", lambda *given: queries.append(1) or select(*given))
    values, problems = work_out(contract(kind, expression), s=list(map(cell.format, range(3000))))
    assert set(values) == {None}
    assert sum(problem.count for problem in problems) == 3000
    assert len(queries) < most


def _arithmetic(random, depth):
    """An expression in SQL, and the same in Python."""
    if not depth:
        leaf = random.choice(["a", "b", "d", "d", "3", "1.19", "100"])
        return leaf, leaf if leaf.isalpha() else f"Fraction('{leaf}')"
    form = random.choice(
        ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} / {})", "-abs({} / {})", "least({}, {})"]
    )
    left, right = _arithmetic(random, depth - 1), _arithmetic(random, random.randrange(depth))
    return f"({form.format(left[0], right[0])})", form.format(left[1], right[1])


def test_arithmetic_agrees_with_fractions(work_out):
    random = Random(1)
    cells = {name: [str(random.randint(-6, 6)) for _ in range(200)] for name in "ab"}
    cells["d"] = [str(Decimal(random.randint(-300, 300)) / 100) for _ in range(200)]
    for i in range(12):
        expression, python = _arithmetic(random, 3)
        values, _ = work_out(contract(MONEY, f"round({expression}, 2)" if i % 2 else expression), **cells)
        for row, value in zip(zip(*cells.values(), strict=True), values, strict=True):
            names = dict(zip(cells, map(Fraction, row), strict=True))
            try:
                cents = eval(python, {"Fraction": Fraction, "least": min}, names) * 100
            except ZeroDivisionError:
                assert value is None, (expression, row)
                continue
            if i % 2:
                cents = math.floor(abs(cents) + Fraction(1, 2)) * (1 if cents > 0 else -1)
            assert value == (Fraction(cents, 100) if cents.denominator == 1 else None), (expression, row)


UNREPEATABLE = (
    "random() now() current_date localtimestamp uuid() nextval('s') getenv('HOME') current_setting('threads')"
)
UNREPEATABLE += " age(clock) clock.age() ago('1d') today() version() 'now'::TIMESTAMP TRY_CAST('Today'AS/**/DATE)"
UNREPEATABLE += " s::TIMETZ main.random() pg_postmaster_start_time() get_block_size('a') [random()FOR/**/x/**/IN[a]][1]"


@pytest.mark.parametrize(
    ("kind", "expression", "says"),
    [
        *(("string", expression, "same answer") for expression in UNREPEATABLE.split()),
        ("boolean", "day < 'today'", "today"),
        ("boolean", "a IN (1, 'x')", "'x'"),
        ("date", "coalesce(day, DATE '2025-13-01')", "2025-13-01"),
        ("date", "'today'", "every file"),
        ("int", "1 // 0", "by zero"),
        ("int", "1.5", "fraction"),
        ("long", "hash(s)", "sha256"),
        ("long", "(SELECT 1)", "subquery"),
        ("long", "a IN (FROM range(3))", "subquery"),
        ("long", "read_csv('a.csv')", "own row"),
        ("long", "unnest([a, b])", "own row"),
        ("string", "regexp_split_to_table(s, ',')", "own row"),
        ("long", "sum(a)", "aggregate"),
        ("long", "count(*)", "own row"),
        ("double", "geomean(a)", "aggregate"),
        ("long", "row_number() OVER ()", "window"),
        ("long", "a + $1", "parameter"),
        ("long", "#1", "position"),
        ("long", "COLUMNS('a')", "Name each"),
        ("long", "*", "Name each"),
        *(
            ("long", text, "one expression")
            for text in ("a; SELECT 1", "a, b", "a FROM t", "a AS c", "a UNION SELECT 1")
        ),
        ("long", "a) + (b", "not an expression"),
        ("long", "a; DROP TABLE t", "one expression"),
        ("long", "below", "not above"),
        ("long", "result + 1", "not above"),
        ("long", "instan", "Did you mean 'instant'"),
        ("string", "source_file", "not one of the columns"),
        ("long", "nothing_like_it(a)", "does not exist"),
        ("long", "s + 1", "No function matches"),
        ("long", "day", "gives DATE"),
        ("date", "a", "gives BIGINT"),
        ("long", "a > b", "gives BOOLEAN"),
        ("string", "[s]", "gives VARCHAR[]"),
        ("string", "s::BLOB", "gives BLOB"),
        ("long", "+".join(["a"] * 900), "too deeply"),
        *(
            ("string", text, "memory")
            for text in ("repeat(s, a)", "s.lpad(2000000000, 'x')", "repeat(repeat(s, 999), 999)", "len(range(a))")
        ),
        ("string", "repeat(s, length(s))", "memory"),
        *(
            ("string", f"lpad(s, CAST({size} AS INT), '0')", "memory")
            for size in ("CASE WHEN a = 1 THEN 5 ELSE a END", "100 * 100", "length(s) * length(s)", "9 / 0.0001")
        ),
        *(("string", text, "single quotes") for text in ("2025-01-01", "007", "01/02/2025", "+4930")),
        ("long", "2025-01-01", "single quotes"),
        ("timestamptz", "epoch_ms(a)", "to_timestamp"),
        ("timestamp", "make_timestamp(a)", "to_timestamp"),
        ("date", "CAST(make_timestamp_ns(a) AS DATE)", "to_timestamp"),
        ("string", "printf('%*d', a, b)", "memory"),
        ("string", "format('{:999999999}', a)", "memory"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(kind, expression, says):
    with pytest.raises(SettingError) as refusal:
        check_columns(contract(kind, expression))
    assert refusal.value.setting == ("columns", "result", "sql")
    assert says in str(refusal.value)
