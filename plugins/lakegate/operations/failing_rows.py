"""Writes every row of a delivery that breaks its contract or fails a rule, for the sender to mend."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC

from lakegate import sql
from lakegate.decisions.entries import Entries
from lakegate.engines.duckdb import DuckDB, python_rows
from lakegate.engines.engine import View
from lakegate.errors import UsageError
from lakegate.iceberg.rows import TableRows
from lakegate.ledger.delivery import Delivery
from lakegate.pipeline.evaluate import prepare_rules
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest, Staged
from lakegate.pipeline.stage import add_staged, stage
from lakegate.quality.evaluate import evaluate_rules, failing_rows
from lakegate.quality.parse import ruleset_of
from lakegate.services.local.folder import Folder
from lakegate.services.storage import Storage
from lakegate.staging.faulty_cells import add_faulty_cells
from lakegate.staging.keys import KEY_REPEATED, KEY_TAKEN, repeated_rows

_ROWS_AT_ONCE = 500  # as Python values, rows take many times the memory
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")  # how a cell starts that a spreadsheet would run

# A row's failures are listed by position: its cells, its key, and then the rules from 0 up.
_CELL_POSITION = -2
_KEY_POSITION = -1


def write_failing_rows(feed: Feed, delivery: Delivery, path: Path) -> int:
    """Reads the archived original again, under today's contract. Returns the number of rows written."""
    batch = Manifest(feed=feed.name, contract=feed.contract, arrivals=[delivery.arrival])
    with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch:
        feed = replace(feed, originals=feed.archive, work=Folder(Path(scratch)), engine_name="duckdb")
        state = feed.read()
        # Without partitions, the staged rows are in the order of the sender's file.
        manifest = stage(feed, batch, replace(feed.shape(state), spec=UNPARTITIONED_PARTITION_SPEC), all_columns=True)
        assert manifest.staged
        found, key = manifest.findings[delivery.id], feed.contract.key
        with DuckDB(feed.environment.settings.memory_mb) as engine:
            staged = add_staged(engine, feed, manifest.staged)
            cells = add_faulty_cells(engine, feed.inputs(delivery.arrival), found.problems)
            if not (found.typed or engine.rows(f"SELECT 1 AS n FROM {cells} LIMIT 1")):
                raise UsageError(f"the faults of {delivery.named} are not in single values, so no rows can be listed")
            selects = [f"SELECT source_file, source_row, {_CELL_POSITION} AS position, text FROM {cells}"]
            if not manifest.staged.keys_distinct and not feed.mode.merges_rows:
                selects.append(_failure(repeated_rows(staged.rows, key), _KEY_POSITION, KEY_REPEATED))
            if key and feed.mode.owns_keys and state.total_rows and not delivery.passed:
                taken = _taken_keys(feed, TableRows(engine, state, state.shape), staged.rows, delivery)
                selects.append(_failure(taken, _KEY_POSITION, KEY_TAKEN))
            if found.typed and feed.contract.rules:
                selects += _failed_rules(engine, staged.rows, feed, manifest, delivery)
            failures = engine.add_query("failures", " UNION ALL ".join(selects), keep=True)
            columns = list(feed.contract.columns)
            groups = _row_groups(feed.work / manifest.staged.folder, manifest.staged)
            rows = (row for group in groups for row in _failing(engine, failures, staged.lines, group, columns))
            return _write(path, columns, rows)


def _failure(rows: str, position: int, text: str) -> str:
    return f"SELECT source_file, source_row, {position} AS position, {sql.text(text)} AS text FROM ({rows})"


def _taken_keys(feed: Feed, rows: TableRows, staged: View, delivery: Delivery) -> str:
    """The rows whose key the table has, apart from a version that this one could replace."""
    key, paths = feed.contract.key, [delivery.path, *(part.path for part in delivery.parts)]
    known = rows.state.ledger.with_any(path=paths, business_date={delivery.business_date} - {None})
    rivals = rows.add_ids("rivals", (rival.id for rival in Entries(feed.mode, known).rivals(delivery)))
    staying = f"SELECT * FROM {rows.add_keys_near(staged)} ANTI JOIN {rivals} USING (delivery_id)"
    return f"SELECT * FROM {staged} SEMI JOIN ({staying}) AS staying USING ({sql.names(key)})"


def _failed_rules(engine: DuckDB, staged: View, feed: Feed, manifest: Manifest, delivery: Delivery) -> list[str]:
    # A dynamic rule depends on the history at the time of the load, so its verdict is taken from the ledger.
    passed = {result.rule for result in delivery.findings.rules if result.result == "PASS"}
    ruleset = ruleset_of(feed.contract)
    rules = tuple(rule for rule in ruleset.rules if not (rule.is_dynamic and rule.text in passed))
    ((checks, _),) = prepare_rules(engine, staged, feed, manifest, manifest.arrivals, replace(ruleset, rules=rules))
    evaluations = evaluate_rules(engine, checks, [delivery.id])
    return [
        _failure(rows, i, rule.text)
        for i, rule in enumerate(rules)
        if (rows := failing_rows(rule, checks, evaluations, []))
    ]


def _row_groups(folder: Storage, staged: Staged) -> Iterator[pa.Table]:
    """A row group fits in memory however wide its rows are, since it did when it was written."""
    for file in staged.files:
        with pq.ParquetFile(folder.location(file.key)) as parquet:
            yield from map(parquet.read_row_group, range(parquet.num_row_groups))


def _failing(
    engine: DuckDB, failures: View, lines: View, group: pa.Table, columns: list[str]
) -> Iterator[tuple[Any, ...]]:
    """The lines of the report for one row group.

    The engine sorts only the failures. Their texts are joined here, since it cannot spill joined texts to disk.
    """
    offsets = pa.arange(0, len(group))
    rows = engine.add_rows(
        "row_group", {"source_file": group["source_file"], "source_row": group["source_row"], "nth": offsets}
    )
    batches = engine.stream(f"""
        SELECT r.nth, r.source_file, r.source_row, r.source_row + l.line - l.source_row, f.text
        FROM {failures} AS f JOIN {rows} AS r ON r.source_file = f.source_file AND r.source_row = f.source_row
        ASOF JOIN {lines} AS l ON l.source_file = f.source_file AND l.source_row <= f.source_row
        ORDER BY r.nth, f.position, f.text
    """)
    by_row = groupby(chain.from_iterable(map(python_rows, batches)), key=itemgetter(0, 1, 2, 3))
    failing = ((*row, "; ".join(failure[-1] for failure in of_row)) for row, of_row in by_row)
    values = group.select(columns).combine_chunks().to_batches()[0]
    while chunk := list(islice(failing, _ROWS_AT_ONCE)):
        for row, cells in zip(chunk, python_rows(values.take([row[0] for row in chunk])), strict=True):
            yield row[1:] + cells
    engine.drop_rows(rows)


def _write(path: Path, columns: list[str], rows: Iterator[tuple[Any, ...]]) -> int:
    written = 0
    with _create_atomically(path) as stream:
        file = io.TextIOWrapper(stream, "utf-8-sig", newline="")  # without the mark, Excel misreads UTF-8
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)  # some locales split at an unquoted semicolon
        writer.writerow(["source_file", "source_row", "source_line", "failed_rules", *columns])
        for row in rows:
            writer.writerow([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row])
            written += 1
        file.detach()  # which flushes it, and leaves the stream to be closed by its owner
    return written


def _create_atomically(path: Path) -> AbstractContextManager[BinaryIO]:
    if path.exists() and not path.is_file():  # a pipe or a terminal cannot be replaced
        return path.open("wb")
    return Folder(path.resolve().parent).create(path.resolve().name)
