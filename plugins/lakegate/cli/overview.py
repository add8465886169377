"""`lakegate status`."""

import sys
from pathlib import Path

from lakegate.cli.output import DATA_WAS_HELD, note, print_table, to_json
from lakegate.errors import UsageError
from lakegate.findings import visible
from lakegate.overview.concerns import ago, concerns, verdict
from lakegate.overview.html import one_file
from lakegate.overview.model import BrokenFeed, FeedStatus, Overview
from lakegate.overview.reader import Reader
from lakegate.project import Project

SIGNS = {
    "loaded": "#",
    "held": "H",
    "missing": "M",
    "stalled": "S",
    "waiting": "w",
    "due": "?",
    "superseded": "-",
    "undone": "u",
    "duplicate": "=",
}


def status(file: Path | None, days: int, check: bool, as_html: bool, as_json: bool) -> int:
    if file and not as_html:
        raise UsageError(f"status shows all feeds, and takes a file only with --html. For one: lakegate files {file}")
    if as_html and as_json and not file:
        raise UsageError("--html and --json cannot share standard output. Give --html a file")
    project = Project.find()
    if not (feeds := project.feeds()):
        message = f"{project.root / 'include' / 'feeds'} has no contract. Is this a project folder?"
        if check:  # a monitor that runs in the wrong folder must not report that all is well
            raise UsageError(message)
        note(message)
    overview = Reader(project).overview(feeds, days)

    if as_html:
        page = one_file(overview).encode(errors="backslashreplace")
        if file:
            file.write_bytes(page)
            note(f"Wrote {file}")
        else:
            sys.stdout.buffer.write(page)
    if as_json:
        summaries = [feed.summary() for feed in overview.by_name]
        print(to_json({"as_of": overview.now, "totals": overview.totals, "feeds": summaries}))
    elif feeds and not as_html:
        _print_feeds(overview)
        _print_concerns(overview)
    return DATA_WAS_HELD if check and overview.troubled else 0


def _print_feeds(overview: Overview) -> None:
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


def _print_concerns(overview: Overview) -> None:
    """Last, since that is the part of a long listing which stays on the screen."""
    for feed in overview.concerning:
        for concern in concerns(feed):
            lines = [f"{concern.state.upper()} {feed.name}: {concern.subject}".removesuffix(": ")]
            lines += [f"  {reason}" for reason in concern.reasons]
            if concern.delivery:
                lines.append(f"  lakegate why {feed.name} {concern.delivery}")
            print("", *map(visible, lines), sep="\n")
    print(f"\n{verdict(len(overview.troubled), len(overview.feeds))}.")
