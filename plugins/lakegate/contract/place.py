"""A delivery's place: who sent it, and for which business date."""

import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from typing import NamedTuple

Sender = dict[str, str]  # the fields of source.path, in its order. It is empty in a feed without fields


class Place(NamedTuple):
    sender: Sender
    business_date: date | None


NOWHERE = Place({}, None)


def sender_name(sender: Mapping[str, str]) -> str:
    """Such as S01, or north/S01. No value has a slash, so the name says as much as the fields."""
    return "/".join(sender.values())


@lru_cache(maxsize=50_000)
def sender_key(name: str) -> str:
    """Equal for two spellings of one sender. Paths match in any letter case, and macOS decomposes their accents."""
    return unicodedata.normalize("NFC", name).lower()


def key_of(sender: Mapping[str, str]) -> str:
    return sender_key(sender_name(sender))


def describe_sender(sender: Mapping[str, str]) -> str:
    return ", ".join(f"{field} {value}" for field, value in sender.items())


def sender_options(fields: Iterable[str]) -> str:
    """What a person must add to a command to give these fields."""
    return " ".join(f"--sender {field}=NAME" for field in fields)
