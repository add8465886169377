"""Lines up the paths of samples, so that what stands at one place in each of them can be compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.onboarding.sample.paths.words import is_date, is_number, is_passing, is_word, split_ending, tokens

Tokens = Sequence[Sequence[str]]  # of each path


@dataclass(eq=False)
class Slot:
    """What each path has at one place."""

    texts: list[str]
    level: int = 0  # the number of folders above it
    key: str = ""  # in store=S01
    pattern: str | None = None  # what source.path has for it, once that is decided

    @property
    def is_constant(self) -> bool:
        return _alike(self.texts)


def line_up(paths: Sequence[str]) -> list[Slot]:
    split = [path.split("/") for path in paths]
    depth = min(map(len, split)) - 1
    slots = []
    for level in range(depth):
        slots += [*_name([parts[level] for parts in split], level), Slot(["/"] * len(paths), level)]
    if any(len(parts) > depth + 1 for parts in split):
        slots.append(Slot(["/".join(parts[depth:-1]) for parts in split], depth, pattern="**/"))
    stems, endings = map(list, zip(*(split_ending(parts[-1]) for parts in split), strict=True))
    return [*slots, *_name(stems, depth), Slot(endings, depth, pattern=_ending(endings))]


def label_of(slot: Slot, slots: list[Slot]) -> str:
    """The fixed word in front of a slot, such as `store` in store_S01 or stores/S01."""
    words = [other for other in slots[: slots.index(slot)] if is_word(other.texts[0])]
    return slot.key or (words[-1].texts[0] if words and words[-1].is_constant else "")


def _ending(endings: list[str]) -> str:
    if _alike(endings):
        return endings[0]
    shortest = min(endings, key=len)
    return f"{shortest}*" if all(ending.lower().startswith(shortest.lower()) for ending in endings) else ".*"


def _alike(texts: Sequence[str]) -> bool:
    return len({text.lower() for text in texts}) == 1


def _name(names: list[str], level: int) -> list[Slot]:
    keys = [name.partition("=")[0] for name in names]
    if all(re.fullmatch(r"[\w-]+=.+", name) for name in names) and _alike(keys):
        values = [name.partition("=")[2] for name in names]
        parts = _around_dates(list(map(tokens, values)))
        is_one_value = not any(all(map(is_date, slot.texts)) for slot in parts)
        slots = [Slot(keys, pattern=f"{keys[0]}="), *([Slot(values, key=keys[0])] if is_one_value else parts)]
    else:
        slots = _around_dates(list(map(tokens, names)))
    for slot in slots:
        slot.level = level
    return slots


def _around_dates(names: Tokens) -> list[Slot]:
    """A date is the surest landmark, whatever number of words stand before it."""
    found = [next((i for i, token in enumerate(name) if is_date(token)), -1) for name in names]
    if -1 in found:
        return _stretch(names)
    pairs = list(zip(names, found, strict=True))
    return [
        *_stretch([name[:i] for name, i in pairs]),
        Slot([name[i] for name, i in pairs]),
        *_around_dates([name[i + 1 :] for name, i in pairs]),
    ]


def _stretch(names: Tokens) -> list[Slot]:
    if not any(names):
        return []
    if not all(names):
        return [Slot(["".join(name) for name in names], pattern="*")]
    if len({tuple("" if is_word(token) else token for token in name) for name in names}) == 1:
        return [Slot(list(texts)) for texts in zip(*names, strict=True)]
    first, last = [name[0] for name in names], [name[-1] for name in names]
    if _alike(first):
        return [Slot(first), *_stretch([name[1:] for name in names])]
    if _alike(last):
        return [*_stretch([name[:-1] for name in names]), Slot(last)]
    ends = list(map(_end_of_stem, names))
    tails = ["".join(name[end:]) for name, end in zip(names, ends, strict=True)]
    if (mark := tails[0][:1]) and not is_word(mark) and all(tail.startswith(mark) for tail in tails):
        stems = _stretch([name[:end] for name, end in zip(names, ends, strict=True)])
        return [*stems, Slot([mark] * len(names)), Slot([tail[1:] for tail in tails], pattern="*")]
    if all(map(_is_no_name, first)) and all(len(name) > 1 for name in names):
        return [Slot(first), *_stretch([name[1:] for name in names])]
    return [Slot(["".join(name) for name in names])]


def stem(text: str) -> str:
    """S01 for S01_v2 or S01 (1)."""
    name = tokens(text)
    return "".join(name[: _end_of_stem(name)])


def _end_of_stem(name: Sequence[str]) -> int:
    return max((i + 1 for i, token in enumerate(name) if is_word(token) and not _is_no_name(token)), default=1)


def _is_no_name(word: str) -> bool:
    return is_number(word) or is_passing(word)
