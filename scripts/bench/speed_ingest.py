"""Uploads beside wrk, and small objects beside a plain loop, with one core for each side."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rigs
from rigs.core import MIB, PROJECT, helper
from rigs.nginx import webdav

from .paired import compare
from .table import Table, si
from .tools import Document, ioceil, progress, totals

CONNECTIONS = 16
WORKERS = 4
FILES = 4000

# A mirror makes nginx read the whole body, into memory, before it answers. `return` and `try_files`
# would come first, so the answer is made of the 405 that follows.
STORE_NOTHING = """access_log off; keepalive_requests 100000000; client_body_buffer_size 16m;
    mirror /nowhere; error_page 405 = /nowhere; location = /nowhere { return 204; }"""

UPLOAD_METHOD = f"""\
PUTs on {CONNECTIONS} connections over loopback, to an nginx on another core that reads each body
and stores nothing. wrk sends one prepared request again and again. ioceil sends
each object under its own name and with its own contents, through libcurl. The ratio is the median
of paired runs, with its range."""

FILES_METHOD = f"""\
{WORKERS} threads on one core make a new 4 KiB file for each object, as does a plain loop in C.
Without commits, the loop syncs the file system once at the end, and ioceil does so in batches. With
commits, both sync and rename each file and sync its directory. The `commit` rung also sends and
receives each object, on that same core."""


def our_uploads(cpu: int, url: str, objects: int, size: int) -> float:
    result = ioceil("ingest", "--url", url, "--cpus", cpu, "--workers", CONNECTIONS,
                    "--objects", objects, "--object-size", size)
    return float(totals(result)[0]["ops_per_second"])


def wrk(cpu: int, url: str, size: int, seconds: int) -> float:
    with rigs.scratch_directory() as directory:
        script = directory / "put.lua"
        script.write_text(f'wrk.method = "PUT"\nwrk.body = string.rep("x", {size})\n')
        output = rigs.step("taskset", "-c", cpu, "wrk", "--threads", 1, "--script", script,
                           "--connections", CONNECTIONS, "--duration", seconds, "--timeout", 30,
                           url + "0")
    rate = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if not rate or "Non-2xx" in output or "errors" in output:
        raise rigs.RigError(f"wrk's requests failed:\n{output}")
    return float(rate[1])


def uploads(near: int, far: int) -> Table:
    rigs.need("wrk", "taskset")
    table = Table("Uploads to a server that stores nothing",
                  ["Objects", "ioceil", "wrk", "Ratio"], UPLOAD_METHOD)
    with webdav(prefix=["taskset", "-c", str(far)], methods="off",
                directives=STORE_NOTHING) as server:
        # wrk does not count what is in flight at its end, so large objects need a longer run.
        for name, size, objects, seconds in (
                ("4 KiB", 4096, 80_000, 2),
                ("10 MiB", 10 * MIB, 800, 10)):
            rates = compare(partial(our_uploads, near, server.url, objects, size),
                            partial(wrk, near, server.url, size, seconds))
            table.add(name, *rates.cells(lambda rate: si(rate) + "/s"), rates=rates)
    return table


def our_objects(cpu: int, parent: Path, rung: str) -> float:
    result = ioceil("ingest", parent, "--cpus", cpu, "--workers", WORKERS, "--objects", FILES,
                    "--object-size", 4096, "--time", 1)
    figures: list[Document] = result["measurements"]
    return float(next(entry for entry in figures if entry["stage"] == rung)["ops_per_second"])


def our_files(cpu: int, parent: Path) -> float:
    result = ioceil("disk", parent, "--test", "files", "--cpus", cpu, "--workers", WORKERS,
                    "--block", 4096, "--time", 1)
    return float(totals(result)[0]["ops_per_second"])


def plain_loop(cpu: int, parent: Path, files: int, commits: bool) -> float:
    with rigs.scratch_directory(parent) as directory:
        return float(rigs.step("taskset", "-c", cpu, helper("plain_files"), directory, WORKERS,
                               files, int(commits)))


def small_objects(cpu: int) -> Table:
    rigs.need("taskset")
    parent = Path(os.environ.get("DIR") or PROJECT / "build")
    table = Table("Objects of 4 KiB a second", ["Work", "ioceil", "Plain loop", "Ratio"],
                  FILES_METHOD)
    for name, ours, commits in (
            ("`ingest`, `disk` rung", partial(our_objects, cpu, parent, "disk"), False),
            ("`ingest`, `commit` rung", partial(our_objects, cpu, parent, "commit"), True),
            ("`disk --test files`, creating", partial(our_files, cpu, parent), True)):
        files = FILES if commits else 10 * FILES
        rates = compare(ours, partial(plain_loop, cpu, parent, files, commits))
        table.add(name, *rates.cells(lambda rate: si(rate) + "/s"), rates=rates)
    return table


def run() -> Iterator[Table]:
    cpus = sorted(os.sched_getaffinity(0))
    yield small_objects(cpus[0])
    if len(cpus) < 2:
        progress("skipped: the client and the server need a core each")
        return
    yield uploads(cpus[0], cpus[1])
