"""Finds every cell of a delivery that breaks its column's contract. A pass keeps only the first few."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.engines.duckdb import DuckDB
from lakegate.engines.engine import RowFile, View
from lakegate.findings import MAX_VALUE_LENGTH, Problem
from lakegate.problems import Code
from lakegate.readers.batch import ROW
from lakegate.staging.cells import by_spelling, judge
from lakegate.staging.checks.column import fault_codes
from lakegate.staging.inputs import Input, read_inputs
from lakegate.staging.rows import RowTyper
from lakegate.staging.stage_files import final_checks
from lakegate.staging.tally import Tallies

_SCHEMA = pa.schema([("source_file", pa.string()), ("source_row", pa.int64()), ("text", pa.string())])


def add_faulty_cells(engine: DuckDB, parts: Sequence[Input], problems: Sequence[Problem]) -> View:
    """Has a row for each value with one of the problems. Its text gives the value, which the typed row has lost."""
    codes = defaultdict(list)
    for problem in problems:
        if problem.column and any(problem.column in file.reading.declared for file in parts):
            codes[problem.column].append(problem.code)
    files = [RowFile(file.path, file.open, partial(_faulty_cells, engine, file, codes)) for file in parts]
    return engine.add_files("faulty_cells", files if codes else [], _SCHEMA)


def _faulty_cells(engine: DuckDB, file: Input, codes: Mapping[str, Sequence[Code]]) -> Iterator[pa.RecordBatch]:
    checks, typer = final_checks(engine, file), RowTyper.of(engine, [file])
    has_derived_faults = any(derivation.name in codes for derivation in typer.derivations[0])
    for cells in read_inputs({0: file}, Tallies(), engine.memory_mb):
        for name in filter(checks.get, codes):
            for rows, check in by_spelling(cells, name, checks[name]):
                column = rows[name].combine_chunks()
                for _, message, positions in judge(engine.connection, column, check).remarks():
                    if fault_codes(check).get(message) in codes[name]:
                        yield _listed(file, rows[ROW].take(positions), name, message, column.take(positions))
        for of_path, message in typer.paths.problems(0):
            yield _listed(file, cells[ROW], of_path or "", message, pa.nulls(len(cells), pa.string()))
        for failure in typer.typed(engine.connection, cells, checks)[1] if has_derived_faults else ():
            name, positions = failure.derivation.name, failure.positions
            if failure.code in codes.get(name, ()):
                yield _listed(file, cells[ROW].take(positions), name, failure.message, failure.shown.take(positions))


def _listed(file: Input, rows: pa.ChunkedArray, name: str, message: str, values: pa.Array) -> pa.RecordBatch:
    shown = pc.utf8_slice_codeunits(values, 0, MAX_VALUE_LENGTH)
    texts = pc.binary_join_element_wise(name, message, shown, ": ", null_handling="skip")
    return pa.record_batch([pa.repeat(file.path, len(rows)), rows.combine_chunks(), texts], schema=_SCHEMA)
