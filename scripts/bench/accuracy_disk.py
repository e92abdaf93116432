"""Known disk limits, as ioceil, fio and dd report them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import rigs
from rigs.core import MIB, Word

from .table import Table, percent_error, si
from .tools import Document, ioceil, totals

WINDOW_SECONDS = 4
DD_SECONDS = 2
PEER_FILE_BYTES = 128 * MIB
PLAIN_DD_BYTES = 32 * MIB
TOLERANCE = 0.02
CAUSES = {"cgroup": "throttle", "hidden": "disk"}

METHOD = f"""\
Errors are against the limit. Each row has a new ext4 loop disk. A `cgroup` limit is a rule that
the process can read, and should be named `throttle`; a `hidden` one is a token bucket below the
block device, and should be named `disk`. ioceil searches for its own parameters and measures for
{WINDOW_SECONDS} s. fio (io_uring, direct) measures for {WINDOW_SECONDS} s after a ramp of 1 s,
with a depth and block chosen for the known limit. `dd direct` moves {DD_SECONDS} s worth of data
with `iflag=direct` or `oflag=direct`. `dd plain` has neither flag: it writes
{PLAIN_DD_BYTES // MIB} MiB, or reads them back."""


@dataclass(frozen=True)
class Limit:
    bytes_per_second: float = 0
    iops: float = 0
    # The four rows of a low limit cost little CPU, and run at the same time.
    rows_at_once: int = 4

    @property
    def rate(self) -> float:
        return self.iops or self.bytes_per_second

    @property
    def peer_block(self) -> int:
        if self.iops:
            return 4096
        return MIB if self.bytes_per_second >= 100e6 else 64 * 1024

    def in_own_unit(self, bytes_per_second: float) -> float:
        return bytes_per_second / self.peer_block if self.iops else bytes_per_second

    def show(self, rate: float) -> str:
        return f"{rate:,.0f} IOPS" if self.iops else si(rate, "B/s")


LIMITS = [Limit(5e6), Limit(50e6), Limit(500e6, rows_at_once=1),
          Limit(iops=100), Limit(iops=2000), Limit(iops=20_000, rows_at_once=1)]


class Row:
    """One limit on a disk of its own, in one direction."""

    def __init__(self, built: ExitStack, limit: Limit, kind: str, direction: str) -> None:
        self.limit, self.kind, self.direction = limit, kind, direction
        self.test = f"{'rand' if limit.iops else 'seq'}-{direction}"
        channel = built.enter_context(rigs.channel()) if kind == "hidden" else None
        size = 1024 * MIB
        self.disk = built.enter_context(
            rigs.hidden_disk(channel, size=size) if channel else rigs.disk(size=size))
        self.file = self.disk.path / "peers"
        if limit.bytes_per_second >= 100e6:
            # The image is in memory, and a page's first use can be slower than the limit.
            rigs.step("dd", "if=/dev/zero", f"of={self.file}", "bs=1M", "oflag=direct",
                      f"count={size * 9 // 10 // MIB}")
        rigs.step("dd", "if=/dev/urandom", f"of={self.file}", "bs=1M", "oflag=direct",
                  f"count={PEER_FILE_BYTES // MIB}", "conv=fsync")
        self.prefix = []
        if channel:
            channel.limit(limit.bytes_per_second, limit.iops)
        else:
            group = rigs.throttle(self.disk, limit.bytes_per_second, limit.iops)
            self.prefix = built.enter_context(group).prefix

    def with_ioceil(self) -> Document:
        return totals(ioceil("disk", self.disk.path, "--test", self.test,
                             "--time", WINDOW_SECONDS, prefix=self.prefix))[0]

    def with_fio(self) -> float:
        pattern = ("rand" if self.limit.iops else "") + self.direction
        depth = 32 if self.limit.iops >= 1000 else 4
        job = rigs.peers.fio(self.file, f"--rw={pattern}", f"--bs={self.limit.peer_block}",
                             f"--iodepth={depth}", "--ioengine=io_uring", "--direct=1",
                             "--time_based", "--ramp_time=1", f"--runtime={WINDOW_SECONDS}",
                             prefix=self.prefix)
        return self.limit.in_own_unit(job[self.direction]["bw_bytes"])

    def with_direct_dd(self) -> float:
        block = self.limit.peer_block
        wanted = DD_SECONDS * (self.limit.bytes_per_second or self.limit.iops * block)
        passes = -int(-wanted // PEER_FILE_BYTES)
        flags = ["iflag=direct"] if self.direction == "read" else ["oflag=direct", "conv=notrunc"]
        rates = [self._dd(self.direction, self.file, wanted / passes, flags) for _ in range(passes)]
        return passes / sum(1 / rate for rate in rates)

    def with_plain_dd(self) -> float:
        file = self.disk.path / "plain"
        rates = {way: self._dd(way, file, PLAIN_DD_BYTES) for way in ("write", "read")}
        file.unlink()
        return rates[self.direction]

    def _dd(self, direction: str, file: Path, size: float, flags: Sequence[Word] = ()) -> float:
        source, sink = (file, "/dev/null") if direction == "read" else ("/dev/zero", file)
        block = self.limit.peer_block
        report = rigs.step(*self.prefix, "sh", "-c", 'LC_ALL=C dd "$@" 2>&1', "dd", f"if={source}",
                           f"of={sink}", f"bs={block}", f"count={int(size // block)}", *flags,
                           timeout=120)
        moved, seconds = re.findall(r"(\d+) bytes .* copied, (\S+) s", report)[0]
        return self.limit.in_own_unit(int(moved) / float(seconds))


def measure(rows: list[Row], table: Table) -> None:
    with ThreadPoolExecutor(len(rows)) as pool:
        ours = list(pool.map(Row.with_ioceil, rows))
        peers = [list(pool.map(peer, rows))
                 for peer in (Row.with_fio, Row.with_direct_dd, Row.with_plain_dd)]
    for row, total, fio, direct_dd, plain_dd in zip(rows, ours, *peers):
        limit = row.limit
        rate = total["ops_per_second" if limit.iops else "bytes_per_second"]
        cause = total.get("limit", "unknown")
        is_right = abs(rate / limit.rate - 1) <= TOLERANCE and cause == CAUSES[row.kind]
        table.add(limit.show(limit.rate), row.kind, row.test, limit.show(rate),
                  percent_error(rate, limit.rate), cause, "yes" if is_right else "**no**",
                  percent_error(fio, limit.rate), percent_error(direct_dd, limit.rate),
                  limit.show(plain_dd), limit=limit.rate, ioceil=rate, margin=total.get("margin"),
                  trust=total.get("trust"), fio=fio, direct_dd=direct_dd, plain_dd=plain_dd)


def run() -> Iterator[Table]:
    table = Table("Disk limits", ["Limit", "Kind", "Test", "ioceil", "Error", "Cause", "Right",
                                  "fio", "dd direct", "dd plain"], METHOD)
    cases = list(itertools.product(CAUSES, ("read", "write")))
    for limit in LIMITS:
        for first in range(0, len(cases), limit.rows_at_once):
            with ExitStack() as built:
                batch = cases[first:first + limit.rows_at_once]
                measure([Row(built, limit, *case) for case in batch], table)
    yield table
