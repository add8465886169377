"""Finds the lines of a table that are no rows: titles above the header, a ruler under it, and more headers.

A ruler is the line of dashes that database clients draw. It must be told from a row whose dashes mean "no value".
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.reading import Reading
from lakegate.findings import Problem, Sample, excerpt
from lakegate.problems import Code
from lakegate.readers.batch import ROW, FooterRow, TextBatch, bytes_between, bytes_match
from lakegate.readers.faults import Kind
from lakegate.readers.names import fold, folded
from lakegate.readers.tabular.data_rows import IF_DATA, filled_cells, fits, sample_of
from lakegate.readers.tabular.header import Header, column_finder

Lines = Iterable[tuple[int, list[str]]]  # records, each after its line number
NUMBER_OR_TIME = re.compile(r"[-+.,/:\d ]*\d[-+.,/:\d TZ年月日]*")

_DASH = "[-=_─━═—]"
_RULER_CELL = re.compile(rf"(?:{_DASH}|[+|:┼\s])*")  # with psql's crossings and Markdown's colons

_FORCE = "Releasing the file with --force"
_HEADER = "is a header, not a row of data: check source.header, and send one table in a file"
_HEADER_AMONG_TEXT = Kind(Code.SUSPECT_HEADER, f"{_HEADER}. {_FORCE} loads it as a row")
_REPEATED_HEADER = Kind(Code.SUSPECT_HEADER, f"{_HEADER}. {_FORCE} leaves it out")
_REORDERED_HEADER = Kind(Code.REORDERED_HEADER, f"{_HEADER}. Its columns are in another order")
_ABOVE_THE_HEADER = Kind(
    Code.SUSPECT_TITLE,
    "looks like part of a table, but stands above the header: send one table, with its header first. "
    f"{_FORCE} leaves it out, as a title",
)
_RULER = Kind(
    Code.SUSPECT_RULER,
    f"may be a line of dashes under the header: if dashes mean no value, list them in null_values. {IF_DATA}",
)
_UNNAMED = "which has no name: name it, or set source.extra_columns to ignore"


class RowFilter:
    """Judges the records of one table, by what its header says of their fields."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.reading = header.reading
        columns = self.reading.columns
        # The positions of the numbers and dates, by column.
        self.typed = {
            name: i for name, i in header.positions.items() if columns[name].type not in ("string", "boolean")
        }
        names = {own for name, column in columns.items() for own in (name, *(column.headers or ()), column.was)}
        # These are folded as far as any names are, since they only pick the records that may be headers.
        self._names = pa.array(folded(tuple(name for name in names | set(header.names) if name and name.strip())))

    def first_batch(self, titles: Lines) -> TextBatch:
        """The header's problems. Titles are skipped, but a file that was sorted or joined must not lose rows."""
        samples = [
            Sample(line=line, value=excerpt(",".join(record))) for line, record in titles if self._is_no_title(record)
        ]
        problems = _ABOVE_THE_HEADER.problems(samples) + self.header.problems
        return TextBatch(problems=problems, missing=self.header.missing, order=list(self.header.order))

    def footer(self, records: Lines, may_be_cut: bool = False) -> TextBatch:
        """Hands the records on, to be compared with the rows."""
        rows = [
            FooterRow(line, ",".join(record), self._cells(record), len(record) - self.header.width)
            for line, record in records
        ]
        if rows and may_be_cut:
            rows[-1] = replace(rows[-1], may_be_cut=True)
        return TextBatch(footer=rows)

    def filter(self, fields: pa.Table) -> tuple[pa.Table, list[Problem]]:
        """Drops the records that can only be headers. The problems are headers, and values that have no column."""
        problems = []
        if headers := self._headers(fields):
            kind = _HEADER_AMONG_TEXT
            if self.typed:
                kind = _REPEATED_HEADER if self._keep_the_order(headers) else _REORDERED_HEADER
                fields = fields.filter(pc.invert(pc.is_in(fields[ROW], headers[ROW])))
            problems += kind.in_rows(headers, str(min(self.header.positions.values())))
        for i in self.header.unnamed:
            if filled := fields.filter(pc.invert(pc.utf8_is_space(fields.column(i)))):
                kind = Kind(Code.UNNAMED_FIELD, f"has a value in field {i + 1}, {_UNNAMED}")
                problems += kind.in_rows(filled, str(i))
        return fields, problems

    def is_ruler(self, record: Sequence[str]) -> bool:
        """Three dashes in a row make a ruler.

        One fewer will do if each cell is as long as its name, as sqlcmd writes them. One fewer again will do if a
        column's type allows no dashes.
        """
        cells = [cell.strip() for cell in record]
        if not (self.reading.source.header and _has_dashes(cells, 1)):
            return False
        if len(cells) != self.header.width:
            return _has_dashes(cells, 3)
        underlines = list(map(len, cells)) == [len(name.strip()) for name in self.header.names]
        columns = [self.reading.columns[name] for name in filled_cells(self._cells(cells), self.reading)]
        cannot_be_data = any(column.type != "string" for column in columns)
        return bool(columns) and _has_dashes(cells, 3 - underlines - cannot_be_data)

    def has_typed_values(self, record: list[str]) -> bool:
        """Whether it has a number or a date, and each of them where a row would."""
        cells = self._typed_cells(record)
        return bool(cells) and all(fits(cell, self.reading.columns[name]) for name, cell in cells.items())

    def _cells(self, record: list[str]) -> dict[str, str]:
        return {name: record[i] for name, i in self.header.order.items() if i < len(record)}

    def _typed_cells(self, record: list[str]) -> dict[str, str]:
        cells = filled_cells(self._cells(record), self.reading)
        return {name: cell for name, cell in cells.items() if name in self.typed}

    def _is_no_title(self, record: list[str]) -> bool:
        """Whether a record above the header looks like another header, or like a row."""
        if len(set(column_finder(self.reading)(record)) - {None}) > 1:
            return True
        filled = sum(bool(cell.strip()) for cell in record)
        if len(record) != self.header.width or not filled or self.is_ruler(record):
            return False
        values = self._typed_cells(record).values()
        if 2 * filled > len(self.header.positions if self.header.unnamed else record):
            return all(re.search(r"\d", value) for value in values)
        # A spreadsheet pads a title to the table's width, so a sparse line needs stronger signs.
        return bool(values) and all(map(NUMBER_OR_TIME.fullmatch, values))

    def _keep_the_order(self, headers: pa.Table) -> bool:
        """Whether further headers keep the first one's order. If not, their rows would load into the wrong columns."""
        find = column_finder(self.reading, own_names=True)
        return all(
            set(find(pc.unique(headers.column(i)).to_pylist())) == {name} for name, i in self.header.positions.items()
        )

    def _headers(self, fields: pa.Table) -> pa.Table | None:
        """The records that have a name in each of the contract's columns."""
        # Numbers and dates seldom hold a letter, and one look at all their bytes spares the look at each cell.
        if not (fields and all(_has_letters(fields.column(i).chunk(0)) for i in islice(self.typed.values(), 3))):
            return None
        positions = self.header.positions.values()
        # The first column is folded in full, so it should be one that folds quickly.
        quick = (i for i in positions if not bytes_match(fields.column(i).chunk(0), r"[^!-~]"))
        for i in [*islice(quick, 1), *positions]:
            named = pc.is_in(fold(fields.column(i)), self._names)
            if not pc.any(named).as_py():
                return None
            fields = fields.filter(named)
        return fields


def doubtful_ruler(cells: pa.Table, reading: Reading) -> list[Problem]:
    """Reports a first row that has too few dashes to be skipped, but too many to load."""
    if not reading.source.header or any(map(str.isalnum, cells.column(0)[0].as_py() or "")):
        return []
    (row,) = cells[:1].to_pylist()
    return _RULER.problems([sample_of(row, reading)]) if may_be_ruler(filled_cells(row, reading), reading) else []


def may_be_ruler(filled: Mapping[str, str], reading: Reading) -> bool:
    """A single dash underlines only a name of one letter."""
    letters = all(1 in map(len, reading.names(name)) for name in reading.columns)
    return len(filled) == len(reading.columns) and _has_dashes(list(filled.values()), 1 if letters else 2)


def _has_dashes(cells: Sequence[str], count: int) -> bool:
    """Whether the cells have only the characters of a ruler, and somewhere so many dashes in a row."""
    return all(map(_RULER_CELL.fullmatch, cells)) and any(re.search(_DASH * count, cell) for cell in cells)


def _has_letters(column: pa.Array) -> bool:
    return not bytes_between(column, " ", "@") and bytes_match(column, r"[^ -@TZ]")
