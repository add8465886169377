"""One pass over some inputs: read, check, cast and write typed Parquet, in the engine's tasks.

Each task streams a share of the inputs. DuckDB has a single task. A file cannot be shared out, since only a reader
that starts at the top knows where a record begins. So on a distributed engine a task checks and writes only the start
of its share, and leaves the rest as pieces of text. A second round of tasks takes those, on every core.
"""

import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.engines.engine import Connection, Engine
from lakegate.engines.parquet import ParquetFile, WriteSpec, gather, write_parquet
from lakegate.readers.batch import ROW
from lakegate.services.storage import Storage
from lakegate.staging.cells import TypedBatch
from lakegate.staging.checks.column import Checks
from lakegate.staging.inputs import FILE, Input, Progress, read_inputs
from lakegate.staging.lines import join_lines, writing_lines
from lakegate.staging.rows import RowTyper
from lakegate.staging.tally import Tallies
from lakegate.threads import map_ahead

PIECES_IN_MEMORY = 8  # a piece is this fraction of a task's memory


@dataclass
class Output:
    """What a task, or a whole pass, has written and found."""

    files: list[ParquetFile] = field(default_factory=list)
    tallies: Tallies = field(default_factory=Tallies)
    pieces: list[str] = field(default_factory=list)  # the keys of the text that is left to check


@dataclass(frozen=True)
class Pass:
    """It can be pickled, since its methods are the tasks."""

    inputs: Sequence[Input]  # the whole batch. An input's number is its position here
    checks: Mapping[int, Checks]  # by number, for the inputs that this pass reads
    write_spec: WriteSpec
    folder: Storage
    loaded_at: datetime
    memory_mb: int
    typer: RowTyper
    writes_lines: bool = True

    def run(self, engine: Engine, advance: Progress | None = None) -> Output:
        numbers = list(self.checks)
        if not engine.distributed:
            return engine.run([partial(self._stage_share, numbers, self.folder, math.inf, advance)])[0]
        try:
            output = self._run_in_rounds(engine, engine.shares(numbers))
        finally:
            self._scratch.clear()
        if advance:
            advance(sum(tally.bytes_read for tally in output.tallies.values()))
        return output

    def _run_in_rounds(self, engine: Engine, shares: Sequence[Sequence[int]]) -> Output:
        output = Output()
        piece_bytes = (self.memory_mb << 20) // PIECES_IN_MEMORY
        line_folders = [self._scratch / str(share[0]) for share in shares]
        tasks = [
            partial(self._stage_share, share, line_folder, piece_bytes, None)
            for share, line_folder in zip(shares, line_folders, strict=True)
        ]
        for staged in engine.run(tasks):
            output.files += staged.files
            output.tallies |= staged.tallies
            output.pieces += staged.pieces

        tasks = [partial(self._stage_piece, key) for key in output.pieces]
        if self.writes_lines:
            tasks.append(partial(self._join_lines, line_folders))
        for staged in engine.run(tasks):
            output.files += staged.files
            output.tallies.add_checked(staged.tallies)
        return output

    def _stage_share(
        self,
        share: Sequence[int],
        line_folder: Storage,
        piece_bytes: float,
        advance: Progress | None,
        connection: Connection,
    ) -> Output:
        tallies = Tallies()
        batches = self._read(share, tallies, advance)
        if self.writes_lines:
            batches = writing_lines(batches, line_folder, self._ids, self._paths)
        checked = self._check_and_write(_first_bytes(batches, piece_bytes), connection)
        pieces = list(self._write_pieces(batches, piece_bytes))
        tallies.add_checked(checked.tallies)
        return Output(checked.files, tallies, pieces)

    def _stage_piece(self, key: str, connection: Connection) -> Output:
        with self._scratch.open(key) as stream:
            return self._check_and_write(map(pa.table, pa.ipc.open_stream(stream)), connection)

    def _join_lines(self, line_folders: Sequence[Storage], connection: Connection) -> Output:
        join_lines(line_folders, self.folder)
        return Output()

    def _read(self, share: Sequence[int], tallies: Tallies, advance: Progress | None) -> Iterator[pa.Table]:
        """Inputs share a batch only if they have the very same reading and checks."""
        groups: dict[tuple[int, int], dict[int, Input]] = defaultdict(dict)
        for number in share:
            file = self.inputs[number]
            groups[id(file.reading), id(self.checks[number])][number] = file  # neither can be hashed
        for group in groups.values():
            yield from read_inputs(group, tallies, self.memory_mb, advance)

    def _check_and_write(self, batches: Iterable[pa.Table], connection: Connection) -> Output:
        tallies = Tallies()

        def check(cells: pa.Table) -> TypedBatch:
            return self.typer.typed(connection, cells, self.checks[cells[FILE][0].as_py()])[0]

        def rows_of(batch: TypedBatch) -> pa.Table:
            tallies.add_checked(batch.tallies)
            files = batch.cells[FILE]
            lineage = {
                "source_file": _take(self._paths, files),
                "source_row": batch.cells[ROW],
                "delivery_id": _take(self._ids, files),
                "loaded_at": pa.repeat(pa.scalar(self.loaded_at, pa.timestamp("us", "UTC")), len(files)),
            }
            return pa.table(batch.values | lineage).select(self.write_spec.schema.names)  # layouts differ in the rest

        rows = map(rows_of, map_ahead(check, batches))
        return Output(write_parquet(rows, self.write_spec, self.folder, self.memory_mb), tallies)

    def _write_pieces(self, batches: Iterable[pa.Table], piece_bytes: float) -> Iterator[str]:
        """Each batch is stored as one chunk, so that it is read back as one batch."""
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        for schema, similar in groupby(batches, lambda cells: cells.schema):
            for piece in gather((cells.combine_chunks() for cells in similar), piece_bytes):
                key = uuid.uuid4().hex  # a new one each time, since Spark may run a task twice
                with self._scratch.create(key) as stream, pa.ipc.new_stream(stream, schema, options=options) as writer:
                    writer.write_table(piece)
                yield key

    @property
    def _scratch(self) -> Storage:
        return self.folder / "scratch"

    @cached_property
    def _ids(self) -> pa.Array:
        return pa.array([file.id for file in self.inputs], pa.string())

    @cached_property
    def _paths(self) -> pa.Array:
        return pa.array([file.path for file in self.inputs], pa.string())


def _first_bytes(tables: Iterator[pa.Table], size: float) -> Iterator[pa.Table]:
    """Takes tables until they reach `size` bytes, and leaves the others in the iterator."""
    for table in tables:
        size -= table.get_total_buffer_size()
        yield table
        if size <= 0:
            return


def _take(texts: pa.Array, positions: pa.ChunkedArray) -> pa.Array:
    """Most batches are of one file, and repeating a text is quicker than taking it."""
    first, last = pc.min_max(positions).as_py().values()
    return pa.repeat(texts[first], len(positions)) if first == last else texts.take(positions)
