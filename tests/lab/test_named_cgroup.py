"""`--cgroup` follows whatever runs in a cgroup, also after the cgroup is made anew."""

import rigs
from rigs.cgroups import cgroup

MIB = 1 << 20


def write(group, path, mebibytes):
    rigs.step(*group.prefix, "sh", "-c", 'dd if=/dev/zero of="$0" bs=1M count="$1" oflag=direct '
              "status=none; sleep 1.2", path, str(mebibytes))


def test_watch_follows_a_service_across_a_restart(ioceil, lab):
    disk = lab(rigs.disk())
    group = lab(cgroup("blkio", "io"))
    run = ioceil.start("watch", "--cgroup", group.path.name, "--json")
    rigs.wait_until(lambda: "nanosleep" in open(f"/proc/{run.pid}/wchan").read()
                    or "poll" in open(f"/proc/{run.pid}/wchan").read(), "the watch to begin")
    write(group, disk.path / "first", 8)
    group.path.rmdir()
    rigs.step("dd", "if=/dev/zero", f"of={disk.path}/other", "bs=1M", "count=16", "status=none")
    group.path.mkdir()
    write(group, disk.path / "second", 4)
    recording = run.stop(2).json["recordings"][0]
    assert 12 * MIB <= recording["write_bytes"] < 13 * MIB


def test_a_name_that_matches_nothing_is_refused(ioceil):
    for command in "watch", "explain", "contention":
        run = ioceil(command, "--cgroup", "ioceil-no-such-unit", status=2)
        assert "ioceil-no-such-unit" in run.stderr
