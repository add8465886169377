"""Finds a CSV file's header, which settles its delimiter and which field is which column."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from lakegate.contract.model import Contract
from lakegate.findings import Problem, Sample, excerpt
from lakegate.formats.csv_blocks import Dialect, Unreadable

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 100
MAX_COLUMNS = 10_000
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")


@dataclass(frozen=True)
class Header:
    dialect: Dialect
    width: int  # fields in a record
    positions: dict[str, int]  # where the contract's columns are
    names: list[str]
    size: int = 0  # the bytes and lines from the start of the file to its first record
    lines: int = 0
    unnamed: list[int] = field(default_factory=list)  # fields without a name, which must stay empty
    missing: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)  # the lines above it


def find_header(start: bytes, contract: Contract) -> Header:
    """`start` is the first chunk of the file."""
    if not start.strip():
        raise Unreadable("the file is empty", b"", None)
    lines = [line[0].decode() for line in islice(_LINE.finditer(start), 2 * MAX_TITLE_LINES)]
    header = _named(lines, contract) if contract.source.header else _by_position(lines, contract)
    if header.width > MAX_COLUMNS:
        raise Unreadable(f"has more than {MAX_COLUMNS:,} columns, the limit", b"", None)
    return header


def _splits(lines: list[str], contract: Contract) -> Iterator[tuple[Dialect, list[str], int]]:
    """The first record of `lines` under each possible delimiter, and how many lines it takes."""
    source = contract.source
    for delimiter in source.delimiter or DELIMITERS.replace(source.quote, ""):
        parts = lines[0].rstrip().split(delimiter, MAX_COLUMNS)
        padded = len(parts) > 1 and all(part.startswith(" ") for part in parts[1:] if part) and any(parts[1:])
        reader = csv.reader(lines, delimiter=delimiter, quotechar=source.quote, skipinitialspace=padded)
        try:
            yield Dialect(delimiter, source.quote, padded), next(reader)[: MAX_COLUMNS + 1], reader.line_num
        except csv.Error:  # a field too long to be a name
            yield Dialect(delimiter, source.quote), parts, 1


def _by_position(lines: list[str], contract: Contract) -> Header:
    width = len(contract.columns)
    first = next(i for i, line in enumerate(lines) if line.strip() or i == len(lines) - 1)
    names = list(contract.columns)
    fewest = max((i for i, name in enumerate(names, 1) if not contract.columns[name].may_be_absent), default=1)
    most = MAX_COLUMNS if contract.source.extra_columns == "ignore" else width
    splits = [(dialect, len(fields)) for dialect, fields, _ in _splits(lines[first:], contract)]
    fitting = [(dialect, count) for dialect, count in splits if max(fewest, 2) <= count <= most]
    if len(fitting) > 1:
        later = [line for line in lines[first + 1 :] if line.strip()]
        fitting = [split for split in fitting if all(split[0].delimiter in line for line in later)] or fitting
    if len(fitting) > 1:
        either = " or ".join(repr(dialect.delimiter) for dialect, _ in fitting)
        raise Unreadable(f"the delimiter could be {either}: set source.delimiter", b"\n" * first, lines[first].rstrip())
    # If none fits, the widest split gives the most helpful report.
    dialect, count = fitting[0] if fitting else splits[0] if fewest == 1 else max(splits, key=lambda split: split[1])
    width = count if fewest <= count <= most else width
    return Header(dialect, width, {name: i for i, name in enumerate(names[:width])}, names=names)


def _named(lines: list[str], contract: Contract) -> Header:
    fold, columns = column_finder(contract)
    needed = {name for name, column in contract.columns.items() if not column.may_be_absent}
    best: tuple[int, int, Dialect, list[str], int] | None = None
    for i in range(min(len(lines), MAX_TITLE_LINES)):
        complete = False
        for dialect, fields, height in _splits(lines[i:], contract):
            found = {columns[name] for name in map(fold, fields) if name in columns}
            if len(found) > (best[0] if best else 0):
                best = (len(found), i, dialect, fields, height)
                complete = needed <= found and len(found) > min(1, len(contract.columns) - 1)
        if complete:
            break
    if best is None:
        expected = ", ".join(column.header or name for name, column in contract.columns.items())
        message = (
            f"no header: none of the first {MAX_TITLE_LINES} lines names the columns ({excerpt(expected)}). "
            "Check source.encoding and source.delimiter, or set source.header to false"
        )
        raise Unreadable(message, b"", lines[0].rstrip())

    _, index, dialect, fields, height = best
    own_text = "".join(lines[index : index + height]).encode()
    if dialect.scan(own_text)[0] < len(own_text):
        message = "a quote in the header is not closed where its name ends"
        raise Unreadable(message, "".join(lines[:index]).encode(), lines[index].rstrip())
    matched = [columns.get(fold(name)) for name in fields]
    positions = {name: matched.index(name) for name in contract.columns if name in matched}
    missing = [name for name in contract.columns if name in needed and name not in positions]
    strict = contract.source.extra_columns == "hold"
    return Header(
        dialect=dialect,
        width=len(fields),
        positions=positions,
        size=len("".join(lines[: index + height]).encode()),
        lines=index + height,
        names=fields,
        unnamed=[i for i, name in enumerate(fields) if strict and not name.strip()],
        missing=missing,
        problems=list(_column_problems(fields, matched, missing, contract, index + 1)),
        titles=lines[:index],
    )


def column_finder(contract: Contract) -> tuple[Callable[[str], str], dict[str, str]]:
    """How to compare names, and the column for each. Spacing is ignored, unless only it tells two columns apart."""

    def exact(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().strip("\ufeff ")

    def loose(name: str) -> str:
        # Delimiters stay, or `id;` would pass for `id`. Symbols stay, since an amount in $ is not one in €.
        kept = (c for c in exact(name) if c in ",;|\t" or unicodedata.category(c)[0] not in "PZC")
        return "".join(kept) or exact(name)

    declared = {name: column.header or name for name, column in contract.columns.items()}
    fold = loose if len(set(map(loose, declared.values()))) == len(declared) else exact
    former = {fold(column.was): name for name, column in contract.columns.items() if column.was}
    return fold, former | {fold(header): name for name, header in declared.items()}


def _column_problems(
    fields: list[str], matched: list[str | None], missing: list[str], contract: Contract, line: int
) -> Iterator[Problem]:
    here = [Sample(line=line, value=excerpt(",".join(fields)))]
    for name in missing:
        hint = "" if contract.is_required(name) else ". If files may lack it, set may_be_absent on it"
        yield Problem(column=name, message=f"missing column: the header does not name it{hint}", samples=here)
    for repeated, count in Counter(matched).items():
        if repeated and count > 1:
            yield Problem(column=repeated, message=f"repeated column: the header names it {count} times", samples=here)
    if contract.source.extra_columns == "hold":
        message = "extra column: add it to the contract, or set source.extra_columns to ignore"
        for header, column in zip(fields, matched, strict=True):
            if column is None and header.strip():
                yield Problem(
                    column=excerpt(header), message=message, samples=[Sample(line=line, value=excerpt(header))]
                )
