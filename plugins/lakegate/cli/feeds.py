"""The commands about a feed's files: load, check, files and why."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from lakegate.cli.output import DATA_WAS_HELD, note, print_table, progress_bar, to_json
from lakegate.errors import LakegateError, UsageError
from lakegate.findings import visible
from lakegate.landing import DateRange
from lakegate.pipeline import run
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.plan import name_files, plan, plan_named
from lakegate.pipeline.publish import quarantine_folder
from lakegate.pipeline.report import report, score
from lakegate.project import Project
from lakegate.table.commit import find_table
from lakegate.table.delivery import Delivery, Outcome
from lakegate.table.ledger import Ledger
from lakegate.table.state import read_ledger

MAX_REPORTS = 5


def load(name: str, paths: list[Path], first: date | None, last: date | None, day: date | None, as_json: bool) -> int:
    dates = DateRange(first, last)
    if (paths and dates) or (day and not paths):
        raise UsageError("--from and --to choose among landed files, and --date goes with files that you name")
    with progress_bar() as progress:
        feed = Feed.open(Project.find(), name, progress=progress)
        named = name_files(feed, paths, day)
        for file in named:
            if feed.contract.source.pattern.dated and not file.business_date:
                raise UsageError(f"{file.info.key} has no date as {feed.contract.source.path} spells it. Give --date")
        manifest = plan_named(feed, named) if named else plan(feed, dates)
        deliveries = run.run(feed, manifest)

    held = [delivery for delivery in deliveries if delivery.outcome == Outcome.HELD]
    _list(deliveries, as_json)
    if not deliveries:
        note(
            "Nothing new to load."
            if named
            else f"Nothing new at {feed.environment.landing.location(feed.contract.source.path)}"
        )
    for delivery in [] if as_json else held[:MAX_REPORTS]:
        print(f"\n{report(name, delivery)}\nKept in {quarantine_folder(feed, delivery).location()}")
    if held[MAX_REPORTS:]:
        note(f"For the other held files: lakegate why {name} ID")
    if manifest.unread:
        raise LakegateError("\n".join(manifest.unread))

    # Whoever names a file wants it in the table, and must not hear "done" while it is held from an earlier run.
    undecided = {file.path for file in named} - {delivery.path for delivery in deliveries}
    earlier = list(feed.read().ledger.newest(undecided).values()) if undecided else []
    for delivery in earlier:
        note(f"{visible(delivery.path)} is unchanged and still {delivery.outcome}: lakegate why {name} {delivery.id}")
    return _status([*deliveries, *earlier])


def check(name: str, paths: list[Path], day: date | None, as_json: bool) -> int:
    with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch, progress_bar() as progress:
        feed = Feed.inspect(Project.find(), name, Path(scratch), progress)
        checked = run.check(feed, name_files(feed, paths, day))
    if as_json:
        print(to_json({"deliveries": [delivery.summary() | {"preview": rows} for delivery, rows in checked]}))
    for delivery, rows in [] if as_json else checked:
        print(report(name, delivery))
        if rows:
            print_table(list(rows[0]), (list(row.values()) for row in rows))
            print()
    return _status([delivery for delivery, _ in checked])


def files(name: str, as_json: bool) -> None:
    deliveries = _ledger(name).deliveries()
    _list(deliveries, as_json)
    if not deliveries:
        note(f"No file of {name} has been seen yet.")


def why(name: str, wanted: str, as_json: bool) -> None:
    ledger = _ledger(name)
    ids = [id_ for id_ in ledger.index["id"].to_pylist() if wanted and id_.startswith(wanted)]
    if len(ids) > 1:
        raise UsageError(f"{len(ids)} ids start with '{wanted}'. Give more of it")
    found = ledger.with_any(id=ids, path=[wanted])
    if not found:
        raise UsageError(f"{name} has no delivery '{wanted}'. To list them: lakegate files {name}")
    delivery = max(found, key=lambda delivery: delivery.recency)
    print(to_json({"feed": name, **delivery.summary()}) if as_json else report(name, delivery).rstrip())


def _ledger(name: str) -> Ledger:
    """Without the checks that a load makes first: whoever is mending a table needs to see its ledger."""
    project = Project.find()
    table, environment = project.outline(name).table, project.environment
    return read_ledger(find_table(environment.catalog(), table), environment.archive / table)


def _list(deliveries: Sequence[Delivery], as_json: bool) -> None:
    if as_json:
        print(to_json({"deliveries": [delivery.summary() for delivery in deliveries]}))
    elif deliveries:
        rows = [(d.id, d.path, d.business_date, d.outcome, d.findings.rows, score(d.findings)) for d in deliveries]
        print_table(["id", "path", "business date", "outcome", "rows", "score"], rows)
        print(", ".join(f"{count:,} {outcome}" for outcome, count in Counter(d.outcome for d in deliveries).items()))


def _status(deliveries: Sequence[Delivery]) -> int:
    return DATA_WAS_HELD if any(delivery.outcome == Outcome.HELD for delivery in deliveries) else 0
