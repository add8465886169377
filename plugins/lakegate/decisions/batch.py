"""All that a decision is given: the batch, and facts about the ledger and the table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from lakegate.contract.model import Contract
from lakegate.decisions.request import FORCE, KEEP_BOTH, REPLACE, Release
from lakegate.findings import Findings, Record
from lakegate.ledger.delivery import Arrival, Delivery, Moment


class Batch(Record):
    """Deliveries that are checked together, and share one commit."""

    batch: str  # its id
    contract: Contract  # pinned, since the file can be redeployed during a run
    arrivals: list[Arrival] = []  # new bytes, in rank order
    repeats: list[Arrival] = []  # bytes that their path already had, written again
    named: bool = False  # a person chose the files
    release: Release | None = None
    findings: dict[str, Findings] = {}

    @property
    def options(self) -> list[str]:
        """The release's options, as the command line spells them."""
        if not self.release:
            return []
        given = {FORCE: self.release.force, REPLACE: self.release.replace, KEEP_BOTH: self.release.keep_both}
        return [option for option in given if given[option]]


class Overlaps(Record):
    """What only a comparison of rows can tell. Its lists are sorted, so that equal findings are equal JSON."""

    # Groups of deliveries that have a key in common. Any id that is not in the batch stands for rows in the table.
    shared_keys: list[list[str]] = []
    # For an arrival whose rank is in doubt: the deliveries against whose rows nothing but rank decides.
    disputes: dict[str, list[str]] = {}
    # For a copy: the deliveries that have a row for one of its keys, and whether with a higher `order_by`.
    contenders: dict[str, dict[str, bool]] = {}
    # Without a key: how many of an arrival's rows the table had when it was adopted.
    adopted_rows: dict[str, int] = {}


@dataclass(frozen=True)
class Facts:
    known: Sequence[Delivery]  # at least the entries that share the batch's paths, bytes or slots, and its history
    moment: Moment
    max_days_ahead: int
    table_rows: int
    senders: Sequence[str]  # the names of those that have had a delivery pass
    with_several_files: Collection[str]  # the keys of the senders that have different files for some business date
    parts_with_rows: Collection[str]  # by path, where a delivery has several
    overlaps: Overlaps = field(default_factory=Overlaps)
