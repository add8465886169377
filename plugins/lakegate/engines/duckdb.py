"""A DuckDB session that stays inside its memory budget and never uses the network."""

import glob
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

from lakegate import sql
from lakegate.engines import parquet
from lakegate.engines.engine import FIELD_ID, ORIGIN, Engine, RowFile, Task, View, field_id
from lakegate.engines.parquet import ParquetFile, WriteSpec
from lakegate.errors import LakegateError
from lakegate.services.storage import Storage
from lakegate.threads import WORKERS, Result, map_ahead, on_interrupt, stop_if_interrupted

MAX_BITS = 100_000_000  # in the bit string that finds repeated ids: 12 MB for each thread
READ_AHEAD = 4  # reading row groups ahead is allowed the memory of this many threads
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_OUTAGES = {"IO Error": duckdb.IOException, "Out of Memory": duckdb.OutOfMemoryException}


class TableName(str):
    """`namespace.table`, as a user's own SQL spells it. A view that is added under it gets exactly that name."""


class DuckDB(Engine):
    distributed = False

    def __init__(self, memory_mb: int) -> None:
        self.memory_mb = memory_mb
        self._scratch = tempfile.TemporaryDirectory(prefix="lakegate-")
        self._paths: set[str] = set()  # of the views' files
        self._confined = False
        self._numbers = itertools.count(1)
        self._threads = max(1, min(WORKERS, memory_mb // 200))
        self._interrupts = ExitStack()
        self.connection = duckdb.connect(
            config={
                # Past its share DuckDB spills to disk.
                "memory_limit": f"{max(128, (memory_mb - parquet.BASE_MB) * 2 // 3)}MB",
                "temp_directory": str(Path(self._scratch.name, "spill")),
                "threads": self._threads,
                **OFFLINE,
            }
        )
        self.connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")

    def __enter__(self) -> Self:
        self._interrupts.enter_context(on_interrupt(self.connection.interrupt))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._interrupts.close()
        self.connection.close()
        self._scratch.cleanup()
        if isinstance(error, duckdb.OutOfMemoryException):  # its own advice is about settings that a user cannot reach
            raise LakegateError(
                f"{str(error).splitlines()[0]}. This needs more memory than `memory_mb: {self.memory_mb}` allows. "
                "Raise that in the environment's file, and give the worker at least as much"
            ) from error
        if isinstance(error, duckdb.OperationalError):  # a lost file, a full disk
            raise LakegateError(str(error)) from error

    def run(self, tasks: Sequence[Task[Result]]) -> list[Result]:
        return [task(self.connection) for task in tasks]

    def add_files(self, name: str, files: Sequence[RowFile], schema: pa.Schema, *, origin: bool = False) -> View:
        paths = list(map_ahead(lambda file: self._local_path(file, schema), files, 2 * WORKERS))
        types = self.types(schema)
        if paths:
            columns, source = _parquet_scan(paths, schema, types)
            self._paths.update(paths)
            self._limit_threads(paths, len(schema))
        else:
            columns = [f"CAST(NULL AS {kind})" for kind in types]
            source = "(SELECT 0 AS file_index) WHERE FALSE"
        outputs = [f"{column} AS {sql.name(name)}" for column, name in zip(columns, schema.names, strict=True)]
        if origin:
            outputs.append(f"CAST(file_index AS INTEGER) AS {sql.name(ORIGIN)}")
        view = self.new_view(name)
        self.connection.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT {', '.join(outputs)} FROM {source}")
        return view

    def types(self, schema: pa.Schema) -> Sequence[object]:
        return self.connection.from_arrow(schema.empty_table()).types

    def new_view(self, name: str) -> View:
        if not isinstance(name, TableName):
            return View(f"{name}_{next(self._numbers)}")
        namespace, _, table = name.partition(".")
        self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {sql.name(namespace)}")
        return View(table, namespace)

    def _limit_threads(self, paths: Sequence[str], columns: int) -> None:
        """Each thread has buffers for every column and a few copies of 2,048 rows, and DuckDB cannot spill those."""
        width = parquet.row_bytes([pq.read_metadata(max(paths, key=os.path.getsize))])
        room = (self.memory_mb << 20) // max(columns << 20, 8 * 2048 * width)  # for this many threads
        self._threads = max(1, min(self._threads, room))
        self.connection.execute(f"SET threads = {self._threads}")
        if room < WORKERS + READ_AHEAD:
            self.connection.execute("SET read_ahead_depth = 0")

    def add_query(self, name: str, query: str | exp.Query, *, keep: bool = False) -> View:
        tree = sql.query(query) if isinstance(query, str) else query  # a user's SQL comes as a tree
        view = self.new_view(name)
        self.connection.execute(f"CREATE {'TABLE' if keep else 'VIEW'} {view} AS {tree.sql('duckdb')}")
        return view

    def add_rows(self, name: str, columns: Mapping[str, Sequence[object] | pa.Array]) -> View:
        view = self.new_view(name)
        self.connection.register(view.name, pa.table(columns))
        return view

    def drop_rows(self, view: View) -> None:
        """Frees the rows that `add_rows` was given. Otherwise they are kept until the session ends."""
        self.connection.unregister(view.name)

    def has_repeats(self, view: View | str, key: Sequence[str]) -> bool:
        # Ids mostly lie close together, and a bit for each takes a tenth of the time and memory of a hash table.
        column = sql.name(key[0])
        if len(key) == 1 and str(self.connection.sql(f"SELECT {column} FROM {view}").types[0]) in ("INTEGER", "BIGINT"):
            extent = f"SELECT min({column}), max({column}), count({column}) FROM {view}"
            ((low, high, count),) = self.connection.sql(extent).fetchall()
            if count and high - low < min(64 * count, MAX_BITS):
                bits = f"bitstring_agg(CAST({column} AS BIGINT), '{low}'::BIGINT, '{high}'::BIGINT)"
                distinct = f"SELECT bit_count({bits}) FROM {view}"
                return bool(self.connection.sql(distinct).fetchall()[0][0] < count)
        # Hashes take less room than texts. Only one that repeats is checked against its keys.
        hashed = f'SELECT {sql.names(key)}, hash({sql.names(key)}) AS "#hash" FROM {view} WHERE {sql.whole(key)}'
        repeated = f'SELECT "#hash" FROM ({hashed}) GROUP BY "#hash" HAVING count(*) > 1 LIMIT 1'
        suspects = self.connection.sql(repeated).fetchall()
        if not suspects:
            return False
        same_hash = f"({hashed} AND hash({sql.names(key)}) = {suspects[0][0]}) AS same_hash"
        return super().has_repeats(same_hash, key) or super().has_repeats(view, key)

    def write(self, query: str, write_spec: WriteSpec, folder: Storage) -> list[ParquetFile]:
        # Left to choose, DuckDB may hold a join's left side in memory: it assumes that all texts are short.
        self.connection.execute("SET disabled_optimizers = 'build_side_probe_side'")
        tables = map(pa.table, self.stream(sql.query(query).sql("duckdb")))
        memory_mb = self.memory_mb * 2 // 3  # DuckDB may be using all its share
        files = parquet.write_parquet(tables, write_spec, folder, memory_mb)
        self.connection.execute("RESET disabled_optimizers")
        return files

    def _local_path(self, file: RowFile, schema: pa.Schema) -> str:
        if file.read:
            return self._spool((batch.cast(schema) for batch in file.read()), schema)
        path = file.location.removeprefix("file://")
        if path.startswith("/") and not self._confined:
            return path
        # DuckDB's wheel cannot reach S3. Only the wanted columns are fetched.
        with file.open() as stream:
            stored = parquet.open_parquet(stream)
            identity = field_id if field_id(schema[0]) else attrgetter("name")
            wanted = set(map(identity, schema))
            kept = [field for field in stored.schema_arrow if identity(field) in wanted]
            kept = pa.schema(kept or [stored.schema_arrow[0]])
            return self._spool(parquet.read_batches(stored, kept.names), kept)

    def _spool(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> str:
        """Keeps rows in a Parquet file for as long as the session lasts."""
        with tempfile.NamedTemporaryFile(dir=self._scratch.name, suffix=".parquet", delete=False) as file:
            path = file.name
        with pq.ParquetWriter(path, schema, store_decimal_as_integer=True, use_dictionary=False) as writer:
            for table in parquet.gather(map(pa.table, batches), parquet.BATCH_BYTES):
                stop_if_interrupted()
                writer.write_table(table)
        return path

    def confine(self) -> None:
        """From here on, SQL can read the views and no other file. The files of later views are copied."""
        if not self._confined:
            self.connection.execute("SET allowed_paths = ?", [[*self._paths, *map(glob.escape, self._paths)]])
            self.connection.execute(
                "SET allowed_directories = ?", [[self._scratch.name, glob.escape(self._scratch.name)]]
            )
            self.connection.execute("SET enable_external_access = false")
            self._confined = True

    def seal(self) -> None:
        """Call it before running a user's SQL."""
        self.confine()
        self.connection.execute("SET lock_configuration = true")

    def stream(self, text: str, batch_rows: int | None = None) -> pa.RecordBatchReader:
        """Runs DuckDB's SQL as it is written. By default, the batches are small however wide the rows are."""
        batch_rows = batch_rows or parquet.rows_in_a_batch(map(pq.read_metadata, self._paths))
        stop_if_interrupted()
        relation = self.connection.sql(text)
        # DuckDB sums whole numbers in 128 bits, which Arrow would hand on as decimals. Redshift and Athena give longs.
        if "HUGEINT" in map(str, relation.types):
            relation = relation.project(
                ", ".join(
                    (f"CAST(#{i} AS BIGINT)" if str(kind) == "HUGEINT" else f"#{i}") + f" AS {sql.name(name)}"
                    for i, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
                )
            )
        reader = relation.to_arrow_reader(batch_rows)
        return pa.RecordBatchReader.from_batches(reader.schema, _with_own_errors(reader))

    def rows(self, query: str) -> list[dict[str, Any]]:
        batches = self.stream(sql.query(query).sql("duckdb"), parquet.MAX_BATCH_ROWS)
        rows: list[dict[str, Any]] = batches.read_all().to_pylist()
        return rows


def _parquet_scan(paths: Sequence[str], schema: pa.Schema, types: Sequence[object]) -> tuple[list[str], str]:
    """The SQL for each column of `schema`, and for the files that they are selected from."""
    scan = f"read_parquet([{sql.texts(map(glob.escape, paths))}], hive_partitioning = false"
    if not field_id(schema[0]):
        return [sql.name(name) for name in schema.names], f"{scan})"
    # The columns are read under other names, since one of a table's may be called file_index.
    by_id = (
        f"{int(field.metadata[FIELD_ID])}: {{name: '#{i}', type: {sql.text(str(kind))}, default_value: NULL}}"
        for i, (field, kind) in enumerate(zip(schema, types, strict=True))
    )
    return [f'"#{i}"' for i in range(len(schema))], f"{scan}, schema = MAP {{{', '.join(by_id)}}})"


def python_rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_python_values, batch.columns), strict=True)


def _python_values(column: pa.Array) -> list[Any]:
    """A user's SQL can give times that Python has no value for, such as the year 10000. Those come as text."""
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):
        return list(column.cast(pa.string()).to_pylist())


def _with_own_errors(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Arrow turns whatever DuckDB raises after the first batch into an OSError."""
    try:
        yield from reader
    except OSError as error:
        stop_if_interrupted()  # an interrupt must not be taken for a fault in the data
        kind = next((kind for name, kind in _OUTAGES.items() if name in str(error)), duckdb.DataError)
        raise kind(str(error)) from None
