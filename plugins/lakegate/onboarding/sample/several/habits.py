"""Notes how each single file writes its numbers and dates, in one pass over all the files of a shape."""

import re
from collections.abc import Set
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.place import sender_key
from lakegate.onboarding.sample.contents.evidence import DECIMAL, SIGNS, orders
from lakegate.onboarding.sample.contents.survey import trial_contract
from lakegate.onboarding.sample.several.samples import SampleFile
from lakegate.onboarding.sample.several.sorting import Group
from lakegate.staging.cells import type_batch
from lakegate.staging.checks.conventions import first_checks
from lakegate.staging.inputs import FILE, Input, read_inputs
from lakegate.staging.tally import Tallies

PADDING = ("one place", "zero in second place")  # signs that mean something only together, and from one program
# These only sort files. The survey of each sort says what its dates are.
_YEAR_LAST = r"^\s*\d\d?[-/.]\d\d?[-/.]\d{4}"
_PAST_12 = r"(?:1[3-9]|[23]\d)[-/.]"
_ORDERS = (rf"^\s*{_PAST_12}", rf"^\s*\d\d?[-/.]{_PAST_12}")


def note_habits(group: Group, numbers: Set[str]) -> None:
    """`numbers` are the contract's columns of numbers."""
    shape, files = group.shape, group.files
    columns = {
        own: {"type": DECIMAL.type if group.names[own] in numbers else "string"} | options
        for own, options in shape.columns.options.items()
    }
    reading = trial_contract(shape.source, columns).reading
    names = {part: group.names[own] for own, parts in shape.found.parts.items() for part in parts}
    checks = {part: check for part, check in first_checks(reading).items() if names[part] in numbers}
    inputs = {i: Input("", file.name, file.open, reading) for i, file in enumerate(files)}
    advance = shape.progress("Comparing files", sum(file.path.stat().st_size for file in files))
    tallies, started = Tallies(), set[int]()
    for batch in read_inputs(inputs, tallies, shape.engine.memory_mb, advance):
        typed = type_batch(shape.engine.connection, batch, checks)
        cells = typed.cells
        for number, tally in typed.tallies.items():
            for part, conventions in tally.conventions.items():
                files[number].conventions.setdefault(names[part], set()).update(conventions)
        for part, name in names.items():
            column = pa.table({FILE: cells[FILE], "cell": cells[part]})
            for number in _files_in(column.drop_null()):
                files[number].filled.add(name)
            if name not in numbers:
                _note_dates(files, name, _matching(column, _YEAR_LAST))
            for sign in PADDING if name in numbers else ():
                for number in _files_in(_matching(column, SIGNS[sign])):
                    files[number].signs.add((name, sign))
            if part in shape.columns.options:
                _note_only_values(files, name, column, started)
        started.update(_files_in(cells))
    for number, file in enumerate(files):
        file.rows, file.delimiter = tallies[number].rows, tallies[number].delimiter


def _matching(column: pa.Table, regex: str) -> pa.Table:
    return column.filter(pc.match_substring_regex(column["cell"], regex))


def _files_in(rows: pa.Table) -> list[int]:
    return list(pc.unique(rows[FILE]).to_pylist())


def _note_dates(files: list[SampleFile], name: str, dates: pa.Table) -> None:
    if not len(dates):
        return
    shown = [set(_files_in(_matching(dates, regex))) for regex in _ORDERS]
    for row in dates.group_by(FILE, use_threads=False).aggregate([("cell", "first")]).to_pylist():
        styles = files[row[FILE]].date_styles
        spelling, *before = styles.get(name, (tuple(orders(row["cell_first"].strip())), False, False))
        styles[name] = (spelling, *(was or row[FILE] in now for was, now in zip(before, shown, strict=True)))


def _note_only_values(files: list[SampleFile], name: str, column: pa.Table, started: Set[int]) -> None:
    with_nulls = pc.ScalarAggregateOptions(skip_nulls=False)
    bounds = column.group_by(FILE, use_threads=False).aggregate([("cell", "min_max", with_nulls)])
    for number, found in zip(bounds[FILE].to_pylist(), bounds["cell_min_max"].to_pylist(), strict=True):
        file, value = files[number], found["min"] if found and found["min"] == found["max"] else None
        if number in started:
            if file.only_values.get(name) != value:
                file.only_values.pop(name, None)
        elif value and (any(spells(value, own) for own in file.sender.values()) or orders_giving(value, file.day)):
            file.only_values[name] = value


def spells(cell: str, field: str) -> bool:
    return sender_key(cell.strip()) == sender_key(field)


def orders_giving(cell: str, day: date | None) -> set[str]:
    """The directives with which a format may start, if the cell is to be this day."""
    if not day or not re.fullmatch(r"[\d\-/.年月日]+", cell := cell.strip()):
        return set()
    numbers = [int(digits) for digits in re.findall(r"\d{1,4}", cell)]
    ways = {
        "%Y": [day.year, day.month, day.day],
        "%d": [day.day, day.month, day.year],
        "%m": [day.month, day.day, day.year],
    }
    return {"%Y"} if cell == f"{day:%Y%m%d}" else {first for first, parts in ways.items() if parts == numbers}
