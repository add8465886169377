"""How a feed's run plans its batches, and whether it ends red. Tasks import this when they run."""

import logging
from collections.abc import Collection
from datetime import UTC, date, datetime

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from lakegate.airflow.assets import load_dag_id
from lakegate.airflow.scheduling.awaited import sighting
from lakegate.airflow.scheduling.due import attendance_of
from lakegate.airflow.scheduling.missing import Lacking, describe_missing, report_missing, reported_missing
from lakegate.airflow.scheduling.run_dates import dates_to_load, expected_date, given_range
from lakegate.airflow.services import AlreadyReported
from lakegate.airflow.tasks.base import log_reports
from lakegate.contract.place import sender_name
from lakegate.findings import Record
from lakegate.ledger.delivery import Outcome
from lakegate.ledger.store import Ledger
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.plan import new_deliveries, plan
from lakegate.pipeline.publish import mark_announced
from lakegate.pipeline.unclaimed import notify_unclaimed
from lakegate.project.calendar import Calendar
from lakegate.project.claims import Claims
from lakegate.project.landing import DateRange
from lakegate.text import fingerprint, visible_lines

log = logging.getLogger(__name__)


class _Planned(Record):
    """It is kept in the archive, so that clearing a run forgets nothing."""

    batches: list[str] = []
    unread: list[str] = []  # files that the last batch could not read. Each batch tries them all again


def run_name(context: Context) -> str:
    run = context["dag_run"]
    return fingerprint(f"{run.dag_id}\n{run.run_id}", 32)


def plan_batch(feed: Feed, context: Context) -> Manifest:
    manifest = plan(feed, dates_to_load(feed.contract, context))
    before = _planned(feed, context)
    batches = [*before.batches, manifest.batch] if manifest.arrivals else before.batches
    after = _Planned(batches=batches, unread=manifest.unread)
    if after != before:
        feed.archive.write_record(_key(context), after)
    return manifest


def finish(feed: Feed, manifest: Manifest, context: Context, announced: int | None) -> None:
    """`announced` is the ledger version that the run raised the table's asset event for, if it raised one."""
    from lakegate.pipeline.runner import clear_rows  # here, so that `plan` need not import every step

    run, ledger, planned = context["dag_run"], feed.read_ledger(), _planned(feed, context)
    batches = planned.batches
    if not batches and run.run_type == "asset_triggered":
        # It found nothing new, but it is the latest run, and must not cover a red one with green.
        batches = [last.batch] if (last := ledger.last_seen()) else []
    day = expected_date(feed.contract, context)
    dates = DateRange(day, day) if day else given_range(context)

    reported = _held_files(feed, ledger, batches, dates)
    if missing := _missing_files(feed, ledger, dates, day):
        described = describe_missing(feed, missing)
        log.warning("MISSING: %s", visible_lines(described))
        report_missing(feed, missing)
        if feed.contract.schedule:  # without a schedule, nobody has promised a file for every date
            reported += described
    # People hear of these only through the task's failure.
    unreported = planned.unread + (_dates_without_rows(feed, ledger, dates) if dates else [])

    if announced:
        mark_announced(feed, announced)
    clear_rows(feed, manifest)
    # In a team's own DAG. The feed's DAG is then paused, so the sweep does not list its folder.
    if feed.project and run.dag_id != load_dag_id(feed.name):
        claims = Claims(feed.project)
        others = claims.others(feed.contract.source)
        new_deliveries(feed, feed.read_ledger(), others=others)
        notify_unclaimed(feed, claims, others)

    if reasons := unreported + reported:
        failure = AirflowFailException if unreported else AlreadyReported
        raise failure(visible_lines(reasons))


def _held_files(feed: Feed, ledger: Ledger, batches: Collection[str], dates: DateRange) -> list[str]:
    """A run answers for the deliveries of its batches, and for its own dates, whichever run took their files."""
    held = [d for d in ledger.with_any(outcome=["held"]) if d.batch in batches or (dates and d.business_date in dates)]
    log_reports(feed.name, held)
    return [f"{delivery.path} is held: lakegate why {feed.name} {delivery.id}" for delivery in held]


def _missing_files(feed: Feed, ledger: Ledger, dates: DateRange, day: date | None) -> Lacking:
    """A scheduled or backfill run has done its waiting, so its `day` is overdue whatever the time is."""
    if not dates:
        return {}
    until = None if day else dates.last
    attendance = attendance_of(feed, ledger, until=until)
    days = [day] if day else Calendar(feed.contract).overdue_in_range(dates, attendance.dates, datetime.now(UTC))
    if not (attendance.roster.is_listed and any(t.lacking or t.absent for t in attendance.on_each(days).values())):
        return attendance.lacking(days)

    # The files of other dates, which a backfill has yet to reach, tell when each sender began.
    new = (offered for offered in new_deliveries(feed, ledger) if offered.landed.business_date not in dates)
    attendance = attendance_of(feed, ledger, (sighting(offered.storage, offered.landed) for offered in new), until)
    turnouts, reported = attendance.on_each(days), reported_missing(feed, attendance.roster, days)
    # A run that is cleared stays red for a sender that it reported, though that one has since begun with a later date.
    missing = {day: turnouts[day].lacking | (turnouts[day].absent & reported.get(day, set())) for day in days}
    return {day: attendance.roster.in_order(names) for day, names in missing.items() if names}


def _dates_without_rows(feed: Feed, ledger: Ledger, dates: DateRange) -> list[str]:
    left_out = ledger.with_any(outcome=[Outcome.UNDONE.value, Outcome.DUPLICATE.value])
    left_out = [delivery for delivery in left_out if delivery.business_date in dates]
    log_reports(feed.name, [delivery for delivery in left_out if delivery.outcome == Outcome.UNDONE])
    attendance, lines = attendance_of(feed, ledger), []
    turnouts = attendance.on_each({delivery.business_date for delivery in left_out})
    for d in left_out:
        if (sender := attendance.roster.counts_for(sender_name(d.sender))) in turnouts[d.business_date].emptied:
            lacks = f"{d.business_date} has no rows{f' from {sender}' if sender else ''}"
            lines.append(f"{lacks}. {d.path} is {d.outcome}. To load it: lakegate release {feed.name} {d.id}")
    return lines


def _planned(feed: Feed, context: Context) -> _Planned:
    return feed.archive.read_record(_key(context), _Planned) or _Planned()


def _key(context: Context) -> str:
    return f"runs/{run_name(context)}.json"
