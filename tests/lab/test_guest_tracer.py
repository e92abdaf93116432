"""The tracer on Debian's kernels, with cgroup v2, NVMe and a device mapper."""

import json

import pytest
from harness import LAB_BINARY
from rigs.guest import KERNELS, Drive, boot

pytestmark = pytest.mark.long

# An emulated CPU is so slow that a faster disk answers before the thread can block.
SLOW = ",throttling.iops-total=40,throttling.bps-total=1000000"

SCRIPT = """
traced="ioceil watch --trace on --json"
cat >/commits <<'END'
for i in $(seq 20); do dd if=/dev/zero of=$1/$i bs=4k count=1 conv=fsync 2>/dev/null; done
END
section commits; $traced -- sh /commits /mnt/slow
section namespace; unshare -p -f --mount-proc $traced -- sh /commits /mnt/slow

section pipeline; $traced -- sh -c 'sleep 2 | cat'

printf '#!/bin/sh\\nsleep 2; echo; echo done' >/answer; chmod +x /answer
nc -l -p 7000 -e /answer &
sleep 1
section peer; $traced -- sh -c 'nc 127.0.0.1 7000 </dev/null >/dev/null'

cp /bin/busybox /mnt/slow/true; sync; echo 3 >/proc/sys/vm/drop_caches
section faults; $traced -- /mnt/slow/true

export DM_DISABLE_UDEV=1
dmsetup create stacked --table "0 500000 linear $(disk blank) 0"
section stacked
$traced -- sh -c 'dd if=/dev/dm-0 of=/dev/null bs=8k count=100 iflag=direct 2>/dev/null'

echo +io >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/limited
echo "$(cat /sys/block/$(basename $(disk blank))/dev) riops=20" >/sys/fs/cgroup/limited/io.max
section throttled
$traced -- sh -c "echo 0 >/sys/fs/cgroup/limited/cgroup.procs
    dd if=$(disk blank) of=/dev/null bs=4k count=100 iflag=direct 2>/dev/null"
"""


@pytest.fixture(scope="module", params=KERNELS)
def recordings(request):
    sections = boot(SCRIPT, series=request.param, programs=[LAB_BINARY, "dmsetup"],
                    modules=["dm_mod"], drives=[Drive("slow", SLOW),
                                                Drive("blank", SLOW, mounted=False)])
    return lambda name: json.loads(sections[name])["recordings"][0]


def waits(recording, kind):
    return [wait for wait in recording["waits"] if wait["site"]["kind"] == kind]


@pytest.mark.parametrize("name", ["commits", "namespace"])
def test_commits_of_short_lived_processes_are_counted_by_file(recordings, name):
    recording = recordings(name)
    assert (recording["tracing"]["commits"], recording["tracing"]["dropped"]) == (20, 0)
    assert sum(wait.get("calls", 0) for wait in waits(recording, "sync")
               if wait["site"].get("where", "").startswith("/mnt/slow/")) \
        == pytest.approx(20, abs=2)
    assert max(device["own_flushes"] for device in recording["devices"]) >= 20


def test_a_pipe_and_a_parent_lead_to_the_sleeper(recordings):
    sleep, = waits(recordings("pipeline"), "sleep")
    assert sleep["seconds"] == pytest.approx(2, abs=0.2)
    assert sum(queue["seconds"] for queue in sleep["queues"]) == pytest.approx(4, abs=1)


def test_a_peer_is_named(recordings):
    longest = max(waits(recordings("peer"), "receive"), key=lambda wait: wait["seconds"])
    assert longest["site"]["where"] == "127.0.0.1:7000"
    assert longest["seconds"] > 0.5


def test_a_fault_names_its_file(recordings):
    assert "/mnt/slow/true" in [wait["site"].get("where")
                                for wait in waits(recordings("faults"), "fault")]


@pytest.mark.parametrize("name, size", [("stacked", 8192), ("throttled", 4096)])
def test_requests_go_to_the_process_under_a_stack_or_a_limit(recordings, name, size):
    device = max(recordings(name)["devices"], key=lambda device: device["own_read_bytes"])
    assert device["own_read_bytes"] == pytest.approx(100 * size, rel=0.05)
    assert device["own_seconds"] > 0
