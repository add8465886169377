"""Feeds whose files are written in several ways, and the pasting of the layouts that a rebuild offers."""

import json
import random
import re
from datetime import date, timedelta

import yaml

import lakegate
from lakegate.project import Project

SITES = ["berlin", "leeds", "osaka"]
_SOURCE_EDITS = [
    {"decimal": ","},
    {"decimal": "."},
    {"encoding": "cp1252"},
    {"encoding": "utf-8"},
    {"null_values": ["NA"]},
    {"null_values": []},
    {"header": False},
    {"header": True},
    {"footer_rows": 1},
]
_COLUMN_EDITS = [
    ("paid_on", {"format": "%m/%d/%Y"}),
    ("paid_on", {"format": "%d/%m/%Y"}),
    ("paid_on", {"from": "Paid: on"}),
    ("kg", {"from": "Größe"}),
    ("kg", {"from": ["Weight", "Mass"]}),
    ("name", {"trim": True}),
    ("name", {"null_values": ["NA"]}),
    ("name", {"from": "no"}),
]


def write_contract(lake, settings, name="items"):
    """Each layout has a line of its own, as a person would write them."""
    lines = [f"{key}: {json.dumps(value)}" for key, value in settings.items() if key != "layouts"]
    if settings.get("layouts"):
        lines += ["layouts:", *(f"  - {json.dumps(layout)}" for layout in settings["layouts"])]
    lake.contract("\n".join(lines) + "\n", name)


def offered(refusal):
    """The layouts, as data."""
    found = yaml.load(refusal.split("\n\n")[-1], yaml.BaseLoader)
    return found["layouts"] if isinstance(found, dict) else found


def paste(lake, refusal):
    """Does what the refusal says, to a contract that ends with its layouts."""
    _, advice, block = refusal.split("\n\n")
    file = lake.root / "include/feeds/items.yaml"
    lines = file.read_text().splitlines()
    start = end = len(lines)
    if "in place of" in advice:
        start = lines.index("layouts:")
    elif above := re.search(r"above number (\d+)", advice):
        start = end = lines.index("layouts:") + int(above[1])
    file.write_text("\n".join([*lines[:start], block, *lines[end:]]) + "\n")


def file_for(reading, id_):
    """Two rows as a sender who keeps to this reading writes them. Most edits change how they are read."""
    cells = {
        "id": [id_, id_ + 1],
        "paid_on": ["03/04/2025", "05/05/2025"],
        "kg": ["1.250", "2"],
        "name": [" Köln", "NA"],
        "at": ["2025-01-01 09:00", "2025-01-02 09:00"],
    }
    source = reading.source
    names = [reading.names(name)[-1] for name in reading.columns]
    rows = list(zip(*(cells.get(name, ["x", "y"]) for name in reading.columns), strict=True))
    if source.format == "jsonl":
        lines = [json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in rows]
    else:
        lines = [";".join(map(str, row)) for row in [names] * source.header + rows] + ["END"] * source.footer_rows
    return "".join(f"{line}\n" for line in lines).encode(source.encoding)


def check_that_pasting_keeps_the_values(lake, seed):
    """Edits the contract at random between loads. Gives whether the rebuild at the end was refused."""
    chance, api = random.Random(seed), lakegate.Lake(lake.root)
    settings = {
        "table": "test.items",
        "source": {"path": "items/{site}_{date}.txt", "decimal": "."},
        "columns": {
            "id": {"type": "int"},
            "paid_on": {"type": "date", "format": "%d/%m/%Y"},
            "kg": {"type": "decimal(8,3)"},
            "name": {"type": "string"},
            "at": {"type": "timestamptz"},
        },
        "layouts": [],
    }
    day, ids = date(2025, 3, 1), iter(range(0, 1000, 2))
    for _ in range(chance.randint(1, 3)):
        contract = _edit(lake, settings, chance, day)
        for _ in range(2):
            day += timedelta(days=2)
            for site in chance.sample(SITES, chance.randint(1, 3)):
                lake.land(f"items/{site}_{day}.txt", file_for(contract.reading_of({"site": site}, day), next(ids)))
        assert api.load("items").ok
    rows = 'SELECT source_file, id::BIGINT AS id, paid_on, kg, {} AS name, epoch("at") FROM test.items ORDER BY id'
    before = api.query(rows.format("name")).to_pylist()

    _edit(lake, settings, chance, day)
    name = _edit_the_table(settings, chance)
    write_contract(lake, settings)
    if refusal := api.rebuild("items").refusal:
        assert "No layout" not in refusal
        paste(lake, refusal)
        assert api.rebuild("items").refusal is None, refusal
    assert api.query(rows.format(name)).to_pylist() == before
    return bool(refusal)


def _edit(lake, settings, chance, day):
    for _ in range(chance.randint(1, 3)):
        layouts, kind = settings["layouts"], chance.choice(["base", "base", "for", "until", "edit", "remove"])
        free = [site for site in SITES if all(layout.get("for") != {"site": [site]} for layout in layouts)]
        part = settings
        if kind == "remove" and layouts:
            layouts.pop(chance.randrange(len(layouts)))
            continue
        if kind == "edit" and layouts:
            part = chance.choice(layouts)
        elif kind == "for" and len(free) > 1:
            layouts.insert(0, part := {"for": {"site": [chance.choice(free)]}})
            if chance.random() < 0.3:
                part["source"] = {"format": "jsonl"}
        elif kind == "until" and not any("until" in layout for layout in layouts):
            layouts.append(part := {"until": str(day + timedelta(days=chance.choice([-3, 3])))})
        if part is not settings and chance.random() < 0.2:
            part["timezone"] = "Asia/Tokyo"
        elif chance.random() < 0.5 and part.get("source", {}).get("format") != "jsonl":
            part.setdefault("source", {}).update(chance.choice(_SOURCE_EDITS))
        else:
            name, options = chance.choice(_COLUMN_EDITS)
            part.setdefault("columns", {}).setdefault(name, {}).update(options)
    write_contract(lake, settings)
    return Project.find().contract("items")


def _edit_the_table(settings, chance):
    """These come last, since a load would stop at some. Gives what the column `name` is now called."""
    columns = settings["columns"]
    match chance.choice(["timezone", "widen", "add", "rename", "none", "none"]):
        case "timezone":
            settings["timezone"] = "Europe/Berlin"
        case "widen":
            columns["id"]["type"] = "long"
        case "add":
            columns["channel"] = {"type": "string"}
        case "rename":
            for part in [settings, *settings["layouts"]]:
                part["columns"] = {("label" if n == "name" else n): own for n, own in part.get("columns", {}).items()}
            settings["columns"]["label"]["was"] = "name"
            return "label"
    return "name"
