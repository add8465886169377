"""The commands that correct and look after a table: release, undo, verify, rebuild, adopt and maintain."""

from typing import Annotated

import typer

from lakegate.cli.common import (
    DeliveryId,
    Engine,
    FeedName,
    FirstDate,
    Json,
    LastDate,
    SenderFields,
    as_fields,
    open_lake,
)
from lakegate.cli.feeds import print_deliveries, print_reports
from lakegate.cli.output import exit_unless, note, print_json, progress_bar
from lakegate.text import visible_lines

app = typer.Typer()

Reason = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why. The ledger keeps it.")]


@app.command()
def release(
    feed: FeedName,
    delivery: DeliveryId,
    replace: Annotated[bool, typer.Option("--replace", help="Swap it for the version that it competes with.")] = False,
    keep_both: Annotated[
        bool, typer.Option("--keep-both", help="In append mode, load it beside that version.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Override all but types and keys.")] = False,
    reason: Reason = None,
    engine: Engine = "duckdb",
    as_json: Json = False,
) -> None:
    """Check a held, undone or duplicate file again, and load it if it passes."""
    with progress_bar() as progress:
        released = open_lake(progress).release(
            feed, delivery, replace=replace, keep_both=keep_both, force=force, reason=reason, engine=engine
        )
    print_deliveries([released], as_json)
    if not as_json:
        print_reports([released])
    exit_unless(released.outcome != "held")


@app.command()
def undo(
    feed: FeedName, delivery: DeliveryId, reason: Reason = None, engine: Engine = "duckdb", as_json: Json = False
) -> None:
    """Take a load back as if the file had never come, or dismiss a held file."""
    print_deliveries(open_lake().undo(feed, delivery, reason=reason, engine=engine), as_json)


@app.command()
def verify(feed: FeedName, as_json: Json = False) -> None:
    """Compare a feed's ledger, table and archive."""
    with progress_bar() as progress:
        found = open_lake(progress).verify(feed)
    if as_json:
        print_json({"feed": feed, "ok": found.ok, **found.model_dump()})
    else:
        others = f", and {found.other_rows:,} rows that others wrote" if found.other_rows else ""
        print(f"{found.deliveries:,} deliveries, {found.rows:,} rows in the table{others}.")
        print(visible_lines(f"- {problem}" for problem in found.problems) or "Ledger, table and archive agree.")
    exit_unless(found.ok)


@app.command()
def rebuild(
    feed: FeedName,
    first: FirstDate = None,
    last: LastDate = None,
    reread: Annotated[bool, typer.Option("--reread", help="Accept that stored values change.")] = False,
    sender: SenderFields = None,
    engine: Engine = "duckdb",
    as_json: Json = False,
) -> None:
    """Load the archive again under today's contract, all or nothing."""
    with progress_bar() as progress:
        lake = open_lake(progress)
        rebuilt = lake.rebuild(feed, from_=first, to=last, reread=reread, sender=as_fields(sender), engine=engine)
    print_deliveries(rebuilt, as_json, refusal=rebuilt.refusal)
    if rebuilt.refusal:
        if not as_json:
            print_reports(rebuilt)
        note(rebuilt.refusal)
    elif not rebuilt:
        note("There was no loaded file to load again.")
    else:
        from lakegate.reports import not_evaluated

        for line in not_evaluated(result for delivery in rebuilt for result in delivery.rules):
            note(line)
    exit_unless(rebuilt.ok)


@app.command()
def adopt(feed: FeedName, as_json: Json = False) -> None:
    """Take over an existing table, keeping its rows."""
    adopted = open_lake().adopt(feed)
    print_deliveries(adopted, as_json)
    note(f"{feed} now looks after {adopted.table}. No row was changed.")
    if undone := sum(delivery.outcome == "undone" for delivery in adopted):
        note(f"{undone:,} files have no rows in it and stay out. To load one: lakegate release {feed} ID")
    if any(delivery.entry.passed and not delivery.entry.typed for delivery in adopted):
        note(f"So that undo can restore rows again: lakegate rebuild {feed}")
    if adopted.new_files:
        note(f"The next load takes {adopted.new_files:,} landed files. Move away any whose rows the table has already.")


@app.command()
def maintain(
    feed: FeedName,
    keep_days: Annotated[int, typer.Option("--keep-days", min=0, max=36500, help="How long snapshots are kept.")] = 5,
    as_json: Json = False,
) -> None:
    """Compact the table, expire old snapshots, and remove orphans and old work files."""
    done = open_lake().maintain(feed, keep_days=keep_days)
    if as_json:
        print_json({"feed": feed, **done.model_dump()})
    elif done.left_to_aws:
        print(f"S3 Tables maintains the table itself. Removed {done.removed_files:,} old archive and work files.")
    else:
        print(
            f"Compacted {done.compacted_files:,} files, expired {done.expired_snapshots:,} snapshots, "
            f"and removed {done.removed_files:,} files that nothing needs."
        )
