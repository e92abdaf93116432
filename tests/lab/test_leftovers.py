"""What is left when ioceil is killed together with its clean-up process, as in a container."""

import os

import pytest
import rigs
from rigs import fuse

MIB = 1 << 20
CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
BRIEF = {
    "disk": ["--test", "commit", "--time", "20ms"],
    "check": ["--time", "20ms"],
    "ingest": ["--objects", "2", "--object-size", "4k", "--time", "20ms"],
    "contention": ["--time", "100ms"],
}


def scratch(directory):
    return sorted(directory.glob(".ioceil-*"))


def storing(ioceil, directory, prefix=()):
    running = ioceil.start("disk", directory, "--test", "files", "--time", "30s", "--json",
                           prefix=[*prefix, *CONTAINER])
    rigs.wait_until(lambda: any(directory.glob(".ioceil-*/0-0")), "a scratch file")
    return running


def kill(running):
    """Ending a pid namespace's first process ends all the others."""
    children = f"/proc/{running.pid}/task/{running.pid}/children"
    with open(children) as file:
        os.kill(int(file.read()), 9)
    running.wait()


@pytest.fixture
def slow(lab):
    disk = lab(rigs.disk())
    return disk.path, lab(rigs.throttle(disk, iops=300)).prefix


def on_another_host(tmp_path):
    (tmp_path / "boot_id").write_text("another\n")
    (tmp_path / "locks").touch()
    return ["unshare", "--mount", "sh", "-c",
            'mount --bind "$0/boot_id" /proc/sys/kernel/random/boot_id && '
            'mount --bind "$0/locks" /proc/locks && exec "$@"', tmp_path]


def severities(run):
    return [finding["severity"] for finding in run.json["findings"] if finding["id"] == "leftovers"]


@pytest.mark.parametrize("command", BRIEF)
def test_a_later_run_removes_what_a_killed_one_left(ioceil, slow, command):
    directory, throttled = slow
    kill(storing(ioceil, directory, throttled))
    assert severities(ioceil.json(command, directory, *BRIEF[command], "--dry-run")) == ["info"]
    assert scratch(directory)
    assert severities(ioceil.json(command, directory, *BRIEF[command], status=None)) == ["info"]
    assert not scratch(directory)


def test_a_killed_ingest_is_cleaned_up_after(ioceil, slow):
    directory, throttled = slow
    running = ioceil.start("ingest", directory, "--object-size", "1MiB",
                           prefix=[*throttled, *CONTAINER])
    rigs.wait_until(lambda: any(directory.glob(".ioceil-*/**/[0-9]*")), "an object", 30)
    kill(running)
    assert "leftovers" in ioceil.json("disk", directory, *BRIEF["disk"]).finding_ids
    assert not scratch(directory)


def test_another_host_tells_the_living_from_the_dead(ioceil, slow, tmp_path):
    directory, throttled = slow
    running = storing(ioceil, directory, throttled)
    for prefix in ([], on_another_host(tmp_path)):
        run = ioceil.json("disk", directory, *BRIEF["disk"], "--dry-run", prefix=prefix)
        assert not severities(run)
    kill(running)
    ioceil.json("disk", directory, *BRIEF["disk"], prefix=on_another_host(tmp_path))
    assert not scratch(directory)


def test_without_shared_locks_only_the_same_machine_can_tell(ioceil, lab, slow, tmp_path):
    store, throttled = slow
    one, other = lab(fuse.bindfs(store)), lab(fuse.bindfs(store))
    running = storing(ioceil, one)
    assert not severities(ioceil.json("disk", other, *BRIEF["disk"]))
    kill(running)
    run = ioceil.json("disk", other, *BRIEF["disk"], prefix=on_another_host(tmp_path))
    assert severities(run) == ["warning"] and scratch(store)
    assert severities(ioceil.json("disk", other, *BRIEF["disk"])) == ["info"]
    assert not scratch(store)


def test_what_is_not_provably_scratch_is_named_and_kept(ioceil, slow, tmp_path):
    directory, throttled = slow
    kill(storing(ioceil, directory, throttled))
    [dead] = scratch(directory)
    (tmp_path / "precious").write_text("data")
    (dead / "link").symlink_to(tmp_path)
    (directory / ".ioceil-linked").symlink_to(tmp_path)
    mine = directory / ".ioceil-backup"
    mine.mkdir()
    (mine / "precious").write_text("data")
    (mine / ".owner").write_bytes((dead / ".owner").read_bytes())
    run = ioceil.json("disk", directory, *BRIEF["disk"])
    assert severities(run) == ["info", "warning"]
    assert scratch(directory) == [mine, directory / ".ioceil-linked"]
    assert (mine / "precious").exists() and (tmp_path / "precious").exists()


@pytest.mark.parametrize("command", BRIEF)
def test_nothing_stays_on_an_rclone_mount(ioceil, lab, command):
    store = lab(rigs.scratch_directory())
    mounted = lab(fuse.rclone(store))
    ioceil(command, mounted, *BRIEF[command])
    rigs.wait_until(lambda: not [*mounted.iterdir(), *store.iterdir()], "the clean-up", 3)
