"""Uploads beside wrk, and small objects beside fio, with one core for each side."""

import ctypes
import json
import os
import re
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rigs
from rigs.core import MIB, PROJECT
from rigs.nginx import webdav

from .paired import compare
from .table import Table, si
from .tools import Document, ioceil, progress, totals

CONNECTIONS = 16
SECONDS = 2
WORKERS = 4
FILES = 4000

# A mirror makes nginx read the whole body, into memory, before it answers.
STORE_NOTHING = """access_log off; keepalive_requests 100000000; client_body_buffer_size 16m;
    mirror /nowhere; try_files /absent =204; location = /nowhere { return 204; }"""

UPLOAD_METHOD = f"""\
PUTs on {CONNECTIONS} connections over loopback, to an nginx on another core that reads each body
and stores nothing. wrk sends one prepared request again and again for {SECONDS} s. ioceil sends
each object under its own name and with its own contents, through libcurl. The ratio is the median
of paired runs, with its range."""

FILES_METHOD = f"""\
{WORKERS} workers on one core make a new 4 KiB file for each object. Without commits, that is the
`disk` rung, and fio's time includes one `sync` of the file system at the end. With commits, fio
syncs each file. ioceil also receives each object over loopback, renames it and syncs its directory,
which fio does not."""


def our_uploads(cpu: int, url: str, objects: int, size: int) -> float:
    result = ioceil("ingest", "--url", url, "--cpus", cpu, "--workers", CONNECTIONS,
                    "--objects", objects, "--object-size", size)
    return float(totals(result)[0]["ops_per_second"])


def wrk(cpu: int, url: str, size: int) -> float:
    with rigs.scratch_directory() as directory:
        script = directory / "put.lua"
        script.write_text(f'wrk.method = "PUT"\nwrk.body = string.rep("x", {size})\n')
        output = rigs.step("taskset", "-c", cpu, "wrk", "--threads", 1, "--connections", CONNECTIONS,
                           "--duration", SECONDS, "--timeout", 30, "--script", script, url + "0")
    rate = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if not rate or "Non-2xx" in output or "errors" in output:
        raise rigs.RigError(f"wrk's requests failed:\n{output}")
    return float(rate[1])


def uploads(near: int, far: int) -> Table:
    rigs.need("wrk", "taskset")
    table = Table("Uploads to a server that stores nothing",
                  ["Objects", "ioceil", "wrk", "Ratio", "Target"], UPLOAD_METHOD)
    with webdav(prefix=["taskset", "-c", str(far)], methods="off",
                directives=STORE_NOTHING) as server:
        for name, size, objects, target in (("4 KiB", 4096, 80_000, "at least 0.5"),
                                            ("10 MiB", 10 * MIB, 320, "at least 1.0")):
            rates = compare(partial(our_uploads, near, server.url, objects, size),
                            partial(wrk, near, server.url, size))
            table.add(name, *rates.cells(lambda rate: si(rate) + "/s"), target, rates=rates)
    return table


def our_files(cpu: int, parent: Path, rung: str) -> float:
    result = ioceil("ingest", parent, "--cpus", cpu, "--workers", WORKERS, "--objects", FILES,
                    "--object-size", 4096, "--time", 1)
    figures: list[Document] = result["measurements"]
    return float(next(entry for entry in figures if entry["stage"] == rung)["ops_per_second"])


def fio_files(cpu: int, parent: Path, commits: bool) -> float:
    with rigs.scratch_directory(parent) as directory:
        rigs.step("sync", "--file-system", directory)
        report = json.loads(rigs.step(
            "taskset", "-c", cpu, "fio", "--name=objects", f"--directory={directory}", "--thread",
            f"--numjobs={WORKERS}", f"--nrfiles={FILES // WORKERS}", "--filesize=4k", "--bs=4k",
            "--rw=write", "--ioengine=psync", "--create_on_open=1", "--openfiles=1",
            "--fallocate=none", "--invalidate=0", "--fadvise_hint=0", "--refill_buffers",
            "--file_service_type=sequential", f"--fsync_on_close={int(commits)}",
            "--group_reporting", "--output-format=json"))
        began = time.monotonic()
        descriptor = os.open(directory, os.O_RDONLY)
        ctypes.CDLL(None).syncfs(descriptor)
        os.close(descriptor)
        settling = 0 if commits else time.monotonic() - began
    return float(FILES / (report["jobs"][0]["write"]["runtime"] / 1e3 + settling))


def small_objects(cpu: int) -> Table:
    rigs.need("fio", "taskset")
    parent = Path(os.environ.get("DIR") or PROJECT / "build")
    table = Table("Objects of 4 KiB a second", ["Work", "ioceil", "fio", "Ratio", "Target"],
                  FILES_METHOD)
    for name, rung in (("without commits", "disk"), ("with commits", "commit")):
        rates = compare(partial(our_files, cpu, parent, rung),
                        partial(fio_files, cpu, parent, rung == "commit"))
        table.add(name, *rates.cells(lambda rate: si(rate) + "/s"), "at least 1.2", rates=rates)
    return table


def run() -> Iterator[Table]:
    cpus = sorted(os.sched_getaffinity(0))
    yield small_objects(cpus[0])
    if len(cpus) < 2:
        progress("skipped: the client and the server need a core each")
        return
    yield uploads(cpus[0], cpus[1])
