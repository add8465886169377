"""Tells whoever is refused a rebuild which layouts would keep the old files' values, or why none would."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from lakegate.contract.layouts import Changes
from lakegate.contract.model import Contract
from lakegate.contract.reading import Reading
from lakegate.findings import Findings
from lakegate.iceberg.state import TableState
from lakegate.ledger.delivery import Delivery
from lakegate.operations.rebuild.changed_values import changed_values
from lakegate.operations.rebuild.layout_plan import Clash, Need, Plan, plan_layouts
from lakegate.operations.rebuild.layout_text import paste_advice
from lakegate.operations.rebuild.old_way import Faults, NoLayout, check_changes, layout_changes, old_way
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.problems import Code, Scope
from lakegate.staging.inputs import Input
from lakegate.text import visible

_NOT_ABOUT_READING = (Code.REPEATED_KEY, Code.KEY_TAKEN, Code.REBUILD_CONFLICT, Code.VALUES_WOULD_CHANGE)


class _File(NamedTuple):
    delivery: Delivery  # with its place as it is today
    judged_by: Contract
    then: Input
    now: Input


@dataclass(frozen=True)
class Offer:
    """Its methods give text to append to a refusal. It is empty if the way of reading is not the cause."""

    feed: Feed
    state: TableState
    passed: Sequence[Delivery]  # also those outside the rebuild's dates, since a layout may reach them
    findings: Mapping[str, Findings]  # under today's contract
    _ways: list[Changes] = field(default_factory=list)
    _known: dict[object, int] = field(default_factory=dict)  # Thousands of files share a few readings.

    def for_failed(self, manifest: Manifest, failed: Collection[str], *, reread: bool) -> str:
        """The layouts must also keep the values that the next rebuild would find changed."""
        edited = {file.delivery.id for file in self._files if file.then.reading != file.now.reading}
        if not edited.issuperset(failed):
            return ""
        readable = [d for d in self.passed if d.id in self.findings and not self._faults(d.id)]
        changed = changed_values(self.feed, self.state, manifest, readable).keys()
        if not all(self._faults(id_) or id_ in changed for id_ in failed):
            return ""
        return self.keeping({*failed, *(() if reread else changed)})

    def keeping(self, ids: Collection[str]) -> str:
        try:
            plan = plan_layouts(self.feed.contract, list(self._needs(ids)), self._ways)
        except Clash as clash:
            return f"\n\nNo layout can keep them as they were read: {self._describe(clash)}."
        except NoLayout as reason:
            return f"\n\nNo layout can keep them as they were read: {visible(str(reason))}."
        return "\n\n" + paste_advice(self.feed.contract, plan, list(self._cautions(plan)))

    @cached_property
    def _files(self) -> list[_File]:
        ledger, files = self.state.ledger, []
        stored = {delivery.id: delivery for delivery in ledger.with_any(passed=[True])}
        versions = sorted({delivery.contract_version for delivery in self.passed})
        feeds = {version: replace(self.feed, contract=ledger.contract(version)) for version in versions}
        for delivery in self.passed:
            feed, arrival = feeds[delivery.contract_version], stored[delivery.id].arrival
            # The ledger has the sender by today's path. Without one, `inputs` asks the path of that time.
            if feed.contract.source.path != self.feed.contract.source.path and not arrival.sender_by_hand:
                arrival = arrival.copy_with(sender={})
            pairs = zip(feed.inputs(arrival), self.feed.inputs(delivery.arrival), strict=True)
            files += [_File(delivery, feed.contract, then, now) for then, now in pairs]
        return files

    @cached_property
    def _renames(self) -> dict[str, str]:
        contracts = [*{id(file.judged_by): file.judged_by for file in self._files}.values(), self.feed.contract]
        return {column.was: name for one in contracts for name, column in one.columns.items() if column.was}

    def _faults(self, id_: str) -> Faults:
        """Those that say it cannot be read."""
        problems = self.findings[id_].problems if id_ in self.findings else []
        return frozenset(
            (problem.code, problem.column)
            for problem in problems
            if problem.scope is not Scope.RULE and problem.code not in _NOT_ABOUT_READING
        )

    def _needs(self, ids: Collection[str]) -> Iterator[Need]:
        """A file that is not in the way may be read as it was, or as it would be today."""
        contract, unexplained = self.feed.contract, set(ids)
        for file in self._files:
            delivery, sender = file.delivery, file.now.place.sender
            day, today = delivery.layout_day(contract.timezone), self._way_today(file.now.reading)
            if delivery.id not in ids:
                ways = {today}
                with suppress(NoLayout):
                    ways.add(self._old_way(file))
                yield Need(file.now.path, sender, day, frozenset(ways), is_met=True)
                continue
            try:
                _check_place(file)
                way = self._old_way(file)
            except NoLayout as reason:
                raise NoLayout(f"for {file.now.path}, {reason}") from None
            by_sender = any(
                layout.senders and layout.fits(file.then.place.sender, day) for layout in file.judged_by.layouts
            )
            yield Need(file.now.path, sender, day, frozenset([way]), way == today, by_sender)
            if way != today:
                unexplained.discard(delivery.id)
        for delivery in self.passed:
            if delivery.id in unexplained:
                raise NoLayout(f"for {delivery.path}, nothing has changed that a layout could take back")

    def _way_today(self, reading: Reading) -> int:
        if id(reading) not in self._known:
            self._known[id(reading)] = self._number(layout_changes(self.feed.contract.reading, reading))
        return self._known[id(reading)]

    def _old_way(self, file: _File) -> int:
        base, faults = self.feed.contract.reading, self._faults(file.delivery.id)
        case = id(file.then.reading), id(file.now.reading), faults
        if case not in self._known:
            wanted = old_way(file.then.reading, file.now.reading, base, self._renames, faults)
            changes = layout_changes(base, wanted)
            check_changes(base, changes, wanted)
            self._known[case] = self._number(changes)
        return self._known[case]

    def _number(self, changes: Changes) -> int:
        if changes not in self._ways:
            self._ways.append(changes)
        return self._ways.index(changes)

    def _describe(self, clash: Clash) -> str:
        one, other = clash.files
        when = "have the business date" if self.feed.contract.source.pattern.dated else "were first seen on"
        return visible(f"{one.path} and {other.path} need different settings, but both {when} {one.day}")

    def _cautions(self, plan: Plan) -> Iterator[str]:
        contract, new = self.feed.contract, [plan.layouts[i] for i in plan.new]
        today = datetime.now(UTC).astimezone(ZoneInfo(contract.timezone)).date()
        if not contract.source.pattern.dated and any(layout.until and layout.until >= today for layout in new):
            yield (
                f"In a feed without {{date}}, `until` is the day of first sight. So files that still come today, "
                f"{today} in {contract.timezone}, are read in the old way too. Send the new kind from tomorrow on."
            )
        options = {name: own for layout in new for name, own in layout.columns.items()}
        absent = [name for name, own in options.items() if own.get("may_be_absent") and "keep" not in own]
        unkept = [name for name, own in options.items() if "keep" in own]
        if absent and unkept:
            yield (
                f"These files then give the table no {', '.join(unkept)}, and may leave {', '.join(absent)} empty. "
                "If a column was only renamed, give it `was` instead."
            )


def _check_place(file: _File) -> None:
    """A layout says nothing about the path."""
    then, now = ({**place.sender, "date": place.business_date} for place in (file.then.place, file.now.place))
    for name, column in file.then.reading.declared.items():
        wanted = column.path_field
        if wanted and name in file.now.reading.declared and then.get(wanted) != now.get(wanted):
            raise NoLayout(f"the path now gives {name} another value")
