"""Placement, io.max, polling and a hypervisor's burst limit, where they are real."""

import json
import re

import pytest
from harness import LAB_BINARY
from rigs.guest import Drive, boot

pytestmark = pytest.mark.long

BURST = (",throttling.bps-total=1000000,throttling.bps-total-max=4000000"
         ",throttling.bps-total-max-length=2")

SCRIPT = """
fixed="--workers 1 --json"
section kernel; uname -r

ioceil disk /mnt/plain --test commit --engine io_uring --block 64k --time 1h --json >/tmp/commit &
until [ -n "$pool" ] || ! kill -0 $!; do
    sleep 0.5
    pool=$(grep -l iou-wrk /proc/[0-9]*/task/*/comm 2>/dev/null | cut -d/ -f1-3 | head -n 1)
done
section threads
for task in "$pool"/task/*; do
    [ "${task##*/}" = "${pool##*/}" ] ||
        awk '/^(Name|Cpus_allowed_list):/ {printf "%s ", $2} END {print ""}' "$task/status"
done
section memory; grep -E 'bind|prefer' "$pool/numa_maps"
kill $! && wait
section commit; cat /tmp/commit

section cores
ioceil disk /mnt/plain --test rand-read --depth 4 --size 4M --time 200ms --per-core $fixed
section polled
ioceil disk /mnt/plain --test rand-read --depth 4 --size 4M --time 300ms --poll $fixed
section burst
ioceil disk /mnt/burst --test seq-write --block 64k --depth 4 --time 6s $fixed

echo +io >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/slow
disk=$(awk '$5 == "/mnt/plain" {print $3}' /proc/self/mountinfo)
echo "$disk wbps=2000000" >/sys/fs/cgroup/slow/io.max
echo 0 >/sys/fs/cgroup/slow/cgroup.procs
section throttled
ioceil disk /mnt/plain --test seq-write --block 64k --depth 2 --time 2s $fixed
"""


@pytest.fixture(scope="module")
def guest():
    return boot(SCRIPT, programs=[LAB_BINARY], drives=[Drive("plain"), Drive("burst", BURST)],
                modules=["nvme poll_queues=2"], numa=True)


def measurements(text, scope="total"):
    return [one for one in json.loads(text)["measurements"] if one["scope"] == scope]


def test_workers_helpers_and_buffers_are_on_the_disks_node(guest):
    [total] = measurements(guest["commit"])
    assert (total["node"], total["disk"]["device_node"], total["cpus"]) == (1, 1, [2])
    threads = [line.split() for line in guest["threads"].splitlines()]
    assert any(thread[0].startswith("iou-wrk") for thread in threads)
    assert {thread[-1] for thread in threads} == {"2"}
    assert re.search(r"(bind|prefer):1 .*N1=\d+", guest["memory"]) and "N0=" not in guest["memory"]


def test_each_core_is_measured_on_its_own_node(guest):
    rows = measurements(guest["cores"], "core")
    assert [(row["cpus"], row["node"]) for row in rows] == [([2], 1), ([3], 1), ([0], 0), ([1], 0)]


def test_polled_mode_runs(guest):
    [total] = measurements(guest["polled"])
    assert total["disk"]["polled"] and total["ops"] > 0 and total["trust"] == "verified"


def test_a_hypervisors_burst_limit_is_a_step_down(guest):
    [total] = measurements(guest["burst"])
    assert total["step_down"]["before_bytes_per_second"] == pytest.approx(4e6, rel=0.35)
    assert total["bytes_per_second"] == pytest.approx(1e6, rel=0.2)


def test_io_max_is_named(guest):
    [total] = measurements(guest["throttled"])
    assert total["bytes_per_second"] == pytest.approx(2e6, rel=0.15)
    rule = total["disk"]["throttle"]
    assert (total["limit"], rule["rule"], rule["cgroup"]) == ("throttle", "io.max wbps", "/slow")
