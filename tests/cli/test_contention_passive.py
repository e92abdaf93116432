"""`contention --passive`, and the limits that a provider reports, on a machine made of files."""

import os
import struct
import threading
import time
from contextlib import contextmanager

import pytest
from harness.net import WITH_TOKEN, serve
from harness.sysroot import Sysroot
from rigs import wait_until

EBS = 0x3C23B510


def replace(path, data):
    draft = path.with_name("draft")
    draft.write_bytes(data)
    draft.replace(path)


@pytest.fixture
def machine(tmp_path):
    machine = Sysroot(tmp_path / "root")
    for name in "nvme1n1", "vdb":
        machine.device(name, files={"stat": "1 " * 8 + "0 " * 9, "queue/iostats": 1})
        machine.link(f"/sys/block/{name}", machine.places[name])
    machine.device("loop0", files={"stat": " ".join(["0"] * 17)})
    machine.link("/sys/block/loop0", machine.places["loop0"])
    machine.write(machine.places["nvme1n1"],
                  {"device/device/vendor": "0x1d0f", "device/serial": "vol0123abcd   "})
    here = os.stat(tmp_path).st_dev
    machine.numbers["nvme1n1"] = f"{os.major(here)}:{os.minor(here)}"
    machine.link(f"/sys/dev/block/{machine.numbers['nvme1n1']}", machine.places["nvme1n1"])
    machine.mount("/", "ext4", "nvme1n1")
    machine.write("/sys/class/net/lo", {"device/vendor": "0x1d0f"})
    (machine.root / "dev").mkdir()
    return machine


@contextmanager
def running(machine, over_limit, quiet_seconds=2.5):
    """nvme1n1 does 3,000 reads a second, and later only 600 at the same depth."""
    began, stop = time.monotonic(), threading.Event()

    def advance():
        now = time.monotonic() - began
        late = max(now - quiet_seconds, 0)
        reads = round(3000 * (now - late) + 600 * late) + 1
        columns = [reads, 0, reads * 8, round(now * 4000), 0, 0, 0, 0, 4, round(now * 1000),
                   round(now * 4000), 0, 0, 0, 0, round(now * 10), 0]
        replace(machine.root / machine.places["nvme1n1"].lstrip("/") / "stat",
                " ".join(map(str, columns)).encode())
        page = struct.pack("<I52xQ", EBS, round(late * 1e6 * over_limit))
        replace(machine.root / "dev/nvme1n1", page.ljust(4096, b"\0"))
        replace(machine.root / "sys/class/net/lo/ethtool",
                f"bw_in_allowance_exceeded: 7\npps_allowance_exceeded: {late * 1e3:.0f}".encode())

    def keep_up():
        while not stop.wait(0.01):
            advance()

    advance()
    thread = threading.Thread(target=keep_up)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_every_device_in_use_gets_a_line_and_a_slow_one_a_ticket(ioceil, machine, tmp_path):
    gauges = tmp_path / "ioceil.prom"
    with running(machine, over_limit=0):
        run = ioceil.start("contention", "--passive", "--trace", "off", "--time", 6, "--prometheus",
                           gauges, "-o", tmp_path / "result.json", env=machine.env)
        for cause in "none", "outside":
            wait_until(lambda: gauges.exists() and f'ioceil_contention{{cause="{cause}"}} 1'
                       in gauges.read_text(), f"the gauge for {cause}")
        run = run.wait()
    tracks = {track["device"]: track for track in run.json["timelines"][0]["tracks"]}
    assert list(tracks) == ["nvme1n1", "vdb"] and run.json["measurements"] == []
    assert tracks["nvme1n1"]["reads_per_second"][-1] == pytest.approx(600, rel=0.4)
    assert run.verdict["cause"] == "outside" and "provider-limit" not in run.finding_ids
    assert "(serial vol0123abcd)" in " ".join(run.stdout.split())
    assert {"READS", "WRITES", "IOPS", "AWAIT", "FLUSH", "DISCARD"} <= set(run.stdout.split())


def test_a_limit_that_the_volume_reports_is_no_neighbour(ioceil, machine):
    with running(machine, over_limit=0.8):
        run = ioceil.json("contention", "--passive", "--trace", "off", "--time", 5, env=machine.env)
    assert run.verdict["cause"] == "throttle"
    assert "IOPS" in run.json["verdicts"][1]["episode"]["rule"]
    assert run.finding("provider-limit")["subject"] == "/dev/nvme1n1"


@pytest.mark.parametrize("over_limit", [0, 0.8])
def test_disk_says_when_the_volume_was_at_its_limit(ioceil, machine, tmp_path, over_limit):
    with running(machine, over_limit, quiet_seconds=0):
        run = ioceil.json("disk", tmp_path, "--test", "rand-read", "--size", "1M", "--depth", 1,
                          "--workers", 1, "--rate", "50/s", "--time", "500ms", env=machine.env)
    counters = run.total("rand-read")["disk"]["counters"]
    share = counters["over_limit_seconds"] / counters["seconds"]
    assert share == pytest.approx(over_limit, abs=0.4)
    assert ("provider-limit" in run.finding_ids) == bool(over_limit)


def test_net_names_the_allowance_that_grew(ioceil, machine):
    server = serve(ioceil)
    with running(machine, 0, quiet_seconds=0):
        run = ioceil.json("net", server.address, "--test", "rr", "--time", "300ms",
                          env={**machine.env, **WITH_TOKEN})
    net = run.totals("rr")[0]["net"]
    assert "packet rate" in net["local"]["provider_limit"] and "provider_limit" not in net["remote"]
    assert "provider-limit" in run.finding_ids


@pytest.mark.parametrize("flags", [["--probe-commits"], ["--rate", "5/s"], ["--peer", "127.0.0.1"]])
def test_a_probe_is_refused(ioceil, machine, flags):
    assert "--passive" in ioceil("contention", "--passive", *flags, env=machine.env,
                                 status=2).stderr
