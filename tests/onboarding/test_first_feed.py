"""Runs the examples of docs/how-to/add-a-feed.md, and of docs/reference/drafting.md."""

import re
import shlex
from pathlib import Path

from tests.support.files.workbooks import columns, imported
from tests.support.lake import ROOT

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/how-to/add-a-feed.md").read_text(encoding="utf-8"), re.DOTALL)


def test_the_first_feed(lake, monkeypatch):
    monkeypatch.delenv("LAKEGATE_PROJECT")
    monkeypatch.chdir(lake.root)
    for language, text in BLOCKS:
        if language == "csv":
            Path("payments_20250401.csv").write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            command, _, target = line.partition(" > ")
            program, *arguments = shlex.split(command)
            if program == "cd":
                monkeypatch.chdir(*arguments)
                continue
            result = lake.run(*arguments)
            assert result.status == 0, (line, result.out, result.err)
            if target:
                Path(target).write_text(result.out)
                assert ("yaml", result.out) in BLOCKS
    assert lake.query("SELECT sum(amount) AS total FROM analytics.payments") == [{"total": "1269.90"}]


def test_the_mapping_file(lake):
    page = (ROOT / "docs/reference/drafting.md").read_text(encoding="utf-8")
    lake.write("include/import.yaml", re.search(r"(# include/import.yaml.*?)```", page, re.DOTALL)[1])
    imported(lake, "Feldname|Datentyp|Pflicht\na|Betrag|ja\nb|NUMBER")
    assert columns() == "a decimal(12,2)!, b long"


def test_the_draft_of_several_files(lake):
    page = (ROOT / "docs/reference/drafting.md").read_text(encoding="utf-8")
    for name, header, row in re.findall(r"^(store_\S+)  +(.+?)  +(.+)$", page, re.MULTILINE):
        lake.write(f"sales/{name}", f"{header}\n{row}\n")
    result = lake.run("infer", lake.root / "sales")
    assert result.status == 0 and f"```yaml\n{result.out}```" in page
