"""A type of rule: all that the rest of lakegate knows about it, and what its function is given."""

from collections.abc import Callable, Collection, Container
from dataclasses import dataclass
from typing import Literal

from lakegate.quality.dqdl.ruleset import Condition, Rule
from lakegate.quality.model.check import ALL_ROWS, Check, Measure, count, rows_failing, share
from lakegate.quality.model.scope import Field, Refused, Scope, Source

SEVERAL = range(1, 1_000)
NO_CONDITION = (None,)

# Glue's words for a metric that fails its condition. `results.missed` fills them in.
MISSED_VALUE = "Value: {double} does not meet the constraint requirement!"
MISSED_COUNT = "Value: {number:.0f} does not meet the constraint requirement!"


@dataclass(frozen=True, kw_only=True)
class BoundRule(Rule):
    """A leaf, together with what it can see, and shorthands for the measures that most types need."""

    scope: Scope
    filter: str | None  # its `where`, translated

    @property
    def threshold(self) -> Condition:
        """What the share of passing rows must meet."""
        condition = self.tags.get("threshold", ALL_ROWS)
        if condition.calls:
            raise Refused("a threshold cannot be dynamic")
        return condition

    @property
    def blames_rows(self) -> bool:
        """Whether the rows that lower the metric count as failing. Under an upper bound they do not."""
        return not (self.condition and self.condition.operator.startswith("<"))

    def field(self, kinds: Collection[str] = ()) -> Field:
        """The column that the first parameter names."""
        return self.scope.primary.field(self.parameters[0], kinds)

    def measure(self, aggregate: str) -> Measure:
        """Over all the staged rows. The aggregate must apply `filter` itself."""
        return Measure(aggregate, self.scope.rows)

    def count(self, *predicates: str) -> Measure:
        return self.measure(count(self.filter, *predicates))

    def share(self, passes: str) -> Measure:
        return self.measure(share(passes, self.filter))

    def rows_failing(self, passes: str) -> Source:
        return rows_failing(self.scope.rows, passes, self.filter)

    def empty_state(self, analyzer: str, subject: str | None = None, *, has_options: bool = False) -> str:
        """Glue's message for a metric without a value. It shows Deequ's analyzer as Scala prints it."""
        arguments = f"{subject or ','.join(self.parameters)},{self.where and f'Some({self.where})'}"
        options = ",None" if has_options else ""
        return f"Empty state for analyzer {analyzer}({arguments}{options}), all input values were NULL."


@dataclass(frozen=True)
class RuleType:
    compile: Callable[[BoundRule], Check] | None  # None if the built-in evaluator refuses the type

    # What Glue's parser accepts.
    example: str  # what follows the type's name
    parameters: Container[int] = (1,)  # how many it takes
    kinds: tuple[str | None, ...] = ("number",)  # of its condition, with None if it may have no condition
    where: bool = True
    threshold: bool = False

    # What the built-in evaluator accepts.
    tags: tuple[str, ...] = ()  # what may follow `with`, besides threshold
    dynamic: bool = True
    analyzer: bool = True
    instead: str | None = None  # what to use in place of a type that is refused

    # How it is evaluated.
    reads: Literal["rows", "files", "clock", "query"] = "rows"  # a query is SQL in its first parameter
    sees_all_columns: bool = False  # also those that it does not name
    missed: str = MISSED_VALUE
    judges_no_rows: bool = False  # if `where` leaves no rows, it compares 0, and other types pass
    generic_metric: bool = False  # the metric's name does not say what was measured, so history adds the parameters
