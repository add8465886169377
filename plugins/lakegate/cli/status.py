"""The command that shows all feeds."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.common import Json, open_lake
from lakegate.cli.output import exit_unless, note, print_json, print_table
from lakegate.errors import UsageError
from lakegate.text import visible_lines

if TYPE_CHECKING:
    from lakegate.overview.model import Overview

SIGNS = {
    "loaded": "#",
    "partial": "+",
    "held": "H",
    "missing": "M",
    "stalled": "S",
    "waiting": "w",
    "due": "?",
    "superseded": "-",
    "undone": "u",
    "duplicate": "=",
}

MAX_DATES = 3  # of one feed's senders

app = typer.Typer()


@app.command()
def status(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Where --html writes.")] = None,
    days: Annotated[int, typer.Option("--days", min=1, max=366, help="How far back missing files count.")] = 14,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if any feed needs attention.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="Write one web page, to FILE or standard output.")] = False,
    as_json: Json = False,
) -> None:
    """Show all feeds at a glance: which files are missing or held, and why."""
    if file and not as_html:
        raise UsageError(f"status shows all feeds, and takes a file only with --html. For one: lakegate files {file}")
    if as_html and as_json and not file:
        raise UsageError("--html and --json cannot share standard output. Give --html a file")
    lake = open_lake()
    if not (feeds := lake.project.feeds()):
        message = f"{lake.project.root / 'include' / 'feeds'} has no contract. Is this a project folder?"
        if check:  # a monitor that runs in the wrong folder must not report that all is well
            raise UsageError(message)
        note(message)
    result = lake.status(days=days)

    if as_html:
        page = result.html().encode(errors="backslashreplace")
        if file:
            file.write_bytes(page)
            note(f"Wrote {file}")
        else:
            sys.stdout.buffer.write(page)
    if as_json:
        summaries = [feed.model_dump(exclude_unset=True) for feed in result.feeds]
        print_json({"as_of": result.as_of, "totals": result.totals, "feeds": summaries})
    elif feeds and not as_html:
        _print_feeds(result.overview)
        _print_senders(result.overview)
        _print_concerns(result.overview)
    exit_unless(result.ok or not check)


def _print_feeds(overview: "Overview") -> None:
    from lakegate.overview.concerns import ago
    from lakegate.overview.model import BrokenFeed, FeedStatus

    def row(feed: FeedStatus | BrokenFeed) -> list[object]:
        if isinstance(feed, BrokenFeed):
            return [feed.name, feed.state, None, None, None]
        signs = "".join(SIGNS.get(day.state or "", ".") for day in feed.calendar(first, last))
        loaded = feed.history.last_loaded
        return [feed.name, feed.state, signs, ago(loaded.seen_at, overview.now) if loaded else "never", feed.table_rows]

    first, last = overview.dates[0], overview.dates[-1]
    rows = list(map(row, overview.by_name))
    print_table(["feed", "state", f"{first:%m-%d} to {last:%m-%d}", "newest load", "rows"], rows)
    shown = "".join(str(row[2] or "") for row in rows)
    if legend := "  ".join(f"{sign} {state}" for state, sign in SIGNS.items() if sign in shown):
        print(legend)


def _print_senders(overview: "Overview") -> None:
    """Each feed's latest count, and the newest dates on which some senders have come and not all have loaded."""
    from lakegate.overview.concerns import MAX_NAMES, loaded
    from lakegate.text import some_of

    for feed in overview.readable:
        partial = [senders for senders in feed.senders if senders.come and senders.others][:MAX_DATES]
        lines = []
        for senders in feed.senders:
            if senders == feed.latest_senders or senders in partial:
                day = f" for {senders.business_date}" if senders.business_date else ""
                lines.append(f"{feed.name}: {loaded(senders, day)}")
                lines += [f"  {state}: {some_of(names, MAX_NAMES)}" for state, names in senders.others.items()]
        if lines:
            print(visible_lines(["", *lines]))


def _print_concerns(overview: "Overview") -> None:
    """These come last, since that is the part of a long listing which stays on the screen."""
    from lakegate.overview.concerns import concerns, verdict

    for feed in overview.concerning:
        for concern in concerns(feed):
            lines = [f"{concern.state.upper()} {feed.name}: {concern.subject}".removesuffix(": ")]
            lines += [f"  {reason}" for reason in concern.reasons]
            if concern.delivery:
                lines.append(f"  lakegate why {feed.name} {concern.delivery}")
            print(visible_lines(["", *lines]))
    print(f"\n{verdict(len(overview.troubled), len(overview.feeds))}.")
