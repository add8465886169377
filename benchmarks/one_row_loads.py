"""Loads one row at a time, each in a process of its own, and prints how many ended with each status.

Usage: one_row_loads.py COUNT. Several homes are loaded at once, since a busy machine brings out faults at exit.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import HOME, IN_PROJECT, LAKEGATE, write

HOMES = 4


def statuses(first: int) -> Counter[int]:
    (home := HOME / str(first)).mkdir(parents=True)
    settings, found = os.environ | IN_PROJECT | {"LAKEGATE_HOME": str(home)}, Counter[int]()
    for number in range(first, int(sys.argv[1]), HOMES):
        (file := home / f"{number}.csv").write_text(f"id\n{number}\n")
        found[subprocess.run([LAKEGATE, "load", "rows", file], env=settings, stdout=subprocess.DEVNULL).returncode] += 1
    return found


write("include/feeds/rows.yaml", "table: bench.rows\nsource:\n  path: rows/*.csv\ncolumns:\n  id: long\nkey: [id]\n")
with ThreadPoolExecutor(HOMES) as pool:
    print(json.dumps(sum(pool.map(statuses, range(HOMES)), Counter[int]())))
