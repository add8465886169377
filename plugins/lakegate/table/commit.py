"""Makes every snapshot: on condition that the table is as it was read, and never retried behind the caller's back."""

import logging
import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pyiceberg import exceptions
from pyiceberg.catalog import Catalog
from pyiceberg.manifest import DataFile
from pyiceberg.table import CommitTableResponse, Table, update

from lakegate.errors import LakegateError
from lakegate.table.shape import Shape

log = logging.getLogger(__name__)
Result = TypeVar("Result")

MAX_LOST_RACES = 50
MAX_OTHER_FAILURES = 3

_NEW_TABLE_PROPERTIES = {
    "format-version": "2",  # Athena cannot read version 3
    # Else each load adds a manifest, and planning a scan slows down with the table's age.
    "commit.manifest-merge.enabled": "true",
    "commit.manifest.min-count-to-merge": "30",
}


class CommitUnsettled(LakegateError):
    """A commit did not report success. It may have landed all the same."""


def find_table(catalog: Catalog, name: str) -> Table | None:
    try:
        return catalog.load_table(name)
    except exceptions.NoSuchTableError:
        return None


def create_table(catalog: Catalog, name: str, shape: Shape, properties: Mapping[str, str] | None = None) -> None:
    """Creates an empty table unless someone else just did. Read it afterwards: the catalog assigns the field ids."""
    properties = {**_NEW_TABLE_PROPERTIES, **(properties or {})}
    try:
        with suppress(exceptions.NamespaceAlreadyExistsError):
            catalog.create_namespace(name.split(".")[0])
        with suppress(exceptions.TableAlreadyExistsError):
            catalog.create_table(name, shape.schema, partition_spec=shape.spec, properties=properties)
    except Exception as error:
        raise CommitUnsettled(f"could not create {name}: {error}") from error


def commit(
    table: Table,
    shape: Shape | None,
    added: Sequence[DataFile],
    properties: Mapping[str, str],
    removed: Sequence[DataFile] = (),
) -> int:
    """Changes shape, rows and properties together, and returns the snapshot's id.

    There is always a snapshot, empty if need be, since two commits of properties alone would overwrite each other.
    """
    reshaping = shape.updates(table.metadata) if shape else ()
    metadata = update.update_table_metadata(table.metadata, reshaping) if reshaping else table.metadata
    guard = cast(Catalog, _Guard(table, reshaping))
    guarded = Table(table.name(), metadata, table.metadata_location, table.io, guard, table.config)
    with guarded.transaction() as transaction:
        producer = transaction.update_snapshot(snapshot_properties=dict(properties))
        with producer.overwrite() if removed else producer.merge_append() as snapshot:
            for file in removed:
                snapshot.delete_data_file(file)
            for file in added:
                snapshot.append_data_file(file)
        transaction.set_properties(dict(properties))
    return snapshot.snapshot_id


def until_settled(attempt: Callable[[], Result]) -> Result:
    """Runs `attempt`, which must read the table, decide and commit, until it gets through.

    After a commit whose reply was lost, the next attempt finds the work done.
    """
    races = failures = 0
    while True:
        try:
            return attempt()
        except CommitUnsettled as error:
            if isinstance(error.__cause__, exceptions.CommitFailedException):
                races += 1
            else:
                failures += 1
            if races > MAX_LOST_RACES or failures > MAX_OTHER_FAILURES:
                raise
            log.info("%s. Reading the table again", error)
            time.sleep(random.uniform(0, min(0.05 * 2 ** (races + failures), 2)))


@dataclass(frozen=True)
class _Guard:
    """Stands in for the catalog during one commit.

    PyIceberg 0.12 answers its own conflict error by sending the stale decision again, which doubles rows, or by
    deleting the manifests of a commit that may have landed. It does neither for an error that it does not know.
    """

    table: Table
    reshaping: tuple[update.TableUpdate, ...]

    def commit_table(self, _: Table, __: Any, updates: tuple[update.TableUpdate, ...]) -> CommitTableResponse:
        read = self.table.metadata
        requirements = (
            update.AssertTableUUID(uuid=read.table_uuid),
            update.AssertRefSnapshotId(ref="main", snapshot_id=read.current_snapshot_id),
            update.AssertCurrentSchemaId(current_schema_id=read.current_schema_id),
            update.AssertLastAssignedFieldId(last_assigned_field_id=read.last_column_id),
            update.AssertDefaultSpecId(default_spec_id=read.default_spec_id),
        )
        try:
            return self.table.catalog.commit_table(self.table, requirements, self.reshaping + updates)
        except Exception as error:
            raise CommitUnsettled(f"the commit to {'.'.join(self.table.name())} failed: {error}") from error

    def _delete_old_metadata(self, *_: Any) -> None:
        """PyIceberg calls this after a commit. Nothing is ever deleted from a table's storage here."""
