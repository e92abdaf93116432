"""`ioceil topo` on real loop devices, cgroups and network namespaces."""

import pytest
import rigs


def machine_of(ioceil, *arguments, **options):
    return ioceil.json("topo", *arguments, **options).json["machines"][0]


def test_partitions_lead_to_their_loop_device(ioceil, lab, nobody):
    first, second = lab(rigs.partitioned_disk(["ext4", "btrfs"], sector=4096))
    machine = machine_of(ioceil, first, second, second.device, user=nobody)
    whole = first.disk.device.name
    mounts = machine["mounts"]
    assert [(mount.get("path"), mount["device"], mount["disks"]) for mount in mounts] == [
        (str(first), first.device.name, [whole]), (str(second), second.device.name, [whole]),
        (None, second.device.name, [whole])]
    loop = next(device for device in machine["devices"] if device["name"] == whole)
    assert (loop["backing_file"], loop["logical_sector_bytes"]) == (str(first.disk.image), 4096)


def test_an_overlay_leads_to_the_disk_of_its_upper_layer(ioceil, lab):
    disk = lab(rigs.disk())
    layers = {name: disk.path / name for name in ("lowerdir", "upperdir", "workdir")}
    for layer in layers.values():
        layer.mkdir()
    merged = lab(rigs.mount("overlay", "overlay", ",".join(f"{k}={v}" for k, v in layers.items())))
    assert machine_of(ioceil, merged)["mounts"][0]["disks"] == [disk.device.name]


def test_real_cgroup_rules_are_read(ioceil, lab):
    disk = lab(rigs.loop_device())
    throttle = lab(rigs.throttle(disk, bytes_per_second=8e6))
    limits = machine_of(ioceil, prefix=throttle.prefix)["limits"]
    assert {(limit["kind"], limit["value"]) for limit in limits
            if limit.get("device") == disk.device.name} == {("read-bytes", 8e6),
                                                            ("write-bytes", 8e6)}
    limits = machine_of(ioceil, prefix=lab(rigs.cpu_quota(0.5)).prefix)["limits"]
    assert ("cpu", 0.5) in {(limit["kind"], limit["value"]) for limit in limits}


@pytest.mark.parametrize("entry", ["nsenter", "ip netns exec"])
def test_a_namespace_shows_its_own_interfaces(ioceil, lab, entry):
    host, _ = lab(rigs.link(0))
    host.run("ip", "link", "set", "eth0", "mtu", "1234")
    prefix = host.network_prefix if entry == "nsenter" else [*entry.split(), host.name]
    nics = {nic["name"]: nic for nic in machine_of(ioceil, prefix=prefix)["nics"]}
    assert nics["eth0"].items() >= {"mtu": 1234, "driver": "veth", "is_virtual": True,
                                    "bits_per_second": 10e9}.items()


def test_an_overlay_whose_upper_path_is_hidden_is_matched_by_size(ioceil, lab, monkeypatch):
    """As in a container, the upper layer's disk is mounted, but not where the overlay says."""
    disk = lab(rigs.disk(size=77 << 20))
    for name in ("l", "u", "w"):
        (disk.path / name).mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(disk.path)
        merged = lab(rigs.mount("overlay", "overlay", "lowerdir=l,upperdir=u,workdir=w"))
    assert machine_of(ioceil, merged)["mounts"][0]["disks"] == [disk.device.name]
