"""Tells the parts of samples' paths that name a sender from those that only tell one file from the next."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from lakegate.onboarding.draft import ascii_name
from lakegate.onboarding.sample.paths.slots import Slot, label_of, stem
from lakegate.onboarding.sample.paths.words import counts, is_number, is_passing, is_word, sender_word, tokens

_UNNAMED = "sender"
Fields = dict[str, list[str]]  # the value in each path


class _Spot(NamedTuple):
    in_name: bool  # the file's, and not a folder's
    by_date: bool  # The same name has the date.
    after_date: bool


def mark_senders(slots: list[Slot], days: Sequence[date] | None, levels: int, notes: list[str]) -> Fields:
    """Gives every open slot its pattern. Only the first `levels` folders or names may have a field."""
    fields: Fields = {}
    for i, slot in enumerate(slots):
        if slot.pattern is not None:
            continue
        label = label_of(slot, slots)
        dates = [j for j, other in enumerate(slots) if other.level == slot.level and "{date" in (other.pattern or "")]
        spot = _Spot(
            in_name=slot.level == slots[-1].level, by_date=bool(dates), after_date=bool(dates) and dates[0] < i
        )
        if slot.is_constant and not slot.key:
            text = slot.texts[0]
            is_counter = is_number(text) and (
                spot.after_date or counts(label) or (text[0] == "0" and slot is slots[-2])
            )
            slot.pattern = "*" if is_counter or (is_passing(text) and not text.isalpha()) or text in "*{}" else text
            continue
        name, prefix = _name(slot, label)
        if slot.level >= levels or not _is_sender(slot, label, name, days, spot, fields):
            slot.pattern = "*"
        elif revised := _revised(slot.texts):
            slot.pattern = "*"
            notes.append(
                f"The names seem to show a sender, but no pattern can tell it from what follows it in {revised}. "
                "Have it stand before the date or in a folder, since source.path now has * for it."
            )
        else:
            slot.pattern = prefix + _add_field(fields, name, slots, i, len(prefix))
    return fields


def _name(slot: Slot, label: str) -> tuple[str | None, str]:
    """The name that the paths give a field, and the start of the slot if it is there, as in store01."""
    if slot.key:
        return re.sub(r"^(?=\d)|^$", "field", ascii_name(slot.key)), ""
    starts = {found[1] if (found := re.fullmatch(r"([A-Za-z]+)\d+", text)) else "" for text in slot.texts}
    if len({start.lower() for start in starts}) == 1 and (name := sender_word(min(starts))):
        return name, min(starts)
    return sender_word(label), ""


def _is_sender(
    slot: Slot, label: str, name: str | None, days: Sequence[date] | None, spot: _Spot, fields: Fields
) -> bool:
    texts = [text.lower() for text in slot.texts]
    numbers = all(is_number(token) for text in texts for token in tokens(text) if is_word(token))
    if _field_with(fields, texts):
        return True
    if counts(label) and (slot.key or numbers):
        return False
    if name and (numbers or not all(map(is_passing, texts))):
        return True
    if all(is_passing(text) or is_passing(stem(text)) or (is_number(text) and not numbers) for text in texts):
        return False
    if not days:
        if not spot.in_name:
            return True
        return not (numbers or fields or max(map(len, texts)) == 1)

    # Senders come side by side, and come again.
    by_day = defaultdict(set)
    for day, text in zip(days, texts, strict=True):
        by_day[day].add(text)
    side_by_side = any(len(own) > 1 for own in by_day.values())
    come_again = sum(map(len, by_day.values())) > len(set(texts))
    if not numbers:
        return not (spot.in_name and fields) or come_again or (spot.by_date and len(by_day) == 1)
    if spot.after_date:
        return side_by_side and come_again and not _are_counters_or_times(texts)
    return come_again or (side_by_side and (len(by_day) == 1 or not spot.in_name))


def _are_counters_or_times(texts: list[str]) -> bool:
    if not all(map(is_number, texts)):
        return True
    on_the_clock = all(re.fullmatch(r"(?:[01]\d|2[0-3])(?:(?:00|15|30|45)(?:\d\d)?)?", text) for text in texts)
    return min(map(int, texts)) <= 1 or on_the_clock


def _revised(texts: list[str]) -> str | None:
    """Finds a value such as S01_v2, which must not become a sender beside S01."""
    known = {text.lower() for text in texts}
    for text in dict.fromkeys(texts):
        own = stem(text)
        if own != text and (own.lower() in known or any(map(is_passing, tokens(text[len(own) :])))):
            return text
    return None


def _field_with(fields: Fields, texts: list[str]) -> str | None:
    lower = [text.lower() for text in texts]
    return next((name for name, values in fields.items() if [value.lower() for value in values] == lower), None)


def _add_field(fields: Fields, name: str | None, slots: list[Slot], at: int, skipped: int) -> str:
    values = [text[skipped:] for text in slots[at].texts]
    if same := _field_with(fields, values):
        return f"{{{same}}}"
    last = next(reversed(fields), "")
    if not name and at > 1 and slots[at - 2].pattern == f"{{{last}}}" and slots[at - 2].level == slots[at].level:
        mark = slots[at - 1]
        if not is_word(mark.texts[0]) and [slot.pattern for slot in slots].count(f"{{{last}}}") == 1:
            # new_york and san_jose are two senders, and not four combinations.
            fields[last] = [mark.texts[0].join(pair) for pair in zip(fields[last], values, strict=True)]
            slots[at - 2].pattern = mark.pattern = ""
            return f"{{{last}}}"
    free, number = name or _UNNAMED, 1
    while free in fields:
        number += 1
        free = f"{name or _UNNAMED}_{number}"
    fields[free] = values
    return f"{{{free}}}"
