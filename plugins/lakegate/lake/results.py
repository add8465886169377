"""What `Lake` returns for a feed. A result's `ok` says whether it is free of held files and other faults."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from lakegate.ledger.delivery import Delivery, Outcome
from lakegate.reports import DeliveryResult


class Deliveries(list[DeliveryResult]):
    @classmethod
    def of(cls, feed: str, entries: Iterable[Delivery]) -> Self:
        return cls(DeliveryResult.of(feed, entry) for entry in entries)

    @property
    def deliveries(self) -> list[DeliveryResult]:
        return list(self)

    @property
    def held(self) -> list[DeliveryResult]:
        return [delivery for delivery in self if delivery.outcome == Outcome.HELD]

    @property
    def ok(self) -> bool:
        return not self.held


class RebuildResult(Deliveries):
    """Lists the deliveries that were loaded again or, if nothing was changed, those in the way, as held."""

    refusal: str | None  # why nothing was changed


class AdoptResult(Deliveries):
    """Lists the ledger's entries that the adoption made or changed."""

    table: str
    new_files: int  # landed, and to be taken by the next load


@dataclass(frozen=True)
class LintResult:
    mistakes: list[str]  # each starts with its file and line
    notes: list[str]  # what no load refuses, such as an edit that only a rebuild brings to earlier rows

    @property
    def ok(self) -> bool:
        return not self.mistakes
