"""One of several samples, and how messages name a number of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import BinaryIO

from lakegate.contract.place import Sender, key_of
from lakegate.text import some_of

_NAMED = 3


@dataclass(eq=False)
class SampleFile:
    path: Path
    name: str  # its path under the feed's folder
    sender: Sender
    day: date | None
    encodings: tuple[str, ...] = ()  # those that read it rightly, if it is text
    format: str = "csv"
    delimiter: str | None = None
    # By column:
    conventions: dict[str, set[str]] = field(default_factory=dict)  # of its numbers
    date_styles: dict[str, tuple[object, ...]] = field(default_factory=dict)  # equal in files that write dates alike
    signs: set[tuple[str, str]] = field(default_factory=set)  # see contents/evidence.py
    only_values: dict[str, str] = field(default_factory=dict)  # a value of its path that every row has
    filled: set[str] = field(default_factory=set)
    rows: int = 0

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    @property
    def who(self) -> str:
        return key_of(self.sender)

    @property
    def look(self) -> tuple[str, str | None]:
        """Files that differ in this come from different programs, so that one says nothing of the other."""
        return self.format, self.delimiter


def some(names: Iterable[str]) -> str:
    return some_of(list(dict.fromkeys(names)), _NAMED)


def some_files(files: Iterable[SampleFile]) -> str:
    return some(file.name for file in files)
