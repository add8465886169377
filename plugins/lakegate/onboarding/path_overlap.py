"""Whether two `source.path` patterns claim the same file."""

import re
from collections import deque
from datetime import date
from functools import cache

from lakegate.contract.path_pattern import FIELD, PathPattern, with_date

_DIGIT = "<digit>"
_END = "<end>"
_WILDCARDS = ("*", "**", "**/")


def shared_file(one: str, other: str) -> str | None:
    """Gives a path that both patterns match, if there is one."""
    one, other = FIELD.sub("*", one), FIELD.sub("*", other)
    path = _shortest_shared(_tokens(one), _tokens(other))
    names = [pattern.rsplit("/", 1)[-1] for pattern in (one, other)]
    # *_orders_* and *_returns_* meet only in a name that has both words, which no sender writes.
    if path and all(name.count("*") > 1 for name in names):
        usual = [with_date(name, date(2025, 1, 1)).replace("*", "x") for name in names]
        if not (PathPattern(names[0]).matches(usual[1]) or PathPattern(names[1]).matches(usual[0])):
            return None
    return path


def _shortest_shared(ours: tuple[str, ...], theirs: tuple[str, ...]) -> str | None:
    """Walks both patterns at once, a letter at a time."""
    queue = deque([(0, 0, "")])
    seen = set()
    while queue:
        i, j, path = queue.popleft()
        between_names = path[-1:] in ("", "/")
        if (i, j, between_names) in seen:
            continue
        seen.add((i, j, between_names))
        a, b = ours[i], theirs[j]
        if a == b == _END and not between_names:
            return path
        if _may_end(a, between_names):
            queue.append((i + 1, j, path))
        if _may_end(b, between_names):
            queue.append((i, j + 1, path))
        for letter in (a, b, "1", "/"):
            if len(letter) == 1 and _takes(a, letter) and _takes(b, letter) and not (letter == "/" and between_names):
                queue.append((i if a in _WILDCARDS else i + 1, j if b in _WILDCARDS else j + 1, path + letter))
    return None


@cache
def _tokens(pattern: str) -> tuple[str, ...]:
    """A date's digits are those places in which two wholly different dates differ."""
    one, other = (
        re.findall(r"\*\*/|\*\*|.", with_date(pattern, day).lower()) for day in (date(1111, 11, 11), date(2002, 2, 2))
    )
    return (*(a if a == b else _DIGIT for a, b in zip(one, other, strict=True)), _END)


def _may_end(token: str, between_names: bool) -> bool:
    return token in ("*", "**") or (token == "**/" and between_names)


def _takes(token: str, letter: str) -> bool:
    if token in _WILDCARDS:
        return token != "*" or letter != "/"
    return letter.isdigit() if token == _DIGIT else token == letter
