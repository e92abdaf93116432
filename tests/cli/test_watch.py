"""`watch` on programs whose behaviour is known."""

import os
import signal
import subprocess
import sys

import pytest
import rigs
from harness.results import words
from rigs.processes import wait_until

PYTHON = [sys.executable, "-S", "-c"]
THREADS = """
import ctypes, os, socket, threading, time
def named(name, wait):
    def run():
        ctypes.CDLL(None).prctl(15, name, 0, 0, 0)
        wait()
    threading.Thread(target=run, daemon=True).start()
pipe, pair = os.pipe(), socket.socketpair()
named(b"a) (pipe", lambda: os.read(pipe[0], 1))
named(b"receive", lambda: pair[0].recv(1))
named(b"lock", threading.Event().wait)
named(b"child", lambda: os.waitpid(os.posix_spawnp("sleep", ["sleep", "0.8"], os.environ), 0))
time.sleep(0.9)
"""


def recording(run):
    return run.json["recordings"][0]


def test_exit_status_and_output(ioceil):
    script = "cat; echo err >&2; exit 7"
    run = ioceil.json("watch", "--", "sh", "-c", script, stdin="passed through\n")
    assert recording(run)["exit_status"] == 7
    assert run.stderr == "passed through\nerr\n"
    assert "command-failed" in run.finding_ids
    plain = ioceil("watch", "--", "sh", "-c", "echo out; kill -9 $$", status=0)
    assert plain.stdout.startswith("out\n") and "Signal 9 ended" in words(plain.stdout)


def test_the_command_gets_the_usual_signals(ioceil):
    run = ioceil.json("watch", "--", "sh", "-c", "yes | head -n 1")
    assert run.stderr == "y\n"


def test_each_thread_and_where_it_blocks_without_root(ioceil, nobody):
    seen = recording(ioceil.json("watch", "--", *PYTHON, THREADS, user=nobody, cwd=nobody.home))
    waits = {thread["name"]: thread["waits"][0]["kind"]
             for thread in seen["threads"] if thread.get("waits")}
    assert waits.items() >= {"a) (pipe": "pipe", "receive": "receive", "lock": "lock",
                             "child": "child", "sleep": "sleep"}.items()
    for thread in seen["threads"]:
        parts = thread["running_seconds"] + thread["waiting_seconds"] + thread["blocked_seconds"]
        assert parts == pytest.approx(thread["seconds"])


def test_children_that_ended_and_orphans_are_counted(ioceil, tmp_path):
    copy = "dd if=/dev/zero of=/dev/null bs=1M count=10 status=none"
    script = f"for i in 1 2 3; do {copy}; done; ({copy} && : >done &); "
    script += "until [ -e done ]; do sleep 0.1; done; sleep 0.1"
    seen = recording(ioceil.json("watch", "--", "sh", "-c", script, cwd=tmp_path))
    assert seen["write_call_bytes"] == pytest.approx(40 << 20, rel=0.001)


def test_loopback_traffic_is_not_a_link(ioceil):
    program = """
import socket, time
server = socket.create_server(("127.0.0.1", 0))
near = socket.create_connection(server.getsockname()); far = server.accept()[0]
for _ in range(100): near.sendall(bytes(10000)); far.recv(10000, socket.MSG_WAITALL)
time.sleep(1.2)
"""
    network = recording(ioceil.json("watch", "--", *PYTHON, program))["network"]
    assert network["loopback_bytes"] == pytest.approx(1e6, rel=0.001)
    assert (network["connections"], network["sent_bytes"]) == (2, 0)


def test_a_running_process_counts_from_now(ioceil, tmp_path):
    ready = tmp_path / "ready"
    script = f"head -c 50M /dev/zero >/dev/null; : >{ready}; sleep 30"
    with rigs.background("sh", "-c", script) as process:
        wait_until(ready.exists, "the script")
        run = ioceil.json("explain", "--pid", process.pid, "--time", "1.3s")
        assert process.poll() is None
    seen = recording(run)
    assert seen["write_call_bytes"] == 0 and "exit_status" not in seen
    assert sum(interval["seconds"] for interval in seen["intervals"]) == pytest.approx(
        seen["seconds"])
    assert run.verdict["cause"] == "none"


def test_watching_ends_with_the_process(ioceil):
    with subprocess.Popen(["sleep", "1"]) as process:
        assert ioceil.json("watch", "--pid", process.pid, timeout=10).json["complete"]


def test_time_stops_a_command_and_its_children(ioceil):
    run = ioceil.json("watch", "--time", "0.4s", "--", "sh", "-c", "sleep 30 & sleep 30", timeout=9)
    assert recording(run)["stopped"] and not run.finding_ids
    for thread in recording(run)["threads"]:
        stat = f"/proc/{thread['pid']}/stat"
        wait_until(lambda: not os.path.exists(stat) or ") Z " in open(stat).read(), "its end")


def test_a_signal_leaves_a_partial_result(ioceil):
    running = ioceil.start("watch", "--json", "--", "sh", "-c", "echo started; exec sleep 30")
    running.wait_for("started")
    run = running.stop(signal.SIGTERM)
    assert run.status == 128 + signal.SIGTERM and not run.json["complete"]
    assert recording(run)["signal"] == signal.SIGTERM


def test_another_users_process_is_refused(ioceil, nobody):
    if os.geteuid() != 0:
        pytest.skip("needs a second user")
    with rigs.background("sleep", "30") as process:
        run = ioceil("watch", "--pid", process.pid, user=nobody, status=2)
    assert "as its owner or as root" in words(run.stderr)


@pytest.mark.parametrize("arguments, message", [
    ([], "something to watch"),
    (["--pid", "2147483647"], "not running"),
    (["--pid", "2147483647", "--cgroup", "x"], "not both"),
    (["--", "no-such-program"], "cannot run 'no-such-program'"),
    (["--", "ls | wc"], "sh -c")])
def test_refusals(ioceil, arguments, message):
    assert message in words(ioceil("watch", *arguments, status=2).stderr)


@pytest.mark.parametrize("options, script", [
    ([], "sleep 20 >/dev/null 2>&1 & echo $! > pid"),
    (["--time", "200ms"], "trap '' TERM; echo $$ > pid; exec sleep 20 >/dev/null 2>&1")])
def test_processes_that_outlive_the_watch_are_named(ioceil, tmp_path, options, script):
    run = ioceil.json("watch", *options, "--", "sh", "-c", script, cwd=tmp_path)
    pid = int((tmp_path / "pid").read_text())
    os.kill(pid, signal.SIGKILL)
    assert str(pid) in run.finding("left-running")["message"]


def test_processes_that_stop_when_told_are_not(ioceil):
    run = ioceil.json("watch", "--time", "200ms", "--", "sh", "-c", "sleep 20 & sleep 20")
    assert run.json["findings"] == []


def test_data_deleted_while_dirty_is_pointed_out(ioceil, tmp_path):
    script = "dd if=/dev/zero of=x bs=1M count=8 status=none; rm x"
    run = ioceil.json("watch", "--", "sh", "-c", script, cwd=tmp_path)
    if not recording(run).get("cancelled_bytes"):
        pytest.skip("this file system does not account for dirty data")
    assert "before it reached a disk" in run.finding("never-stored")["message"]


def test_a_command_drives_a_process_and_is_not_counted(ioceil, tmp_path):
    with rigs.background("sleep", "30") as process:
        driver = ["sh", "-c", "head -c 9M /dev/zero >/dev/null; sleep 0.5; exit 3"]
        run = ioceil.json("explain", "--pid", process.pid, "--", *driver, timeout=9)
        assert process.poll() is None
    seen = recording(run)
    assert (seen["pid"], seen["exit_status"], seen["write_call_bytes"]) == (process.pid, 3, 0)
    assert seen["driver"].startswith("sh -c") and 0.5 <= seen["seconds"] < 5
    assert "command-failed" in run.finding_ids


def test_time_stops_the_driver_and_never_the_process(ioceil, tmp_path):
    with rigs.background("sleep", "30") as process:
        run = ioceil.json("watch", "--pid", process.pid, "--time", "0.4s", "--", "sh", "-c",
                          "sleep 30 & echo $! >pid; wait", cwd=tmp_path, timeout=9)
        assert process.poll() is None and recording(run)["stopped"]
    stat = f"/proc/{int((tmp_path / 'pid').read_text())}/stat"
    wait_until(lambda: not os.path.exists(stat) or ") Z " in open(stat).read(), "its end")


CROWD = """
import sys, threading, time
threading.stack_size(1 << 16)
lock, never = threading.Lock(), threading.Event()
def work():
    while True:
        with lock: time.sleep(0.01)
        time.sleep(0.001)
for target in [never.wait] * 500 + [work] * 4: threading.Thread(target=target, daemon=True).start()
open(sys.argv[1], "w").close()
time.sleep(60)
"""


def test_samples_go_to_the_threads_that_work(ioceil, tmp_path):
    ready = tmp_path / "ready"
    with rigs.background(*PYTHON, CROWD, ready) as process:
        wait_until(ready.exists, "the threads", 30)
        seen = recording(
            ioceil.json("watch", "--trace", "off", "--pid", process.pid, "--time", "2s"))
    assert len(seen["threads"]) == 505
    assert seen["samples"] >= 5 and seen["looks"] < seen["samples"] * 505 / 3


def test_an_idle_server_waits_for_requests(ioceil, tmp_path):
    server = ("import socket, sys; s = socket.create_server(('127.0.0.1', 0)); "
              "open(sys.argv[1], 'w'); s.accept()")
    with rigs.background(*PYTHON, server, tmp_path / "ready") as process:
        wait_until((tmp_path / "ready").exists, "the server")
        verdict = ioceil.json("explain", "--pid", process.pid, "--time", "1.5s").verdict
    assert (verdict["cause"], verdict["gap"]["rule"]) == ("none", "awaits-requests")
