"""`ioceil net` over loopback."""

import json
import os
import signal
import socket
import struct
import time

import pytest

import rigs
from harness.net import NO_TOKEN, WITH_TOKEN, free_port, serve

BRIEF = ("--time", "200ms")
ONE = ("--streams", 1, *BRIEF)


def test_a_stream_is_searched_counted_at_the_receiver_and_labelled_loopback(ioceil):
    run = ioceil.json("net", *BRIEF)
    total = run.total("stream")
    net = total["net"]
    assert (total["peer"], total["direction"], total["trust"]) == ("loopback", "send", "verified")
    assert total["bytes_per_second"] == pytest.approx(total["bytes"] / total["seconds"])
    assert total["bytes"] < net["remote"]["received_bytes"] <= net["local"]["sent_bytes"]
    assert net["loopback"] and net["counted"] == "received" and total["limit"] != "network"
    assert net["idle_rtt_ns"]["p50"] > 0 and net["loaded_rtt_ns"]["p50"] > 0
    assert total["searched"] == ["streams"]
    [one_flow] = run.measurements(stage="one-flow")
    assert net["single_flow_bytes_per_second"] == one_flow["bytes_per_second"]


def test_the_text_says_what_was_and_was_not_measured(ioceil):
    text = " ".join(ioceil("net", *ONE, "--discard", status=0).stdout.split())
    assert "not of a link" in text and "discarded the data" in text and "limit:" in text


@pytest.mark.parametrize("engine", ["io_uring", "sync"])
def test_every_test_runs_on_each_engine(ioceil, engine):
    run = ioceil.json("net", "--test", "stream,rr,udp", "--engine", engine, "--streams", 2,
                      "--bidir", "--clients", 3, "--rate", "2000/s", "--block", "1k",
                      "--time", "400ms")
    assert [(total["test"], total["direction"]) for total in run.totals()] == [
        ("stream", "send"), ("stream", "receive"), ("rr", "mixed"), ("udp", "send")]
    for total in run.totals():
        assert total["engine"] == total["net"]["remote"]["engine"] == engine
        each = 128 if total["test"] == "rr" else 1024
        assert total["bytes_per_second"] == pytest.approx(2000 * each, rel=0.3)


@pytest.mark.parametrize("zero_copy", ["on", "off"])
def test_reverse_receives(ioceil, zero_copy):
    total = ioceil.json("net", *ONE, "--reverse", "--zero-copy", zero_copy).total()
    assert total["direction"] == "receive"
    assert total["net"].get("zero_copy", False) == (zero_copy == "on")
    assert total["bytes"] < total["net"]["local"]["received_bytes"]


def test_it_falls_back_when_io_uring_is_refused(ioceil):
    run = ioceil.json("net", *ONE, prefix=rigs.refusing())
    assert run.total()["engine"] == "sync" and "engine-fallback" in run.finding_ids


def test_each_core_gets_a_row_and_runs_both_ends(ioceil):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    run = ioceil.json("net", *ONE, "--per-core", "--cpus", ",".join(map(str, cpus)))
    rows = run.measurements(scope="core")
    assert [row["cpus"] for row in rows] == [row["net"]["remote"]["cpus"] for row in rows]
    assert [row["cpus"] for row in rows] == [[cpu] for cpu in cpus]
    assert all(0 < row["cpu"]["seconds"] <= row["seconds"] * 1.001 for row in rows)


def test_small_requests_on_loopback_are_not_blamed_on_the_network(ioceil):
    run = ioceil.json("net", "--test", "rr", *BRIEF)
    total = run.total("rr")
    assert {entry["limit"] for entry in run.measurements()} <= {"cpu", "concurrency"}
    assert total["knee"]["clients"] <= total["clients"]
    assert total["peak_ops_per_second"] >= total["ops_per_second"]
    assert sum(total["histogram"]["count"]) == total["ops"]


def test_messages_larger_than_the_buffer_arrive_whole(ioceil):
    run = ioceil.json("net", "--request", "1,3000001", "--response", "1M", "--clients", 2, *BRIEF)
    for total, request in zip(run.totals(), (1, 3000001), strict=True):
        # Each client may be in mid-exchange at either edge of the window.
        assert abs(total["bytes"] / (request + 2**20) - total["ops"]) < 2 <= total["ops"]
        assert total["net"]["remote"]["interface_received_bytes"] >= total["bytes"]


def test_ten_thousand_clients(ioceil):
    run = ioceil("net", "--json", "--clients", 10000, "--time", "500ms")
    if "ulimit -n" in run.stderr:
        pytest.skip("the limit on open files is too low")
    assert run.status == 0 and run.total()["clients"] == 10000 and run.total()["ops"] > 0


def test_a_list_of_shares_gives_the_latency_curve(ioceil):
    run = ioceil.json("net", "--clients", 4, "--rate", "5%,10%", *BRIEF)
    [ceiling] = run.measurements(stage="ceiling")
    assert [total["offered_ops_per_second"] for total in run.totals()] == pytest.approx(
        [ceiling["ops_per_second"] * share for share in (0.05, 0.1)])


def test_at_a_set_rate_a_pause_delays_the_requests_that_were_due(ioceil):
    server = serve(ioceil)
    client = ioceil.start("net", server.address, "--json", "--clients", 1, "--rate", "500/s",
                          "--time", "2s", env=WITH_TOKEN)
    rigs.wait_until(server.crews, "the workers")
    [workers] = server.crews()
    time.sleep(0.8)
    os.kill(workers, signal.SIGSTOP)
    time.sleep(0.6)
    os.kill(workers, signal.SIGCONT)
    # Timed from when they were sent, only one request in a thousand would have been slow.
    assert client.wait().total()["latency_ns"]["p90"] > 200e6


def test_ctrl_c_prints_what_was_measured(ioceil):
    client = ioceil.start("net", "--json", "--rate", "10MB/s", "--time", "30s")
    time.sleep(1.2)
    run = client.stop()
    assert run.status == 130 and not run.json["complete"]
    assert run.total()["incomplete"] and run.total()["bytes"] > 0


def test_no_server_is_quick_and_clear_also_as_json(ioceil):
    run = ioceil.json("net", f"127.0.0.1:{free_port()}", status=3, env=NO_TOKEN)
    assert run.seconds < 3 and not run.json["complete"]
    assert "ioceil serve" in run.finding("unfinished")["message"]


def test_a_search_stops_where_the_server_can_take_no_more(ioceil):
    server = serve(ioceil, prefix=["prlimit", "--nofile=258"])  # 256 are kept spare
    run = ioceil.json("net", server.address, "--test", "rr", *BRIEF, env=WITH_TOKEN)
    assert run.total()["clients"] == 1
    refused = ioceil("net", server.address, "--clients", 4, env=WITH_TOKEN, status=2)
    assert "ulimit -n" in refused.stderr


def test_a_dry_run_connects_to_nothing(ioceil):
    run = ioceil.json("net", f"127.0.0.1:{free_port()}", "--test", "stream,udp", "--dry-run")
    assert [plan["test"] for plan in run.json["plans"]] == ["stream", "udp"]
    assert run.json["plans"][0]["equivalent"].startswith("iperf3 -c 127.0.0.1")


@pytest.mark.parametrize("arguments, message", [
    ("--reverse --bidir", "Leave out --reverse"),
    ("--test stream --clients 4", "only for rr"),
    ("--test udp --block 70000", "65507"),
    ("--test udp --block 9000 --batch 64", "from 1 to 7"),
    ("--streams 2 --workers 3", "fewer --workers"),
    ("--clients 10001", "10000"),
    ("--congestion no-such-thing", "Choose from"),
    ("--protocol iperf3", "needs a server"),
    ("--protocol raw --reverse --dry-run localhost", "cannot do --reverse"),
    ("--bind 127.0.0.1", "Name one"),
    ("--bind 198.18.255.254 --dry-run localhost", "not an address of this machine"),
    ("--bind 127.0.0.1:5000 --dry-run localhost", "address alone"),
    ("localhost:70000", "up to 65535"),
    ("--dry-run http://localhost/", "HOST:PORT"),
    ("--dry-run localhost localhost", "--hosts"),
])
def test_what_cannot_be_obeyed_is_refused(ioceil, arguments, message):
    assert message in ioceil("net", *arguments.split(), status=2).stderr


@pytest.mark.parametrize("seconds, message", [("5s", "closed"), ("30s", "--server-max-duration")])
def test_iperf3_is_asked_for_no_longer_than_the_run(ioceil, seconds, message):
    """A stand-in for `iperf3 -s --server-max-duration 10`, as far as its decision."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        running = ioceil.start("net", f"127.0.0.1:{listener.getsockname()[1]}", "--protocol",
                               "iperf3", "--streams", 1, "--time", seconds)
        with listener.accept()[0] as control:
            control.recv(37, socket.MSG_WAITALL)
            control.sendall(bytes([9]))
            [length] = struct.unpack("!I", control.recv(4, socket.MSG_WAITALL))
            if json.loads(control.recv(length, socket.MSG_WAITALL))["time"] > 10:
                control.sendall(struct.pack("!bII", -2, 37, 0))
        run = running.wait()
    assert run.status == 3 and message in run.stdout + run.stderr
