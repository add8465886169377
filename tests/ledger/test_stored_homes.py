"""What earlier releases stored still opens whole, and can be worked on."""

import json
import os
import shutil
import zipfile

import pytest

from lakegate.contract.model import Contract
from tests.support.lake import ROOT, items
from tests.support.stored_home import MODES, describe


def unpack(lake, monkeypatch, name):
    monkeypatch.chdir(lake.root)
    with zipfile.ZipFile(ROOT / f"tests/stored/{name}.zip") as archive:
        archive.extractall()
    for file in lake.home.glob("landing/**/*.csv"):
        os.utime(file, (1e9, 1e9))


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_stored_home(lake, monkeypatch, name):
    unpack(lake, monkeypatch, name)
    contracts = [Contract.model_validate_json(file.read_bytes()) for file in lake.home.glob("archive/*/contracts/*")]
    assert len(contracts) == 4

    for feed, stored in json.loads((lake.root / "expected.json").read_text()).items():
        assert lake.load(feed).deliveries == []
        assert describe(lake, feed) == {"deliveries": stored["deliveries"], "rows": stored["rows"]}
        assert lake.run("verify", feed).status == 0
        assert lake.run("undo", feed, stored["last"]).status == 0
        assert describe(lake, feed)["rows"] == stored["rows before the last"]
        assert lake.run("release", feed, "20240102.csv", "--force", "--reason", "a test").status == 0
        assert lake.run("rebuild", feed).status == 0
    assert len(lake.notifications()) == 8


@pytest.mark.parametrize("feed", MODES)
def test_format_1_gains_senders_and_loses_nothing(lake, monkeypatch, feed):
    unpack(lake, monkeypatch, "format-1")
    for other in set(MODES) - {feed}:
        shutil.rmtree(lake.home / "landing" / other)
    before = lake.files(feed).deliveries
    file = lake.root / f"include/feeds/{feed}.yaml"
    file.write_text(file.read_text().replace(f"path: {feed}/", f"path: {feed[:-1]}{{letter}}/"))
    lake.land(f"{feed[:-1]}X/20240101.csv", items(20, 21))
    ids = lake.table(f"test.{feed}").scan().to_arrow()["id"].to_pylist()

    assert [d["outcome"] for d in lake.load(feed).deliveries] == ["loaded"]
    table = lake.table(f"test.{feed}")
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == sorted([*ids, 20, 21])
    head = json.loads((lake.home / f"archive/test.{feed}" / table.properties["lakegate.ledger"]).read_text())
    assert (head["format"], head["naming"]["path"]) == (2, f"{feed[:-1]}{{letter}}/{{date:%Y%m%d}}*.csv")
    after = {delivery["id"]: delivery for delivery in lake.files(feed).deliveries}
    for delivery in before:
        moved_on = {"sender": {"letter": feed[-1]}, "repeats": after[delivery["id"]]["repeats"]}  # unpacking touched it
        assert after[delivery["id"]] == delivery | moved_on
    assert lake.run("verify", feed).status == 0
