"""The overview as HTML: a page at a time for a server, or all pages in one file. None of them fetches anything."""

import base64
import hashlib
from calendar import monthrange
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from importlib.resources import files
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lakegate import reports
from lakegate.modes import MODES
from lakegate.overview import concerns
from lakegate.overview.history import Entry
from lakegate.overview.model import DAY_STATES, TROUBLES, BrokenFeed, Day, FeedStatus, Overview, Senders
from lakegate.text import visible

PAGE_ROWS = 60
MONTHS = 4
NAMES_SHOWN = 20  # of a date's senders in one state. The others unfold
REPORTS_IN_FILE = 20  # for each feed

_STYLE, _SCRIPT = (
    Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8")) for name in ("style.css", "frame.js")
)
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
# Should a sender's text ever get past the escaping, it still could neither run nor fetch anything.
POLICY = (
    f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_HASH}'; form-action 'self'; "
    "base-uri 'none'"
)


@dataclass(frozen=True)
class Addresses:
    """Where the pages link when a server has them."""

    root: str  # the page's path, without a closing slash
    airflow: str  # Airflow's own path

    served: ClassVar[bool] = True

    def overview(self, **query: object) -> str:
        return f"{self.root}/{_query(query)}"

    def feed(self, name: str, **query: object) -> str:
        return f"{self.root}/feeds/{quote(name, safe='')}{_query(query)}"

    def delivery(self, name: str, id_: str, **query: object) -> str:
        return f"{self.feed(name)}/deliveries/{quote(id_, safe='')}{_query(query)}"

    def dag(self, dag_id: str, run_id: str | None = None) -> str:
        return f"{self.airflow}/dags/{quote(dag_id, safe='')}" + (f"/runs/{quote(run_id, safe='')}" if run_id else "")


@dataclass(frozen=True)
class Anchors:
    """Where the pages link when they are in one file."""

    reports: Collection[str]  # the ids of the deliveries whose reports the file has

    served: ClassVar[bool] = False

    def overview(self) -> str:
        return "#"

    def feed(self, name: str, **query: object) -> str:
        return f"#feed-{quote(name, safe='')}"

    def delivery(self, name: str, id_: str) -> str | None:
        return f"#delivery-{id_}" if id_ in self.reports else None


@dataclass(frozen=True)
class Selection:
    """Which of a feed's deliveries and months to show."""

    outcome: str | None = None
    day: date | None = None
    page: int = 0
    until: date | None = None


@dataclass(frozen=True)
class Operation:
    """A run that releases or undoes a delivery."""

    action: str
    state: str
    asked_at: datetime
    seen: int | None  # the delivery's `changed_in` as the form showed it
    address: str
    paused: bool

    @property
    def under_way(self) -> bool:
        return self.state not in ("success", "failed")


def page(template: str, title: str, links: Addresses, *, refresh: bool = False, **values: Any) -> str:
    body = _render(template, title=title, links=links, **values)
    return str(_render("document", title=title, body=body, links=links, refresh=refresh))


def feed_page(feed: FeedStatus | BrokenFeed, chosen: Selection, links: Addresses, dag: str, paused: bool) -> str:
    refresh = isinstance(feed, FeedStatus) and feed.relisting
    return page("feed", feed.name, links, refresh=refresh, dag=dag, paused=paused, **_feed_values(feed, chosen))


def one_file(overview: Overview) -> str:
    """The overview, every feed, and the reports of held files."""
    held = [
        (feed, delivery)
        for feed in overview.troubled
        if isinstance(feed, FeedStatus)
        for delivery in feed.history.ledger.with_any(id=[file.id for file in feed.history.held[:REPORTS_IN_FILE]])
    ]
    links = Anchors({delivery.id for _, delivery in held})
    pages = [_render("overview", overview=overview, links=links, dags={}, paused=set())]
    for feed in overview.feeds:
        pages.append(_render("feed", links=links, dag=None, paused=False, **_feed_values(feed, Selection())))
    pages += [_render("delivery", feed=f, delivery=d, links=links, token=None, operation=None) for f, d in held]
    return str(_render("document", title="Feeds", body=Markup().join(pages), links=links, refresh=False))


def _feed_values(feed: FeedStatus | BrokenFeed, chosen: Selection) -> dict[str, Any]:
    if isinstance(feed, BrokenFeed):
        return {"feed": feed}
    entries = feed.history.newest(PAGE_ROWS + 1, chosen.page * PAGE_ROWS, outcome=chosen.outcome, day=chosen.day)
    untaken = [
        (state, file)
        for state, found in (("stalled", feed.stalled), ("waiting", feed.waiting))
        for file in found
        if not (chosen.page or chosen.outcome) and chosen.day in (None, feed.day_of(file))
    ]
    months = _months(feed, chosen.until or chosen.day or _last_active(feed))
    return {
        "feed": feed,
        "chosen": chosen,
        "untaken": untaken[:PAGE_ROWS],
        "entries": entries[:PAGE_ROWS],
        "has_older": len(entries) > PAGE_ROWS,
        "reasons": {file.id: file.reasons for file in feed.history.held},
        "senders": _senders(feed, chosen.day),
        "months": months,
        "earlier": months[0][0].day - timedelta(days=1),
        "later": months[-1][-1].day + timedelta(days=28 * MONTHS),
    }


def _senders(feed: FeedStatus, day: date | None) -> list[Senders]:
    """Those of the chosen day, or else the latest and those of each recent date that is not complete."""
    if day and feed.contract.source.pattern.dated:
        return list(feed.senders_on([day]).values())
    return [senders for senders in feed.senders if senders.others or senders == feed.latest_senders]


def _last_active(feed: FeedStatus) -> date:
    """Where the calendar opens: today, unless its months would then show no delivery."""
    newest = feed.history.last_day
    return newest if newest and (feed.today - newest).days > 28 * (MONTHS - 1) else feed.today


def _months(feed: FeedStatus, until: date) -> list[list[Day]]:
    """The month of `until` and those before it, oldest first."""
    last = 12 * min(max(until.year, 1900), 2200) + until.month - 1  # a mistyped name can give a file any year
    numbers = [(year, month + 1) for year, month in (divmod(last - i, 12) for i in reversed(range(MONTHS)))]
    return [feed.calendar(date(*month, 1), date(*month, monthrange(*month)[1])) for month in numbers]


def _render(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(f"{template}.html").render(values))


def _query(values: dict[str, object]) -> str:
    given = {name: value for name, value in values.items() if value}
    return f"?{urlencode(given)}" if given else ""


def _percent(entry: Entry) -> str:
    """Rounded down, as in the reports."""
    return "" if entry.score is None else f"{int(100 * entry.score + 1e-9)}%"


def _finalize(value: object) -> object:
    """Control characters are spelled out, so that a sender cannot hide or reorder text."""
    if value is None:
        return ""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"DAY_STATES": DAY_STATES, "TROUBLES": TROUBLES, "report": reports, "words": concerns}
_TEMPLATES.globals |= {"NAMES_SHOWN": NAMES_SHOWN}
_TEMPLATES.globals |= {"modes": MODES, "style": _STYLE, "script": _SCRIPT, "policy": POLICY}
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": _percent}
