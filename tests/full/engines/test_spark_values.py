"""Spark reads each cell as DuckDB does. The cases are model-written, and seeded changes to them."""

import io
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lakegate import sql
from lakegate.contract.columns import Column
from lakegate.contract.reading import Reading
from lakegate.contract.source import Source
from lakegate.engines.duckdb import DuckDB
from lakegate.engines.parquet import WriteSpec
from lakegate.engines.spark.engine import Spark
from lakegate.services.local.folder import Folder
from lakegate.staging.arrow_casts import arrow_type
from lakegate.staging.inputs import Input
from lakegate.staging.passes import Pass
from lakegate.staging.rows import RowTyper
from tests.support.files.cell_cases import CASES, column
from tests.support.files.formats import workbook
from tests.support.files.number_files import NUMBERS, loaded, table
from tests.support.local_spark import job_in_ansi_mode, shared_spark

NOISE = "0123456789" * 3 + ".,-+:/ eETZ'$\\\n\u2028\u3000０"


def mutations(texts, count):
    chance = random.Random(0)
    for _ in range(count):
        text = list(chance.choice(texts) or "")
        for _ in range(chance.randint(1, 2)):
            at = chance.randint(0, len(text))
            text[at : at + chance.randint(0, 1)] = chance.choices(NOISE, k=chance.choice([0, 1, 1, 1, 9]))
        yield "".join(text) or None


def on_both(columns, query):
    """`query` has {cells} for the view of `columns`."""
    answers = []
    with job_in_ansi_mode(False), DuckDB(400) as duckdb, Spark(400) as spark:
        for engine in (duckdb, spark):
            view = engine.add_rows("cells", columns)
            answers.append(engine.rows(query.replace("{cells}", str(view))))
    return answers


def as_input(number, texts):
    content = io.BytesIO()
    pq.write_table(pa.table({"cell": pa.array(texts, pa.string())}), content)
    reading = Reading(Source(path="*", format="parquet"), {"cell": Column(type="string")})
    return Input(str(number), str(number), partial(io.BytesIO, content.getvalue()), reading)


def assert_same_staging(folder, check, cases, more=()):
    """Each of `cases` is a file, so that its own faults are compared. The texts in `more` share one."""
    inputs = [as_input(number, texts) for number, texts in enumerate([*([case] for case in cases), more])]
    checks = {number: {"cell": check} for number in range(len(inputs))}
    spec = WriteSpec(pa.schema({"cell": arrow_type(check.type), "delivery_id": pa.string(), "source_row": pa.int64()}))
    answers = []
    shared_spark()
    for engine in (DuckDB(400), Spark(400)):
        with engine:
            staging = Pass(inputs, checks, spec, Folder(folder), datetime.now(UTC), 400, RowTyper.of(engine, inputs))
            output = staging.run(engine)
        rows = pa.concat_tables(pq.read_table(folder / file.key) for file in output.files)
        rows = rows.sort_by([("delivery_id", "ascending"), ("source_row", "ascending")]).to_pylist()
        assert len(rows) == len(cases) + len(more)
        tallies = [output.tallies[number] for number in checks]
        answers.append((rows, [(tally.rows, tally.typed, tally.problems) for tally in tallies]))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[str(check.type) for check, _ in CASES])
def test_spellings(tmp_path, number):
    check, cases = CASES[number]
    assert_same_staging(tmp_path, check, cases, list(mutations(list(cases), 1500)))


def test_doubles_that_java_prints_with_fewer_digits(tmp_path):
    texts = ["12345678901234567168", "12345678901234567000", "2" + "0" * 23, "4.9e-324"]
    assert_same_staging(tmp_path, column("double"), texts)
    query = "SELECT TRY_CAST(x AS DECIMAL(38, 0)) AS digits FROM {cells} ORDER BY x"
    duckdb, spark = on_both({"x": [float(text) for text in texts]}, query)
    assert spark == duckdb


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe"])
def test_every_half_hour_around_changes_of_the_clocks(tmp_path, zone):
    days = [datetime(year, month, 1) for year in (1500, 1890, 1996, 2024, 2099) for month in (4, 10, 11)]
    times = [day + timedelta(minutes=30 * step) for day in days for step in range(-8 * 48, 8 * 48)]
    assert_same_staging(tmp_path, column("timestamptz", timezone=zone), [], list(map(str, times)))
    query = f"SELECT CAST(t AS TIMESTAMPTZ) AT TIME ZONE '{zone}' AS clock FROM {{cells}} ORDER BY t"
    duckdb, spark = on_both({"t": times}, query)
    assert spark == duckdb


@pytest.mark.parametrize("pattern", [r"(?P<word>[[:alpha:]]|\p{Han}|[a&&b])+\s?.?", "(a|aa)+"])
def test_a_pattern_means_what_it_means_to_re2(tmp_path, pattern):
    texts = ["abc", "漢字", "a&", "a\v", "a \r", "a \n", ":", "a" * 200_000, "a" * 80 + "!!", None]
    assert_same_staging(tmp_path, column("string", pattern=pattern), texts)
    query = f"SELECT regexp_full_match(cell, {sql.text(pattern)}) AS found FROM {{cells}} ORDER BY n"
    duckdb, spark = on_both({"n": range(len(texts)), "cell": texts}, query)
    assert spark == duckdb


def test_samples_spell_values_the_same():
    values = {
        "double": [1e7, 1e-5, -0.0, 1e22, 2e23, 0.1, None],
        "decimal": pa.array([Decimal("1E-9"), 0, Decimal("-12.5"), *[None] * 4], pa.decimal128(20, 10)),
        "date": [date.min, date(1500, 1, 1), date.max, *[None] * 4],
        "clock": [datetime.min, datetime(2024, 6, 1, 10, 0, 0, 120_000), *[None] * 5],
        "instant": [datetime(2024, 6, 1, 10, tzinfo=UTC), *[None] * 6],
        "flag": [True, False, *[None] * 5],
    }
    texts = ", ".join(f"{sql.name(name)}, CAST({sql.name(name)} AS TEXT) AS {name}_text" for name in values)
    duckdb, spark = on_both({"n": range(7), **values}, f"SELECT {texts} FROM {{cells}} ORDER BY n")
    assert spark == duckdb


def test_a_senders_text_stays_text():
    texts = ["${env:HOME}", "${spark.master}", "o'b", "\\'; --", "a\\nb", "a\nb", "`x`", "{x}", ":x", "\\u0041", "\\%"]
    query = f"SELECT cell FROM {{cells}} WHERE cell IN ({sql.texts(texts)}) ORDER BY position"
    for rows in on_both({"position": range(len(texts)), "cell": texts}, query):
        assert [row["cell"] for row in rows] == texts


def test_files_get_the_same_decimal_marks(lake):
    files = {
        "a": ["12.5", "1.250"],
        "b": ["2.250"],
        "c": ["29,99", "3.250"],
        "d": ["1,000", "0.5"],
        "e": ["1,5", "1.5"],
    }
    cells = [[1.234], ["29,99"], ["1.250"], [12.5]]
    shared_spark()
    for name, rows in files.items():
        lake.land(f"csv/{name}", table(rows))
    lake.land("excel/a", workbook([["weight"], *cells]))
    for format_, columns, held, values in (
        ("csv", NUMBERS, ["csv/b", "csv/e"], [12.5, 1.25, 29.99, 3250, 1000, 0.5]),
        ("excel", {"weight": "double"}, [], [1.234, 29.99, 1250, 12.5]),
    ):
        source = {"path": f"{format_}/*", "format": format_}
        lake.contract(json.dumps({"table": f"test.{format_}", "source": source, "columns": columns}), name=format_)
        deliveries = lake.load(format_, "--engine", "spark").deliveries
        assert [delivery["path"] for delivery in deliveries if delivery["outcome"] == "held"] == held
        assert loaded(lake, columns, f"test.{format_}") == values
