"""`mode: replace`. The table holds each sender's highest-ranking delivery."""

from collections.abc import Hashable, Sequence

from lakegate.iceberg.edit import Edit
from lakegate.ledger.delivery import Arrival, Delivery, Outcome
from lakegate.ledger.store import Ledger
from lakegate.modes.mode import Incoming, Loaded, Mode, restore


class ReplaceBySender(Mode):
    """A delivery replaces its sender's rows. Other writers' rows are no sender's, so they stay."""

    takes_snapshots = True

    def slot(self, arrival: Arrival) -> Hashable:
        return None

    def read_rivals(self, ledger: Ledger, arrivals: Sequence[Arrival]) -> list[Delivery]:
        loaded = ledger.of_senders(arrivals).with_any(outcome=[Outcome.LOADED])
        return loaded + ledger.duplicates_of(loaded)

    def read_for_undo(self, ledger: Ledger, target: Delivery) -> list[Delivery]:
        return ledger.of_senders([target]).with_any(passed=[True])


class Replace(ReplaceBySender):
    """With one sender, a delivery replaces the whole table."""

    replaces_table = True
    owns_keys = False

    def for_senders(self) -> Mode:
        return ReplaceBySender()

    def load(self, edit: Edit, incoming: Incoming, superseded: Sequence[str]) -> Loaded:
        edit.clear(superseded)
        return Loaded()

    def undo(self, edit: Edit, target: Delivery, returning: Sequence[Delivery]) -> None:
        super().undo(edit, target, returning)
        # Other writers' rows come back too, unless the delivery that returns would have replaced them.
        since = returning[0].decided_in if returning else 0
        if files := [file for file in edit.set_aside if file.ledger_version > since]:
            restore(edit, target, edit.add_set_aside(files))
            edit.set_aside = [file for file in edit.set_aside if file not in files]
