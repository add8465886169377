"""Decides which field of a table is which column, for CSV, Excel and Parquet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from lakegate.contract.reading import Reading
from lakegate.findings import Problem, Sample, excerpt
from lakegate.problems import Code
from lakegate.readers.batch import FIRST
from lakegate.readers.faults import EXTRA, Kind, Unreadable, check_width, missing_column, several_names
from lakegate.readers.limits import MAX_TITLE_LINES
from lakegate.readers.names import Finder, finder


@dataclass(frozen=True)
class Header:
    reading: Reading
    width: int  # fields in a record
    positions: dict[str, int]  # where the contract's columns are
    names: list[str]
    unnamed: list[int] = field(default_factory=list)  # fields without a name, which must stay empty
    missing: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_width(self.width)

    @property
    def is_complete(self) -> bool:
        """Whether it has all the columns, and more than one, so that no line under it can be a better header."""
        return len(self.positions) == len(self.reading.columns) > 1

    @cached_property
    def order(self) -> dict[str, int]:
        """`positions` from left to right. An ignored first field is FIRST, since totals have their label there."""
        ignored = self.reading.source.extra_columns == "ignore" and 0 not in self.positions.values()
        return ({FIRST: 0} if ignored else {}) | dict(sorted(self.positions.items(), key=lambda item: item[1]))

    def cells(self, fields: pa.Table) -> dict[str, pa.Array]:
        """The contract's columns and perhaps FIRST, from fields that are named by their position."""
        absent = dict.fromkeys(self.reading.columns, pa.nulls(len(fields), pa.string()))
        return absent | {name: fields[str(i)] for name, i in self.order.items()}


def column_finder(reading: Reading, *, own_names: bool = False) -> Finder:
    """Finds the column of a header's cell. With `own_names`, a column that has `from` also answers to its name."""
    aliases = {name: name for name in reading.columns if own_names}
    aliases |= {column.was: name for name, column in reading.columns.items() if column.was}
    return finder({header: name for name in reading.columns for header in reading.names(name)}, aliases)


def search_header(lines: Iterable[Sequence[list[str]]], reading: Reading) -> tuple[int, int] | None:
    """`lines` gives each line's possible splits into fields. Returns the line and split that name most columns."""
    find = column_finder(reading)
    needed = {name for name, column in reading.columns.items() if not column.may_be_absent}
    best, most = None, set[str | None]()
    for i, splits in enumerate(lines):
        for j, fields in enumerate(splits):
            if len(found := set(find(fields)) - {None}) > len(most):
                best, most = (i, j), found
        if needed <= most and len(most) > min(1, len(reading.columns) - 1):
            break
    return best


def no_header(reading: Reading, advice: str, first_line: str) -> Unreadable:
    expected = excerpt(", ".join(" or ".join(reading.names(name)) for name in reading.columns))
    message = f"no header: none of the first {MAX_TITLE_LINES} lines names the columns ({expected})"
    return Unreadable(Code.NO_HEADER, f"{message}. Check {advice}, or set source.header to false", value=first_line)


def named_header(fields: list[str], reading: Reading, line: int | None) -> Header:
    matched = column_finder(reading)(fields)
    positions = {name: matched.index(name) for name in reading.columns if name in matched}
    missing = [name for name, column in reading.columns.items() if not column.may_be_absent and name not in positions]
    here = Sample(line=line, value=excerpt(",".join(fields)))
    problems = [missing_column(name, reading, "the header does not name it", here) for name in missing]
    for name, count in Counter(filter(None, matched)).items():
        if count > 1:
            cells = dict.fromkeys(cell.strip() for cell, found in zip(fields, matched, strict=True) if found == name)
            if len(cells) > 1 and len(reading.names(name)) > 1:
                kind = several_names(name, cells)
            else:
                kind = Kind(Code.REPEATED_COLUMN, f"repeated column: the header names it {count} times", name)
            problems += kind.problems([here])
    unnamed = []
    if reading.source.extra_columns == "hold":
        for i, cell in enumerate(fields):
            if not cell.strip():
                unnamed.append(i)
            elif matched[i] is None:
                problems += EXTRA.of(excerpt(cell)).problems([Sample(line=line, value=excerpt(cell))])
    return Header(reading, len(fields), positions, fields, unnamed, missing, problems)


def positional_header(width: int, reading: Reading) -> Header:
    names = list(reading.columns)
    unnamed = list(range(len(names), width)) if reading.source.extra_columns == "hold" else []
    return Header(reading, width, {name: i for i, name in enumerate(names[:width])}, names, unnamed)
