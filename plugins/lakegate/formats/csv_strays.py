"""Finds what would load or vanish unnoticed in a CSV file: rows above its header, and headers among its rows."""

import csv
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.model import Contract
from lakegate.findings import MAX_SAMPLES, Problem, Sample, excerpt
from lakegate.formats.batch import LINE, ROW, bytes_match
from lakegate.formats.csv_header import Header, column_finder


class Strays:
    def __init__(self, header: Header, contract: Contract) -> None:
        self.header = header
        self.contract = contract
        columns = contract.columns
        self.typed = [i for name, i in header.positions.items() if columns[name].type not in ("string", "boolean")]
        names = {spelling for name, column in columns.items() for spelling in (name, column.header, column.was)}
        folded = _letters_and_digits(pa.array([name for name in names | set(header.names) if name]))
        self.names = folded.filter(pc.not_equal(folded, ""))

    def above_header(self) -> Iterator[Problem]:
        """Titles are skipped, but a file that was sorted or joined must not lose the rows above its header."""
        if not self.header.titles:
            return
        dialect, (fold, columns) = self.header.dialect, column_finder(self.contract)
        titles = [line[: csv.field_size_limit() // len(self.header.titles)] for line in self.header.titles]
        reader = csv.reader(titles, delimiter=dialect.delimiter, quotechar=dialect.quote)
        samples, line = [], 1
        for record in reader:
            if len({fold(cell) for cell in record} & columns.keys()) > 1 or self._looks_like_data(record):
                samples.append(Sample(line=line, value=excerpt(titles[line - 1].rstrip())))
            line = reader.line_num + 1
        if samples:
            message = "looks like part of a table, but stands above the header: send one table, with its header first"
            yield Problem(message=message, count=len(samples), samples=samples[:MAX_SAMPLES])

    def among_rows(self, fields: pa.Table) -> tuple[pa.Table, list[Problem]]:
        """The fields without any header among them, and the problems: those headers, and values under no name."""
        problems = []
        if len(repeats := self._headers(fields)):
            message = "is a header, not a row of data: check source.header, and send one table in a file"
            problems.append(_problem(repeats, 0, message))
            fields = fields.filter(pc.invert(pc.is_in(fields[ROW], repeats[ROW])))
        for i in self.header.unnamed:
            if len(filled := fields.filter(pc.invert(pc.utf8_is_space(fields.column(i))))):
                advice = "name it, or set source.extra_columns to ignore"
                problems.append(_problem(filled, i, f"has a value in field {i + 1}, which has no name: {advice}"))
        return fields, problems

    def _looks_like_data(self, record: list[str]) -> bool:
        cells = ["" if cell.strip() in self.contract.source.null_values else cell.strip() for cell in record]
        filled = sum(bool(cell.strip()) for cell in record)
        if len(cells) != self.header.width or not filled:
            return False
        values = [cells[i] for i in self.typed if cells[i]]
        if 2 * filled > len(cells):
            return all(re.search(r"\d", value) for value in values)
        # A spreadsheet pads a title to the table's width, so a sparse line needs stronger signs.
        return bool(values) and all(re.fullmatch(r"[-+.,/:\d ]+", value) for value in values)

    def _headers(self, fields: pa.Table) -> pa.Table:
        # Numbers and dates seldom hold a letter, and one look at all their bytes spares the look at each cell.
        if self.typed and len(fields) and not bytes_match(fields.column(self.typed[0]).chunk(0), r"[^ -@TZ]"):
            return fields.slice(0, 0)
        for i in self.header.positions.values():
            named = pc.is_in(_letters_and_digits(fields.column(i)), self.names)
            if not pc.any(named).as_py():
                return fields.slice(0, 0)
            fields = fields.filter(named)
        return fields


def _letters_and_digits(texts: pa.Array) -> pa.Array:
    """Lower-cased, with all else removed. Most cells have nothing to remove, and a regex is slow."""
    lower = pc.utf8_lower(texts)
    return lower if pc.all(pc.utf8_is_alnum(lower)).as_py() else pc.replace_substring_regex(lower, r"[^\pL\pN]+", "")


def _problem(records: pa.Table, position: int, message: str) -> Problem:
    first = records.select([ROW, LINE, str(position)]).slice(0, MAX_SAMPLES).to_pylist()
    samples = [Sample(row=cells[ROW], line=cells[LINE], value=excerpt(cells[str(position)])) for cells in first]
    return Problem(message=message, count=len(records), samples=samples)
