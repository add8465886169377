"""Matches a file's names with declared ones, whatever their case, spacing or width."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

Finder = Callable[[Sequence[str]], list[str | None]]  # gives what each of a file's names stands for


def _without_case(names: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(names)).as_py():
        names = pc.utf8_normalize(names, "NFKD")
    return pc.utf8_trim(pc.utf8_lower(names), "\ufeff ")


def fold(names: pa.Array) -> pa.Array:
    """Drops case, spacing and punctuation, unless that leaves nothing."""
    lower = _without_case(names)
    if pc.all(pc.ascii_is_alnum(lower)).as_py():  # Most names are, and a regex is slow.
        return lower
    # Delimiters stay, or `id;` would pass for `id`. Symbols stay, since an amount in $ is not one in €.
    bare = pc.replace_substring_regex(lower, r"[^\pL\pM\pN\pS,;\t]+", "")
    return pc.if_else(pc.equal(bare, ""), lower, bare)


@lru_cache(maxsize=128)  # A feed's files have the same names, and compiling the regex costs more than a small file.
def folded(names: tuple[str, ...], how: Callable[[pa.Array], pa.Array] = fold) -> tuple[str, ...]:
    return tuple(how(pa.array(names, pa.string())).to_pylist())


def finder(declared: Mapping[str, str], aliases: Mapping[str, str]) -> Finder:
    """Spacing and punctuation count only if two declared names differ in nothing else, and stand for two things."""
    spellings = folded(tuple(declared))
    is_ambiguous = len(set(spellings)) < len(set(zip(spellings, declared.values(), strict=True)))
    how = _without_case if is_ambiguous else fold
    targets: dict[str, str] = {}
    for known in (aliases, declared):
        targets.update(zip(folded(tuple(known), how), known.values(), strict=True))
    return lambda names: [targets.get(name) for name in folded(tuple(names), how)]


def spelling_in(declared: Iterable[str]) -> Callable[[str], str | None]:
    """Gives the declared spelling of one name at a time, as trees need it."""
    find = finder({name: name for name in declared}, {})
    return lru_cache(maxsize=20_000)(lambda name: find([name])[0])
