"""`ioceil fio` on disks of known behaviour, and on devices."""

import hashlib
import re
import shutil
import subprocess

import pytest
import rigs
from rigs.processes import wait_until

MIB = 1 << 20
TIMED = ("--ioengine=libaio", "--direct=1", "--size=4m", "--time_based", "--runtime=1500ms",
         "--ramp_time=300ms")


@pytest.fixture
def hidden(lab):
    channel = lab(rigs.channel())
    yield channel, lab(rigs.hidden_disk(channel))
    channel.reset()


def test_a_capped_writer_leaves_the_reader_the_rest(ioceil, hidden):
    channel, disk = hidden
    channel.limit(iops=400)
    run = ioceil.json("fio", *TIMED, f"--directory={disk}", "--iodepth=8", "--name=a",
                      "--rw=randread", "--name=b", "--rw=randwrite", "--overwrite=1",
                      "--rate_iops=100")
    reader, writer = run.total("rand-read"), run.total("rand-write")
    assert (reader["ops_per_second"], writer["ops_per_second"]) == pytest.approx((300, 100), rel=.2)
    assert (reader["limit"], reader["trust"], writer["limit"]) == ("disk", "verified", "none")


def test_too_little_depth_is_named(ioceil, hidden):
    channel, disk = hidden
    channel.delay(0.01)
    run = ioceil.json("fio", *TIMED, f"--directory={disk}", "--name=a", "--rw=randread")
    assert run.total("rand-read")["limit"] == "concurrency"


def test_slow_writes_do_not_hide_in_a_mixed_load(ioceil, lab):
    disk = lab(rigs.disk())
    group = lab(rigs.throttle(disk, iops=200))
    run = ioceil.json("fio", *TIMED, f"--directory={disk}", "--name=a", "--rw=randrw",
                      "--rwmixread=10", "--iodepth=32", prefix=group.prefix)
    reads, writes = (run.total("rand-mixed", direction=side) for side in ("read", "write"))
    assert writes["ops_per_second"] == pytest.approx(200, rel=0.2) and writes["limit"] == "throttle"
    assert reads["latency_ns"]["p50"] < writes["latency_ns"]["p50"] / 4


def test_writes_that_a_hosts_cache_took_are_flagged(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.cached_disk(channel))
    channel.limit(bytes_per_second=8e6)
    run = ioceil.json("fio", "--name=a", f"--directory={disk}", "--rw=write", "--direct=1",
                      "--bs=1m", "--size=8m")
    assert run.total("seq-write")["trust"] == "suspect" and "cached-figure" in run.finding_ids


def test_a_device_is_written_only_with_consent_and_only_where_the_job_says(ioceil, lab):
    device = lab(rigs.loop_device(16 * MIB)).device
    job = ("fio", "--name=a", f"--filename={device}", "--rw=randwrite", "--direct=1", "--bs=64k",
           "--offset=2m", "--size=1m", "--offset_increment=4m", "--numjobs=2")
    before = hashlib.sha256(device.read_bytes()).digest()
    assert "--destroy-data" in ioceil(*job, status=2).stderr
    ioceil(*job, "--destroy-data", lab(rigs.loop_device(16 * MIB)).device, status=2)
    ioceil(*job, "--destroy-data", device, "--dry-run", status=0)
    assert ioceil.json(*job, "--rw=randread").total("rand-read")["bytes"] == 2 * MIB
    assert hashlib.sha256(device.read_bytes()).digest() == before
    ioceil(*job, "--destroy-data", device, status=0)
    content = device.read_bytes()
    written = [at >> 16 for at in range(0, len(content), 1 << 16) if any(content[at:at + 64])]
    assert written == [*range(32, 48), *range(96, 112)]


def test_the_size_that_is_offered_does_fit(ioceil, lab):
    disk = lab(rigs.disk(size=64 * MIB))
    job = ("fio", "--name=a", f"--directory={disk}", "--numjobs=4", "--direct=1", "--bs=256k")
    fitting = re.search(r"size=\d+[km]", ioceil(*job, "--size=30g", status=2).stderr)[0]
    assert ioceil.json(*job, f"--{fitting}").total("seq-read")["bytes"] > 16 * MIB


def test_a_failing_disk_ends_every_job_of_the_group(ioceil, hidden, tmp_path):
    channel, disk = hidden
    channel.fail(reads=True)
    run = ioceil.json("fio", "--direct=1", "--size=1m", "--time_based", "--runtime=60",
                      "--rate_iops=100", "--name=a", f"--directory={disk}", "--name=b",
                      f"--directory={tmp_path}", status=3, timeout=20)
    assert [finding["subject"] for finding in run.json["findings"]
            if finding["id"] == "io-error"] == [str(disk)]


def test_reads_that_a_cache_below_answers_are_flagged(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=40e6, iops=400)
    channel.read_cache(64 * MIB, caches_writes=True)
    run = ioceil.json("fio", *TIMED, "--size=96m", f"--directory={disk}", "--name=a",
                      "--rw=randread", "--iodepth=8")
    assert run.total("rand-read")["trust"] == "suspect"
    assert run.finding("cache-below")["severity"] == "warning"


@pytest.mark.parametrize("words", [
    ("fio", *TIMED, "--name=a", "--rw=randread", "--iodepth=256", "--numjobs=4", "--directory"),
    ("disk", "--test", "rand-read", "--depth", 256, "--workers", 4, "--time", 1.5, "--size",
     "16M")])
def test_a_throttle_does_not_charge_twice_for_more_than_the_queue_holds(ioceil, lab, words):
    disk = lab(rigs.disk())
    group = lab(rigs.throttle(disk, iops=3000))
    total = ioceil.json(*words, disk, prefix=group.prefix).total("rand-read")
    assert total["ops_per_second"] == pytest.approx(3000, rel=0.12)


def test_reads_of_a_blank_device_are_suspect(ioceil, lab):
    device = lab(rigs.loop_device(16 * MIB)).device
    run = ioceil.json("fio", "--name=a", f"--filename={device}", "--direct=1", "--bs=1m")
    assert run.total("seq-read")["trust"] == "suspect" and "unwritten-extents" in run.finding_ids


def test_the_jobs_give_their_space_back_when_another_needs_it(ioceil, lab):
    disk = lab(rigs.disk(size=128 * MIB))
    free = shutil.disk_usage(disk.path).free
    running = ioceil.start("fio", f"--directory={disk}", "--size=8m", "--direct=1", "--rw=write",
                           "--time_based", "--runtime=30", "--rate_iops=100", "--name=a",
                           "--name=b", "--json")
    wait_until(lambda: shutil.disk_usage(disk.path).free < free - 15 * MIB, "the scratch files")
    subprocess.run(["fallocate", "-l", str(free - 17 * MIB), disk.path / "hog"], check=True)
    run = running.wait(15)
    assert run.status == 3 and "no-room" in run.finding_ids


def test_a_neighbours_writes_do_not_verify_a_cached_figure(ioceil, lab):
    disk = lab(rigs.disk())
    common = ["--ioengine=psync", "--rw=write", "--bs=64k", "--size=1m", "--time_based"]
    with subprocess.Popen(["fio", "--name=neighbour", f"--directory={disk}", *common, "--direct=1",
                           "--rate=20m", "--runtime=20"], stdout=subprocess.DEVNULL) as neighbour:
        try:
            wait_until((disk.path / "neighbour.0.0").exists, "the neighbour")
            run = ioceil.json("fio", "--name=a", f"--directory={disk}", *common, "--rate=8m",
                              "--runtime=1")
        finally:
            neighbour.terminate()
    assert run.total("seq-write")["trust"] == "suspect"
