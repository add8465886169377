"""Works out a batch's derived columns, and checks each result like a cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from lakegate.engines.engine import Connection
from lakegate.findings import MAX_SAMPLES, Problem, excerpt
from lakegate.problems import Code
from lakegate.staging.arrow_casts import arrow_type, cast_plain
from lakegate.staging.cells import TypedBatch, by_file, judge, samples_of
from lakegate.staging.checks.column import fault_codes
from lakegate.staging.derived.compile import DOUBLE_DIGITS, Derivation, cause_of, fix_settings
from lakegate.staging.derived.syntax import ROWS
from lakegate.threads import stop_if_interrupted

MAX_CAUSES = 5  # of a file's failing rows in a batch. DuckDB tells one cause a query
MAX_SEARCHED = 100  # rows of a batch that fail in a way which TRY does not catch. Each takes several queries

_OUTAGES = (duckdb.OutOfMemoryException, duckdb.InterruptException, duckdb.IOException, duckdb.FatalException)
_FAILED = "its `sql` fails"
_GIVEN_UP = "was not worked out, since its `sql` failed in too many rows before"
_NOT_FINITE = "its `sql` gives infinity or NaN"
_IMPRECISE = f"its `sql` gives a double, which is not exact past {DOUBLE_DIGITS} digits: round it, or use decimals"
# A cell's own advice is about options that a derived column does not have.
_ADVICE = {
    Code.AMBIGUOUS_NUMBER: "has two readings, since its mark may separate thousands or decimals: cast it in `sql`, "
    "where a point is the decimal mark",
    Code.AMBIGUOUS_DATE: "has more than one reading as a date: use strptime() in `sql`",
}


@dataclass(frozen=True)
class Failure:
    """The rows of a batch in which one derived column has one problem."""

    derivation: Derivation
    code: Code
    message: str
    positions: pa.Array
    shown: pa.Array  # for every row of the batch: the result, or the values that it was to come from
    loses_value: bool = True


def derive(connection: Connection, batch: TypedBatch, derivations: Sequence[Derivation]) -> list[Failure]:
    """Adds the columns to the batch. A row that has a problem in a column that they read gets no other."""
    if not derivations:
        return []
    with connection.cursor() as cursor:
        fix_settings(cursor, derivations[0].timezone)
        return [failure for derivation in derivations for failure in _derive(cursor, batch, derivation)]


def tally_failures(connection: Connection, batch: TypedBatch, failures: list[Failure], key: tuple[str, ...]) -> None:
    for failure in failures:
        name = failure.derivation.name
        rows = batch.cells.append_column(name, failure.shown)
        with connection.cursor() as cursor:
            fix_settings(cursor, failure.derivation.timezone)
            causes = _Causes(cursor, batch, failure.derivation)
            for number, positions in by_file(rows, failure.positions):
                message, samples = failure.message, samples_of(rows, positions[:MAX_SAMPLES], name, key)
                if message == _FAILED:
                    notes = [causes.of(position) for position in positions[:MAX_CAUSES].to_pylist()]
                    samples[: len(notes)] = [s.copy_with(note=note) for s, note in zip(samples, notes, strict=False)]
                    message += f", first with {_kind_of_cause(notes[0])}"
                problem = Problem(
                    code=failure.code, column=name, message=message, count=len(positions), samples=samples
                )
                batch.tallies[number].add_problems([problem])


def _derive(cursor: Connection, batch: TypedBatch, derivation: Derivation) -> Iterator[Failure]:
    inputs = _inputs(batch, derivation)
    nowhere = pa.repeat(False, len(inputs))
    flaws = {name: batch.flawed[name] for name in derivation.reads if name in batch.flawed}
    excused = reduce(pc.or_, flaws.values(), nowhere)
    unknown = reduce(
        pc.or_, (pc.and_(flawed, pc.is_null(batch.values[name])) for name, flawed in flaws.items()), nowhere
    )

    cells, faults = _evaluate(cursor, derivation, inputs)
    if unknown.true_count:  # coalesce(amount, 0) must not stand in for an amount that could not be read
        cells = pc.if_else(unknown, pa.scalar(None, pa.string()), cells)
    failures = [Failure(derivation, Code.EXPRESSION_FAILED, text, rows, _described(inputs)) for text, rows in faults]
    failures += _doubtful_doubles(derivation, cells)
    refused = _mask(failures, len(cells))
    if refused.true_count:
        cells = pc.if_else(refused, pa.scalar(None, pa.string()), cells)
    values, remarks = _check(cursor, derivation, cells, refused)
    failures += remarks

    batch.values[derivation.name] = values
    if failures or flaws:
        batch.flawed[derivation.name] = pc.or_(excused, _mask(failures, len(cells)))
    for failure in failures:
        if failure.loses_value:
            for number, _ in by_file(batch.cells, _without(failure.positions, unknown)):
                batch.tallies[number].typed = False
        if len(positions := _without(failure.positions, excused)):
            yield Failure(derivation, failure.code, failure.message, positions, failure.shown)


def _inputs(batch: TypedBatch, derivation: Derivation) -> pa.Table:
    """A constant, too, needs a row for each of its values."""
    return pa.table({name: batch.values[name] for name in derivation.reads} or {"#": pa.nulls(len(batch.cells))})


def _select(cursor: Connection, query: str, rows: pa.Table) -> pa.Table:
    cursor.register(ROWS.strip('"'), rows)
    return cursor.sql(query).to_arrow_table().combine_chunks()


def _evaluate(
    cursor: Connection, derivation: Derivation, rows: pa.Table
) -> tuple[pa.Array, list[tuple[str, pa.Array]]]:
    """The results as text, and the positions of the rows that have none, by what they are told.

    TRY catches most errors. For the others, such as an unknown time zone, the rows are halved until one is left.
    """
    query, pending = derivation.query(trying=True), [rows]
    cells, faults, searched = [], [], 0
    while pending:
        stop_if_interrupted()
        part, fault = pending.pop(), _GIVEN_UP
        try:
            if searched < MAX_SEARCHED:
                found = _select(cursor, query, part)
                cells.append(found["cell"].chunk(0))
                faults.append(pc.if_else(found["failed"].chunk(0), _FAILED, pa.scalar(None, pa.string())))
                continue
        except _OUTAGES:
            raise
        except duckdb.Error:
            if len(part) > 1:
                pending += [part.slice(len(part) // 2), part.slice(0, len(part) // 2)]
                continue
            searched, fault = searched + 1, _FAILED
        cells.append(pa.nulls(len(part), pa.string()))
        faults.append(pa.repeat(fault, len(part)))
    told = pa.concat_arrays(faults)
    messages = pc.unique(told).drop_null().to_pylist()
    return pa.concat_arrays(cells), [(message, pc.indices_nonzero(pc.equal(told, message))) for message in messages]


def _doubtful_doubles(derivation: Derivation, cells: pa.Array) -> Iterator[Failure]:
    if derivation.result != "double":
        return
    doubts = [(Code.OUT_OF_RANGE, _NOT_FINITE, "inf|nan")]
    if derivation.may_be_imprecise:
        digits = rf"[1-9](\.?\d){{{DOUBLE_DIGITS - 1}}}(\.?0)*\.?[1-9]|\d{{{DOUBLE_DIGITS + 1}}}\.|e\+"
        doubts.append((Code.LOST_DIGITS, _IMPRECISE, digits))
    for code, message, pattern in doubts:
        if len(positions := pc.indices_nonzero(pc.match_substring_regex(cells, pattern))):
            yield Failure(derivation, code, message, positions, cells)


def _check(
    cursor: Connection, derivation: Derivation, cells: pa.Array, refused: pa.Array
) -> tuple[pa.Array, list[Failure]]:
    """The `refused` rows have their problem already, so they are not also empty."""
    check = derivation.check
    if (values := cast_plain(cells, check)) is not None:
        return values, []
    judgement, failures = judge(cursor, cells, check), []
    for output, message, positions in judgement.remarks():
        if output != "convention":
            code = fault_codes(check)[message]
            is_as_a_cell = code is Code.AMBIGUOUS_NUMBER and derivation.has_files_mark
            told = message if is_as_a_cell else _ADVICE.get(code, message)
            failures.append(Failure(derivation, code, told, _without(positions, refused), cells, output == "fault"))
    return judgement.values.cast(arrow_type(check.type)), failures


def _without(positions: pa.Array, mask: pa.Array) -> pa.Array:
    return positions.filter(pc.invert(mask.take(positions)))


def _mask(failures: Sequence[Failure], size: int) -> pa.Array:
    if not failures:
        return pa.repeat(False, size)
    positions = pa.concat_arrays([failure.positions for failure in failures]).cast(pa.int64())
    return pc.is_in(pa.arange(0, size), positions)


def _described(inputs: pa.Table) -> pa.Array:
    """Each row as `qty=3, price=1.50`."""
    texts = (pc.fill_null(column.combine_chunks().cast(pa.string()), "") for column in inputs.columns)
    pairs = [
        pc.binary_join_element_wise(name, text, "=") for name, text in zip(inputs.column_names, texts, strict=True)
    ]
    return pc.binary_join_element_wise(*pairs, ", ")


@dataclass
class _Causes:
    """What DuckDB says of single rows."""

    cursor: Connection
    batch: TypedBatch
    derivation: Derivation
    known: dict[tuple[object, ...], str] = field(default_factory=dict)  # by the row's values

    def of(self, position: int) -> str:
        row = _inputs(self.batch, self.derivation).slice(position, 1)
        values = tuple(column.cast(pa.string())[0].as_py() for column in row.columns)
        if values not in self.known:
            self.known[values] = ""
            try:
                _select(self.cursor, self.derivation.query(), row)
            except _OUTAGES:
                raise
            except duckdb.Error as error:
                self.known[values] = excerpt(cause_of(error)) or ""
        return self.known[values]


def _kind_of_cause(cause: str) -> str:
    """Problems with one message are merged, so a message must not quote a row."""
    text = cause.lower()
    if text == "division by zero":
        return "a division by zero"
    if text.startswith("overflow") and "int128" in text:
        return "an overflow of exact arithmetic. If 15 digits will do, cast an operand to DOUBLE"
    if text.startswith("overflow") or "out of range" in text:
        return "an overflow, or a value out of range"
    if text.startswith(("could not", "invalid")):
        return "a value that cannot be converted"
    return "a value that it does not take"
