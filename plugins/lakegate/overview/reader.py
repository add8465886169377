"""Reads what the overview shows. A feed that cannot be read says so and hides no other."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pyiceberg.catalog import Catalog

from lakegate.contract.model import Contract
from lakegate.contract.place import sender_name
from lakegate.errors import LakegateError
from lakegate.iceberg.state import TableState
from lakegate.overview.history import History
from lakegate.overview.listings import KeptListings, list_now
from lakegate.overview.model import BrokenFeed, FeedStatus, Overview, Untaken
from lakegate.pipeline.archive import Offered
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.glue.failures import read_failures
from lakegate.pipeline.unclaimed import find_unclaimed
from lakegate.project import Project
from lakegate.project.claims import Claims
from lakegate.threads import map_ahead

log = logging.getLogger(__name__)

DAYS = 14
FEEDS_AT_ONCE = 32  # on AWS, each spends most of its time waiting for the catalog and S3


class Reader:
    """Every reading is up to date. Only contracts and ledgers that have not changed are kept from the last one.

    With `keep_listings`, what a large feed has in the landing area may be from an earlier reading, and then says so.
    """

    def __init__(self, project: Project, *, keep_listings: bool = False) -> None:
        self.project = project
        self._list = KeptListings() if keep_listings else list_now
        self._contracts: dict[str, tuple[bytes, Contract]] = {}
        self._histories: dict[str, History] = {}

    def overview(self, feeds: Mapping[str, Path], days: int = DAYS, now: datetime | None = None) -> Overview:
        """`feeds` is `project.feeds()`, or a part of it."""
        environment, now = self.project.environment, now or datetime.now(UTC)
        claims = Claims(self.project)  # of every feed, also those that are not to be shown
        with environment.catalog() as catalog:

            def read(name: str) -> FeedStatus | BrokenFeed:
                try:
                    return self._read(catalog, claims, name, feeds[name], now, days)
                except (LakegateError, OSError) as error:
                    return BrokenFeed(name, str(error).replace(f"{self.project.root}/include/", "include/"))
                except Exception as error:  # a damaged table can make a library raise anything
                    log.debug("cannot read the feed %s", name, exc_info=True)
                    return BrokenFeed(name, f"cannot be read: {type(error).__name__}: {error}")

            # With SQLite there is no network to wait for, and threads would only contend.
            local = environment.settings.catalog.type == "local"
            return Overview(list(map(read, feeds) if local else map_ahead(read, feeds, FEEDS_AT_ONCE)), now, days)

    def _read(self, catalog: Catalog, claims: Claims, name: str, file: Path, now: datetime, days: int) -> FeedStatus:
        contract = self._contract(name, file)
        feed = Feed.open(self.project, name, contract, catalog=catalog)
        state = feed.read()
        history = self._history(feed, state)
        listing = self._list(feed, history.ledger, claims)
        untaken = list(map(_untaken, listing.new))
        files = {key: file for key, file in listing.others.files.items() if claims.responsible_feed(key) == name}
        unclaimed = find_unclaimed(feed, claims, replace(listing.others, files=files), now)
        failures = read_failures(feed.environment, name) if untaken else None
        kept = listing.kept_since, listing.renewing
        status = FeedStatus(name, history, untaken, unclaimed, state.total_rows, now, days, failures, *kept)
        status.state  # noqa: B018  Worked out here, so that whatever fails does so for this feed alone.
        return status

    def _contract(self, name: str, file: Path) -> Contract:
        try:
            text = file.read_bytes()
        except OSError:
            return self.project.contract(name)  # raises an error that names the file
        if name not in self._contracts or self._contracts[name][0] != text:
            contract = self.project.contract(name)
            self.project.check_schedule(name, contract)
            self._contracts[name] = text, contract
        return self._contracts[name][1]

    def _history(self, feed: Feed, state: TableState) -> History:
        """A ledger's files never change, so the same head means the same entries."""
        known = self._histories.get(feed.name)
        if known and known.contract is feed.contract and known.ledger.head == state.ledger.head:
            return known
        feed.shape(state)  # a contract that the table cannot follow stops every load
        history = self._histories[feed.name] = History(feed.contract, state.ledger)
        return history


def _untaken(offered: Offered) -> Untaken:
    landed = offered.landed
    landed_at = datetime.fromtimestamp(landed.modified, UTC)
    return Untaken(offered.path, sender_name(landed.sender), landed.business_date, landed_at, landed.complete)
