"""Text helpers that every package may use."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def visible(text: str) -> str:
    """Spells out control characters, so that a sender's text cannot forge a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp") else c for c in text)


def visible_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(visible, lines))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known name is close."""
    return "".join(f" Did you mean '{other}'?" for other in get_close_matches(name, known, 1))


def some_of(names: Sequence[str], count: int) -> str:
    """A list that stays short for hundreds of names."""
    return ", ".join(names[:count]) + (f" and {len(names) - count:,} more" if len(names) > count else "")


def fingerprint(text: str, length: int = 64) -> str:
    """The start of its SHA-256, in hexadecimal digits."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]
