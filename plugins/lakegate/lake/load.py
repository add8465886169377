"""Loads a feed's new files, or those that someone named."""

from dataclasses import dataclass
from pathlib import Path

from lakegate.contract.place import Place
from lakegate.contract.source import Source
from lakegate.errors import LakegateError
from lakegate.lake.results import Deliveries
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.plan import name_files, plan, plan_offered
from lakegate.pipeline.runner import run
from lakegate.pipeline.unclaimed import Unclaimed, notify_unclaimed
from lakegate.project.claims import Claims
from lakegate.project.landing import DateRange


@dataclass(eq=False, repr=False)
class LoadResult(Deliveries):
    """Lists the deliveries that the load decided, and then the named files that are still held from earlier.

    Whoever names a file wants it in the table, and must not take an empty list for success while it is kept out.
    """

    decided: Deliveries
    unchanged: Deliveries  # named files that the ledger already had
    unclaimed: list[Unclaimed]
    waiting: list[str]  # deliveries in parts whose marker is still to come
    unread: list[str]  # why some files could not be taken
    source: Source  # the contract's, as the load went by it

    def __post_init__(self) -> None:
        self.extend(self.decided + self.unchanged.held)

    @property
    def ok(self) -> bool:
        return not (self.held or self.unread)


@dataclass(eq=False)
class UnreadFiles(LakegateError):
    """Some files could not be read, so they have no verdict."""

    result: LoadResult  # what became of the others

    def __str__(self) -> str:
        return "\n".join(self.result.unread)


def load(feed: Feed, claims: Claims, paths: list[Path], dates: DateRange, given: Place) -> LoadResult:
    source = feed.contract.source
    named = name_files(feed, paths, given)
    for file in named:
        file.check_place(source, needs_sender=True, needs_date=True)

    others = claims.others(source)
    first = plan_offered(feed, feed.read(), named) if named else plan(feed, dates, others)
    decided, manifest = run(feed, first, lambda: plan(feed, dates))

    undecided = {file.path for file in named} - {delivery.path for delivery in decided}
    unchanged = feed.read().ledger.newest(undecided) if undecided and not manifest.unread else {}
    result = LoadResult(
        decided=Deliveries.of(feed.name, decided),
        unchanged=Deliveries.of(feed.name, unchanged.values()),
        unclaimed=[] if named else notify_unclaimed(feed, claims, others),
        waiting=manifest.waiting,
        unread=manifest.unread,
        source=source,
    )
    if result.unread:
        raise UnreadFiles(result)
    return result
