"""Chooses the `until` and `for` of new layouts, and their place, so that each file gets a reading that suits it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from lakegate.contract.layouts import Changes, Layout, check_layouts, is_hidden
from lakegate.contract.model import Contract
from lakegate.contract.place import Sender, key_of
from lakegate.errors import SettingError
from lakegate.operations.rebuild.old_way import NoLayout

Listed = dict[str, tuple[str, ...]]  # as in `for`


@dataclass(frozen=True)
class Need:
    """One file, and the ways of reading it that keep its values. A way is a position in a list of layouts' changes."""

    path: str
    sender: Sender
    day: date
    ways: frozenset[int]
    is_met: bool  # by today's contract
    by_sender: bool = False  # A layout with `for` had a part in how it was read.


class Plan(NamedTuple):
    layouts: list[Layout]  # all that the contract should have
    new: range  # the positions of those that it lacks


class _Step(NamedTuple):
    until: date
    way: int


class Clash(NoLayout):
    """Two files need different readings, and no condition tells them apart."""

    def __init__(self, one: Need, other: Need) -> None:
        self.files = one, other


def plan_layouts(contract: Contract, needs: Sequence[Need], ways: Sequence[Changes]) -> Plan:
    """The fewest layouts that end with the last file which needs them. They go as far down the list as they can."""
    existing, unmet = list(contract.layouts), [need for need in needs if not need.is_met]
    today = {id(need): contract.layout_of(need.sender, need.day) for need in needs}
    place = min((at for need in unmet if (at := today[id(need)]) is not None), default=len(existing))
    reached = [need for need in needs if (at := today[id(need)]) is None or at >= place]

    drafts = [list(_for_each_sender(contract, reached))]
    if not (any(need.by_sender for need in unmet) or any(layout.senders for layout in existing[place:])):
        with suppress(Clash):
            drafts.insert(0, [({}, step) for step in _steps(contract, reached)])
    for draft in sorted(drafts, key=len):
        new = [Layout.model_validate({"for": listed, "until": step.until, **ways[step.way]}) for listed, step in draft]
        layouts = existing[:place] + new
        for layout in existing[place:]:
            if not is_hidden(layout, layouts, contract.source):
                layouts.append(layout)
        way_of = {id(layout): step.way for layout, (_, step) in zip(new, draft, strict=True)}
        if _is_valid(contract, layouts) and all(_suits(contract, layouts, way_of, need) for need in reached):
            return Plan(layouts, range(place, place + len(new)))
    raise NoLayout("`until` and `for` cannot tell them from the files that are read otherwise")


def _steps(contract: Contract, needs: Sequence[Need]) -> list[_Step]:
    """A layout also takes all earlier days, so files before it that need another way get one above it."""
    last = max((need.day for need in needs if not need.is_met), default=date.min)
    by_day = defaultdict(list)
    for need in needs:
        if need.day <= last:
            by_day[need.day].append(need)
    runs: list[tuple[date, frozenset[int]]] = []
    later = last
    for day in sorted(by_day, reverse=True):
        ways = _common_ways(by_day[day])
        if runs and ways & runs[-1][1]:
            runs[-1] = runs[-1][0], ways & runs[-1][1]
        else:
            runs.append((_end(contract, by_day[day][0], later) if runs else day, ways))
        later = day
    return [_Step(until, min(ways)) for until, ways in reversed(runs)]


def _end(contract: Contract, last: Need, next_day: date) -> date:
    """The contract may know when a way ended. The next new layout must not take the days up to then."""
    position = contract.layout_of(last.sender, last.day)
    until = None if position is None else contract.layouts[position].until
    return min(until, next_day - timedelta(days=1)) if until else last.day


def _common_ways(needs: Sequence[Need]) -> frozenset[int]:
    ways = needs[0].ways
    for need in needs:
        if not ways & need.ways:
            raise Clash(next((other for other in needs if not other.ways & need.ways), needs[0]), need)
        ways &= need.ways
    return ways


def _for_each_sender(contract: Contract, needs: Sequence[Need]) -> Iterator[tuple[Listed, _Step]]:
    """Senders share layouts where they can, also if their last files in the old way are of different days."""
    by_sender = defaultdict(list)
    for need in needs:
        by_sender[key_of(need.sender)].append(need)
    steps = {key: own for key in sorted(by_sender) if (own := _steps(contract, by_sender[key]))}
    unknown = steps.pop("", [])
    alike = defaultdict(list)
    for key, own in steps.items():
        alike[tuple(step.way for step in own)].append(key)
    for ways, keys in alike.items():
        with suppress(Clash):
            shared = _steps(contract, [need for key in keys for need in by_sender[key]])
            if len(shared) == len(ways):
                steps |= dict.fromkeys(keys, shared)
    groups = defaultdict(list)
    for key, own in steps.items():
        groups[tuple(own)].append(by_sender[key][0].sender)
    for own_steps, senders in groups.items():
        yield from ((listed, step) for listed in _as_lists(senders) for step in own_steps)
    yield from (({}, step) for step in unknown)


def _as_lists(senders: Sequence[Sender]) -> list[Listed]:
    """`for` takes every combination of its values, so only lists that differ in one field can be joined."""
    lists: list[Listed] = [{field: (value,) for field, value in sender.items()} for sender in senders]
    for field in reversed(senders[0]):
        joined: dict[tuple[tuple[str, ...], ...], Listed] = {}
        for listed in lists:
            others = tuple(values for name, values in listed.items() if name != field)
            before = joined[others][field] if others in joined else ()
            joined[others] = listed | {field: before + listed[field]}
        lists = list(joined.values())
    return lists


def _is_valid(contract: Contract, layouts: Sequence[Layout]) -> bool:
    try:
        check_layouts(layouts, contract.reading)
    except SettingError:
        return False
    return True


def _suits(contract: Contract, layouts: Sequence[Layout], way_of: dict[int, int], need: Need) -> bool:
    taken = next((layout for layout in layouts if layout.fits(need.sender, need.day)), None)
    if id(taken) in way_of:
        return way_of[id(taken)] in need.ways
    position = contract.layout_of(need.sender, need.day)
    return need.is_met and taken is (None if position is None else contract.layouts[position])
