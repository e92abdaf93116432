"""What a recording costs, and whether it stays flat. SOAK sets its length in seconds."""

import json
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import rigs
from rigs import situations

from .table import Table, si
from .tools import BINARY, setting

ROWS = 6
COST_SECONDS = 30
COST_IOPS = 20_000
NEIGHBOUR_SECONDS = 5


@dataclass(frozen=True)
class Usage:
    at: float
    cpu_seconds: float
    private_bytes: int
    descriptors: int


def usage_of(pid: int) -> Usage:
    """Of the recorder and its probes. A child that saves a checkpoint counts for its CPU alone."""
    process = Path(f"/proc/{pid}")
    probes = (process / f"task/{pid}/children").read_text().split()[0]
    family = [process, Path(f"/proc/{probes}")]
    reaped_ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[13:15]))
    running_ns = sum(int((thread / "schedstat").read_text().split()[0])
                     for member in family for thread in (member / "task").iterdir())
    private = sum(int(line.split()[1]) * 1024 for member in family
                  for line in (member / "status").read_text().splitlines()
                  if line.startswith(("RssAnon", "RssShmem")))
    # The recorder opens a file or two for a moment in each sample.
    descriptors = min(sum(len(os.listdir(member / "fd")) for member in family) for _ in range(50))
    return Usage(time.monotonic(), running_ns / 1e9 + reaped_ticks / os.sysconf("SC_CLK_TCK"),
                 private, descriptors)


def cost() -> Table:
    table = Table("What contention costs",
                  ["Mode", "Load", "Its processes", "In the kernel", "Of a core"],
                  f"`contention --pid --prometheus` for {COST_SECONDS} s, beside a victim that "
                  "reads a loop disk at a set rate. The kernel's part is the tracer's estimate.")
    with rigs.disk() as disk, rigs.scratch_directory() as folder, rigs.background(
            *situations.reader(situations.data_file(disk, "data"), 16,
                               f"--rate_iops={COST_IOPS}")) as victim:
        for mode, trace in ("sampled", "off"), ("traced", "on"):
            saved, gauges = folder / f"{mode}.json", folder / f"{mode}.prom"
            with rigs.background(BINARY, "contention", disk.path, "--pid", victim.pid, "--trace",
                                 trace, "--prometheus", gauges, "-o", saved) as recorder:
                rigs.wait_until(saved.exists, "the first checkpoint")
                first = usage_of(recorder.pid)
                time.sleep(COST_SECONDS)
                last = usage_of(recorder.pid)
                recorder.send_signal(signal.SIGINT)
                recorder.wait(20)
            timeline = json.loads(saved.read_text())["timelines"][0]
            own = (last.cpu_seconds - first.cpu_seconds) / (last.at - first.at)
            kernel = timeline.get("tracer_cpu_seconds", 0) / timeline["end_seconds"][-1]
            iops = statistics.mean(timeline["tracks"][0]["ops_per_second"])
            table.add(mode, si(iops, "IOPS"), f"{own:.2%}", f"{kernel:.2%}", f"{own + kernel:.2%}",
                      own_share=own, kernel_share=kernel, iops=iops)
    return table


def run() -> Iterator[Table]:
    yield cost()
    seconds = setting("SOAK", 60)
    table = Table("A long recording",
                  ["After", "Of a core", "Memory", "Descriptors", "Samples", "Saved file"])
    with ExitStack() as built:
        case = built.enter_context(situations.situation("neighbour"))
        saved = built.enter_context(rigs.scratch_directory()) / "soak.json"
        recorder: subprocess.Popen[bytes] = built.enter_context(rigs.background(
            BINARY, "contention", case.disk.path, "--pid", case.victim, "-o", saved))
        rigs.wait_until(saved.exists, "the first checkpoint")
        first = last = usage_of(recorder.pid)
        for row in range(1, ROWS + 1):
            while (left := first.at + row * seconds / ROWS - time.monotonic()) > 0:
                if case.channel:
                    turn = int(time.monotonic() / NEIGHBOUR_SECONDS) % 6
                    case.channel.neighbour(0 if turn else situations.RIVAL_DEPTH)
                time.sleep(min(left, 1))
            now = usage_of(recorder.pid)
            share = (now.cpu_seconds - last.cpu_seconds) / (now.at - last.at)
            samples = len(json.loads(saved.read_text())["timelines"][0]["end_seconds"])
            table.add(f"{now.at - first.at:.0f} s", f"{share:.2%}", si(now.private_bytes, "B"),
                      str(now.descriptors), str(samples), si(saved.stat().st_size, "B"),
                      cpu_share=share, private_bytes=now.private_bytes,
                      descriptors=now.descriptors)
            last = now
    table.method = (
        "`contention --pid -o` on a lab disk, with a neighbour for 5 s in every 30. The figures "
        "cover the recorder and its probes; memory is what they hold privately. It grows until "
        "the timeline has its 600 samples, after 5 minutes, and should then stay flat.")
    yield table
