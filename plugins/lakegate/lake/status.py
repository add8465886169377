"""What `Lake.status` returns."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

from lakegate.findings import Record
from lakegate.overview.history import Entry, Held
from lakegate.overview.html import one_file
from lakegate.overview.model import BrokenFeed, Failing, FeedStatus, Missing, Overview, Senders, Untaken
from lakegate.pipeline.unclaimed import Unclaimed


class FeedResult(Record):
    """One feed of the status. A broken one has only its name, state and error."""

    feed: str
    state: str
    error: str | None
    table: str | None = None
    owner: str | None = None
    rows: int | None = None
    deliveries: dict[str, int] = {}  # by outcome
    last_loaded: Entry | None = None
    failing: list[Failing] = []
    held: list[Held] = []
    missing: list[Missing] = []
    stalled: list[Untaken] = []
    unclaimed: list[Unclaimed] = []
    waiting: list[Untaken] = []
    senders: list[Senders] = []  # by date, the newest first, in a feed with `expect`
    calendar: dict[str, str | None] = {}  # each day's state, by ISO date

    @classmethod
    def of(cls, feed: FeedStatus | BrokenFeed) -> Self:
        if isinstance(feed, BrokenFeed):
            return cls(feed=feed.name, state=feed.state, error=feed.error)
        calendar = feed.calendar(feed.today - timedelta(days=feed.days - 1), feed.today)
        return cls(
            feed=feed.name,
            state=feed.state,
            error=None,
            table=feed.contract.table,
            owner=feed.contract.owner,
            rows=feed.table_rows,
            deliveries=feed.history.counts,
            last_loaded=feed.history.last_loaded,
            senders=feed.senders,
            calendar={str(day.day): day.state for day in calendar},
            **feed.by_state,
        )


@dataclass(frozen=True)
class StatusResult:
    as_of: datetime
    totals: dict[str, int]
    overview: Overview = field(repr=False)

    @cached_property
    def feeds(self) -> list[FeedResult]:
        return list(map(FeedResult.of, self.overview.by_name))

    @property
    def ok(self) -> bool:
        """False without any feed too: a monitor that runs in the wrong folder must not report that all is well."""
        return bool(self.overview.by_name) and not self.overview.troubled

    def html(self) -> str:
        """One web page that needs no other file."""
        return one_file(self.overview)
