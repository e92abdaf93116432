"""`ioceil serve`: tokens, limits, and clients that misbehave."""

import os
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import rigs
from harness import net
from harness.net import NO_TOKEN, TOKEN, WITH_TOKEN, Session, connect, read, serve

LIGHT = ("--rate", "1MB/s", "--time", "100ms")


def measure(ioceil, server, *arguments, env=WITH_TOKEN, **options):
    return ioceil.json("net", server.address, *(arguments or LIGHT), env=env, **options)


def start_long_run(ioceil, server):
    client = ioceil.start("net", server.address, "--json", "--rate", "1MB/s", "--time", "60s",
                          env=WITH_TOKEN)
    rigs.wait_until(server.crews, "the run")
    return client


def test_loopback_needs_no_token_and_names_resolve(ioceil):
    server = serve(ioceil, env=NO_TOKEN)
    run = ioceil.json("net", f"localhost:{server.port}", *LIGHT, env=NO_TOKEN)
    assert run.total()["peer"] == f"localhost:{server.port}"
    server.running.wait_for("stream on 1 connection: received")
    assert server.running.stop().status == 130


@pytest.mark.parametrize("ours, theirs, message", [
    (NO_TOKEN, WITH_TOKEN, "needs a token"),
    ({"IOCEIL_TOKEN": "another"}, WITH_TOKEN, "did not accept the token"),
    (WITH_TOKEN, NO_TOKEN, "cannot prove"),
])
def test_both_ends_must_have_the_same_token(ioceil, ours, theirs, message):
    server = serve(ioceil, env=theirs)
    assert message in measure(ioceil, server, env=ours, status=2).stderr


def test_a_token_file_works_however_it_was_saved(ioceil, tmp_path):
    server = serve(ioceil)
    file = tmp_path / "token"
    for content in (f" {TOKEN}\r\n\n".encode("utf-8-sig"), f"{TOKEN}\r\n".encode("utf-16")):
        file.write_bytes(content)
        run = measure(ioceil, server, "--token-file", file, *LIGHT, env=NO_TOKEN)
        assert TOKEN not in run.stdout
    for content, message in (("\n", "empty"), ("one\ntwo\n", "one line")):
        file.write_text(content)
        assert message in measure(ioceil, server, "--token-file", file, status=2).stderr


def test_a_server_that_cannot_prove_the_token_is_sent_neither_it_nor_data(ioceil):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = ioceil.start("net", f"127.0.0.1:{listener.getsockname()[1]}", env=WITH_TOKEN)
        with listener.accept()[0] as connection:
            heard = read(connection, 64)
            connection.sendall(net.preamble(net.PROVE_TOKEN) + bytes(48))
            heard += read(connection, 32)
            connection.sendall(net.preamble(net.ACCEPTED) + bytes(48))
            heard += read(connection, 1)
    run = client.wait()
    assert run.status == 2 and "could not prove" in run.stderr
    assert len(heard) == 96 and TOKEN.encode() not in heard


def test_the_handshake_is_as_documented(ioceil):
    server = serve(ioceil)
    with Session(server.port) as session:
        assert session.verdict == net.ACCEPTED and session.server_proved
    with Session(server.port, token="wrong") as session:
        assert session.verdict == net.WRONG_TOKEN and not session.server_proved
    with Session(server.port, service="other") as session:
        assert session.verdict == net.NO_SERVICE
    with connect(server.port) as connection:
        connection.sendall(net.preamble(net.CONTROL, version=2))
        assert read(connection, 8) == net.preamble(net.WRONG_VERSION)


def test_a_data_connection_needs_its_sessions_key_and_works_once(ioceil):
    server = serve(ioceil)
    with Session(server.port, service="echo") as session, ExitStack() as opened:
        def attach(hello):
            connection = opened.enter_context(connect(server.port))
            connection.sendall(hello)
            return connection

        assert read(attach(session.data_hello(net.STREAM, 0, key=b"wrong")), 32) == b""
        hello = session.data_hello(net.STREAM, 0)
        echo = attach(hello)
        assert read(echo, 32) == net.prove(session.key, "attached", hello[:32])
        again = attach(hello)
        echo.sendall(b"12345678")
        assert read(echo, 8) == b"12345678"
        echo.close()
        assert read(again, 32) == b""


def test_datagrams_go_only_to_the_host_that_holds_the_session(ioceil):
    server = serve(ioceil)
    with Session(server.port) as session, connect(server.port) as probe:
        assert session.order(test="udp", direction="receive", batch=1, rate=40960)[0] == "agreed"
        probe.sendall(session.data_hello(net.STREAM, 0) + bytes(8))
        assert len(read(probe, 40)) == 40
        with (socket.socket(type=socket.SOCK_DGRAM) as other,
              socket.socket(type=socket.SOCK_DGRAM) as own):
            other.bind(("127.0.0.2", 0))
            for source in (other, own):
                source.sendto(session.data_hello(net.DATAGRAM, 0), ("127.0.0.1", server.port))
            assert [session.receive()[0] for _ in range(2)] == ["attached", "ready"]
            session.send("go")
            own.settimeout(5)
            assert len(own.recv(8192)) == 4096
            with pytest.raises(BlockingIOError):
                other.recv(8192, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("order, message", [
    ({"flows": 129}, "from 1 to 128"),
    ({"block_bytes": 2**30}, "bytes in a block"),
    ({"flows": 128, "workers": 128, "block_bytes": 2**24}, "256 MiB"),
    ({"seconds": 11}, "--max-time"),
    ({"seconds": -1}, "malformed"),
    ({"taken_cpus": [1e9]}, "malformed"),
    ({"flows": "many"}, "flows should be a whole number"),
])
def test_orders_beyond_the_limits_are_refused(ioceil, order, message):
    with Session(serve(ioceil, "--max-time", "10s").port) as session:
        kind, body = session.order(**order)
    assert kind == "error" and message in body["message"]


def test_a_damaged_or_oversized_message_ends_its_session(ioceil):
    server = serve(ioceil)
    for spoil in (lambda frame: frame.replace(b"{", b"["),
                  lambda frame: struct.pack(">I", 2**20 + 1) + frame[4:]):
        with Session(server.port) as session:
            assert session.receive()[0] == "welcome"
            session.connection.sendall(spoil(session.frame("order")))
            assert session.receive() == (None, None)
    server.running.wait_for("damaged message")


def test_idle_connections_and_http_do_not_hold_up_a_client(ioceil):
    server = serve(ioceil)
    with ExitStack() as opened:
        for _ in range(600):
            opened.enter_context(connect(server.port))
        with connect(server.port) as browser:
            browser.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert read(browser, 1) == b""
        assert measure(ioceil, server).seconds < 4


def test_two_clients_run_at_once_and_are_told_so(ioceil):
    server = serve(ioceil)
    first = start_long_run(ioceil, server)
    time.sleep(0.6)
    second = measure(ioceil, server)
    assert "overlapped" in second.finding_ids
    assert first.stop().total()["net"]["overlapping_runs"] == 1
    assert "overlapped" not in measure(ioceil, server).finding_ids


def test_a_full_server_says_that_it_is_busy(ioceil):
    server = serve(ioceil)
    with ExitStack() as opened:
        for _ in range(64):
            opened.enter_context(Session(server.port, service="echo"))
        assert "busy" in measure(ioceil, server, status=3).finding("unfinished")["message"]


def test_a_killed_server_gives_a_partial_result_and_exit_3(ioceil):
    server = serve(ioceil)
    client = start_long_run(ioceil, server)
    time.sleep(1)
    server.running.send_signal(signal.SIGKILL)
    run = client.wait(5)
    assert run.status == 3 and not run.json["complete"] and "peer-lost" in run.finding_ids
    assert run.total()["incomplete"] and run.total()["net"]["counted"] == "acknowledged"
    assert run.total()["bytes_per_second"] == pytest.approx(1e6, rel=0.5)


def test_every_state_has_a_deadline(ioceil):
    server, frozen = serve(ioceil), serve(ioceil)
    client = start_long_run(ioceil, frozen)
    time.sleep(0.2)
    os.kill(frozen.sessions()[0], signal.SIGSTOP)
    with (connect(server.port) as silent, Session(server.port) as orderless,
          Session(server.port) as unattached, ThreadPoolExecutor() as pool):
        assert orderless.receive()[0] == "welcome" and unattached.order()[0] == "agreed"
        ends = [pool.submit(read, silent, 1), pool.submit(orderless.receive),
                pool.submit(unattached.receive)]
        assert [end.result(10) for end in ends] == [b"", (None, None), (None, None)]
    run = client.wait(4)
    assert run.status == 3 and "stopped answering" in run.finding("peer-lost")["message"]
    rigs.wait_until(lambda: not server.sessions(), "the sessions to end")


def test_runs_leave_no_descriptors_or_processes_behind(ioceil):
    server = serve(ioceil)
    descriptors = f"/proc/{server.running.pid}/fd"
    before = len(os.listdir(descriptors))
    for _ in range(50):
        with Session(server.port) as session:
            session.order()
    start_long_run(ioceil, server).stop(signal.SIGKILL)
    measure(ioceil, server)
    rigs.wait_until(lambda: len(os.listdir(descriptors)) == before and not server.sessions(),
                    "the server to be as it was")


def test_bad_settings_are_refused(ioceil, tmp_path):
    taken = serve(ioceil).address
    assert "choose another" in ioceil("serve", "--listen", taken, status=2).stderr
    assert "--dir" in ioceil("serve", "--dir", tmp_path / "absent", status=2).stderr
    assert "contradict" in ioceil("serve", "--no-auth", "--token-file", "-", status=2).stderr
