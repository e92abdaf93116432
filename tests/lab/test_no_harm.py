"""Beside an application, ioceil takes neither the memory nor the space that it needs."""

import os
import random
import subprocess
import time

import pytest
import rigs
from harness.hosts import launcher
from rigs import bystander
from rigs.bystander import free_bytes
from rigs.cgroups import cgroup, memory_limit

MIB = 1 << 20
STREAM = ("--test", "seq-write", "--block", "1M", "--depth", "2", "--workers", "1")


def kills(group):
    text = (group.path / ("memory.oom_control" if group.version == 1 else "memory.events"))
    return int(text.read_text().split("oom_kill ")[1].split()[0])


def anonymous_bytes(group):
    figures = dict(line.split() for line in (group.path / "memory.stat").read_text().splitlines())
    return int(figures["rss" if group.version == 1 else "anon"])


@pytest.fixture
def crowded(lab):
    """An application holds 200 of its cgroup's 256 MiB."""
    disk = lab(rigs.disk(size=2048 * MIB))
    group = lab(memory_limit(256 * MIB))
    return disk, group, lab(bystander.application(disk, 200 * MIB, group.prefix))


@pytest.mark.parametrize("words, status", [
    (["disk", "--test", "seq-write", "--time", "300ms"], 0),
    (["disk", "--test", "seq-write", "--buffered", "--time", "1s"], 0),
    (["disk", "--test", "seq-write", "--block", "16M", "--depth", "8"], 2),
    (["check", "--profile", "sap-hana-data", "--time", "200ms"], 2),
], ids=["search", "buffered", "given", "profile"])
def test_buffers_fit_the_memory_that_is_left(ioceil, crowded, words, status):
    disk, group, application = crowded
    run = ioceil(*words, disk, prefix=group.prefix)
    application.ask("check")
    assert (run.status, kills(group)) == (status, 0), run


def test_scratch_in_memory_fits_an_enclosing_cgroup(ioceil, lab, crowded):
    _, group, application = crowded
    inner = rigs.Cgroup(group.path / "inner", group.version)
    inner.path.mkdir()
    try:
        memory = lab(rigs.mount("scratch", "tmpfs", "size=1g"))
        run = ioceil.json("disk", memory, *STREAM, "--time", "200ms", prefix=inner.prefix)
    finally:
        rigs.cgroups.remove(inner.path)
    application.ask("check")
    assert run.total()["disk"]["span_bytes"] < 16 * MIB and kills(group) == 0


@pytest.mark.parametrize("command", ["disk", "net"])
def test_ioceil_yields_when_the_application_grows(ioceil, lab, command):
    disk = lab(rigs.disk())
    group = lab(memory_limit(256 * MIB))
    slow = lab(rigs.throttle(disk, 100e6))
    application = lab(bystander.application(disk, 0, group.prefix))
    words = ([disk, "--test", "seq-write", "--block", "4M", "--depth", "12"]
             if command == "disk" else
             ["--test", "stream", "--block", "16M", "--streams", "1", "--rate", "100MB/s"])
    running = ioceil.start(command, *words, "--workers", "1", "--time", "20s", "--json",
                           prefix=group.prefix + slow.prefix)
    rigs.wait_until(lambda: anonymous_bytes(group) > 40 * MIB, "the buffers")
    time.sleep(0.5)
    application.ask(f"memory {170 * MIB}")
    run = running.wait(15)
    application.ask("check")
    assert run.status == 3 and run.finding_ids & {"no-room", "own-limit"}
    assert "io-error" not in run.finding_ids


@pytest.mark.parametrize("words", [["check"], ["disk", "--test", "seq-write", "--time", "1s"]],
                         ids=lambda words: words[0])
def test_a_thin_pool_is_not_filled(ioceil, lab, words):
    disk = lab(bystander.thin_disk(271 * MIB))
    application = lab(bystander.application(disk))
    pool = lab(bystander.gauge(disk.disk.image.parent))
    run = ioceil.json(*words, disk, status=None)
    application.ask("check")
    assert pool.least >= pool.first / 4 and run.json["complete"], run


def test_one_run_after_another_does_not_drain_a_thin_pool(ioceil, lab):
    disk = lab(bystander.thin_disk(271 * MIB, fs="btrfs"))
    for _ in range(5):
        ioceil("disk", disk, *STREAM, "--time", "1s")
    assert free_bytes(disk.disk.image.parent) >= 271 * MIB / 4


@pytest.mark.parametrize("fs", ["ext4", "btrfs"])
def test_a_plain_check_touches_few_blocks(ioceil, lab, fs):
    disk = lab(rigs.disk(fs, size=8192 * MIB))
    before = disk.disk.image.stat().st_blocks
    ioceil.json("check", disk)
    assert (disk.disk.image.stat().st_blocks - before) * 512 <= 256 * MIB


def test_five_runs_leave_a_quarter(ioceil, lab, nobody):
    disk = lab(rigs.disk())
    space = lab(bystander.gauge(disk))
    # In directories, pid namespaces and accounts of their own, as containers would be.
    running = []
    for number in range(5):
        (disk.path / str(number)).mkdir()
        (disk.path / str(number)).chmod(0o777)
        running.append(ioceil.start("disk", disk.path / str(number), *STREAM, "--rate", "20MB/s",
                                    "--time", "1s", "--json", user=nobody if number % 2 else None,
                                    prefix=["unshare", "--pid", "--fork", "--mount-proc"]))
    assert [run.wait().status for run in running] == [0] * 5
    assert space.least >= space.first / 4


def test_hosts_that_share_a_mount_leave_a_quarter(ioceil, lab, tmp_path):
    disk = lab(rigs.disk())
    space = lab(bystander.gauge(disk))
    run = ioceil.json("check", disk, "--require", "seq-write >= 1kB/s", "--time", "200ms",
                      "--hosts", "a,b,c,d,e", "--launcher", launcher(tmp_path),
                      "--remote-path", ioceil.binary, status=None)
    assert space.least >= space.first / 4 and run.json["complete"], run


@pytest.mark.parametrize("words", [["disk", *STREAM, "--rate", "50MB/s", "--time", "20s"],
                                   ["ingest", "--object-size", "1MiB"]],
                         ids=lambda words: words[0])
def test_an_application_can_grow_by_70_percent(ioceil, lab, words):
    disk = lab(rigs.disk(size=256 * MIB))
    slow = lab(rigs.throttle(disk, 20e6))
    application = lab(bystander.application(disk))
    first = free_bytes(disk)
    running = ioceil.start(*words, disk, "--json", prefix=slow.prefix)
    rigs.wait_until(lambda: free_bytes(disk) < first * 0.9, "the scratch data", 30)
    application.ask(f"files {int(first * 0.7)}")
    run = running.wait(15)
    application.ask("check")
    assert run.status == 3 and "no-room" in run.finding_ids and "io-error" not in run.finding_ids
    rigs.wait_until(lambda: free_bytes(disk) > first * 0.25, "the space to come back")


def test_overwrites_on_btrfs_keep_to_the_budget(ioceil, lab):
    disk = lab(rigs.disk("btrfs", size=300 * MIB))
    space = lab(bystander.gauge(disk))
    ioceil.json("disk", disk, "--test", "rand-write", "--block", "64k", "--depth", "8",
                "--workers", "1", "--time", "2s")
    assert space.least >= space.first / 4


@pytest.mark.parametrize("command", ["check", "disk"])
@pytest.mark.parametrize("limit", ["pids", "descriptors"])
def test_its_own_limits_are_not_blamed_on_the_mount(ioceil, lab, command, limit):
    disk = lab(rigs.disk())
    group = lab(cgroup("pids", "pids"))
    words = ["--test", "commit", "--workers", "40"] if command == "disk" else []
    statuses = set()
    for most in range(1, 6) if limit == "pids" else (6, 9, 32):
        (group.path / "pids.max").write_text(str(most if limit == "pids" else "max"))
        prefix = group.prefix if limit == "pids" else ["prlimit", f"--nofile={most}"]
        # The leak checker needs a thread and descriptors of its own.
        run = ioceil.json(command, disk, *words, "--time", "20ms", prefix=prefix, status=None,
                          env={"ASAN_OPTIONS": "detect_leaks=0"})
        statuses.add(run.status)
        assert run.status in (0, 3), run
        assert not run.document or not run.finding_ids & {"io-error", "stalled"}, run
    assert 3 in statuses


def test_a_crowd_of_workers_does_not_keep_the_window_open(ioceil, lab):
    memory = lab(rigs.mount("scratch", "tmpfs"))
    group = lab(cgroup("cpu", "cpu"))
    total = ioceil.json("disk", memory, "--test", "rand-read", "--depth", "1", "--workers", "1024",
                        "--time", "100ms", prefix=group.prefix).total()
    assert total["disk"]["counters"]["seconds"] < 3


def test_root_keeps_the_owner_of_a_file(ioceil, nobody):
    saved = nobody.home / "result.json"
    ioceil("topo", "-o", saved, user=nobody, status=0)
    saved.chmod(0o640)
    before = saved.stat()
    ioceil("topo", "-o", saved, status=0)
    after = saved.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid,
                                                           before.st_mode)


def test_a_user_keeps_the_owner_of_a_shared_file(ioceil, nobody):
    saved = nobody.home / "shared.json"
    saved.write_text("old")
    saved.chmod(0o666)
    assert ioceil("topo", "-o", saved, user=nobody, status=0).json and saved.stat().st_uid == 0


def test_a_bind_mounted_file_is_saved(ioceil, tmp_path):
    for name in ("outside", "inside"):
        (tmp_path / name).write_text("old")
    ioceil("topo", "-o", "inside", cwd=tmp_path, status=0, prefix=[
        "unshare", "--mount", "sh", "-c", 'mount --bind outside inside && exec "$@"', "-"])
    assert (tmp_path / "outside").read_text().startswith("{")
    assert sorted(os.listdir(tmp_path)) == ["inside", "outside"]


def test_a_bind_mounted_file_gets_no_scratch_on_another_disk(ioceil, tmp_path):
    for name in ("outside", "inside"):
        (tmp_path / name).write_bytes(bytes(65536))
    for pattern, status in (("read", 0), ("write", 2)):
        ioceil("fio", "--dry-run", "--name=a", "--filename=inside", f"--rw={pattern}",
               cwd=tmp_path, status=status,
               prefix=["unshare", "--mount", "sh", "-c",
                       'mount --bind outside inside && exec "$@"', "-"])


def test_a_full_disk_is_refused_before_the_run(ioceil, lab, tmp_path):
    full = lab(rigs.mount("full", "tmpfs", "size=4k"))
    (full / "hog").write_bytes(bytes(4096))
    ioceil("watch", "-o", full / "r.json", "--", "touch", tmp_path / "ran", status=2)
    assert not (tmp_path / "ran").exists()


def random_command(choose, directory):
    def maybe(option, *values):
        return [option, choose.choice(values)] if choose.random() < 0.5 else []

    brief = ["--time", choose.choice(["100ms", "300ms", "1s"])]
    tests = ["seq-write", "seq-read", "rand-read", "rand-write", "rand-mixed", "commit", "files"]
    return choose.choice([
        ["disk", directory, "--test", choose.choice(tests), *brief,
         *maybe("--block", "4k", "256k", "4M", "32M"), *maybe("--workers", "1", "4", "64"),
         *maybe("--size", "8M", "64M", "120M", "1G"), *["--buffered"] * choose.randrange(2)],
        ["disk", directory, "--test", choose.choice(tests[:5]), "--depth",
         choose.choice(["4", "32", "256"]), *maybe("--block", "64k", "1M"), *brief],
        ["check", directory, *brief, *maybe("--profile", "etcd", "sap-hana-data")],
        ["fio", "--name=job", f"--directory={directory}", "--time_based", "--runtime=500ms",
         f"--rw={choose.choice(['write', 'randwrite', 'read'])}", f"--direct={choose.randrange(2)}",
         f"--size={choose.choice(['4m', '30m', '100m'])}", f"--numjobs={choose.choice([1, 3])}"],
        ["survey", directory, "--time", "100ms"],
        ["ingest", directory, *brief, *maybe("--object-size", "4k", "1MiB", "20MiB"),
         *maybe("--workers", "1", "8", "64")],
        ["contention", directory, "--time", "1s"],
        ["net", "--test", "stream", *maybe("--streams", "1", "16", "128"),
         *maybe("--block", "64k", "16M"), *brief],
    ])


@pytest.mark.long
@pytest.mark.parametrize("seed", map(int, os.environ.get("SEEDS", "1,2,3,4,5,6").split(",")))
def test_random_commands_harm_no_application(ioceil, lab, seed):
    choose = random.Random(seed)
    fs = ["ext4", "xfs", "btrfs"][seed % 3]
    thin = seed % 2 == 1
    disk = lab(bystander.thin_disk(300 * MIB, fs=fs) if thin else rigs.disk(fs, size=400 * MIB))
    memory = lab(rigs.mount("scratch", "tmpfs", "size=1g"))
    group = lab(memory_limit(256 * MIB))
    application = lab(bystander.application(disk, 150 * MIB, group.prefix))
    for _ in range(10):
        commands = [random_command(choose, choose.choice([disk, disk, disk, memory]))
                    for _ in range(choose.choice([1, 1, 2, 4]))]
        print(*(" ".join(map(str, words)) for words in commands), sep=" & ")
        running = [ioceil.start(*words, "--json", prefix=group.prefix) for words in commands]
        time.sleep(choose.random())
        application.ask(f"memory {choose.randrange(120, 200) * MIB}")
        application.ask(f"files {choose.randrange(20 if thin else 120) * MIB}")
        if choose.random() < 0.2:
            running[0].process.kill()
        for run in (each.wait(180) for each in running):
            print(" ", run.status, sorted(run.finding_ids) if run.document else run.stderr[:150])
            assert not run.document or "io-error" not in run.finding_ids, run
        application.ask("check")
    rigs.wait_until(lambda: not [*disk.path.glob(".ioceil-*"), *memory.iterdir()], "the clean-up")
    subprocess.run(["sync", "--file-system", disk], check=True)
