"""Each way to install, on a minimal Debian. These download packages, and test the last commit."""

import re
import shutil

import pytest
import rigs
from harness import PROJECT
from harness.runner import parse_result
from rigs.fresh_system import PATIENCE_SECONDS, fresh_system

pytestmark = pytest.mark.long

QUICKLY = "--time 200ms --json"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


@pytest.fixture
def system(lab):
    return lab(fresh_system())


def hand_over(kind, system):
    made = rigs.step("make", "-s", "-C", PROJECT, kind, timeout=PATIENCE_SECONDS)
    shutil.copy(made.splitlines()[-1].split(" (")[0], system.root / "tmp")


def assert_whole_survey(printed):
    survey = parse_result(printed)
    totals = [found for found in survey["measurements"] if found["scope"] == "total"]
    assert survey["complete"]
    assert {"seq-write", "rand-read", "commit", "stream"} <= {total["test"] for total in totals}
    assert "engine-fallback" not in {finding["id"] for finding in survey["findings"]}


def assert_traces_and_converts_text(system, program):
    watched = parse_result(system.shell(f"cd /tmp; {program} watch --trace on --json -- sh -c "
                                        "'head -c 1M /dev/zero >data; sync data'"))
    assert "tracing" in watched["recordings"][0]
    for encoding in ("utf-16", "cp1252"):
        (system.root / "tmp/runs.csv").write_bytes(
            "name,bytes,seconds\ndébit €,5000000,2\n".encode(encoding))
        [run] = parse_result(system.shell(f"{program} import /tmp/runs.csv --json"))["measurements"]
        assert (run["name"], run["bytes_per_second"]) == ("débit €", 2.5e6)


def test_the_tarball_needs_no_package_no_root_and_little_locked_memory(system):
    hand_over("tarball", system)
    assert_whole_survey(system.shell(f"""ulimit -l 64; cd /tmp
        {AS_NOBODY} tar -xf ioceil-*.tar.gz
        {AS_NOBODY} ioceil-*/bin/ioceil survey {QUICKLY}"""))
    assert_traces_and_converts_text(system, "/tmp/ioceil-*/bin/ioceil")


def test_the_deb_brings_its_libraries_and_leaves_nothing(system):
    hand_over("deb", system)
    system.install("/tmp/ioceil_*.deb")
    assert_whole_survey(system.shell(f"cd /tmp; ioceil survey {QUICKLY}"))
    assert_traces_and_converts_text(system, "ioceil")
    system.shell("apt-get -qq purge -y ioceil")
    assert not list((system.root / "usr").rglob("ioceil*"))


def test_a_clone_runs_and_tests_and_starts_no_server(system):
    rigs.step("git", "clone", "-q", "--bare", "--no-local", PROJECT, system.root / "ioceil.git")
    system.install("git")
    system.shell("git clone -q file:///ioceil.git /root/ioceil")
    assert_whole_survey(system.shell(f"cd /root/ioceil; scripts/run {QUICKLY}"))
    assert_traces_and_converts_text(system, "/root/ioceil/build/ioceil")
    tested = system.shell("cd /root/ioceil; scripts/test tests/unit tests/cli/test_report.py >&2"
                          " -k 'not promtool' --junit-xml=/tests.xml; cat /tests.xml")
    assert re.search(r'failures="0" skipped="\d" tests="\d\d+"', tested)
    assert (system.root / "usr/sbin/sshd").exists()
    assert not re.search("nginx|ssh", (system.root / "service-requests").read_text())
    assert not system.shell(r"find /etc/systemd /etc/rc2.d -type l | "
                            r"grep -E '(wants/|/S..)(nginx|ssh)' || true")


def test_a_cross_build_for_arm64_runs(system):
    rigs.step("git", "clone", "-q", "--no-local", PROJECT, system.root / "ioceil")
    listed = "".join(file.read_text() for file in PROJECT.glob("scripts/packages/build*.txt"))
    libraries = " ".join(f"{name}:arm64" for name in re.findall(r"^\S+-dev", listed, re.M))
    system.shell("dpkg --add-architecture arm64")
    system.install(f"make clang gcc-aarch64-linux-gnu pkgconf:arm64 qemu-user {libraries}")
    system.shell("make -s -C /ioceil -j$(nproc) WERROR=1 CC=aarch64-linux-gnu-gcc "
                 "PKG_CONFIG=aarch64-linux-gnu-pkg-config")
    # The emulator has no io_uring, so this also shows the fallback.
    checked = parse_result(system.shell("qemu-aarch64 /ioceil/build/ioceil disk /tmp --size 16M "
                                        f"--test seq-write,rand-read {QUICKLY}"))
    assert checked["complete"] and len(checked["measurements"]) >= 2
