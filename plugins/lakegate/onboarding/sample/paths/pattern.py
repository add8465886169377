"""Drafts the `source.path` that several paths share, and says where it places each of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from lakegate.contract.path_pattern import PathPattern
from lakegate.contract.place import NOWHERE, Place, sender_key
from lakegate.onboarding.sample.paths.dates import mark_dates
from lakegate.onboarding.sample.paths.senders import mark_senders
from lakegate.onboarding.sample.paths.slots import line_up
from lakegate.onboarding.sample.paths.words import counts, is_word, sender_word, split_ending, tokens

_NO_FIELD = "No pattern gives every name one sender, so source.path has * where the names seem to show one."


@dataclass
class DraftedPath:
    pattern: str
    places: list[Place]  # of each path
    notes: list[str] = field(default_factory=list)
    needs_expect: bool = False  # Without `source.expect`, some path could be split in two ways.

    @property
    def values(self) -> dict[str, list[str]]:
        """Those of each field, each in the first spelling that was seen."""
        fields = self.places[0].sender
        seen = {name: {sender_key(p.sender[name]): p.sender[name] for p in reversed(self.places)} for name in fields}
        return {name: sorted(spellings.values()) for name, spellings in seen.items()}

    @property
    def subject(self) -> str:
        """The words with which every file's name starts, such as `sales`."""
        stem, _ = split_ending(self.pattern.rpartition("/")[2])
        words = list(takewhile(lambda word: not counts(word), filter(is_word, tokens(re.split("[*{]", stem)[0]))))
        subject = "_".join(words[:-1] if words and f"{{{sender_word(words[-1])}}}" in stem else words)
        return subject if len(subject) > 1 or not subject.isascii() else ""

    def matches(self, path: str) -> bool:
        return PathPattern(self.pattern).matches(path)

    def places_each(self, paths: Sequence[str]) -> bool:
        try:
            pattern = PathPattern(self.pattern, self.values if self.needs_expect else None)
        except ValueError:
            return False
        return all(
            pattern.matches(path) and list(map(_key, pattern.places(path))) == [_key(place)]
            for path, place in zip(paths, self.places, strict=True)
        )


def draft_path(paths: Sequence[str]) -> DraftedPath:
    """`paths` are relative, with slashes. Fields are given up until the pattern reads each in one way."""
    depth = min(path.count("/") for path in paths)
    for levels in range(depth + 1, -1, -1):
        drafted = _drafted(paths, levels)
        if levels <= depth:
            drafted.notes.append(_NO_FIELD)
        for needs_expect in (False, True):
            drafted.needs_expect = needs_expect
            if drafted.places_each(paths):
                return drafted
    anything = "**/*" if any("/" in path for path in paths) else "*"
    return DraftedPath(anything, [NOWHERE] * len(paths), ["The names share no pattern that reads each in one way."])


def _drafted(paths: Sequence[str], levels: int) -> DraftedPath:
    slots, notes = line_up(paths), list[str]()
    days = mark_dates(slots, notes)
    fields = mark_senders(slots, days, levels, notes)
    places = [
        Place({name: values[i] for name, values in fields.items()}, days[i] if days else None)
        for i in range(len(paths))
    ]
    pattern = ""
    for slot in slots:
        pattern += (slot.pattern or "").removeprefix("*" if pattern.endswith("*") else "")
    return DraftedPath("/".join(map(_tidied, pattern.split("/"))), places, notes)


def _tidied(name: str) -> str:
    """One * does for a row of them, and after a date it takes in the mark, so that a name may also end there.

    A field needs those marks to show where it ends.
    """
    if name == "**" or re.search(r"\{(?!date:)\w+\}(?!.*\{date:)", name):
        return name
    name = re.sub(r"\*(?:[-_. ()]+\*)+", "*", name)
    return re.sub(r"(?<=%[dY]\})[-_. ]\*(?!.*\{)", "*", name)


def _key(place: Place) -> tuple[object, ...]:
    return *((name, sender_key(value)) for name, value in place.sender.items()), place.business_date
