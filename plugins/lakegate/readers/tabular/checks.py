"""Checks a whole table: no ruler, total or trailer may load as a row, and no row be left out as a footer."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from lakegate.contract.columns import Column
from lakegate.contract.reading import Reading
from lakegate.readers.batch import FIRST, LINE, ROW, FooterRow, Read, TextBatch
from lakegate.readers.tabular.footer import Body, trailers
from lakegate.readers.tabular.row_filter import doubtful_ruler
from lakegate.readers.tabular.totals import TotalsFinder

_LAST_ROWS = 200  # A footer is compared with so many rows.
_ANY_TEXT = Column(type="string")


def check_rows(read: Read, reading: Reading) -> Iterator[TextBatch]:
    """A table's batches, and then one with the suspicions. The file is read again only if figures must be added up."""
    batches = read()
    first = next(batches)
    # What a line is taken for must not depend on the order in which the contract lists its columns.
    reading = replace(reading, declared=dict.fromkeys(first.order, _ANY_TEXT) | reading.columns)
    totals = TotalsFinder(reading)
    last_rows: pa.Table | None = None
    footer: list[FooterRow] = []
    problems = []
    rows, intact = 0, True
    for batch in chain([first], batches):
        rows += batch.rows
        intact &= batch.intact
        footer += batch.footer
        if batch.cells:
            cells = batch.cells.select([*reading.columns, ROW, LINE])
            totals.search(cells)
            if last_rows is None:
                problems += doubtful_ruler(cells, reading)
            else:
                cells = pa.concat_tables([last_rows, cells])
            last_rows = cells[-_LAST_ROWS:]
        if FIRST in reading.columns and batch.cells is not None:
            yield replace(batch, cells=batch.cells.drop_columns(FIRST))
        else:
            yield batch
    if intact:
        problems = totals.problems(read) + problems
    if last_rows:
        problems += trailers(last_rows, reading)
    if footer:
        problems += Body(last_rows, rows, read, reading).lost_rows(footer)
    if problems:
        yield TextBatch(problems=problems)
