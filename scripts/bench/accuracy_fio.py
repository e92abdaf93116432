"""Whether `ioceil fio` and fio give the same figures for the same job."""

import json
import shutil
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import rigs
from rigs.core import need, step

from .table import Table, percent_error, si
from .tools import Document, ioceil, setting

RATE_WITHIN = 0.05
LATENCY_WITHIN = 0.1
AT_ONCE = 3

DIRECT = "ioengine=libaio direct=1 size=32m"
TIMED = f"{DIRECT} time_based runtime={setting('WINDOW', 8):.0f} ramp_time=1"

METHOD = f"""\
Each job runs under fio and then under `ioceil fio`, from the same file and on a loop disk of its
own behind a hidden queue. Latency is fio's median of `lat`, or for a commit that of its syncs. A
figure agrees within {RATE_WITHIN:.0%} in rate and {LATENCY_WITHIN:.0%} in median latency."""


@dataclass
class Case:
    title: str
    job: str  # a job file, with spaces for its line ends
    iops: float = 0
    bytes_per_second: float = 0
    delay: float = 0
    sync_delay: float = 0


CASES = [
    Case("One read at a time", f"[a] {TIMED} rw=randread", delay=0.005),
    Case("Random reads, depth 32", f"[a] {TIMED} rw=randread iodepth=32", iops=400),
    Case("Four writers", f"[a] {TIMED} rw=randwrite iodepth=8 numjobs=4", iops=400),
    Case("Sequential reads", f"[a] {TIMED} rw=read bs=1m iodepth=4", bytes_per_second=20e6),
    Case("Writes that end by size", f"[a] {DIRECT} size=64m rw=write bs=256k iodepth=4 end_fsync=1",
         bytes_per_second=10e6),
    Case("70% reads", f"[a] {TIMED} rw=randrw rwmixread=70 iodepth=16 bs=8k", iops=800),
    Case("A cap on IOPS", f"[a] {TIMED} rw=randread iodepth=4 rate_iops=100", delay=0.005),
    Case("A cap on each side", f"[a] {TIMED} rw=randrw rate=400k,200k", delay=0.004),
    Case("etcd's test", "[a] rw=write ioengine=sync fdatasync=1 size=1m bs=2300", delay=0.002,
         sync_delay=0.005),
    Case("A reader beside a capped writer",
         f"[global] {TIMED} [a] rw=randread iodepth=16 [b] rw=randwrite iodepth=16 rate_iops=100",
         iops=500),
    Case("Write, then read it back",
         f"[global] {DIRECT} filename=data bs=128k iodepth=8 [a] rw=write [b] stonewall rw=read",
         bytes_per_second=8e6),
    Case("Four streams in one file", f"[a] {TIMED} ioengine=psync rw=read bs=64k filename=data "
         "size=8m offset_increment=8m numjobs=4", bytes_per_second=10e6),
    Case("A sync every 8 writes", f"[a] {TIMED} rw=randwrite overwrite=1 iodepth=4 fsync=8",
         delay=0.005, sync_delay=0.005),
    Case("Buffered random reads", "[a] rw=randread size=4m", delay=0.005),
    Case("O_DSYNC writes", f"[a] {TIMED} ioengine=psync rw=write overwrite=1 sync=dsync",
         delay=0.003, sync_delay=0.005),
]

Figures = dict[tuple[str, str], tuple[float, float]]  # IOPS and median ns, by job and direction


def figures_of_fio(output: Document, commits: bool) -> Figures:
    figures = {}
    for name in dict.fromkeys(job["jobname"] for job in output["jobs"]):
        clones = [job for job in output["jobs"] if job["jobname"] == name]
        for side in ("read", "write"):
            if clones[0][side]["total_ios"]:
                medians = [job["sync" if commits else side]["lat_ns"]["percentile"]["50.000000"]
                           for job in clones]
                figures[name, side] = (sum(job[side]["iops"] for job in clones),
                                       statistics.median(medians))
    return figures


def run_both(case: Case) -> tuple[Figures, Figures]:
    with ExitStack() as built:
        channel = built.enter_context(rigs.channel())
        disk = Path(built.enter_context(rigs.hidden_disk(channel)).path)
        (disk / "job").write_text("\n".join(case.job.split()))
        (disk / "fio").mkdir()
        channel.limit(case.bytes_per_second, case.iops)
        channel.delay(case.delay, case.sync_delay)
        built.callback(channel.reset)
        text = step("fio", f"--directory={disk}/fio", "--output-format=json",
                    "--lat_percentiles=1", disk / "job", timeout=200)
        shutil.rmtree(disk / "fio")
        step("sync", "--file-system", disk)
        ours = ioceil("fio", f"--directory={disk}", disk / "job", timeout=200)["measurements"]
    return (figures_of_fio(json.loads(text[text.index("{"):]), ours[0]["test"] == "commit"),
            {(own["name"], own["direction"]): (own["ops_per_second"], own["latency_ns"]["p50"])
             for own in ours})


def run() -> Iterator[Table]:
    need("fio")
    table = Table("fio jobs", ["Job", "Figure", "fio, IOPS", "ioceil", "fio, median", "ioceil",
                               "Agrees"], METHOD)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for case, (theirs, ours) in zip(CASES, pool.map(run_both, CASES)):
            for (name, side), (rate, median) in theirs.items():
                own_rate, own_median = ours[name, side]
                agrees = (abs(own_rate / rate - 1) <= RATE_WITHIN
                          and abs(own_median / median - 1) <= LATENCY_WITHIN)
                table.add(case.title, f"{side}s", si(rate), percent_error(own_rate, rate),
                          f"{median / 1e6:.3g} ms", percent_error(own_median, median),
                          "yes" if agrees else "**no**", fio=[rate, median],
                          ioceil=[own_rate, own_median], agrees=agrees)
    yield table
