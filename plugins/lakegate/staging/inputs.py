"""The files that staging is given, and their cells as text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa

from lakegate.contract.place import NOWHERE, Place
from lakegate.contract.reading import Reading
from lakegate.engines.parquet import gather
from lakegate.readers.read import read_texts
from lakegate.staging.tally import Tallies
from lakegate.threads import map_ahead

FILE = "#file"  # the number of the input that a row is from
_BATCH_ROWS = 16_000
_OPENED_AHEAD = 16  # on S3, opening a file is a round trip

Progress = Callable[[int], None]  # is told how many more bytes have been read


@dataclass(frozen=True)
class Input:
    """A sender's file. The parts of a delivery are inputs with the same id."""

    id: str
    path: str
    open: Callable[[], BinaryIO]
    reading: Reading
    place: Place = NOWHERE  # what its path shows, for the columns that come from there


def read_inputs(
    inputs: Mapping[int, Input], tallies: Tallies, memory_mb: int, advance: Progress | None = None
) -> Iterable[pa.Table]:
    """Reads numbered inputs that have one reading. What the readers find goes into `tallies`.

    Small files share a batch, so that the cost of a load follows its bytes and not its number of files.
    """
    return gather(_read_each(inputs, tallies, advance), size=(memory_mb << 20) // 64, rows=_BATCH_ROWS)


def _read_each(inputs: Mapping[int, Input], tallies: Tallies, advance: Progress | None) -> Iterator[pa.Table]:
    reading = next(iter(inputs.values())).reading
    streams = map_ahead(lambda file: (file.open(), file.path), inputs.values(), _OPENED_AHEAD)
    for number, (stream, batches) in zip(inputs, read_texts(streams, reading), strict=True):
        tally = tallies[number]
        with stream:
            for batch in batches:
                tally.add_read(batch)
                if advance:
                    advance(stream.tell() - tally.bytes_read)
                tally.bytes_read = stream.tell()
                if batch.cells is not None:
                    yield batch.cells.append_column(FILE, pa.repeat(pa.scalar(number, pa.int32()), len(batch.cells)))
