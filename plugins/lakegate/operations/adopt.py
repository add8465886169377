"""Takes over a table as it is: someone else's, one whose ledger is lost, or one that was rolled back."""

from collections import Counter, defaultdict
from functools import partial
from itertools import chain

from pyiceberg.table import Table

from lakegate.decisions.adopt import after_rollback, new_entries
from lakegate.decisions.senders import rename
from lakegate.errors import LakegateError, UsageError
from lakegate.iceberg.catalog import find_table, retry_commit
from lakegate.iceberg.read import add_table
from lakegate.iceberg.state import POINTER, RowChange, TableState, snapshot_pointer, was_rolled_back
from lakegate.ledger.delivery import Arrival, Delivery
from lakegate.ledger.head import Head, Naming
from lakegate.ledger.store import Ledger, LostLedger
from lakegate.modes import MODES
from lakegate.pipeline.archive import ORIGINALS, RECEIPT, read_receipt
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import new_batch
from lakegate.pipeline.plan import new_deliveries, plan_offered
from lakegate.threads import map_ahead


def adopt(feed: Feed, by: str) -> list[Delivery]:
    """Changes no row. Returns the ledger's entries that it made or changed."""
    changes: list[Delivery] = []  # kept for the attempt that finds a commit landed though its reply was lost

    def attempt() -> None:
        nonlocal changes
        table = find_table(feed.catalog, feed.contract.table)
        if table is None:
            feed.read()  # which names the remedy for a dropped table
            raise UsageError(f"{feed.contract.table} does not exist. The first load creates it")
        if table.format_version > 2:
            raise UsageError(f"{feed.contract.table} has Iceberg format 3, which Athena and lakegate cannot use")
        ledger = _readable_ledger(feed, table)
        source = feed.contract.source
        state = TableState(
            feed.contract.definition, table, ledger or Ledger(feed.archive, Head(naming=Naming.of(source)))
        )
        feed.check_writer(state.ledger)
        if ledger and POINTER in table.properties and not was_rolled_back(table, ledger):
            return
        shape = None if ledger else feed.shape(state)
        rows, paths = _lineage(feed, table)
        moment = state.ledger.next_moment(by)
        if ledger and ledger.head.terms:
            changes = after_rollback(ledger.deliveries(), rows, MODES[ledger.head.terms.mode], moment)
        else:
            arrivals = _arrivals(feed, state, paths)
            changes = new_entries(arrivals, rows, new_batch(), feed.contract.version, moment)
            # A receipt may be from before the path had its fields.
            renaming = rename(changes, source, Naming.of(source), feed.mode)
            for delivery in changes:
                if doubt := renaming.doubts.get(delivery.id):
                    raise UsageError(f"{delivery.named} cannot be adopted under this source.path: {doubt}")
            changes = [renaming.moved.get(delivery.id, delivery) for delivery in changes]
        feed.commit(state, changes, RowChange(came=list(rows), adopted=True), shape)

    retry_commit(attempt)
    return changes


def _readable_ledger(feed: Feed, table: Table) -> Ledger | None:
    """If only the table's property was removed, a snapshot may still name the ledger."""
    pointer = table.properties.get(POINTER) or snapshot_pointer(table)
    if pointer is None:
        return None
    try:
        ledger = Ledger.open(feed.archive, pointer)
        ledger.deliveries()
    except LostLedger:
        return None
    return ledger


def _lineage(feed: Feed, table: Table) -> tuple[dict[str, int], dict[str, set[str]]]:
    """The table's rows by delivery, and the files that they are from."""
    rows: Counter[str] = Counter()
    paths: dict[str, set[str]] = defaultdict(set)
    columns = ["delivery_id", "source_file"]
    if {field.name for field in table.schema().fields}.issuperset(columns):
        with feed.engine() as engine:
            found = add_table(engine, "found", table, columns)
            counts = f"""
                SELECT delivery_id, source_file, count(*) AS total FROM {found}
                WHERE delivery_id IS NOT NULL GROUP BY delivery_id, source_file
            """
            for row in engine.rows(counts):
                rows[row["delivery_id"]] += row["total"]
                paths[row["delivery_id"]].add(row["source_file"])
    return dict(rows), paths


def _arrivals(feed: Feed, state: TableState, paths: dict[str, set[str]]) -> list[Arrival]:
    """What the archive's receipts list, and the landed files that the table has other rows from.

    Without them in the ledger, the next load would take those files again.
    """
    archived = feed.archive.list_keys(ORIGINALS)
    receipts = sorted(key for key in archived if key.endswith(RECEIPT))
    listed = chain.from_iterable(map_ahead(partial(read_receipt, feed.archive), receipts, 16))
    found = {arrival.id: arrival for arrival in listed if archived.issuperset(part.original for part in arrival.parts)}
    unlisted = {path for id_ in paths.keys() - found.keys() for path in paths[id_]}
    landed = new_deliveries(feed, state.ledger)
    offers = [new for new in landed if any(new.path_of(file.key) in unlisted for file in new.landed.files)]
    manifest = plan_offered(feed, state, offers)
    if manifest.unread:
        raise LakegateError("\n".join(manifest.unread))
    return list((found | {arrival.id: arrival for arrival in manifest.arrivals}).values())
