"""Tells the line of dashes that database clients draw under a header from a row whose cells say "no value"."""

import re
from collections.abc import Mapping, Sequence

from lakegate.contract.model import Contract
from lakegate.formats.header import Header

_STROKE = "[-=_─━═—]"
_DRAWN = re.compile(rf"(?:{_STROKE}|[+|:┼\s])*")  # with psql's crossings and Markdown's colons


def is_ruler(record: Sequence[str], header: Header, contract: Contract) -> bool:
    """Three dashes make a line, and so do two if each cell is as long as its name, as sqlcmd writes them."""
    cells = [cell.strip() for cell in record]
    underlines = list(map(len, cells)) == [len(name.strip()) for name in header.names]
    if not _is_drawn(cells, 2 if underlines else 3):
        return False
    if len(cells) != header.width:
        return True
    return not all(cells[i] in contract.null_values(name) for name, i in header.positions.items() if cells[i])


def may_be_ruler(row: Mapping[str, str], contract: Contract) -> bool:
    """For the filled cells of a row that was kept. A single dash underlines only a name of one letter."""
    letters = all(len(column.header or name) == 1 for name, column in contract.columns.items())
    return len(row) == len(contract.columns) and _is_drawn(list(row.values()), 1 if letters else 2)


def _is_drawn(cells: Sequence[str], strokes: int) -> bool:
    return all(map(_DRAWN.fullmatch, cells)) and any(re.search(_STROKE * strokes, cell) for cell in cells)
