"""Moves the staged rows of passing deliveries to the archive and the table."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from pyiceberg.manifest import DataFile

from lakegate import sql
from lakegate.engines.parquet import ParquetFile
from lakegate.errors import LakegateError
from lakegate.iceberg.data_files import upload
from lakegate.iceberg.shape import Shape
from lakegate.iceberg.state import TableState
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.stage import add_staged
from lakegate.threads import WORKERS, map_ahead

TYPED = "typed"

# A commit does not check that its files exist, and S3 Tables removes unreferenced ones after three days.
MAX_UPLOAD_AGE = timedelta(hours=12)


class StagedRows:
    """Remembers what it has copied, since the attempt after a lost race mostly comes to the same decision."""

    def __init__(self, feed: Feed, manifest: Manifest) -> None:
        assert manifest.staged
        self.feed, self.manifest, self.staged = feed, manifest, manifest.staged
        self.folder = feed.work / self.staged.folder
        self._began = datetime.now(UTC)
        self._files: dict[tuple[str, frozenset[str]], list[ParquetFile]] = {}
        self._archived: set[str] = set()
        self._uploaded: dict[tuple[object, ...], list[DataFile]] = {}

    def files(self, shape: Shape, ids: Collection[str]) -> list[ParquetFile]:
        """Files for this shape with these deliveries' rows and no others."""
        wanted = shape.fingerprint, frozenset(ids)
        if wanted not in self._files:
            files = self._select(shape, set(ids))
            if sum(file.rows for file in files) != sum(self.manifest.findings[id_].rows for id_ in ids):
                raise LakegateError(f"the rows in {self.folder.location()} do not add up to those that were checked")
            self._files[wanted] = files
        return self._files[wanted]

    def archive(self, shape: Shape, ids: Collection[str]) -> dict[str, list[str]]:
        """Returns the keys that hold each delivery's rows."""

        def copy(file: ParquetFile) -> str:
            key = f"{TYPED}/{self.manifest.batch}/{file.key}"
            if key not in self._archived:
                self.folder.copy(file.key, self.feed.archive, key)
                self._archived.add(key)
            return key

        typed: dict[str, list[str]] = {id_: [] for id_ in ids}
        files = self.files(shape, ids)
        for file, key in zip(files, map_ahead(copy, files, 4 * WORKERS), strict=True):
            for delivery in file.deliveries:
                typed[delivery].append(key)
        return typed

    def upload(self, state: TableState, shape: Shape, ids: Collection[str]) -> list[DataFile]:
        assert state.table
        wanted = state.table.metadata.table_uuid, shape.fingerprint, shape.spec.spec_id, frozenset(ids)
        if wanted not in self._uploaded:
            self._uploaded[wanted] = upload(state.table, shape, self.folder, self.files(shape, ids))
        return self._uploaded[wanted]

    def check_age(self) -> None:
        if datetime.now(UTC) - self._began > MAX_UPLOAD_AGE:
            raise LakegateError(f"this load took over {MAX_UPLOAD_AGE}, so its files may be gone. Run it again")

    def _select(self, shape: Shape, ids: set[str]) -> list[ParquetFile]:
        """Staged files are used as they are, unless they also hold other rows or columns, or the shape has changed."""
        fits = self.staged.fingerprint == shape.fingerprint and not self.staged.unkept
        ready, mixed = [], []
        for file in self.staged.files:
            if fits and ids.issuperset(file.deliveries):
                ready.append(file)
            elif not ids.isdisjoint(file.deliveries):
                mixed.append(file)
        if not mixed:
            return ready
        with self.feed.engine() as engine:
            views = add_staged(engine, self.feed, self.staged.copy_with(files=mixed, unkept=[]))
            rows = f"SELECT * FROM {views.rows} WHERE delivery_id IN ({sql.texts(ids)})"
            return ready + engine.write(rows, shape.write_spec, self.folder)
