"""Whether the row that stands where a header would is data. Taken for names, its values would be lost."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from lakegate.formats.fields import value_places

_TIME = re.compile(r"\d[-/:年]\d|^\d+\.\d+\.\d+$")


def is_data(below: Mapping[str, Sequence[str]]) -> bool:
    """`below` has, for each filled cell of the row, some of the values under it.

    It is data if each column of numbers or dates starts with one of the same kind. Years in a row are names.
    """
    kinds = {cell: set(map(_kind, values)) or {_kind(cell)} for cell, values in below.items()}
    typed = [cell for cell, found in kinds.items() if None not in found]
    years = [int(cell) for cell in typed if re.fullmatch(r"(?:19|20)[0-9]{2}", cell)]
    if len(years) == len(typed) > 1 and all(abs(a - b) == 1 for a, b in pairwise(years)):
        return False
    named = [cell for cell in typed if _kind(cell) not in kinds[cell]]
    # A cell such as NA may stand among numbers, so the greater part decides.
    return 2 * len(named) < len(typed)


def is_like(row: list[str], data: list[str]) -> bool:
    """Whether a line above a row of data is one too, with fewer values, and not a title or a header with gaps."""
    filled = {i for i in value_places(data) if "".join(row[i : i + 1]).strip()}
    return bool(filled) and filled <= set(value_places(row))


def _kind(cell: str) -> str | None:
    return None if not value_places([cell]) else "time" if _TIME.search(cell) else "number"
