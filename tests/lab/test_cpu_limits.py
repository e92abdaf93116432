"""Limits of the CPU that no worker's own core shows."""

import os

import pytest
import rigs
from harness.net import WITH_TOKEN, serve

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def test_receive_work_on_a_core_without_a_worker_is_the_limit(ioceil, lab):
    workers, packets = sorted(os.sched_getaffinity(0))[:2]
    near, far = lab(rigs.link())
    near.run("ip", "link", "set", "eth0", "gso_max_segs", 1)
    rigs.step(*far.prefix, "tee", "/sys/class/net/eth0/queues/rx-0/rps_cpus",
              stdin=f"{1 << packets:x}")
    far.drop("\n".join(["tcp dport 1 drop"] * 20000) + "\ntcp dport 1")
    pinned = ["taskset", "-c", workers]
    serve(ioceil, listen="::", prefix=[*pinned, *far.prefix])
    total = ioceil.json("net", far.address, "--streams", 1, "--congestion", "cubic", "--time", "1s",
                        prefix=[*pinned, *near.prefix], env=WITH_TOKEN).total()
    assert (total["limit"], total["net"]["remote"]["packet_cpu"]) == ("cpu", packets)


def test_a_quota_on_two_cores_is_a_share_of_wall_time(ioceil, lab):
    group = lab(rigs.cpu_quota(0.2))
    total = ioceil.json("disk", "--no-op", "--test", "rand-read", "--workers", 2, "--depth", 8,
                        "--time", "2s", prefix=group.prefix).total()
    assert 0.5 < total["cpu"]["throttled_share"] < 0.97
