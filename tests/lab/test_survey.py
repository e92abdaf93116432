"""The survey on partitions of known speed."""

import pytest
import rigs
from rigs import fuse


def test_the_faster_of_two_throttled_partitions_is_advised(ioceil, lab):
    slow, fast = lab(rigs.disk()), lab(rigs.disk("xfs"))
    group = lab(rigs.throttle(slow, bytes_per_second=4e6))
    group.limit(fast, bytes_per_second=20e6)
    run = ioceil.json("survey", slow, fast, "--test", "seq-write,rand-read", "--time", "600ms",
                      prefix=group.prefix)
    for disk, rate in ((slow, 4e6), (fast, 20e6)):
        for total in run.totals(target=str(disk)):
            assert total["bytes_per_second"] == pytest.approx(rate, rel=0.2)
            assert total["limit"] == "throttle"
    finding = run.finding("faster-mount")
    assert finding["subject"] == str(slow) and str(fast) in finding["advice"]
    assert {row["target"] for row in run.measurements(scope="core")} == {str(fast)}


def test_all_takes_each_partition_once_and_lists_the_rest(ioceil, lab, nobody):
    shared, closed = lab(rigs.partitioned_disk(["ext4", "ext4"]))
    read_only = lab(rigs.disk("ext4", "ro"))
    again = lab(rigs.mount(shared.device, "ext4"))
    for mount in (shared, closed):
        mount.path.chmod(0o755)
    (shared.path / "drop").mkdir()
    (shared.path / "drop").chmod(0o777)
    relayed = lab(fuse.bindfs(closed.path))
    run = ioceil.json("survey", "--all", "--test", "commit", "--dry-run", user=nobody)
    targets = [plan["target"] for plan in run.json["plans"]]
    assert targets.count(f"{shared}/drop") + targets.count(f"{again}/drop") == 1
    skipped = {finding.get("subject"): finding["message"] for finding in run.json["findings"]
               if finding["id"] == "skipped"}
    assert "not a partition" in skipped[str(relayed)]
    assert "Permission denied" in skipped[str(closed)] and "read-only" in skipped[str(read_only)]


@pytest.mark.long
def test_a_throttles_first_burst_does_not_settle_the_search_at_depth_1(ioceil, lab):
    disk = lab(rigs.disk("xfs"))
    group = lab(rigs.throttle(disk, bytes_per_second=119e6))
    for _ in range(6):
        run = ioceil.json("survey", disk, "--test", "seq-write", "--time", "2s",
                          prefix=group.prefix)
        assert run.total()["depth"] > 1
