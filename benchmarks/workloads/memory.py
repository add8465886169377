"""Inputs that are hard on memory, each command beside the default `memory_mb`. And how many small loads end well."""

import json
import os
import re
import sys
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from harness import HERE, HOME, IN_PROJECT, LAKEGATE, SCRATCH, Contender, home_after, write
from lakegate.services.settings import EnvironmentSettings

MEMORY_MB = EnvironmentSettings.model_fields["memory_mb"].default
MERGE = "key: [id]\nmode: merge\norder_by: [version]\n"
REPEATS, TEXTS = 250_000, [str(i) * 4000 for i in range(5)]


def _contract(columns: dict[str, str], more: str = "", suffix: str = "csv", source: str = "") -> None:
    listed = "".join(f"  {name}: {kind}\n" for name, kind in columns.items())
    head = f"table: bench.rows\nsource:\n  path: rows/*.{suffix}\n  {source}\n"
    write("include/feeds/rows.yaml", f"{head}columns:\n{listed}{more}")


def _export(name: str, select: str) -> Path:
    """Files rank by the order in which they are made, and are old enough not to be waited for."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute(f"COPY ({select}) TO '{SCRATCH / name}'")
    made = (SCRATCH / name).stat().st_mtime - 3600
    os.utime(SCRATCH / name, (made, made))
    return SCRATCH / name


def _command(name: str, *arguments: str | Path, says: str, prepare: Callable[[], object] = lambda: None) -> Contender:
    """`says` is a pattern that the command's output must have."""

    def result(output: str) -> str:
        return says if re.search(says, output) else output[:1000]

    command = [LAKEGATE, *arguments]
    return Contender(name, command, result, says, prepare=prepare, settings=IN_PROJECT, rounds=1, memory_mb=MEMORY_MB)


def merge_table(rows: int, values: dict[str, tuple[str, str]], partitions: str = "") -> list[Contender]:
    """A file, then one that changes every other row. `values` has each further column's type and SQL."""
    kinds = {name: kind for name, (kind, _) in values.items()}
    _contract({"id": "long", "version": "int"} | kinds, MERGE + partitions)
    outputs = ", ".join(f"{value} AS {name}" for name, (_, value) in values.items())
    first, second = (
        _export(f"{n}.csv", f"SELECT i AS id, {n} AS version, {outputs} FROM range(0, {rows}, {n}) AS t(i)")
        for n in (1, 2)
    )
    after_one = home_after("one", [LAKEGATE, "load", "rows", first])
    after_one()
    after_both = partial(_command, prepare=home_after("both", [LAKEGATE, "load", "rows", second]))
    return [
        _command("load", "load", "rows", first, says="1 loaded"),
        _command("second load", "load", "rows", second, "--json", says=f'"updated": {rows // 2}', prepare=after_one),
        after_both("verify", "verify", "rows", says=f"{rows:,} rows in the table"),
        after_both("rebuild", "rebuild", "rows", "--json", says='"loaded"'),
        after_both("undo", "undo", "rows", second.name, "--json", says='"undone"'),
    ]


def same_keys(key: str, more: str = "") -> list[Contender]:
    _contract({"id": "long", "version": "int", "code": "string"}, f"key: [{key}]\n{more}")
    first, same, other = (
        _export(
            f"{n}.csv", f"SELECT i + {start} AS id, {n} AS version, 'customer-' || id AS code FROM range(3000000) t(i)"
        )
        for n, start in enumerate((0, 0, 3_000_000))
    )
    return [
        _command("other keys", "load", "rows", first, other, says="2 loaded"),
        _command("the same keys", "load", "rows", first, same, says="2 loaded" if more else "3,000,000 rows"),
    ]


def bad_dates(rows: int = 2_000_000) -> list[Contender]:
    _contract({"id": "long", "day": "date"})
    file = _export("bad.csv", f"SELECT i AS id, '31/02/' || (1000 + i % 9000) AS day FROM range({rows}) AS t(i)")
    held = home_after("held", ["sh", "-c", '"$@"; [ $? = 3 ]', "-", LAKEGATE, "load", "rows", file])
    why = _command("why --rows", "why", "rows", file.name, "--rows", HOME / "rows.csv", says="", prepare=held)
    return [replace(why, result=lambda _: (HOME / "rows.csv").read_bytes().count(b"\n"), expected=rows + 1)]


def repeated_texts(suffix: str, make: Callable[[Path], object], source: str, note: str = "string") -> list[Contender]:
    """A small file that comes to 1 GB when it is read."""
    _contract({"id": "long", "note": note}, "key: [id]\n", suffix, source)
    make(file := SCRATCH / f"repeats.{suffix}")
    return [_command("load", "load", "rows", file, says=f"loaded +{REPEATS}")]


def _parquet(path: Path) -> None:
    notes = pa.DictionaryArray.from_arrays(pa.array([i % 5 for i in range(REPEATS)], pa.int32()), TEXTS)
    pq.write_table(pa.table({"id": pa.arange(0, REPEATS), "note": notes}), path, store_schema=False)


def _xml(path: Path) -> None:
    path.write_text(f"<a><note>{TEXTS[0]}</note>{''.join(f'<r><id>{i}</id></r>' for i in range(REPEATS))}</a>")


def _workbook(path: Path) -> None:
    """Written by hand, so that its cells surely share their strings."""
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="a" Type="{}/{}" Target="{}"/></Relationships>'.format
    row = '<row r="{0}"><c r="A{0}"{1}><v>{2}</v></c><c r="B{0}" t="s"><v>{3}</v></c></row>'.format
    rows = row(1, ' t="s"', 5, 6) + "".join(row(n, "", n, n % 5) for n in range(2, REPEATS + 2))
    sheets = '<sheets><sheet name="S" r:id="a"/></sheets>'
    strings = "".join(f"<si><t>{text}</t></si>" for text in [*TEXTS, "id", "note"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("_rels/.rels", link(kind, "officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link(kind, "worksheet", "worksheets/sheet1.xml"))
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}">{sheets}</workbook>')
        book.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")


def one_row_loads(count: int = 2_000) -> list[Contender]:
    command = [sys.executable, str(HERE / "one_row_loads.py"), str(count)]
    return [Contender(f"{count:,} loads, all with status 0", command, json.loads, {"0": count}, rounds=1)]


def _text(size: int) -> dict[str, tuple[str, str]]:
    return {"body": ("string", f"repeat(md5(CAST(i + version AS TEXT)), {size // 32})")}


_COLUMNS = {f"c{i}": (("string", "long")[i % 2], f"hash(i, {i}, version) % 100000") for i in range(1000)}

WORKLOADS = {
    "memory/rows-of-10-kb": partial(merge_table, 30_000, _text(10_000)),
    "memory/partitioned": partial(merge_table, 30_000, _text(10_000), "partition_by: ['bucket(50, id)']\n"),
    "memory/rows-of-100-kb": partial(merge_table, 3_000, _text(100_000)),
    "memory/1000-columns": partial(merge_table, 30_000, _COLUMNS),
    "memory/same-keys": partial(same_keys, "id"),
    "memory/same-compound-keys": partial(same_keys, "code, id"),
    "memory/same-keys-merged": partial(same_keys, "id", "mode: merge\n"),
    "memory/bad-dates": bad_dates,
    "memory/repeats-in-parquet": partial(repeated_texts, "parquet", _parquet, "format: parquet"),
    "memory/repeats-in-excel": partial(repeated_texts, "xlsx", _workbook, "format: excel"),
    "memory/repeats-in-xml": partial(
        repeated_texts, "xml", _xml, "format: xml\n  record: r", "{type: string, from: ../note}"
    ),
    "exits/one-row-loads": one_row_loads,
}
