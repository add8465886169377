"""Finds lines of totals among a table's rows. Under a column of text, they would load as rows and double every sum.

It looks at text alone, so that `infer` sees what a load will, before any column has a type. A customer may be called
Total, so a label counts only with other signs: empty cells where rows have values, or figures that add up.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.model import Contract
from lakegate.findings import Sample, excerpt, suspicion
from lakegate.formats.batch import LINE, ROW, TextBatch, content_of
from lakegate.formats.labels import HAS_LABEL, TRAILER, Label, label_of, may_have_label
from lakegate.formats.likeness import filled_cells, usually_filled
from lakegate.formats.sums import FIGURE, Evidence, weigh

Read = Callable[[], Iterator[TextBatch]]  # starts at the top of the file

_LAST_ROWS = 5  # remarks may follow the totals
_LABEL_COLUMNS = 3  # above the last rows, only so many columns of text are searched
_MAX_SUSPECTS = 200  # of those with gaps, and again of those without
_MESSAGE = (
    "looks like a line of totals, not a row of data: set source.footer_rows if it ends the table, or send the table "
    "without it. If it is data, release the file with --force, which loads it as a row, or name the label in its "
    "column's `pattern`"
)


@dataclass(frozen=True)
class Signs:
    """What a row shows of being a total, before anything is added up."""

    label: Label
    text: str  # the label, or else the first cell
    figures: dict[str, str]  # those after the label: an id before it may add up by chance
    bare: bool  # it has nothing else
    gaps: bool  # it leaves out what other rows have
    last: bool = False  # no row with figures follows, but for other totals

    @classmethod
    def of(cls, cells: Mapping[str, str], usual: set[str]) -> "Signs":
        """`cells` are the filled ones, and `usual` the columns that other rows fill."""
        cells = {name: cell for name, cell in cells.items() if cell.strip("-")}
        labels = [Label.NONE if FIGURE.fullmatch(cell) else label_of(cell) for cell in cells.values()]
        label = max(labels, default=Label.NONE)
        onwards = list(cells.items())[labels.index(label) if label else 0 :]
        figures = {name: cell for name, cell in onwards if FIGURE.fullmatch(cell)}
        bare = len(cells) == len(figures) + bool(label)
        return cls(label, onwards[0][1] if cells else "", figures, bare, gaps=not usual <= cells.keys())

    @property
    def is_plain_total(self) -> bool:
        """Whatever its figures are."""
        return self.bare and (self.label == Label.SURE or (self.label == Label.ALONE and self.gaps))

    def is_likely_total(self, evidence: list[Evidence]) -> bool:
        """Although it does not add up."""
        if self.label >= Label.ALONE:
            stands_out = self.gaps or (self.bare and self.last)
        else:
            stands_out = bool(self.label) and self.gaps and self.bare
        return stands_out and any(figure.exceeds for figure in evidence)

    def adds_up(self, evidence: list[Evidence]) -> bool:
        """Totals may have an average among them, but then there must be other signs."""
        sums = sum(figure.adds_up or (figure.exceeds and self.label == Label.SURE) for figure in evidence)
        if not self.label:
            return 0 < sums == len(evidence)
        return sums > 0 and (self.gaps or 2 * sums >= len(evidence))


def from_the_end(cells: pa.Table) -> Iterator[dict[str, Any]]:
    """The last rows, upwards. Most callers stop at the first."""
    for i in reversed(range(len(cells))[-_LAST_ROWS:]):
        yield cells.slice(i, 1).to_pylist()[0]


def with_totals_check(read: Read, contract: Contract) -> Iterator[TextBatch]:
    """`read` is called again only if a row looks like totals."""
    suspects, sound = _Suspects(contract), True
    for batch in read():
        sound &= batch.intact
        if batch.cells and len(contract.columns) > 1:
            suspects.search(batch.cells)
        yield batch
    if sound and (rows := _totals(suspects.all(), read)):
        yield TextBatch(problems=suspicion(_MESSAGE, list(map(suspects.sample, rows))))


def _totals(suspects: dict[int, Signs], read: Read) -> list[int]:
    # Full rows that merely have the word in a name are not worth a second reading.
    if not any(s.bare or s.gaps or s.last or s.label > Label.AMONG_WORDS for s in suspects.values()):
        return []
    evidence = weigh(read(), {row: signs.figures for row, signs in suspects.items()})
    adding_up = {row for row, signs in suspects.items() if signs.adds_up(evidence[row])}
    # What a full row is called is a name, also where another leaves something out.
    names = {signs.text for row, signs in suspects.items() if not (signs.gaps or signs.last or row in adding_up)}
    # Of many rows with a label, some add up by chance.
    labelled, agreeing = (Counter(suspects[row].label for row in rows) for rows in (suspects, adding_up))
    return [
        row
        for row, signs in sorted(suspects.items())
        if signs.is_plain_total
        or (signs.is_likely_total(evidence[row]) and signs.text not in names)
        or (row in adding_up and (signs.last or 2 * agreeing[signs.label] >= labelled[signs.label]))
    ]


class _Suspects:
    """The rows that may be totals."""

    def __init__(self, contract: Contract) -> None:
        self.contract, self.first = contract, next(iter(contract.columns))
        self.texts = [name for name, column in contract.columns.items() if column.type == "string"][:_LABEL_COLUMNS]
        self.signs: dict[int, Signs] = {}
        self.lines: dict[int, int] = {}
        self.room = dict.fromkeys([True, False], _MAX_SUSPECTS)
        self.recent: list[pa.Table] = []

    def search(self, cells: pa.Table) -> None:
        self.recent = [*self.recent[-1:], cells.select([*self.contract.columns, ROW, LINE])]
        text = b"".join(content_of(chunk) for name in self.texts for chunk in cells[name].chunks)
        marks = [self._has_label(cells)] if may_have_label(text) else []
        if cells[self.first].null_count:
            marks.append(self._has_no_text(cells))
        if not (marks and len(marked := cells.filter(reduce(pc.or_, marks)))):
            return
        usual = self._usual()
        has_gaps = reduce(pc.or_, (pc.is_null(marked[name]) for name in usual), pa.repeat(False, len(marked)))
        for gaps, room in self.room.items():
            rows = marked.filter(pc.equal(has_gaps, gaps)).slice(0, room).to_pylist()
            self.room[gaps] -= len(rows)
            for row in rows:
                signs = Signs.of(filled_cells(row, self.contract), usual)
                if signs.figures and (signs.label or (signs.bare and signs.gaps)):
                    self._add(row, signs)

    def all(self) -> dict[int, Signs]:
        """Once the file is read. The last rows may have their label in any column."""
        for row in from_the_end(pa.concat_tables(self.recent)) if self.recent else ():
            cells = filled_cells(row, self.contract)
            signs = Signs.of(cells, set())
            if signs.label or (signs.bare and signs.figures and self.first not in cells):
                signs = replace(Signs.of(cells, self._usual()), last=True)
                label_alone = signs.is_plain_total and len(self.contract.columns) > 2
                if signs.figures or (label_alone and not TRAILER.fullmatch(signs.text)):
                    self._add(row, signs)
            if signs.figures and not signs.label:
                break
        return self.signs

    def sample(self, row: int) -> Sample:
        return Sample(row=row, line=self.lines[row], value=excerpt(self.signs[row].text))

    def _add(self, row: Mapping[str, Any], signs: Signs) -> None:
        # In a table of statistics, Total may be a category. The contract says so by naming it in a pattern.
        if not (signs.label and any(signs.text in (column.pattern or "") for column in self.contract.columns.values())):
            self.signs[row[ROW]], self.lines[row[ROW]] = signs, row[LINE]

    def _has_label(self, cells: pa.Table) -> pa.ChunkedArray:
        found = (pc.fill_null(pc.match_substring_regex(cells[name], HAS_LABEL), False) for name in self.texts)
        return reduce(pc.or_, found, pa.repeat(False, len(cells)))

    def _has_no_text(self, cells: pa.Table) -> pa.ChunkedArray:
        """What a spreadsheet's sum button leaves: nothing first, and no word where a label could stand."""
        empty = pc.is_null(cells[self.first])
        starts = (pc.utf8_slice_codeunits(pc.if_else(empty, cells[name], None), 0, 1) for name in self.texts)
        return reduce(pc.and_not, (pc.fill_null(pc.utf8_is_alpha(start), False) for start in starts), empty)

    def _usual(self) -> set[str]:
        """From the ordinary rows nearby. The very last may be a remark."""
        nearby = pa.concat_tables(self.recent)[-1000:-1]
        ordinary = pc.invert(pc.or_(self._has_label(nearby), self._has_no_text(nearby)))
        return usually_filled(nearby.filter(ordinary), self.contract)
