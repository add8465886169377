"""Collects the rows and faults of an XML or JSON file."""

from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa

from lakegate.contract.columns import declared_name
from lakegate.contract.reading import Reading
from lakegate.contract.record_paths import Location, Step, locate
from lakegate.findings import Problem, Sample, excerpt
from lakegate.readers.batch import LINE, ROW, TextBatch
from lakegate.readers.faults import Faults, missing_column, several_names
from lakegate.readers.nested.tree import Branch, Found, Node
from lakegate.readers.stored_values import needs_comma

Row = dict[str, str | int | None]


class Fraction(str):
    """A JSON number with a point. `source.decimal` is only about numbers that are sent as text."""

    __slots__ = ()


class Records:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.count = 0
        self.faults = Faults()
        self.present: set[str] = set()  # the columns that some record has
        self._rows: list[Row] = []
        self._paths: dict[tuple[str, str], Sample] = {}  # where each column with several paths first has each
        self._any_read = False  # `count` also includes lines that are no records.

        xml = reading.source.format == "xml"
        columns = reading.columns.items()
        self.locations = {
            name: {path: locate(path, column.pivot, xml=xml) for path in reading.names(name)}
            for name, column in columns
        }
        self._with_comma = [name for name, column in columns if needs_comma(column, reading.source)]
        self.branches: dict[int, Branch] = defaultdict(Branch, {0: Branch()})  # by levels above the record
        for name, paths in self.locations.items():
            for path, location in paths.items():
                self.branches[location.up].add(name, location.steps, xml=xml, path=path if len(paths) > 1 else None)
        for name, column in columns:
            if column.was and not column.headers and not column.pivot:
                self.branches[0].add(name, (Step(column.was),), xml=xml)
        self.own_columns = self.columns_at(0)
        self._schema = pa.schema(dict.fromkeys(self.own_columns, pa.string()) | {ROW: pa.int64(), LINE: pa.int64()})

    @property
    def every_location(self) -> list[Location]:
        return [location for paths in self.locations.values() for location in paths.values()]

    def columns_at(self, up: int) -> list[str]:
        """Those that have a path which starts so many levels above the record."""
        return [name for name, paths in self.locations.items() if any(at.up == up for at in paths.values())]

    def read(self, record: Node) -> Found:
        return self.branches[0].read(record, strict=self.reading.source.extra_columns == "hold")

    def add(self, record: Node) -> None:
        found = self.read(record)
        self.note(found, self.count + 1)
        self.add_row(dict(found.cells), record.line)

    def add_row(self, cells: Row, line: int) -> None:
        self.count += 1
        self._any_read = True
        for name in self._with_comma:
            if isinstance(number := cells.get(name), Fraction):
                cells[name] = number.replace(".", ",")
        cells[ROW], cells[LINE] = self.count, line
        self._rows.append(cells)

    def add_columns(self, columns: dict[str, pa.Array], rows: int, first_line: int) -> pa.Table:
        """Numbers the records that a fast path has read, each of which is one line."""
        numbers = pa.arange(self.count + 1, self.count + 1 + rows), pa.arange(first_line, first_line + rows)
        self.count += rows
        self._any_read = True
        absent = pa.nulls(rows, pa.string())
        return pa.table([*(columns.get(name, absent) for name in self.own_columns), *numbers], schema=self._schema)

    def note(self, found: Found, row: int | None) -> None:
        self.present.update(found.cells, found.emptied)
        self.note_paths(found, row)
        for fault in found.faults:
            key = {name: found.cells[name] for name in self.reading.key if name in found.cells}
            self.faults.add(fault.kind, row, fault.line, fault.value, key)

    def note_paths(self, found: Found, row: int | None, line: int | None = None) -> None:
        for (name, path), own_line in found.paths.items():
            if (name, path) not in self._paths:
                self._paths[name, path] = Sample(row=row, line=line or own_line, value=excerpt(path))

    def knows_paths(self, found: Found) -> bool:
        return found.paths.keys() <= self._paths.keys()

    def count_faults(self, found: Found, records: int) -> None:
        """Counts the faults of so many records, for kinds that have all their samples."""
        for fault in found.faults:
            self.faults.counts[fault.kind] += records

    def take_rows(self) -> pa.Table:
        rows, self._rows = self._rows, []
        return pa.Table.from_struct_array(pa.array(rows, pa.struct(self._schema)))

    def last_batches(self) -> Iterator[TextBatch]:
        """The problems of the whole file. A record may leave a column out, but one that none has is missing."""
        yield self.faults.batch()
        if problems := self._several_paths():
            yield TextBatch(problems=problems)
        columns = self.reading.columns
        # One value of a pivot shows that its path is right.
        paths = {columns[name].headers for name in self.present if name in columns and columns[name].pivot}
        missing = [
            name
            for name, column in columns.items()
            if not (name in self.present or column.may_be_absent or (column.pivot and column.headers in paths))
        ]
        if missing and self._any_read:
            problems = [
                missing_column(name, self.reading, "no record has it", Sample(value=self.reading.names(name)[0]))
                for name in missing
            ]
            yield TextBatch(problems=problems, missing=missing)

    def _several_paths(self) -> list[Problem]:
        """The columns of a pivot share their paths, and count as one."""
        by_column: dict[tuple[str, tuple[str, ...]], dict[str, Sample]] = defaultdict(dict)
        for (name, path), sample in self._paths.items():
            column = declared_name(name, self.reading.columns[name])
            by_column[column, self.reading.names(name)].setdefault(path, sample)
        return [
            problem
            for (column, _), samples in by_column.items()
            if len(samples) > 1
            for problem in several_names(column, samples).problems(list(samples.values()))
        ]
