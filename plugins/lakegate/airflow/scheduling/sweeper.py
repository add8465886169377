"""Looks at contracts, feeds and SQL files for work that is due, and raises the asset events that get it done."""

import logging
import time
import zlib
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime
from functools import cache, cached_property, partial
from typing import Any

from airflow.sdk import Asset, Context

from lakegate.airflow.assets import CHOSEN, ONLY_CHECK, catch_up_asset, landing_asset, load_dag_id, table_asset
from lakegate.airflow.scheduling import broken_dags
from lakegate.airflow.scheduling.activity import is_between_ticks, is_busy, is_enabled
from lakegate.airflow.scheduling.answers import lacks_answers
from lakegate.airflow.scheduling.awaited import landed_on
from lakegate.airflow.scheduling.backoff import DAY, HOUR, Reason, claim_start
from lakegate.airflow.scheduling.broken_dags import ReportedMistake, ReportedMistakes
from lakegate.airflow.scheduling.due import attendance_of, files_to_load
from lakegate.airflow.scheduling.freshness import Seen, Tables, last_seen
from lakegate.airflow.scheduling.missing import report_missing, reported_missing
from lakegate.airflow.scheduling.sql_dags import SqlDag, read_sql_dags, upstream_dags
from lakegate.errors import TableError, UsageError
from lakegate.iceberg.catalog import find_table
from lakegate.ledger.store import Ledger
from lakegate.pipeline.feed import BaseFeed, Feed
from lakegate.pipeline.glue.failures import read_failures
from lakegate.pipeline.publish import Cursor, notify_due, unannounced_change
from lakegate.pipeline.unclaimed import notify_unclaimed
from lakegate.project import Project
from lakegate.project.calendar import Calendar
from lakegate.project.claims import Claims
from lakegate.project.landing import Others
from lakegate.services.storage import Storage
from lakegate.threads import map_ahead
from lakegate.warehouse.sources import awaited_tables, expected_tables

log = logging.getLogger(__name__)

FEEDS_AT_ONCE = 8
# For every so many deliveries that a feed has, one more sweep passes before its landing area is listed again.
DELIVERIES_PER_SWEEP = 20_000
_SOUND = "sound.yaml"  # the last text of the contract in which no mistake was found

Look = Callable[[BaseFeed, Ledger], Reason | None]  # gives the reason to start a run of the feed, if there is one


class Sweeper:
    def __init__(self, project: Project, context: Context) -> None:
        self.project = project
        self.environment = project.environment
        self.headings = project.headings()
        self.catalog = project.environment.catalog(create=True)
        self.raised_events = False
        self.announced: dict[str, int] = {}  # by feed, the ledger version that its table's event covers
        self.failures: list[str] = []
        self._outlets = context["outlet_events"]
        self._is_enabled = cache(is_enabled)
        self._expected_tables = cache(partial(expected_tables, project))
        self._claims = Claims(project)
        self._broken: set[str] = set()  # feeds whose runs can load nothing

    def start_feeds(self, names: Collection[str]) -> None:
        """Starts those that have files to load, even during a run, which may have listed the folder too early."""
        enabled = [name for name in self.headings if name in names and self._is_enabled(load_dag_id(name))]
        reasons = map_ahead(partial(self._look_at, self._due_files), enabled, FEEDS_AT_ONCE)
        for name, reason in zip(enabled, reasons, strict=True):
            self._start_feed(name, reason)

    def sweep_contracts(self) -> None:
        """Starts a run of each feed whose contract has turned wrong, or has been mended."""
        enabled = [name for name in self.project.feeds() if self._is_enabled(load_dag_id(name))]
        for name, mistake in zip(enabled, map_ahead(self._mistake_in, enabled, FEEDS_AT_ONCE), strict=True):
            if mistake:
                self._broken.add(name)
                if self._was_deleted(name):
                    continue
            on_arrival = name in self.headings and not self.headings[name].schedule
            extra = {} if on_arrival else {ONLY_CHECK: True}
            self._start_for_mistake(load_dag_id(name), mistake, landing_asset(name), extra)

    def sweep_feeds(self, turn: int | None) -> None:
        """Sends what is unsent, and starts the feeds that have files to load.

        `turn` counts the scheduled sweeps. Without it, every landing area is listed.
        """
        enabled = {name for name in self.headings.keys() - self._broken if self._is_enabled(load_dag_id(name))}

        def first_look(feed: BaseFeed, ledger: Ledger) -> Reason | None:
            if _has_unsent_news(feed, ledger):
                return Reason.of("news")
            if feed.name in enabled and _has_its_turn(feed, ledger, turn):
                return self._sweep_landing(feed, ledger)
            return None

        def second_look(feed: BaseFeed, ledger: Ledger) -> Reason | None:
            self._publish(feed, ledger)
            return self._sweep_landing(feed, ledger) if feed.name in enabled else None

        reasons = list(map_ahead(partial(self._look_at, first_look), self.headings, FEEDS_AT_ONCE))
        for name, first_reason in zip(self.headings, reasons, strict=True):
            # A run does all this itself. One may have ended since the first look, so the ledger is read again.
            if first_reason and not self._is_at_work(load_dag_id(name)):
                reason = self._look_at(second_look, name)
                if name in enabled:
                    self._start_feed(name, reason)

    def sweep_sql_dags(self) -> None:
        """Starts each summary or check that is stale, was cut short, has turned wrong, or has been mended."""
        sound, broken = read_sql_dags(self.project)
        broken_dags.update_registered_dags({*map(load_dag_id, self.project.feeds()), *sound, *broken})
        for dag_id in [*broken, *sound]:
            mistake = Reason.of(broken[dag_id]) if dag_id in broken else None
            self._start_for_mistake(dag_id, mistake, catch_up_asset(dag_id), {})

        upstream = upstream_dags(sound, self.headings)
        table = cache(partial(find_table, self.catalog))
        today = datetime.now(UTC).date()
        for dag_id, dag in sound.items():
            try:
                reason = self._staleness(dag_id, dag, {name: table(name) for name in dag.tables}, today)
            except Exception as error:  # a failed task would lose all the other events
                self._give_up(f"look at the tables of {dag_id}", error)
                continue
            if reason and self._is_enabled(dag_id) and not any(map(self._is_at_work, [dag_id, *upstream[dag_id]])):
                # Each try may wake Redshift, so these grow rarer than a feed's.
                self._start(reason, self.environment.work / ".stale" / dag_id, catch_up_asset(dag_id), {}, DAY)

    def _staleness(self, dag_id: str, dag: SqlDag, tables: Tables, today: date) -> Reason | None:
        last = last_seen(self.environment, dag_id)
        if last and last.is_current(dag, tables, today):
            unanswered = lacks_answers(self.environment, dag_id, last)
            return Reason.of("its last run was cut short", last.since) if unanswered else None
        if not last and self._awaits_first_table(dag, tables):
            return None
        now = Seen.of(dag, dict(sorted(tables.items())), dag.tasks, today)
        return Reason.of("it has not run with today's SQL and rows", (last, now.texts, now.snapshots))

    def _awaits_first_table(self, dag: SqlDag, tables: Tables) -> bool:
        """Its run would then only be skipped. Over a misspelt table, a run must start and fail."""
        if any(tables.values()):
            return False
        try:
            return bool(awaited_tables(self.project, dag.main_statement, sorted(tables), self._expected_tables()))
        except UsageError:
            return False

    @cached_property
    def _reported(self) -> dict[str, ReportedMistake]:
        return ReportedMistakes(self.project).all()

    def _mistake_in(self, name: str) -> Reason | None:
        """Parsing a DAG does not find every mistake in a contract, so each new text is compiled here once."""
        work, text = self.environment.work / name, broken_dags.readable_text(self.project, name)
        try:
            known = name in self.headings and work.info(_SOUND) and work.read(_SOUND) == text.encode()
            if not known or load_dag_id(name) in self._reported:
                Feed.open(self.project, name, catalog=self.catalog).check_contract()
                work.write(_SOUND, text.encode())
        except UsageError as error:
            return Reason.of(error, text)
        except Exception as error:  # not the contract's fault, and `sweep_feeds` will meet it again
            log.warning("Cannot check the contract of %s: %s", name, error)
            reported = self._reported.get(load_dag_id(name))
            return reported.mistake if reported else None
        return None

    def _look_at(self, look: Look, name: str) -> Reason | None:
        """An error in one feed stops no other. It starts that feed's run, which then fails where its owner looks."""
        feed = BaseFeed(name, self.headings[name], self.environment, self.catalog, project=self.project)
        try:
            return look(feed, feed.read_ledger())
        except (UsageError, TableError) as error:
            return Reason.of(error)
        except Exception as error:
            self._give_up(f"look at the feed {name}", error)
            # An outage may be over by the time the run starts, and must not make a feed load before its hour.
            return None if feed.contract.schedule else Reason(message=str(error), fingerprint=type(error).__name__)

    def _due_files(self, feed: BaseFeed, ledger: Ledger, others: Others | None = None) -> Reason | None:
        is_idle = partial(is_between_ticks, load_dag_id(feed.name))
        setup = self.project.contract_text(feed.name) + self.environment.settings.model_dump_json()
        return files_to_load(feed, ledger, setup, is_idle, others)

    def _sweep_landing(self, feed: BaseFeed, ledger: Ledger) -> Reason | None:
        """Looks for due files, and notifies unclaimed and missing ones."""
        others = self._claims.others(feed.contract.source)
        reason = self._due_files(feed, ledger, others)
        try:
            notify_unclaimed(feed, self._claims, others)
            if not reason:
                self._report_missing(feed, ledger)
        except Exception as error:  # files need not wait for a notification that cannot be sent
            self._give_up(f"notify of the files of {feed.name}", error)
        return reason

    def _report_missing(self, feed: BaseFeed, ledger: Ledger) -> None:
        """Stands in for a scheduled run that failed before its wait was over."""
        calendar, now = Calendar(feed.contract), datetime.now(UTC)
        day = calendar.last_expected(now)
        if not (day and calendar.overdue([day], now)):
            return
        attendance = attendance_of(feed, ledger)
        lacking = attendance.on(day).lacking
        if not lacking or lacking <= reported_missing(feed, attendance.roster, [day]).get(day, set()):
            return
        landed = landed_on(self.environment.landing, feed.contract.source, day)
        if (missing := attendance_of(feed, ledger, landed).lacking([day])) and is_between_ticks(load_dag_id(feed.name)):
            report_missing(feed, missing)

    def _publish(self, feed: BaseFeed, ledger: Ledger) -> None:
        try:
            notify_due(feed, ledger)
        finally:  # summaries need not wait for a notification that cannot be sent
            if change := unannounced_change(feed, ledger):
                log.info("%s changed: %s", feed.contract.table, change)
                self._raise_event(table_asset(feed.contract.table), change)
                self.announced[feed.name] = ledger.head.version

    def _start_feed(self, name: str, reason: Reason | None) -> None:
        if not reason or self._was_deleted(name):
            return
        try:
            failures = read_failures(self.environment, name)
        except Exception as error:  # the run itself keeps to a pause
            self._give_up(f"read the failures of {name}", error)
            failures = None
        folder = self.environment.work / name
        self._start(reason, folder, landing_asset(name), {}, next_try=failures.next_try if failures else None)

    def _start_for_mistake(self, dag_id: str, mistake: Reason | None, asset: Asset, extra: dict[str, Any]) -> None:
        reported = self._reported.get(dag_id)
        if broken_dags.needs_a_run(mistake, reported, time.time()) and self._is_enabled(dag_id) and not is_busy(dag_id):
            reason = Reason.of(mistake.message if mistake else "its file was mended", (mistake, reported))
            self._start(reason, self.environment.work / ".woken" / dag_id, asset, extra)

    def _start(
        self,
        reason: Reason,
        folder: Storage,
        asset: Asset,
        extra: dict[str, Any],
        longest: float = HOUR,
        next_try: datetime | None = None,
    ) -> None:
        if claim_start(folder, reason, longest, next_try):
            log.info("Raising an event for %s: %s", asset.name, reason.message)
            self._raise_event(asset, {"reason": reason.message[:500], **extra})

    def _raise_event(self, asset: Asset, extra: dict[str, Any]) -> None:
        self._outlets[CHOSEN].add(asset, extra)
        self.raised_events = True

    def _was_deleted(self, name: str) -> bool:
        """A contract that goes during the sweep is no mistake, and needs no run."""
        return name not in self.project.feeds()

    def _is_at_work(self, dag_id: str) -> bool:
        """A paused DAG's runs stay open, and do nothing."""
        return self._is_enabled(dag_id) and is_busy(dag_id)

    def _give_up(self, what: str, error: Exception) -> None:
        log.error("Cannot %s", what, exc_info=error)
        self.failures.append(f"Cannot {what}: {error}")


def _has_unsent_news(feed: BaseFeed, ledger: Ledger) -> bool:
    head = ledger.head
    due = {"quarantined": head.version, "notified": head.version, "announced": head.rows_changed_in}
    return any(Cursor(feed, ledger, name).position < version for name, version in due.items() if version)


def _has_its_turn(feed: BaseFeed, ledger: Ledger, turn: int | None) -> bool:
    """The name's checksum spreads the large feeds over different sweeps."""
    period = 1 + sum(segment.entries for segment in ledger.head.segments) // DELIVERIES_PER_SWEEP
    return turn is None or (turn + zlib.crc32(feed.name.encode())) % period == 0
