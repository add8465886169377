"""Does random things to a real feed and to the model. After each step it compares them, and checks the promises."""

import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from tests.support.histories.model import Contract, History
from tests.support.lake import Sandbox
from tests.support.other_engines import compact, expire_old_snapshots, insert

MODES = ["append", "replace", "replace_date", "merge"]

ROW = st.tuples(st.sampled_from([*range(1, 9)] * 3 + ["x"]), st.integers(1, 3), st.sampled_from("abc"))
ROWS = st.one_of(*[st.lists(ROW, min_size=2, max_size=3, unique_by=lambda row: row[0])] * 3, st.lists(ROW, max_size=5))
PATH = st.tuples(st.sampled_from("pq"), st.integers(1, 3))
PICK = st.integers(0, 50)
NOW = st.sampled_from([True, True, False])  # else the file waits, and is part of a later batch


class Deliveries(RuleBasedStateMachine):
    def __init__(self, mode, seen):
        super().__init__()
        self.mode, self.seen = mode, seen
        self.lake = Sandbox(Path(tempfile.mkdtemp()).resolve())
        self.settings = mock.patch.dict(os.environ, LAKEGATE_PROJECT=str(self.lake.root))
        self.settings.start()
        self.waiting = {}
        self.listed = {}  # what `lakegate files` says of each path and revision
        self.releases = Counter()
        self.tables = {}  # the rows that each set of loaded deliveries has given
        self.before = None  # the loaded deliveries and the rows after the last step

    def teardown(self):
        try:
            if self.listed:
                verified = self.lake.run("verify", "items")
                assert verified.status == 0, verified.out
        finally:
            self.settings.stop()
            shutil.rmtree(self.lake.root)

    @initialize(
        on_change=st.sampled_from(["hold", "replace", "append"]), keyed=st.booleans(), split=st.booleans(), rows=ROWS
    )
    def contract(self, on_change, keyed, split, rows):
        on_change = "replace" if on_change == "append" and self.mode != "append" else on_change
        self.keyed = keyed or self.mode == "merge"
        self.model = History(Contract(self.mode, on_change, self.keyed))
        self.split = split
        self._write_contract()
        self.land(("p", 2), rows, True)

    def _write_contract(self):
        self.lake.contract(f"""
            table: test.items
            {self._reading()}
            mode: {self.mode}
            on_change: {self.model.contract.on_change}
            key: {"[id]" if self.keyed else "[]"}
            order_by: {"[version]" if self.mode == "merge" else "[]"}
            partition_by: {"[name]" if self.split else "[]"}
        """)

    def _reading(self):
        return """source: {path: "items/*_{date:%Y%m%d}.csv"}
            columns: {id: int, version: int, name: string}"""

    def _written(self, path):
        """The file's folder, its sender and its style."""
        return "items", "", 0

    @rule(path=PATH, rows=ROWS, now=NOW)
    def land(self, path, rows, now):
        folder, sender, style = self._written(path)
        name = f"{folder}/{path[0]}_2024010{path[1]}.csv"
        lines = (f"{version},{id_},{text}\n" if style else f"{id_},{version},{text}\n" for id_, version, text in rows)
        file = self.lake.land(name, "id,version,name\n" + "".join(lines))
        self.waiting[name] = (path[1], file.stat().st_mtime, tuple(rows), sender, style)
        if now:
            result = self.lake.load()
            assert result.status in (0, 3), result.err
            self.model = self.model.load(self.waiting)
            self.waiting = {}

    @rule(pick=PICK, rows=ROWS, now=NOW)
    def correct(self, pick, rows, now):
        self.land(self._path_of(self._pick(pick)), rows, now)

    @rule(pick=PICK, now=NOW)
    def resend_or_revert(self, pick, now):
        self.land(self._path_of(self._pick(pick)), self._pick(pick).rows, now)

    @rule(pick=PICK, name=st.sampled_from("pqr"), same_day=NOW, now=NOW)
    def rename(self, pick, name, same_day, now):
        file = self._pick(pick)
        self.land((name, file.day if same_day else file.day % 3 + 1, *self._path_of(file)[2:]), file.rows, now)

    @precondition(lambda self: any(map(self._is_releasable, self.model.latest)))
    @rule(pick=PICK, swap=st.booleans(), both=st.booleans(), force=st.booleans())
    def release(self, pick, swap, both, force):
        file = self._pick(pick, self._is_releasable)
        chosen = {
            "replace": swap,
            "keep-both": both and self.mode == "append" and not swap,
            "force": force or self.model.outcome(file) == "duplicate",
        }
        options = [option for option in chosen if chosen[option]]
        reason = ["--reason", "testing"] if chosen["force"] else []
        result = self.lake.run("release", "items", self._id(file), *(f"--{option}" for option in options), *reason)
        self.model = self.model.release(file, options)
        assert result.status == (3 if self.model.outcome(file) == "held" else 0), result.err
        self.releases[file.path, file.revision] += result.status == 0
        self.seen[f"release: {self.model.outcome(file)}"] += 1

    @precondition(lambda self: self.model.accepted)
    @rule(pick=PICK, only_loaded=NOW)
    def undo(self, pick, only_loaded):
        def is_wanted(file):
            if only_loaded:
                return file in self.model.loaded
            return file in self.model.accepted or self.model.outcome(file) == "held"

        file = self._pick(pick, is_wanted)
        result = self.lake.run("undo", "items", self._id(file))
        after = self.model.undo(file)
        assert result.status == (0 if after else 2), result.err
        self.model = after or self.model
        self.seen["undo"] += 1

    @rule(id_=st.integers(1, 9))
    def foreign_insert(self, id_):
        taken = {row.id for row, _ in self.model.table} | {earlier.row.id for earlier in self.model.inserts}
        if id_ not in taken:
            insert(self.lake.table(), {"id": id_, "version": 0, "name": "other"})
            self.model = self.model.insert((id_, 0, "other"))
            self.before = None

    @rule(chore=st.sampled_from(["compact", "expire", "both", "maintain", "rebuild", "rebuild a day"]))
    def upkeep(self, chore):
        if chore in ("compact", "both"):
            compact(self.lake.table())
        if chore in ("expire", "both"):
            expire_old_snapshots(self.lake.table())
        commands = {
            "maintain": ["maintain", "items", "--keep-days", "0"],
            "rebuild": ["rebuild", "items"],
            "rebuild a day": ["rebuild", "items", "--from", "2024-01-02", "--to", "2024-01-02"],
        }
        if chore in commands:
            result = self.lake.run(*commands[chore])
            assert result.status == 0, result.out + result.err

    @invariant()
    def agrees_with_the_model(self):
        self.listed = {(d["path"], d["revision"]): d for d in self.lake.files().deliveries}
        outcomes = {name: delivery["outcome"] for name, delivery in self.listed.items()}
        table = self.lake.table().scan(selected_fields=("id", "version", "name", "delivery_id")).to_arrow()
        rows = Counter((row["id"], row["version"], row["name"], row["delivery_id"]) for row in table.to_pylist())
        self._check_promises(outcomes, rows)
        assert outcomes == {(file.path, file.revision): self.model.outcome(file) for file in self.model.latest}
        assert rows == Counter((*row, file and self._id(file)) for row, file in self.model.table)
        self.seen.update(set(outcomes.values()))

    def _check_promises(self, outcomes, rows):
        """These ask nothing of the model, so they also hold where it is as wrong as lakegate."""
        if self.keyed:
            assert len({row[0] for row in rows}) == rows.total(), "a key is in the table twice"
        # A release may change a rank, so the delivery then counts as another.
        loaded = frozenset((name, self.releases[name]) for name in outcomes if outcomes[name] == "loaded")
        if self.before and self.before[0] == loaded:
            assert rows == self.before[1], "a held file, a refusal or upkeep changed the table"
        self.before = loaded, rows
        delivered = Counter(row for row in rows.elements() if row[-1])
        assert delivered == self.tables.setdefault(loaded, delivered), "an undo differs from never having come"

    def _is_releasable(self, file):
        return self.model.outcome(file) in ("held", "undone", "duplicate")

    def _pick(self, number, wanted=lambda file: True):
        files = list(filter(wanted, reversed(self.model.latest))) or list(self.model.accepted)
        return files[number % len(files)]

    def _path_of(self, file):
        return Path(file.path).name[0], file.day

    def _id(self, file):
        return self.listed[file.path, file.revision]["id"]


class SendersDeliveries(Deliveries):
    """Two stores, whose way of writing changes. One style swaps id and version, so a wrong layout would still pass."""

    def __init__(self, mode, seen):
        super().__init__(mode, seen)
        self.style = 0  # of the dates that a store has yet to send
        self.styles = {}  # by store and date

    @invariant()
    def gains_the_field(self):
        """After a few steps. In `replace` after the first, since the model has one rule for other writers' rows."""
        if len(self.model.commits) == (1 if self.mode == "replace" else 3):
            self.model = self.model.with_senders()
            self._write_contract()

    @precondition(lambda self: self.model.contract.has_senders)
    @rule(path=PATH, rows=ROWS, now=NOW)
    def land_for_the_other_store(self, path, rows, now):
        self.land((*path, "b"), rows, now)

    @precondition(lambda self: self.model.contract.has_senders)
    @rule(pick=PICK, now=NOW)
    def both_stores_send_the_same(self, pick, now):
        file = self._pick(pick)
        self.land((*self._path_of(file)[:2], "b" if file.sender == "a" else "a"), file.rows, now)

    @rule()
    def change_the_layout(self):
        self.style = 1 - self.style
        self._write_contract()
        self.seen["layout"] += 1

    def _reading(self):
        has_field = self.model.contract.has_senders
        layouts = [
            f"{{until: 2024-01-0{day}, {f'for: {{store: {store}}},' if has_field else ''} "
            f"columns: {_columns(self.styles.get((store, day), self.style))}}}"
            for store in ("ab" if has_field else "a")
            for day in (1, 2, 3)
            if any(self.styles.get((store, later), self.style) != self.style for later in range(day, 4))
        ]
        return f"""source: {{path: "items/{"{store}" if has_field else "a"}/*_{{date:%Y%m%d}}.csv"}}
            columns: {_columns(self.style)}
            layouts: [{", ".join(layouts)}]"""

    def _written(self, path):
        store = path[2] if len(path) > 2 else "a"
        return f"items/{store}", store, self.styles.setdefault((store, path[1]), self.style)

    def _path_of(self, file):
        return *super()._path_of(file), file.sender


def _columns(style):
    id_, version = ("version", "id") if style else ("id", "version")
    return f"{{id: {{type: int, from: {id_}}}, version: {{type: int, from: {version}}}, name: {{type: string}}}}"


def explore(mode, examples, steps, machine=Deliveries):
    """Returns how often each outcome was seen."""
    seen = Counter()
    # Shrinking would take minutes. The steps of a failure are printed all the same.
    chosen = settings(max_examples=examples, stateful_step_count=steps, phases=[Phase.generate])
    run_machine(lambda: machine(mode, seen), settings=chosen)
    return seen
