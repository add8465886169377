"""Which deliveries a table holds after its mode or their places have changed, and what speaks against that."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date

from lakegate.contract.model import Contract
from lakegate.decisions.guards import checks
from lakegate.decisions.guards.name_dates import out_of_order
from lakegate.decisions.guards.rank import older_than_loaded
from lakegate.ledger.delivery import Delivery, by_rank
from lakegate.modes import MODES

NewDates = Mapping[str, date | None]  # by delivery, for those whose date changes


def redated(ranked: Sequence[Delivery], dates: NewDates) -> list[Delivery]:
    """The deliveries by their new ranks. Those that lose their dates keep their order."""
    deliveries: list[Delivery] = []
    last_undated: list[Delivery] = []
    for before in ranked:
        delivery = before.copy_with(business_date=dates.get(before.id, before.business_date))
        if before.business_date and not delivery.business_date:
            delivery = delivery.modified_after(last_undated)
            last_undated = [delivery]
        deliveries.append(delivery)
    return by_rank(deliveries)


def left_undated(ranked: Sequence[Delivery], dates: NewDates) -> dict[str, str]:
    """The objection to each loaded file that gets no date, and would so fall below one that it has beaten."""
    first = next((i for i, delivery in enumerate(ranked) if dates.get(delivery.id)), len(ranked))
    objection = "source.path finds no date in its path, so earlier files would beat it. Make it match, or undo the file"
    later = (d for d in ranked[first:] if d.is_loaded and not dates.get(d.id, d.business_date))
    return {delivery.id: objection for delivery in later}


def successors(ranked: Sequence[Delivery], contract: Contract) -> dict[str, str | None]:
    """For each delivery that has passed: the one that supersedes it under this contract, if any does."""
    slots: dict[Hashable, list[str]] = defaultdict(list)
    for delivery in ranked:
        slot = delivery.id if contract.on_change == "append" else MODES[contract.mode].slot(delivery)
        slots[delivery.sender_key, slot].append(delivery.id)
    return {id_: following for ids in slots.values() for id_, following in zip(ids, [*ids[1:], None], strict=True)}


def objections(
    ranked: Sequence[Delivery], superseded_by: Mapping[str, str | None], contract: Contract
) -> dict[str, str]:
    """What the guards say against these successors, by the delivery that is to blame."""
    found: dict[str, str] = {}
    for own in _by_sender(ranked):
        found |= _objections(own, superseded_by, contract)
    return found


def _by_sender(ranked: Sequence[Delivery]) -> Iterable[list[Delivery]]:
    groups = defaultdict(list)
    for delivery in ranked:
        groups[delivery.sender_key].append(delivery)
    return groups.values()


def _objections(
    ranked: Sequence[Delivery], superseded_by: Mapping[str, str | None], contract: Contract
) -> dict[str, str]:
    mode, name = MODES[contract.mode], contract.mode
    found = {}
    if mode.rank_decides and not (contract.source.pattern.dated or contract.order_by):
        misnamed = out_of_order([delivery.path for delivery in ranked if not delivery.forced])
        reason = f"as {name}, its name's date contradicts its rank by modification time. Put {{date}} in source.path"
        found = {delivery.id: reason for delivery in ranked if delivery.path in misnamed}

    by_id = {delivery.id: delivery for delivery in ranked}
    first_with_bytes: dict[str, Delivery] = {}
    for delivery in ranked:
        successor = by_id.get(superseded_by[delivery.id] or "")
        if mode.needs_business_date and not delivery.business_date:
            found[delivery.id] = f"{name} needs a business date, and source.path finds none in this path"
        elif successor and delivery.is_loaded and not successor.forced:
            start = f"as {name}, it would supersede {delivery.named}"
            if any(checks.too_few_rows(successor.findings.rows, delivery.findings.rows)):
                found[successor.id] = f"{start}, with under half as many rows. Undo one of them"
            elif any(checks.on_change_hold(successor, [delivery], contract)):
                found[successor.id] = f"{start}, which `on_change: hold` forbids. Change that, or undo one of them"
        elif not (mode.rank_decides or successor) and delivery.findings.rows:
            first = first_with_bytes.setdefault(delivery.sha256, delivery)
            if first.path != delivery.path and not delivery.forced:
                found[delivery.id] = f"as {name}, it would double the rows of {first.named}. Undo one of them"

    previous: dict[str, list[Delivery]] = defaultdict(list)
    for delivery in ranked:
        if delivery.skipped_guards and not superseded_by[delivery.id]:
            for objection in older_than_loaded(delivery, previous[delivery.path]):
                found[delivery.id] = f"as {name}, it would load, but {objection.reason}. Undo one of them"
        previous[delivery.path] = [delivery]
    return found
