"""The survey command, without root."""

import json
import os
import pty
import signal
import subprocess
import time

from harness import BINARY

QUICK = ("--time", "50ms", "--size", "2M")


def test_a_survey_covers_the_partition_each_core_and_loopback(ioceil, tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    saved = tmp_path / "result.json"
    run = ioceil("survey", *QUICK, "--cpus", ",".join(map(str, cpus)), "-o", saved, cwd=tmp_path,
                 status=0)
    assert [total["test"] for total in run.totals()] == [
        "seq-write", "seq-read", "rand-read", "rand-write", "commit", "stream"]
    for test, cost in (("rand-read", "ns_per_op"), ("stream", "ns_per_byte")):
        rows = run.measurements(scope="core", test=test)
        assert [row["cpus"] for row in rows] == [[cpu] for cpu in cpus]
        assert all(row["cpu"][cost] > 0 for row in rows)
    for words in ("SEQ WRITE", "COMMIT p99", "CPU PER I/O", "TCP LOOPBACK", "not a link's"):
        assert words in " ".join(run.stdout.split())
    assert max(map(len, run.stdout.splitlines())) <= 100
    assert run.stderr == "" and json.loads(saved.read_text())["machines"]


def test_a_dry_run_says_what_it_samples_and_what_it_would_search(ioceil, tmp_path):
    large = {"HWLOC_SYNTHETIC": "pack:2 core:8 pu:1"}
    planned = ioceil.json("survey", tmp_path, "--dry-run", env=large)
    assert {"sampled-cores", "searched-parameters"} <= planned.finding_ids
    every = ioceil.json("survey", tmp_path, "--dry-run", "--per-core", env=large)
    assert "sampled-cores" not in every.finding_ids
    given = ioceil.json("disk", tmp_path, "--dry-run", "--block", "4k", "--depth", 1)
    assert "searched-parameters" not in given.finding_ids


def test_a_bad_directory_is_refused_before_any_is_measured(ioceil, tmp_path):
    (tmp_path / "file").write_text("text")
    missing = ioceil("survey", tmp_path, tmp_path / "absent", status=2)
    assert "absent: No such file" in missing.stderr and not missing.stdout
    assert "not a directory" in ioceil("survey", tmp_path / "file", status=2).stderr
    assert "cannot save" in ioceil("survey", "-o", tmp_path / "absent/r.json", status=2).stderr


def test_ctrl_c_prints_what_was_measured(ioceil, tmp_path):
    running = ioceil.start("survey", tmp_path, "--test", "commit", "--time", "30s")
    time.sleep(1)
    run = running.stop(signal.SIGINT)
    assert run.status == 130 and "COMMIT p99" in run.stdout and "incomplete" in run.stdout


def test_progress_with_time_left_goes_to_a_terminal(tmp_path):
    near, far = pty.openpty()
    subprocess.run([BINARY, "survey", tmp_path, "--test", "commit", "--time", "600ms"], stderr=far,
                   stdout=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"}, check=True)
    shown = os.read(near, 65536).decode()
    os.close(near)
    os.close(far)
    assert "s left: commit on" in shown


def test_a_peer_that_no_test_uses_is_refused(ioceil, tmp_path):
    run = ioceil("survey", tmp_path, "--peer", "127.0.0.1:1", "--test", "commit", "--dry-run",
                 status=2)
    assert "--peer" in run.stderr
