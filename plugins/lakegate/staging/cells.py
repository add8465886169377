"""Checks and casts a batch of text columns: by a fast path where one applies, and otherwise by the checks' SQL."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakegate import sql
from lakegate.engines.engine import Connection
from lakegate.findings import MAX_SAMPLES, Problem, Sample, excerpt
from lakegate.readers.batch import LINE, ROW, stored
from lakegate.staging.arrow_casts import arrow_type, cast_plain, plain_conventions
from lakegate.staging.checks.column import Checks, ColumnCheck, column_query, fault_codes
from lakegate.staging.checks.steps import Convention
from lakegate.staging.digit_patterns import groups
from lakegate.staging.inputs import FILE
from lakegate.staging.tally import Tallies

_FIRST_ROWS = 20  # of a file, which nearly always show its decimal mark


@dataclass
class TypedBatch:
    """A batch's typed columns, null where a cell has a fault, and what was found in each of its files."""

    cells: pa.Table
    values: dict[str, pa.Array] = field(default_factory=dict)
    tallies: Tallies = field(default_factory=Tallies)
    flawed: dict[str, pa.Array] = field(default_factory=dict)  # for columns that have problems: whether each row has

    def complete_keys(self, key: tuple[str, ...]) -> None:
        """Gives the samples those parts of their key that are no cells of the file."""
        late = [part for part in key if part not in self.cells.column_names]
        samples = {
            number: [s for p in tally.problems.values() for s in p.samples] for number, tally in self.tallies.items()
        }
        if not (late and any(samples.values())):
            return
        rows = pa.table({FILE: self.cells[FILE], ROW: self.cells[ROW]} | {part: self.values[part] for part in late})
        sampled = pa.array({sample.row for own in samples.values() for sample in own}, rows[ROW].type)
        found = {(row[FILE], row[ROW]): row for row in rows.filter(pc.is_in(rows[ROW], sampled)).to_pylist()}
        for number, own in samples.items():
            for sample in own:
                parts = sample.key | {part: excerpt(found[number, sample.row][part]) for part in late}
                sample.key.clear()
                sample.key.update({part: parts[part] for part in key})


class Judgement(NamedTuple):
    """What a column's check says of some cells."""

    verdicts: pa.Table  # rows of `column_query`, each for one or more cells
    verdict_of: pa.Array  # each cell's row in `verdicts`
    values: pa.Array

    def remarks(self) -> Iterator[tuple[str, str, pa.Array]]:
        """Each convention, fault and breach: its column in `verdicts`, its text, and the positions of its cells."""
        for output in self.verdicts.column_names[1:]:
            for text in pc.unique(self.verdicts[output]).drop_null().to_pylist():
                yield output, text, pc.indices_nonzero(pc.equal(self.verdicts[output], text).take(self.verdict_of))

    def flawed(self) -> pa.Array:
        """Whether each cell has a fault or a breach."""
        said = (pc.is_valid(self.verdicts[name].chunk(0)) for name in self.verdicts.column_names[2:])
        return reduce(pc.or_, said).take(self.verdict_of)


def type_batch(connection: Connection, cells: pa.Table, checks: Checks, key: tuple[str, ...] = ()) -> TypedBatch:
    batch = TypedBatch(cells.combine_chunks())
    plain_fractions = {}
    for name, check in checks.items():
        parts: list[pa.Array] = []
        flaws = {}
        for rows, own_check in by_spelling(batch.cells, name, check, key):
            values = cast_plain(rows[name].chunk(0), own_check)
            if values is None:
                judgement = judge(connection, rows[name].chunk(0), own_check)
                _tally_remarks(batch.tallies, judgement, rows, name, own_check, key)
                values, flaws[len(parts)] = judgement.values, judgement.flawed()
            elif check.type.kind in ("decimal", "double") and not own_check.decimal:
                plain_fractions[name] = rows
            parts.append(values)
        batch.values[name] = _in_row_order(batch.cells, name, parts)
        if any(flawed.true_count for flawed in flaws.values()):
            masks = [flaws.get(i, pa.repeat(False, len(part))) for i, part in enumerate(parts)]
            batch.flawed[name] = _in_row_order(batch.cells, name, masks)
    if plain_fractions:
        _tally_plain_conventions(batch, plain_fractions)
    return batch


def _in_row_order(cells: pa.Table, name: str, parts: list[pa.Array]) -> pa.Array:
    """Joins what `by_spelling` has split."""
    if len(parts) == 1:
        return parts[0]
    order = pc.sort_indices(cells[stored(name)].chunk(0)).cast(pa.int64())
    return pa.concat_arrays(parts).take(pc.inverse_permutation(order))


def by_spelling(
    cells: pa.Table, name: str, check: ColumnCheck, key: tuple[str, ...] = ()
) -> list[tuple[pa.Table, ColumnCheck]]:
    """The rows in which a column is text, then those in which it is a real value, each with its check.

    A workbook's number 1.234 is never ambiguous, and says nothing of how the text beside it is written.
    """
    if cells.schema.get_field_index(stored(name)) < 0:
        return [(cells, check)]
    is_stored = cells[stored(name)].combine_chunks()
    as_stored = replace(check, decimal=".", format=None, undecided=frozenset(), both_marks=False)
    if is_stored.true_count in (0, len(cells) - cells[name].null_count):
        return [(cells, as_stored if is_stored.true_count else check)]
    needed = cells.select([column for column in cells.column_names if column in (name, FILE, ROW, LINE, *key)])
    return [(needed.filter(pc.invert(is_stored)), check), (needed.filter(is_stored), as_stored)]


def read_cells(connection: Connection, cells: pa.Array, check: ColumnCheck) -> pa.Table:
    """The result of `column_query` for these cells."""
    with connection.cursor() as cursor:  # a cursor has its own names, so threads do not meet
        cursor.register("cells", pa.table({"position": pa.arange(0, len(cells)), "cell": cells}))
        return cursor.sql(_rendered(check)).to_arrow_table().combine_chunks()


@cache
def _rendered(check: ColumnCheck) -> str:
    return sql.query(column_query(check)).sql("duckdb")


def judge(connection: Connection, cells: pa.Array, check: ColumnCheck) -> Judgement:
    """Asks the SQL about as few cells as will do: the first of each group, and each distinct text that is in none."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    distinct = encoded.dictionary
    found = list(groups(distinct, check))
    grouped = pa.concat_arrays([pa.arange(0, 0), *(group.positions for group in found)])
    single = pa.arange(0, len(distinct))
    if found:
        single = single.filter(pc.is_null(pc.inverse_permutation(grouped, max_index=len(distinct) - 1)))
    asked = pa.concat_arrays([*(group.positions[:1] for group in found), single])
    verdicts = read_cells(connection, distinct.take(asked), check)

    kind, answers = arrow_type(check.type), verdicts["value"].chunk(0)
    values, verdict_of = [], []
    for i, group in enumerate(found):
        has_values = answers[i].is_valid and group.values is not None
        values.append(group.values if has_values else pa.nulls(len(group.positions), kind))
        verdict_of.append(pa.repeat(i, len(group.positions)))
    values.append(answers[len(found) :].cast(kind))
    verdict_of.append(pa.arange(len(found), len(verdicts)))
    order = pc.inverse_permutation(pa.concat_arrays([grouped, single])).take(encoded.indices)
    return Judgement(verdicts, pa.concat_arrays(verdict_of).take(order), pa.concat_arrays(values).take(order))


def _tally_remarks(
    tallies: Tallies, judgement: Judgement, rows: pa.Table, name: str, check: ColumnCheck, key: tuple[str, ...]
) -> None:
    for output, text, positions in judgement.remarks():
        for number, own in by_file(rows, positions):
            tally = tallies[number]
            if output == "convention":
                tally.conventions[name].add(text)
                continue
            samples = samples_of(rows, own[:MAX_SAMPLES], name, key)
            code = fault_codes(check)[text]
            tally.add_problems([Problem(code=code, column=name, message=text, count=len(own), samples=samples)])
            if output == "fault":
                tally.typed = False


def by_file(rows: pa.Table, positions: pa.Array) -> Iterator[tuple[int, pa.Array]]:
    """Splits rising positions by the number of their input."""
    start = 0
    # A file's rows are adjacent, and the counts come in the order of first appearance.
    for file in pc.value_counts(rows[FILE].take(positions)).to_pylist():
        yield file["values"], positions.slice(start, file["counts"])
        start += file["counts"]


def samples_of(cells: pa.Table, positions: pa.Array, name: str, key: tuple[str, ...]) -> list[Sample]:
    rows = cells.select(list({ROW, LINE, name, *key})).take(positions).to_pylist()
    return [
        Sample(row=row[ROW], line=row[LINE], value=excerpt(row[name]), key={part: excerpt(row[part]) for part in key})
        for row in rows
    ]


def _tally_plain_conventions(batch: TypedBatch, columns: dict[str, pa.Table]) -> None:
    """`columns` has the rows of each column of fractions that Arrow has cast."""
    files = set(pc.unique(batch.cells[FILE]).to_pylist())
    with_point: set[int] = set()
    for name, rows in columns.items():
        first = pc.or_(pc.less_equal(rows[ROW].chunk(0), _FIRST_ROWS), pc.less(pa.arange(0, len(rows)), _FIRST_ROWS))
        with_point.update(_files_with(rows.select([name, FILE]).filter(first), name).get(Convention.DECIMAL_POINT, ()))
        if with_point == files:
            # Every file has a decimal point, so the other rows are not searched, and any column may have any point.
            # That can matter only in a file with a decimal comma too, where it costs a second pass.
            for file, column in product(files, columns):
                batch.tallies[file].conventions[column] |= {Convention.DECIMAL_POINT, Convention.LONE_POINT}
            return
    for name, rows in columns.items():
        for convention, found in _files_with(rows, name).items():
            for file in found:
                batch.tallies[file].conventions[name].add(convention)


def _files_with(rows: pa.Table, name: str) -> dict[Convention, list[int]]:
    found = plain_conventions(rows[name].combine_chunks())
    return {convention: pc.unique(rows[FILE].filter(where)).to_pylist() for convention, where in found.items()}
