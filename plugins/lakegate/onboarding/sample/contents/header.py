"""Guesses which row of a CSV file or workbook is its header, and whether it has one at all."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from lakegate.readers.tabular.row_filter import NUMBER_OR_TIME

_DIGITS = re.compile(r"\d+")
_TIME = re.compile(r"\d[-/:年]\d|^\d+\.\d+\.\d+$")


def likely_header(rows: list[list[str]]) -> list[str]:
    # A title fills fewer cells than the rows of the table do.
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = max(set(filled), key=lambda count: (filled.count(count) * count, count))
    at = next(i for i, count in enumerate(filled) if count >= usual)
    # So does a header that leaves a column unnamed, as pandas does its index. But it reaches the last column, and the
    # row under it is like the next.
    if at and len(above := rows[at - 1]) == len(rows[at]) and above[-1].strip():
        places = _value_places(rows[at])
        wide = filled[at - 1] > max(1, usual / 2) or (places and filled[at - 1] == usual - 1)
        if wide and all(_value_places(row) == places for row in rows[at + 1 : at + 2]):
            return above
    return rows[at]


def is_data(below: Mapping[str, Sequence[str]]) -> bool:
    """Whether the supposed header is data, which would be lost. `below` has some values under each of its cells.

    It is data if each column of numbers, dates or codes starts with one of the same kind. Years in a row are names.
    """
    kinds = {cell: set(map(_kind, values)) or {_kind(cell)} for cell, values in below.items()}
    typed = [cell for cell, found in kinds.items() if None not in found]
    years = [int(cell) for cell in typed if re.fullmatch(r"(?:19|20)[0-9]{2}", cell)]
    steps = {b - a for a, b in pairwise(years)}
    if len(years) == len(typed) and (steps in ({1}, {-1}) or (len(years) > 2 and len(steps) == 1 and 0 not in steps)):
        return False
    codes = [cell for cell, values in below.items() if cell not in typed and _is_code_among(cell, values)]
    named = [cell for cell in typed if _kind(cell) not in kinds[cell]]
    # A cell such as NA may stand among numbers, so the greater part decides.
    return 2 * len(named) < len(typed) + len(codes)


def is_like(row: list[str], data: list[str]) -> bool:
    """Whether a line above a row of data is one too, with fewer values, and not a title or a header with gaps."""
    filled = {i for i in _value_places(data) if i < len(row) and row[i].strip()}
    return row == data or (bool(filled) and filled <= set(_value_places(row)))


def _is_code_among(cell: str, values: Sequence[str]) -> bool:
    """Whether it differs from the values only in its digits, as SKU-001 does from SKU-002."""
    return bool(_DIGITS.search(cell)) and {_DIGITS.sub("9", value) for value in values} == {_DIGITS.sub("9", cell)}


def _kind(cell: str) -> str | None:
    if not _value_places([cell]):
        return None
    return "time" if _TIME.search(cell) else "number"


def _value_places(row: list[str]) -> list[int]:
    """Finds where the row has a number or a date, as few headers do."""
    return [i for i, cell in enumerate(row) if NUMBER_OR_TIME.fullmatch(cell.strip())]
