"""`ioceil check` tells mounts apart: each gets its findings and no others."""

import os
import re
import signal
import time

import pytest
import rigs
from harness.checklist import QUICK, findings_of, lines_of
from rigs.core import MIB


def check(ioceil, directory, *arguments, status=0, **options):
    run = ioceil.json("check", directory, *QUICK, *arguments, status=status, **options)
    assert not [name for name in os.listdir(directory) if name != "lost+found"]
    return run


def overlay(lab, *options):
    disk = lab(rigs.disk())
    layers = {name: disk.path / name for name in ("lowerdir", "upperdir", "workdir")}
    for layer in layers.values():
        layer.mkdir()
    words = [f"{name}={layer}" for name, layer in layers.items()]
    return lab(rigs.mount("overlay", "overlay", ",".join([*words, *options])))


@pytest.mark.parametrize("fs, sector", [("ext4", 512), ("ext4", 4096), ("xfs", 512), ("xfs", 4096)])
def test_a_plain_mount_passes_without_root(ioceil, lab, nobody, fs, sector):
    run = check(ioceil, lab(rigs.disk(fs, sector=sector)), "--expect-mount", user=nobody)
    assert findings_of(run) == set()
    assert {name for name, line in lines_of(run).items() if line["outcome"] != "pass"} == {
        "power-cut"}
    assert run.json["checklists"][0]["trials"]["direct"]["alignment_bytes"] == sector


@pytest.mark.parametrize("fs, options, findings, status", [
    ("ext4", "nobarrier", {"no-flush"}, 1),
    ("ext4", "data=journal", {"direct-io-ignored"}, 0),
    ("ext4", "ro", {"read-only"}, 1),
    ("ext4", "sync", {"sync-mount"}, 0),
])
def test_mount_options_show_in_the_trials(ioceil, lab, fs, options, findings, status):
    run = check(ioceil, lab(rigs.disk(fs, options)), status=status)
    assert findings_of(run) == findings
    assert all(run.finding(name)["advice"] for name in findings)
    if options == "nobarrier":
        assert run.json["checklists"][0]["trials"]["sync"]["flushed_syncs"] == 0


@pytest.mark.parametrize("options, findings", [("", set()), ("compress=zstd", {"compressing"})])
def test_btrfs(ioceil, lab, options, findings):
    run = check(ioceil, lab(rigs.disk("btrfs", options)))
    trials = run.json["checklists"][0]["trials"]
    # Some kernels buffer every checksummed write.
    buffered = {"direct-io-ignored"} if trials["direct"].get("writes_use_cache") else set()
    assert findings_of(run) == findings | buffered
    assert trials["direct"]["alignment_bytes"] == 4096
    compression = trials["compression"]
    assert (compression["plain_device_bytes"] < compression["bytes"] / 2) == bool(options)


def test_ext4_without_a_journal_is_named(ioceil, lab):
    device = lab(rigs.loop_device()).device
    rigs.step("mkfs.ext4", "-q", "-O", "^has_journal", "-E", "lazy_itable_init=0", device)
    assert findings_of(check(ioceil, lab(rigs.mount(device, "ext4")))) == {"no-journal"}


@pytest.mark.parametrize("directory, findings", [("", set()), ("lost+found", {"bind-mount"})])
def test_a_bound_directory_is_no_volume_of_its_own(ioceil, lab, directory, findings):
    bound = lab(rigs.mount(lab(rigs.disk()).path / directory, "none", "bind"))
    assert findings_of(check(ioceil, bound, "--expect-mount")) == findings


def test_a_nearly_full_mount_is_a_warning(ioceil, lab):
    disk = lab(rigs.disk())
    room = os.statvfs(disk)
    with open(disk.path / "lost+found/ballast", "wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, room.f_bavail * room.f_frsize - 20 * MIB)
    assert findings_of(check(ioceil, disk)) == {"low-space"}


def test_an_overlay_passes(ioceil, lab):
    run = check(ioceil, overlay(lab))
    assert findings_of(run) == set()
    assert lines_of(run)["flush"]["outcome"] == "pass"


def test_a_volatile_overlay_does_not_flush(ioceil, lab):
    assert findings_of(check(ioceil, overlay(lab, "volatile"), status=1)) == {"no-flush"}


def test_tmpfs_is_memory(ioceil, lab):
    run = check(ioceil, lab(rigs.mount("tmpfs", "tmpfs", "size=128M")), status=1)
    assert findings_of(run) == {"memory-backed", "direct-io-ignored"}


def test_a_write_through_disk_needs_no_flush(ioceil, lab):
    disk = lab(rigs.disk())
    cache = disk.disk.sysfs / "queue/write_cache"
    cache.write_text("write through")
    try:
        run = check(ioceil, disk)
    finally:
        cache.write_text("write back")
    assert findings_of(run) == set()
    assert "needs no flush" in lines_of(run)["flush"]["detail"]


def test_a_missing_mount_fails_and_its_parent_is_not_written(ioceil, lab):
    disk = lab(rigs.disk())
    (disk.path / "data").mkdir()
    run = check(ioceil, disk.path / "data", "--expect-mount", status=1)
    assert findings_of(run) == {"not-a-mount-point"}
    assert str(disk) in run.finding("not-a-mount-point")["message"]
    assert not run.measurements() and "readback" not in run.json["checklists"][0]["trials"]


def test_a_full_mount_fails(ioceil, lab):
    disk = lab(rigs.disk(size=32 * MIB))
    room = os.statvfs(disk)
    with open(disk.path / "lost+found/ballast", "wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, room.f_bavail * room.f_frsize - MIB)
    assert findings_of(check(ioceil, disk, status=1)) == {"no-space"}


@pytest.mark.parametrize("damage, kind", [
    ("flip", "flipped"), ("stale", "stale"), ("misplace", "misplaced")])
def test_damage_is_found_and_named(ioceil, lab, damage, kind):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.damage(damage, every=61)
    run = check(ioceil, disk, status=1)
    assert findings_of(run) == {"data-mismatch"}
    readback = run.json["checklists"][0]["trials"]["readback"]
    assert {name for name, part in readback.items() if isinstance(part, dict)} == {kind}
    assert readback[kind].get("source_offset") != readback[kind]["first_offset"]
    message = run.finding("data-mismatch")["message"]
    assert re.search(f"{kind}.* offset {readback[kind]['first_offset']:.0f}", message)


def test_an_io_error_leaves_the_check_unfinished(ioceil, lab):
    channel = lab(rigs.channel())
    channel.fail(reads=True, writes=False)
    run = check(ioceil, channel.path, status=3)
    assert "io-error" in run.finding_ids and not run.json["complete"]


def test_ctrl_c_ends_a_check_of_a_stalled_disk(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.stall(60)
    running = ioceil.start("check", "--json", disk)
    time.sleep(0.5)
    run = running.stop(signal.SIGINT)
    assert run.status == 130 and not run.json["complete"]


@pytest.mark.long
def test_a_stalled_disk_is_reported_and_the_next_is_checked(ioceil, lab):
    channel = lab(rigs.channel())
    stuck, sound = lab(rigs.hidden_disk(channel)), lab(rigs.disk())
    channel.stall(60)
    run = ioceil.json("check", stuck, sound, *QUICK, status=3, timeout=30)
    assert run.finding("stalled")["subject"] == str(stuck)
    assert [entry["outcome"] for entry in run.json["checklists"]] == ["cannot-tell", "pass"]
