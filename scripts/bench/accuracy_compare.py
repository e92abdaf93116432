"""Whether `compare` catches a loss of 10%, and keeps quiet when nothing changed."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import rigs

from .table import Table
from .tools import BINARY, Document, ioceil

TRIALS = 5
# A cgroup releases I/O in bursts, which over 2 s can give error bars as wide as the loss.
WINDOW_SECONDS = 5
LOSS = 0.1
BYTES_PER_SECOND = 20e6
IOPS = 1000

METHOD = f"""\
Each trial is three runs of `ioceil disk --time {WINDOW_SECONDS}`, which search for their own
parameters: one at the limit, a second at the limit, and one at {1 - LOSS:.0%} of it. The first is
compared with each of the others, one file on a side, at the default tolerance. A loss is caught
when the exit status is 1. An unchanged pair is flagged when it is called anything but `within
noise`, even if it is within the tolerance. The limits are {BYTES_PER_SECOND / 1e6:.0f} MB/s and
{IOPS:,} IOPS, and the four rows run at the same time, each on its own loop disk."""


@dataclass
class Trial:
    unchanged: Document
    lost: Document
    caught: bool


class Row:
    """One test against one kind of limit."""

    def __init__(self, built: ExitStack, kind: str, test: str) -> None:
        self.kind, self.test = kind, test
        self.channel = built.enter_context(rigs.channel()) if kind == "hidden" else None
        self.disk = built.enter_context(
            rigs.hidden_disk(self.channel) if self.channel else rigs.disk())
        self.group = built.enter_context(rigs.throttle(self.disk))
        self.folder = Path(built.enter_context(tempfile.TemporaryDirectory()))

    def measure(self, name: str, share: float) -> Path:
        random = self.test.startswith("rand")
        limits = (0, IOPS * share) if random else (BYTES_PER_SECOND * share, 0)
        if self.channel:
            self.channel.limit(*limits)
        else:
            self.group.limit(self.disk, *limits)
        ioceil("disk", self.disk.path, "--test", self.test, "--time", WINDOW_SECONDS, "--size",
               "64M", "-o", self.folder / name, prefix=self.group.prefix)
        return self.folder / name

    def trial(self) -> Trial:
        old = self.measure("old", 1)
        _, unchanged = compare(old, self.measure("same", 1))
        status, lost = compare(old, self.measure("slower", 1 - LOSS))
        return Trial(unchanged, lost, status == 1)


def compare(old: Path, new: Path) -> tuple[int, Document]:
    done = subprocess.run([BINARY, "compare", "--json", old, new], capture_output=True, check=False)
    [change] = json.loads(done.stdout)["comparison"]["changes"]
    return done.returncode, change


def extent(changes: list[Document]) -> str:
    shares = [change["change"] for change in changes]
    return f"{min(shares):+.1%} to {max(shares):+.1%}"


def intervals(changes: list[Document]) -> list[list[float]]:
    return [[change["low"], change["change"], change["high"]] for change in changes]


def add_row(table: Table, kind: str, test: str, trials: list[Trial]) -> None:
    caught = sum(trial.caught for trial in trials)
    flagged = sum(trial.unchanged["outcome"] != "within-noise" for trial in trials)
    lost, unchanged = [trial.lost for trial in trials], [trial.unchanged for trial in trials]
    table.add(kind, test, f"{caught} of {len(trials)}", extent(lost), f"{flagged} of {len(trials)}",
              extent(unchanged), caught=caught, flagged=flagged,
              lost=intervals(lost), unchanged=intervals(unchanged))


def run() -> Iterator[Table]:
    table = Table("Comparisons", ["Limit", "Test", "10% losses caught", "Measured loss",
                                  "Unchanged pairs flagged", "Measured change"], METHOD)
    with ExitStack() as built:
        rows = [Row(built, kind, test) for kind in ("cgroup", "hidden")
                for test in ("seq-write", "rand-read")]
        with ThreadPoolExecutor(len(rows)) as pool:
            outcomes = list(pool.map(lambda row: [row.trial() for _ in range(TRIALS)], rows))
    for row, trials in zip(rows, outcomes):
        add_row(table, row.kind, row.test, trials)
    add_row(table, "**all**", "", [trial for trials in outcomes for trial in trials])
    yield table
