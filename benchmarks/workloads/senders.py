"""A day of 500 stores' files: as the feed's first, and after a year of such days."""

import json
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from unittest import mock

from harness import HERE, HOME, IN_PROJECT, LAKEGATE, PROJECT, ROOT, SCRATCH, Contender, home_after, write
from lakegate import Lake
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.publish import Cursor
from lakegate.project import Project
from lakegate.text import fingerprint

STORES = [f"S{number:03d}" for number in range(500)]
ROWS = 200  # in each file of the day that is timed
TODAY = datetime.now(UTC).date()

_CONTRACT = f"""
table: bench.sales
source:
  path: "sales/sales_{{store}}_{{date:%Y%m%d}}.csv"
  expect: {{store: [{", ".join(STORES)}]}}
columns:
  store: {{type: string, from: "{{store}}"}}
  day: {{type: date, from: "{{date}}"}}
  sku: string
  quantity: int
  amount: decimal(10,2)
mode: replace_date
key: [store, day, sku]
partition_by: [day]
rules: Rules = [RowCount > 0, ColumnValues "quantity" > 0]
schedule: {{cron: "0 0 * * *", wait: 2h}}
"""


def _land(landing: Path, store: str, day: date, rows: int) -> Path:
    file = landing / f"sales/sales_{store}_{day:%Y%m%d}.csv"
    lines = (f"P{i},{1 + i % 9},{day.toordinal() % 1000}{store[1:]}.{i % 100:02d}\n" for i in range(rows))
    file.write_text("sku,quantity,amount\n" + "".join(lines))
    os.utime(file, (1e9, 1e9))  # too old to be waited for
    return file


def _fill_in(landing: Path, days: list[date]) -> None:
    """Loading every file would take a quarter of an hour. One store's days are loaded, and its entries are copied."""
    with mock.patch.dict(os.environ, IN_PROJECT):
        for day in days:
            Lake().load("sales", _land(landing, STORES[0], day, ROWS))
        feed = Feed.open(Project.find(), "sales")
    copies = []
    for real in feed.read_ledger().deliveries():
        for store in STORES[1:]:
            assert real.business_date
            path = _land(landing, store, real.business_date, 1).relative_to(landing).as_posix()
            file = feed.environment.landing.info(path)
            assert file
            fields = {"path": path, "size": file.size, "sha256": fingerprint(path)}
            parts = [real.parts[0].copy_with(**fields)]
            own = {"id": fingerprint(path, 16), "sender": {"store": store}, "version": file.version, "parts": parts}
            copies.append(real.copy_with(**fields, **own))
    feed.read().commit(feed.name, copies)
    for cursor in ("quarantined", "notified", "announced"):
        Cursor(feed, feed.read_ledger(), cursor).advance()


def _feed(name: str, earlier_days: int) -> Callable[[], object]:
    """Returns what puts the feed back to just before today's load. Its landing area lies apart, and stays as it is."""
    landing = SCRATCH / f"landing-{name}"
    (landing / "sales").mkdir(parents=True)
    choose_landing = partial(write, "include/environments/local.yaml", f"landing: {landing}\n")
    choose_landing()
    HOME.mkdir()
    if earlier_days:
        _fill_in(landing, [TODAY - timedelta(age) for age in range(earlier_days, 0, -1)])
    for store in STORES:
        _land(landing, store, TODAY, ROWS)
    restore = home_after(name)
    return lambda: (choose_landing(), restore())


def _feeds() -> dict[str, Callable[[], object]]:
    write("include/feeds/sales.yaml", _CONTRACT)
    return {"the first day": _feed("first", 0), "after a year": _feed("year", 365)}


def load() -> list[Contender]:
    def loaded(printed: str) -> object:
        return Counter((delivery["outcome"], delivery["rows"]) for delivery in json.loads(printed)["deliveries"])

    command: list[str | Path] = [LAKEGATE, "load", "sales", "--json"]
    expected = {("loaded", ROWS): len(STORES)}
    return [
        Contender(name, command, loaded, expected, prepare=prepare, settings=IN_PROJECT)
        for name, prepare in _feeds().items()
    ]


def page() -> list[Contender]:
    feeds = _feeds()
    (PROJECT / "dags").mkdir()
    (PROJECT / "plugins").mkdir()
    shutil.copy(ROOT / "plugins" / "lakegate_plugin.py", PROJECT / "plugins")

    def load_today(prepare: Callable[[], object]) -> None:
        prepare()
        subprocess.run([LAKEGATE, "load", "sales"], env=os.environ | IN_PROJECT, check=True, stdout=subprocess.DEVNULL)

    def states(printed: str) -> object:
        return [feed["state"] for feed in json.loads(printed)["feeds"]]

    command: list[str | Path] = [LAKEGATE, "status", "--json"]
    statuses = [
        Contender(f"{name}, status", command, states, ["ok"], prepare=partial(load_today, prepare), settings=IN_PROJECT)
        for name, prepare in feeds.items()
    ]
    pages = [
        Contender(
            f"{name}{which}",
            [ROOT / ".venv-full/bin/python", HERE / "open_page.py", str(opening)],
            result=lambda printed: json.loads(printed)["states"],
            expected={"ok": 1},
            prepare=partial(load_today, prepare),
            settings=IN_PROJECT | {"PYTHONPATH": str(ROOT)},
            rounds=3,
            seconds=lambda printed: json.loads(printed)["seconds"],
        )
        for opening, which in ((2, ""), (1, ", first after a restart"))
        for name, prepare in feeds.items()
    ]
    return pages + statuses


WORKLOADS = {"senders": load, "senders-page": page}
