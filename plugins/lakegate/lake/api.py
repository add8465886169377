"""`Lake`: a method for each command that acts on feeds or tables.

Each method imports its own work, so that a query does not wait for the file readers, nor a load for the templates.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from logging import NullHandler, getLogger
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from lakegate.contract.place import Place
from lakegate.decisions.request import Release, Request
from lakegate.errors import LakegateError, UsageError
from lakegate.lake.arguments import (
    AnyPath,
    Day,
    EngineName,
    Files,
    as_date,
    as_paths,
    as_sender,
    current_user,
    known_engine,
)
from lakegate.lake.results import AdoptResult, Deliveries, LintResult, RebuildResult
from lakegate.pipeline.feed import Feed, Progress, no_progress, stored_ledger
from lakegate.project import Project
from lakegate.project.claims import Claims
from lakegate.project.landing import DateRange
from lakegate.reports import DeliveryResult

if TYPE_CHECKING:
    from lakegate.doctor.result import DoctorResult, Line
    from lakegate.lake.load import LoadResult
    from lakegate.lake.status import StatusResult
    from lakegate.lake.summarize import SummarizeResult
    from lakegate.operations.maintain import Maintained
    from lakegate.operations.verify import Verified

DeliveryName = AnyPath | DeliveryResult  # an id or the start of it, a path or a file name, or an earlier result

# Without a handler, Python would print warnings in a program that has not set up logging.
getLogger("lakegate").addHandler(NullHandler())


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LakegateError(str(error)) from error


class Lake:
    """A project in one environment. Bad data gives a result, and anything else that goes wrong a `LakegateError`.

    `project` and `env` default to LAKEGATE_PROJECT and LAKEGATE_ENV, or else to the current folder and `local`.
    `progress` is called with the name and size in bytes of each stretch of work, and returns what counts bytes done.
    """

    def __init__(self, project: AnyPath | None = None, env: str | None = None, *, progress: Progress | None = None):
        self.project = Project(Path(project).resolve() if project else Project.find().root, env)
        # Reading these now fixes them, whatever becomes of the variables and the current folder.
        self.env = self.project.environment_name
        self.home = self.project.home
        self._progress = progress or no_progress

    def __repr__(self) -> str:
        return f"Lake({str(self.project.root)!r}, env={self.env!r})"

    @_own_errors()
    def load(
        self,
        feed: str,
        files: Files | None = None,
        *,
        from_: Day = None,
        to: Day = None,
        date: Day = None,
        sender: Mapping[str, object] | None = None,
        engine: EngineName = "duckdb",
    ) -> "LoadResult":
        """Loads what is new in the landing area, or the files named. `date` and `sender` are the place of those.

        If some files cannot be read, it loads the others and then raises `UnreadFiles`.
        """
        from lakegate.lake.load import load

        paths = [] if files is None else as_paths(files)
        dates, given = DateRange(as_date(from_), as_date(to)), Place(as_sender(sender), as_date(date))
        if (paths and dates) or (any(given) and not paths):
            raise UsageError(
                "--from and --to choose among landed files, and --date and --sender go with files that you name"
            )
        return load(self._open_to_judge(feed, engine), Claims(self.project), paths, dates, given)

    @_own_errors()
    def check(
        self,
        feed: str,
        files: Files,
        *,
        date: Day = None,
        sender: Mapping[str, object] | None = None,
        engine: EngineName = "duckdb",
    ) -> Deliveries:
        """Gives the verdicts that a load would give, each with a `preview` of its typed rows. Writes nothing."""
        from lakegate.operations.check import check
        from lakegate.pipeline.plan import name_files

        with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch:
            opened = Feed.inspect(self.project, feed, Path(scratch), self._progress, known_engine(engine))
            named = name_files(opened, as_paths(files), Place(as_sender(sender), as_date(date)))
            contract = opened.contract
            for file in named:
                file.check_place(contract.source, needs_sender=contract.reads_sender, needs_date=contract.reads_date)
            checked = check(opened, named)
        return Deliveries(DeliveryResult.of(feed, entry, preview) for entry, preview in checked)

    @_own_errors()
    def files(self, feed: str) -> Deliveries:
        """Lists every delivery of a feed, and what became of it."""
        return Deliveries.of(feed, stored_ledger(self.project, feed).deliveries())

    @_own_errors()
    def why(self, feed: str, delivery: DeliveryName, *, rows: AnyPath | None = None) -> DeliveryResult:
        """Finds one delivery. With `rows`, it also writes the failing rows to that file."""
        found = DeliveryResult.of(feed, stored_ledger(self.project, feed).find(_id(delivery)))
        if rows:
            self.write_failing_rows(found, rows)
        return found

    @_own_errors()
    def write_failing_rows(self, delivery: DeliveryResult, file: AnyPath) -> int:
        """Writes all rows with a fault or a failed rule as CSV, and returns their number."""
        from lakegate.operations.failing_rows import write_failing_rows

        return write_failing_rows(self._open(delivery.feed), delivery.entry, Path(file))

    @_own_errors()
    def release(
        self,
        feed: str,
        delivery: DeliveryName,
        *,
        replace: bool = False,
        keep_both: bool = False,
        force: bool = False,
        reason: str | None = None,
        engine: EngineName = "duckdb",
        by: str | None = None,
        seen: int | None = None,
    ) -> DeliveryResult:
        """Checks a held, undone or duplicate delivery again, and loads it if it passes. It may be held again.

        The ledger records `by` as who asked. With `seen`, a delivery that changed after that ledger version is refused.
        """
        from lakegate.operations.release import release

        by = by or current_user()
        request = Release(by=by, reason=reason, seen=seen, replace=replace, keep_both=keep_both, force=force)
        opened = self._open(feed, engine) if force else self._open_to_judge(feed, engine)  # force overrules any rule
        return DeliveryResult.of(feed, release(opened, _id(delivery), request))

    @_own_errors()
    def undo(
        self,
        feed: str,
        delivery: DeliveryName,
        *,
        reason: str | None = None,
        engine: EngineName = "duckdb",
        by: str | None = None,
        seen: int | None = None,
    ) -> Deliveries:
        """Takes a load back, or dismisses a held file. Lists that delivery, and then the others that changed."""
        from lakegate.operations.undo import undo

        request = Request(by=by or current_user(), reason=reason, seen=seen)
        return Deliveries.of(feed, undo(self._open_as_loaded(feed, engine), _id(delivery), request))

    @_own_errors()
    def verify(self, feed: str, *, engine: EngineName = "duckdb") -> "Verified":
        """Compares a feed's ledger, table and archive."""
        from lakegate.operations.verify import verify

        return verify(self._open_as_loaded(feed, engine))

    @_own_errors()
    def rebuild(
        self,
        feed: str,
        *,
        from_: Day = None,
        to: Day = None,
        reread: bool = False,
        sender: Mapping[str, object] | None = None,
        engine: EngineName = "duckdb",
        by: str | None = None,
    ) -> RebuildResult:
        """Loads the archive again under today's contract, all or nothing. Only with `reread` may a value change.

        `sender` is given to the deliveries whose paths show none.
        """
        from lakegate.operations.rebuild.rebuild import rebuild

        dates = DateRange(as_date(from_), as_date(to))
        done = rebuild(self._open(feed, engine), by or current_user(), dates, reread=reread, sender=as_sender(sender))
        result = RebuildResult.of(feed, done.deliveries)
        result.refusal = done.refusal
        return result

    @_own_errors()
    def adopt(self, feed: str, *, by: str | None = None) -> AdoptResult:
        """Takes over an existing table, keeping its rows."""
        from lakegate.operations.adopt import adopt
        from lakegate.pipeline.plan import new_deliveries

        opened = self._open(feed)
        result = AdoptResult.of(feed, adopt(opened, by or current_user()))
        result.table = opened.contract.table
        result.new_files = len(new_deliveries(opened, opened.read_ledger()))
        return result

    @_own_errors()
    def maintain(self, feed: str, *, keep_days: int = 5) -> "Maintained":
        """Compacts the table, expires snapshots after `keep_days`, and removes orphans and old work files."""
        from lakegate.operations.maintain import maintain

        if not 0 <= keep_days <= 36500:
            raise UsageError(f"keep_days is {keep_days}, but must be from 0 to 36500")
        return maintain(self._open_as_loaded(feed), timedelta(days=keep_days))

    @_own_errors()
    def query(self, sql: str) -> pa.Table:
        """Runs one read-only DuckDB statement over the tables."""
        with self.stream(sql) as batches:
            return batches.read_all()

    @contextmanager
    def stream(self, sql: str, *, first: int | None = None) -> Iterator[pa.RecordBatchReader]:
        """Like `query`, for a result that is too large for memory. Read the batches inside the `with` block.

        With `first`, the result may end after that many rows, which spares fetching the rest from S3.
        """
        from lakegate.warehouse.query import query

        with ExitStack() as stack:
            with _own_errors():  # not around the caller's block, whose errors are the caller's
                batches = stack.enter_context(query(self.project.environment, sql, first))
            yield batches

    @_own_errors()
    def summarize(self, name: str | None = None, *, full: bool = False) -> "SummarizeResult":
        """Refreshes all summaries or the one named, and then runs their checks.

        If some SQL files are wrong, it runs the others and then raises `SqlMistakes`.
        """
        from lakegate.lake.summarize import summarize

        return summarize(self.project, name, full)

    @_own_errors()
    def status(self, *, days: int = 14) -> "StatusResult":
        """Tells how each feed stands. Missing files count for `days` back."""
        from lakegate.lake.status import StatusResult
        from lakegate.overview.reader import Reader

        if not 1 <= days <= 366:
            raise UsageError(f"days is {days}, but must be from 1 to 366")
        overview = Reader(self.project).overview(self.project.feeds(), days)
        return StatusResult(overview.now, overview.totals, overview)

    @_own_errors()
    def lint(self) -> LintResult:
        """Checks all contracts, environments and SQL files, and whether each table can follow its contract."""
        from lakegate.onboarding.edits import compare_with_tables
        from lakegate.onboarding.lint import lint

        mistakes, edits = lint(self.project), compare_with_tables(self.project)
        return LintResult(mistakes + edits.refused, edits.notes)

    @_own_errors()
    def explain(
        self,
        feed: str,
        *,
        delivery: str | None = None,
        file: AnyPath | None = None,
        date: Day = None,
        sender: Mapping[str, object] | None = None,
    ) -> dict[str, str]:
        """Gives the SQL that checks and merges a feed's rows, or those of one delivery or file, by title."""
        from lakegate.onboarding.explain import explain, explain_delivery, explain_file

        if delivery is not None and file is not None:
            raise UsageError("give either --delivery or --file")
        if (date or sender) and file is None:
            raise UsageError("--date and --sender go with --file")
        if delivery is None and file is None:
            return explain(self.project.contract(feed))
        with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch:
            opened = Feed.inspect(self.project, feed, Path(scratch))
            if file is None:
                return explain_delivery(opened, str(delivery))
            return explain_file(opened, Path(file), Place(as_sender(sender), as_date(date)))

    @_own_errors()
    def doctor(self, *, yes: bool = False, report: "Callable[[Line], None] | None" = None) -> "DoctorResult":
        """Tries each part of the environment. Those that cost money need `yes`. `report` gets each line as it is known.

        Meanwhile all of lakegate's calls in this process are made as `airflow_role`, and give up within seconds.
        """
        from lakegate.doctor.examine import examine

        return examine(self.project, paid=yes, report=report)

    def _open(self, feed: str, engine: str = "duckdb") -> Feed:
        return Feed.open(self.project, feed, progress=self._progress, engine=known_engine(engine))

    def _open_to_judge(self, feed: str, engine: str) -> Feed:
        opened = self._open(feed, engine)
        obstacle = "this command starts no Glue job. Load and release the feed's files in Airflow"
        self.project.refuse_glue_only_rules(feed, opened.contract, obstacle)
        return opened

    def _open_as_loaded(self, feed: str, engine: str = "duckdb") -> Feed:
        return Feed.open_as_loaded(self.project, feed, progress=self._progress, engine=known_engine(engine))


def _id(delivery: DeliveryName) -> str:
    return delivery.id if isinstance(delivery, DeliveryResult) else os.fspath(delivery)
