"""A stop of the whole process group, as by Ctrl-Z, must not pass for a slow disk or link."""

import os
import signal
import time

import pytest
import rigs
from harness.net import WITH_TOKEN, serve

RATE = 10e6


def stop_for_a_while(*runs):
    time.sleep(1.2)
    for number, seconds in ((signal.SIGSTOP, 1.5), (signal.SIGCONT, 0)):
        for run in runs:
            os.killpg(run.pid, number)
        time.sleep(seconds)


def test_a_window_with_a_stop_in_it_is_measured_again(ioceil, lab):
    channel = lab(rigs.channel())
    mount = lab(rigs.hidden_disk(channel))
    channel.limit(RATE)
    near, far = lab(rigs.link(8 * RATE))
    serve(ioceil, listen="::", prefix=far.prefix)
    disk = ioceil.start("disk", mount, "--test", "seq-write", "--block", "128k", "--depth", 4,
                        "--workers", 1, "--time", "2s", "--json")
    net = ioceil.start("net", far.address, "--streams", 1, "--time", "2s", "--json",
                       prefix=near.prefix, env=WITH_TOKEN)
    stop_for_a_while(disk, net)
    for run in (disk.wait(), net.wait()):
        assert run.status == 0 and "suspended" in run.finding_ids
        assert run.total()["bytes_per_second"] == pytest.approx(RATE, rel=0.15)
        assert run.total()["trust"] == "verified" and "suspended_seconds" not in run.total()
