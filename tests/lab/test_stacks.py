"""Storage stacks that need a kernel of their own: each is built in a guest, and ioceil run on it.

A boot has only the stacks that the selected tests ask for. The unmarked tests share one on 6.12.
"""

import json
from pathlib import Path

import pytest
from harness import LAB_BINARY
from rigs.guest import Drive, boot

MIB = 1 << 20
NOISE = {"busy-machine", "paused", "suspended", "step-down"}  # of emulation on a busy host
SCRIPTS = Path(__file__).parent / "stacks"

# What each script in that folder needs.
NEEDS = {
    "nvme_multipath": {"drives": [Drive("shared", size=64 * MIB, multipath=True)]},
    "dm_multipath": {"modules": ["scsi_debug add_host=2 vpd_use_hostno=0 dev_size_mb=64 delay=0",
                                 "sd_mod", "dm_multipath", "dm_round_robin"]},
    "lvm": {"drives": [Drive("lvm", size=64 * MIB, mounted=False)]},
    "luks": {"drives": [Drive("luks", size=96 * MIB, mounted=False)], "programs": ["cryptsetup"],
             "modules": ["dm_crypt", "ecb", "xts", "serpent_generic", "algif_skcipher"]},
    "thin": {"drives": [Drive("thin", size=96 * MIB, mounted=False)], "modules": ["dm_thin_pool"]},
    "raid1": {"drives": [Drive(name, size=64 * MIB, mounted=False) for name in ("left", "right")],
              "programs": ["mdadm"], "modules": ["raid1"]},
    "raid6": {"drives": [Drive(f"member{i}", ",throttling.iops-total=150", size=32 * MIB,
                               mounted=False) for i in range(4)],
              "programs": ["mdadm"], "modules": ["raid456"]},
    "io_cost": {"drives": [Drive("cost", size=64 * MIB)]},
    "nfs": {"drives": [Drive("export", ",throttling.iops-write=200", size=64 * MIB)],
            "programs": ["exportfs", "rpc.mountd"], "modules": ["nfsd", "nfsv4"]},
    "smb": {"drives": [Drive("share", size=64 * MIB)], "programs": ["ksmbd.mountd"],
            "modules": ["ksmbd", "cifs", "nls_utf8", "cmac", "hmac", "md5", "sha256", "sha512",
                        "aes", "ecb", "ccm", "gcm", "ctr", "crc32"],
            "files": [Path("/usr/lib/x86_64-linux-gnu/gconv") / name
                      for name in ("gconv-modules", "UTF-16.so", "UNICODE.so")]},
}


@pytest.fixture(scope="module")
def guests(request):
    """Boots once for each kernel, with the stacks of all the tests that will run on it."""
    booted = {}

    def guest(series):
        if series not in booted:
            names = dict.fromkeys(
                item.callspec.params["stack"][1] for item in request.session.items
                if "stack" in getattr(item, "fixturenames", ())
                and item.callspec.params["stack"][0] == series)
            needs = {kind: [each for name in names for each in NEEDS[name].get(kind, [])]
                     for kind in ("drives", "modules", "programs", "files")}
            needs["programs"] += [LAB_BINARY, "dmsetup", "mkfs.ext4"]
            needs["modules"].append("dm_mod")
            script = "".join(f"stack={name}\n({(SCRIPTS / f'{name}.sh').read_text()})\n"
                             for name in names)
            booted[series] = {}  # a boot that fails is not tried again for each test
            booted[series] = boot((SCRIPTS / "common.sh").read_text() + script, series=series,
                                  timeout=600, **needs)
        return booted[series]

    return guest


class Stack:
    def __init__(self, sections, name):
        self.sections, self.name = sections, name

    def result(self, run, status=0):
        *document, ending = self.sections[f"{self.name}.{run}"].splitlines()
        assert ending == f"status {status}", (
            self.sections[self.name], self.sections[f"{self.name}.{run}.errors"])
        return json.loads("".join(document))

    def total(self, run):
        [total] = [each for each in self.result(run)["measurements"] if each["scope"] == "total"]
        return total


@pytest.fixture
def stack(request, guests):
    series, name = request.param
    return Stack(guests(series), name)


def on(*names, always=(), series=("6.1", "6.12")):
    """Runs a test on these stacks under each kernel; without --long, only `always` under 6.12."""
    return pytest.mark.parametrize("stack", [
        pytest.param((kernel, name), id=f"{name}-{kernel}",
                     marks=[] if name in always and kernel == "6.12" else [pytest.mark.long])
        for kernel in series for name in names], indirect=True)


def findings_of(result):
    return {finding["id"] for finding in result.get("findings", [])
            if finding["severity"] != "info"} - NOISE


def lines_of(result):
    return {line["name"]: line["outcome"] for line in result["checklists"][0]["lines"]}


@on("nvme_multipath", "dm_multipath", "lvm", "luks", "thin", "raid1",
    always=["nvme_multipath", "dm_multipath"])
def test_a_healthy_stack_passes_with_verified_figures(stack):
    result = stack.result("check")
    assert findings_of(result) == set()
    assert [name for name, outcome in lines_of(result).items() if outcome != "pass"] == [
        "power-cut"]
    assert {each["trust"] for each in result["measurements"]} == {"verified"}


@on("dm_multipath", "lvm", always=["dm_multipath"])
def test_missing_flushes_are_still_found_through_the_layers(stack):
    result = stack.result("nobarrier", status=1)
    assert findings_of(result) == {"no-flush"}
    assert result["checklists"][0]["trials"]["sync"]["flushed_syncs"] == 0


@on("raid1")
def test_a_mirror_does_not_double_the_bytes_and_its_thread_is_seen(stack):
    disk = stack.total("disk")["disk"]
    counters = disk["counters"]
    assert disk["layer_thread"] == "md0_raid1" and disk["layer_thread_share"] < 0.5
    assert counters["device_write_bytes"] == pytest.approx(counters["issued_write_bytes"], rel=0.2)


@on("thin")
def test_a_thin_pool_is_named(stack):
    assert stack.result("check")["checklists"][0]["mount"]["thin_pool"].startswith("dm-")


@on("luks")
def test_encryption_that_fills_the_cores_is_the_limit(stack):
    total = stack.total("disk")
    assert total["limit"] == "cpu" and "crypt" in total["disk"]["layer_thread"], total["disk"]


@on("lvm", "io_cost")
def test_disk_names_the_throttle(stack):
    total = stack.total("throttled")
    assert total["ops_per_second"] == pytest.approx(40, rel=0.2)
    assert (total["limit"], total["disk"]["throttle"]["rule"]) == (
        "throttle", {"lvm": "io.max riops", "io_cost": "io.cost.qos"}[stack.name])


@on("io_cost")
def test_check_names_io_cost(stack):
    assert findings_of(stack.result("check")) == {"throttled"}


@on("lvm", "luks", "io_cost")
@pytest.mark.parametrize("command", ["explain", "contention"])
def test_a_throttle_below_the_mount_is_the_cause(stack, command):
    assert stack.result(command)["verdicts"][0]["cause"] == "throttle"


@on("raid6")
@pytest.mark.parametrize("run", ["sampled", "traced"])
def test_a_small_writer_on_raid_6_is_named_and_gets_no_ticket(stack, run):
    verdicts = stack.result(run)["verdicts"]
    assert "outside" not in [verdict["cause"] for verdict in verdicts]
    assert "dd" in [verdict["suspects"][0].get("command") for verdict in verdicts
                    if verdict["cause"] == "local-process" and "suspects" in verdict], verdicts


@on("nfs")
def test_nfs_is_verified_as_far_as_the_server(stack):
    result = stack.result("check")
    assert findings_of(result) == {"network-mount"}
    assert all(each["disk"]["server"]["requests"] > 0 for each in result["measurements"])
    assert stack.result("required")["checklists"][0]["requirements"][0]["outcome"] == "pass"
    assert lines_of(result).items() >= {"flush": "pass", "direct-io": "pass"}.items()
    assert {each["trust"] for each in result["measurements"]} == {"verified"}


@on("nfs")
def test_nfs_time_is_split_between_client_and_server(stack):
    total = stack.total("slow_server")
    server = total["disk"]["server"]
    assert server["round_trip_share"] > 0.7
    assert server["round_trip_ns"] == pytest.approx(total["latency_ns"]["mean"], rel=0.3)


@on("nfs")
def test_reads_from_an_nfs_servers_memory_pass_no_requirement(stack):
    result = stack.result("reads", status=3)
    assert "cache-below" in findings_of(result)
    assert result["checklists"][0]["requirements"][0]["outcome"] != "pass"


@on("smb", series=["6.12"])  # the kernel's own server crashes on 6.1
def test_smb_can_be_checked_and_measured(stack):
    assert findings_of(stack.result("check")) == {"network-mount"}
    assert stack.total("disk")["trust"] != "suspect"
