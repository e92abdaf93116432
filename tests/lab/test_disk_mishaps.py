"""What goes wrong with real disks, and how a run ends then."""

import hashlib
import signal
import subprocess
import time

import pytest
import rigs
from rigs.processes import wait_until

MIB = 1 << 20
FIXED = ("--block", "4k", "--depth", "1", "--workers", "1")


@pytest.fixture
def hidden(lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(iops=1000)
    yield channel, disk
    channel.reset()


def under_way(ioceil, hidden, counter, *arguments):
    channel, disk = hidden
    before = channel.counter(counter)
    running = ioceil.start("disk", disk, *arguments, "--json")
    wait_until(lambda: channel.counter(counter) > before + 1.5 * MIB, "the load")
    return running


def digest(device):
    return hashlib.sha256(device.read_bytes()).digest()


def test_a_full_directory_is_explained(ioceil, lab):
    disk = lab(rigs.disk(size=32 * MIB))
    subprocess.run(["dd", "if=/dev/zero", f"of={disk.path}/hog", "bs=1M"], capture_output=True,
                   check=False)
    run = ioceil.json("disk", disk, status=3)
    assert not run.json["complete"] and "full" in run.finding("io-error")["message"]
    assert "Free some space" in run.stderr


def test_a_disk_that_fills_during_the_run(ioceil, hidden):
    disk = hidden[1]
    # A larger claim on space is watched, and the watcher would race the failing write.
    running = under_way(ioceil, hidden, "written_bytes", "--test", "commit", "--size", "2M",
                        "--time", "20s")
    subprocess.run(["fallocate", "-l", "2G", disk.path / "hog"], capture_output=True, check=False)
    run = running.wait(25)
    assert (run.status, run.json["complete"]) == (3, False)
    assert "No space left" in run.finding("io-error")["message"]
    assert {file.name for file in disk.path.iterdir()} == {"hog", "lost+found"}


def test_scratch_stays_within_half_of_the_free_space(ioceil, lab):
    disk = lab(rigs.disk(size=64 * MIB))
    total = ioceil.json("disk", disk, "--test", "seq-write", "--block", "1M", "--depth", "2",
                        "--workers", "1", "--time", "500ms").total()
    assert total["disk"]["wrapped"] and total["disk"]["span_bytes"] < 30 * MIB


def test_a_read_only_mount_is_explained(ioceil, lab):
    stderr = ioceil("disk", lab(rigs.disk("ext4", "ro")), status=2).stderr
    assert "read-only" in stderr and "remount" in stderr


def test_an_unmounted_file_system_needs_consent_that_names_it(ioceil, lab):
    device, other = (lab(rigs.loop_device(16 * MIB)).device for _ in range(2))
    subprocess.run(["mkfs.ext4", "-q", "-L", "archive", device], check=True)
    before = digest(device)
    refusal = ioceil("disk", device, "--test", "rand-write", status=2).stderr
    assert "ext4" in refusal and "archive" in refusal and "--destroy-data" in refusal
    ioceil("disk", device, "--test", "rand-write", "--destroy-data", other, status=2)
    ioceil("disk", device, other, "--test", "rand-write", "--destroy-data", device, status=2)
    ioceil("disk", device, "--destroy-data", device, "--dry-run", status=0)
    reads = ioceil.json("disk", device, *FIXED, "--time", "20ms")
    assert {total["direction"] for total in reads.totals()} == {"read"}
    assert digest(device) == before


def test_a_device_in_use_is_refused_even_with_consent(ioceil, lab):
    mount = lab(rigs.partitioned_disk(["ext4", "ext4"]))[0]
    for device in (mount.device, mount.disk.device):
        run = ioceil("disk", device, "--test", "seq-write", "--destroy-data", device, status=2)
        assert "mounted" in run.stderr


def test_eio_on_direct_reads_gives_the_offset(ioceil, hidden):
    running = under_way(ioceil, hidden, "read_bytes", "--test", "rand-read", *FIXED,
                        "--size", "1M", "--time", "20s")
    hidden[0].fail()
    run = running.wait(10)
    assert (run.status, run.json["complete"], run.total()["incomplete"]) == (3, False, True)
    message = run.finding("io-error")["message"]
    assert "Input/output error" in message and "at offset" in message


def test_eio_on_buffered_writes_is_not_a_clean_result(ioceil, hidden):
    running = under_way(ioceil, hidden, "written_bytes", "--test", "seq-write", "--buffered",
                        "--time", "20s")
    hidden[0].fail(reads=False)
    run = running.wait(10)
    assert (run.status, run.json["complete"]) == (3, False) and "io-error" in run.finding_ids


def test_a_stall_ends_the_run_soon_after_its_deadline(ioceil, hidden):
    running = under_way(ioceil, hidden, "written_bytes", "--test", "seq-write", *FIXED,
                        "--time", "1s")
    hidden[0].stall(20)
    run = running.wait(12)
    assert (run.status, run.json["complete"]) == (3, False) and "stalled" in run.finding_ids


def test_ctrl_c_works_during_a_stall(ioceil, hidden):
    running = under_way(ioceil, hidden, "written_bytes", "--test", "seq-write", *FIXED,
                        "--time", "60s")
    hidden[0].stall(20)
    time.sleep(0.2)
    run = running.stop(signal.SIGINT, timeout=5)
    assert (run.status, run.json["complete"]) == (130, False)


def test_a_misaligned_block_is_refused_with_the_size_that_fits(ioceil, lab):
    disk = lab(rigs.disk(sector=4096))
    assert "--block 4096" in ioceil("disk", disk, "--block", "512", status=2).stderr


def test_a_low_memlock_limit_costs_only_registered_buffers(ioceil, nobody):
    run = ioceil.json("disk", nobody.home, "--test", "seq-write", "--block", "256k", "--depth", "4",
                      "--workers", "1", "--size", "4M", "--time", "50ms", user=nobody,
                      prefix=["prlimit", "--memlock=65536:65536"])
    assert run.total()["engine"] == "io_uring"
    assert run.finding("untuned")["subject"] == "memlock"


def test_a_file_whose_dirty_data_cannot_be_written_does_not_hang(ioceil, hidden):
    channel, disk = hidden
    (disk.path / "fresh").write_bytes(b"x" * MIB)
    channel.stall(20)
    running = ioceil.start("disk", disk.path / "fresh", "--json")
    time.sleep(1)
    run = running.stop(signal.SIGINT, timeout=5)
    assert (run.status, run.json["complete"]) == (130, False)


@pytest.mark.long
def test_a_files_dirty_data_is_waited_for_while_the_disk_works(ioceil, hidden):
    channel, disk = hidden
    channel.limit(bytes_per_second=2e6)
    (disk.path / "fresh").write_bytes(b"x" * 12 * MIB)
    arguments = ("disk", disk.path / "fresh", "--test", "latency", "--time", "100ms")
    assert ioceil.json(*arguments).total()["disk"]["span_bytes"] == 12 * MIB
    (disk.path / "fresh").write_bytes(b"y" * MIB)
    channel.stall(30)
    assert "stalled" in ioceil.json(*arguments, status=3, timeout=15).finding_ids


def test_large_commits_keep_within_the_cap_beside_the_scratch_file(ioceil, lab):
    run = ioceil("disk", lab(rigs.disk(size=64 * MIB)), "--test", "seq-write,commit",
                 "--block", "16M", "--dry-run", status=2)
    assert "smaller --block" in run.stderr
