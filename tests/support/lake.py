"""A scratch project, and the ways in which a user would touch it."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from pyiceberg.catalog.sql import SqlCatalog

from lakegate.cli.main import main
from lakegate.pipeline.evaluate import evaluate
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.plan import plan
from lakegate.pipeline.stage import stage
from lakegate.project import Project

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "include" / "samples"
SHARED = ROOT.parent / "shared"

ITEMS = """
    table: test.items
    source:
      path: items/*.csv
    columns:
      id: int
      name: string
    key: [id]
"""
DATED = ITEMS.replace("items/*.csv", "items/*{date:%Y%m%d}.csv").replace("key: [id]", "")


def stores(count, path="items/{store}_{date:%Y%m%d}.csv"):
    """A contract that expects the stores S01, S02 and so on."""
    listed = ", ".join(f"S{i:02}" for i in range(1, count + 1))
    return DATED.replace("items/*{date:%Y%m%d}.csv", f"{path}\n      expect: {{store: [{listed}]}}")


def items(*ids):
    return "id,name\n" + "".join(f"{id_},item {id_}\n" for id_ in ids)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def deliveries(self):
        return self.json["deliveries"]

    @property
    def outcomes(self):
        return {Path(delivery["path"]).name: delivery["outcome"] for delivery in self.deliveries}


class Sandbox:
    def __init__(self, root):
        self.root = root
        self.home = root / ".lakegate"
        self._clock = time.time() - 10_000

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def contract(self, text=ITEMS, name="items"):
        return self.write(f"include/feeds/{name}.yaml", textwrap.dedent(text).lstrip("\n"))

    def add_examples(self):
        shutil.copytree(ROOT / "include" / "feeds", self.root / "include" / "feeds", dirs_exist_ok=True)
        shutil.copytree(ROOT / "sql", self.root / "sql")

    def land(self, path, content):
        """Each file is newer than the last, and old enough not to be waited for."""
        file = self.write(f".lakegate/landing/{path}", content)
        self._clock += 1
        os.utime(file, (self._clock, self._clock))
        return file

    def land_sample(self, path):
        return self.land(path, (SAMPLES / path).read_bytes())

    def run(self, *arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch.object(sys, "argv", ["lakegate", *map(str, arguments)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as end:
                return Result(end.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        raise AssertionError("the command did not exit")

    def start(self, *arguments, **options):
        return subprocess.Popen([sys.executable, "-m", "lakegate", *arguments], stdout=subprocess.PIPE, **options)

    def load(self, feed="items", *arguments):
        return self.run("load", feed, *arguments, "--json")

    def check(self, content, feed="items"):
        return self.run("check", feed, self.write("offered.csv", content), "--json").deliveries[0]

    def files(self, feed="items"):
        return self.run("files", feed, "--json")

    def query(self, text):
        result = self.run("query", text, "--json")
        assert result.status == 0, result.err
        return result.json

    def table(self, name="test.items"):
        """The table as a plain PyIceberg client sees it."""
        return SqlCatalog("lakegate", uri=f"sqlite:///{self.home / 'catalog.db'}").load_table(name)

    def ids(self):
        return sorted(self.table().scan().to_arrow()["id"].to_pylist())

    def notifications(self):
        file = self.home / "notifications.jsonl"
        return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []

    def prepare(self, name="items"):
        """A run that has done everything but commit."""
        feed = Feed.open(Project.find(), name)
        return feed, evaluate(feed, stage(feed, plan(feed)))


def faults(delivery):
    """Each problem as (column, count, rows of its samples)."""
    return [(p["column"], p["count"], [sample["row"] for sample in p["samples"]]) for p in delivery["problems"]]


def messages(delivery):
    return "\n".join(problem["message"] for problem in delivery["problems"])
