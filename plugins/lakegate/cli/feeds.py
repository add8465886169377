"""The commands about a feed's files: load, check, files and why."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.common import (
    BusinessDate,
    DeliveryId,
    Engine,
    FeedName,
    FirstDate,
    Json,
    LastDate,
    SenderFields,
    as_fields,
    importing,
    open_lake,
)
from lakegate.cli.output import exit_unless, note, print_json, print_table, progress_bar, to_json
from lakegate.text import visible

if TYPE_CHECKING:
    from lakegate.reports import DeliveryResult

MAX_REPORTS = 5
MAX_UNCLAIMED = 10

app = typer.Typer()


@app.command()
def load(
    feed: FeedName,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Load these files instead.")] = None,
    first: FirstDate = None,
    last: LastDate = None,
    day: BusinessDate = None,
    sender: SenderFields = None,
    engine: Engine = "duckdb",
    as_json: Json = False,
) -> None:
    """Load what is new in the landing area, or the files named."""
    with importing():
        from lakegate.lake.load import UnreadFiles
    with progress_bar() as progress:
        lake = open_lake(progress)
        try:
            result = lake.load(
                feed, files or None, from_=first, to=last, date=day, sender=as_fields(sender), engine=engine
            )
        except UnreadFiles as error:
            result = error.result
    print_deliveries(result.decided, as_json, unclaimed=list(map(vars, result.unclaimed)))
    environment, source = lake.project.environment, result.source
    if not result.decided:
        note("Nothing new to load." if files else f"Nothing new at {environment.landing.location(source.path)}")
    for path in result.waiting:
        note(f"{visible(path)} is waiting for a marker {source.done} that is no older than its parts.")
    if not as_json:
        print_reports(result.decided)
        if any(delivery.outcome == "held" for delivery in result.decided):
            print(f"\nHeld files are kept in {environment.quarantine.location(feed)}")
        _print_unclaimed([file.path for file in result.unclaimed])
    if result.unread:
        raise UnreadFiles(result)
    for delivery in result.unchanged:
        note(f"{visible(delivery.path)} is unchanged and still {delivery.outcome}: lakegate why {feed} {delivery.id}")
    exit_unless(result.ok)


def _print_unclaimed(paths: list[str]) -> None:
    from lakegate.pipeline.unclaimed import ADVICE

    if not paths:
        return
    print("\nThese files are unclaimed: no feed's source.path matches them, so they are not loaded.")
    for path in paths[-MAX_UNCLAIMED:]:
        print(f"  {visible(path)}")
    if len(paths) > MAX_UNCLAIMED:
        print(f"  and {len(paths) - MAX_UNCLAIMED:,} older, which --json lists")
    print(f"{ADVICE}.")


@app.command()
def check(
    feed: FeedName,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    day: BusinessDate = None,
    sender: SenderFields = None,
    engine: Engine = "duckdb",
    as_json: Json = False,
) -> None:
    """Give the verdict that a load would give, and preview the typed rows. Writes nothing."""
    with progress_bar() as progress:
        checked = open_lake(progress).check(feed, files, date=day, sender=as_fields(sender), engine=engine)
    if as_json:
        print_json({"deliveries": [d.as_json(with_feed=False) | {"preview": d.preview} for d in checked]})
    else:
        for delivery in checked:
            print(delivery.report())
            if rows := delivery.preview:
                print_table(list(rows[0]), (list(row.values()) for row in rows))
                print()
    exit_unless(checked.ok)


@app.command()
def files(feed: FeedName, as_json: Json = False) -> None:
    """List every delivery of a feed, and what became of it."""
    deliveries = open_lake().files(feed)
    print_deliveries(deliveries, as_json)
    if not deliveries:
        note(f"No file of {feed} has been seen yet.")


@app.command()
def why(
    feed: FeedName,
    delivery: DeliveryId,
    rows: Annotated[
        Path | None,
        typer.Option("--rows", metavar="FILE", help="Write all rows with a fault or a failed rule to this CSV."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show one delivery's report."""
    lake = open_lake()
    found = lake.why(feed, delivery)
    print(to_json(found.as_json()) if as_json else found.report().rstrip())
    if rows:
        note(f"Wrote {lake.write_failing_rows(found, rows):,} failing rows to {rows}")


def print_deliveries(deliveries: Sequence["DeliveryResult"], as_json: bool, **more_json: object) -> None:
    from lakegate.contract.place import sender_name
    from lakegate.reports import score

    if as_json:
        print_json({"deliveries": [delivery.as_json(with_feed=False) for delivery in deliveries], **more_json})
    elif deliveries:
        columns = ["id", "path", "business date", "outcome", "rows", "score"]
        if any(delivery.inserted is not None for delivery in deliveries):
            columns += ["inserted", "updated", "stale"]
        rows = [
            [d.id, d.path, d.business_date, d.outcome, d.rows, score(d.entry.findings), d.inserted, d.updated, d.stale]
            for d in deliveries
        ]
        if any(delivery.sender for delivery in deliveries):
            columns.insert(2, "sender")
            for row, delivery in zip(rows, deliveries, strict=True):
                row.insert(2, sender_name(delivery.sender))
        print_table(columns, [row[: len(columns)] for row in rows])
        print(", ".join(f"{count:,} {outcome}" for outcome, count in Counter(d.outcome for d in deliveries).items()))


def print_reports(deliveries: Sequence["DeliveryResult"]) -> None:
    """Prints the reports of the first few that were held or have warnings."""
    notable = [delivery for delivery in deliveries if delivery.outcome == "held"]
    notable += [delivery for delivery in deliveries if delivery.entry.passed and delivery.warnings]
    for delivery in notable[:MAX_REPORTS]:
        print(f"\n{delivery.report()}", end="")
    if len(notable) > MAX_REPORTS:
        note(f"For the other reports: lakegate why {notable[0].feed} ID")
