"""The workers and the server under ThreadSanitizer."""

import os
import subprocess

import pytest

from harness import PROJECT
from harness.net import WITH_TOKEN, serve

BRIEF = ("--time", "200ms")
NET_LOADS = (
    ("--bidir", "--streams", 2, "--rate", "20MB/s"),
    ("--test", "rr", "--clients", 4, "--rate", "500/s"),
    ("--test", "udp", "--streams", 2, "--rate", "2000/s"),
)


@pytest.mark.long
@pytest.mark.parametrize("engine", ["io_uring", "sync"])
def test_no_thread_races_with_another(ioceil, tmp_path, engine):
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "SANITIZE=thread"], cwd=PROJECT,
                   check=True)
    ioceil.binary = PROJECT / "build/thread/ioceil"
    # Workers hold no standard streams, so their reports can only be caught in files.
    env = {**WITH_TOKEN, "TSAN_OPTIONS": f"log_path={tmp_path}/race"}
    server = serve(ioceil, env=env)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    commands = [
        *(("net", server.address, *load) for load in NET_LOADS),
        ("disk", scratch, "--test", "seq-write,rand-read,commit", "--size", "8MiB",
         "--block", "4KiB", "--depth", 2, "--rate", "500/s"),
        ("ingest", scratch, "--objects", 8, "--object-size", "64KiB", "--stage", "sha256"),
    ]
    runs = [ioceil(*command, *BRIEF, "--workers", 2, "--engine", engine, env=env)
            for command in commands]
    server.running.stop()
    reports = [log.read_text() for log in tmp_path.glob("race.*")]
    assert not reports, "\n".join(reports)
    assert [run for run in runs if run.status != 0] == []
