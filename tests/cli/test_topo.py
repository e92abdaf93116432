"""`ioceil topo` on this machine, on synthetic processors and on small sysfs trees."""

import os

import pytest
from harness.sysroot import Sysroot


def machine_of(ioceil, *arguments, **options):
    return ioceil.json("topo", *arguments, **options).json["machines"][0]


def by(key, entries):
    return {entry[key]: entry for entry in entries}


@pytest.fixture
def tree(tmp_path):
    """Two SATA disks on node 1, with / on a partition of the first."""
    made = Sysroot(tmp_path / "root")
    for disk in ("sda", "sdb"):
        made.device(disk, made.slot(1, node=1) + "/block", files={
            "device/model": "Spinner 9000   ", "mq/0/nr_tags": 32, "queue/rotational": 1,
            "queue/scheduler": "none [mq-deadline] kyber", "queue/write_cache": "write back",
            "queue/logical_block_size": 512, "queue/physical_block_size": 4096})
        made.partition(disk, f"{disk}1")
        made.partition(disk, f"{disk}2", start=4096)
    made.mount("/", "ext4", "sda1")
    return made


def test_this_machine_is_described_without_root(ioceil, nobody):
    machine = machine_of(ioceil, user=nobody)
    assert machine["host"] == os.uname().nodename
    assert machine["threads"] == os.cpu_count() >= machine["cores"]
    assert set(machine["allowed_cpus"]) == os.sched_getaffinity(0)
    assert "lo" in by("name", machine["nics"])


def test_affinity_narrows_the_allowed_cpus(ioceil):
    last = max(os.sched_getaffinity(0))
    assert machine_of(ioceil, prefix=["taskset", "-c", last])["allowed_cpus"] == [last]


def test_a_missing_path_is_refused(ioceil, tmp_path):
    assert "No such file" in ioceil("topo", tmp_path / "absent", status=2).stderr


def test_a_large_machine_fits_the_terminal(ioceil):
    env = {"HWLOC_SYNTHETIC": "pack:2 numa:4 l3:4(size=32MiB) core:16 pu:2"}
    machine = machine_of(ioceil, env=env)
    assert [machine[key] for key in ("packages", "node_count", "cores", "threads")] == [
        2, 8, 512, 1024]
    assert by("name", machine["caches"])["L3"] == {
        "name": "L3", "bytes": 32 << 20, "count": 32, "threads": 32}
    lines = ioceil("topo", env=env, status=0).stdout.splitlines()
    assert "512 cores, 1024 threads, 8 nodes" in lines[0]
    assert max(map(len, lines)) <= 100


def test_a_partition_leads_to_its_disk_and_node(ioceil, tree):
    machine = machine_of(ioceil, env=tree.env)
    root, devices = machine["mounts"][0], by("name", machine["devices"])
    assert (root["device"], root["queues"], root["disks"], root["node"]) == (
        "sda1", ["sda"], ["sda"], 1)
    assert devices["sda1"]["start_bytes"] == 1 << 20
    assert devices["sda"].items() >= {
        "model": "Spinner 9000", "scheduler": "mq-deadline", "rotational": True,
        "write_cache": "write back", "physical_sector_bytes": 4096}.items()


def test_lvm_on_encryption_on_raid(ioceil, tree):
    tree.device("md0", below=["sda2", "sdb2"], files={"md/level": "raid1", "md/degraded": 0})
    tree.device("dm-0", below=["md0"], files={"dm/name": "vault", "dm/uuid": "CRYPT-LUKS2-1"})
    tree.device("dm-1", below=["dm-0"], files={"dm/name": "vg-db", "dm/uuid": "LVM-1"})
    tree.mount("/my db", "xfs", "dm-1")
    mount = by("path", machine_of(ioceil, env=tree.env)["mounts"])["/my db"]
    assert (mount["queues"], mount["disks"], mount["node"]) == (["dm-1"], ["sda", "sdb"], 1)
    assert mount["layers"] == ["dm-1", "dm-0", "md0", "sda", "sdb"]
    assert mount["flush_queues"] == ["sda", "sdb"]
    assert ("dm-1 (lvm vg-db) > dm-0 (crypt vault) > md0 (raid1) > [sda2 > sda, sdb2 > sdb]"
            in ioceil("topo", env=tree.env).stdout)


def mount_at(ioceil, tree, path):
    return by("path", machine_of(ioceil, env=tree.env)["mounts"])[path]


def test_dm_multipath_counts_its_own_flushes(ioceil, tree):
    tree.device("dm-0", below=["sda", "sdb"], files={"dm/uuid": "mpath-1", "mq/0/nr_tags": 32})
    tree.device("dm-1", below=["dm-0"], files={"dm/uuid": "part1-mpath-1"})
    tree.mount("/san", "xfs", "dm-1")
    assert mount_at(ioceil, tree, "/san")["flush_queues"] == ["dm-0"]


def test_no_flush_is_counted_where_one_disk_has_no_request_queue(ioceil, tree):
    tree.device("zd0")
    tree.device("md0", below=["sdb1", "zd0"], files={"md/level": "raid0"})
    tree.mount("/pool", "xfs", "md0")
    assert "flush_queues" not in mount_at(ioceil, tree, "/pool")


def test_a_thin_volume_on_a_loop_device_names_both_stores(ioceil, tree):
    tree.device("loop0", files={"loop/backing_file": "/images/pv"})
    tree.device("dm-0", below=["loop0"], files={"dm/uuid": "LVM-1-tdata"})
    tree.device("dm-1", below=["dm-0"], files={"dm/uuid": "LVM-1-tpool"})
    tree.device("dm-2", below=["dm-1"], files={"dm/uuid": "LVM-2"})
    tree.mount("/thin", "xfs", "dm-2")
    mount = mount_at(ioceil, tree, "/thin")
    assert (mount["thin_pool"], mount["backing_files"]) == ("dm-1", ["/images/pv"])


@pytest.mark.parametrize("branches, disks", [
    ("/mnt/disk*", ["sda", "sdb"]), ("/mnt/disk2/a=RW:/mnt/disk2/b", ["sdb"]),
    ("/mnt/disk1:/mnt/filer", None), ("/mnt/disk1:/elsewhere/*", None)])
def test_mergerfs_stands_on_its_branches_if_all_are_disks(ioceil, tree, branches, disks):
    tree.mount("/mnt/disk1", "xfs", "sda2")
    tree.mount("/mnt/disk2", "xfs", "sdb2")
    tree.mount("/mnt/filer", "nfs4", "filer:/")
    tree.mount("/pool", "fuse.mergerfs", "1:2")
    tree.write("/proc/70", {"comm": "mergerfs", "cmdline": "mergerfs\0/mnt/filer\0/other\0"})
    tree.write("/proc/71", {"comm": "mergerfs", "cmdline": f"mergerfs\0{branches}\0/pool/\0"})
    assert mount_at(ioceil, tree, "/pool").get("disks") == disks


@pytest.mark.parametrize("version, ignores", [("2.1.11-1", True), ("2.3.0-1", None)])
def test_older_zfs_is_known_to_ignore_direct_io(ioceil, tree, version, ignores):
    tree.write("/sys/module/zfs", {"version": version})
    tree.mount("/tank", "zfs", "tank")
    assert mount_at(ioceil, tree, "/tank").get("ignores_direct") == ignores


def test_a_fuse_source_that_is_not_here_leads_nowhere(ioceil, tree):
    tree.write("/srv/here", {"file": ""})
    tree.mount("/a", "fuse", "/srv/here")
    tree.mount("/b", "fuse.gocryptfs", "/srv/on-the-host")
    assert mount_at(ioceil, tree, "/a")["disks"] == ["sda"]
    assert "disks" not in mount_at(ioceil, tree, "/b")


def test_a_servers_folder_is_no_bind_mount(ioceil, tree):
    tree.mount("/share", "cifs", "//filer/share/team", root="/team")
    tree.mount("/volume", "xfs", "sdb1", root="/volumes/7")
    tree.mount("/home", "btrfs", "sdb2", "rw,subvol=/@home", root="/@home")
    mounts = machine_of(ioceil, env=tree.env)["mounts"]
    assert {mount["path"] for mount in mounts if "bound_directory" in mount} == {"/volume"}


def test_btrfs_across_nodes_has_every_member_and_no_node(ioceil, tree):
    tree.device("vda", tree.slot(2, node=0) + "/virtio1/block")
    tree.device("dm-0", below=["sdb1"], files={"dm/name": "half", "dm/uuid": "LVM-1"})
    for member in ("dm-0", "vda"):
        tree.link(f"/sys/fs/btrfs/0123/devices/{member}", tree.places[member])
    tree.mount("/pool", "btrfs", "/dev/mapper/half")
    mount = by("path", machine_of(ioceil, env=tree.env)["mounts"])["/pool"]
    assert (mount["devices"], mount["disks"]) == (["dm-0", "vda"], ["sdb", "vda"])
    assert "node" not in mount


@pytest.mark.parametrize("nodes, shared", [((1, 1), 1), ((0, 1), None)])
def test_nvme_multipath_takes_its_node_from_its_paths(ioceil, tree, nodes, shared):
    tree.device("nvme1n1", "/sys/devices/virtual/nvme-subsystem/nvme-subsys1")
    for number, node in enumerate(nodes):
        tree.device(f"nvme1c{number}n1", tree.slot(8 + number, node), files={"hidden": 1})
    tree.device("nvme1c0n12", tree.slot(8, nodes[0]), files={"hidden": 1})
    tree.mount("/fast", "xfs", "nvme1n1")
    machine = machine_of(ioceil, env=tree.env)
    devices = by("name", machine["devices"])
    assert devices["nvme1n1"]["paths"] == ["nvme1c0n1", "nvme1c1n1"]
    assert "nvme1c0n1" not in devices
    assert by("path", machine["mounts"])["/fast"].get("node") == shared


def test_each_visible_file_system_is_listed_once(ioceil, tree):
    tree.device("zram0")
    tree.mount("/proc", "proc", "proc")
    tree.mount("/bound", "xfs", "sdb1", root="/deep/inside")
    tree.mount("/data", "xfs", "sdb1")
    tree.mount("/mnt/hidden", "ext4", "sdb2")
    tree.mount("/mnt", "tmpfs", "tmpfs")
    tree.mount("/swift", "ext4", "zram0")
    tree.mount("/home", "nfs4", "filer:/home", "ro,soft")
    tree.mount("/merged", "overlay", "overlay", "rw,lowerdir=/l,upperdir=/data/u,workdir=/data/w")
    mounts = by("path", machine_of(ioceil, env=tree.env)["mounts"])
    assert set(mounts) == {"/", "/data", "/mnt", "/swift", "/home", "/merged"}
    assert {path for path in mounts if mounts[path].get("memory_backed")} == {"/mnt", "/swift"}
    assert mounts["/home"]["network"] and mounts["/home"]["read_only"]
    assert (mounts["/merged"]["upper_mount"], mounts["/merged"]["disks"]) == ("/data", ["sdb"])


def limits_of(machine):
    return {(limit["kind"], limit["value"], limit.get("device"), limit["cgroup"])
            for limit in machine["limits"]}


def test_cgroup_v2_limits_include_the_ancestors(ioceil, tree):
    tree.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    tree.write("/proc/self", {"cgroup": "0::/system.slice/db.service"})
    tree.write("/sys/fs/cgroup/system.slice", {
        "io.max": f"{tree.numbers['sda']} rbps=max wbps=8000000 riops=max wiops=max",
        "cpu.max": "max 100000", "memory.max": "max", "db.service/cgroup.procs": 1,
        "db.service/io.max": f"{tree.numbers['sdb']} rbps=max wbps=max riops=500 wiops=max",
        "db.service/cpu.max": "150000 100000", "db.service/memory.high": 1 << 30})
    machine = machine_of(ioceil, env=tree.env)
    own = "/system.slice/db.service"
    assert machine["cgroup_version"] == 2
    assert limits_of(machine) == {
        ("write-bytes", 8e6, "sda", "/system.slice"), ("read-ops", 500, "sdb", own),
        ("cpu", 1.5, None, own), ("memory", 1 << 30, None, own)}


def test_io_cost_and_a_stricter_siblings_io_latency_are_limits(ioceil, tree):
    sda, sdb = tree.numbers["sda"], tree.numbers["sdb"]
    tree.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    tree.write("/proc/self", {"cgroup": "0::/batch"})
    tree.write("/sys/fs/cgroup", {
        "io.cost.qos": f"{sda} enable=1 ctrl=user min=50.00 max=150.00\n{sdb} enable=0 max=100.00",
        "batch/cgroup.procs": 1, "batch/io.weight": "default 100",
        "batch/io.latency": f"{sda} target=5000",
        "db/io.latency": f"{sda} target=9000\n{sdb} target=2000"})
    assert limits_of(machine_of(ioceil, env=tree.env)) == {
        ("io-cost", 1.5, "sda", "/"), ("io-latency", 0.002, "sdb", "/db")}


def test_cgroup_v1_in_a_container_that_sees_only_its_own_branch(ioceil, tree):
    tree.write("/proc/self", {"cgroup": "3:blkio:/docker/1/job\n2:cpu,cpuacct:/docker/1/job\n0::/"})
    for name in ("blkio", "cpu,cpuacct"):
        tree.mount(f"/sys/fs/cgroup/{name}", "cgroup", "cgroup", f"rw,{name}", root="/docker/1")
        tree.write(f"/sys/fs/cgroup/{name}/job", {"cgroup.procs": 1})
    rule = f"{tree.numbers['sda']} 1000"
    # The parent's throttle does not bind under v1, but its CPU quota does.
    tree.write("/sys/fs/cgroup/blkio", {"blkio.throttle.read_bps_device": rule,
                                        "job/blkio.throttle.write_iops_device": rule})
    tree.write("/sys/fs/cgroup/cpu,cpuacct", {
        "cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 100000,
        "job/cpu.cfs_quota_us": -1, "job/cpu.cfs_period_us": 100000})
    machine = machine_of(ioceil, env=tree.env)
    assert machine["container"] == "Docker"
    assert limits_of(machine) == {("write-ops", 1000, "sda", "/docker/1/job"),
                                  ("cpu", 0.5, None, "/docker/1")}


def test_a_nic_has_its_speed_mtu_and_node(ioceil, tree):
    slot = tree.slot(3, node=1)
    tree.write(f"{slot}/net/ens3", {"speed": 25000, "mtu": 9000, "carrier": 1,
                                    "queues/rx-0/x": 0, "queues/rx-1/x": 0})
    tree.link("/sys/class/net/ens3", f"{slot}/net/ens3")
    tree.link(f"{slot}/net/ens3/device", slot)
    tree.link(f"{slot}/driver", "/sys/bus/pci/drivers/mlx5_core")
    assert machine_of(ioceil, env=tree.env)["nics"] == [{
        "name": "ens3", "driver": "mlx5_core", "bits_per_second": 25e9, "mtu": 9000, "queues": 2,
        "node": 1}]


def test_a_bridge_on_a_vlan_on_a_bond_has_the_node_and_speed_of_its_hardware(ioceil, tree):
    for number in (3, 4):
        tree.nic(f"ens{number}", 25000, slot=tree.slot(number, node=1))
    tree.nic("veth0", 100000)
    tree.nic("bond0", 50000, below=["ens3", "ens4"], files={"bonding/mode": "802.3ad 4"})
    tree.nic("bond0.7", -1, below=["bond0"])
    tree.nic("br0", 100000, below=["bond0.7", "veth0"])
    tree.nic("br1", 100000, below=["veth0"])
    nics = by("name", machine_of(ioceil, env=tree.env)["nics"])
    assert nics["br0"] == {"name": "br0", "bits_per_second": 50e9, "mtu": 1500, "node": 1,
                           "below": ["bond0.7", "veth0"]}
    assert nics["br1"]["is_virtual"] and "node" not in nics["br1"]


@pytest.mark.parametrize("maker, product, hypervisor", [
    ("Amazon EC2", "m6i.large", "KVM"),
    ("Amazon EC2", "m6i.metal", None),
    ("Microsoft Corporation", "Virtual Machine", "Hyper-V"),
    ("Dell Inc.", "PowerEdge R650", None),
])
def test_the_firmware_names_the_hypervisor(ioceil, tree, maker, product, hypervisor):
    tree.write("/sys/class/dmi/id", {"sys_vendor": maker, "product_name": product})
    machine = machine_of(ioceil, env=tree.env)
    assert (machine["platform"], machine.get("hypervisor")) == (f"{maker} {product}", hypervisor)


def test_an_empty_tree_says_that_limits_cannot_be_seen(ioceil, tmp_path):
    assert "cannot be seen" in ioceil("topo", env={"IOCEIL_SYSROOT": tmp_path}, status=0).stdout
