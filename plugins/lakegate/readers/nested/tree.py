"""Takes a contract's cells out of one XML or JSON record."""

from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lakegate.contract.record_paths import Step
from lakegate.findings import excerpt
from lakegate.problems import Code
from lakegate.readers.faults import EXTRA, Kind
from lakegate.readers.names import folded, spelling_in

_REPEATED = Kind(
    Code.REPEATED_VALUE,
    "is repeated, but its column holds one value: use pivot, or a path that picks one, such as a[@b='c']",
)
_REPEATED_PIVOT = Kind(Code.REPEATED_PIVOT_VALUE, "repeated pivot value: the record has it more than once")
_UNDECLARED_PIVOT = Kind(Code.UNDECLARED_PIVOT_VALUE, "undeclared pivot value: add it to pivot.values")
_NOT_A_VALUE = Kind(
    Code.NESTED_VALUE, "has elements, keys or a list inside, where one value is expected: lead `from` to the value"
)
_UNREAD_TEXT = Kind(Code.UNREAD_TEXT, "has text of its own, which no column reads: give it a column")

_KEY = "#key"  # stands for a column, where a value only tells repeats apart


@dataclass(slots=True)
class Node:
    """An element, or a key with its value. `text` is None for JSON's null."""

    name: str
    line: int
    text: str | None = ""
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)


class Fault(NamedTuple):
    kind: Kind
    line: int
    value: str | None


@dataclass
class Found:
    """What one record holds."""

    cells: dict[str, str | None] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    emptied: set[str] = field(default_factory=set)  # columns whose parent is there, with nothing in it
    choices: list[str] = field(default_factory=list)  # the values that decided which repeat or path is which
    # Of columns with several paths: each column and the path that it has here, with the line.
    paths: dict[tuple[str, str], int] = field(default_factory=dict)


class _Names(dict[str, "Branch"]):
    """The declared elements, keys or attributes of one parent."""

    @cached_property
    def spelling(self) -> Callable[[str], str | None]:
        """Two spellings that lead to the same columns need not be told apart."""
        leads = zip(folded(tuple(self)), (frozenset(branch.below) for branch in self.values()), strict=True)
        return spelling_in(dict(zip(leads, self, strict=True)).values())

    @cached_property
    def other_spellings(self) -> dict[str, list[str]]:
        """The declared names that lead into the same element, as `Amt/@Ccy` does beside `amt`."""
        by_spelling = defaultdict(list)
        for name, spelling in zip(self, folded(tuple(self)), strict=True):
            by_spelling[spelling].append(name)
        return {
            name: [other for other in names if other != name and self[name].can_share_with(self[other])]
            for names in by_spelling.values()
            for name in names
        }

    def find(self, name: str, local: str, siblings: Container[str]) -> "list[Branch]":
        """A name in another spelling counts, unless the declared one is there too, as `id` is beside `_id`."""
        if not self:
            return []
        declared = name if name in self else self.spelling(local)
        if declared is None or (declared != name and declared in siblings):
            return []
        return [self[declared], *(self[other] for other in self.other_spellings[declared] if other not in siblings)]


@dataclass
class Branch:
    """What the contract reads in and below one element."""

    column: str | None = None
    children: _Names = field(default_factory=_Names)
    attributes: _Names = field(default_factory=_Names)
    repeats: dict[tuple[str, ...], "_Repeats"] = field(default_factory=dict)  # by the path that tells them apart
    below: set[str] = field(default_factory=set)  # the columns in and below it
    pivoted: bool = False
    path: str | None = None  # as `from` has it, if the column has several

    def add(self, column: str, steps: tuple[Step, ...], *, xml: bool, path: str | None = None) -> None:
        branch = self
        for step in steps:
            attribute = xml and step.name.startswith("@")
            names = branch.attributes if attribute else branch.children
            branch = names.setdefault(step.name[1:] if attribute else step.name, Branch())
            branch.below.add(column)
            if step.by:
                if step.by not in branch.repeats:
                    branch.repeats[step.by] = _Repeats(Branch())
                    branch.repeats[step.by].key.add(_KEY, tuple(map(Step, step.by)), xml=xml)
                repeats = branch.repeats[step.by]
                repeats.pivot |= step.pivot
                branch = repeats.cases.setdefault(step.value, Branch())
        if not branch.column:
            branch.column, branch.pivoted = column, any(step.pivot for step in steps)
            branch.path = path

    @cached_property
    def leads_on(self) -> bool:
        """Whether another path of its column goes through it, as in `from: [amount, amount/value]`."""
        return any(self.column in inner.below for inner in (*self.children.values(), *self.attributes.values()))

    def can_share_with(self, other: "Branch") -> bool:
        """One element gives a value to no two columns, and has either a value or children."""
        if any(one.column and (two.column or two.children) for one, two in ((self, other), (other, self))):
            return False
        own, others = (set(folded((*branch.children, *branch.attributes))) for branch in (self, other))
        return own.isdisjoint(others) and not (self.repeats or other.repeats)

    def read(self, node: Node, *, strict: bool) -> Found:
        """With `strict`, an undeclared leaf is a fault."""
        found = Found()
        _visit(node, [self], "", found, strict)
        return found


@dataclass
class _Repeats:
    """The repeats of an element: where their key lies, and what is read in the one that has each key."""

    key: Branch
    cases: dict[str, Branch] = field(default_factory=dict)
    pivot: bool = False


def _below(path: str, child: Node) -> str:
    return f"{path}/{child.name}" if path and child.name else path or child.name


def _visit(node: Node, declared: list[Branch], path: str, found: Found, strict: bool) -> None:
    if not node.children and not (node.text or "").strip() and not any(map(is_data, node.attributes)):
        found.emptied.update(*(branch.below for branch in declared if not branch.column))
        if node.text is None and not any(branch.column for branch in declared):
            return
    # The record itself is declared even if all columns lie outside it.
    branches = _chosen(node, declared, path, found) if path else declared
    if branches is None:
        return
    if not branches:
        if strict:
            _extras(node, path, found)
        return

    has_column = False
    for branch in branches:
        if branch.attributes:
            for name, value in node.attributes.items():
                for attribute in branch.attributes.find(name, local_attribute(name), node.attributes):
                    _keep(attribute, value, node, found)
        if branch.column and branch.path and branch.leads_on:
            text = "" if node.children else (node.text or "").strip()
            found.choices.append(text)
            if not text:  # An empty element goes with either path.
                found.emptied.update(() if node.children else [branch.column])
                continue
        if branch.column and node.children:
            found.cells.setdefault(branch.column, None)
            found.faults.append(Fault(_NOT_A_VALUE.of(branch.column), node.line, None))
            return
        if branch.column:
            _keep(branch, node.text, node, found)
            has_column = True
    if not has_column and node.text and not node.text.isspace():
        in_place_of_children = not node.children and any(branch.children for branch in branches)
        if strict or in_place_of_children:
            found.faults.append(Fault(_UNREAD_TEXT.of(path or node.name), node.line, node.text))

    siblings = {child.name for child in node.children}
    for child in node.children:
        inner = [below for branch in branches for below in branch.children.find(child.name, child.name, siblings)]
        if inner:
            _visit(child, inner, _below(path, child), found, strict)
        elif not child.name:  # a JSON list of values, where keys are expected
            found.faults.append(Fault(_NOT_A_VALUE.of(path), node.line, child.text))
            return
        elif strict:
            _extras(child, _below(path, child), found)


def _chosen(node: Node, declared: list[Branch], path: str, found: Found) -> list[Branch] | None:
    """The branches that apply to this repeat of an element. None if it has a pivot value that no column takes."""
    branches = [branch for branch in declared if branch.column or branch.children or branch.attributes]
    for branch in declared:
        for repeats in branch.repeats.values():
            keys = repeats.key.read(node, strict=False).choices
            key = keys[0].strip() if len(keys) == 1 else ""
            found.choices.append(key)
            if key in repeats.cases:
                branches.append(repeats.cases[key])
                if repeats.key.children:  # so that the element that holds the key is no extra column
                    branches.append(repeats.key)
            elif repeats.pivot:
                found.faults.append(Fault(_UNDECLARED_PIVOT.of(path), node.line, key or None))
                return None
    return branches


def _keep(branch: Branch, text: str | None, node: Node, found: Found) -> None:
    if branch.column == _KEY:
        found.choices.append(text or "")
    elif branch.column and branch.path and (branch.column, branch.path) not in found.paths:
        # A second path is no repeat within the record, but a fault of the whole file.
        found.paths[branch.column, branch.path] = node.line
        found.cells.setdefault(branch.column, text or None)
    elif branch.column in found.cells:
        kind = _REPEATED_PIVOT if branch.pivoted else _REPEATED
        found.faults.append(Fault(kind.of(branch.column), node.line, text))
    elif branch.column:
        found.cells[branch.column] = text or None


def _extras(node: Node, path: str, found: Found) -> None:
    """Each leaf in an undeclared element is an extra column."""
    if not node.children:
        found.faults.append(Fault(EXTRA.of(excerpt(path)), node.line, node.text))
    for child in node.children:
        _extras(child, _below(path, child), found)


def is_data(attribute: str) -> bool:
    """Namespaces and hints for a schema are not data. .NET writes `xsi:nil` as `i:nil`."""
    return not attribute.startswith(("xmlns", "xsi:")) and not attribute.endswith(":nil")


def local_attribute(name: str) -> str:
    return name if name.startswith("xmlns:") else name.rpartition(":")[2]
