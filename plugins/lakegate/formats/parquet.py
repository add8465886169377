"""Reads Parquet. Its values become text, so that none is rounded or cut on the way to its column's type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lakegate.contract.columns import Column
from lakegate.contract.model import Contract
from lakegate.contract.source import Source
from lakegate.findings import Problem, Sample
from lakegate.formats.batch import LINE, ROW, TextBatch, empty_as_null
from lakegate.formats.faults import EXTRA, Unreadable
from lakegate.formats.header import named_header
from lakegate.formats.packed import local_copy
from lakegate.formats.typed import in_format, needs_comma

_BATCH_CELLS, _BATCH_BYTES = 500_000, 16 << 20


@contextmanager
def open_parquet(stream: BinaryIO) -> Iterator[pq.ParquetFile]:
    with local_copy(stream) as path:
        try:
            with pq.ParquetFile(
                path, buffer_size=1 << 16, coerce_int96_timestamp_unit="us", page_checksum_verification=True
            ) as file:
                yield file
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = str(error).replace(path, "the file")
            raise Unreadable(
                "cannot be read as Parquet: it is cut off, damaged or something else", value=cause
            ) from None


def read_parquet(stream: BinaryIO, contract: Contract) -> Iterator[TextBatch]:
    with open_parquet(stream) as file:
        schema, metadata = file.schema_arrow, file.metadata
        header = named_header(schema.names, contract, None)
        problems = header.problems + [
            Problem(column=schema.names[i], message=EXTRA, samples=[Sample()]) for i in header.unnamed
        ]
        wanted = {name: schema[i] for name, i in header.positions.items() if schema.names.count(schema[i].name) == 1}
        for name, field in list(wanted.items()):
            if pa.types.is_nested(field.type) or pa.types.is_duration(field.type):
                message = "has a type that no column can hold: send plain values"
                problems.append(Problem(column=name, message=message, samples=[Sample(value=str(field.type))]))
                del wanted[name]
        intact = all(problem.message == EXTRA for problem in problems)
        yield TextBatch(problems=problems, missing=header.missing, intact=intact)

        # The old type INT96 holds instants, though it does not say so.
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        step = max(1, min(_BATCH_CELLS // len(contract.columns), _BATCH_BYTES * metadata.num_rows // max(size, 1)))
        rows = 0
        for batch in file.iter_batches(step, columns=[field.name for field in wanted.values()]):
            cells = dict.fromkeys(contract.columns, pa.nulls(len(batch), pa.string()))
            for name, field in wanted.items():
                values = batch[field.name]
                if field.name in instants:
                    values = values.cast(pa.timestamp("us", "UTC"))
                cells[name] = _as_text(values, name, contract.columns[name], contract.source)
            numbers = {ROW: pa.arange(rows + 1, rows + len(batch) + 1), LINE: pa.nulls(len(batch), pa.int64())}
            yield TextBatch(pa.table(cells | numbers), len(batch))
            rows += len(batch)


def _as_text(values: pa.Array, name: str, column: Column, source: Source) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if kind == pa.uuid():
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid:
        raise Unreadable(f"the column {name} holds bytes that are not UTF-8 text") from None
    if pa.types.is_float64(kind) or pa.types.is_float32(kind):
        # Arrow writes a large number with an exponent. Below this size a whole one is exact, and may be an id.
        exact = 2.0 ** (53 if pa.types.is_float64(kind) else 24)
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), exact))
        texts = pc.if_else(whole, pc.if_else(whole, values, 0).cast(pa.int64()).cast(pa.string()), texts)
    if (pa.types.is_floating(kind) or pa.types.is_decimal(kind)) and needs_comma(column, source):
        texts = pc.replace_substring(texts, ".", ",")
    if pa.types.is_temporal(kind) and column.format:
        distinct = pc.dictionary_encode(texts)
        spelled = [in_format(text, column) for text in distinct.dictionary.to_pylist()]
        texts = pa.array(spelled, pa.string()).take(distinct.indices)
    return empty_as_null(texts)
