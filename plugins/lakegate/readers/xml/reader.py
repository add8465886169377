"""Reads XML: each `source.record` element is a row."""

import re
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.reading import Reading
from lakegate.contract.record_paths import local_name
from lakegate.findings import MAX_SAMPLES
from lakegate.problems import Code
from lakegate.readers.batch import LINE, ROW, TextBatch
from lakegate.readers.decode import in_parallel
from lakegate.readers.faults import Unreadable
from lakegate.readers.names import spelling_in
from lakegate.readers.nested.records import Records
from lakegate.readers.xml.ancestors import Inheritance, Runs
from lakegate.readers.xml.fast_path import Block, Splitter
from lakegate.readers.xml.parser import Ancestors, XmlParser, xml_text

_FEED_BYTES = 1 << 18  # The parser's trees take many times the room of their text.


def read_xml(stream: BinaryIO, reading: Reading) -> Iterator[TextBatch]:
    record = local_name(reading.source.record or "", xml=True)
    records = Records(reading)
    above = [step for location in records.every_location if location.up for step in location.steps]
    is_record = spelling_in([record])
    parser = XmlParser(is_record, spelling_in(name for step in above for name in (step.name, *step.by)))
    with tempfile.SpooledTemporaryFile(1 << 20) as spool:
        inheritance = Inheritance(records, spool)
        try:
            chunks = xml_text(stream, reading.source.encoding)
            start = next(chunks)
            tag = re.search(rb"</((?:[\w.-]+:)?%s)>" % re.escape(record.encode()), start, re.IGNORECASE)
            splitter = Splitter(tag[1].decode() if tag else record, records, is_record)
            texts = _cut_after(splitter.end_tag, chain([start], chunks))
            blocks = in_parallel(lambda text: splitter.split(text) or text, texts)
            for block in chain(blocks, [None]):
                reader = _BlockReader(parser, records)
                try:
                    reader.read(block)
                finally:
                    inheritance.add(reader.rows(), reader.ancestor_runs)
                yield from inheritance.ready()
        except Unreadable as error:
            yield from inheritance.ready(ended=True)
            yield records.faults.batch()
            yield error.batch(parser.line - 1)
            return
        yield from inheritance.ready(ended=True)
    yield from records.last_batches()
    if not records.count and parser.elements > 1:  # A root with nothing in it is a delivery of no rows.
        yield Unreadable(Code.NO_RECORDS, f"has no <{record}> element: check source.record").batch(0)


def _cut_after(end_tag: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    try:
        for chunk in chunks:
            end = chunk.rfind(end_tag)
            end = end + len(end_tag) if end >= 0 else len(chunk)
            yield rest + memoryview(chunk)[:end]
            rest = chunk[end:]
    except Unreadable as error:
        error.before = rest + error.before
        raise
    yield rest


class _BlockReader:
    """Reads one block. Runs of plain records come from the fast path, and the parser sees all that lies between."""

    def __init__(self, parser: XmlParser, records: Records) -> None:
        self.parser, self.records = parser, records
        self.ancestor_runs: Runs = []
        self._block: Block | None = None
        # The records that came from the fast path: their places in the block, their rows, and the lines before it.
        self._taken: list[int] = []
        self._rows: list[int] = []
        self._lines: list[int] = []

    def read(self, block: Block | bytes | None) -> None:
        """Bytes are a block that the fast path could not split, and None is the end of the document."""
        if not isinstance(block, Block):
            self._parse(block or b"", last=block is None)
            return
        self._block = block
        faults = self.records.faults
        start = 0
        while start < len(block.ends):
            # Samples come from the parser. Once a fault has enough, the rest need only be counted.
            usable = [
                self.records.knows_paths(found) and all(faults.only_counts(fault.kind) for fault in found.faults)
                for found in (template.found for template in block.templates)
            ]
            end = len(block.ends) if all(usable) else 2 * start + MAX_SAMPLES
            self._read_runs(block, start, pc.fill_null(pa.array(usable).take(block.template_of[start:end]), False))
            start = end

    def _read_runs(self, block: Block, start: int, is_plain: pa.Array) -> None:
        runs = pc.run_end_encode(is_plain)
        for end, plain in zip(pc.add(runs.run_ends, start).to_pylist(), runs.values.to_pylist(), strict=True):
            # Only the parser knows that the run is not inside a comment or another record.
            if plain and self.parser.after_record:
                self._take(block, start, end)
            else:
                self._parse(block.text[block.ends[start - 1] if start else 0 : block.ends[end - 1]])
            start = end

    def _parse(self, text: bytes, *, last: bool = False) -> None:
        # The last piece is whole, since the parser must see the end tag that it closes with.
        for end in reversed(range(max(1, len(text)), 0, -_FEED_BYTES)):
            try:
                self.parser.feed(text[max(0, end - _FEED_BYTES) : end], last=last)
            finally:
                for record, ancestors in self.parser.records:
                    self.records.add(record)
                    self._note_ancestors(ancestors, 1)
                self.parser.records.clear()

    def rows(self) -> pa.Table:
        parsed, block = self.records.take_rows(), self._block
        if not (block and self._taken):
            return parsed
        taken = pa.array(self._taken)
        own_lines = pa.array([template.line for template in block.templates]).take(block.template_of.take(taken))
        lines = pc.add(pc.add(block.lines_before.take(taken), own_lines), pa.array(self._lines))
        cells = block.cells if len(taken) == len(block.cells) else block.cells.take(taken)
        plain = pa.table([*cells.columns, pa.array(self._rows), lines], [*cells.column_names, ROW, LINE])
        return pa.concat_tables([plain, parsed]).sort_by(ROW) if len(parsed) else plain

    def _take(self, block: Block, start: int, end: int) -> None:
        records, count = self.records, end - start
        before = block.lines_before[start].as_py()
        self._taken += range(start, end)
        self._rows += range(records.count + 1, records.count + count + 1)
        self._lines += [self.parser.line - before] * count
        records.count += count
        self.parser.skipped_lines += block.lines_before[end].as_py() - before
        self._note_ancestors(self.parser.ancestors, count)
        for tally in pc.value_counts(block.template_of[start:end]).to_pylist():
            found = block.templates[tally["values"]].found
            records.present.update(found.cells, found.emptied)
            records.count_faults(found, tally["counts"])

    def _note_ancestors(self, ancestors: Ancestors, count: int) -> None:
        if self.ancestor_runs and self.ancestor_runs[-1][0] is ancestors:
            count += self.ancestor_runs.pop()[1]
        self.ancestor_runs.append((ancestors, count))
