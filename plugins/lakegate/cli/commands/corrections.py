"""Commands that correct and look after a table."""

from typing import Annotated

import typer

from lakegate.cli.commands.common import DeliveryId, EngineName, FeedName, FirstDate, Json, LastDate, importing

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
    engine: EngineName = "duckdb",
    as_json: Json = False,
) -> None:
    """Check a held, undone or duplicate file again, and load it if it passes."""
    with importing():
        from lakegate.cli import corrections
    raise typer.Exit(corrections.release(feed, delivery, replace, keep_both, force, reason, engine, as_json))


@app.command()
def undo(
    feed: FeedName, delivery: DeliveryId, reason: Reason = None, engine: EngineName = "duckdb", as_json: Json = False
) -> None:
    """Take a load back as if the file had never come, or dismiss a held file."""
    with importing():
        from lakegate.cli import corrections
    corrections.undo(feed, delivery, reason, engine, as_json)


@app.command()
def verify(feed: FeedName, as_json: Json = False) -> None:
    """Compare a feed's ledger, table and archive."""
    with importing():
        from lakegate.cli import corrections
    raise typer.Exit(corrections.verify(feed, as_json))


@app.command()
def rebuild(
    feed: FeedName,
    first: FirstDate = None,
    last: LastDate = None,
    reread: Annotated[bool, typer.Option("--reread", help="Accept that stored values change.")] = False,
    engine: EngineName = "duckdb",
    as_json: Json = False,
) -> None:
    """Load the archive again under today's contract, all or nothing."""
    with importing():
        from lakegate.cli import corrections
    raise typer.Exit(corrections.rebuild(feed, first and first.date(), last and last.date(), reread, engine, as_json))


@app.command()
def adopt(feed: FeedName, as_json: Json = False) -> None:
    """Take over an existing table, keeping its rows."""
    with importing():
        from lakegate.cli import corrections
    corrections.adopt(feed, as_json)


@app.command()
def maintain(
    feed: FeedName,
    keep_days: Annotated[int, typer.Option("--keep-days", min=0, max=36500, help="How long snapshots are kept.")] = 5,
    as_json: Json = False,
) -> None:
    """Compact the table, expire old snapshots, and remove orphans and old work files."""
    with importing():
        from lakegate.cli import corrections
    corrections.maintain(feed, keep_days, as_json)
