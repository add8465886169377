"""What a reader finds wrong with a file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from lakegate.contract.reading import Reading
from lakegate.findings import MAX_SAMPLES, Problem, Sample, excerpt
from lakegate.problems import Code
from lakegate.readers.batch import LINE, ROW, TextBatch, count_lines
from lakegate.readers.limits import MAX_COLUMNS

_MAX_KINDS = 1000  # A file can name another extra column in every row.


class Kind(NamedTuple):
    """A kind of fault. All faults of one kind are reported as one problem."""

    code: Code
    message: str
    column: str | None = None

    def of(self, column: str | None) -> "Kind":
        return Kind(self.code, self.message, column)

    def problems(self, samples: Sequence[Sample], count: int | None = None) -> list[Problem]:
        """One problem, or none if there are no samples. By default, each fault has its sample."""
        if not samples:
            return []
        return [Problem(**self._asdict(), count=count or len(samples), samples=list(samples[:MAX_SAMPLES]))]

    def in_rows(self, rows: pa.Table, shown: str) -> list[Problem]:
        """The problem of rows that all have this fault. Its samples show the column `shown`."""
        first = rows.select([ROW, LINE, shown])[:MAX_SAMPLES].to_pylist()
        return self.problems([Sample(row=r[ROW], line=r[LINE], value=excerpt(r[shown])) for r in first], len(rows))


EXTRA = Kind(Code.EXTRA_COLUMN, "extra column: add it to the contract, or set source.extra_columns to ignore")


def missing_column(name: str, reading: Reading, why: str, sample: Sample) -> Problem:
    if len(names := reading.names(name)) > 1:
        why += f" as {_listed(names, 'or')}"
    hint = "" if reading.is_required(name) else ". If files may lack it, set may_be_absent on it"
    return Problem(code=Code.MISSING_COLUMN, column=name, message=f"missing column: {why}{hint}", samples=[sample])


def several_names(column: str, names: Iterable[str]) -> Kind:
    """A file has more than one of the names in a column's `from`, so either could be the one that is meant."""
    message = (
        f"repeated column: the file has {_listed(names, 'and')}, which are names of one column. "
        "Send only one, or say in a layout which one these files mean"
    )
    return Kind(Code.REPEATED_COLUMN, message, column)


def _listed(names: Iterable[str], conjunction: str) -> str:
    *others, last = (f"'{excerpt(name)}'" for name in names)
    return f"{', '.join(others)} {conjunction} {last}"


class Unreadable(Exception):
    """Nothing after this point can be trusted. `before` is the text between the last block and the fault."""

    def __init__(self, code: Code, message: str, before: bytes = b"", value: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.before = before
        self.value = excerpt(value)

    def batch(self, lines_before: int | None = None) -> TextBatch:
        line = None if lines_before is None else lines_before + count_lines(self.before) + 1
        return TextBatch(problems=Kind(self.code, str(self)).problems([Sample(line=line, value=self.value)]))


def over_limit(message: str, value: str | None = None) -> Unreadable:
    return Unreadable(Code.LIMIT_EXCEEDED, message, value=value)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise over_limit(f"has more than {MAX_COLUMNS:,} columns, the limit")


class Faults:
    """Counts faults that are found one at a time, and keeps samples of each kind."""

    def __init__(self) -> None:
        self.counts: Counter[Kind] = Counter()
        self._samples: dict[Kind, list[Sample]] = defaultdict(list)

    def add(
        self, kind: Kind, row: int | None, line: int, value: object, key: Mapping[str, str | None] | None = None
    ) -> None:
        if kind not in self.counts and len(self.counts) >= _MAX_KINDS:
            kind = kind.of(None)
        if not self.only_counts(kind):
            key = {name: excerpt(part) for name, part in (key or {}).items()}
            self._samples[kind].append(Sample(row=row, line=line, value=excerpt(value), key=key))
        self.counts[kind] += 1

    def only_counts(self, kind: Kind) -> bool:
        """Whether this kind has all its samples, so that more of it need only be counted."""
        return self.counts[kind] >= MAX_SAMPLES

    def batch(self) -> TextBatch:
        problems = [p for kind, samples in self._samples.items() for p in kind.problems(samples, self.counts[kind])]
        return TextBatch(problems=problems)
