"""Disk figures against disks whose speed is known."""

import os
import subprocess
import zlib

import pytest
import rigs

MIB = 1 << 20
FIXED = ("--depth", "4", "--workers", "1")


@pytest.fixture
def hidden(lab):
    channel = lab(rigs.channel())
    return channel, lab(rigs.hidden_disk(channel))


@pytest.mark.parametrize("test, limits, field, bound", [
    ("seq-write", {"bytes_per_second": 5e6}, "bytes_per_second", "bandwidth"),
    ("rand-read", {"iops": 500}, "ops_per_second", "iops"),
])
def test_a_cgroup_throttle_is_recovered_and_named(ioceil, lab, test, limits, field, bound):
    disk = lab(rigs.disk("xfs"))
    group = lab(rigs.throttle(disk, **limits))
    run = ioceil.json("disk", disk, "--test", test, "--time", "1s", prefix=group.prefix)
    total = run.total(test)
    assert total[field] == pytest.approx(*limits.values(), rel=0.1)
    assert (total["limit"], total["trust"], total["disk"]["bound"]) == (
        "throttle", "verified", bound)
    assert group.path.name in run.finding("throttled")["message"]


@pytest.mark.parametrize("test, limits, field, bound", [
    ("seq-read", {"bytes_per_second": 10e6}, "bytes_per_second", "bandwidth"),
    ("rand-write", {"iops": 400}, "ops_per_second", "iops"),
])
def test_a_hidden_limit_is_the_disk(ioceil, hidden, test, limits, field, bound):
    channel, disk = hidden
    channel.limit(**limits)
    run = ioceil.json("disk", disk, "--test", test, "--time", "1s")
    total = run.total(test)
    assert total[field] == pytest.approx(*limits.values(), rel=0.1)
    assert (total["limit"], total["trust"], total["disk"]["bound"]) == ("disk", "verified", bound)
    assert "step-down" not in run.finding_ids


def test_operations_of_over_a_second_each_are_no_stalls(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=400e3)
    total = ioceil.json("disk", disk, "--test", "seq-write", "--block", "512k", "--depth", 1,
                        "--workers", 1, "--time", "2s").total()
    assert min(total["series"]["bytes_per_second"]) > 200e3 and total["margin"] < 0.6


def test_the_search_finds_the_knee_and_too_little_depth_is_named(ioceil, hidden):
    channel, disk = hidden
    channel.limit(iops=600)
    channel.delay(0.005)
    ceiling = ioceil.json("disk", disk, "--test", "rand-read", "--time", "1s").total()
    assert ceiling["ops_per_second"] == pytest.approx(600, rel=0.1)
    assert 4 <= ceiling["knee"]["depth"] <= 16 and ceiling["knee"]["latency_ns"]["p50"] >= 5e6
    alone = ioceil.json("disk", disk, "--test", "latency", "--time", "500ms").total()
    assert alone["limit"] == "concurrency"
    assert alone["latency_ns"]["p50"] == pytest.approx(5.5e6, rel=0.25)


def test_an_open_loop_times_requests_from_when_they_were_due(ioceil, hidden):
    channel, disk = hidden
    channel.limit(iops=400)
    under, over = ioceil.json("disk", disk, "--test", "rand-read", "--rate", "50%,200%", *FIXED,
                              "--time", "700ms").totals()
    assert under["ops_per_second"] == pytest.approx(200, rel=0.15) and under["limit"] == "none"
    assert over["ops_per_second"] == pytest.approx(400, rel=0.15) and over["limit"] == "disk"
    assert under["latency_ns"]["p50"] < 50e6 and over["latency_ns"]["max"] > 300e6


def test_buffered_writes_are_clocked_to_the_disk(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=10e6)
    run = ioceil.json("disk", disk, "--test", "seq-write", "--buffered", "--time", "1s")
    assert run.total()["bytes_per_second"] == pytest.approx(10e6, rel=0.15)
    assert run.total()["disk"]["unsynced_bytes_per_second"] > 50e6
    assert run.total()["limit"] == "disk"


def test_the_final_sync_is_inside_the_clock(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=10e6)
    channel.delay(sync_seconds=0.4)
    total = ioceil.json("disk", disk, "--test", "seq-write", "--block", "64k", *FIXED,
                        "--time", "500ms").total()
    assert total["disk"]["sync_seconds"] >= 0.4 and total["bytes_per_second"] < 7e6


def test_a_burst_is_reported_as_a_step(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=10e6)
    channel.burst(60e6, bytes_per_second=40e6)
    run = ioceil.json("disk", disk, "--test", "seq-write", "--block", "128k", *FIXED,
                      "--time", "3500ms")
    step = run.total()["step_down"]
    assert step["before_bytes_per_second"] == pytest.approx(40e6, rel=0.2)
    assert run.total()["bytes_per_second"] == pytest.approx(10e6, rel=0.15)
    assert 0.7 < step["at_seconds"] < 2.2 and "step-down" in run.finding_ids


def test_the_final_sync_is_not_charged_again_to_the_rate_after_a_step(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=10e6)
    channel.burst(50e6, bytes_per_second=40e6)
    channel.delay(0, sync_seconds=0.7)
    total = ioceil.json("disk", disk, "--test", "seq-write", "--block", "128k", *FIXED,
                        "--time", "3s").total()
    assert total["disk"]["sync_seconds"] > 0.6 and "step_down" in total
    assert total["bytes_per_second"] == pytest.approx(10e6, rel=0.1)


def test_filling_behind_a_hosts_cache_leaves_time_to_search(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.cached_disk(channel))
    channel.limit(bytes_per_second=30e6)
    run = ioceil.json("disk", disk, "--test", "rand-read", "--time", "300ms")
    assert len({trial["depth"] for trial in run.measurements(stage="search")}) >= 3


def test_a_cpu_quota_is_a_throttle(ioceil, lab):
    total = ioceil.json("disk", "--no-op", *FIXED, "--time", "700ms",
                        prefix=lab(rigs.cpu_quota(0.1)).prefix).total()
    assert (total["limit"], total["disk"]["throttle"]["value"]) == ("throttle", 0.1)


def test_memory_and_journalled_data_are_suspect(ioceil, lab):
    memory, journalled = lab(rigs.mount("none", "tmpfs")), lab(rigs.disk("ext4", "data=journal"))
    run = ioceil.json("disk", memory, journalled, "--test", "seq-write,rand-read", *FIXED,
                      "--block", "4k", "--time", "100ms", "--size", "8M")
    assert [total["trust"] for total in run.totals()] == ["suspect"] * 4
    assert run.finding("memory-backed")["subject"] == str(memory)
    assert run.finding("direct-io-ignored")["subject"] == str(journalled)


def test_commits_without_flushes_are_suspect(ioceil, lab):
    careless, sound = lab(rigs.disk("ext4", "nobarrier")), lab(rigs.disk())
    run = ioceil.json("disk", careless, sound, "--test", "commit", "--time", "100ms")
    assert [total["trust"] for total in run.totals()] == ["suspect", "verified"]
    assert run.finding("no-flush")["subject"] == str(careless)


def test_fuse_has_no_counters(ioceil, lab):
    channel = lab(rigs.channel())
    run = ioceil.json("disk", channel.path, "--test", "rand-read", *FIXED, "--time", "100ms",
                      "--size", "4M")
    assert run.total()["trust"] == "unverified" and not list(channel.path.iterdir())


def test_compression_gives_no_free_speed(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel, "btrfs", "compress-force=zstd"))
    channel.limit(bytes_per_second=20e6)
    total = ioceil.json("disk", disk, "--test", "seq-write", "--buffered", "--time", "1s").total()
    assert 5e6 < total["bytes_per_second"] < 22e6


def test_holes_are_not_read(ioceil, lab):
    disk = lab(rigs.disk())
    patchy, hollow = disk.path / "patchy", disk.path / "hollow"
    for file in (patchy, hollow):
        subprocess.run(["fallocate", "-l", "32M", file], check=True)
    with patchy.open("r+b") as file:
        for offset in (3 * MIB, 20 * MIB):
            os.pwrite(file.fileno(), os.urandom(MIB), offset)
    run = ioceil.json("disk", patchy, hollow, "--test", "rand-read", *FIXED, "--time", "100ms")
    assert [total["trust"] for total in run.totals()] == ["verified", "suspect"]
    assert run.totals()[0]["disk"]["span_bytes"] == 2 * MIB
    assert "30 MiB" in run.finding("unwritten-extents")["message"]


def test_written_data_is_incompressible_and_unique(ioceil, lab):
    device = lab(rigs.loop_device(16 * MIB)).device
    ioceil("disk", device, "--destroy-data", device, "--test", "seq-write", "--size", "8M",
           "--block", "64k", "--depth", "4", "--workers", "2", "--time", "300ms", status=0)
    data = device.read_bytes()
    assert len({data[at:at + 512] for at in range(0, 8 * MIB, 512)}) == 8 * MIB // 512
    assert len(zlib.compress(data[:8 * MIB], 1)) > 8 * MIB
    assert data[8 * MIB:] == bytes(8 * MIB)


def test_a_cache_behind_direct_io_does_not_break_the_time_budget(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel, options="data=journal"))
    channel.limit(bytes_per_second=4e6)
    run = ioceil.json("disk", disk, "--test", "rand-write", *FIXED, "--time", "300ms", timeout=12)
    channel.reset()
    assert run.total()["trust"] == "suspect"


def test_a_slow_sync_is_a_small_part_of_buffered_writing(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=10e6)
    channel.delay(0, sync_seconds=0.04)
    run = ioceil.json("disk", disk, "--test", "seq-write", "--buffered", "--time", "1500ms")
    assert run.total()["bytes_per_second"] > 5.5e6
