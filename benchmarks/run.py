"""Times lakegate beside its peers: whole processes, in turns, each from an empty table. Every result is verified.

Usage: run.py [WORKLOAD...]
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

from orders import table_totals, write_orders

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
SCRATCH = ROOT / ".bench"
HOME = SCRATCH / "home"

WORKLOADS = {"everyday": 10_000, "bulk": 5_000_000}
ROUNDS = 5

SETTINGS = {
    "LAKEGATE_PROJECT": str(ROOT),
    "LAKEGATE_HOME": str(HOME),
    "LAKEGATE_ENV": "local",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DLT_DATA_DIR": str(HOME / "dlt"),
}


def commands(file: Path) -> dict[str, list[str | Path]]:
    return {
        "lakegate": [ROOT / ".venv/bin/lakegate", "load", "orders", file],
        "dlt": [ROOT / ".venv-peers/bin/python", HERE / "peers/with_dlt.py", file, HOME],
    }


def measure(name: str, command: list[str | Path], expected: Any) -> tuple[float, float]:
    shutil.rmtree(HOME, ignore_errors=True)
    os.sync()  # so that no one pays for the writes of the run before
    output = subprocess.check_output([sys.executable, HERE / "measure.py", *command], env=os.environ | SETTINGS)
    if (totals := table_totals(HOME)) != expected:
        sys.exit(f"{name} loaded {totals}, not {expected}")
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def main() -> None:
    chosen = sys.argv[1:] or list(WORKLOADS)
    if not set(chosen) <= set(WORKLOADS):
        sys.exit(f"The workloads are {', '.join(WORKLOADS)}")
    SCRATCH.mkdir(exist_ok=True)
    print(f"Medians of {ROUNDS} runs on {os.cpu_count()} cores\n")
    print("| Workload | Loader | Seconds | Range | Peak MB | lakegate's lead |\n|---|---|--:|--:|--:|--:|")
    try:
        for workload in chosen:
            file = SCRATCH / f"{workload}.csv"
            expected = write_orders(file, WORKLOADS[workload])
            loaders = commands(file)
            rounds = [{name: measure(name, c, expected) for name, c in loaders.items()} for _ in range(ROUNDS + 1)]
            counted = rounds[1:]  # the first one warms the caches
            ours = median(results["lakegate"][0] for results in counted)
            for name in loaders:
                seconds, megabytes = zip(*(results[name] for results in counted), strict=True)
                lead = "" if name == "lakegate" else f"{median(seconds) / ours:.2f}x"
                spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
                print(f"| {workload} | {name} | {median(seconds):.2f} | {spread} | {max(megabytes):.0f} | {lead} |")
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)


if __name__ == "__main__":
    main()
