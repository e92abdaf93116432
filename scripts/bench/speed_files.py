"""`disk --test files` beside fio, in the directory DIR (default build/)."""

import json
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rigs
from rigs.core import PROJECT

from .paired import Comparison, interleave
from .table import Table, si
from .tools import ioceil, totals

FILE_BYTES = 4096
SECONDS = 1

METHOD = f"""\
Files of 4 KiB in one directory, with one worker on one core. ioceil creates them for {SECONDS} s,
and fio then takes as many. To create one, ioceil writes, syncs, renames and syncs the directory;
fio only writes and syncs. Reads pass the page cache. Deleting ends with one sync of the
directory."""

Rates = dict[str, float]  # files a second, for each phase


def our_files(cpu: int, parent: Path) -> Rates:
    result = ioceil("disk", parent, "--test", "files", "--workers", 1, "--cpus", cpu,
                    "--time", SECONDS)
    return {entry["stage"]: entry["ops_per_second"] for entry in totals(result)}


def fio_seconds(cpu: int, directory: Path, count: int, *options: str) -> float:
    job = json.loads(rigs.step(
        "fio", "--name=files", f"--directory={directory}", f"--nrfiles={count}", "--openfiles=1",
        f"--filesize={FILE_BYTES}", f"--bs={FILE_BYTES}", "--file_service_type=sequential",
        "--fallocate=none", "--invalidate=0", "--fadvise_hint=0", f"--cpus_allowed={cpu}",
        "--output-format=json", *options))["jobs"][0]
    return float(max(job["read"]["runtime"], job["write"]["runtime"]) / 1e3)


def seconds_to_sync(directory: Path) -> float:
    descriptor = os.open(directory, os.O_RDONLY)
    began = time.monotonic()
    os.fsync(descriptor)
    os.close(descriptor)
    return time.monotonic() - began


def fio_files(cpu: int, parent: Path, count: int) -> Rates:
    with rigs.scratch_directory(parent) as directory:
        timed = partial(fio_seconds, cpu, directory, count)
        create = timed("--ioengine=psync", "--rw=write", "--create_on_open=1", "--fsync_on_close=1",
                       "--refill_buffers")
        for file in directory.iterdir():
            with file.open("rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        read = timed("--ioengine=psync", "--rw=read")
        delete = timed("--ioengine=filedelete") + seconds_to_sync(directory)
    return {"create": count / create, "read": count / read, "delete": count / delete}


def run() -> Iterator[Table]:
    rigs.need("fio")
    cpu = max(os.sched_getaffinity(0))
    parent = PROJECT / (os.environ.get("DIR") or "build")
    count = max(round(our_files(cpu, parent)["create"] * SECONDS), 100)
    ours, fio = interleave(partial(our_files, cpu, parent), partial(fio_files, cpu, parent, count),
                           rounds=7)
    table = Table("Small files a second", ["Phase", "Peer", "ioceil", "Peer's rate", "Ratio"],
                  METHOD)
    for phase, name in (("create", "fio `--fsync_on_close`"), ("read", "fio, psync"),
                        ("delete", "fio, filedelete")):
        rates = Comparison(*([each[phase] for each in side] for side in (ours, fio)))
        table.add(phase, name, *rates.cells(si), rates=rates)
    yield table
