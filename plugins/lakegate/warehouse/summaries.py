"""Refreshes a summary: its SELECT becomes the whole of its Iceberg table, in one commit."""

import re
import uuid

import pyarrow as pa

from lakegate.contract.types import ColumnType
from lakegate.engines.parquet import write_parquet
from lakegate.errors import UsageError
from lakegate.findings import Record
from lakegate.project import Project
from lakegate.table.commit import CommitUnsettled, commit, create_table, find_table, until_settled
from lakegate.table.data_files import upload
from lakegate.table.shape import Wanted, fit
from lakegate.warehouse.local import Snapshots, select
from lakegate.warehouse.statements import Statement

MARKER = "lakegate.summary"


class Refreshed(Record):
    rows: int
    snapshots: Snapshots  # the summary and its sources at the moment when they agreed


def refresh(project: Project, summary: Statement) -> Refreshed:
    """Readers see the old rows or the new ones, never none."""
    environment, name = project.environment, summary.writes
    assert name
    work = environment.work / f".summaries/{uuid.uuid4().hex}"

    def attempt() -> Refreshed:
        # Read before the sources, so that a slow refresh over older rows cannot commit over a newer one.
        table = find_table(environment.catalog(), name)
        if table and MARKER not in table.properties:
            raise UsageError(f"{summary.path}: {name} exists and is not a summary. Give the file another name")
        with select(project, summary, {}) as (rows, sources):
            columns = _columns(summary, rows.schema)
            metadata, own = (table.metadata, table.schema().column_names) if table else (None, [])
            shape = fit(columns, (), metadata, own=own, empty=True)
            tables = (pa.Table.from_batches([batch]).rename_columns([c.name for c in columns]) for batch in rows)
            files = write_parquet(tables, shape.layout, work, environment.settings.memory_mb)
        if table is None:  # only now, so that a SELECT that fails leaves no empty table behind
            catalog = environment.catalog(create=True)
            create_table(catalog, name, shape, {MARKER: "true"})
            table = catalog.load_table(name)
            if table.snapshots() or table.schema() != shape.schema:
                raise CommitUnsettled(f"someone else created {name} first")
        old = [task.file for task in table.scan().plan_files()]
        snapshot = commit(table, shape, upload(table, shape, work, files), {MARKER: "true"}, removed=old)
        return Refreshed(rows=sum(file.rows for file in files), snapshots=sources | {name: snapshot})

    try:
        return until_settled(attempt)
    finally:
        work.clear()


def _columns(summary: Statement, schema: pa.Schema) -> list[Wanted]:
    names = [name.lower() for name in schema.names]  # as Redshift folds them
    for name in names:
        if not re.fullmatch(r"\w+", name) or names.count(name) > 1:
            raise UsageError(f"{summary.path}: give the column '{name}' a plain name of its own, with AS")
    return [Wanted(name, _column_type(summary, field)) for name, field in zip(names, schema, strict=True)]


def _column_type(summary: Statement, field: pa.Field) -> ColumnType:
    kind = field.type
    if pa.types.is_decimal(kind):
        return ColumnType("decimal", kind.precision, kind.scale)
    if pa.types.is_timestamp(kind):
        return ColumnType("timestamptz" if kind.tz else "timestamp")
    if pa.types.is_integer(kind):
        return ColumnType("int" if kind.bit_width <= 32 else "long")
    plain = {"string": "string", "bool": "boolean", "float": "double", "double": "double", "date32[day]": "date"}
    if str(kind) not in plain:
        raise UsageError(f"{summary.path}: the column '{field.name}' is {kind}. Cast it to a type that contracts have")
    return ColumnType(plain[str(kind)])
