"""Parses DQDL text into rules. It gives them no meaning."""

from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from lakegate.errors import SettingError


class Keyword(Enum):
    NULL = "NULL"
    EMPTY = "EMPTY"
    WHITESPACES_ONLY = "WHITESPACES_ONLY"


Value = Decimal | str | Keyword


@dataclass(frozen=True)
class Condition:
    operator: str  # a comparison, or between, in or matches, each perhaps after "not "
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Rule:
    text: str
    line: int
    type: str
    parameters: tuple[str, ...] = ()
    condition: Condition | None = None
    threshold: Condition | None = None
    clauses: tuple[str, ...] = ()  # which of `where` and `labels` it has

    def refusal(self, reason: str) -> SettingError:
        return SettingError(f"{self.text}: {reason}", "rules", line=self.line)


@cache
def _parser() -> Lark:
    return Lark.open_from_package(__package__, "dqdl.lark", parser="lalr", propagate_positions=True)


@cache
def parse_rules(ruleset: str) -> list[Rule]:
    try:
        tree = _parser().parse(ruleset)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            found = "the text ends too early"
        else:
            found = (
                f"did not expect '{ruleset[error.pos_in_stream or 0 :].splitlines()[0][:40]}' at column {error.column}"
            )
        message = f'{found}. A ruleset reads Rules = [IsComplete "id", RowCount > 0], with no comma after the last rule'
        raise SettingError(message, "rules", line=max(error.line, 1)) from None
    return [_rule(node, ruleset) for node in tree.children if isinstance(node, Tree)]


def _rule(node: Tree[Any], ruleset: str) -> Rule:
    text = " ".join(line.strip() for line in ruleset[node.meta.start_pos : node.meta.end_pos].splitlines())
    if node.data == "composite":
        return Rule(text, node.meta.line, "and/or")
    children: list[Any] = node.children
    name, parameters, condition, where, labels, threshold = children
    return Rule(
        text=text,
        line=node.meta.line,
        type=str(name),
        parameters=tuple(str(_value(token)) for token in parameters.children),
        condition=condition and _condition(condition),
        threshold=threshold and _condition(threshold.children[0]),
        clauses=tuple(str(clause.data) for clause in (where, labels) if clause),
    )


def _condition(node: Tree[Any]) -> Condition:
    tokens: list[Any] = [token for token in node.children if token is not None]
    words = [token for token in tokens if token.type not in ("NUMBER", "STRING", "KEYWORD")]
    return Condition(" ".join(words), tuple(map(_value, tokens[len(words) :])))


def _value(token: Token) -> Value:
    match token.type:
        case "NUMBER":
            return Decimal(token)
        case "KEYWORD":
            return Keyword(token.upper())
        case "STRING":
            return token[1:-1]
    return str(token)
