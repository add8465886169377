"""Reads one sheet of a workbook as a CSV file would be read. Lines are the sheet's row numbers."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice, takewhile
from typing import Any, BinaryIO

import pyarrow as pa
from python_calamine import CellError

from lakegate.contract.model import Contract
from lakegate.formats.batch import LINE, ROW, TextBatch
from lakegate.formats.faults import Faults, Unreadable
from lakegate.formats.header import Header, named_header, no_header, positional_header, search_header
from lakegate.formats.limits import MAX_TITLE_LINES
from lakegate.formats.strays import Strays
from lakegate.formats.typed import in_format, needs_comma, stored_cells
from lakegate.formats.workbook import Sheet, Workbook, open_workbook

_BATCH_CELLS = 500_000
_DIGITS = 15  # all that Excel keeps of a number. Beyond them is only the noise of binary fractions.

_ERROR = "is an error of the spreadsheet, not a value"
_SHORTENED = f"is a number of more than {_DIGITS} digits, of which Excel keeps no more: format the cells as text"
_UNSAVED = "is a formula that was saved without its result: open the workbook in a spreadsheet, and save it"
_MERGED = "is merged with other cells of the table, so it is unclear which have the value: unmerge them"


@dataclass(frozen=True)
class _Table:
    sheet: Sheet
    header: Header
    line: int  # of the header, or 0
    titles: list[tuple[int, list[str]]]

    @property
    def shift(self) -> int:
        """The sheet's column of the first field."""
        return self.sheet.first_column if self.line else 0


def read_excel(stream: BinaryIO, contract: Contract) -> Iterator[TextBatch]:
    with open_workbook(stream) as workbook:
        table = _only_table(workbook, contract)
        header, strays, faults = table.header, Strays(table.header, contract), Faults()
        yield strays.opening(table.titles)

        footer: deque[tuple[int, list[Any]]] = deque()
        records = _without_footer(table, footer, contract.source.footer_rows)
        rows, last_line = 0, table.line
        while chunk := list(islice(records, max(1, _BATCH_CELLS // header.width))):
            fields, problems = strays.among_rows(_fields(chunk, rows, table, contract, faults))
            cells = header.cells(fields, contract) | {ROW: fields[ROW], LINE: fields[LINE]}
            kept = [chunk[row - rows - 1][1] for row in fields[ROW].to_pylist()]
            cells |= stored_cells(kept, header.positions, contract)
            yield TextBatch(pa.table(cells), len(chunk), problems, header.missing, intact=not problems)
            rows, last_line = rows + len(chunk), chunk[-1][0]
        yield strays.footer((line, list(map(as_text, row))) for line, row in footer)
        _note_hidden_gaps(table, footer[0][0] if footer else None, last_line, faults)
        yield faults.batch()


def as_text(cell: Any) -> str:
    """A cell as a person reads it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        text = f"{cell:.{_DIGITS}g}"
        return f"{Decimal(text):f}" if "e-0" in text else text
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    return str(cell.value if isinstance(cell, CellError) else cell)


def top_rows(sheet: Sheet) -> list[tuple[int, list[str]]]:
    rows = takewhile(lambda row: row[0] <= MAX_TITLE_LINES, sheet.rows())
    return [(line, list(map(as_text, row))) for line, row in rows]


def _only_table(workbook: Workbook, contract: Contract) -> _Table:
    """Without `source.sheet`, the one sheet that has the contract's header. A second would be rows left behind."""
    best, rivals, first_line = None, [], None
    for name in workbook.sheet_names(contract.source.sheet):
        sheet = workbook.sheet(name)
        if not (first := next(sheet.rows(), None)):
            continue
        first_line = first_line or ",".join(map(as_text, first[1]))
        if table := _find_table(sheet, contract):
            found = len(table.header.positions)
            if not table.header.missing or 2 * found > len(contract.columns):
                rivals.append(name)
            if best is None or found > len(best.header.positions):
                best = table
    if len(rivals) > 1:
        raise Unreadable("more than one sheet could be the table: set source.sheet", value=", ".join(rivals))
    if best is None:
        raise no_header(contract, "source.sheet", first_line) if first_line else Unreadable("the workbook is empty")
    return best


def _find_table(sheet: Sheet, contract: Contract) -> _Table | None:
    if not contract.source.header:
        width = max(sheet.first_column + sheet.cells.width, len(contract.columns))
        return _Table(sheet, positional_header(width, contract), 0, [])
    rows = top_rows(sheet)
    if not (found := search_header(([fields] for _, fields in rows), contract)):
        return None
    line, fields = rows[found[0]]
    return _Table(sheet, named_header(fields, contract, line), line, rows[: found[0]])


def _without_footer(table: _Table, footer: deque[tuple[int, list[Any]]], size: int) -> Iterator[tuple[int, list[Any]]]:
    left = [] if table.line else [""] * table.sheet.first_column  # without a header, positions count from column A
    for line, row in table.sheet.rows():
        if line > table.line:
            footer.append((line, left + row + [""] * (table.header.width - len(left) - len(row))))
            if len(footer) > size:
                yield footer.popleft()


def _fields(
    chunk: list[tuple[int, list[Any]]], rows: int, table: _Table, contract: Contract, faults: Faults
) -> pa.Table:
    """One column a field, named by position, plus ROW and LINE."""
    lines, records = zip(*chunk, strict=True)
    names = {i: name for name, i in table.header.positions.items()}
    fields = {}
    for i, cells in enumerate(zip(*records, strict=True)):
        texts = [(cell if type(cell) is str else as_text(cell)) or None for cell in cells]
        if name := names.get(i):
            if contract.columns[name].type == "string" and (masks := table.sheet.survey.masks.get(i + table.shift)):
                texts = [
                    _padded(cell, masks.get(line - 1)) or text
                    for cell, text, line in zip(cells, texts, lines, strict=True)
                ]
            for at, message in _respell(cells, texts, name, contract):
                faults.add((name, message), rows + at + 1, lines[at], as_text(cells[at]))
        fields[str(i)] = pa.array(texts, pa.string())
    return pa.table(fields | {ROW: pa.arange(rows + 1, rows + len(chunk) + 1), LINE: pa.array(lines)})


def _padded(cell: Any, mask: str | None) -> str | None:
    """A code that is kept as a number, and shown with its leading zeros by a display format such as 000-0000."""
    if not mask or type(cell) not in (int, float) or cell < 0 or cell % 1:
        return None
    digits = f"{cell:.0f}".zfill(mask.count("0"))
    surplus = len(digits) - mask.count("0")
    return digits[:surplus] + mask.replace("0", "{}").format(*digits[surplus:])


def _respell(
    cells: tuple[Any, ...], texts: list[str | None], name: str, contract: Contract
) -> Iterator[tuple[int, str]]:
    """Changes `texts` to what the column's check expects, and gives the faults that the check could not see."""
    column = contract.columns[name]
    comma = needs_comma(column, contract.source)
    for i, cell in enumerate(cells):
        kind = type(cell)
        if kind is float or kind is int:
            text = repr(cell) if column.type == "double" else texts[i] or ""
            texts[i] = text.replace(".", ",") if comma else text
            if column.type == "string" and abs(cell) >= 10**_DIGITS:
                yield i, _SHORTENED
        elif column.format and isinstance(cell, date):
            texts[i] = in_format(str(cell), column)
        elif kind is CellError and column.type == "string" and texts[i] not in contract.source.null_values:
            yield i, _ERROR


def _note_hidden_gaps(table: _Table, footer_line: int | None, last_line: int, faults: Faults) -> None:
    """Cells that are read as empty, although a person sees a value in them."""
    names = {i + table.shift: name for name, i in table.header.positions.items()}
    for row, column in table.sheet.survey.unsaved:
        if column in names and table.line <= row and (footer_line is None or row + 1 < footer_line):
            faults.add((names[column], _UNSAVED), None, row + 1, None)
    for (top, left), (bottom, right) in table.sheet.merged:
        covered = [name for column, name in names.items() if left <= column <= right]
        if top >= table.line and len(covered) * (min(bottom + 1, last_line) - top) > 1:
            faults.add((covered[0], _MERGED), None, top + 1, None)
