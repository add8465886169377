"""What needs a person, in words. The terminal and the page say the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from lakegate.overview.model import BrokenFeed, Failing, FeedStatus, Missing, Senders
from lakegate.pipeline.unclaimed import ADVICE
from lakegate.project.calendar import describe_spans
from lakegate.text import some_of

# These limits keep one feed's bad month from burying the other feeds.
MAX_HELD = 3
MAX_REASONS = 3
MAX_DATES = 5
MAX_UNCLAIMED = 5
MAX_NAMES = 12


@dataclass(frozen=True)
class Concern:
    state: str
    subject: str
    reasons: list[str]
    since: datetime | None = None
    delivery: str | None = None


def concerns(feed: FeedStatus | BrokenFeed) -> Iterator[Concern]:
    if isinstance(feed, BrokenFeed):
        yield Concern("broken", "", _first(feed.error.splitlines(), MAX_REASONS))
        return
    yield from (_failing(feed, job) for job in feed.failing)
    held, marker = feed.history.held, feed.contract.source.done
    for file in held[:MAX_HELD]:
        yield Concern("held", file.path, _first(file.reasons, MAX_REASONS), file.since, file.id)
    if more := held[MAX_HELD:]:
        yield Concern("held", f"and {counted(len(more), 'more file')}", [], min(file.since for file in more))

    if feed.missing:
        yield _missing(feed, *feed.missing)

    explained = {path for job in feed.failing for path in job.paths}
    if stalled := [file for file in feed.stalled if file.path not in explained]:
        oldest, *later = stalled
        cause = "no run has taken it" if oldest.complete else f"it has no marker {marker} as new as its parts"
        reasons = [f"landed {clock(oldest.landed_at, feed.contract.timezone)}, but {cause}"]
        if later:
            reasons.append(f"and {counted(len(later), 'more file')}")
        yield Concern("stalled", oldest.path, reasons, oldest.landed_at)

    reasons = [f"no feed takes it, and this one takes {feed.contract.source.path}", ADVICE]
    for i, unclaimed in enumerate(reversed(feed.unclaimed[-MAX_UNCLAIMED:])):
        yield Concern("unclaimed", unclaimed.path, reasons if i == 0 else [], unclaimed.landed_at)
    if older := feed.unclaimed[:-MAX_UNCLAIMED]:
        yield Concern("unclaimed", f"and {counted(len(older), 'older file')}", [], older[0].landed_at)


def _missing(feed: FeedStatus, newest: Missing, *others: Missing) -> Concern:
    day, due = newest.business_date, f"due by {clock(newest.since, feed.contract.timezone)}"
    what = f"the marker {feed.contract.source.done}" if newest.lacks_marker else f"the file for {day}"
    if newest.senders:
        reasons = [f"{what} was {due} from {some_of(newest.senders, MAX_NAMES)}", loaded(feed.senders_on([day])[day])]
    else:
        reasons = [f"{what} was {due}"]
    if others:
        spans = describe_spans(file.business_date for file in others)[::-1]
        names = list(dict.fromkeys(name for file in others for name in file.senders))
        whose = f" (from {some_of(names, MAX_NAMES)})" if names else ""
        reasons.append(f"also missing: {', '.join(_first(spans, MAX_DATES))}{whose}")
    return Concern("missing", newest.path, reasons, newest.since)


def _failing(feed: FeedStatus, job: Failing) -> Concern:
    first, *more = job.paths
    since, next_try = (clock(instant, feed.contract.timezone) for instant in (job.since, job.next_try))
    reasons = [
        f"its step {job.step} has failed {job.failures:,} times since {since}",
        job.error,
        f"the next try is {'in the first run after' if feed.contract.schedule else 'at'} {next_try}",
        f"to try now, trigger the DAG load_{feed.name}, or clear its failed task",
    ]
    return Concern("failing", f"{first} and {counted(len(more), 'more file')}" if more else first, reasons, job.since)


def verdict(troubled: int, feeds: int) -> str:
    if troubled:
        return f"{troubled:,} of {counted(feeds, 'feed')} {'needs' if troubled == 1 else 'need'} attention"
    return f"Nothing is missing or held in {counted(feeds, 'feed')}"


def share(senders: Senders) -> str:
    return f"{senders.loaded:,} of {senders.expected:,}"


def loaded(senders: Senders, when: str = "") -> str:
    come = f" ({senders.come:,} of {senders.expected:,} have come)" if senders.come > senders.loaded else ""
    return f"{share(senders)} senders loaded{when}{come}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clock(instant: datetime, timezone: str) -> str:
    return f"{instant.astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M %Z}"


def ago(instant: datetime, now: datetime) -> str:
    minutes = int((now - instant).total_seconds() // 60)
    if minutes < 60:
        return f"{minutes} min ago" if minutes > 0 else "just now"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // (24 * 60):,} days ago"


def _first(lines: list[str], count: int) -> list[str]:
    return lines if len(lines) <= count + 1 else [*lines[:count], f"and {len(lines) - count:,} more"]
