"""Shows a table to an engine, as of the snapshot that was read."""

from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow
from pyiceberg.table import Table

from lakegate.engines.duckdb import Engine
from lakegate.table.data_files import OWN_FILE_PREFIX


def add_table(
    engine: Engine, name: str, table: Table, field_ids: list[int] | None = None, snapshot_id: int | None = None
) -> None:
    """Makes the table, or only the given columns, a view.

    The engine reads lakegate's own files directly. Files with deletes and files of other writers go through
    PyIceberg, which knows how Iceberg wants them read.
    """
    schema = table.schema()
    if field_ids:
        schema = schema.select(*(schema.find_field(field_id).name for field_id in field_ids))
    columns = schema_to_pyarrow(schema)
    paths = []
    for task in table.scan(snapshot_id=snapshot_id).plan_files():
        path = task.file.file_path
        if task.delete_files or not path.rpartition("/")[2].startswith(OWN_FILE_PREFIX):
            rows = ArrowScan(table.metadata, table.io, schema, AlwaysTrue()).to_record_batches([task])
            path = engine.spool(rows, columns)
        paths.append(path.removeprefix("file://"))
    engine.add_files(name, paths, columns)
