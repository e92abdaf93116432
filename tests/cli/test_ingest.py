"""The ladder, locally and against servers on loopback."""

import fcntl
import gzip
import json
import os
import pty
import re
import signal
import stat
import struct
import subprocess
import termios

import pytest

import rigs
from harness import BINARY, net, ocfl
from harness.ingest import (QUICK, SLOW, TOKEN, await_commits, await_empty, files_under, leftovers,
                            rungs, start_store)

SMALL = ("--objects", 6, "--object-size", "300k", *QUICK)


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


def receivers(measurement):
    return measurement["ingest"]["receivers"]


@pytest.mark.parametrize("engine", ["auto", "sync"])
def test_the_top_rung_commits_exactly_the_workload(ioceil, store, engine):
    (store / "0-1").write_text("mine")
    run = ioceil.json("ingest", store, "--objects", 5, "--object-size", 1_000_003, *QUICK,
                      "--engine", engine)
    assert list(rungs(run)) == ["network", "disk", "both", "commit"]
    top = run.total("ingest")
    assert (top["stage"], top["ops"], top["bytes"]) == ("commit", 5, 5_000_015)
    assert (receivers(top)[0]["commits"], receivers(top)[0]["stored_bytes"]) == (5, 5_000_015)
    assert top["ingest"]["floor_seconds"] == pytest.approx(top["seconds"])
    assert sum(rung["ingest"]["cost_seconds"] for rung in rungs(run).values()) == pytest.approx(
        top["seconds"], rel=1e-4)
    assert top["engine"] == "sync" or engine == "auto"
    assert leftovers(store) == ["0-1"] and (store / "0-1").read_text() == "mine"


def test_stages_pile_up_in_order_on_data_of_the_stated_kind(ioceil, store):
    run = ioceil.json("ingest", store, "--objects", 4, "--object-size", "4M", *QUICK,
                      "--stage", "md5,gzip,aes", "--compressibility", "75%")
    top = run.total()
    assert list(rungs(run))[4:] == top["ingest"]["stages"] == ["md5", "gzip", "aes"]
    assert top["ingest"]["compressibility"] == pytest.approx(0.75, abs=0.02)
    assert receivers(top)[0]["stored_bytes"] == pytest.approx(top["bytes"] / 4, rel=0.05)
    assert receivers(top)[0]["stage_share"] > receivers(rungs(run)["commit"])[0]["stage_share"]


def test_a_sample_decides_the_contents(ioceil, store, tmp_path):
    sample = tmp_path / "sample"
    sample.write_bytes(os.urandom(100_000).hex().encode())
    top = ioceil.json("ingest", store, *SMALL, "--stage", "gzip", "--sample", sample).total()
    assert top["ingest"]["compressibility"] == pytest.approx(0.43, abs=0.04)
    assert receivers(top)[0]["stored_bytes"] == pytest.approx(top["bytes"] * 0.57, rel=0.07)


def test_sizes_come_from_a_tree_whose_links_are_not_followed(ioceil, store, tmp_path):
    tree = tmp_path / "tree"
    (tree / "deep").mkdir(parents=True)
    for name, size in {"empty": 0, "a": 1, "deep/b": 4096, "deep/c": 700_001}.items():
        (tree / name).write_bytes(bytes(size))
    (tree / "loop").symlink_to(tree)
    top = ioceil.json("ingest", store, "--sizes-from", tree, *QUICK).total()
    assert (top["objects"], top["ops"], top["bytes"]) == (4, 4, 704_098)


@pytest.mark.parametrize("text", [
    b"100\n4k\n1 MB\n",
    b'\xef\xbb\xbfsize\r\n"100",\r\n\r\n4096 # a page\r\n1000000',
    "100\n4KiB\n1MB\n".encode("utf-16"),
])
def test_sizes_come_from_a_list(ioceil, store, text):
    run = ioceil.json("ingest", store, "--sizes-from", "-", "--dry-run", stdin=text)
    assert "3 objects of 327 KiB on average" in run.json["plans"][-1]["action"]


@pytest.mark.parametrize("text, complaint", [
    ("100\n12 photo.jpg\n", "line 2"),
    ("size\n#N/A\n12\n", "line 2"),
    ("size (MB)\n12\n", "names a unit"),
    ("0\n", "no size above 0"),
])
def test_a_doubtful_list_is_refused(ioceil, store, text, complaint):
    assert complaint in ioceil("ingest", store, "--sizes-from", "-", stdin=text, status=2).stderr


def test_a_list_of_sizes_gives_a_ladder_for_each(ioceil, store):
    run = ioceil("ingest", store, "--objects", 4, "--object-size", "4k,1M", *QUICK, status=0)
    assert re.findall(r"4 objects of (\S+ \S+)", run.stdout) == ["4 KiB", "1 MiB"]
    assert run.stdout.count("The floor is") == run.stdout.count("+ commit") == 2


@pytest.mark.parametrize("arguments, complaint", [
    ((), "needs a place"),
    ((".", "--peer", "127.0.0.1"), "only one place"),
    ((".", "--layout", "ocfl", "--stage", "sha512,gzip"), "sha512 after gzip"),
    ((".", "--pid", 1), "one --url"),
    (("absent",), "No such file"),
    ((".", "--replicas", 2), "2 replicas in 1 place"),
    (("--peer", "127.0.0.1,127.0.0.1:7801", "--dry-run"), "named twice"),
    ((".", "--objects", 2, "--workers", 3), "3 workers busy"),
    ((".", "--objects", 1000, "--object-size", "10T"), "half of what is free"),
    ((".", "--sizes-from", ".", "--objects", 3), "Leave out --objects"),
    ((".", "--sample", "/dev/null"), "at least 64 KiB"),
    ((".", "--compressibility", "99%"), "at most 95%"),
])
def test_bad_requests_are_refused(ioceil, store, arguments, complaint):
    assert complaint in ioceil("ingest", *arguments, cwd=store, status=2).stderr
    assert not leftovers(store)


def test_a_dry_run_does_not_touch_the_directory(ioceil, store):
    before = store.stat().st_mtime_ns
    run = ioceil.json("ingest", store, "--stage", "sha1", "--object-size", "1M", "--dry-run")
    assert [plan["test"] for plan in run.json["plans"]][3:] == ["commit", "sha1"]
    assert run.json["plans"][-1]["space_bytes"] == pytest.approx(100 << 20, rel=0.01)
    assert store.stat().st_mtime_ns == before


def test_without_io_uring_it_falls_back(ioceil, store):
    run = ioceil.json("ingest", store, *SMALL, prefix=rigs.refusing())
    assert run.total()["engine"] == "sync" and "engine-fallback" in run.finding_ids


def test_ctrl_c_gives_a_partial_result_and_leaves_nothing(ioceil, store):
    running = ioceil.start("ingest", store, *SLOW, "--json")
    await_commits(store)
    (private,) = store.iterdir()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    run = running.stop()
    assert run.status == 130 and not run.json["complete"] and "network" in rungs(run)
    assert not leftovers(store)


def test_killing_the_whole_process_group_leaves_nothing(ioceil, store):
    running = ioceil.start("ingest", store, *SLOW)
    await_commits(store)
    os.killpg(running.pid, signal.SIGKILL)
    await_empty(store)


def test_replicas_go_to_that_many_of_the_peers(ioceil, tmp_path):
    stores = [tmp_path / name for name in "abc"]
    for directory in stores:
        directory.mkdir()
    peers = [start_store(ioceil, directory)[1] for directory in stores]
    run = ioceil.json("ingest", "--peer", ",".join(peers[:2]), "--peer", peers[2], *SMALL,
                      "--replicas", 2, env=TOKEN)
    top = run.total(stage="replicas", replicas=2, nodes=3, ops=6, bytes=6 * 300 * 1024)
    assert [(each["peer"], each["commits"]) for each in receivers(top)] == [(p, 4) for p in peers]
    assert rungs(run)["commit"]["replicas"] == 1
    assert not any(map(leftovers, stores))


def test_a_server_without_a_directory_refuses(ioceil):
    server = ioceil.start("serve", "--listen", "127.0.0.1:0", env=TOKEN)
    peer = server.wait_for(r"Listening on (\S+)")[1]
    assert "serve --dir" in ioceil("ingest", "--peer", peer, env=TOKEN, status=2).stderr


def test_a_killed_client_leaves_nothing_and_the_server_goes_on(ioceil, store):
    _, peer = start_store(ioceil, store)
    running = ioceil.start("ingest", "--peer", peer, *SLOW, env=TOKEN)
    await_commits(store)
    assert all(re.fullmatch(r"\d+(\.part)?|\.owner", file.name) for file in files_under(store))
    running.stop(signal.SIGKILL)
    await_empty(store)
    assert ioceil.json("ingest", "--peer", peer, *SMALL, env=TOKEN).total()["ops"] == 6


def test_a_killed_server_leaves_nothing_and_is_reported(ioceil, store):
    server, peer = start_store(ioceil, store)
    running = ioceil.start("ingest", "--peer", peer, *SLOW, "--json", env=TOKEN)
    await_commits(store)
    server.stop(signal.SIGKILL)
    run = running.wait(5)
    assert run.status == 3 and run.finding("peer-lost")["subject"] == peer
    await_empty(store)


def test_a_size_that_cannot_fit_is_refused_before_any_is_measured(ioceil, store):
    run = ioceil("ingest", store, "--objects", 10_000, "--object-size", "1k,8T", *QUICK, status=2)
    assert "8 TiB" in run.stderr and not run.stdout


def test_the_ladder_fits_80_columns(ioceil, store):
    ladder = ioceil.json("ingest", store, *SMALL).json
    for rung in ladder["measurements"]:
        rung["limit"] = "concurrency"
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([BINARY, "report", "-"], input=json.dumps(ladder).encode(), stdout=terminal,
                   env={**os.environ, "NO_COLOR": "1"}, check=True, timeout=60)
    os.close(terminal)
    with open(screen, "rb") as drawn:
        rows = [line for line in drawn.read1().decode().splitlines() if "/s " in line]
    assert len(rows) >= 4 and max(map(len, rows)) <= 80, "\n".join(rows)


def test_ocfl_is_a_rung_with_a_floor_both_with_and_without_syncs(ioceil, store, tmp_path):
    run = ioceil("ingest", store, *SMALL, "--layout", "ocfl", "--stage", "md5", "-o",
                 tmp_path / "out", status=0)
    ladder = rungs(run)
    assert list(ladder) == ["network", "disk", "both", "md5", "sha512", "ocfl", "commit"]
    assert [name for name in ladder if "layout" in ladder[name]["ingest"]] == ["ocfl", "commit"]
    assert [receivers(ladder[name])[0]["commits"] for name in ("ocfl", "commit")] == [0, 6]
    assert "Without a sync" in run.stdout and not leftovers(store)


@pytest.mark.parametrize("options", [
    ("--engine", "sync"),
    ("--stage", "aes"),
    ("--stage", "gzip,aes", "--layout", "ocfl"),
    ("--stage", "aes,gzip"),
])
def test_what_was_stored_is_read_back(ioceil, store, options):
    sizes = [0, 1, 4097, 131_072, 1_179_648, 3_000_001]
    run = ioceil.json("ingest", store, "--sizes-from", "-", "--read-back", *QUICK, *options,
                      stdin="\n".join(map(str, sizes)))
    reads = run.total("read-back", direction="read", ops=6, bytes=sum(sizes))
    assert receivers(reads)[0]["stored_bytes"] == receivers(run.total("ingest"))[0]["stored_bytes"]
    assert reads["ingest"]["corrupt_objects"] == 0
    assert 0 < reads["ingest"]["first_byte_ns"]["max"] <= reads["latency_ns"]["max"]
    assert not leftovers(store)


def test_a_list_of_workers_gives_a_total_for_each_and_one_knee(ioceil, store, tmp_path):
    run = ioceil("ingest", store, *SMALL, "--workers", "1,3", "-o", tmp_path / "out", status=0)
    assert [total["workers"] for total in run.totals()] == [1, 3]
    assert sum("knee" in total for total in run.totals()) == 1
    assert run.stdout.count("The floor is") == 1 and "WORKERS" in run.stdout


@pytest.mark.parametrize("commits, stages", [(False, ["sha512"]), (True, ["gzip", "sha512"])])
def test_the_tree_meets_the_ocfl_specification(ioceil, store, commits, stages):
    """A server keeps a rung's files until it is told to stop."""
    sizes = [0, 5, 131_072, 1_000_003]
    server = net.serve(ioceil, "--dir", store)
    with net.Session(server.port, service="ingest") as session:
        session.receive()
        session.send("order", workers=2, engine="auto", stores=True, commits=commits, layout="ocfl",
                     stages=stages, sizes=sizes, largest_bytes=max(sizes), warm_up_seconds=0,
                     seconds=30, most_bytes=3_000_000)
        assert [session.receive()[0] for _ in range(2)] == ["prepared", "ready"]
        session.send("go")
        assert [session.receive()[0] for _ in range(2)] == ["going", "done"]
        declaration, = store.rglob("0=ocfl_1.1")
        objects = ocfl.read_storage_root(declaration.parent)
    unpack = gzip.decompress if "gzip" in stages else bytes
    assert len(objects) >= 8
    assert {len(unpack(files["data"])) for files in objects.values()} == set(sizes)
    await_empty(store)
