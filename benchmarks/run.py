"""Times lakegate beside its peers: whole processes, in turns, each from the same start. Every result is verified.

Usage: run.py [WORKLOAD...]
"""

import importlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from statistics import median

from harness import HERE, HOME, ROOT, SCRATCH, Contender

SETTINGS = {
    "LAKEGATE_PROJECT": str(ROOT),
    "LAKEGATE_HOME": str(HOME),
    "LAKEGATE_ENV": "local",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DLT_DATA_DIR": str(HOME / "dlt"),
}


def workloads() -> dict[str, Callable[[], list[Contender]]]:
    modules = (importlib.import_module(f"workloads.{path.stem}") for path in sorted(HERE.glob("workloads/[!_]*.py")))
    return {name: set_up for module in modules for name, set_up in module.WORKLOADS.items()}


def measure(contender: Contender) -> tuple[float, float]:
    shutil.rmtree(HOME, ignore_errors=True)
    contender.prepare()
    os.sync()  # so that no one pays for the writes of the run before
    command = [sys.executable, HERE / "measure.py", *contender.command]
    printed = subprocess.check_output(command, env={**os.environ, **SETTINGS, **contender.settings}, text=True)
    output, _, figures = printed.rstrip().rpartition("\n")
    if (result := contender.result(output)) != contender.expected:
        sys.exit(f"{contender.name} gave {result}, not {contender.expected}")
    seconds, megabytes = map(float, figures.split())
    return contender.seconds(output) if contender.seconds else seconds, megabytes


def compare(workload: str, contenders: list[Contender]) -> None:
    runs: list[list[tuple[float, float]]] = [[] for _ in contenders]
    for turn in range(max(contender.rounds for contender in contenders)):
        for contender, results in zip(contenders, runs, strict=True):
            if turn < contender.rounds:
                results.append(measure(contender))
    ours = median(seconds for seconds, _ in runs[0])
    for contender, results in zip(contenders, runs, strict=True):
        seconds, megabytes = zip(*results, strict=True)
        cells = [
            workload,
            contender.name,
            f"{median(seconds):.2f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            str(len(seconds)),
            _peak(max(megabytes), contender.memory_mb),
            "" if contender is contenders[0] or contender.memory_mb else f"{median(seconds) / ours:.2f}x",
            f"{contender.goal:g}x" if contender.goal else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def _peak(megabytes: float, budget: int | None) -> str:
    if budget is None:
        return f"{megabytes:.0f}"
    return f"{megabytes:.0f} of {budget}" if megabytes <= budget else f"**{megabytes:.0f}, over {budget}**"


def main() -> None:
    known = workloads()
    asked = set(sys.argv[1:])
    if not asked <= {*known, *(name.partition("/")[0] for name in known)}:
        sys.exit(f"The workloads are {', '.join(known)}")
    chosen = [name for name in known if ({name, name.partition("/")[0]} & asked if asked else "/" not in name)]
    print(f"On {os.cpu_count()} cores\n")
    print("| Workload | Loader | Median seconds | Range | Runs | Peak MB | lakegate's lead | Goal |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for workload in chosen:
        SCRATCH.mkdir(exist_ok=True)
        try:
            compare(workload, known[workload]())
        finally:
            shutil.rmtree(SCRATCH, ignore_errors=True)


if __name__ == "__main__":
    main()
