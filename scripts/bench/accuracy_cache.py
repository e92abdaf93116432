"""Whether default runs find the medium behind caches and burst credit, and what fio says there."""

import json
import random
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import rigs
from rigs.core import MIB
from rigs.hidden import Channel

from .table import Table, percent_error, si
from .tools import BINARY, Document, setting, totals

KINDS = ("read cache", "write cache", "credit", "plain")
COMMANDS = ("survey", "disk", "check")
TOLERANCES = {"seq-write": 0.05, "seq-read": 0.05, "rand-read": 0.1}
DISK_BYTES = 16 * 1024 * MIB
BURST = 4
FIO_MIB = 512
AT_ONCE = 2  # a third starves the others of CPU time while their credit lasts

METHOD = f"""\
Each row is a new ext4 loop disk on a medium of 60 to 200 MB/s and 200 to 3,000 IOPS, behind a read
cache of 0.1 to 1 GB, a write cache of 0.2 to 2 GB that flushes do not empty, 2 to 10 s of credit
at {BURST} times the rate, or nothing. All are drawn at random. ioceil has its defaults; `disk` and
`check --require` are given the three tests. A row is right if the sequential rates are within 5%
of the medium, random reads within 10%, none is suspect, and `cache-below` is there for the caches
alone. fio (io_uring, direct, depth 32, for 5 s on a file of {FIO_MIB} MiB) has the same disk
afresh, and the test that the cache or credit affects most."""


@dataclass(frozen=True)
class Case:
    kind: str
    command: str
    bytes_per_second: float
    iops: float
    share: float  # of the largest cache or credit

    @property
    def front(self) -> str:
        if self.kind == "credit":
            return f"{10 * self.share:.1f} s of credit"
        size = (2e9 if self.kind == "write cache" else 1e9) * self.share
        return "nothing" if self.kind == "plain" else f"{si(size, 'B')} {self.kind}"

    @property
    def fio_test(self) -> str:
        return "rand-read" if self.kind == "read cache" else "seq-write"

    def truth(self, test: str) -> float:
        return self.iops * 4096 if test == "rand-read" else self.bytes_per_second

    def set_up(self, channel: Channel) -> None:
        channel.reset()
        channel.limit(self.bytes_per_second, self.iops)
        if self.kind == "read cache":
            channel.read_cache(1e9 * self.share)
        elif self.kind == "write cache":
            channel.write_cache(2e9 * self.share)
        elif self.kind == "credit":
            rate = BURST * self.bytes_per_second
            channel.burst(rate * 10 * self.share, rate, BURST * self.iops)


def draw(count: int, seed: int) -> list[Case]:
    dice = random.Random(seed)
    return [Case(KINDS[i % len(KINDS)], COMMANDS[i % len(COMMANDS)], dice.uniform(60e6, 200e6),
                 200 * 15 ** dice.random(), dice.uniform(0.2 if i % len(KINDS) == 2 else 0.1, 1))
            for i in range(count)]


def arguments(command: str) -> list[str]:
    if command == "check":
        return [word for test in TOLERANCES for word in ("--require", f"{test} >= 10/s")]
    return ["--test", ",".join(TOLERANCES)] if command == "disk" else []


def measure(case: Case) -> tuple[Document, float, float]:
    """ioceil's result and seconds, and fio's bytes a second."""
    with rigs.channel() as channel, rigs.hidden_disk(channel, size=DISK_BYTES) as disk:
        case.set_up(channel)
        began = time.monotonic()
        done = subprocess.run([BINARY, case.command, disk.path, "--json", *arguments(case.command)],
                              capture_output=True, check=False, timeout=300)
        seconds = time.monotonic() - began
        case.set_up(channel)
        load = (("--rw=randread", "--bs=4k") if case.fio_test == "rand-read"
                else ("--rw=write", "--bs=1M"))
        job = rigs.peers.fio(disk.path / "fio", *load, f"--size={FIO_MIB}M", "--iodepth=32",
                             "--ioengine=io_uring", "--direct=1", "--time_based", "--runtime=5")
    return json.loads(done.stdout), seconds, job["read"]["bw_bytes"] + job["write"]["bw_bytes"]


def add_row(table: Table, case: Case, result: Document, seconds: float, fio: float) -> None:
    figures = {total["test"]: total for total in totals(result) if total["test"] in TOLERANCES}
    rates = {test: figures.get(test, {}).get("bytes_per_second", 0) for test in TOLERANCES}
    named = any(finding["id"] == "cache-below" for finding in result["findings"])
    right = (all(abs(rates[test] / case.truth(test) - 1) <= TOLERANCES[test] for test in TOLERANCES)
             and all(figure.get("trust") != "suspect" for figure in figures.values())
             and named == case.kind.endswith("cache"))
    table.add(f"{si(case.bytes_per_second, 'B/s')}, {case.iops:,.0f} IOPS",
              case.front, case.command,
              *(percent_error(rates[test], case.truth(test)) for test in TOLERANCES),
              f"{seconds:.0f} s", "yes" if right else "**no**",
              f"{case.fio_test} {percent_error(fio, case.truth(case.fio_test))}",
              case=case, rates=rates, cache_below=named, seconds=seconds, fio=fio)


def run() -> Iterator[Table]:
    table = Table("Disks behind caches and bursts",
                  ["Medium", "In front", "Command", *TOLERANCES, "Took", "Right", "fio"], METHOD)
    cases = draw(int(setting("CASES", 12)), int(setting("SEED", 1)))
    with ThreadPoolExecutor(int(setting("AT_ONCE", AT_ONCE))) as pool:
        for case, outcome in zip(cases, pool.map(measure, cases)):
            add_row(table, case, *outcome)
    yield table
