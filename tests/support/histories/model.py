"""What deliveries should do, as definitions. It shares no code with lakegate, and quotes the manual's rules.

A `History` is a list of facts that only grows. The outcomes and the table are functions of it, and `RULES` says which
fact a new delivery adds. Nothing here swaps a delivery in or out, or restores a row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple


class Row(NamedTuple):
    id: int | str  # "x" is a fault.
    version: int
    name: str


class Contract(NamedTuple):
    mode: str
    on_change: str
    keyed: bool
    has_senders: bool = False


class Delivery(NamedTuple):
    path: str
    revision: int
    day: int
    rows: tuple
    sender: str = ""
    style: int = 0  # how its rows are written

    @property
    def content(self):
        """Equal for equal bytes of one sender, since "duplicates are per sender"."""
        return self.sender, tuple((row.version, row.id, row.name) if self.style else tuple(row) for row in self.rows)


class Time(NamedTuple):
    """A modification time, or so many instants after it."""

    modified: float
    instants: int = 0

    def after(self, others):
        return max([self, *(Time(other.modified, other.instants + 1) for other in others)])


class Verdict(NamedTuple):
    position: int  # in the history
    delivery: Delivery
    time: Time
    kind: str  # accepted, held, duplicate or undone
    options: frozenset = frozenset()  # of a release: "release" itself, "replace", "keep-both" and "force"
    late: bool = False  # It was outranked when it was accepted, so it took no other's place.

    @property
    def rank(self):
        # "by business date, then by modification time, then by path"
        return self.delivery.day, self.time, self.delivery.path, self.delivery.revision


class Insert(NamedTuple):
    """A row of another writer."""

    position: int
    row: Row


def compete(contract, a, b):
    """Whether the table holds only the higher-ranking of two accepted deliveries."""
    if a.delivery.sender != b.delivery.sender:  # "A file replaces only its own sender's"
        return False
    match contract.mode:
        case "append":  # "The rows of all deliveries", unless new bytes under a loaded path superseded them.
            options = max(a, b).options
            replaces = "replace" in options or (contract.on_change == "replace" and "keep-both" not in options)
            return replaces and a.delivery.path == b.delivery.path
        case "replace":  # "The rows of the highest-ranking delivery"
            return True
        case "replace_date":  # "For each business date, the rows of its highest-ranking delivery"
            return a.delivery.day == b.delivery.day
        case "merge":  # "Every revision is merged"
            return False


@dataclass(frozen=True)
class History:
    contract: Contract
    facts: tuple = ()
    commits: tuple = ()  # the history as it was after each earlier commit

    # What follows from the facts

    @cached_property
    def verdicts(self):
        return [fact for fact in self.facts if isinstance(fact, Verdict)]

    @cached_property
    def inserts(self):
        return [fact for fact in self.facts if isinstance(fact, Insert)]

    @cached_property
    def latest(self):
        """Each delivery's last verdict, in the order of first sight."""
        return {verdict.delivery: verdict for verdict in self.verdicts}

    @cached_property
    def accepted(self):
        return {delivery: verdict for delivery, verdict in self.latest.items() if verdict.kind == "accepted"}

    @cached_property
    def loaded(self):
        """The accepted deliveries that no loaded competitor outranks."""
        loaded = {}
        for verdict in sorted(self.accepted.values(), key=lambda verdict: verdict.rank, reverse=True):
            if not any(compete(self.contract, verdict, higher) for higher in loaded.values()):
                loaded[verdict.delivery] = verdict
        return loaded

    def outcome(self, delivery):
        last = self.latest[delivery]
        if last.kind == "accepted":
            return "loaded" if delivery in self.loaded else "superseded"
        # "New bytes under the path of a held or undone file": "Once it passes, the old one is `superseded`."
        passed_since = [v.delivery for v in self.verdicts if v > last and v.kind in ("accepted", "duplicate")]
        mended = any(new.path == delivery.path and new.revision > delivery.revision for new in passed_since)
        return "superseded" if mended and last.kind != "duplicate" else last.kind

    def has_been(self, delivery, kind):
        return any(verdict.delivery == delivery and verdict.kind == kind for verdict in self.verdicts)

    @cached_property
    def table(self):
        """Each row with the delivery that it is from, or with None if another writer inserted it."""
        rows = [(insert.row, None) for insert in self.inserts if not self._is_replaced(insert)]
        by_rank = sorted(self.loaded, key=lambda delivery: self.loaded[delivery].rank)
        rows += [(row, delivery) for delivery in by_rank for row in delivery.rows]
        if self.contract.mode != "merge":
            return rows
        # "For each key, the row with the highest `order_by`. If rows tie, the higher-ranking delivery wins."
        rows.sort(key=lambda pair: pair[0].version)
        return list({row.id: (row, delivery) for row, delivery in rows}.values())

    def _is_replaced(self, insert):
        """Another writer's row is removed by "a load in mode `replace`", "and an undo brings it back".

        A late file that an undo promotes leaves those that the table has had since the file was accepted.
        """
        if self.contract.mode != "replace" or self.contract.has_senders or not self.loaded:
            return False
        [loaded] = self.loaded.values()
        since = [commit for commit in self.commits if len(commit.facts) > loaded.position]
        return insert.position < loaded.position and not any((insert.row, None) in commit.table for commit in since)

    @property
    def repeats_a_key(self):
        # "A `key` is unique across the whole table."
        return self.contract.keyed and len({row.id for row, _ in self.table}) < len(self.table)

    # What adds facts

    def load(self, landed):
        """`landed` maps each path to its business date, modification time, rows, sender and style."""
        arrivals = {}
        for path, (day, modified, rows, *written) in landed.items():
            earlier = [delivery for delivery in self.latest if delivery.path == path]
            if earlier and earlier[-1].rows == rows:
                continue  # "The same bytes under the same path": "There is no new delivery."
            # "A new revision of a path always outranks the earlier revisions of that path."
            time = Time(modified).after(self.latest[delivery].time for delivery in earlier)
            arrivals[Delivery(path, len(earlier) + 1, day, tuple(Row(*row) for row in rows), *written)] = time
        history = self._next_commit()
        for delivery in sorted(arrivals, key=lambda d: (d.day, arrivals[d], d.path)):
            history = Case(history, delivery, arrivals[delivery], batch=tuple(arrivals)).decided()
        return history

    def release(self, delivery, options):
        time = self.latest[delivery].time
        return Case(self._next_commit(), delivery, time, (delivery,), frozenset({"release", *options})).decided()

    def undo(self, delivery):
        """It "leaves the table as if the delivery had never come". Returns None if it is refused."""
        after = self._next_commit().plus(delivery, self.latest[delivery].time, "undone")._with_late_files_guarded()
        # "An undo is refused if it would repeat a key, or bring back rows that have since been loaded again."
        back = after.loaded.keys() - self.loaded.keys()
        doubles = any(d.rows and is_copy(other, d) for d in back for other in after.loaded)
        return None if after.repeats_a_key or (doubles and self.contract.mode == "append") else after

    def insert(self, row):
        return replace(self._next_commit(), facts=(*self.facts, Insert(len(self.facts), Row(*row))))

    def with_senders(self):
        return replace(self, contract=self.contract._replace(has_senders=True))

    def plus(self, delivery, time, kind, **details):
        return replace(self, facts=(*self.facts, Verdict(len(self.facts), delivery, time, kind, **details)))

    def _next_commit(self):
        return replace(self, commits=(*self.commits, self))

    def _with_late_files_guarded(self):
        # A file "superseded as soon as it arrived": "the guards test it now, and may hold it."
        for delivery, verdict in self.loaded.items():
            always_late = all(v.late for v in self.verdicts if v.delivery == delivery and v.kind == "accepted")
            if always_late and not any(delivery in commit.loaded for commit in self.commits):
                without = self.plus(delivery, verdict.time, "held")._with_late_files_guarded()
                case = Case(without, delivery, verdict.time, (delivery,), verdict.options & {"force"})
                if case.superseded and any(rule.applies(case) for rule in GUARDS_OF_A_REPLACEMENT):
                    return without
        return self


def is_copy(a, b):
    return a.content == b.content and a.path != b.path


@dataclass(frozen=True)
class Case:
    """A delivery that awaits its verdict, and the terms in which the rules speak of it."""

    before: History
    delivery: Delivery
    time: Time
    batch: tuple
    options: frozenset = frozenset()

    def decided(self):
        rule = next((rule for rule in RULES if rule.applies(self)), None)
        return self.before.plus(self.delivery, self.time, rule.verdict) if rule else self.after

    @property
    def mode(self):
        return self.before.contract.mode

    @cached_property
    def after(self):
        """The history if it is accepted."""
        time = self.time.after(self.before.loaded[delivery].time for delivery in self.overtaken)
        late = self.delivery not in self.before.plus(self.delivery, time, "accepted", options=self.options).loaded
        return self.before.plus(self.delivery, time, "accepted", options=self.options, late=late)

    @property
    def superseded(self):
        """The loaded deliveries whose place it would take."""
        return self.before.loaded.keys() - self.after.loaded.keys()

    @property
    def rivals(self):
        """The loaded deliveries that `--replace` would swap it for."""
        swap = Verdict(len(self.before.facts), self.delivery, self.time, "accepted", frozenset({"replace"}))
        return [d for d, verdict in self.before.loaded.items() if compete(self.before.contract, verdict, swap)]

    @property
    def overtaken(self):
        """Those that a release ranks it after. `--replace` wins "whichever of the two files came first".

        In `merge`, a release of bytes that were accepted before wins back the ties that they have lost.
        """
        if self.mode != "merge":
            return self.rivals if "replace" in self.options else []
        if not (self.options and any(d.content == self.delivery.content for d in self.before.accepted)):
            return []
        newest = {row.id: row.version for row in sorted(self.delivery.rows)}
        return [d for d in self.before.loaded if any(r.id in newest and r.version >= newest[r.id] for r in d.rows)]

    @cached_property
    def original(self):
        """The accepted delivery of its business date that has the same bytes. A loaded one counts first.

        A path may go back to the bytes of an earlier revision. That is a change, and no copy of that revision.
        """
        history, path = self.before, self.delivery.path
        same = [d for d in history.accepted if (d.day, d.content) == (self.delivery.day, self.delivery.content)]
        current = max((d for d in history.loaded if d.path == path), default=None)
        if any(d.path == path and d != current for d in same):
            same = [d for d in same if d == current or (d.path != path and d in history.loaded)]
        return max(same, key=lambda d: (d in history.loaded, history.accepted[d].rank), default=None)

    @property
    def original_is_intact(self):
        """Whether no delivery of its sender that is later, by rank or by acceptance, has replaced any of its rows."""
        loaded = self.before.loaded
        if self.original not in loaded or self.mode != "merge":
            return self.original in loaded
        original, keys = loaded[self.original], {row.id for row in self.original.rows}
        facts = tuple(verdict for verdict in self.before.verdicts if verdict.delivery.sender == self.delivery.sender)
        own = replace(self.before, facts=facts)
        winners = [loaded[d] for row, d in own.table if row.id in keys and d.content != self.original.content]
        return not any(winner.rank > original.rank or winner.position > original.position for winner in winners)

    @property
    def is_already_loaded(self):
        """New bytes under a loaded path are a change first of all, unless `on_change` is `append`."""
        changes_a_path = self.rivals and self.original not in self.rivals and self.before.contract.on_change != "append"
        return self.original_is_intact and not changes_a_path


def has_faults(case):
    rows = case.delivery.rows
    if any(row.id == "x" for row in rows):
        return True
    if case.mode == "merge":  # "If two such rows tie and differ, the file is held."
        return len({(row.id, row.version) for row in rows}) < len(set(rows))
    return case.before.contract.keyed and len({row.id for row in rows}) < len(rows)


def is_duplicate(case):
    """`--force` "also loads a `duplicate`", but only one that has been reported as such."""
    forced = "force" in case.options and case.before.has_been(case.delivery, "duplicate")
    return case.is_already_loaded and not forced and not may_be_another_senders(case)


def repeats_a_key(case):
    return case.after.repeats_a_key


def changes_a_loaded_path(case):
    return case.mode == "append" and case.before.contract.on_change == "hold" and case.rivals


def is_a_second_path(case):
    second = any(rival.day == case.delivery.day and rival.path != case.delivery.path for rival in case.rivals)
    return case.before.contract.on_change == "hold" and second


def shrinks(case):
    """The rows of other writers count only where no delivery is loaded."""
    replaces_table = case.mode == "replace" and not case.before.contract.has_senders
    only_others = replaces_table and not case.before.loaded and case.before.table
    replaced = len(only_others) if only_others else sum(len(delivery.rows) for delivery in case.superseded)
    return (case.superseded or only_others) and (not case.delivery.rows or 2 * len(case.delivery.rows) < replaced)


def doubles_rows(case):
    """The date does not matter, since a copy for the same date comes this far only if it is no duplicate."""
    return case.mode == "append" and case.delivery.rows and any(is_copy(d, case.delivery) for d in case.before.loaded)


def may_be_another_senders(case):
    """A path's file is its newest revision that is loaded, held or in this batch."""
    if not (case.mode in ("append", "merge") and case.delivery.rows and case.is_already_loaded):
        return False
    known = [d for d in case.before.latest if case.before.outcome(d) in ("loaded", "held")]
    files = {d.path: d for d in (*known, *case.batch) if d.sender == case.delivery.sender}.values()
    differ = any(a.day == b.day and a.rows != b.rows for a in files for b in files)
    return differ and is_copy(case.original, case.delivery)


def copies_replaced_rows(case):
    return case.original and not case.original_is_intact


def copies_a_held_or_undone_file(case):
    """An undone file counts until it is accepted again."""
    history = case.before
    copies = [d for d in history.latest if is_copy(d, case.delivery) and d not in history.accepted]
    return any(history.outcome(d) == "held" or history.has_been(d, "undone") for d in copies)


class Rule(NamedTuple):
    condition: Callable
    verdict: str
    lifted_by: tuple = ()  # any of these options

    def applies(self, case):
        return case.options.isdisjoint(self.lifted_by) and self.condition(case)


GUARDS_OF_A_REPLACEMENT = [
    # `on_change: hold`, for "a second path for the loaded business date"
    Rule(is_a_second_path, "held", ("replace", "force")),
    # "Would replace rows, but has none, or under half as many"
    Rule(shrinks, "held", ("force",)),
]
# The first rule that applies gives the verdict. If none does, the delivery is accepted.
RULES = [
    # "A file with a problem"
    Rule(has_faults, "held"),
    # "Bytes that are already loaded for the same business date"
    Rule(is_duplicate, "duplicate"),
    # "A key that the table already has"
    Rule(repeats_a_key, "held"),
    # `on_change: hold`, for "new bytes under a loaded path". "`--force` alone never" loads both.
    Rule(changes_a_loaded_path, "held", ("replace", "keep-both")),
    *GUARDS_OF_A_REPLACEMENT,
    # "In `append`, has the same rows as a loaded file of another business date"
    Rule(doubles_rows, "held", ("force",)),
    # "A copy of a loaded file with rows, once the feed has had different files for one business date"
    Rule(may_be_another_senders, "held", ("force",)),
    # "A copy of an earlier file whose rows a later delivery has replaced". Any release will do, not only `--replace`.
    Rule(copies_replaced_rows, "held", ("release",)),
    # "A copy of a held or undone file"
    Rule(copies_a_held_or_undone_file, "held", ("release",)),
]
