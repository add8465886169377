"""Columns that come from a file's path. Each file has one value, which is checked once, apart from the file's cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.reading import Reading
from lakegate.contract.types import TIMES, WHOLE_NUMBERS
from lakegate.engines.engine import Connection
from lakegate.findings import Problem
from lakegate.problems import Code
from lakegate.readers.batch import LINE, ROW
from lakegate.staging.arrow_casts import arrow_type
from lakegate.staging.cells import type_batch
from lakegate.staging.checks.column import Checks, column_check
from lakegate.staging.checks.conventions import without_context
from lakegate.staging.inputs import FILE, Input
from lakegate.staging.tally import Tallies


@dataclass(frozen=True)
class PathValues:
    """Both are by the input's number."""

    values: dict[int, dict[str, object]]  # by column. A value with a fault is None
    tallies: Tallies

    def columns(self, reading: Reading, files: pa.ChunkedArray) -> dict[str, pa.Array]:
        """The typed columns for rows from these inputs, which have one reading."""
        if not (names := path_columns(reading)):
            return {}
        encoded = pc.dictionary_encode(files.combine_chunks())
        values = [self.values[number] for number in encoded.dictionary.to_pylist()]
        types = {name: arrow_type(reading.declared[name].data_type) for name in names}
        return {name: pa.array([own[name] for own in values], types[name]).take(encoded.indices) for name in names}

    def unread(self, number: int) -> set[str | None]:
        """The columns that have a problem, or lack their value because of one."""
        tally = self.tallies.get(number)
        return {*tally.unread, *(column for column, _ in tally.problems)} if tally else set()

    def problems(self, number: int) -> dict[tuple[str | None, str], Problem]:
        return self.tallies[number].problems if number in self.tallies else {}


NO_PATH_VALUES = PathValues({}, Tallies())


def path_columns(reading: Reading) -> dict[str, str]:
    """The field of each."""
    if len(reading.columns) == len(reading.declared):  # the usual case, and a contract can be wide
        return {}
    return {name: column.path_field for name, column in reading.declared.items() if column.path_field}


def path_checks(reading: Reading) -> Checks:
    checks = {}
    for name, field in path_columns(reading).items():
        check = without_context(column_check(reading, name))
        # The path's pattern has read the date already, and `_spelled` writes it anew.
        checks[name] = replace(check, format=None, timezone="UTC") if field == "date" else check
    return checks


def read_paths(inputs: Sequence[Input], connection: Connection) -> PathValues:
    found = PathValues({}, Tallies())
    by_reading: dict[int, list[int]] = defaultdict(list)
    for number, file in enumerate(inputs):
        by_reading[id(file.reading)].append(number)
    for numbers in by_reading.values():
        reading = inputs[numbers[0]].reading
        if not (fields := path_columns(reading)):
            continue
        texts = {name: pa.array([_cell(inputs[number], name) for number in numbers], pa.string()) for name in fields}
        nowhere = pa.nulls(len(numbers), pa.int64())
        cells = pa.table(texts | {FILE: pa.array(numbers, pa.int32()), ROW: nowhere, LINE: nowhere})
        batch = type_batch(connection, cells, path_checks(reading))
        found.values.update(zip(numbers, pa.table(batch.values).to_pylist(), strict=True))
        for number, tally in batch.tallies.items():
            found.tallies[number].typed = tally.typed
            found.tallies[number].add_problems(_of_path(p, fields[p.column or ""]) for p in tally.problems.values())
        for number in numbers:
            file = inputs[number]
            if not file.place.business_date and reading.source.pattern.matches(file.path):
                # Its date does not exist, which is a problem of its own.
                dated = {name for name, field in fields.items() if field == "date"}
                found.tallies[number].unread.update(dated)
                found.tallies[number].drop_problems(dated)
    return found


def _cell(file: Input, name: str) -> str | None:
    field, day = file.reading.declared[name].path_field, file.place.business_date
    if field != "date":
        return file.place.sender.get(field or "")
    return _spelled(day, file.reading, name) if day else None


def _spelled(day: date, reading: Reading, name: str) -> str:
    column = reading.declared[name]
    if column.type == "timestamptz":  # with its offset, the day has a start even where the clocks skip midnight
        return datetime.combine(day, time(), ZoneInfo(reading.timezone)).isoformat()
    if column.format and column.type not in TIMES:
        return day.strftime(column.format)
    return day.isoformat().replace("-", "" if column.type in WHOLE_NUMBERS else "-")


def _of_path(problem: Problem, field: str) -> Problem:
    """No row is at fault, so it is the file's problem."""
    cause, value = problem.message, problem.samples[0].value
    if problem.code is Code.AMBIGUOUS_NUMBER:  # source.decimal is for the file's cells
        cause = "its mark may separate thousands or decimals"
    message = f"{{{field}}} in the file's path is '{value}': {cause}"
    if value is None:
        message = f"a value is required, and the file's path gives no {{{field}}}"
    return Problem(code=Code.INVALID_PATH_VALUE, column=problem.column, message=message)
