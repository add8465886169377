"""Makes a small home that every later release must open: python -m tests.support.stored_home tests/stored/NAME.zip

Its tables have relative locations, so it can be unpacked anywhere. Never change or remove one that was released.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog

from lakegate.pipeline.feed import Feed
from lakegate.project import Project
from tests.support.lake import Sandbox, items
from tests.support.other_engines import insert

CONTRACT = """
    table: test.{mode}
    source:
      path: {mode}/{{store}}/{{date:%Y%m%d}}*.csv
    columns: {{id: int, name: string}}
    mode: {mode}
    key: [id]
    on_change: replace
    rules: Rules = [ColumnValues "id" > 0]
"""
MODES = ["append", "replace", "replace_date", "merge"]


def describe(lake, mode):
    deliveries = [[d[name] for name in ("id", "path", "outcome", "rows", "score")] for d in lake.files(mode).deliveries]
    return {"deliveries": deliveries, "rows": lake.query(f"SELECT id, name, source_file FROM test.{mode} ORDER BY ALL")}


def fill(lake, mode):
    lake.contract(CONTRACT.format(mode=mode), name=mode)
    shape = Feed.open(Project.find(), mode).read().shape
    catalog = SqlCatalog("lakegate", uri=f"sqlite:///{lake.home}/catalog.db")
    catalog.create_namespace_if_not_exists("test")
    catalog.create_table(f"test.{mode}", shape.schema, location=f".lakegate/tables/test/{mode}")
    files = [
        ("20240101", (1, 2)),
        ("20240101 copy", (1, 2)),
        ("20240102", (-1, 5)),
        ("20240103", ("x",)),
        ("20240104", (3, 4)),
    ]
    for name, ids in files:
        lake.land(f"{mode}/S01/{name}.csv", items(*ids))
        lake.load(mode)
    lake.run("undo", mode, "20240104.csv", "--reason", "sent by mistake")
    lake.land(f"{mode}/S02/20240105.csv", items(30, 31))
    lake.load(mode)
    insert(lake.table(f"test.{mode}"), {"id": 9, "name": "another writer's"})
    before = describe(lake, mode)["rows"]
    lake.land(f"{mode}/S01/20240101.csv", items(1, 9 if mode == "merge" else 8).replace("item", "corrected"))
    (last,) = lake.load(mode).deliveries
    return {**describe(lake, mode), "last": last["id"], "rows before the last": before}


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as root, contextlib.chdir(root):
        os.environ.update(LAKEGATE_PROJECT=root, LAKEGATE_USER="tester")
        lake = Sandbox(Path(root))
        lake.write("expected.json", json.dumps({mode: fill(lake, mode) for mode in MODES}))
        shutil.rmtree(lake.home / "quarantine")
        for log in lake.home.glob("*.jsonl"):
            log.unlink()
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(Path().rglob("*")):
                if file.is_file():
                    archive.write(file)
