"""What has been found in one file so far. It stays small however many rows are wrong."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from lakegate.findings import Findings, Problem, merge_into
from lakegate.readers.batch import TextBatch


@dataclass
class Tally:
    rows: int = 0
    bytes_read: int = 0
    typed: bool = True
    missing: Sequence[str] = ()  # the columns that the file lacks
    unread: set[str | None] = field(default_factory=set)  # those too, and any of which the reader lost a value
    delimiter: str | None = None
    problems: dict[tuple[str | None, str], Problem] = field(default_factory=dict)
    conventions: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by column

    def add_problems(self, problems: Iterable[Problem]) -> None:
        merge_into(self.problems, problems)

    def add_read(self, batch: TextBatch) -> None:
        self.rows += batch.rows
        self.typed &= batch.intact
        self.delimiter = self.delimiter or batch.delimiter
        if batch.missing and not self.missing:
            # An XML or JSON file shows only at its end that it lacks a column. That problem replaces the others.
            self.missing = batch.missing
            self.drop_problems(self.missing)
        if not batch.intact:
            self.unread.update(batch.missing, (p.column for p in batch.problems if not p.heuristic))
        self.add_problems(batch.problems)

    def drop_problems(self, columns: Container[str]) -> None:
        self.problems = {kind: old for kind, old in self.problems.items() if old.column not in columns}

    def findings(self) -> Findings:
        problems = sorted(
            self.problems.values(), key=lambda problem: (problem.samples and problem.samples[0].line) or 0
        )
        return Findings(rows=self.rows, problems=problems, typed=self.typed)


class Tallies(dict[int, Tally]):
    """By the input's number."""

    def __missing__(self, number: int) -> Tally:
        return self.setdefault(number, Tally())

    def add_checked(self, checked: Mapping[int, Tally]) -> None:
        """Adds what the checks found in later rows. The empty cells of a missing column are no further problem."""
        for number, found in checked.items():
            tally = self[number]
            tally.add_problems(problem for problem in found.problems.values() if problem.column not in tally.missing)
            tally.typed &= found.typed
            for column, conventions in found.conventions.items():
                tally.conventions[column] |= conventions
