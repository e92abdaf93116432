"""What the tracer records, against programs whose every call is known."""

import sys
from pathlib import Path

import pytest
import rigs
from rigs.field import commands
from rigs.field.stand import Conditions, prepared

MB = 1_000_000


@pytest.fixture
def traced(ioceil, lab):
    def record(*arguments, **options):
        return ioceil.json("watch", "--trace", "on", *arguments, **options).json["recordings"][0]

    if ioceil("watch", "--trace", "on", "--", "true").status != 0:
        raise rigs.Unavailable("this kernel does not allow the tracer")
    return record


def waits(recording, kind):
    return [wait for wait in recording["waits"] if wait["site"]["kind"] == kind]


def longest(recording, kind):
    return max(waits(recording, kind), key=lambda wait: wait["seconds"])


def queued_seconds(wait):
    return sum(queue["seconds"] for queue in wait.get("queues", []))


def device(recording, stand):
    return next(one for one in recording["devices"] if one["name"] == stand.mount.device.name)


def python(script, *arguments):
    return ["--", sys.executable, "-S", "-c", script, *arguments]


def set_up(lab, program, conditions, **amounts):
    return lab(prepared(lambda stand: program(stand, **amounts), conditions, 1))


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork", "--mount-proc"]],
                         ids=["host", "pid-namespace"])
def test_every_short_lived_process_and_its_commit_is_counted(traced, lab, prefix):
    stand, program = set_up(lab, commands.small_processes, Conditions(flush_seconds=0.01), files=20)
    recording = traced("--", *program.command, prefix=prefix)
    assert recording["tracing"]["processes"] == 22  # with the shell and seq
    assert recording["tracing"]["commits"] == recording["tracing"]["creates"] == 20
    assert sum(thread["count"] for thread in recording["threads"] if thread["name"] == "dd") \
        == pytest.approx(20, abs=1)
    commits = waits(recording, "sync")
    assert sum(wait["calls"] for wait in commits) == 20
    assert sum(wait["seconds"] for wait in commits) > 20 * 0.01
    assert {wait["site"]["mount"] for wait in commits} == {str(stand.data)}
    assert device(recording, stand)["own_flushes"] >= 20


def test_a_neighbour_on_the_same_disk_is_left_out(traced, lab):
    stand, program = set_up(lab, commands.copy_out, Conditions(disk_bytes_per_second=10 * MB),
                            size=2 * MB)
    script = 'while dd if="$0" of=/dev/null bs=64k iflag=direct status=none; do sync "$0"; done'
    lab(rigs.background("sh", "-c", script, stand.data / "file"))
    recording = traced("--", *program.command)
    used = device(recording, stand)
    assert used["own_read_bytes"] == pytest.approx(2 * MB, rel=0.05)
    assert used["read_bytes_per_second"] * recording["seconds"] > 1.1 * used["own_read_bytes"]
    # Until its exec, the command has our name.
    assert {wait["site"]["group"] for wait in recording["waits"]} - {"ioceil"} == {"cp"}
    assert recording["tracing"]["commits"] == 0


def test_writeback_and_its_throttling_go_to_the_process_that_dirtied_the_pages(traced, lab):
    conditions = Conditions(disk_bytes_per_second=20 * MB, dirty_bytes=4 << 20)
    stand, program = set_up(lab, commands.copy_in, conditions, size=20 * MB)
    recording = traced("--", *program.command)
    assert longest(recording, "writeback")["site"]["where"] == f"{stand.data}/file"
    assert device(recording, stand)["own_write_bytes"] > 10 * MB


def test_requests_that_a_cgroup_held_back_are_still_its_own(traced, lab):
    stand, program = set_up(lab, commands.copy_out,
                            Conditions(disk_bytes_per_second=4 * MB, throttled=True), size=2 * MB)
    assert device(traced("--", *program.command), stand)["own_read_bytes"] \
        == pytest.approx(2 * MB, rel=0.1)


@pytest.mark.parametrize("engine", ["io_uring", "libaio"])
def test_asynchronous_requests_are_counted_and_timed(traced, lab, engine):
    stand, program = set_up(lab, commands.fio_reads, Conditions(request_seconds=0.01),
                            engine=engine, depth=4)
    recording = traced("--", *program.command, "--number_ios=100", "--time_based=0")
    used = device(recording, stand)
    assert used["own_reads"] == pytest.approx(100, abs=10)
    assert used["own_seconds"] / used["own_reads"] >= 0.009
    assert longest(recording, "disk")["site"]["mount"] == str(stand.data)


def test_a_flood_of_requests_is_sampled_and_scaled_up(traced, lab):
    disk = lab(rigs.disk())
    recording = traced("--", "dd", f"if={disk.device}", "of=/dev/null", "bs=512", "count=20000",
                       "iflag=direct")
    used = next(one for one in recording["devices"] if one["name"] == disk.device.name)
    assert used["own_reads"] == pytest.approx(20000, rel=0.2)


def test_a_page_fault_names_its_file(traced, lab):
    stand, _ = set_up(lab, commands.copy_out, Conditions(request_seconds=0.05), size=MB)
    recording = traced(*python("import mmap, sys; file = open(sys.argv[1], 'rb')\n"
                               "mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[::4096]",
                               stand.data / "file"))
    assert longest(recording, "fault")["site"]["where"] == f"{stand.data}/file"


@pytest.mark.parametrize("body, held_up", [
    ("with lock: time.sleep(0.01)", True),
    ("(time.sleep(0.01), work.put(1)) if first else work.get()", False),
], ids=["lock", "idle-pool"])
def test_a_queue_on_a_lock_is_told_from_an_idle_pool(traced, body, held_up):
    recording = traced(*python(f"""import queue, threading, time
lock, work = threading.Lock(), queue.Queue()
def run(first):
    while True:
        {body}
for number in range(6):
    threading.Thread(target=run, args=[number == 0], daemon=True).start()
threading.Event().wait(0.8)"""))
    sleep = next(wait for wait in waits(recording, "sleep") if "nanosleep" in wait["site"]["call"])
    assert (queued_seconds(sleep) > sleep["seconds"]) == held_up


def test_a_server_that_was_waiting_before_is_followed_and_its_driver_is_not(traced, lab):
    client, server = lab(rigs.link())
    echo = lab(rigs.background(*server.network_prefix, sys.executable, "-S", "-c", """
import socket
connection, _ = socket.create_server(("", 7000)).accept()
while True: connection.send(connection.recv(1))"""))
    server.wait_for_port(7000)
    recording = traced("--pid", echo.pid, "--", *client.network_prefix, *python(f"""
import socket, time
connection = socket.create_connection(("{server.address}", 7000))
for _ in range(10): time.sleep(0.03); connection.send(b"x"); connection.recv(1)""")[1:])
    site = longest(recording, "receive")["site"]
    assert (site["where"], site["serving"]) == (":7000", True)
    assert recording["tracing"]["accepts"] == 1
    assert not waits(recording, "sleep")


def test_a_thread_that_never_blocks_is_found(traced, lab):
    spinner = lab(rigs.background("sh", "-c", "while :; do :; done"))
    recording = traced("--pid", spinner.pid, "--time", "500ms")
    assert sum(wait.get("wall_seconds", 0) for wait in recording["waits"]) \
        == pytest.approx(0.5, rel=0.3)


def test_a_thread_that_was_stuck_before_and_stays_so_is_found(traced, lab):
    stand, program = set_up(lab, commands.copy_out, Conditions(), size=MB)
    stand.channel.stall(30)
    stuck = lab(rigs.background(*program.command))
    rigs.wait_until(lambda: "State:\tD" in Path(f"/proc/{stuck.pid}/status").read_text()
                    and stand.mount.disk.sysfs.joinpath("inflight").read_text().split()[0] != "0",
                    "cp to wait")
    recording = traced("--pid", stuck.pid, "--time", "500ms")
    stand.channel.reset()
    wait, = recording["waits"]
    assert wait["site"]["kind"] in ("disk", "metadata")
    assert wait["wall_seconds"] == pytest.approx(0.5, rel=0.3)


def test_commits_through_io_uring_are_commits(traced, lab):
    stand, program = lab(prepared(
        lambda stand: commands.fio(stand, "--rw=write", "--ioengine=io_uring", "--fsync=1"),
        Conditions(flush_seconds=0.01), 1))
    before = stand.counters()["syncs"]
    recording = traced("--", *program.command)
    flushes = stand.counters()["syncs"] - before
    assert longest(recording, "sync")["site"]["where"] == f"{stand.data}/job.0.0"
    assert recording["tracing"]["commits"] == pytest.approx(flushes / 2, abs=2)  # with the journal
    assert longest(recording, "sync")["calls"] == pytest.approx(flushes / 2, abs=2)


def test_a_flood_of_calls_is_traced_in_part_and_scaled_up(traced):
    recording = traced("--time", "2s", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1")
    tracing = recording["tracing"]
    assert tracing["paused_share"] > 0.2
    assert tracing["calls"] == pytest.approx(recording["read_calls"] + recording["write_calls"],
                                             rel=0.5)
    assert sum(wait.get("wall_seconds", 0) for wait in recording["waits"]) \
        == pytest.approx(recording["seconds"], rel=0.15)


def test_a_hostile_name_stays_text(traced, lab):
    stand, _ = set_up(lab, commands.copy_out, Conditions(flush_seconds=0.02), size=1)
    folder = stand.data.joinpath(*["d" * 100] * 6)
    folder.mkdir(parents=True)
    recording = traced(*python("""import os, sys
open("/proc/self/comm", "wb").write(b"\\xff\\x1b[2J")
for name in (os.fsencode(sys.argv[1]) + b"/\\xff\\n", sys.argv[2] + "/deep"):
    file = os.open(name, os.O_CREAT | os.O_WRONLY | os.O_DSYNC); os.write(file, b"x")""",
                               stand.data, folder))
    places = sorted(wait["site"]["where"] for wait in waits(recording, "sync"))
    assert places[0].startswith(".../d") and places[0].endswith("/deep")
    assert places[1] == f"{stand.data}/\\xff\n"
    assert recording["tracing"]["commits"] == 2


def test_without_privilege_on_refuses_and_auto_samples(ioceil, nobody):
    refused = ioceil("watch", "--trace", "on", "--", "touch", nobody.home / "ran", user=nobody,
                     status=2)
    assert "CAP_BPF" in refused.stderr and not (nobody.home / "ran").exists()
    recording = ioceil.json("watch", "--", "sleep", "0.1", user=nobody).json["recordings"][0]
    assert "tracing" not in recording and "CAP_BPF" in recording["untraced"]


def test_two_capabilities_are_enough(traced, ioceil, nobody):
    capabilities = "+bpf,+perfmon"
    user = rigs.User([*nobody.prefix, f"--inh-caps={capabilities}",
                      f"--ambient-caps={capabilities}"],
                     nobody.home, nobody.programs)
    assert longest(traced("--", "sleep", "0.1", user=user), "sleep")["seconds"] \
        == pytest.approx(0.1, abs=0.05)


def test_auto_samples_where_a_container_refuses_bpf(ioceil, lab):
    run = ioceil.json("watch", "--", "sleep", "0.1", prefix=rigs.refusing("bpf", "EPERM"))
    assert "does not permit" in run.json["recordings"][0]["untraced"]
