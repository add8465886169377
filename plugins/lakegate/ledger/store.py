"""The ledger: every delivery of a table, in immutable files that the table points to.

A small head lists segments, oldest first, and a delivery's last mention counts. A change writes one new head and
segment, so its cost does not grow with the history. docs/architecture.md describes the format.
"""

import json
import re
import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lakegate.contract.model import Contract
from lakegate.contract.place import sender_key, sender_name
from lakegate.errors import TableError, UsageError
from lakegate.ledger.delivery import Arrival, Delivery, Moment, Outcome, by_rank
from lakegate.ledger.head import FORMAT, Head, Naming, Segment
from lakegate.services.storage import Storage
from lakegate.threads import map_ahead

SEGMENT_ENTRIES = 5_000
_MAX_TEXTS = 200  # in one regular expression
LEDGERS, CURSORS, CONTRACTS = "ledger", "cursors", "contracts"  # folders of the archive

# What can be looked up without parsing `entry`, the whole delivery as JSON.
_INDEX = pa.schema(
    [
        ("id", pa.string()),
        ("path", pa.string()),
        ("sha256", pa.string()),
        ("business_date", pa.date32()),
        ("sender", pa.string()),  # its name, which is empty in a feed without fields
        ("modified_at", pa.timestamp("us", "UTC")),
        ("size", pa.int64()),
        ("version", pa.string()),
        ("revision", pa.int64()),
        ("seen_at", pa.timestamp("us", "UTC")),
        ("outcome", pa.string()),
        ("passed", pa.bool_()),
        ("rows", pa.int64()),
        ("score", pa.float64()),
        ("changed_in", pa.int64()),
    ]
)
_RANK = ("business_date", "modified_at", "path")


class LostLedger(TableError):
    """A file of the ledger is missing or damaged."""


@dataclass(frozen=True)
class Ledger:
    archive: Storage
    head: Head
    # By key, the files that this ledger has read or written. None ever changes, and on S3 each costs a round trip.
    files: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    indexes: dict[str, pa.Table] = field(default_factory=dict, compare=False, repr=False)  # of those, once parsed
    moved: Mapping[str, Delivery] = field(default_factory=dict)  # by id, with senders that are yet to be stored
    # The same ledger under other sources. Working that out takes every entry, and a run reads the ledger many times.
    by_source: dict[str, "Ledger"] = field(default_factory=dict, compare=False, repr=False, init=False)
    stored: "Ledger | None" = field(default=None, compare=False, repr=False)  # if this one is under another source

    @classmethod
    def open(cls, archive: Storage, pointer: str, earlier: Self | None = None) -> Self:
        """What an `earlier` reading has fetched and parsed is used again."""
        files, indexes = (earlier.files, earlier.indexes) if earlier else ({}, {})
        try:
            stored = json.loads(content := files.get(pointer) or archive.read(pointer))
            if stored["format"] > FORMAT:
                raise TableError(f"{archive.location(pointer)} was written by a newer lakegate. Upgrade this one")
            head = Head.model_validate(stored)
        except (FileNotFoundError, ValueError, KeyError) as error:
            raise _lost(archive, pointer) from error
        if earlier and (earlier.archive, earlier.head) == (archive, head):
            return earlier
        keys = [segment.key for segment in head.segments]
        known = {key: files[key] for key in keys if key in files} | {pointer: content}
        return cls(archive, head, known, {key: indexes[key] for key in keys if key in indexes})

    @classmethod
    def left_in(cls, archive: Storage) -> Self | None:
        """The last ledger of a table that is gone. Only a cursor proves that one was ever committed."""
        cursor = max(archive.files([CURSORS], lambda key: True), key=lambda file: file.modified, default=None)
        if cursor is None:
            return None
        heads = archive.files([LEDGERS], lambda key: key.endswith(".json"))
        for file in sorted(heads, key=lambda file: (file.key.partition("-")[0], -file.modified), reverse=True):
            head = cls.open(archive, file.key).head
            if head.id == cursor.key.split("/")[1]:
                return cls(archive, head.copy_with(set_aside=[]))  # they have the old table's field ids
        return None

    def with_senders(self, naming: Naming | None, moved: Mapping[str, Delivery]) -> Self:
        """The stored ledger as it is under another source."""
        head = self.head.copy_with(naming=naming)
        if naming and not head.version:
            head = head.copy_with(first_expected=naming.expect)
        return replace(self, head=head, moved=moved, stored=self)

    @cached_property
    def index(self) -> pa.Table:
        """One row a delivery, in no order, with the `segment` that holds its entry."""
        tables = [_INDEX.append(pa.field("segment", pa.int64())).empty_table()]
        unread = [segment for segment in self.head.segments if segment.key not in self.indexes]
        for segment, table in zip(unread, map_ahead(self._read_index, unread, 8), strict=True):
            self.indexes[segment.key] = table
        for i, segment in enumerate(self.head.segments):
            table = self.indexes[segment.key]
            tables.append(table.append_column("segment", pa.repeat(i, len(table))))
        index = _last_mentions(pa.concat_tables(tables))
        if not self.moved:
            return index
        names = pa.array((sender_name(delivery.sender) for delivery in self.moved.values()), pa.string())
        new = names.take(pc.index_in(index["id"], pa.array(self.moved.keys(), pa.string())))
        return index.set_column(_INDEX.get_field_index("sender"), "sender", pc.coalesce(new, index["sender"]))

    def with_any(self, **wanted: Iterable[object]) -> list[Delivery]:
        """The deliveries that have one of the given values in one of the given columns."""
        found = pa.repeat(False, len(self.index))
        for column, values in wanted.items():
            found = pc.or_(found, pc.is_in(self.index[column], pa.array(list(values), _INDEX.field(column).type)))
        return self._entries(self.index.filter(found))

    def with_text_in_path(self, texts: Collection[str]) -> list[Delivery]:
        """At least those with one of the texts there, in any letter case."""
        if not 0 < len(texts) <= _MAX_TEXTS:
            return self.deliveries() if texts else []
        found = pc.match_substring_regex(self.index["path"], "|".join(map(re.escape, texts)), ignore_case=True)
        return self._entries(self.index.filter(found))

    def senders(self) -> list[str]:
        """The names of those that have had a delivery pass, in the order in which they came."""
        if self.head.naming is None:
            return []
        passed = self.index.select(["sender", "seen_at"]).filter(self.index["passed"])
        first = passed.group_by("sender").aggregate([("seen_at", "min")]).sort_by("seen_at_min")
        return list(filter(None, first["sender"].to_pylist()))

    def of_senders(self, arrivals: Iterable[Arrival]) -> Self:
        """For reading only: the deliveries of these arrivals' senders, and any whose sender is unknown."""
        keys = {"", *(arrival.sender_key for arrival in arrivals)}
        names = pc.unique(self.index["sender"]).to_pylist()
        wanted = [name for name in names if sender_key(name) in keys]
        if len(wanted) == len(names):
            return self
        part = replace(self)
        vars(part)["index"] = self.index.filter(pc.is_in(self.index["sender"], pa.array(wanted, pa.string())))
        return part

    def with_bytes_of(self, arrivals: Iterable[Arrival], outcome: Outcome | None = None) -> list[Delivery]:
        """Those with the bytes of an arrival or of one of its parts, from the same sender or an unknown one."""
        senders: dict[str, set[str]] = defaultdict(lambda: {""})
        for arrival in arrivals:
            for sha256 in (arrival.sha256, *(part.sha256 for part in arrival.parts)):
                senders[sha256].add(arrival.sender_key)
        rows = self.index.filter(pc.is_in(self.index["sha256"], pa.array(list(senders), pa.string())))
        if outcome:
            rows = rows.filter(pc.equal(rows["outcome"], outcome))
        pairs = zip(rows["sha256"].to_pylist(), rows["sender"].to_pylist(), strict=True)
        return self._entries(rows.filter(pa.array([sender_key(n) in senders[h] for h, n in pairs], pa.bool_())))

    def newest(self, paths: Iterable[str]) -> dict[str, Delivery]:
        """The newest delivery of each of these paths that has one."""
        rows = self.index.filter(pc.is_in(self.index["path"], pa.array(list(paths), pa.string())))
        rows = _last_mentions(rows.sort_by([("revision", "ascending"), ("seen_at", "ascending")]), "path")
        return {delivery.path: delivery for delivery in self._entries(rows)}

    def last_seen(self) -> Delivery | None:
        last = self.index.filter(pc.equal(self.index["seen_at"], pc.max(self.index["seen_at"])))
        return next(iter(self._entries(last[:1])), None)

    def first_loaded(self) -> Delivery | None:
        """The loaded delivery whose rows were written longest ago."""
        rows = self.loaded()
        first = rows.filter(pc.equal(rows["changed_in"], pc.min(rows["changed_in"])))
        return next(iter(self._entries(first[:1])), None)

    def duplicates_of(self, originals: Iterable[Delivery]) -> list[Delivery]:
        return self.with_bytes_of(originals, Outcome.DUPLICATE)

    def changed_since(self, version: int) -> list[Delivery]:
        if version >= self.head.version:
            return []
        return self._entries(self.index.filter(pc.greater(self.index["changed_in"], version)))

    def deliveries(self) -> list[Delivery]:
        return self._entries(self.index)

    def stamps(self) -> dict[str, str]:
        """By path, the `stamp` that its newest delivery had in the landing area."""
        rows = self.index.select(["path", "size", "version", "revision", "seen_at"])
        rows = rows.sort_by([("revision", "ascending"), ("seen_at", "ascending")])
        stamps = pc.binary_join_element_wise(rows["size"].cast(pa.string()), rows["version"], " ")
        return dict(zip(_texts(rows["path"]), _texts(stamps), strict=True))

    def loaded(self) -> pa.Table:
        """The index of the loaded deliveries."""
        return self.index.filter(pc.equal(self.index["outcome"], Outcome.LOADED))

    def highest(self, count: int) -> list[Delivery]:
        """The loaded deliveries of the highest ranks, and the highest of those without a business date."""
        rows = self.loaded().select(["id", "segment", *_RANK])
        order = [(column, "descending") for column in _RANK]
        undated = pc.is_null(rows["business_date"])
        return [
            delivery
            for some in (rows.filter(pc.invert(undated)), rows.filter(undated))
            if len(some)
            for delivery in self._entries(some.take(pc.select_k_unstable(some, count, order)))
        ]

    def times(self) -> list[tuple[str, datetime, str]]:
        """The sender's key, modification time and path of each loaded delivery, and of each duplicate."""
        rows = self.index.filter(pc.field("outcome").isin([Outcome.LOADED, Outcome.DUPLICATE]))
        senders, times, paths = (rows[column].to_pylist() for column in ("sender", "modified_at", "path"))
        return list(zip(map(sender_key, senders), times, paths, strict=True))

    def ranked_ids(self, entering: Sequence[Arrival]) -> pa.Array:
        """The ids of the loaded deliveries and some more, from the lowest rank to the highest."""
        loaded = self.loaded().select(["id", *_RANK])
        more = pa.Table.from_pylist([dict(arrival) for arrival in entering], loaded.schema)
        return _in_rank_order(pa.concat_tables([loaded, more]))["id"].combine_chunks()

    def loaded_on(self, days: Iterable[date | None]) -> list[Delivery]:
        rows = self.index.filter(pc.is_in(self.index["business_date"], pa.array(list(days), pa.date32())))
        return self._entries(rows.filter(pc.equal(rows["outcome"], Outcome.LOADED)))

    def around(self, arrivals: Sequence[Arrival], count: int, *, superseded_too: bool) -> list[Delivery]:
        """For each sender: the loaded deliveries that rank among its arrivals, and enough below the first of them.

        That is `count`, even if each arrival supersedes one.
        """
        rows = self.index.filter(self.index["passed"]) if superseded_too else self.loaded()
        names = pc.unique(rows["sender"])
        keys = pa.array(map(sender_key, names.to_pylist()), pa.string()).take(pc.index_in(rows["sender"], names))
        rows = _in_rank_order(rows.select(["id", "segment", *_RANK]).append_column("key", keys), "key")
        ranks = defaultdict(list)
        for arrival in arrivals:
            ranks[arrival.sender_key].append(arrival.rank)

        def rank(i: int) -> tuple[date, datetime, str]:
            day, modified_at, path = (rows[column][i].as_py() for column in _RANK)
            return day or date.min, modified_at, path

        positions: list[int] = []
        low = 0
        for run in pc.value_counts(rows["key"]).to_pylist():  # in the order of the rows
            own = range(low, low := low + run["counts"])
            if found := ranks.get(run["values"]):
                start, end = (bisect_left(own, end_rank, key=rank) for end_rank in (min(found), max(found)))
                positions += own[max(start - count - len(found), 0) : end]
        return self._entries(rows.take(pa.array(positions, pa.int64())))

    def has_passed_rows(self) -> bool:
        return bool(pc.any(pc.and_(self.index["passed"], pc.greater(self.index["rows"], 0))).as_py())

    def find(self, wanted: str) -> Delivery:
        """A delivery by its id or the start of it, or the newest of a path or the end of one."""
        ids = self.index["id"].filter(pc.starts_with(self.index["id"], wanted or " ")).to_pylist()
        if len(ids) > 1:
            raise UsageError(f"{len(ids)} ids start with '{wanted}'. Give more of it")
        paths = pc.unique(self.index["path"].filter(pc.ends_with(self.index["path"], f"/{wanted}"))).to_pylist()
        found = self.with_any(id=ids, path=[wanted])
        if not found and len(paths) > 1:
            raise UsageError(f"{len(paths):,} paths end with '{wanted}', such as {paths[0]}. Give more of it")
        found = found or self.with_any(path=paths)
        if not found:
            raise UsageError(f"no delivery is '{wanted}'. To list them: lakegate files {self.head.feed or 'FEED'}")
        return max(found, key=lambda delivery: delivery.recency)

    def contract(self, version: str) -> Contract:
        """The archived copy of a contract that some delivery was judged by."""
        return Contract.model_validate_json(self.archive.read(f"{CONTRACTS}/{version}.json"))

    def write_contract(self, contract: Contract) -> None:
        self.archive.write(f"{CONTRACTS}/{contract.version}.json", contract.model_dump_json(indent=1).encode())

    @property
    def next_version(self) -> int:
        return self.head.version + 1

    def next_moment(self, by: str | None) -> Moment:
        """For a decision that is made now, and would become the next version."""
        return Moment(datetime.now(UTC), self.next_version, by)

    def write_next(self, changes: Sequence[Delivery], **head: Any) -> str:
        """Writes the next version and returns its pointer. It counts only once the table's commit names it."""
        version = self.next_version
        stem = f"{LEDGERS}/{version:08d}-{uuid.uuid4().hex}"
        segments = list(self.head.segments)
        changes = list({delivery.id: delivery for delivery in (*self.moved.values(), *changes)}.values())
        entries = pa.Table.from_pylist(list(map(_row, changes)), _INDEX.append(pa.field("entry", pa.string())))
        # Like carrying in a binary counter: few segments, and each entry is rewritten only a few times.
        while segments and segments[-1].entries <= min(len(entries), SEGMENT_ENTRIES // 2):
            entries = _last_mentions(pa.concat_tables([self._read(segments.pop(), entries.column_names), entries]))
        for start in range(0, len(entries), SEGMENT_ENTRIES):
            part = entries.slice(start, SEGMENT_ENTRIES)
            segments.append(Segment(key=f"{stem}-{start // SEGMENT_ENTRIES}.parquet", entries=len(part)))
            stream = pa.BufferOutputStream()
            pq.write_table(part, stream, compression="zstd", write_statistics=False, write_page_checksum=True)
            self._store(segments[-1].key, stream.getvalue().to_pybytes())
        head |= {"format": FORMAT, "id": self.head.id or uuid.uuid4().hex, "version": version, "segments": segments}
        following = self.head.copy_with(**head)
        self._store(f"{stem}.json", following.model_dump_json(indent=1).encode())
        return f"{stem}.json"

    def _entries(self, rows: pa.Table) -> list[Delivery]:
        deliveries: list[Delivery] = []
        for i in pc.unique(rows["segment"]).to_pylist():
            ids = rows.filter(pc.equal(rows["segment"], i))["id"]
            segment = self._read(self.head.segments[i], ["id", "entry"])
            entries = segment.filter(pc.is_in(segment["id"], ids))["entry"]
            deliveries += map(_parsed, entries.to_pylist())
        return by_rank(self.moved.get(delivery.id, delivery) for delivery in deliveries)

    def _store(self, key: str, content: bytes) -> None:
        self.archive.write(key, content)
        self.files[key] = content

    def _fetch(self, segment: Segment) -> bytes:
        if segment.key not in self.files:
            try:
                self.files[segment.key] = self.archive.read(segment.key)
            except FileNotFoundError as error:
                raise _lost(self.archive, segment.key) from error
        return self.files[segment.key]

    def _read_index(self, segment: Segment) -> pa.Table:
        return self._read(segment, _INDEX.names)

    def _read(self, segment: Segment, columns: list[str]) -> pa.Table:
        content = pa.BufferReader(self._fetch(segment))
        try:
            # On this thread: one of Arrow's that lets go of Python's bytes while Python exits aborts the process.
            parquet = pq.ParquetFile(content, pre_buffer=False, page_checksum_verification=True)
            table = parquet.read(columns, use_threads=False)
        except (OSError, pa.ArrowInvalid) as error:
            raise _lost(self.archive, segment.key) from error
        if "sender" in columns and "sender" not in table.column_names:  # format 1
            table = table.append_column("sender", pa.repeat("", len(table)))
        return table.select(columns)


@lru_cache(maxsize=2_000)  # a run reads its batch's entries several times
def _parsed(entry: str) -> Delivery:
    return Delivery.model_validate_json(entry)


def _row(delivery: Delivery) -> dict[str, Any]:
    derived = {
        "sender": sender_name(delivery.sender),
        "outcome": delivery.outcome.value,
        "rows": delivery.findings.rows,
        "score": delivery.findings.score,
        "entry": delivery.model_dump_json(),
    }
    return {name: getattr(delivery, name) for name in _INDEX.names if name not in derived} | derived


def _texts(column: pa.ChunkedArray) -> list[str]:
    """Three times as fast as `to_pylist`. No UTF-8 has the byte that parts the values."""
    values = pa.ListArray.from_arrays([0, len(column)], column.combine_chunks().cast(pa.binary()))
    joined: bytes = pc.binary_join(values, b"\xff")[0].as_py()
    return joined.decode(errors="surrogateescape").split("\udcff") if len(column) else []


def _in_rank_order(rows: pa.Table, *first: str) -> pa.Table:
    rows = rows.append_column("day", pc.fill_null(rows["business_date"], date.min))
    return rows.sort_by([(column, "ascending") for column in (*first, "day", *_RANK[1:])]).drop_columns("day")


def _last_mentions(entries: pa.Table, column: str = "id") -> pa.Table:
    numbered = pa.table({"value": entries[column], "position": pa.arange(0, len(entries))})
    last = numbered.group_by("value", use_threads=False).aggregate([("position", "max")])["position_max"]
    return entries if len(last) == len(entries) else entries.take(last)


def _lost(archive: Storage, key: str) -> LostLedger:
    return LostLedger(
        f"the ledger file {archive.location(key)} is missing or damaged, so lakegate cannot tell what is loaded. "
        "Restore it from a backup. Failing that, `lakegate adopt FEED` begins a new ledger from the table and the "
        "archive, and `lakegate rebuild FEED` then makes undo possible again"
    )
