"""What `infer` gives, and the parts of a draft that are the same for one sample and for several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lakegate.findings import Problem
from lakegate.onboarding.draft import Draft, table_name
from lakegate.onboarding.sample.contents.shape import Shape

DECIMAL_COMMA = "so 1.230 is one thousand two hundred and thirty"


@dataclass
class Inferred:
    draft: Draft | None  # None if nothing can be read, or if no one contract can take all the files
    problems: dict[Path, list[Problem]]  # what no contract can mend, or only an option that was not given
    notes: list[str] = field(default_factory=list)  # what the user must know, though a load would pass
    differences: list[str] = field(default_factory=list)  # why the files are not one feed


def new_draft(
    feed: str,
    heading: Sequence[str],
    shapes: Sequence[Shape],
    source: dict[str, Any],
    columns: dict[str, dict[str, Any]],
    column_comments: Mapping[str, Sequence[str]],
) -> Draft:
    heading = [*heading, *_not_read(shapes)]
    comments = {"source.path": "where the files land"}
    for shape in shapes:
        comments |= shape.comments
    unfit = "; ".join(dict.fromkeys(what for shape in shapes for what in shape.columns.unfit))
    if unfit and source.get("extra_columns") == "ignore":
        comments["source.extra_columns"] = f"leaves out {unfit}"
    elif unfit:
        held, them = ("this file", "the file") if sum(len(s.paths) for s in shapes) == 1 else ("some files", "those")
        heading.append(f"A load holds {held}, since no column can keep {unfit}.")
        heading.append(f"To load {them} without them, infer with --extra-columns ignore.")
    settings: dict[str, Any] = {"table": table_name(feed)}
    if any(options["type"] == "timestamp" for options in columns.values()):
        settings["timezone"] = "UTC"
        comments["timezone"] = "the zone of times that have no offset"
    comments |= {f"columns.{name}": "; ".join(filter(None, parts)) for name, parts in column_comments.items()}
    return Draft(heading=heading, settings=settings | {"source": source, "columns": columns}, comments=comments)


def remarks(shapes: Sequence[Shape], headless: str) -> list[str]:
    """`headless` says which files have no header, if any."""
    guesses = {shape.comments.get("source.header") for shape in shapes} - {None}
    return [*_not_read(shapes), *(f"{headless}, it seems: {guess}." for guess in guesses)]


def _not_read(shapes: Sequence[Shape]) -> list[str]:
    return list(dict.fromkeys(f"Not read: {skipped}." for shape in shapes for skipped in shape.columns.skipped))
