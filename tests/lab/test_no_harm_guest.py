"""The budget on dm-thin, under a quota and under cgroup v2, in a guest."""

import json
from pathlib import Path

import pytest
from harness import LAB_BINARY
from rigs.guest import Drive, boot

MIB = 1 << 20
COMMON = Path(__file__).parent / "stacks/common.sh"

# A volume of 256 MiB in a pool of 80 MiB; a group's quota of 40 MiB; then 200 of a cgroup's 256 MiB
# held in tmpfs.
SCRIPT = """
stack=harm
below=$(disk pool)
dmsetup create meta --table "0 8192 linear $below 0"
dmsetup create data --table "0 163840 linear $below 8192"
dmsetup create pool --table "0 163840 thin-pool /dev/mapper/meta /dev/mapper/data 128 0"
dmsetup message pool 0 "create_thin 0"
dmsetup create thin --table "0 524288 thin /dev/mapper/pool 0"
mkfs.ext4 -q -N 1024 -J size=4 /dev/mapper/thin
mkdir -p /mnt/thin /mnt/held
mount /dev/mapper/thin /mnt/thin
section before
dmsetup status pool
run thin disk /mnt/thin --test seq-write --block 1M --depth 2 --workers 1 --time 3s
run too_large disk /mnt/thin --test seq-write --size 60M
section after
dmsetup status pool

mkdir /mnt/quota
mkfs.xfs -q "$(disk quota)"
mount -t xfs -o gquota "$(disk quota)" /mnt/quota
xfs_quota -x -c 'limit -g bhard=40m 5' /mnt/quota
chgrp 5 /mnt/quota
chmod g+s /mnt/quota
run quota disk /mnt/quota --test seq-write --block 1M --depth 2 --workers 1 --time 3s
run over_quota disk /mnt/quota --test seq-write --size 30M --time 300ms

mount -t tmpfs held /mnt/held
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/outer/inner
echo 256M >/sys/fs/cgroup/outer/memory.max
echo 0 >/sys/fs/cgroup/outer/inner/cgroup.procs
dd if=/dev/zero bs=1M count=200 of=/mnt/held/data
run memory disk /mnt/held --test seq-write --time 300ms
run buffers disk /mnt/thin --test seq-write --block 4M --depth 8 --workers 1
section events
cat /sys/fs/cgroup/outer/memory.events
"""


@pytest.fixture(scope="module")
def guest():
    return boot(COMMON.read_text() + SCRIPT,
                programs=[LAB_BINARY, "dmsetup", "mkfs.ext4", "mkfs.xfs", "xfs_quota"],
                modules=["dm_mod", "dm_thin_pool", "xfs"],
                drives=[Drive("pool", size=96 * MIB, mounted=False),
                        Drive("quota", size=320 * MIB, mounted=False)])


def span_of(section):
    *document, ending = section.splitlines()
    assert ending == "status 0", section
    return json.loads("".join(document))["measurements"][-1]["disk"]["span_bytes"]


def free_blocks(status):
    used, total = map(int, status.split()[5].split("/"))
    return total - used


@pytest.mark.long
def test_a_thin_pool_bounds_the_scratch_file(guest):
    assert span_of(guest["harm.thin"]) < 20 * MIB
    assert free_blocks(guest["after"]) > free_blocks(guest["before"]) / 2
    assert guest["harm.too_large"].endswith("status 2\n")


@pytest.mark.long
def test_a_quota_bounds_the_scratch_file(guest):
    assert span_of(guest["harm.quota"]) <= 10 * MIB
    assert guest["harm.over_quota"].endswith("status 2\n")


@pytest.mark.long
def test_an_ancestor_bounds_memory_under_v2(guest):
    assert span_of(guest["harm.memory"]) < 8 * MIB
    assert "memory left" in guest["harm.buffers.errors"]
    assert "oom_kill 0" in guest["events"]
