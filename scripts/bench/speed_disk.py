"""The disk kernel beside fio and fio's t/io_uring, on a cached file and on a real disk.

T_IO_URING is the path of t/io_uring, DIR a directory on the disk (default build/), and WINDOW the
seconds of each run on the disk.
"""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean

import rigs
from rigs.core import MIB, PROJECT, Word

from .cpu_meter import CpuMeter, device_counters
from .paired import Comparison, interleave
from .table import Table, si
from .tools import Document, ioceil, progress, setting, totals

ROUNDS = 5
CACHED_ROUNDS = 7
CACHED_BYTES = 16 * MIB
CACHED_SECONDS = 1
DISK_BYTES = 1024 * MIB
WINDOW_SECONDS = setting("WINDOW", 1)
TRIAL_SECONDS = 0.4
MIXED_READ_PERCENT = 70  # must equal that of ioceil's rand-mixed
CPUS = sorted(os.sched_getaffinity(0))

FIO_RING = ["--ioengine=io_uring", "--fixedbufs", "--registerfiles", "--norandommap"]
# Has malloc ask for transparent huge pages, as ioceil does. They can double a sequential rate.
HUGE_PAGES = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
FIO_PATTERNS = {"seq-write": "write", "seq-read": "read", "rand-read": "randread",
                "rand-write": "randwrite", "rand-mixed": "randrw", "latency": "randread",
                "commit": "write"}

CACHED_METHOD = f"""\
Random buffered reads of a cached {CACHED_BYTES // MIB} MiB file on one core, at depth 128, for
{CACHED_SECONDS} s. The peers register buffers and files, may have huge pages, and use batches of
32. ioceil and fio record every latency; t/io_uring records none. Figures are medians of interleaved
rounds, and ratios are ioceil's over the peer's, with the lowest and highest of any round."""

DIRECT_METHOD = f"""\
Direct I/O on {DISK_BYTES // MIB} MiB, {WINDOW_SECONDS:g} s a run. ioceil searches once and fio gets
the best of several trials; both then keep those parameters for the interleaved rounds. fio reuses
its write buffers, except in the last row, while ioceil always writes unique data. Both have huge
pages, and a final sync inside the clock. CPU is the whole machine's busy time during the load, so
it includes kernel workers and interrupts. A ratio above 1 is in ioceil's favour."""


def fill(file: Path, size: int, *flags: str) -> Path:
    rigs.step("dd", "if=/dev/urandom", f"of={file}", "bs=1M", f"count={size // MIB}", "conv=fsync",
              *flags, timeout=600)
    return file


def fio_queue(depth: int) -> list[str]:
    batch = max(depth // 4, 1)
    return [*FIO_RING, f"--iodepth={depth}", f"--iodepth_batch_submit={batch}",
            f"--iodepth_batch_complete_min={batch}", f"--iodepth_batch_complete_max={batch}"]


def fio_timed(seconds: float) -> list[str]:
    return ["--time_based", f"--runtime={round(seconds * 1000)}ms"]


def cached_ioceil(file: Path, block: int) -> float:
    result = ioceil("disk", file, "--buffered", "--test", "rand-read", "--block", block,
                    "--depth", 128, "--workers", 1, "--cpus", CPUS[-1], "--time", CACHED_SECONDS)
    return float(totals(result)[0]["ops_per_second"])


def cached_fio(file: Path, block: int) -> float:
    job = rigs.peers.fio(file, "--rw=randread", f"--bs={block}", "--invalidate=0", *fio_queue(128),
                         *fio_timed(CACHED_SECONDS), f"--cpus_allowed={CPUS[-1]}",
                         prefix=HUGE_PAGES)
    return float(job["read"]["iops"])


def cached_t_io_uring(file: Path, block: int) -> float:
    # It reports each second but the last.
    output = rigs.step(*HUGE_PAGES, "taskset", "-c", CPUS[-1], os.environ["T_IO_URING"], "-d128",
                       "-s32", "-c32", f"-b{block}", "-p0", "-B1", "-F1", "-O0", "-X1", "-n1",
                       f"-r{CACHED_SECONDS + 1}", file)
    scales = {"": 1, "K": 1e3, "M": 1e6}
    return mean(float(number) * scales[prefix]
                for number, prefix in re.findall(r"^IOPS=([\d.]+)([KM]?),", output, re.M))


def cached_table(directory: Path) -> Table:
    table = Table("A CPU-bound path", ["Block", "Peer", "ioceil IOPS", "Peer's IOPS", "Ratio"],
                  CACHED_METHOD)
    file = fill(directory / "cached", CACHED_BYTES)
    peers: dict[str, Callable[[Path, int], float]] = {"tuned fio": cached_fio}
    if os.environ.get("T_IO_URING"):
        peers["t/io_uring"] = cached_t_io_uring
    else:
        progress("  t/io_uring is skipped: set T_IO_URING to its path")
    for block in (512, 4096):
        sides = [partial(side, file, block) for side in (*peers.values(), cached_ioceil)]
        *theirs, ours = interleave(*sides, rounds=CACHED_ROUNDS)
        for name, rates in zip(peers, theirs):
            iops = Comparison(ours, rates)
            table.add(f"{block} B", name, *iops.cells(si), iops=iops)
    return table


@dataclass(frozen=True)
class Load:
    bytes_per_second: float
    bytes_per_cpu_second: float


def seconds_to_sync(file: Path) -> float:
    with file.open("rb") as opened:
        began = time.monotonic()
        os.fdatasync(opened)
        return time.monotonic() - began


class DirectTest:
    """One test on the real disk, with the parameters that ioceil's search chose."""

    def __init__(self, test: str, file: Path) -> None:
        self.test = test
        self.file = file
        self.counters = device_counters(file.parent)
        searched = self._ioceil()
        self.block: int = searched[0]["block_bytes"]
        self.depth: int = searched[0].get("depth", 1)
        self.workers: int = searched[0].get("workers", 1)

    def _ioceil(self, *options: Word) -> list[Document]:
        target = self.file if FIO_PATTERNS[self.test].endswith("read") else self.file.parent
        shape = ["--commit", "overwrite"] if self.test == "commit" else []
        return totals(ioceil("disk", target, "--test", self.test, "--size", DISK_BYTES,
                             "--time", f"{WINDOW_SECONDS:g}s", *shape, *options))

    def _fio(self, options: Sequence[str], seconds: float) -> float:
        # Like ioceil, seq-write starts in new space; the other tests find their data written.
        file = self.file.with_name("new") if self.test == "seq-write" else self.file
        job = rigs.peers.fio(file, f"--rw={FIO_PATTERNS[self.test]}", f"--size={DISK_BYTES}",
                             "--direct=1", f"--rwmixread={MIXED_READ_PERCENT}",
                             f"--bs={self.block}", *fio_timed(seconds), *options, prefix=HUGE_PAGES)
        elapsed = max(job["read"]["runtime"], job["write"]["runtime"]) / 1000
        # With these queues, fio's own --end_fsync can end without a flush reaching the device.
        if job["write"]["io_bytes"]:
            elapsed += seconds_to_sync(file)
        if file != self.file:
            file.unlink()
        return float((job["read"]["io_bytes"] + job["write"]["io_bytes"]) / elapsed)

    def fio_candidates(self) -> dict[str, list[str]]:
        if self.test in ("latency", "commit"):
            sync = ["--fdatasync=1"] if self.test == "commit" else []
            return {"psync": ["--ioengine=psync", *sync], "io_uring": [*fio_queue(1), *sync]}
        sequential = self.test.startswith("seq")
        shapes = ([(MIB, 8, 1), (MIB, 32, 1), (4 * MIB, 8, 1)] if sequential else
                  [(self.block, 32, 1), (self.block, 128, 1), (self.block, 128, min(len(CPUS), 4))])
        shapes.append((self.block, self.depth, self.workers))
        return {describe(block, depth, jobs): [
            f"--bs={block}", *fio_queue(depth), f"--numjobs={jobs}",
            f"--size={DISK_BYTES // jobs // MIB}M",
            f"--offset_increment={DISK_BYTES // jobs // MIB}M",
        ] for block, depth, jobs in shapes}

    def best_fio(self) -> tuple[str, list[str]]:
        candidates = self.fio_candidates()
        rates = {name: self._fio(options, TRIAL_SECONDS) for name, options in candidates.items()}
        best = max(rates, key=rates.__getitem__)
        return best, candidates[best]

    def ours(self) -> Load:
        fixed: list[Word] = ["--block", self.block, "--workers", self.workers]
        if self.test not in ("latency", "commit"):
            fixed += ["--depth", self.depth]
        with CpuMeter(self.counters) as meter:
            figures = self._ioceil(*fixed)
        began = figures[0]["started_at"]
        ended = began + figures[0]["seconds"] - figures[0]["disk"].get("sync_seconds", 0)
        return Load(combined_rate(figures), meter.bytes_per_cpu_second(began, ended))

    def peer(self, options: Sequence[str]) -> Load:
        with CpuMeter(self.counters) as meter:
            rate = self._fio(options, WINDOW_SECONDS)
        return Load(rate, meter.bytes_per_cpu_second(*meter.last_load(rate, WINDOW_SECONDS)))


def describe(block: int, depth: int, workers: int) -> str:
    return f"{block // 1024} KiB, depth {depth}" + (f" × {workers}" if workers > 1 else "")


def combined_rate(measurements: list[Document]) -> float:
    rates: dict[str, float] = {entry["direction"]: entry["bytes_per_second"]
                               for entry in measurements}
    return rates.get("mixed") or sum(rates.values())


def add_direct_row(table: Table, test: DirectTest, label: str, name: str,
                   options: Sequence[str]) -> None:
    ours, peer = interleave(test.ours, partial(test.peer, options), rounds=ROUNDS)
    rate = Comparison(*([load.bytes_per_second for load in side] for side in (ours, peer)))
    thrift = Comparison(*([load.bytes_per_cpu_second for load in side] for side in (ours, peer)))
    sequential = test.test.startswith("seq")

    def show(size: float, unit: str) -> str:
        return si(size, unit) if sequential else si(size / test.block)

    table.add(label, describe(test.block, test.depth, test.workers), name,
              *rate.cells(partial(show, unit="B/s")), *thrift.cells(partial(show, unit="B")),
              bytes_per_second=rate, bytes_per_cpu_second=thrift)


def direct_table(directory: Path) -> Table:
    table = Table("A real disk", ["Test", "ioceil's choice", "fio's best", "ioceil", "fio", "Ratio",
                                  "ioceil per CPU second", "fio per CPU second", "Ratio"],
                  DIRECT_METHOD + " Figures without a unit count operations.")
    file = fill(directory / "direct", DISK_BYTES, "oflag=direct")
    tuned = {}
    for name in FIO_PATTERNS:
        test = DirectTest(name, file)
        tuned[name] = (test, *test.best_fio())
        add_direct_row(table, test, name, *tuned[name][1:])
    test, shape, options = tuned["seq-write"]
    add_direct_row(table, test, "seq-write, unique data", f"{shape}, `--refill_buffers`",
                   [*options, "--refill_buffers"])
    return table


def run() -> Iterator[Table]:
    with rigs.scratch_directory(PROJECT / (os.environ.get("DIR") or "build")) as directory:
        yield cached_table(directory)
        yield direct_table(directory)
