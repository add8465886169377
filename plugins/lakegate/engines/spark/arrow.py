"""Moves rows between Spark and Arrow, on the executors.

All files are reached through lakegate's own storage and PyIceberg's, never through Hadoop: Spark's reader lists
folders, which S3 Tables refuses, and knows nothing of the credentials that a catalog hands out.
"""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar
from zipimport import zipimporter

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from lakegate.engines.engine import FIELD_ID, ORIGIN, RowFile
from lakegate.engines.parquet import open_parquet, read_batches

BATCH_ROWS = 32_768

Item = TypeVar("Item")
Result = TypeVar("Result")
Batches = Iterable[pa.RecordBatch]


def shares(spark: SparkSession, items: Sequence[Item]) -> list[Sequence[Item]]:
    """Runs of adjacent items, one a task. A few for each core even out items of unequal size."""
    count = min(len(items), 2 * spark.sparkContext.defaultParallelism)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def frame_of(spark: SparkSession, tasks: Sequence[Callable[[], Batches]], schema: pa.Schema) -> DataFrame:
    """The rows that `tasks` give when they are called on the executors, each as one partition."""

    def read(numbers: Batches) -> Iterator[pa.RecordBatch]:
        for batch in numbers:
            for number in batch["id"].to_pylist():
                yield from _run(tasks[number])

    kinds = from_arrow_schema(schema, prefer_timestamp_ntz=True)
    frame = spark.range(len(tasks), numPartitions=len(tasks) or 1).mapInArrow(read, kinds)
    return frame if tasks else frame.limit(0)  # which Spark then knows to be empty


def on_executors(spark: SparkSession, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    if not tasks:
        return []
    numbers = spark.sparkContext.parallelize(range(len(tasks)), len(tasks))
    return list(numbers.map(lambda number: _run(tasks[number])).collect())


def consume(frame: DataFrame, work: Callable[[Batches], Result]) -> list[Result]:
    """Hands each of the frame's partitions to `work`, where it lies. Only the results come back."""

    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch({"result": [pickle.dumps(_run(partial(work, batches)))]})

    return [pickle.loads(row.result) for row in frame.mapInArrow(run, "result binary").collect()]


def _run(task: Callable[[], Result]) -> Result:
    # Before each task, PySpark has Python reread its zip file once for every package that it has imported from it.
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
    return task()


def frame_of_files(spark: SparkSession, files: Sequence[RowFile], schema: pa.Schema) -> DataFrame:
    """`schema` may be some of the files' columns, and may include ORIGIN."""
    schema = pa.schema(field.with_type(_carried_as(field.type)) for field in schema)
    tasks = [partial(_read_files, share, schema) for share in shares(spark, list(enumerate(files)))]
    return frame_of(spark, tasks, schema)


def _carried_as(kind: pa.DataType) -> pa.DataType:
    """Other writers can add columns of types that Spark lacks. A rewrite takes them through in one that casts back."""
    if isinstance(kind, pa.BaseExtensionType):
        return _carried_as(kind.storage_type)
    if pa.types.is_map(kind):
        return pa.map_(_carried_as(kind.key_type), _carried_as(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_carried_as(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _carried_as(field.type)) for field in kind)
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary(), pa.time64("us"): pa.int64()}.get(kind, kind)


def _read_files(files: Iterable[tuple[int, RowFile]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for position, file in files:
        yield from _read_file(file, position, schema)


def _read_file(file: RowFile, position: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    if file.read:
        yield from _as_schema(file.read(), schema.names, position, schema)
        return
    with file.open() as stream:
        parquet = open_parquet(stream)
        by_id = {_field_id(field): field.name for field in parquet.schema_arrow}
        names = [by_id.get(_field_id(field)) if _field_id(field) else field.name for field in schema]
        wanted = [name for name in parquet.schema_arrow.names if name in names] or parquet.schema_arrow.names[:1]
        yield from _as_schema(read_batches(parquet, wanted), names, position, schema)


def _field_id(field: pa.Field) -> bytes | None:
    return (field.metadata or {}).get(FIELD_ID)


def _as_schema(
    batches: Batches, names: Sequence[str | None], position: int, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """`names` says what each column is called in the batches. None is a column that is newer than the file."""
    for batch in batches:
        columns = []
        for field, name in zip(schema, names, strict=True):
            if field.name == ORIGIN or name is None:
                filler = pa.scalar(position if field.name == ORIGIN else None, field.type)
                columns.append(pa.repeat(filler, len(batch)))
            else:
                columns.append(batch[name].cast(field.type))
        yield pa.record_batch(columns, names=schema.names)
