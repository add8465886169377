"""Finds the settings of `source` and the columns of samples that are written alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from lakegate.contract.formats import FORMATS, NESTED, TABLES
from lakegate.contract.reading import Reading
from lakegate.contract.source import Source
from lakegate.engines.duckdb import DuckDB
from lakegate.onboarding.sample.contents.columns import Columns, flat_columns, opened
from lakegate.onboarding.sample.contents.header import is_data, is_like, likely_header
from lakegate.onboarding.sample.contents.nested import likely_record, nested_columns
from lakegate.onboarding.sample.contents.survey import Surveyed, survey, trial_contract, validated
from lakegate.pipeline.feed import Progress
from lakegate.problems import Code
from lakegate.readers.faults import Unreadable
from lakegate.readers.read import read_text

RECORD_GUESS = "the element that seems to be one row. Name another with --record"


class Shape:
    """Samples with one header, or one kind of record.

    It guesses the settings of `source` one by one, and surveys the files again after each that changes how they read.
    """

    columns: Columns
    found: Surveyed

    def __init__(
        self,
        engine: DuckDB,
        paths: Sequence[Path],
        source: dict[str, Any],
        progress: Progress,
        *,
        either_mark: bool = False,
    ) -> None:
        self.engine = engine
        self.paths = paths
        self.progress = progress
        self.source = dict(source)
        self.format: str = source.get("format", "csv")
        self.comments: dict[str, str] = {}
        self._either_mark = either_mark

    def explore(self) -> None:
        if self.format == "xml" and "record" not in self.source:
            self.guess("record", record_of(self.paths[0], self.source), RECORD_GUESS)
        self._find_columns()
        if self.format in TABLES and "header" not in self.source and self._lacks_header():
            self.guess("header", False, "the first row is like the others. If it has the names, infer with --header")
            self._find_columns()
        if self.format in TABLES and "extra_columns" not in self.source and self._first_field_counts_rows():
            why = "leaves out the first field, which has no name and only counts the rows"
            self.guess("extra_columns", "ignore", why)
            self.found = self.survey()
        if self.format in NESTED:
            self._note_unfit_paths()
        elif any(problem.code is Code.UNNAMED_FIELD for problem in self.found.problems):
            self.columns.unfit.append("the fields that have no name")

    def guess(self, setting: str, value: object, reason: str) -> None:
        self.source[setting] = value
        self.comments[f"source.{setting}"] = reason

    def survey(self, **changes: object) -> Surveyed:
        source = self.source | changes
        return survey(self.engine, self.paths, source, self.columns, self.progress, either_mark=self._either_mark)

    def _find_columns(self) -> None:
        source = validated(Source, self.source)
        if self.format in NESTED:
            self.columns = nested_columns(self.paths, source)
        else:
            (self.columns,) = (flat_columns(stream, source) for stream in opened(self.paths[:1]))
        if not self.columns.options:
            hint = {"xml": ": check --record", "jsonl": ": each line must be one JSON object"}.get(self.format, "")
            raise Unreadable(Code.NO_RECORDS, f"has no fields that a column can hold{hint}")
        self.found = self.survey()

    def _lacks_header(self) -> bool:
        if not is_data({cell: self.found.evidence[name].examples for name, cell in self.columns.header.items()}):
            return False
        if is_like(self.columns.top[0], likely_header(self.columns.top)):
            return True
        raise Unreadable(Code.NO_HEADER, "has no line that names all its fields, and its first line is no row of data")

    def _first_field_counts_rows(self) -> bool:
        """pandas and R leave it unnamed, and write the row's number there, from 0 or 1. `source_row` keeps that."""
        header = likely_header(self.columns.top)
        if not self.source.get("header", True) or [i for i, name in enumerate(header) if not name.strip()] != [0]:
            return False
        contract = trial_contract(self.source | {"header": False}, {f"c{i}": "string" for i in range(len(header))})
        return {_counts_rows(path, contract.reading) for path in self.paths} - {None} == {True}

    def _note_unfit_paths(self) -> None:
        """Only the reader can tell that a JSON key holds a list, or has a slash in its name."""
        options, problems = self.columns.options, self.found.problems
        unfit = self.found.drafted({problem.column for problem in problems})
        self.columns.unfit += [f"{options[name].get('from', name)}, which is not one value at a path" for name in unfit]
        with_text = [problem.column for problem in problems if problem.code is Code.UNREAD_TEXT]
        self.columns.unfit += [f"the text of {element}, which also has elements or keys" for element in with_text]
        if self.source.get("extra_columns") == "ignore" and 0 < len(unfit) < len(options):
            for name in unfit:
                del options[name]
            self.found = self.survey()


def _counts_rows(path: Path, reading: Reading) -> bool | None:
    """None if the first field is always empty."""
    expected = None
    with path.open("rb") as stream:
        for batch in read_text(stream, path.name, reading):
            if batch.cells is None or not len(numbers := batch.cells["c0"].drop_null()):
                continue
            if expected is None:
                expected = 0 if numbers[0].as_py() == "0" else 1
            counting = pa.arange(expected, expected + len(numbers)).cast(numbers.type)
            if not numbers.equals(pa.chunked_array([counting])):
                return False
            expected += len(numbers)
    return None if expected is None else True


def record_of(path: Path, source: dict[str, Any]) -> str:
    encoding = validated(Source, source | {"record": "any"}).encoding  # a wrong setting is reported before it is used
    (record,) = (likely_record(stream, encoding) for stream in opened([path]))
    return record


def format_of(name: str) -> dict[str, Any]:
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    matching = [kind for kind, format_ in FORMATS.items() if dot and suffix in format_.suffixes]
    return {"format": matching[0]} if matching else {}
