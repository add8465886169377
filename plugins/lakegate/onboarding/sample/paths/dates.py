"""Finds the business date in the paths of samples."""

import re
from collections.abc import Sequence
from datetime import date

from lakegate.onboarding.sample.paths.slots import Slot, label_of
from lakegate.onboarding.sample.paths.words import (
    as_date,
    date_formats,
    is_date,
    is_number,
    is_word,
    is_year,
    sender_word,
    tokens,
)


def mark_dates(slots: list[Slot], notes: list[str]) -> list[date] | None:
    """Gives each path's date, and their patterns to the slots that show it."""
    whole = [slot for slot in slots if slot.pattern is None and all(map(is_date, slot.texts))]
    formats = {slot: date_formats(slot.texts) for slot in whole}
    clear = [slot for slot in whole if len(formats[slot]) == 1 and "%Y" in formats[slot][0]]
    runs = _runs(slots)
    # A time of day shows when the file was made, and a folder often when it came.
    best = min(clear, key=lambda slot: (_has_time(slot, slots), -slot.level), default=None)
    spread = next((run for run in runs if len(run) == 3), None)
    if spread and (not best or _has_time(best, slots)):
        days = _dates(["".join(parts) for parts in zip(*(slot.texts for slot in spread), strict=True)], "%Y%m%d")
    else:
        days = _dates(best.texts, formats[best][0]) if best else None

    for run in runs:
        spellings = ["%Y%m", "%d"] if len(run[0].texts[0]) == 6 else ["%Y", "%m", "%d"]
        for slot, format_ in zip(run, spellings, strict=False):
            shown = days and _shows(slot, days, format_)
            # In 2025/101/, the number is no month, and may well be a store.
            slot.pattern = f"{{date:{format_}}}" if shown else "*" if slot is run[0] or format_ == "%m" else None
    for slot in whole:
        same = [format_ for format_ in formats[slot] if days and _shows(slot, days, format_)]
        slot.pattern = f"{{date:{same[0]}}}" if same else "*"
        after = slots[slots.index(slot) + 1]
        if all(re.fullmatch(r"T?\d+Z?", text) for text in after.texts):  # its time of day
            after.pattern = "*"
    if not days:
        notes += _why_undated(slots)
    return days


def _dates(texts: Sequence[str], format_: str) -> list[date] | None:
    days = [day for text in texts if (day := as_date(text, format_))]
    return days if len(days) == len(texts) else None


def _shows(slot: Slot, days: Sequence[date], format_: str) -> bool:
    return slot.texts == [day.strftime(format_) for day in days]


def _has_time(slot: Slot, slots: list[Slot]) -> bool:
    after = "".join("/" if is_date(other.texts[0]) else other.texts[0] for other in slots[slots.index(slot) + 1 :])
    return bool(re.match(r"[-_ T]?(?:[01]\d|2[0-3])[-:.]?[0-5]\d", after))


def _runs(slots: list[Slot]) -> list[list[Slot]]:
    """Finds each year that stands by itself, with the month and day that follow it, as in 2025/03/01."""
    words = [slot for slot in slots if slot.pattern is None and is_word(slot.texts[0])]
    runs = []
    for i, slot in enumerate(words):
        if all(map(is_year, slot.texts)) and (_is_dated_so(slot, slots) or slot.is_constant or not _any_date(slots)):
            runs.append([slot])
            for part, most in zip(words[i + 1 :], (12, 31) if len(slot.texts[0]) == 4 else (), strict=False):
                if not all(is_number(text) and len(text) <= 2 and 0 < int(text) <= most for text in part.texts):
                    break
                runs[-1].append(part)
    return [run for run in runs if len(run) > 1 or not _is_sender(run[0], slots)]


def _is_sender(year: Slot, slots: list[Slot]) -> bool:
    """As in store_2001 and store_2002."""
    return bool(sender_word(year.key if year.is_constant else label_of(year, slots)))


def _any_date(slots: list[Slot]) -> bool:
    return any(all(map(is_date, slot.texts)) for slot in slots)


def _is_dated_so(year: Slot, slots: list[Slot]) -> bool:
    """Whether a whole date repeats the year. Otherwise 2001 and 2002 beside a date are stores."""
    dated = (slot for slot in slots if all(map(is_date, slot.texts)))
    return any(all(own[:4] in text for own, text in zip(year.texts, slot.texts, strict=True)) for slot in dated)


def _why_undated(slots: list[Slot]) -> list[str]:
    for slot in slots:
        formats = date_formats(slot.texts) if slot.pattern in (None, "*") and not sender_word(slot.key) else []
        if formats and not (is_number(slot.texts[0]) and slot.texts[0].startswith("00")):
            slot.pattern = "*"
            either = " or ".join(f"{{date:{format_}}}" for format_ in formats)
            return [
                f"The names do not settle which date {slot.texts[0]} is, so source.path has * for it. "
                f"If it is the business date, write {either} there."
            ]
    dates = [token for slot in slots for text in slot.texts for token in tokens(text) if is_date(token)]
    if not dates:
        return []
    return [
        f"source.path has no {{date}}, although names have dates such as {dates[0]}. "
        "It needs one in every path, written in one way, and in digits of fixed width."
    ]
