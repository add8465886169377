"""Words a plan of layouts as YAML to paste, with where it goes."""

import re
import sys
from collections.abc import Sequence

import yaml

from lakegate.contract.layouts import Layout
from lakegate.contract.model import Contract
from lakegate.operations.rebuild.layout_plan import Plan
from lakegate.text import visible


def paste_advice(contract: Contract, plan: Plan, cautions: Sequence[str]) -> str:
    """The YAML comes last, after an empty line."""
    existing, new = contract.layouts, plan.new
    lines = [f"  - {_one_line(layout)}" for layout in plan.layouts]
    if not existing:
        where, lines = "add this to the contract", ["layouts:", *lines]
    elif len(plan.layouts) < len(existing) + len(new):  # some could no longer apply
        where, lines = "put this in place of the contract's `layouts`", ["layouts:", *lines]
    elif new.start == len(existing):
        where, lines = "add this at the end of `layouts`", lines[new.start :]
    else:
        above = f"above number {new.start + 1} ({visible(existing[new.start].condition)})"
        where, lines = f"add this to `layouts`, {above}", lines[new.start : new.stop]
    advice = f"If these files were read rightly, and only later ones differ, {where}."
    return "\n".join([advice, *cautions, "", *lines])


class _Dumper(yaml.SafeDumper):
    """Quotes all text but words, so that a sender's header stays one value on one line."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_word = re.fullmatch(r"[^\W\d]\w*", data) and self.resolve(yaml.ScalarNode, data, (True, False)) == _TEXT
        return self.represent_scalar(_TEXT, data, None if is_word else '"')


_TEXT = "tag:yaml.org,2002:str"
_Dumper.add_representer(str, _Dumper.represent_str)


def _one_line(layout: Layout) -> str:
    settings = layout.model_dump(exclude_defaults=True)
    text = yaml.dump(
        settings, Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )
    return visible(text.rstrip("\n"))  # Its escapes are YAML's too, and only quoted text needs any.
