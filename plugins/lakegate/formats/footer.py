"""Tells a footer from a row of data, so that a file which comes without its footer does not lose a row instead."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from lakegate.contract.model import Contract
from lakegate.formats.batch import ROW, FooterRow
from lakegate.formats.labels import MARKER, RECORD_TYPE, REMARK, TRAILER, Label
from lakegate.formats.likeness import filled_cells, fits, shape, usually_filled, would_pass
from lakegate.formats.sums import weigh
from lakegate.formats.totals import Read, Signs


@dataclass
class Body:
    """The rows above a footer."""

    contract: Contract
    last_rows: pa.Table
    count: int
    read: Read  # called only for a footer row that would pass as data, and may be a sum

    def has_lost(self, row: FooterRow) -> bool:
        """Whether it could be one of the rows, and nothing tells it from them."""
        cells = filled_cells(row.cells, self.contract)
        if not any(map(str.isalnum, "".join(cells.values()))):
            return False
        if not ((row.surplus == 0 and would_pass(cells, self.contract)) or self._is_damaged_row(row, cells)):
            return False
        signs = Signs.of(cells, self._usual)
        return not (self._is_trailer(cells, signs) or self._is_remark(cells, signs) or self._is_totals(cells, signs))

    def _is_damaged_row(self, row: FooterRow, cells: dict[str, str]) -> bool:
        """One that was cut off or has a bad value would hold the file anywhere else, so it must not vanish here."""
        alike = [shape(cell) in self._shapes[name] for name, cell in cells.items()]
        *whole, (_, last) = cells.items()
        if row.may_be_cut and row.surplus <= 0:
            if not whole:  # a word or a count alone is a usual footer, and a code is not
                return alike[0] and not last.isalpha() and not self._is_count(last)
            return all(alike[:-1]) and all(fits(cell, self.contract.columns[name]) for name, cell in whole)
        return row.surplus >= 0 and alike[0] and sum(alike) >= max(2, len(self._usual) - 1)

    def _is_trailer(self, cells: dict[str, str], signs: Signs) -> bool:
        first, *rest = cells.values()
        if TRAILER.fullmatch(first) or self._states_the_count(cells, signs):
            return True
        if not MARKER.fullmatch(first) or self._starts_with_a_code(cells):
            return False
        # An item may be called Trailer, but it has other words beside it, or a figure that counts nothing.
        return any(map(self._is_count, rest)) or (not _has_words(rest) and (first.isupper() or not signs.figures))

    def _states_the_count(self, cells: dict[str, str], signs: Signs) -> bool:
        """Alone, or after a record type: a usual one, 999, or what no row above starts with."""
        (name, first), *rest = cells.items()
        if str(self.count) not in (cell.lstrip("0") or "0" for cell in cells.values()):
            return False
        is_unlike = self.count > 1 and len(self._shapes[name]) == 1 and shape(first) not in self._shapes[name]
        is_sparse = signs.gaps and (not rest or set(first) == {"9"})
        return bool(RECORD_TYPE.fullmatch(first)) or is_sparse or (is_unlike and not _has_words(dict(rest).values()))

    def _is_remark(self, cells: dict[str, str], signs: Signs) -> bool:
        (name, first), *rest = cells.items()
        if REMARK.fullmatch(first) and not self._starts_with_a_code(cells):
            return signs.gaps or len(rest) < 2
        # Else only a sentence on its own, where rows have less to say.
        above = [row.get(name, "") for row in self._nearby]
        longer = len(first.split()) > max([2, *(len(cell.split()) + 1 for cell in above)])
        return not rest and signs.gaps and (longer or (": " in first and not any(": " in cell for cell in above)))

    def _is_totals(self, cells: dict[str, str], signs: Signs) -> bool:
        if signs.label and signs.bare and (signs.gaps or signs.label > Label.AMONG_WORDS):
            return True
        # A full row may be the sum of those above it by chance, as 30 is of 10 and 20.
        has_own_label = len(cells) == len(signs.figures) + 1 and not self._starts_with_a_code(cells)
        if not (signs.figures and (signs.label or (signs.gaps and (signs.bare or has_own_label)))):
            return False
        past_the_end = max(self.last_rows[ROW].to_pylist(), default=0) + 1
        return signs.adds_up(weigh(self.read(), {past_the_end: signs.figures})[past_the_end])

    def _is_count(self, cell: str) -> bool:
        """Some senders count the header and the trailer too."""
        return cell.lstrip("0") in (str(self.count + more).lstrip("0") for more in range(3))

    def _starts_with_a_code(self, cells: dict[str, str]) -> bool:
        """Such as #12 or TRL-3, under others like it."""
        name, first = next(iter(cells.items()))
        return shape(first) != shape("word") and shape(first) in self._shapes[name]

    @cached_property
    def _nearby(self) -> list[dict[str, str]]:
        return [filled_cells(row, self.contract) for row in self.last_rows.to_pylist()]

    @cached_property
    def _shapes(self) -> dict[str, set[str]]:
        return {name: {shape(row[name]) for row in self._nearby if name in row} for name in self.contract.columns}

    @cached_property
    def _usual(self) -> set[str]:
        return usually_filled(self.last_rows, self.contract)


def _has_words(cells: Iterable[str]) -> bool:
    return any(cell[0].isalpha() and not MARKER.fullmatch(cell) for cell in cells)
