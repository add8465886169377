"""Lists a feed's landing folder for the overview. A server need not wait for a long listing at every opening."""

import logging
import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.ledger.store import Ledger
from lakegate.pipeline.archive import Offered
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.plan import new_deliveries
from lakegate.project.claims import Claims
from lakegate.project.landing import Others

log = logging.getLogger(__name__)

LARGE = 20_000  # deliveries. Their files take longer to list than all else that the page does
FRESH = timedelta(minutes=1)


@dataclass(frozen=True)
class Listing:
    new: list[Offered]
    others: Others
    kept_since: datetime | None = None  # set if it was made for an earlier opening
    renewing: bool = False  # a newer one is being made


def list_now(feed: Feed, ledger: Ledger, claims: Claims) -> Listing:
    others = claims.others(feed.contract.source)
    return Listing(new_deliveries(feed, ledger, others=others), others)


class KeptListings:
    """Answers for a large feed from its last listing, and renews that in the background once it is no longer fresh."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Feed, Listing]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)  # held while a feed is listed

    def __call__(self, feed: Feed, ledger: Ledger, claims: Claims) -> Listing:
        if len(ledger.index) < LARGE:
            return list_now(feed, ledger, claims)
        lock = self._locks[feed.name]
        if not (listing := self._last(feed)):
            with lock:
                if not (listing := self._last(feed)):
                    return self._renew(feed, ledger, claims)
        assert listing.kept_since
        is_old = datetime.now(UTC) - listing.kept_since > FRESH
        if is_old and lock.acquire(blocking=False):
            threading.Thread(target=self._renew_and_unlock, args=(feed, ledger, claims), daemon=True).start()
        return replace(listing, new=_still_new(listing.new, ledger), renewing=is_old)

    def _last(self, feed: Feed) -> Listing | None:
        listed_for, listing = self._kept.get(feed.name, (feed, None))
        return listing if listed_for.contract is feed.contract else None

    def _renew(self, feed: Feed, ledger: Ledger, claims: Claims) -> Listing:
        listing = list_now(feed, ledger, claims)
        self._kept[feed.name] = feed, replace(listing, kept_since=datetime.now(UTC))
        return listing

    def _renew_and_unlock(self, feed: Feed, ledger: Ledger, claims: Claims) -> None:
        try:
            self._renew(feed, ledger, claims)
        except Exception:  # the next opening lists the folder itself, and shows the error
            log.debug("cannot list the files of %s", feed.name, exc_info=True)
            self._kept.pop(feed.name, None)
        finally:
            self._locks[feed.name].release()


def _still_new(new: list[Offered], ledger: Ledger) -> list[Offered]:
    if not new:
        return []
    rows = ledger.index.select(["path", "version"])
    rows = rows.filter(pc.is_in(rows["path"], pa.array([offered.path for offered in new], pa.string())))
    taken = set(zip(rows["path"].to_pylist(), rows["version"].to_pylist(), strict=True))
    return [offered for offered in new if (offered.path, offered.landed.version) not in taken]
