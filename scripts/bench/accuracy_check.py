"""Whether `ioceil check` decides rightly near a threshold, and how long it takes."""

import time
from collections.abc import Iterator

import rigs
from rigs.core import Word, step

from . import Table, si
from .tools import BINARY, Document, ioceil

LIMITS = [("seq-write", "B/s", 8e6), ("seq-write", "B/s", 119e6), ("seq-read", "B/s", 40e6),
          ("rand-read", "IOPS", 3000), ("rand-write", "IOPS", 500)]


def decide(test: str, unit: str, limit: float) -> list[Document]:
    """Holds one throttled disk against its own rating, and against 10% less and 10% more."""
    arguments: list[Word] = []
    for threshold in (limit / 1.1, limit, limit / 0.9):
        arguments += ["--require", f"{test} >= {threshold:.0f} {unit}"]
    rates = (0, limit) if unit == "IOPS" else (limit, 0)
    with rigs.disk() as disk, rigs.throttle(disk, *rates) as group:
        tolerant = ["sh", "-c", '"$@" || true', "sh"]
        result = ioceil("check", disk.path, *arguments, prefix=[*tolerant, *group.prefix])
    requirements: list[Document] = result["checklists"][0]["requirements"]
    return requirements


def run() -> Iterator[Table]:
    table = Table("check near a threshold",
                  ["Test", "Throttle", "Measured", "10% over", "At its rating", "10% under"],
                  "A cgroup throttle on a loop device. The right outcomes are pass, pass and fail.")
    for test, unit, limit in LIMITS:
        over, rated, under = decide(test, unit, limit)
        table.add(test, *(si(rate, unit).replace(" kIOPS", "k IOPS")
                          for rate in (limit, over["value"])),
                  over["outcome"], rated["outcome"], under["outcome"],
                  value=over["value"])
    yield table

    table = Table("How long check takes", ["Disk", "Default", "--time 300ms"], "With no profile.")
    for limit in (0, 8e6, 1e6):
        seconds = []
        with rigs.disk() as disk, rigs.throttle(disk, limit) as group:
            for words in ("", "--time 300ms"):
                start = time.monotonic()
                step(*group.prefix, BINARY, "check", disk.path, *words.split())
                seconds.append(time.monotonic() - start)
        table.add(si(limit, "B/s") if limit else "unthrottled",
                  *(f"{each:.1f} s" for each in seconds), seconds=seconds)
    yield table
