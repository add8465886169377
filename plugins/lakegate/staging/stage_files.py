"""Stages a batch of files, in one pass over all of them.

A file whose decimal marks or date orders call for other checks gets a second pass, whose rows replace its first ones.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.engines.duckdb import DuckDB
from lakegate.engines.engine import Connection, Engine
from lakegate.engines.parquet import ParquetFile, WriteSpec, read_parquet, write_parquet
from lakegate.findings import Findings
from lakegate.services.storage import Storage
from lakegate.staging.cells import type_batch
from lakegate.staging.checks.column import Checks
from lakegate.staging.checks.conventions import checks_after_seeing, first_checks
from lakegate.staging.inputs import Input, Progress, read_inputs
from lakegate.staging.passes import Pass
from lakegate.staging.rows import RowTyper
from lakegate.staging.tally import Tallies
from lakegate.threads import map_ahead


def stage_files(
    engine: Engine,
    inputs: Sequence[Input],
    write_spec: WriteSpec,
    folder: Storage,
    loaded_at: datetime,
    advance: Progress | None = None,
) -> tuple[list[ParquetFile], dict[str, Findings]]:
    """Writes the inputs' typed rows and LINES_FILE to `folder`, and gives the findings of each delivery.

    The rows of files with faults are written too, so that their keys and rules can be checked in the same run.
    """
    readings = {id(file.reading): file.reading for file in inputs}  # by identity, since they cannot be hashed
    checks_of = {identity: first_checks(reading) for identity, reading in readings.items()}
    checks = {number: checks_of[id(file.reading)] for number, file in enumerate(inputs)}
    first_pass = Pass(inputs, checks, write_spec, folder, loaded_at, engine.memory_mb, RowTyper.of(engine, inputs))
    output = first_pass.run(engine, advance)

    if other_checks := _second_checks(first_pass, output.tallies):
        second_pass = replace(first_pass, checks=other_checks, writes_lines=False)
        output.files = _remove_first_rows(engine, second_pass, output.files)
        again = second_pass.run(engine)
        output.files += again.files
        output.tallies |= again.tallies

    first_pass.typer.finish(output.tallies)
    parts: dict[str, dict[str, Findings]] = defaultdict(dict)
    for number, file in enumerate(inputs):
        parts[file.id][file.path] = output.tallies[number].findings()
    return output.files, {delivery: Findings.of_parts(found) for delivery, found in parts.items()}


def final_checks(engine: DuckDB, file: Input) -> Checks:
    """The checks by which staging judges this file in the end. Finding them takes a pass that writes nothing."""
    checks = first_checks(file.reading)
    tallies = Tallies()
    batches = read_inputs({0: file}, tallies, engine.memory_mb)
    for batch in map_ahead(lambda cells: type_batch(engine.connection, cells, checks), batches):
        tallies.add_checked(batch.tallies)
    return checks_after_seeing(checks, tallies[0].conventions, file.reading.source.format, tallies[0].delimiter)


def _second_checks(first_pass: Pass, tallies: Tallies) -> dict[int, Checks]:
    """By number, the checks of the inputs that need a second pass."""
    found = {}
    decided: dict[Hashable, Checks | None] = {}  # a thousand small files mostly have the same conventions
    shared: dict[Hashable, Checks] = {}  # equal checks are made one object, so that their inputs share batches
    for number, checks in first_pass.checks.items():
        tally, format_ = tallies[number], first_pass.inputs[number].reading.source.format
        case = (id(checks), tally.delimiter, *((name, frozenset(seen)) for name, seen in tally.conventions.items()))
        if case not in decided:
            final = checks_after_seeing(checks, tally.conventions, format_, tally.delimiter)
            decided[case] = None if final == checks else shared.setdefault(tuple(final.items()), final)
        if other_checks := decided[case]:
            found[number] = other_checks
    return found


def _remove_first_rows(engine: Engine, second_pass: Pass, files: Sequence[ParquetFile]) -> list[ParquetFile]:
    """Gives the first pass's files without the rows that the second will write. Shared files are rewritten."""
    inputs, redone = second_pass.inputs, second_pass.checks
    affected = {inputs[number].id for number in redone}
    staying = {file.id for number, file in enumerate(inputs) if number not in redone}
    kept = [file for file in files if affected.isdisjoint(file.deliveries)]
    stale = [file for file in files if not affected.isdisjoint(file.deliveries)]
    shared = [file for file in stale if not staying.isdisjoint(file.deliveries)]
    for written in engine.run([partial(_rewrite, second_pass, share) for share in engine.shares(shared)]):
        kept += written
    for file in stale:
        second_pass.folder.remove(file.key)
    return kept


def _rewrite(second_pass: Pass, files: Sequence[ParquetFile], connection: Connection) -> list[ParquetFile]:
    redone = [second_pass.inputs[number] for number in second_pass.checks]
    names = pa.array([f"{file.id}/{file.path}" for file in redone])

    def other_rows() -> Iterator[pa.Table]:
        for file in files:
            for rows in read_parquet(second_pass.folder, file.key):
                origins = pc.binary_join_element_wise(rows["delivery_id"], rows["source_file"], "/")
                yield pa.table(rows.filter(pc.invert(pc.is_in(origins, names))))

    return write_parquet(other_rows(), second_pass.write_spec, second_pass.folder, second_pass.memory_mb)
