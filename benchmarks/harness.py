"""What a workload is made of. Each module in workloads/ has WORKLOADS: names, and functions that set one up.

A name with a slash, such as tenfold/bulk, runs only when it or its group is asked for.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
SCRATCH = ROOT / ".bench"
PROJECT = SCRATCH / "project"  # for workloads with contracts of their own
HOME = SCRATCH / "home"  # emptied before each run

LAKEGATE = ROOT / ".venv/bin/lakegate"
PEER_PYTHON = ROOT / ".venv-peers/bin/python"
PEERS = HERE / "peers"
IN_PROJECT = {"LAKEGATE_PROJECT": str(PROJECT), "LAKEGATE_HOME": str(HOME)}


@dataclass(frozen=True)
class Contender:
    """A workload's first contender is lakegate, and the others are compared with it."""

    name: str
    command: Sequence[str | Path]
    result: Callable[[str], object]  # what the run achieved, from its standard output or the files in HOME
    expected: object
    goal: float | None = None  # how many times faster lakegate should be
    prepare: Callable[[], object] = lambda: None  # not timed
    settings: Mapping[str, str] = field(default_factory=dict)
    rounds: int = 5
    seconds: Callable[[str], float] | None = None  # for a command that reports the time of one part of its run
    memory_mb: int | None = None  # for a command that is compared with this budget, and not with the others


def write(path: str, text: str) -> None:
    (PROJECT / path).parent.mkdir(parents=True, exist_ok=True)
    (PROJECT / path).write_text(text, encoding="utf-8")


def home_after(
    name: str, *commands: Sequence[str | Path], then: Callable[[], None] = lambda: None
) -> Callable[[], object]:
    """Runs the commands once in PROJECT, and returns a function that puts HOME back as they left it."""
    for command in commands:
        subprocess.run(command, env=os.environ | IN_PROJECT, check=True, stdout=subprocess.DEVNULL)
    then()

    def copy(source: str, target: str) -> None:
        (shutil.copy if source.endswith((".db", ".jsonl")) else os.link)(source, target)  # the others never change

    return partial(shutil.copytree, HOME.rename(SCRATCH / name), HOME, copy_function=copy)
