"""Reads CSV: blocks are parsed in parallel, then numbered in order."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lakegate.contract.model import Contract
from lakegate.findings import MAX_SAMPLES, Problem, Sample, excerpt
from lakegate.formats.batch import LINE, ROW, TextBatch, bytes_match
from lakegate.formats.csv_blocks import Unreadable, count_lines, decode, whole_records
from lakegate.formats.csv_header import Header, find_header
from lakegate.formats.csv_strays import Strays
from lakegate.threads import map_ahead

MAX_CELLS = 5_000_000  # in one parsed block


@dataclass
class _Block:
    """A parsed block. Its rows and lines count from 1 within it."""

    fields: pa.Table  # one column a field, named by position, plus ROW and LINE
    rows: int
    lines: int
    problems: list[Problem] = field(default_factory=list)


def read_csv(stream: BinaryIO, contract: Contract) -> Iterator[TextBatch]:
    rows = lines = 0
    stopped: list[Unreadable] = []
    try:
        chunks = decode(stream, contract.source)
        start = next(chunks, b"")
        header = find_header(start, contract)
    except Unreadable as error:
        yield _unreadable(error, lines)
        return
    lines = header.lines
    strays = Strays(header, contract)
    if problems := [*strays.above_header(), *header.problems]:
        only_extras = all(problem.column not in (None, *contract.columns) for problem in problems)
        yield TextBatch(problems=problems, intact=only_extras)

    def blocks() -> Iterator[bytes]:
        # The error is kept for last: the blocks that are being parsed come before it.
        try:
            yield from whole_records(chain([start[header.size :]], chunks), header.dialect)
        except Unreadable as error:
            stopped.append(error)

    ahead = blocks()
    first = list(islice(ahead, 2))
    run = map_ahead if len(first) > 1 else map  # threads would cost a small file more than they save
    for block in chain.from_iterable(run(lambda text: _parse(text, header, strays), chain(first, ahead))):
        yield _numbered(block, header, contract, rows, lines)
        rows += block.rows
        lines += block.lines
    for fault in stopped:
        yield _unreadable(fault, lines)


def _unreadable(error: Unreadable, lines_before: int) -> TextBatch:
    sample = Sample(line=lines_before + count_lines(error.before) + 1, value=error.value)
    return TextBatch(problems=[Problem(message=str(error), samples=[sample])], intact=False)


def _parse(text: bytes, header: Header, strays: Strays) -> list[_Block]:
    lines = count_lines(text)
    if lines * header.width <= MAX_CELLS:
        return [_parse_block(text, lines, header, strays)]
    # Arrow gives even an empty line all the columns, so a wide file with many of them is parsed in pieces.
    each, step = text.splitlines(keepends=True), MAX_CELLS // header.width
    pieces = whole_records((b"".join(each[i : i + step]) for i in range(0, lines, step)), header.dialect)
    return [_parse_block(piece, count_lines(piece), header, strays) for piece in pieces]


def _parse_block(text: bytes, lines: int, header: Header, strays: Strays) -> _Block:
    dialect = header.dialect
    names = [str(i) for i in range(header.width)]
    misfits: list[csv.InvalidRow] = []

    def set_aside(record: csv.InvalidRow) -> str:
        misfits.append(record)
        return "skip"

    if dialect.padded:
        text = dialect.unpad(text)
    if text.startswith(BOM_UTF8):
        text = BOM_UTF8 + text  # Arrow drops one, and this one is part of a value
    fields = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    ).combine_chunks()
    blank = _blank_rows(fields)
    if lines == len(fields) and blank is None:
        numbers = pa.arange(1, lines + 1)
        block = _Block(fields.append_column(ROW, numbers).append_column(LINE, numbers), lines, lines)
    else:
        block = _count_irregular(fields, blank, misfits, header, lines)
    block.fields, stray_problems = strays.among_rows(block.fields)
    block.problems += stray_problems
    return block


def _blank_rows(fields: pa.Table) -> pa.ChunkedArray | None:
    """Marks the rows that hold nothing but spaces. None if there are none, which one full column shows."""
    blank = None
    for column in fields.columns:
        empty = pc.fill_null(pc.utf8_is_space(column), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return None
    return blank


def _count_irregular(
    fields: pa.Table, blank: pa.ChunkedArray | None, misfits: list[csv.InvalidRow], header: Header, lines: int
) -> _Block:
    """Numbers a block that has blank rows, quoted line breaks or records with the wrong number of fields."""
    texts = pa.array([misfit.text for misfit in misfits], pa.string())
    filler = f" \t\u00a0\u3000{header.dialect.delimiter}"
    misfit_is_row = pc.not_equal(pc.utf8_trim(texts, filler), "")
    fit_is_row = pa.repeat(True, len(fields)) if blank is None else pc.invert(blank).combine_chunks()

    # Both kinds of record go back into the file's order, to be counted together.
    everywhere = pa.arange(0, len(fields) + len(misfits))
    misfit_at = pa.array([misfit.number - 1 for misfit in misfits], pa.int64())
    fit_at = everywhere.filter(pc.invert(pc.is_in(everywhere, misfit_at)))
    order = pc.sort_indices(pa.concat_arrays([fit_at, misfit_at]))
    columns = [column.combine_chunks() for column in fields.columns]
    heights = pa.concat_arrays([_heights(columns, len(fields)), _heights([texts], len(texts))]).take(order)
    line = pc.add(pc.subtract(pc.cumulative_sum(heights), heights), 1)
    is_row = pa.concat_arrays([fit_is_row, misfit_is_row]).take(order).cast(pa.int64())
    row = pc.cumulative_sum(is_row)

    by_width = defaultdict(list)
    for i in pc.indices_nonzero(misfit_is_row).to_pylist():
        by_width[misfits[i].actual_columns > header.width].append(misfits[i])
    problems = [
        Problem(
            message=f"has more than {header.width} fields: a value that holds the delimiter may lack its quotes"
            if too_many
            else f"has fewer than {header.width} fields: the line may be cut off, or not be a row of data",
            count=len(records),
            samples=[
                Sample(row=row[r.number - 1].as_py(), line=line[r.number - 1].as_py(), value=excerpt(r.text))
                for r in records[:MAX_SAMPLES]
            ],
        )
        for too_many, records in by_width.items()
    ]
    numbered = fields.append_column(ROW, row.take(fit_at)).append_column(LINE, line.take(fit_at))
    return _Block(numbered.filter(fit_is_row), pc.sum(is_row, min_count=0).as_py(), lines, problems)


def _heights(columns: list[pa.Array], length: int) -> pa.Array:
    """How many lines each record takes."""
    heights = pa.repeat(1, length)
    for column in columns:
        if length and bytes_match(column, r"[\r\n]"):
            heights = pc.add(heights, pc.fill_null(pc.count_substring_regex(column, r"\r\n|\r|\n"), 0))
    return heights


def _numbered(block: _Block, header: Header, contract: Contract, rows: int, lines: int) -> TextBatch:
    """The block as the contract's columns, after `rows` and `lines` that came before it."""
    fields = block.fields
    absent = pa.nulls(len(fields), pa.string())
    cells = {
        name: fields.column(header.positions[name]) if name in header.positions else absent for name in contract.columns
    }
    cells |= {ROW: pc.add(fields[ROW], rows), LINE: pc.add(fields[LINE], lines)}

    def moved(sample: Sample) -> Sample:
        return sample.model_copy(update={"row": (sample.row or 0) + rows, "line": (sample.line or 0) + lines})

    problems = [p.model_copy(update={"samples": list(map(moved, p.samples))}) for p in block.problems]
    return TextBatch(pa.table(cells), block.rows, problems, header.missing, intact=not problems)
