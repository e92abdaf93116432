"""The rigs are the truth that other tests rely on, so they are held against fio and iperf3."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import rigs
from rigs.peers import fio, iperf3

BLOCK = 4096


def random_read_iops(disk, prefix=()):
    file = disk.path / "data"
    file.write_bytes(os.urandom(1 << 20))
    return fio(file, "--rw=randread", "--direct=1", "--ioengine=libaio", "--iodepth=8",
               "--time_based", "--runtime=1", prefix=prefix)["read"]["iops"]


def test_a_cgroup_holds_fio_to_its_limit(lab):
    disk = lab(rigs.partitioned_disk(["ext4", "xfs"], sector=4096))[1]
    group = lab(rigs.throttle(disk, iops=500))
    assert random_read_iops(disk, group.prefix) == pytest.approx(500, rel=0.2)


def test_a_hidden_neighbour_takes_its_share(lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(iops=1000)
    channel.neighbour(depth=8)
    assert random_read_iops(disk) == pytest.approx(500, rel=0.25)


@pytest.mark.parametrize("kind, expected", [
    ("flip", b"b" * (BLOCK // 2) + b"r" + b"b" * (BLOCK // 2 - 1)),
    ("stale", b"o" * BLOCK),
    ("misplace", b"a" * BLOCK),
], ids=["flip", "stale", "misplace"])
def test_damage_spoils_the_chosen_block(lab, kind, expected):
    channel = lab(rigs.channel())
    with (channel.path / "data").open("w+b", buffering=0) as file:
        file.write(b"o" * 2 * BLOCK)
        channel.damage(kind, every=2)
        os.pwrite(file.fileno(), b"a" * BLOCK + b"b" * BLOCK, 0)
        assert os.pread(file.fileno(), 2 * BLOCK, 0) == b"a" * BLOCK + expected


def test_a_channel_stalls_and_fails(lab):
    channel = lab(rigs.channel())
    started = time.monotonic()
    channel.stall(0.2)
    (channel.path / "data").write_bytes(b"late")
    assert time.monotonic() - started >= 0.2
    channel.fail()
    with pytest.raises(OSError) as failure:
        (channel.path / "data").read_bytes()
    assert failure.value.errno == errno.EIO


def seconds_to_write(channel, size):
    started = time.monotonic()
    (channel.path / "data").write_bytes(bytes(size))
    return time.monotonic() - started


def test_a_channel_steps_down_when_its_credit_is_spent(lab):
    channel = lab(rigs.channel())
    channel.limit(bytes_per_second=1e6)
    channel.burst(credit_bytes=10_000_000)
    assert seconds_to_write(channel, 10_000_000) < 5
    assert seconds_to_write(channel, 300_000) > 0.25
    assert channel.counter("written_bytes") == 10_300_000


def test_a_channel_can_travel_over_a_link(lab):
    channel = lab(rigs.channel(over=lab(rigs.link(80e6))))
    assert seconds_to_write(channel, 3_000_000) > 0.25


def test_a_lossy_link_drops_its_share(lab):
    near, far = lab(rigs.link())
    far.lose(0.25, "udp")
    near.run("bash", "-c", f"for _ in {{1..40}}; do echo >/dev/udp/{far.address}/9; done")
    names, values = (line.split() for line in far.run("cat", "/proc/net/snmp").splitlines()
                     if line.startswith("Udp:"))
    assert values[names.index("NoPorts")] == "30"


def test_a_shaped_link_holds_iperf3_to_its_rate(lab):
    client, server = lab(rigs.link(80e6))
    assert iperf3(client, server, "--time", 1) == pytest.approx(
        80e6 * rigs.TCP_PAYLOAD_SHARE, rel=0.2)


def test_a_black_hole_is_silent_until_healed(lab):
    near, far, _ = lab(rigs.bridge(3))
    connect = f"import socket; socket.create_connection(('{far.address}', 9), 0.3)"
    far.black_hole()
    with pytest.raises(rigs.RigError, match="timed out"):
        near.run(sys.executable, "-c", connect)
    far.heal()
    with pytest.raises(rigs.RigError, match="refused"):
        near.run(sys.executable, "-c", connect)


def test_a_host_sees_its_own_interfaces_and_the_cgroups(lab):
    near, _ = lab(rigs.link())
    group = lab(rigs.cpu_quota(0.5))
    assert {"eth0", "lo"} <= set(rigs.step(*near.prefix, "ls", "/sys/class/net").split())
    assert rigs.step(*near.prefix, *group.prefix, "cat", group.path / "cgroup.procs")


@pytest.mark.parametrize("error", ["EPERM", "ENOSYS"])
def test_io_uring_can_be_refused(error):
    call = ("import ctypes; ctypes.CDLL(None, use_errno=True).syscall(425, 1, 0);"
            "print(ctypes.get_errno())")
    answer = rigs.step(*rigs.refusing("io_uring_setup", error), sys.executable, "-c", call)
    assert errno.errorcode[int(answer)] == error


def test_nobody_is_not_root_and_has_a_home(nobody):
    assert rigs.step(*nobody.prefix, "id", "-u") != "0"
    rigs.step(*nobody.prefix, "touch", nobody.home / "file")


def test_sigterm_leaves_nothing_behind(lab):
    script = """if True:
        import rigs, time
        with rigs.channel() as c, rigs.hidden_disk(c) as d, rigs.throttle(d), rigs.link():
            c.stall(60)
            print(flush=True)
            time.sleep(60)"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as owner:
        def traces():
            listing = rigs.step("sh", "-c", "cat /proc/mounts; losetup; "
                                "ls /dev/shm /run/netns /sys/fs/cgroup /sys/fs/cgroup/blkio; true")
            return listing.count(f"ioceil-lab-{owner.pid}-")

        owner.stdout.readline()
        assert traces() > 0
        owner.send_signal(signal.SIGTERM)
        owner.wait(10)
    assert traces() == 0
