"""Makes arithmetic on whole numbers and decimals exact.

DuckDB's `/` gives a double, in which 2.01 / 2 rounds to 1.00 and a sum of cents is a little off. So such arithmetic
becomes a fraction of two 128-bit integers, which is divided only where it is rounded or stored. Where a real double
takes part, DuckDB's own arithmetic is left as it is.
"""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from operator import add, mod, mul, truediv

from lakegate.staging.derived.syntax import (
    Node,
    Syntax,
    arguments_of,
    children_of,
    descendants_of,
    function_of,
    literal_of,
    with_children,
)

SHORT_DIGITS, MAX_DIGITS = 18, 38  # of a decimal in 64 bits, and in 128
GUARD_PLACES = 2  # enough to tell a tie from what lies beside it
_FEW_PLACES = 4  # with more in a column, a quotient may outgrow 128 bits as it is scaled
WHOLE = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
NULL = '"NULL"'  # the type of a bare NULL

_ROUNDINGS = ("round", "round_even", "roundbankers", "trunc", "floor", "ceil", "ceiling")
_CHOICES = ("coalesce", "greatest", "least", "nullif")  # They give one of their arguments, or NULL.
_COMPARISONS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_DISTINCTIONS = {"COMPARE_DISTINCT_FROM": "<>", "COMPARE_NOT_DISTINCT_FROM": "="}
_OPERATORS = {"+": add, "*": mul, "/": truediv, "//": truediv, "%": mod, "mod": mod}
_ONE = "CAST(1 AS HUGEINT)"


class _Inexact(Exception):
    """A real double takes part."""


@dataclass(frozen=True)
class _Quotient:
    """`top / bottom * factor`. Constants and scales are kept in `factor`, where they cancel and cannot overflow."""

    top: str = _ONE
    bottom: str = _ONE
    factor: Fraction = Fraction(1)

    def __mul__(self, other: "_Quotient") -> "_Quotient":
        return _Quotient(_times(self.top, other.top), _times(self.bottom, other.bottom), self.factor * other.factor)

    def __truediv__(self, other: "_Quotient") -> "_Quotient":
        # The remainder is 0 or fails. Without it, a / (b / 0) would be 0.
        bottom = other.bottom if other.bottom == _ONE else f"({other.bottom} + 0 % {other.bottom})"
        return self * _Quotient(bottom, other.top, 1 / other.factor)

    def __neg__(self) -> "_Quotient":
        return replace(self, factor=-self.factor)

    def __add__(self, other: "_Quotient") -> "_Quotient":
        a, b = _with_one_factor([self, other])
        if a.bottom == b.bottom:
            return replace(a, top=f"({a.top} + {b.top})")
        top = f"({_times(a.top, b.bottom)} + {_times(b.top, a.bottom)})"
        return _Quotient(top, _times(a.bottom, b.bottom), a.factor)

    def __mod__(self, other: "_Quotient") -> "_Quotient":
        a, b = _with_one_factor([self, other])
        top = f"({_times(a.top, b.bottom)} % {_times(b.top, a.bottom)})"
        return _Quotient(top, _times(a.bottom, b.bottom), a.factor)

    def as_double(self) -> str:
        top, bottom = _times(self.top, _whole(self.factor.numerator)), _whole(self.factor.denominator)
        return f"({top} / {_times(self.bottom, bottom)})"

    def as_decimal(self, places: int, *, may_be_long: bool = False) -> str:
        """If digits are cut off, the last one is made odd. So it never looks exact, and rounds as the fraction does."""
        if places >= MAX_DIGITS:
            raise _Inexact
        factor = self.factor * 10**places
        top, bottom = _times(self.top, _whole(factor.numerator)), _times(self.bottom, _whole(factor.denominator))
        if bottom != _ONE:
            top = _odd_if_cut(f"sign({top}) * sign({bottom})", f"abs({top} // {bottom})", f"{top} % {bottom}")
            if may_be_long and factor.numerator % 10 == 0:
                fits = f"abs({self.top}) <= {_whole((2**127 - 1) // abs(factor.numerator))}"
                top = f"CASE WHEN {fits} THEN {top} ELSE {_in_steps(self.top, bottom, factor.numerator)} END"
        unit = f"CAST('{10**-places:.0e}' AS DECIMAL({places + 1}, {places}))"
        return f"(CAST({top} AS DECIMAL({MAX_DIGITS}, 0)) * {unit})"


def _odd_if_cut(sign: str, digits: str, remainder: str) -> str:
    return f"{sign} * ({digits} | CAST({remainder} <> 0 AS HUGEINT))"


def _in_steps(top: str, bottom: str, times: int) -> str:
    """`top * times / bottom` by long division, in which no product is more than ten times `bottom`."""
    steps = len(str(times)) - len(str(times).rstrip("0"))
    given = f"[{{'t': {_times(top, _whole(times // 10**steps))}, 'b': {bottom}}}]"
    first = "{'q': abs(x.t // x.b), 'r': abs(x.t % x.b), 'b': abs(x.b), 's': sign(x.t) * sign(x.b)}"
    step = "{'q': y.q * 10 + y.r * 10 // y.b, 'r': y.r * 10 % y.b, 'b': y.b, 's': y.s}"
    divided = f"list_transform({given}, lambda x: list_reduce(range({steps}), lambda y, i: {step}, {first}))"
    return f"list_transform({divided}, lambda z: {_odd_if_cut('z.s', 'z.q', 'z.r')})[1]"


def _name(node: Node) -> str:
    return {"OPERATOR_COALESCE": "coalesce", "OPERATOR_TRY": "try"}.get(node["type"]) or function_of(node)


def _whole(number: int) -> str:
    return f"CAST({number} AS HUGEINT)"


def _times(a: str, b: str) -> str:
    return b if a == _ONE else a if b == _ONE else f"({a} * {b})"


def _with_one_factor(quotients: list[_Quotient]) -> list[_Quotient]:
    factors = [quotient.factor for quotient in quotients]
    common = Fraction(math.gcd(*(f.numerator for f in factors)), math.lcm(*(f.denominator for f in factors)))
    return [_Quotient(_times(q.top, _whole(int(q.factor / common))), q.bottom, common) for q in quotients]


class Exact:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self._may_be_long = any(kind.scale > _FEW_PLACES for kind in syntax.columns.values())

    def as_decimal(self, node: Node, places: int) -> str | None:
        """For an expression that DuckDB would make a double of, though it has none in it."""
        try:
            return self._decimal(node, places) if self._type(node) == "DOUBLE" else None
        except _Inexact:
            return None

    def rewrite(self, node: Node) -> Node:
        """An expression of the same kind of type, in which roundings and comparisons see exact values."""
        if node["class"] in ("LAMBDA", "TYPE"):  # a lambda's parameters have no types that could be asked for
            return node
        try:
            if text := self._rewritten(node):
                return self.syntax.parse(text) | {"alias": node["alias"]}
        except _Inexact:
            pass
        node = with_children(node, self.rewrite)
        if function_of(node) == "*":
            return self._with_room(node)
        is_choice = node["class"] == "CASE" or _name(node) in (*_CHOICES, "if", "list_value")
        return self._with_all_places(node) if is_choice else node

    def _with_room(self, product: Node) -> Node:
        """DuckDB keeps a product of short decimals to 18 digits, so two with six places overflow at a million."""
        if not self._type(product).startswith(f"DECIMAL({SHORT_DIGITS},"):
            return product
        return with_children(product, lambda factor: self._as_wide(factor, SHORT_DIGITS + 1))

    def _with_all_places(self, choice: Node) -> Node:
        """Given a long decimal and one with more places to choose from, DuckDB would round the second."""
        places = max(map(self._scale, children_of(choice)), default=0)
        if not self._type(choice).startswith("DECIMAL") or self._scale(choice) >= places:
            return choice
        return with_children(choice, lambda option: self._as_wide(option, MAX_DIGITS, places))

    def _as_wide(self, node: Node, digits: int, places: int = 0) -> Node:
        if not DECIMAL.fullmatch(self._type(node)):
            return node
        return self.syntax.parse(
            f"CAST({self.syntax.render(node)} AS DECIMAL({digits}, {places or self._scale(node)}))"
        )

    def _scale(self, node: Node) -> int:
        return int(found[2]) if (found := DECIMAL.match(self._type(node))) else 0

    def _rewritten(self, node: Node) -> str | None:
        if node["class"] == "CONJUNCTION":  # in `b <> 0 AND a / b > 1`, DuckDB would divide all the same
            is_and, terms = node["type"] == "CONJUNCTION_AND", list(map(self._text, arguments_of(node)))
            settled = " ".join(f"WHEN {'NOT' if is_and else ''} {term} THEN {not is_and}" for term in terms[:-1])
            return f"CASE {settled} ELSE {(' AND ' if is_and else ' OR ').join(terms)} END"
        if not any(function_of(inner) in ("/", "//") for inner in descendants_of(node)):
            return None
        if function_of(node) in _ROUNDINGS and self._type(node) == "DOUBLE":
            return f"CAST(CAST({self._rounded(node)} AS TEXT) AS DOUBLE)"
        if function_of(node) in ("%", "mod") and self._type(node) == "DOUBLE":
            return self._quotient(node).as_double()
        if function_of(node) == "sign" and (value := self.as_decimal(arguments_of(node)[0], 1)):
            return f"sign({value})"
        if node["class"] == "CAST" and (DECIMAL.fullmatch(target := self._type(node)) or WHOLE.fullmatch(target)):
            value = self.as_decimal(node["child"], self._scale(node) + GUARD_PLACES)
            return value and f"{'TRY_CAST' if node['try_cast'] else 'CAST'}({value} AS {target})"
        is_test = node["type"] in (*_COMPARISONS, *_DISTINCTIONS, "COMPARE_BETWEEN", "COMPARE_IN")
        return self._tested(node) if is_test and "DOUBLE" in map(self._type, children_of(node)) else None

    def _tested(self, node: Node) -> str:
        value, *others = children_of(node)
        if node["type"] == "COMPARE_BETWEEN":
            return f"{self._compared(value, '>=', node['lower'])} AND {self._compared(value, '<=', node['upper'])}"
        if node["type"] == "COMPARE_IN":
            return " OR ".join(self._compared(value, "=", other) for other in others)
        if sign := _DISTINCTIONS.get(node["type"]):
            of_nulls = f"({self._text(value)} IS NULL) {sign} ({self._text(others[0])} IS NULL)"
            return f"coalesce({self._compared(value, sign, others[0])}, {of_nulls})"
        return self._compared(value, _COMPARISONS[node["type"]], others[0])

    def _compared(self, left: Node, sign: str, right: Node) -> str:
        difference = self._quotient(left) + -self._quotient(right)
        return f"{difference.as_decimal(1, may_be_long=self._may_be_long)} {sign} 0"

    def _decimal(self, node: Node, places: int) -> str:
        return self._quotient(node).as_decimal(places, may_be_long=self._may_be_long)

    def _quotient(self, node: Node) -> _Quotient:
        if (digits := literal_of(node, "INTEGER", "NUMERIC")) and re.fullmatch(r"-?[\d.]+", digits):
            return _Quotient(factor=Fraction(digits)) if Fraction(digits) else _Quotient(_whole(0))
        if self._type(node) != "DOUBLE":
            return self._of_exact(self._text(node))
        name, arguments = _name(node), arguments_of(node)
        if name in _ROUNDINGS:
            return self._of_exact(self._rounded(node))
        if node["class"] == "CASE":
            branches = [(self._text(case["when_expr"]), case["then_expr"]) for case in node["case_checks"]]
            return self._chosen([*branches, ("TRUE", node["else_expr"])])
        if name == "if":
            return self._chosen([(self._text(arguments[0]), arguments[1]), ("TRUE", arguments[2])])
        if name == "try":  # an overflow that only the fraction has is a problem, and no null
            return self._chosen([(f"{self._text(node)} IS NOT NULL", arguments[0])])
        if name == "nullif":
            return self._chosen([(f"({self._compared(arguments[0], '=', arguments[1])}) IS NOT TRUE", arguments[0])])
        if name in _CHOICES:
            return self._chosen([(f"{self._text(node)} = {self._text(choice)}", choice) for choice in arguments])
        if name not in (*_OPERATORS, "-", "abs", "@"):
            raise _Inexact
        first, *rest = map(self._quotient, arguments)
        if name in ("abs", "@"):
            bottom = first.bottom if first.bottom == _ONE else f"abs({first.bottom})"
            return _Quotient(f"abs({first.top})", bottom, abs(first.factor))
        if name == "-":
            return first + -rest[0] if rest else -first
        return reduce(_OPERATORS[name], rest, first)

    def _of_exact(self, text: str) -> _Quotient:
        kind = self.syntax.type_of(text)
        if WHOLE.fullmatch(kind) or kind == NULL:
            return _Quotient(f"CAST({text} AS HUGEINT)")
        if not (decimal := DECIMAL.fullmatch(kind)):
            raise _Inexact
        precision, scale = map(int, decimal.groups())
        digits = f"replace(CAST({text} AS TEXT), '.', '')"  # slower, but it cannot overflow
        if precision + scale <= MAX_DIGITS:
            digits = f"CAST({text} AS DECIMAL({MAX_DIGITS}, {scale})) * {10**scale}"
        return _Quotient(f"CAST({digits} AS HUGEINT)", factor=Fraction(1, 10**scale))

    def _rounded(self, node: Node) -> str:
        value, *rest = arguments_of(node)
        places = literal_of(rest[0], "INTEGER") if rest else "0"
        if not re.fullmatch(r"-?\d+", places or "") or len(rest) > 1:
            raise _Inexact
        decimal = self._decimal(value, max(int(places or 0), 0) + GUARD_PLACES)
        return f"{function_of(node)}({decimal}{f', {places}' if rest else ''})"

    def _chosen(self, branches: list[tuple[str, Node]]) -> _Quotient:
        """The value of the first branch whose condition holds."""
        values = _with_one_factor([self._quotient(value) for _, value in branches])

        def case(parts: list[str]) -> str:
            whens = (f"WHEN {condition} THEN {part}" for (condition, _), part in zip(branches, parts, strict=True))
            return f"(CASE {' '.join(whens)} END)"

        bottoms = [value.bottom for value in values]
        bottom = _ONE if set(bottoms) == {_ONE} else case(bottoms)
        return _Quotient(case([value.top for value in values]), bottom, values[0].factor)

    def _text(self, node: Node) -> str:
        return self.syntax.render(self.rewrite(node))

    def _type(self, node: Node) -> str:
        return self.syntax.type_of(self.syntax.render(node))
