"""The ledger's entries as a decision sees and changes them."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import date, datetime

from lakegate.findings import Problem
from lakegate.ledger.delivery import Arrival, Delivery, Outcome, Part, by_rank
from lakegate.modes.mode import Mode


class Entries:
    """Some entries of the ledger, and what a decision has done to them so far."""

    def __init__(self, mode: Mode, known: Iterable[Delivery]) -> None:
        self.mode = mode
        self.before = {delivery.id: delivery for delivery in known}
        self.changed: dict[str, Delivery] = {}
        self._by_path: dict[str, dict[str, Delivery]] = defaultdict(dict)
        # These are by the sender's key first, since no delivery is compared with another sender's.
        self._by_bytes: dict[tuple[str, str], dict[str, Delivery]] = defaultdict(dict)
        self._by_slot: dict[tuple[str, Hashable], dict[str, Delivery]] = defaultdict(dict)
        self._by_part: dict[tuple[str, str], dict[str, Delivery]] = defaultdict(dict)  # by its path, and by its hash
        self._ranked: dict[str, list[tuple[tuple[date, datetime, str], str]]] = defaultdict(list)
        for delivery in by_rank(self.before.values()):
            self._ranked[delivery.sender_key].append((delivery.rank, delivery.id))
            self.index(delivery)

    def index(self, delivery: Delivery) -> None:
        """Lets later verdicts find an entry, without counting it as changed."""
        id_, sender = delivery.id, delivery.sender_key
        self._by_path[delivery.path][id_] = self._by_bytes[sender, delivery.sha256][id_] = delivery
        self._by_slot[sender, self.mode.slot(delivery)][id_] = delivery
        for part in delivery.parts:
            self._by_part[sender, part.path][id_] = self._by_part[sender, part.sha256][id_] = delivery

    def put(self, delivery: Delivery) -> None:
        earlier = self.get(delivery.id)
        if earlier is None or (earlier.sender_key, earlier.rank) != (delivery.sender_key, delivery.rank):
            insort(self._ranked[delivery.sender_key], (delivery.rank, delivery.id))
        self.changed[delivery.id] = delivery
        self.index(delivery)

    def update(self, id_: str, **fields: object) -> None:
        self.put((self.changed.get(id_) or self.before[id_]).copy_with(**fields))

    def add_problems(self, id_: str, problems: list[Problem]) -> None:
        self.update(id_, findings=self.changed[id_].findings.plus(problems))

    def restore(self, delivery: Delivery) -> None:
        """Takes back a change to an entry, given the entry as it was."""
        self.put(delivery)
        if self.before.get(delivery.id) == delivery:
            del self.changed[delivery.id]

    def get(self, id_: str) -> Delivery | None:
        return self.changed.get(id_) or self.before.get(id_)

    def of_path(self, path: str) -> list[Delivery]:
        """All its revisions, the oldest first."""
        return sorted(self._by_path[path].values(), key=lambda delivery: delivery.recency)

    def revisions(self, arrival: Arrival, outcome: Outcome | None = None) -> list[Delivery]:
        """Those of its path and sender, or those with one outcome. A named file may come from several senders."""
        own = (d for d in self.of_path(arrival.path) if d.sender_key == arrival.sender_key)
        return [delivery for delivery in own if outcome is None or delivery.outcome == outcome]

    def newest(self, path: str) -> Delivery | None:
        return next(reversed(self.of_path(path)), None)

    def copies(self, arrival: Arrival) -> list[Delivery]:
        return [d for d in self._by_bytes[arrival.sender_key, arrival.sha256].values() if d.id != arrival.id]

    def loaded_with(self, arrival: Arrival, part: Part) -> list[Delivery]:
        return [delivery for delivery in self._by_part[arrival.sender_key, part.sha256].values() if delivery.is_loaded]

    def competitors(self, arrival: Arrival) -> list[Delivery]:
        """The deliveries that compete with an arrival, whatever has become of them."""
        found = dict(self._by_slot[arrival.sender_key, self.mode.slot(arrival)])
        for part in arrival.parts:
            sharing = self._by_part[arrival.sender_key, part.path].values()
            found |= {other.id: other for other in sharing if self.mode.competes_for_a_file(arrival, other)}
        return [delivery for delivery in found.values() if delivery.id != arrival.id]

    def of_unknown_senders(self, arrival: Arrival) -> list[Delivery]:
        """The loaded deliveries without a sender that the arrival would replace or repeat, were they its sender's."""
        if not (arrival.sender and self._ranked[""]):
            return []
        unknown = arrival.copy_with(sender={})
        sharing = [d for part in arrival.parts for d in self._by_part["", part.path].values() if d.is_loaded]
        repeated = [d for part in arrival.parts for d in self.loaded_with(unknown, part)]
        return [delivery for delivery in (*sharing, *repeated, *self.rivals(unknown)) if delivery.findings.rows]

    def rivals(self, arrival: Arrival) -> list[Delivery]:
        """The loaded deliveries that an arrival would supersede, or be superseded by."""
        return [delivery for delivery in self.competitors(arrival) if delivery.is_loaded]

    def starts(self, arrival: Arrival) -> list[Delivery]:
        """The cut uploads that it completes, and whose place it has yet to take."""
        return [d for d in self.revisions(arrival) if d.id in arrival.completes and d.passed]

    def superseded_by_starts(self, arrival: Arrival) -> list[Delivery]:
        competitors = self.competitors(arrival) if arrival.completes else []
        return [delivery for delivery in competitors if delivery.superseded_by in arrival.completes]

    def history(self, arrival: Arrival, count: int) -> list[Delivery]:
        """What dynamic rules look back on, oldest first. Where only one is ever loaded, superseded ones count too."""
        found: list[Delivery] = []
        ranked = self._ranked[arrival.sender_key]
        for i in reversed(range(bisect_left(ranked, (arrival.rank, "")))):
            rank, id_ = ranked[i]
            delivery = self.changed.get(id_) or self.before[id_]
            counts = delivery.passed if self.mode.takes_snapshots else delivery.is_loaded
            if counts and delivery.rank == rank:  # else a release has given it another rank since
                found.append(delivery)
            if len(found) == count:
                break
        return found[::-1]

    @property
    def entering(self) -> list[Delivery]:
        return [d for d in self.changed.values() if d.is_loaded and not self._was_loaded(d)]

    @property
    def leaving(self) -> list[Delivery]:
        return [d for d in self.changed.values() if not d.is_loaded and self._was_loaded(d)]

    def _was_loaded(self, delivery: Delivery) -> bool:
        return delivery.id in self.before and self.before[delivery.id].is_loaded
