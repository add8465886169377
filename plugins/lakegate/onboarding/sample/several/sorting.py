"""Sorts samples by their format and header, so that those which are alike can be read together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from lakegate.contract.formats import FORMATS, NESTED, applying, formats_with
from lakegate.contract.source import Source
from lakegate.engines.duckdb import DuckDB
from lakegate.findings import Problem
from lakegate.onboarding.sample.contents.columns import flat_columns, opened
from lakegate.onboarding.sample.contents.header import likely_header
from lakegate.onboarding.sample.contents.nested import leaves_in
from lakegate.onboarding.sample.contents.shape import RECORD_GUESS, Shape, format_of, record_of
from lakegate.onboarding.sample.contents.survey import validated
from lakegate.onboarding.sample.several.encodings import UTF_8, Encodings
from lakegate.onboarding.sample.several.samples import SampleFile
from lakegate.pipeline.feed import Progress
from lakegate.readers.faults import Unreadable
from lakegate.readers.tabular.row_filter import NUMBER_OR_TIME

Settings = dict[str, Any]


@dataclass(eq=False)
class Group:
    """The files of one shape."""

    files: list[SampleFile]
    shape: Shape
    names: dict[str, str] = field(default_factory=dict)  # what the contract calls each of the shape's columns


class Sorter:
    def __init__(self, engine: DuckDB, declared: Settings, encodings: Encodings, progress: Progress) -> None:
        self.unreadable: dict[SampleFile, list[Problem]] = {}
        self._engine, self._declared, self._encodings, self._progress = engine, declared, encodings, progress

    def sort(self, files: Sequence[SampleFile]) -> list[Group]:
        for file in files:
            file.format = (format_of(file.name) | self._declared).get("format", "csv")
        self._check_options({file.format for file in files})
        kinds = defaultdict(list)
        for file in files:
            with self._reading([file]):
                if "encoding" in FORMATS[file.format].settings:
                    file.encodings = self._encodings.of(file)
                kinds[file.format, UTF_8 if UTF_8 in file.encodings else min(file.encodings, default=None)].append(file)
        groups: list[Group] = []
        for (format_, encoding), own in kinds.items():
            source = applying({"path": "*", **self._declared, "format": format_, "encoding": encoding}, format_)
            groups += self._by_records(own, source) if format_ in NESTED else self._by_header(own, source)
        return groups

    def _check_options(self, formats: set[str]) -> None:
        """An option must suit some of the files."""
        for name, value in self._declared.items():
            format_ = min(formats.intersection(formats_with(name)) or formats)
            validated(Source, applying({"path": "*", "format": format_, "record": "any"}, format_) | {name: value})

    @contextmanager
    def _reading(self, files: Sequence[SampleFile]) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.unreadable |= {file: list(error.batch().problems) for file in files}

    def _explored(self, files: Sequence[SampleFile], source: Settings) -> Shape:
        shape = Shape(self._engine, [file.path for file in files], source, self._progress, either_mark=True)
        shape.explore()
        return shape

    def _group(self, files: list[SampleFile], source: Settings, comments: dict[str, str]) -> Iterator[Group]:
        with self._reading(files):
            shape = self._explored(files, source)
            shape.comments |= comments
            yield Group(files, shape)

    def _by_header(self, files: list[SampleFile], source: Settings) -> Iterator[Group]:
        """Files without a header all start differently, but with numbers and codes in the same fields."""
        settings = validated(Source, source)
        similar: dict[Hashable, dict[Hashable, list[SampleFile]]] = defaultdict(lambda: defaultdict(list))
        for file in files:
            with self._reading([file]):
                (columns,) = (flat_columns(stream, settings) for stream in opened([file.path]))
                header = tuple(likely_header(columns.top) if columns.top and settings.header else columns.header)
                digits = tuple(any(map(str.isdigit, cell)) + bool(NUMBER_OR_TIME.fullmatch(cell)) for cell in header)
                exact = (header, *map(str, columns.stored_types.values()), *columns.unfit, *columns.skipped)
                similar[digits if columns.top and any(digits) else exact][exact].append(file)
        for by_header in similar.values():
            alike = [file for own in by_header.values() for file in own]
            if len(by_header) > 1 and "header" not in source and (why := self._why_headless(alike[0], source)):
                yield from self._group(alike, source | {"header": False}, {"source.header": why})
            else:
                for own in by_header.values():
                    yield from self._group(own, source, {})

    def _why_headless(self, file: SampleFile, source: Settings) -> str | None:
        with suppress(Unreadable):
            return self._explored([file], source).comments.get("source.header")
        return None

    def _by_records(self, files: list[SampleFile], source: Settings) -> Iterator[Group]:
        """A file joins others unless each side always has a path that the other never has."""
        guesses = {}
        for file in files if source["format"] == "xml" and "record" not in source else ():
            with self._reading([file]):
                guesses[file] = {"record": record_of(file.path, source)}
        # A file with one record does not show which element repeats, so the usual one is tried first.
        usual = [{"record": name} for name, _ in Counter(own["record"] for own in guesses.values()).most_common(1)]
        pools: list[tuple[Settings, dict[str, bool], list[SampleFile]]] = []
        for file in (file for file in files if file not in self.unreadable):
            with self._reading([file]):
                for guess in (*usual, guesses.get(file, {})):
                    (leaves,) = (leaves_in(stream, validated(Source, source | guess)) for stream in opened([file.path]))
                    if leaves:
                        break
                for own, known, members in pools:
                    if own == guess and _belong_together(known, leaves):
                        known.update({leaf: bool(known.get(leaf) and leaves.get(leaf)) for leaf in known | leaves})
                        members.append(file)
                        break
                else:
                    pools.append((guess, leaves, [file]))
        for guess, _, members in pools:
            yield from self._group(members, source | guess, {"source.record": RECORD_GUESS} if guess else {})


def _belong_together(one: dict[str, bool], other: dict[str, bool]) -> bool:
    only_one, only_other = (any(a[leaf] for leaf in a.keys() - b.keys()) for a, b in ((one, other), (other, one)))
    return not (only_one and only_other) and 2 * len(one.keys() & other.keys()) > min(len(one), len(other))
