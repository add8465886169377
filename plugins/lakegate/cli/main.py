"""The commands and their options. Each imports its work only when it runs, so that `--help` is quick."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from lakegate.errors import LakegateError, UsageError

app = typer.Typer(
    help="Checks partner files against a contract, then loads them exactly once into Iceberg or says why not.",
    epilog="Exit status: 0 done, 1 something broke, 2 wrong usage or contract, 3 data was held or a check failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _date_option(flag: str, text: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="DATE", help=text)


FeedName = Annotated[str, typer.Argument(metavar="FEED", help="A contract in include/feeds, without .yaml.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
BusinessDate = Annotated[datetime | None, _date_option("--date", "The business date of the files named.")]


@app.command()
def load(
    feed: FeedName,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Load these files instead.")] = None,
    first: Annotated[datetime | None, _date_option("--from", "Only business dates from this one on.")] = None,
    last: Annotated[datetime | None, _date_option("--to", "Only business dates up to this one.")] = None,
    day: BusinessDate = None,
    as_json: Json = False,
) -> None:
    """Load what is new in the landing area, or the files named."""
    with _importing():
        from lakegate.cli import feeds
    raise typer.Exit(
        feeds.load(feed, files or [], first and first.date(), last and last.date(), day and day.date(), as_json)
    )


@app.command()
def check(
    feed: FeedName,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    day: BusinessDate = None,
    as_json: Json = False,
) -> None:
    """Give the verdict that a load would give, and preview the typed rows. Writes nothing."""
    with _importing():
        from lakegate.cli import feeds
    raise typer.Exit(feeds.check(feed, files, day and day.date(), as_json))


@app.command()
def files(feed: FeedName, as_json: Json = False) -> None:
    """List every delivery of a feed, and what became of it."""
    with _importing():
        from lakegate.cli import feeds
    feeds.files(feed, as_json)


@app.command()
def why(
    feed: FeedName,
    delivery: Annotated[str, typer.Argument(metavar="ID", help="A delivery's id, the start of it, or its path.")],
    as_json: Json = False,
) -> None:
    """Show one delivery's report."""
    with _importing():
        from lakegate.cli import feeds
    feeds.why(feed, delivery, as_json)


@app.command()
def query(text: Annotated[str, typer.Argument(metavar="SQL")], as_json: Json = False) -> None:
    """Run read-only DuckDB SQL over the tables."""
    with _importing():
        from lakegate.cli import tables
    tables.query(text, as_json)


@app.command()
def summarize(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this summary.")] = None,
    as_json: Json = False,
) -> None:
    """Refresh summaries, then run their checks."""
    with _importing():
        from lakegate.cli import tables
    raise typer.Exit(tables.summarize(name, as_json))


@contextmanager
def _importing() -> Iterator[None]:
    """The libraries make many objects that live for good. Searching them for garbage is a fifth of a small load."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal that lacks a character still gets the report
    try:
        app()
    except (LakegateError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
