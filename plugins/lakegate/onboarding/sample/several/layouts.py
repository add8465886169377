"""Turns the ways in which samples are written into a contract's own settings and its `layouts`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from lakegate.contract.layouts import UNSET
from lakegate.contract.place import Sender, sender_key
from lakegate.onboarding.sample.several.samples import SampleFile, some_files
from lakegate.onboarding.sample.several.settling import Settled
from lakegate.onboarding.sample.several.sorting import Settings, applying


@dataclass(frozen=True)
class Writing:
    """How some files are written. Settings at their defaults are left out."""

    source: Settings
    columns: dict[str, Settings]


class DraftedLayout(NamedTuple):
    settings: Settings
    comment: str


History = list[tuple[date | None, Writing]]  # each writing with its last day


def draft_layouts(
    files: Sequence[SampleFile], settled: Iterable[Settled], writing: Callable[[Sender, date | None], Writing]
) -> tuple[Writing, list[DraftedLayout]]:
    """The contract itself says how most senders write today."""
    by_sender = defaultdict(list)
    for file in files:
        by_sender[file.who].append(file)
    varying = [setting for setting in settled if setting.fields or len(setting.values) > 1]
    histories: list[tuple[History, list[SampleFile]]] = []
    for own in by_sender.values():
        history = _history(own[0].sender, varying, writing)
        same = next((members for other, members in histories if other == history), None)
        histories.append((history, list(own))) if same is None else same.extend(own)
    # Of as many, those that need the fewest settings
    usual = max(histories, key=lambda pair: (len({f.who for f in pair[1]}), -len(pair[0][-1][1].source)))
    base, layouts = usual[0][-1][1], []
    for history, own in [*(pair for pair in histories if pair is not usual), usual]:
        for senders, members in [({}, own)] if history is usual[0] else _conditions(own, files):
            start = date.min
            for until, written in history:
                changes = _changes(base, written)
                # A layout that changes nothing keeps its senders from those below it.
                if until or changes or (senders and len(usual[0]) > 1):
                    condition = {"for": senders, "until": until}
                    settings = {name: value for name, value in condition.items() if value} | changes
                    layouts.append(DraftedLayout(settings, _comment(members, start, until)))
                start = until or start
    return base, layouts


def _history(sender: Sender, settled: Sequence[Settled], writing: Callable[[Sender, date | None], Writing]) -> History:
    days = sorted({period.last_day for setting in settled for period in setting.periods_of(sender)[:-1]})
    history: History = []
    for day in [*days, None]:
        written = writing(sender, day)
        if history and history[-1][1] == written:
            history.pop()
        history.append((day, written))
    return history


def _comment(files: Sequence[SampleFile], after: date, until: date | None) -> str:
    own = [file for file in files if not file.day or after < file.day <= (until or date.max)]
    later = min((file.day for file in files if until and file.day and file.day > until), default=None)
    gap = f"the next sample is of {later}: check the day" if until and later and (later - until).days > 1 else ""
    return "; ".join(filter(None, [f"as in {some_files(own)}" if own else "", gap]))


def _conditions(own: list[SampleFile], files: Sequence[SampleFile]) -> list[tuple[Settings, list[SampleFile]]]:
    """The `for` of layouts that fit these files' senders and no others, with the files of each."""
    members = set(own)
    for name in own[0].sender:
        values = _values(own, name)
        keys = set(map(sender_key, values))
        if not any(sender_key(file.sender[name]) in keys for file in files if file not in members):
            return [({name: values}, own)]
    *first, _ = own[0].sender
    rows = defaultdict(list)
    for file in own:
        rows[tuple(sender_key(file.sender[name]) for name in first)].append(file)
    return [({name: _values(row, name) for name in row[0].sender}, row) for row in rows.values()]


def _values(files: Sequence[SampleFile], name: str) -> list[str]:
    return sorted({sender_key(file.sender[name]): file.sender[name] for file in files}.values())


def _changes(base: Writing, other: Writing) -> Settings:
    format_ = other.source.get("format", "csv")
    source = _changed(
        applying(base.source, format_), other.source, {"format": "csv", "encoding": "utf-8", "header": True}
    )
    columns = {name: _changed(base.columns[name], own, {"from": name}) for name, own in other.columns.items()}
    changes = {"source": source, "columns": {name: own for name, own in columns.items() if own}}
    return {part: own for part, own in changes.items() if own}


def _changed(old: Settings, new: Settings, defaults: dict[str, Any]) -> Settings:
    gone = [name for name in old if name not in new]
    changes = {name: value for name, value in new.items() if old.get(name) != value}
    changes |= {name: defaults[name] for name in gone if name in defaults}
    unset = [name for name in gone if name not in defaults]
    return changes | ({UNSET: unset} if unset else {})
