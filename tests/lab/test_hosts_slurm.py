"""--hosts through a real Slurm, with the launcher that the manual gives."""

import os
import re

import pytest
import rigs
from harness import PROJECT
from harness.hosts import pairs, states
from rigs.slurm import slurm

pytestmark = pytest.mark.long

LINK = 60e6
LAUNCHER = re.search(r"'(srun .*?)'", (PROJECT / "docs/hosts.md").read_text())[1]


def in_allocation(ioceil, cluster, allocation, *words):
    return ioceil.json(*words, "--hosts", ",".join(cluster.names), "--launcher", LAUNCHER,
                       "--remote-path", ioceil.binary,
                       prefix=[*cluster.prefix, "salloc", "--quiet",
                               f"--nodes={len(cluster.names)}", *allocation])


def test_whole_nodes_measure_their_links_with_every_cpu(ioceil, lab):
    cluster = lab(slurm(3, LINK))
    run = in_allocation(ioceil, cluster, ["--exclusive"], "net", "--time", "0.5s", "--streams", 1)
    assert set(states(run).values()) == {"finished"}
    assert [pair["bytes_per_second"] for pair in pairs(run).values()] == pytest.approx(
        [LINK / 8 * rigs.TCP_PAYLOAD_SHARE] * 6, rel=0.3)
    allowed = [len(machine["allowed_cpus"]) for machine in run.json["machines"]]
    assert allowed == [os.cpu_count()] * 3


@pytest.mark.skipif(os.cpu_count() < 2, reason="one CPU is the whole node")
def test_an_allocation_of_one_cpu_is_named(ioceil, lab, tmp_path):
    cluster = lab(slurm(2))
    run = in_allocation(ioceil, cluster, [], "disk", tmp_path, "--no-op", "--test", "rand-read",
                        "--time", "0.5s")
    assert {finding["host"] for finding in run.json["findings"]
            if finding["id"] == "confined"} == set(cluster.names)
