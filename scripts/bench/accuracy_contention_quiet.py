"""Whom `contention` blames on a real disk that nobody here disturbs.

DIR is a directory on it (default: build/), and MINUTES the length of the recording. The probes only
read a scratch file of 2 MiB. Run it on a machine that does nothing else.
"""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from rigs.core import PROJECT

from .table import Table
from .tools import ioceil, progress, setting

MODES = {"traced": "on", "sampled": "off"}
LOCAL = ("local-process", "cpu", "memory", "throttle")


def run() -> Iterator[Table]:
    minutes, place = setting("MINUTES", 10), os.environ.get("DIR", PROJECT / "build")
    table = Table("Contention on a quiet disk",
                  ["Mode", "Answer", "Local blame", "Outside", "Unknown"],
                  f"Episodes in {minutes:g} minutes on the machine's own disk, with nothing else "
                  "running. What its provider does meanwhile is not known, so only local blame "
                  "is an error.")
    with ThreadPoolExecutor() as pool:
        runs = {mode: pool.submit(ioceil, "contention", place, "--time", minutes * 60, "--trace",
                                  flag, timeout=minutes * 60 + 60) for mode, flag in MODES.items()}
    for mode, finished in runs.items():
        overall, *episodes = finished.result()["verdicts"]
        for episode in episodes:
            progress(f"  {mode}: {episode['cause']}: {episode['summary']}")
        causes = Counter(episode["cause"] for episode in episodes)
        table.add(mode, overall["cause"], str(sum(causes[cause] for cause in LOCAL)),
                  str(causes["outside"]), str(causes["unknown"]), causes=dict(causes))
    yield table
