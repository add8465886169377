"""`source.path`: which landed files belong to a feed, and the sender and business date that their paths show."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import cached_property, lru_cache
from itertools import pairwise

from lakegate.contract.place import Place, Sender

_TOKEN = re.compile(r"\{[^{}]*\}|\*\*/|\*\*|\*|.", re.DOTALL)
_DATE = re.compile(r"\{date(?::([^{}]+))?\}")
FIELD = re.compile(r"\{(?!date\})([a-z_][a-z0-9_]*)\}")
_DIGITS = {"%Y": 4, "%y": 2, "%m": 2, "%d": 2}
_GREEDY = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
_LAZY = {"**/": "(?:.*?/)??", "**": ".*?", "*": "[^/]*?"}
_STAMPED_WITHIN_DAYS = 366
_ISO = "%Y-%m-%d"
_PACKED = re.compile(r"(?<=\.)(\w+)\.(?:gz|zip|pgp|gpg)$", re.IGNORECASE)

_Listed = tuple[tuple[str, tuple[str, ...]], ...]  # some fields, each with its values


def with_date(pattern: str, day: date) -> str:
    return _DATE.sub(lambda found: day.strftime(found[1] or _ISO), pattern)


def with_place(pattern: str, sender: Mapping[str, str], day: date | None) -> str:
    """Fills in what is known. The result is for people and for looking up, and is no pattern to parse again."""
    return FIELD.sub(lambda found: sender.get(found[1], found[0]), with_date(pattern, day) if day else pattern)


class _Matcher:
    """Matches a path against some tokens, giving the fields as little text as it can or, if `long`, as much."""

    def __init__(self, tokens: Sequence[str], *, long: bool = False, listed: _Listed = ()) -> None:
        self.directives: list[str] = []
        self.fields: list[str] = []
        self._long, self._listed = long, dict(listed)
        self.regex = re.compile("".join(map(self._translate, tokens)), re.IGNORECASE | re.DOTALL)
        self._groups = [self.regex.groupindex[f"_{i}_"] for i in range(len(self.directives))]
        self._spelling = " ".join(self.directives)

    def _translate(self, token: str) -> str:
        if found := _DATE.fullmatch(token):
            return "".join(map(self._translate_date, re.findall(r"%.?|[^%]", found[1] or _ISO)))
        if found := FIELD.fullmatch(token):
            return self._translate_field(found[1])
        if token[0] in "{}":
            raise ValueError(
                "a placeholder is {date}, written as in {date:%Y%m%d}, or a field with a name in lower case, "
                "such as {store}"
            )
        return (_LAZY if self._long else _GREEDY).get(token) or re.escape(token)

    def _translate_date(self, part: str) -> str:
        if not part.startswith("%"):
            return re.escape(part)
        if part not in _DIGITS:
            raise ValueError(f"{{date}} takes %Y, %y, %m and %d, not {part}")
        self.directives.append(part)
        return f"(?P<_{len(self.directives) - 1}_>[0-9]{{{_DIGITS[part]}}})"

    def _translate_field(self, name: str) -> str:
        if name in self.fields:
            return f"(?P={name})"
        self.fields.append(name)
        values = "|".join(map(re.escape, sorted(self._listed.get(name, ()), key=len, reverse=True)))
        return f"(?P<{name}>{values or ('[^/]+' if self._long else '[^/]+?')})"

    def place(self, path: str) -> Place | None:
        if not (match := self.regex.fullmatch(path)):
            return None
        day = _date(self._spelling, " ".join(map(match.group, self._groups))) if self._groups else None
        return Place({name: match[name] for name in self.fields}, day)


_matcher = lru_cache(maxsize=2_000)(_Matcher)


@lru_cache(maxsize=20_000)
def _date(directives: str, digits: str) -> date | None:
    """None for an impossible date, or two that differ."""
    parts = dict(zip(directives.split(), digits.split(), strict=True))
    if not {"%m", "%d"} < parts.keys():  # the file's name alone may have only a part of it
        return None
    try:
        day = datetime.strptime(" ".join(parts.values()), " ".join(parts)).date()
    except ValueError:
        return None
    return day if day.strftime(directives) == digits else None


class PathPattern:
    """Letter case is ignored: a sender's `ORDERS.CSV` must not lie unnoticed beside `*.csv`.

    `expected` values of the fields settle a path that could be split in several ways.
    """

    def __init__(self, pattern: str, expected: Mapping[str, Sequence[str]] | None = None) -> None:
        if any(part in ("", ".", "..") for part in pattern.split("/")):
            raise ValueError("must be a path under the landing area, such as raw/orders/*.csv")
        self._tokens: tuple[str, ...] = tuple(_TOKEN.findall(pattern))
        self._expected = tuple((field, tuple(values)) for field, values in (expected or {}).items())
        self._whole = _matcher(self._tokens)
        self.fields = tuple(self._whole.fields)
        self.dated = bool(self._whole.directives)
        if self.dated and not {"%y", "%m", "%d"} <= {directive.lower() for directive in self._whole.directives}:
            raise ValueError("{date} must give the year, month and day, as in {date:%Y%m%d}")
        for one, other in pairwise(self._tokens):
            is_open = [token in ("*", "**") or FIELD.fullmatch(token) for token in (one, other)]
            if all(is_open) and FIELD.search(one + other):
                raise ValueError(f"nothing in {one}{other} says where the field ends. Write the text between them")

        self.folders = tuple(re.split(r"[*{]", pattern)[0].split("/")[:-1])  # every match lies under these
        self.prefix = "".join(f"{folder.lower()}/" for folder in self.folders)  # the same, to compare keys with

    def matches(self, path: str) -> bool:
        return self._whole.regex.fullmatch(path) is not None

    def places(self, path: str) -> list[Place]:
        """The ways to read a path, the likeliest first. There are several only if the sender is in doubt.

        A file that someone names may lie anywhere. The end of its path then gives what it can, and never a folder.
        """
        if places := self._read(self._tokens, path):
            return places
        dated = self._read(self._end(_DATE), path) if self.dated else []
        in_name = set(FIELD.findall("".join(self._name))) == set(self.fields)
        named = self._read(("**/", *self._name), path) if self.fields and in_name else []
        if not named:
            return [Place({}, dated[0].business_date if dated else None)]
        return [
            Place({field: sender[field] for field in self.fields}, dated[0].business_date if dated else day)
            for sender, day in named
        ]

    def sender_in_folders(self, path: str) -> Sender:
        """For a file that lies elsewhere. Any folder fits a field, so this may well be `Downloads`."""
        places = self._read(self._end(FIELD), path) if self.fields else []
        return places[0].sender if len(places) == 1 else {}

    def _read(self, tokens: tuple[str, ...], path: str) -> list[Place]:
        short = _matcher(tokens).place(path)
        if not (short and short.sender):
            return [short] if short else []
        longest = _matcher(tokens, long=True)
        long = longest.place(_PACKED.sub(r"\1", path)) or longest.place(path)
        if not long or long.sender == short.sender:
            return [short]
        if self._expected:
            one, other = (_matcher(tokens, long=long, listed=self._expected).place(path) for long in (False, True))
            if one and other:
                short, long = one, other
        if long.business_date and not short.business_date:
            return [long]
        if long.sender == short.sender or (short.business_date and self._takes_in(long, short.business_date)):
            return [short]
        return [short, long]

    def _takes_in(self, place: Place, day: date) -> bool:
        """In sales_S01_20250301_20250302.csv the second date is a time stamp, and the store is not S01_20250301."""
        if not place.business_date:
            return True
        if "%Y" not in self._whole.directives and abs(place.business_date - day).days > _STAMPED_WITHIN_DAYS:
            return False  # six digits that pass for a date may well be a store's number
        dates = [with_date(token, day) for token in self._tokens if _DATE.fullmatch(token)]
        return any(text in value for text in dates for value in place.sender.values())

    def _end(self, placeholder: re.Pattern[str]) -> tuple[str, ...]:
        """The pattern from the folder or name that has the first such placeholder."""
        return "**/", *self._part_at(next(i for i, token in enumerate(self._tokens) if placeholder.fullmatch(token)))

    @cached_property
    def _name(self) -> tuple[str, ...]:
        return self._part_at(len(self._tokens))

    def _part_at(self, position: int) -> tuple[str, ...]:
        return self._tokens[max((i + 1 for i in range(position) if self._tokens[i].endswith("/")), default=0) :]
