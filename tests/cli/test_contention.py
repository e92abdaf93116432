"""`ioceil contention` as a command: what it prints, saves and refuses."""

import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest
from rigs import wait_until


def test_a_log_has_a_line_for_each_interval_and_then_the_answer(ioceil, tmp_path):
    run = ioceil("contention", tmp_path, "--time", 1, "--interval", "500ms", status=0)
    assert len(re.findall(r"(?m)^\d\d:\d\d:\d\d .*%", run.stdout)) in (1, 2)
    assert "Cause: " in run.stdout and "\033" not in run.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_terminal_gets_a_screen_that_is_redrawn(ioceil, tmp_path):
    leader, follower = pty.openpty()
    subprocess.run([ioceil.binary, "contention", tmp_path, "--time", "1", "--interval", "500ms"],
                   stdout=follower, env={**os.environ, "TERM": "xterm"}, check=True, timeout=20)
    shown = os.read(leader, 65536).decode(errors="replace")
    os.close(leader)
    os.close(follower)
    assert "LAST MINUTE" in shown and re.search(r"\033\[\d+A", shown)


def test_a_saved_result_survives_a_kill(ioceil, tmp_path):
    saved = tmp_path / "result.json"
    running = ioceil.start("contention", tmp_path, "--rate", "10/s", "-o", saved)
    wait_until(saved.exists, "a checkpoint")
    running.stop(signal.SIGKILL)
    result = json.loads(saved.read_text())
    assert result["complete"] is False and result["verdicts"]
    assert result["timelines"][0]["end_seconds"][-1] >= 1.9
    probe = result["measurements"][0]
    assert probe["ops"] / probe["seconds"] == pytest.approx(10, rel=0.5)
    assert "ops_per_second" not in probe, "a probe's pace would pass for a ceiling"


def test_a_recording_in_progress_is_not_drawn_as_a_failure(ioceil, tmp_path):
    page = tmp_path / "page.html"
    running = ioceil.start("contention", tmp_path, "--html", page)
    wait_until(page.exists, "a checkpoint")
    running.stop(signal.SIGKILL)
    assert "still going on" in page.read_text()
    assert not re.search(r'class="[^"]*failure', page.read_text())


def test_a_victim_that_ends_is_noted(ioceil, tmp_path):
    with subprocess.Popen(["sleep", "60"]) as victim:
        running = ioceil.start("contention", tmp_path, "--pid", victim.pid, "--time", 3.5, "-o",
                               tmp_path / "result.json")
        running.wait_for("TIME")
        victim.kill()
    assert "victim-ended" in running.wait().finding_ids


def test_a_stop_is_noted(ioceil, tmp_path):
    running = ioceil.start("contention", tmp_path, "--time", 4, "-o", tmp_path / "result.json")
    running.wait_for("TIME")
    running.send_signal(signal.SIGSTOP)
    time.sleep(2)
    running.send_signal(signal.SIGCONT)
    assert "suspended" in running.wait().finding_ids


def test_an_existing_file_is_only_read(ioceil, tmp_path):
    file = tmp_path / "data"
    content = os.urandom(65536)
    file.write_bytes(content)
    run = ioceil("contention", file, "--probe-commits", "--time", 0.5, status=2)
    assert "only read" in run.stderr
    assert file.read_bytes() == content


@pytest.mark.parametrize("flags, said", [([], "16 direct reads"), (["--matrix"], "full load")])
def test_a_dry_run_says_what_would_be_done(ioceil, tmp_path, flags, said):
    run = ioceil.json("contention", tmp_path, "--peer", "127.0.0.1", "--dry-run", *flags)
    assert said in run.json["plans"][0]["action"]
    assert run.json["measurements"] == []


@pytest.mark.parametrize("words, complaint", [
    (["missing"], "No such file"),
    ([".", "."], "twice"),
    (["--pid", "2147483647"], "not running"),
    (["--matrix"], "needs a pair"),
    (["--matrix", "--pid", "1"], "--pid"),
    (["--test", "seq-read"], "--matrix"),
    (["--rate", "5MB/s"], "reads a second"),
    (["--interval", "700ms"], "multiple"),
    (["--baseline", "missing.json"], "missing.json"),
    (["--baseline", "empty.json"], "no latency"),
    (["--replay", "empty.json"], "no timeline"),
    (["--replay", "empty.json", "--time", "1"], "measures nothing"),
])
def test_refusals_name_the_cause(ioceil, tmp_path, words, complaint):
    (tmp_path / "empty.json").write_text('{"format": 1}')
    assert complaint in ioceil("contention", *words, cwd=tmp_path, status=2).stderr


def test_the_recording_ends_when_its_reader_does(ioceil, tmp_path):
    with subprocess.Popen([ioceil.binary, "contention", tmp_path, "--interval", "500ms"],
                          stdout=subprocess.PIPE) as process:
        process.stdout.close()
        try:
            assert process.wait(10) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("flags, status, passed", [([], 0, 1), (["--expect-mount"], 1, 0)])
def test_check_saves_a_pass_gauge(ioceil, tmp_path, flags, status, passed):
    gauges = tmp_path / "check.prom"
    ioceil("check", tmp_path, "--time", "100ms", *flags, "--prometheus", gauges, status=status)
    assert re.findall(r"(?m)^ioceil_check_pass{.*} (\d)$", gauges.read_text()) == [str(passed)]
