"""`ioceil check` holds disks of known speed against requirements."""

import os
import signal

import pytest
import rigs
from harness.checklist import QUICK, findings_of, lines_of
from harness.net import WITH_TOKEN, serve
from rigs.processes import wait_until


def test_ten_percent_either_side_of_a_throttle(ioceil, lab):
    disk = lab(rigs.disk())
    group = lab(rigs.throttle(disk, bytes_per_second=9.9e6))
    run = ioceil.json("check", disk, "--require", "seq-write >= 9MB/s",
                      "--require", "seq-write >= 11MB/s", "--time", "2s", prefix=group.prefix,
                      status=1)
    assert findings_of(run) == {"requirement-missed", "throttled"}
    assert [each["outcome"] for each in run.json["checklists"][0]["requirements"]] == [
        "pass", "fail"]
    assert run.finding("requirement-missed")["measurements"] == [run.total("seq-write")["id"]]


def test_a_volume_that_gives_its_rating_passes(ioceil, lab):
    # A deep queue rides out the machine's pauses, in which a cgroup's slices would be lost.
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(iops=300)
    run = ioceil.json("check", disk, "--require", "rand-read depth=16 size=4M >= 300 IOPS",
                      "--time", "2s")
    channel.reset()
    assert run.json["checklists"][0]["requirements"][0]["tolerance"] == 0.01


@pytest.mark.parametrize("rate, status", [(100, 0), (400, 1)])
def test_a_latency_at_a_set_rate_and_size(ioceil, lab, rate, status):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(iops=200)
    run = ioceil.json("check", disk, "--time", "1s", "--require",
                      f"rand-read.p95 rate={rate}/s size=2M <= 200ms", status=status)
    total = run.total("rand-read")
    assert (total["offered_ops_per_second"], total["disk"]["span_bytes"]) == (rate, 2 << 20)
    latency = total["latency_ns"]
    assert latency["p90"] <= run.json["checklists"][0]["requirements"][0]["value"] <= latency["p99"]


def test_a_very_slow_disk_is_given_less_to_do(ioceil, lab):
    disk = lab(rigs.disk())
    group = lab(rigs.throttle(disk, bytes_per_second=1e6))
    run = ioceil.json("check", disk, "--time", "300ms", prefix=group.prefix)
    assert 0 < run.json["checklists"][0]["trials"]["readback"]["bytes"] < 400e3
    writes = run.total("seq-write")
    assert writes["block_bytes"] * writes["depth"] < 100e3


@pytest.mark.long
def test_slow_flushes_miss_the_etcd_profile(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.delay(sync_seconds=0.03)
    run = ioceil("check", disk, "--profile", "etcd", "--time", "500ms", status=1)
    assert "misses 'commit.p99 block=2300 buffered=yes <= 10ms'" in run.stdout
    assert "Hardware recommendations" in " ".join(run.stdout.split())


def test_too_few_samples_are_measured_longer_and_then_undecided(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.delay(sync_seconds=0.005)
    run = ioceil.json("check", disk, "--require", "commit.p999 <= 10s", "--time", "200ms", status=3)
    assert findings_of(run) == {"undecided"} and run.json["complete"]
    assert run.total("commit")["seconds"] == pytest.approx(0.8, rel=0.3)


def test_a_figure_from_the_cache_does_not_pass(ioceil, lab):
    disk = lab(rigs.disk(options="data=journal"))
    run = ioceil.json("check", disk, "--require", "rand-read >= 10/s", *QUICK, status=3)
    assert run.total("rand-read")["trust"] == "suspect"
    assert findings_of(run) == {"undecided", "direct-io-ignored"}


def test_directories_are_ranked_by_soundness_and_then_speed(ioceil, lab):
    slow, fast, unsafe = (lab(rigs.disk(options=options)) for options in ("", "", "nobarrier"))
    group = lab(rigs.throttle(slow, bytes_per_second=10e6))
    run = ioceil.json("check", unsafe, slow, fast, *QUICK, prefix=group.prefix, status=1)
    assert [(entry["rank"], entry["outcome"]) for entry in run.json["checklists"]] == [
        (3, "fail"), (2, "warning"), (1, "pass")]
    assert run.finding("throttled")["subject"] == str(slow)


def test_a_link_is_held_against_a_requirement(ioceil, lab):
    disk = lab(rigs.disk())
    near, far = lab(rigs.link(80e6))
    token = {"IOCEIL_TOKEN": "a token for this test"}
    ioceil.start("serve", "--listen", far.address, prefix=far.prefix, env=token)
    far.wait_for_port(7801)
    run = ioceil.json("check", disk, "--peer", far.address, "--time", "1s", "--require",
                      "stream >= 200Mbit/s", prefix=near.prefix, env=token, status=1)
    assert "Mbit/s" in lines_of(run)["stream >= 200Mbit/s"]["detail"]
    assert findings_of(run) == {"requirement-missed"}


def test_sigkill_among_named_files_leaves_nothing(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.delay(sync_seconds=0.02)
    running = ioceil.start("check", disk, *QUICK)
    wait_until(lambda: len(os.listdir(disk)) > 1, "the scratch directory")
    running.stop(signal.SIGKILL)
    wait_until(lambda: os.listdir(disk) == ["lost+found"], "the scratch directory to go")


def test_a_requirement_met_over_loopback_says_so(ioceil, lab):
    server = serve(ioceil)
    run = ioceil.json("check", lab(rigs.disk()), "--require", "stream depth=1 >= 1Mbit/s",
                      "--peer", server.address, "--time", "200ms", env=WITH_TOKEN)
    assert "loopback-figure" in findings_of(run)
