"""Real FUSE file systems: a healthy one raises no alarm, and one that drops syncs never passes."""

import glob
import os
import signal

import pytest
import rigs
from harness.checklist import QUICK, findings_of, lines_of
from rigs import fuse

ANY_COMMIT = ("--require", "commit block=2300 buffered=yes >= 1/s")


def requirement_of(run):
    return run.json["checklists"][0]["requirements"][0]


@pytest.mark.parametrize("program", [fuse.bindfs, fuse.mergerfs, fuse.fuse_overlay, fuse.gocryptfs],
                         ids=["bindfs", "mergerfs", "fuse-overlayfs", "gocryptfs"])
def test_syncs_are_followed_through_to_the_disk(ioceil, lab, program):
    disk = lab(rigs.disk())
    run = ioceil.json("check", lab(program(disk.path)), *ANY_COMMIT, *QUICK)
    assert run.json["checklists"][0]["mount"]["disks"] == [disk.device.name]
    assert lines_of(run)["flush"]["outcome"] == requirement_of(run)["outcome"] == "pass"
    assert run.total("commit")["trust"] == "verified"


def test_scratch_files_that_need_names_are_removed_even_after_sigkill(ioceil, lab):
    mount = lab(fuse.gocryptfs(lab(rigs.disk()).path))
    ioceil.json("disk", mount, "--test", "commit", *QUICK)
    assert os.listdir(mount) == []
    running = ioceil.start("disk", mount, "--test", "commit", "--time", "30s")
    rigs.wait_until(lambda: len(glob.glob(f"{mount}/.ioceil-*/.ioceil-*")) == 2, "scratch files")
    running.stop(signal.SIGKILL)
    rigs.wait_until(lambda: os.listdir(mount) == [], "the scratch files to go")


def test_mergerfs_can_be_measured(ioceil, lab):
    pool = lab(fuse.mergerfs(lab(rigs.disk()).path, lab(rigs.disk()).path))
    run = ioceil.json("disk", pool, "--test", "seq-write", "--block", "64k", "--depth", "1",
                      "--workers", "1", *QUICK)
    assert run.total("seq-write")["trust"] == "verified"
    assert ioceil.json("survey", pool, "--test", "commit", *QUICK).total("commit")["ops"] > 0
    assert len(ioceil.json("check", pool, *QUICK).json["checklists"][0]["mount"]["disks"]) == 2


@pytest.mark.parametrize("in_sight", [True, False])
def test_an_overlay_with_fsync_turned_off_fails(ioceil, lab, in_sight):
    overlay = lab(fuse.fuse_overlay(lab(rigs.disk()).path, "fsync=0", in_sight=in_sight))
    run = ioceil.json("check", overlay, *ANY_COMMIT, *QUICK, status=1)
    assert "no-flush" in findings_of(run) and requirement_of(run)["outcome"] != "pass"


def test_a_commit_is_undecided_where_syncs_cannot_be_followed(ioceil, lab):
    overlay = lab(fuse.fuse_overlay(lab(rigs.disk()).path, in_sight=False))
    run = ioceil.json("check", overlay, *ANY_COMMIT, *QUICK, status=3)
    assert findings_of(run) == {"undecided"} and run.json["complete"]


def test_bindfs_over_tmpfs_is_memory(ioceil, lab):
    memory = lab(rigs.mount("tmpfs", "tmpfs", "size=128M"))
    run = ioceil.json("check", lab(fuse.bindfs(memory)), *ANY_COMMIT, *QUICK, status=1)
    assert "memory-backed" in findings_of(run) and requirement_of(run)["outcome"] != "pass"


def test_bindfs_over_a_slow_disk_gives_the_disks_rate(ioceil, lab):
    channel = lab(rigs.channel())
    mount = lab(fuse.bindfs(lab(rigs.hidden_disk(channel)).path))
    channel.limit(bytes_per_second=4e6)
    run = ioceil.json("disk", mount, "--test", "seq-write", "--block", "128k", "--depth", "1",
                      "--workers", "1", "--time", "2s")
    assert run.total("seq-write")["bytes_per_second"] == pytest.approx(4e6, rel=0.25)


def test_rclone_with_its_write_cache_fails(ioceil, lab):
    store = lab(rigs.disk()).path
    mount = lab(fuse.rclone(store, "writes"))
    run = ioceil.json("check", mount, *ANY_COMMIT, *QUICK, status=1)
    assert "no-flush" in ioceil.json("disk", mount, "--test", "commit", *QUICK).finding_ids
    assert os.listdir(mount) == os.listdir(store) == ["lost+found"]
    assert "no-flush" in findings_of(run) and requirement_of(run)["outcome"] != "pass"
    assert not findings_of(run) & {"io-error", "no-space"}


def test_rclone_without_its_cache_is_not_called_broken(ioceil, lab):
    store = lab(rigs.disk()).path
    mount = lab(fuse.rclone(store))
    run = ioceil.json("check", mount, *QUICK, status=1)
    assert findings_of(run) == {"network-mount", "no-flush", "missing-operation"}
    assert lines_of(run)["overwrite"]["outcome"] == "fail" and run.json["complete"]
    assert "in place" in ioceil("disk", mount, *QUICK, status=2).stderr
    assert os.listdir(store) == ["lost+found"]
