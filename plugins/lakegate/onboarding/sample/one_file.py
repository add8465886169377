"""Reads a whole sample file, and drafts the contract that it passes."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from lakegate.contract.formats import TABLES
from lakegate.contract.model import Contract
from lakegate.engines.duckdb import DuckDB
from lakegate.findings import merged
from lakegate.onboarding.draft import Draft, column_name
from lakegate.onboarding.sample.contents.column_types import MIXED_MARKS, UNDECIDED
from lakegate.onboarding.sample.contents.evidence import LONG
from lakegate.onboarding.sample.contents.shape import Shape, format_of
from lakegate.onboarding.sample.contents.survey import validated
from lakegate.onboarding.sample.inferred import DECIMAL_COMMA, Inferred, new_draft, remarks
from lakegate.onboarding.sample.paths.words import split_ending
from lakegate.pipeline.feed import Progress
from lakegate.readers.faults import Unreadable
from lakegate.readers.read import read_text
from lakegate.staging.checks.steps import Convention
from lakegate.staging.inputs import Input
from lakegate.staging.stage_files import final_checks

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")


def infer_from_one(engine: DuckDB, path: Path, declared: dict[str, Any], progress: Progress) -> Inferred:
    feed, pattern = _feed_and_pattern(path.name, path.resolve().parent.name)
    shape = Shape(engine, [path], {"path": pattern} | format_of(path.name) | declared, progress)
    try:
        shape.explore()
        _decide_decimal_mark(shape)
    except Unreadable as error:
        return Inferred(None, {path: list(error.batch().problems)})
    while undecided := _undecided_numbers(shape, _draft(shape, feed)):
        shape.found.choices |= dict.fromkeys(undecided, UNDECIDED)
    draft, problems = _draft(shape, feed), shape.found.problems
    if shape.format in TABLES:
        # Whether a line above or below a table is a lost row depends on the types, which the survey did not have.
        with path.open("rb") as stream:
            batches = read_text(stream, path.name, validated(Contract, draft.settings).reading)
            problems = merged(problem for batch in batches for problem in batch.problems)
    return Inferred(draft, {path: problems} if problems else {}, remarks([shape], "The file has no header"))


def _decide_decimal_mark(shape: Shape) -> None:
    """The mark belongs to the whole file. If another column would lose by a comma, those with commas stay text.

    So do those with 1.000 and no clear point of their own, which a load would decide by the points alone.
    """
    found, numbers = shape.found, shape.found.numbers()
    commas = {name for name, seen in found.evidence.items() if Convention.DECIMAL_COMMA in seen.conventions}
    if not commas:
        return
    with_comma = shape.survey(decimal=",")
    if numbers <= with_comma.numbers() and commas & with_comma.numbers():
        shape.guess("decimal", ",", DECIMAL_COMMA)
        shape.found = with_comma
    elif commas & numbers:
        for name in numbers:
            seen = found.evidence[name].conventions
            if name in commas:
                found.choices[name] = MIXED_MARKS
            elif seen & {Convention.LONE_POINT, Convention.WHOLE_COMMA} and Convention.DECIMAL_POINT not in seen:
                found.choices[name] = UNDECIDED


def _undecided_numbers(shape: Shape, draft: Draft) -> list[str]:
    """Finds the columns of numbers in which the rest of the file leaves open what 1.000 or 1,234 is."""
    found, settings, path = shape.found, draft.settings, shape.paths[0]
    if not any("fraction" in found.evidence[name].signs for name in found.numbers()):
        return []
    # A declared type decides some marks, as a long does that of 1,234. A type that was drafted from them must not.
    for name in found.numbers():
        if LONG in found.evidence[name].candidates:
            settings["columns"][name]["type"] = "long" if found.delimiter == "," else "decimal(38,0)"
    file = Input("", path.name, lambda: path.open("rb"), validated(Contract, settings).reading)
    checks = final_checks(shape.engine, file)
    return found.drafted({name for name, check in checks.items() if check.undecided or check.both_marks})


def _draft(shape: Shape, feed: str) -> Draft:
    found = shape.found
    heading = [
        f"A draft from {shape.paths[0].name} (rows: {found.rows:,}). Save it as include/feeds/{feed}.yaml.",
        "One file cannot show what must always hold. Add `required`, `key`, `mode` and `rules` where they apply.",
    ]
    columns = {name: choice.options | shape.columns.options[name] for name, choice in found.choices.items()}
    comments = {name: [found.evidence[name].emptiness, choice.doubt] for name, choice in found.choices.items()}
    return new_draft(feed, heading, [shape], shape.source, columns, comments)


def _feed_and_pattern(name: str, folder: str) -> tuple[str, str]:
    """Gives a feed's name and its `source.path`, in which a date in the file's name becomes `{date}`."""
    stem, ending = split_ending(name)
    pattern = "*"
    found = _DATE.search(stem)
    if found and not re.search("[*{}]", stem):
        with suppress(ValueError):
            date(int(found[1]), int(found[3]), int(found[4]))
            rest = "*" if stem[found.end() :] else ""
            stem = stem[: found.start()]
            pattern = f"{stem}{{date:%Y{found[2]}%m{found[2]}%d}}{rest}"
    feed = column_name(stem.strip("_-. ") or folder, ())
    return feed, f"raw/{feed}/{pattern}{ending}"
