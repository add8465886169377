"""Cuts a file's or folder's name into words, and says what kind of thing a word is."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_YEAR = r"(?:19|20)\d\d"
_MONTHS = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
_MONTHS += "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
# The likelier come first, so that 01_12_2025_03_01 is a date in 2025 after two numbers.
_DATES = [
    re.compile(regex, re.IGNORECASE | re.ASCII)
    for regex in (
        rf"(?<!\d){_YEAR}([-_.]?)(?:0[1-9]|1[0-2])\1{_DAY}(?=(?:\d{{4}}|\d{{6}}|\d{{9}})?(?!\d))",
        rf"(?<!\d){_YEAR}年\d\d月\d\d日",
        rf"(?<!\d){_DAY}([-_.]?){_DAY}\1{_YEAR}(?!\d)",
        rf"(?<!\d)\d\d?([-.])\d\d?\1{_YEAR}(?!\d)|(?<!\d){_YEAR}([-.])\d\d?\2\d\d?(?!\d)",
        rf"(?<!\d)\d\d?([-_ ]?)(?:{_MONTHS})\1(?:{_YEAR}|\d\d)(?!\d)",
        r"(?<![\da-z])\d\d([-.])\d\d\1\d\d(?!\d)",
    )
]
_WHOLE = [re.compile(_UUID, re.IGNORECASE), *_DATES]  # each is one word, whatever marks it has in it
_COUNTED = "v|ver|version|rev|revision|part|pt|seq|batch|run|chunk|page|file|split|shard|no|nr|week|wk|kw"
_REVISION = re.compile(
    r"v\d\d?|(?-i:v)\d+|(?:ver|version|rev|revision)\d+"  # V001 is likelier a vendor
    r"|(?:final|copy|corrected|correction|revised|resend|resent|retry|fixed|updated)\d*",
    re.IGNORECASE,
)
_PASSING = re.compile(
    rf"(?!v\d)(?:{_COUNTED})\d+|t\d{{6}}z?|\d{{2,}}z|c000|q[1-4]|(?:fy)?{_YEAR}[qwm]\d\d?|(?:{_MONTHS})\d*"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    re.IGNORECASE,
)
_ID = re.compile(rf"{_UUID}|\d{{8,}}|(?=.*\d)[0-9a-f]{{8,}}|(?=.{{8}})(?:[a-z]*\d+[a-z]+){{2}}\w*", re.IGNORECASE)
_SENDERS = (
    "store|shop|site|branch|region|country|city|market|supplier|vendor|partner|client|customer|tenant|merchant|dealer"
    "|plant|factory|warehouse|depot|outlet|office|location|company|bank|account|agency|carrier|device|station|sender"
    "|filiale|standort|tienda|magasin"
)


def tokens(name: str, level: int = 0) -> list[str]:
    """Its words and the marks between them. Joined, they are the name again."""
    if level == len(_WHOLE):
        return re.findall(r"(?:[^\W_]|[\u0300-\u036f\u3099\u309a])+|.", name, re.DOTALL)  # macOS splits off accents
    found, start = [], 0
    for match in _WHOLE[level].finditer(name):
        found += [*tokens(name[start : match.start()], level + 1), match[0]]
        start = match.end()
    return found + tokens(name[start:], level + 1)


def is_word(token: str) -> bool:
    return token[:1].isalnum()


def is_number(word: str) -> bool:
    return word.isascii() and word.isdigit()


def is_year(word: str) -> bool:
    """Perhaps with its month."""
    return bool(re.fullmatch(r"20[0-4]\d(?:0[1-9]|1[0-2])?", word))


def is_date(word: str) -> bool:
    return any(regex.fullmatch(word) for regex in _DATES)


def is_revision(word: str) -> bool:
    return bool(_REVISION.fullmatch(word))


def is_passing(word: str) -> bool:
    """Whether it belongs to one file, as an id, a time or a revision does, and so names no sender."""
    return bool(is_revision(word) or _PASSING.fullmatch(word) or _ID.fullmatch(word) or is_date(word))


def counts(label: str) -> bool:
    """Whether what follows this word is a running number or a time, as after `part` or `hour`."""
    times = "year|month|day|hour|minute|date|dt|time|ts|timestamp|job|attempt"
    return bool(re.fullmatch(rf"(?:{_COUNTED}|{times})(?:_?(?:id|no))?|id", label, re.IGNORECASE))


def sender_word(label: str) -> str | None:
    """`store` for Store or stores, and None for a word that is no kind of sender."""
    found = re.fullmatch(rf"({_SENDERS})(?:e?s)?", re.sub("ies$", "y", label.lower()))
    return found[1] if found else None


def date_formats(words: Sequence[str]) -> list[str]:
    """The formats of `{date}` in which each of these words is a date."""
    formats = ["%Y年%m月%d日"]
    for order in ("Ymd", "dmY", "mdY", "ymd", "dmy", "mdy"):
        formats += [mark.join(f"%{part}" for part in order) for mark in ("", "-", "_", ".")]
    return [format_ for format_ in formats if all(as_date(word, format_) for word in words)]


@lru_cache(maxsize=4096)
def as_date(text: str, format_: str) -> date | None:
    with suppress(ValueError):
        day = datetime.strptime(text, format_).date()
        if day.strftime(format_) == text and 1900 <= day.year < 2100:
            return day
    return None


def split_ending(name: str) -> tuple[str, str]:
    """Gives `sales` and `.csv.gz`."""
    stem = re.sub(r"(?i)(?:\.[A-Za-z]\w*)?(?:\.gz)?$", "", name, count=1)
    return stem, name.removeprefix(stem)
