"""Finds how a setting follows the sender and the date, from what each file needs it to be."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from lakegate.contract.place import Sender, sender_key
from lakegate.onboarding.sample.several.samples import SampleFile, some_files


class Need(NamedTuple):
    file: SampleFile
    values: tuple[Any, ...]  # those with which it passes. If there is only one, the file proves it.
    in_doubt: bool = False  # They give different rows, so another file must show which is right.


class Period(NamedTuple):
    value: Any
    proofs: list[SampleFile]  # from the earliest

    @property
    def last_day(self) -> date:
        return self.proofs[-1].day or date.max


@dataclass
class Settled:
    """A setting's value for each sender and day."""

    usual: Any  # for senders that prove none
    fields: tuple[str, ...] = ()  # those that it depends on
    periods: dict[Hashable, list[Period]] = field(default_factory=dict)  # by the values of the fields
    unsettled: list[SampleFile] = field(default_factory=list)  # They are in doubt, and nothing vouches for their value.
    presumed: list[SampleFile] = field(default_factory=list)  # Only other senders' files do.

    def periods_of(self, sender: Sender) -> list[Period]:
        return self.periods.get(_key(sender, self.fields)) or [Period(self.usual, [])]

    def period(self, sender: Sender, day: date | None) -> Period:
        *earlier, last = self.periods_of(sender)
        return next((period for period in earlier if day and day <= period.last_day), last)

    def value(self, sender: Sender, day: date | None) -> Any:
        return self.period(sender, day).value

    @property
    def values(self) -> set[Any]:
        return {period.value for periods in self.periods.values() for period in periods if period.proofs}


def settle(needs: Sequence[Need], default: Any = None) -> Settled | None:
    """Tries one value for all, then one for each sender, then changes on a day. None if the files follow none of these.

    Where files prove several values, a sender that proves none gets `default`, if its files allow that.
    """
    fields = tuple(needs[0].file.sender) if needs else ()
    by_sender = [*((name,) for name in fields), fields]
    for dated in (False, True):
        for own in dict.fromkeys([(), *by_sender]):
            if settled := _settled(needs, own, dated, default):
                _note_doubts(settled, needs)
                return settled
    return None


def describe(needs: Iterable[Need], unset: str = "") -> str:
    files = defaultdict(list)
    for need in needs:
        if len(need.values) == 1:
            files[need.values[0]].append(need.file)
    return "; ".join(f"{unset if value is None else value} in {some_files(own)}" for value, own in files.items())


def _key(sender: Sender, fields: Sequence[str]) -> Hashable:
    return tuple(sender_key(sender[name]) for name in fields)


def _settled(needs: Sequence[Need], fields: tuple[str, ...], dated: bool, default: Any) -> Settled | None:
    by_sender = defaultdict(list)
    for need in needs:
        by_sender[_key(need.file.sender, fields)].append(need)
    settled = Settled(default, fields)
    for key, own in by_sender.items():
        periods: list[Period] = []
        for file, values, _ in sorted(own, key=lambda need: need.file.day or date.min):
            if len(values) == 1:
                if not periods or periods[-1].value != values[0]:
                    periods.append(Period(values[0], []))
                periods[-1].proofs.append(file)
        if len(periods) > (len({period.value for period in periods}) if dated else 1):  # it goes back and forth
            return None
        if not periods:
            allowed = Counter(value for need in own for value in need.values)
            periods = [Period(default if allowed[default] == len(own) else allowed.most_common(1)[0][0], [])]
        settled.periods[key] = periods
    return settled if all(settled.value(file.sender, file.day) in values for file, values, _ in needs) else None


def _note_doubts(settled: Settled, needs: Sequence[Need]) -> None:
    agreed = len(settled.values) == 1
    for file in (need.file for need in needs if need.in_doubt):
        period = settled.period(file.sender, file.day)
        alike = [proof for proof in period.proofs if proof.look == file.look]
        own = [proof for proof in alike if proof.who == file.who]
        # After a change, a file before the first proof may be of either kind.
        is_first = period is settled.periods_of(file.sender)[0]
        if any(is_first or (proof.day or date.min) <= (file.day or date.min) for proof in own):
            continue
        (settled.presumed if agreed and alike else settled.unsettled).append(file)
