"""Which columns a sample has, before anything is known of their types."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from lakegate.contract.source import Source
from lakegate.onboarding.draft import column_name
from lakegate.onboarding.sample.contents.header import likely_header
from lakegate.problems import Code
from lakegate.readers.csv.header import csv_rows
from lakegate.readers.excel.reader import top_rows
from lakegate.readers.excel.workbook import open_workbook
from lakegate.readers.faults import Unreadable
from lakegate.readers.parquet.reader import open_parquet
from lakegate.readers.unpack import unpacked


@dataclass
class Columns:
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    unfit: list[str] = field(default_factory=list)  # fields of a row that no column can hold
    skipped: list[str] = field(default_factory=list)  # what the file has besides its rows
    stored_types: dict[str, pa.DataType] = field(default_factory=dict)  # Parquet has types of its own
    header: dict[str, str] = field(default_factory=dict)  # of a table: each column's cell in it
    top: list[list[str]] = field(default_factory=list)  # of a table: its first rows, with any titles

    def add(self, label: str, source: str, *, exact: bool = False, absent: bool = False, **options: Any) -> str:
        """With `exact`, letter case counts, since paths that share an element must spell it the same way."""
        name, source = column_name(label, self.options), as_from(source)
        self.options[name] = ({} if name == (source if exact else source.lower()) else {"from": source}) | options
        if absent:
            self.options[name]["may_be_absent"] = True
        return name


def as_from(header: str) -> str:
    """In `from`, {store} would be a field of the path. Readers find that header without its braces too."""
    return header[1:-1] if re.fullmatch(r"\{\w+\}", header) else header


def opened(paths: Iterable[Path]) -> Iterator[BinaryIO]:
    """Each file's contents, which are closed when the next is asked for."""
    for path in paths:
        with path.open("rb") as file:
            yield unpacked(file, path.name)


def flat_columns(stream: BinaryIO, source: Source) -> Columns:
    columns = Columns()
    types: dict[str, pa.DataType] = {}
    if source.format == "parquet":
        with open_parquet(stream) as (_, parquet):
            schema = parquet.schema_arrow
        names = schema.names
        types = {stored.name.strip(): stored.type for stored in schema}
    else:
        top = _sheet_rows(stream, source, columns) if source.format == "excel" else csv_rows(stream, source)
        names = likely_header(top) if source.header else [f"column_{i + 1}" for i in range(len(top[0]))]
        if source.header and names != top[0]:
            columns.skipped.append("the lines above the header, which are taken for titles")
        columns.top = top

    seen: dict[str, str] = {}
    for position, header in enumerate(map(str.strip, names), 1):
        kind = types.get(header)
        if kind and (not header or pa.types.is_nested(kind) or pa.types.is_duration(kind)):
            columns.unfit.append(f"{header}, which is a {kind}" if header else f"field {position}, which has no name")
        elif twin := seen.get(header.casefold()):
            if twin.lower() != header.lower():  # Straße and STRASSE. The reader reports any other repeat.
                columns.unfit.append(f"{header}, which a contract cannot tell from {twin}")
        elif header:
            seen[header.casefold()] = header
            name = columns.add(header, header)
            columns.header[name] = header
            if kind:
                columns.stored_types[name] = kind.value_type if pa.types.is_dictionary(kind) else kind
    return columns


def _sheet_rows(stream: BinaryIO, source: Source, columns: Columns) -> list[list[str]]:
    """Reads the top of the first sheet that has a table, and so passes over a cover sheet."""
    first: list[list[str]] = []
    with open_workbook(stream) as workbook:
        filled = [name for name in workbook.sheet_names(source.sheet) if next(workbook.sheet(name).rows(), None)]
        if len(filled) > 1 and not source.sheet:
            columns.skipped.append(f"all but one of the sheets {', '.join(filled)}: draft a feed for each with --sheet")
        for name in filled:
            rows = [fields for _, fields in top_rows(workbook.sheet(name))]
            if sum(sum(map(bool, row)) > 1 for row in rows) > 1:
                return rows
            first = first or rows
    if not first:
        raise Unreadable(Code.EMPTY_FILE, "the workbook is empty")
    return first
