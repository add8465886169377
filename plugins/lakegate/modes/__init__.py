"""A mode says which deliveries compete, which rows a load changes, and what the table should hold.

Nothing outside this package tests a mode's name. A new mode is a subclass of `Mode` in a file of its own, a line in
MODES, and a name in `Contract.mode`.
"""

from lakegate.contract.model import Contract
from lakegate.modes.append import Append
from lakegate.modes.merge.mode import Merge
from lakegate.modes.mode import Mode
from lakegate.modes.replace import Replace
from lakegate.modes.replace_date import ReplaceDate

MODES: dict[str, Mode] = {"append": Append(), "replace": Replace(), "replace_date": ReplaceDate(), "merge": Merge()}


def mode_of(contract: Contract) -> Mode:
    mode = MODES[contract.mode]
    return mode.for_senders() if contract.source.pattern.fields else mode
