"""Ingest over links and onto disks of known speed, and when they fail."""

import pytest

import rigs
from harness.ingest import (QUICK, TOKEN, await_commits, await_empty, files_under, leftovers,
                            rungs, start_store)
from rigs.core import MIB
from rigs.nginx import webdav

SLOWER, FASTER = 10e6, 30e6
WORKLOAD = ("--objects", 8, "--object-size", "2M", "--time", "0.5s")
LONG_WORKLOAD = ("--objects", 200, "--object-size", "1M", *QUICK)


def link_carrying(lab, bytes_per_second):
    return lab(rigs.link(bytes_per_second * 8 / rigs.TCP_PAYLOAD_SHARE))


@pytest.mark.parametrize("link_rate, disk_rate, costliest, limit", [
    (SLOWER, FASTER, "network", "network"),
    (FASTER, SLOWER, "disk", "throttle"),
])
def test_the_lower_of_link_and_disk_is_reached_and_named(ioceil, lab, link_rate, disk_rate,
                                                         costliest, limit):
    near, far = link_carrying(lab, link_rate)
    disk = lab(rigs.disk())
    _, peer = start_store(ioceil, disk, far, lab(rigs.throttle(disk, disk_rate)).prefix)
    run = ioceil.json("ingest", "--peer", peer, *WORKLOAD, prefix=near.prefix, env=TOKEN)
    top = run.total()
    assert top["bytes_per_second"] == pytest.approx(SLOWER, rel=0.15)
    assert (top["ingest"]["costliest"], top["limit"]) == (costliest, limit)
    assert top["trust"] == "verified" and ("throttled" in run.finding_ids) == (limit == "throttle")
    assert rungs(run)["network"]["bytes_per_second"] == pytest.approx(link_rate, rel=0.3)
    assert rungs(run)["disk"]["bytes_per_second"] == pytest.approx(disk_rate, rel=0.35)


def test_slow_flushes_make_commits_the_costliest_rung(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.delay(0, sync_seconds=0.03)
    top = ioceil.json("ingest", disk, "--objects", 10, "--object-size", "16k", "--workers", 1,
                      "--time", "0.4s").total()
    assert (top["ingest"]["costliest"], top["limit"]) == ("commit", "sync")
    assert top["ingest"]["receivers"][0]["device_flushes"] >= 10
    assert top["latency_ns"]["p50"] > 30e6


def test_gzip_on_a_fast_disk_is_the_costliest_rung(ioceil, lab):
    top = ioceil.json("ingest", lab(rigs.disk("xfs")), "--objects", 4, "--object-size", "8M",
                      "--stage", "gzip", "--time", "0.2s").total()
    assert (top["ingest"]["costliest"], top["limit"]) == ("gzip", "cpu")


@pytest.mark.long
def test_replicas_share_the_senders_link(ioceil, lab):
    sender, *hosts = lab(rigs.bridge(3))
    sender.shape(SLOWER * 8 / rigs.TCP_PAYLOAD_SHARE)
    peers = [start_store(ioceil, lab(rigs.scratch_directory()), host)[1] for host in hosts]
    run = ioceil.json("ingest", "--peer", ",".join(peers), "--replicas", 2, "--objects", 8,
                      "--object-size", "1M", "--time", "0.3s", prefix=sender.prefix, env=TOKEN)
    assert run.total()["bytes_per_second"] == pytest.approx(SLOWER / 2, rel=0.2)
    assert run.total()["limit"] == "network" and "memory-backed" in run.finding_ids


def test_where_space_is_short_there_are_fewer_objects(ioceil, lab):
    disk = lab(rigs.disk(options="nobarrier", size=300 * MIB))
    run = ioceil.json("ingest", disk, *QUICK)
    assert run.total()["objects"] == 1 and {"fewer-objects", "no-flush"} <= run.finding_ids
    assert "half of what is free" in ioceil("ingest", disk, "--objects", 3, status=2).stderr
    assert not leftovers(disk)


def test_it_stops_before_a_disk_that_others_fill_is_full(ioceil, lab):
    disk = lab(rigs.disk(size=256 * MIB))
    group = lab(rigs.throttle(disk, 40e6))
    running = ioceil.start("ingest", disk, "--objects", 90, "--object-size", "1M", *QUICK, "--json",
                           prefix=group.prefix)
    await_commits(disk)
    rigs.step("fallocate", "-l", "130M", disk.path / "theirs")
    run = running.wait()
    assert run.status == 3 and "no-room" in run.finding_ids
    assert leftovers(disk) == ["theirs"]


def start_on_hidden_disk(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(40e6)
    running = ioceil.start("ingest", disk, *LONG_WORKLOAD, "--json")
    await_commits(disk)
    return channel, disk, running


def test_a_failing_disk_is_reported(ioceil, lab):
    channel, _, running = start_on_hidden_disk(ioceil, lab)
    channel.fail(writes=True)
    run = running.wait(10)
    assert run.status == 3 and "io-error" in run.finding_ids and run.total()["incomplete"]
    assert "floor_seconds" not in run.total()["ingest"]


@pytest.mark.long
def test_a_stalled_disk_does_not_hold_the_report_up(ioceil, lab):
    channel, disk, running = start_on_hidden_disk(ioceil, lab)
    channel.stall(60)
    run = running.wait(30)
    assert run.status == 3 and "stalled" in run.finding_ids
    channel.reset()
    await_empty(disk)


@pytest.mark.long
def test_a_dead_link_ends_both_sides(ioceil, lab):
    near, far = link_carrying(lab, FASTER)
    store = lab(rigs.scratch_directory())
    _, peer = start_store(ioceil, store, far)
    running = ioceil.start("ingest", "--peer", peer, *LONG_WORKLOAD, "--json", prefix=near.prefix,
                           env=TOKEN)
    await_commits(store)
    far.black_hole()
    run = running.wait(15)
    assert run.status == 3 and "peer-lost" in run.finding_ids
    await_empty(store)


def test_uploads_over_a_slow_link_are_not_blamed_on_the_sender(ioceil, lab):
    near, far = link_carrying(lab, SLOWER)
    server = lab(webdav(host=far))
    run = ioceil.json("ingest", "--url", server.url, "--objects", 8, "--object-size", "2M",
                      prefix=near.prefix)
    assert run.total()["bytes_per_second"] == pytest.approx(SLOWER, rel=0.15)
    assert run.total()["limit"] == "unknown" and "client-bound" not in run.finding_ids


def test_a_server_whose_disk_fills_is_sent_no_more(ioceil, lab):
    disk = lab(rigs.disk(size=256 * MIB))
    server = lab(webdav(directory=disk.path))
    run = ioceil.json("ingest", "--url", server.url, status=3)
    assert "stopped there" in run.finding("upload-failed")["message"]
    assert sum(method == "PUT" for method, _, _ in server.requests()) < 30
    rigs.wait_until(lambda: not files_under(disk), "nginx to drop the uploads that were cut short")


@pytest.mark.parametrize("link_rate, disk_rate, limit", [(SLOWER, FASTER, "network"),
                                                         (FASTER, SLOWER, "disk")])
def test_a_read_back_gets_past_the_page_cache(ioceil, lab, link_rate, disk_rate, limit):
    near, far = link_carrying(lab, link_rate)
    channel = lab(rigs.channel())
    _, peer = start_store(ioceil, lab(rigs.hidden_disk(channel)), far)
    channel.limit(disk_rate)
    reads = ioceil.json("ingest", "--peer", peer, "--objects", 120, "--object-size", "100k", *QUICK,
                        "--read-back", prefix=near.prefix, env=TOKEN).total("read-back")
    assert reads["bytes_per_second"] == pytest.approx(SLOWER, rel=0.2)
    assert (reads["limit"], reads["trust"]) == (limit, "verified")
    assert channel.counter("read_bytes") >= reads["bytes"]


@pytest.mark.parametrize("stages", [(), ("--stage", "gzip")])
def test_a_disk_that_spoils_objects_is_found_out(ioceil, lab, stages):
    channel = lab(rigs.channel())
    _, peer = start_store(ioceil, lab(rigs.hidden_disk(channel)))
    channel.damage("flip", every=1000)
    run = ioceil.json("ingest", "--peer", peer, "--objects", 16, "--object-size", "1M", *QUICK,
                      *stages, "--read-back", env=TOKEN, status=3)
    assert "data-mismatch" in run.finding_ids
    assert 0 < run.total("read-back")["ingest"]["corrupt_objects"] < 16


def test_ocfl_objects_pay_for_their_syncs_only_on_the_top_rung(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.delay(0, sync_seconds=0.005)
    run = ioceil.json("ingest", disk, "--objects", 10, "--object-size", "16k", "--workers", 1,
                      "--layout", "ocfl", "--time", "0.4s")
    unsynced, top = rungs(run)["ocfl"], run.total()
    assert (top["ingest"]["costliest"], top["limit"]) == ("commit", "sync")
    assert unsynced["ops_per_second"] > 2 * top["ops_per_second"]
    assert unsynced["trust"] == "verified"


def early_answers(lab):
    """nginx, which never syncs, behind a link that is three times as fast as its disk."""
    near, far = link_carrying(lab, FASTER)
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(SLOWER)
    return near, far, disk, lab(webdav(host=far, directory=disk.path))


def test_a_server_that_answers_before_it_stores_is_held_to_its_disk(ioceil, lab, tmp_path):
    near, far, disk, server = early_answers(lab)
    _, peer = start_store(ioceil, disk, far)
    ioceil("ingest", "--peer", peer, *WORKLOAD, "-o", tmp_path / "floor", prefix=near.prefix,
           env=TOKEN, status=0)
    ioceil("ingest", "--url", server.url, *WORKLOAD[:4], "-o", tmp_path / "upload",
           prefix=near.prefix, status=0)
    run = ioceil.json("explain", tmp_path / "floor", tmp_path / "upload", "--what-if", "net=4x")
    assert run.verdict["cause"] == "disk"
    assert run.verdict["ceiling_bytes_per_second"] == pytest.approx(SLOWER, rel=0.35)
    assert run.verdict["predictions"][0]["bytes_per_second"] == pytest.approx(SLOWER, rel=0.35)
    assert "acknowledged-early" in run.finding_ids and "above-ceiling" not in run.finding_ids


def test_one_command_loads_watches_measures_and_explains(ioceil, lab):
    near, _, disk, server = early_answers(lab)
    run = ioceil.json("ingest", "--url", server.url, "--pid", server.pid, *WORKLOAD,
                      prefix=near.prefix)
    assert run.total("http-put")["ops"] == 8 and run.total("ingest")["target"] == str(disk.path)
    verdict, = run.json["verdicts"]
    assert (verdict["cause"], verdict["confidence"]) == ("disk", "clear")
    assert "acknowledged-early" in run.finding_ids and not files_under(disk)
