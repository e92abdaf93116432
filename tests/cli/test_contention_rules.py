"""The rules of `contention`, from saved timelines: some recorded in the lab, some made up."""

import json
import random
from pathlib import Path

import pytest

RECORDED = Path(__file__).parent / "timelines"
SAMPLES = 20
MS = 1e6


def halves(before, after):
    return [before] * (SAMPLES // 2) + [after] * (SAMPLES // 2)


def steady(value):
    return halves(value, value)


def disk(latency, ops, queue, victim=0, block=4096):
    """A read track. Each argument is a list or one value; `victim` is its share of the bytes."""
    latency, ops, queue, victim = (value if isinstance(value, list) else steady(value)
                                   for value in (latency, ops, queue, victim))
    return {"probe": "read", "target": "/data", "device": "vdb", "queues": ["vdb"],
            "typical_ns": latency, "worst_ns": latency, "wait_ns": latency, "queue": queue,
            "ops_per_second": ops, "bytes_per_second": [rate * block for rate in ops],
            "victim_bytes_per_second": [rate * block * part for rate, part in zip(ops, victim)],
            "other_bytes_per_second": [rate * block * (1 - part)
                                       for rate, part in zip(ops, victim)]}


def wake_ups(lateness):
    return {"probe": "wake-up", "typical_ns": lateness, "worst_ns": lateness}


def actor(pid, rates, device="vdb", command="tar"):
    used = [((i + 1) / 2, rate / 2) for i, rate in enumerate(rates) if rate]
    return {"pid": pid, "command": command, **({"device": device} if device else {}),
            "end_seconds": [end for end, _ in used], "amounts": [amount for _, amount in used]}


def timeline(*tracks, **columns):
    count = len(tracks[0]["typical_ns"])
    return {"format": 1, "complete": True, "command": "contention", "timelines": [{
        "started_at": 1_800_000_000, "interval_seconds": 0.5, "tracks": tracks,
        "end_seconds": [(i + 1) / 2 for i in range(count)], **columns}]}


@pytest.fixture
def judge(ioceil):
    return lambda result, *flags: ioceil.json("contention", "--replay", "-", *flags,
                                              stdin=json.dumps(result))


@pytest.mark.parametrize("name, cause, culprit", [
    ("quiet", "none", None), ("process", "local-process", "fio"), ("throttle", "throttle", None),
    ("cpu", "cpu", "sh"), ("neighbour", "outside", None)])
def test_timelines_recorded_in_the_lab(ioceil, name, cause, culprit):
    verdict = ioceil.json("contention", "--replay", RECORDED / f"{name}.json").verdict
    assert verdict["cause"] == cause
    assert verdict.get("suspects", [{}])[0].get("command") == culprit


@pytest.mark.parametrize("name, words", [
    ("process", "of the I/O"), ("throttle", "in cgroup"), ("cpu", "starved of CPU"),
    ("neighbour", "consistent with a neighbour"), ("quiet", "withheld 30%")])
def test_steady_steal_does_not_hide_what_changed(judge, name, words):
    result = json.loads((RECORDED / f"{name}.json").read_text())
    recording = result["timelines"][0]
    recording["steal_share"] = [0.3] * len(recording["end_seconds"])
    run = judge(result)
    assert words in run.verdict["summary"]
    assert any("withheld 30%" in verdict["summary"] for verdict in run.json["verdicts"][1:])


SLOWER = halves(2 * MS, 8 * MS)
SQUEEZED = disk(SLOWER, halves(2000, 500), 4, victim=1)
THROTTLE = {"kind": "read-ops", "value": 500, "device": "vdb", "rule": "io.max riops",
            "cgroup": "/db"}
PEER = {"probe": "round-trip", "target": "vm-4", "typical_ns": halves(0.3 * MS, 20 * MS)}
HOG = actor(9, halves(0, 1), device=None)

CASES = {
    "a quiet, slow disk": ("none", timeline(disk(80 * MS, 12, 1))),
    "noise on a fast disk": ("none", timeline(disk(halves(60e3, 400e3), 16, 0))),
    "one slow sample": ("none", timeline(disk([2 * MS] * 9 + [9 * MS] + [2 * MS] * 10, 16, 0))),
    "an idle disk that slows": ("outside", timeline(disk(SLOWER, 16, halves(0.03, 0.13)))),
    "a busy disk that does less": ("outside", timeline(SQUEEZED, victim_pid=5)),
    "an earlier user who now gets less": ("outside", timeline(
        disk(SLOWER, halves(2000, 500), 4), actors=[actor(7, halves(8e6, 2e6))])),
    "that user under a new pid": ("outside", timeline(
        disk(SLOWER, halves(2000, 500), 4),
        actors=[actor(7, halves(8e6, 0)), actor(8, halves(0, 2e6))])),
    "a newcomer on another disk": ("outside", timeline(
        SQUEEZED, victim_pid=5, actors=[actor(7, halves(0, 90e6), device="vdc")])),
    "a newcomer too light to matter": ("outside", timeline(
        disk(SLOWER, halves(16, 40), halves(0.03, 0.3)), actors=[actor(7, halves(0, 100e3))])),
    "a newcomer on a full disk": ("local-process", timeline(
        disk(SLOWER, 2000, halves(4, 16)),
        actors=[actor(7, halves(8e6, 2e6)), actor(8, halves(0, 6e6))])),
    "load that no process owns": ("local-process", timeline(
        disk(SLOWER, halves(16, 2000), halves(0, 16)))),
    "the same when the victim cannot be seen": ("unknown", timeline(
        disk(SLOWER, halves(16, 2000), halves(0, 16)), victim_pid=5, victim_hidden=True)),
    "the victim's own burst": ("none", timeline(
        disk(SLOWER, halves(16, 2000), halves(0, 16), victim=halves(0, 1)), victim_pid=5)),
    "a deeper queue at the same rate": ("unknown", timeline(
        disk(SLOWER, 2000, halves(4, 16), victim=1), victim_pid=5)),
    "a process that crowds the victim throughout": ("local-process", timeline(
        disk(8 * MS, 2000, 16, victim=0.2), victim_pid=5, actors=[actor(7, steady(6.5e6))])),
    "a delay above the device": ("unknown", timeline(
        {**disk(SLOWER, 16, 0.03), "wait_ns": steady(2 * MS)})),
    "a mount without counters": ("unknown", timeline(
        {"probe": "read", "target": "/nfs", "device": "nfs4", "typical_ns": SLOWER})),
    "a rule that binds throughout": ("throttle", timeline(
        disk(1 * MS, 500, 1), throttles=[{"limit": THROTTLE, "share": steady(1)}])),
    "a rule far from its limit": ("outside", timeline(
        SQUEEZED, victim_pid=5, throttles=[{"limit": THROTTLE, "share": steady(0.2)}])),
    "a starved victim, whatever the disk does": ("cpu", timeline(
        SQUEEZED, victim_pid=5, victim_wait_share=halves(0.02, 0.42), actors=[HOG])),
    "a hog that delays nobody": ("none", timeline(
        disk(2 * MS, 16, 0), wake_ups(steady(60e3)), cpu_busy_share=halves(0, 1), actors=[HOG])),
    "that hog beside a neighbour": ("outside", timeline(
        SQUEEZED, wake_ups(steady(60e3)), cpu_busy_share=halves(0, 1), actors=[HOG])),
    "a hog that delays wake-ups": ("cpu", timeline(
        disk(2 * MS, 16, 0), wake_ups(halves(60e3, 3 * MS)), cpu_busy_share=halves(0, 1),
        actors=[HOG])),
    "a victim that waits only for its own helpers": ("none", timeline(
        disk(2 * MS, 16, 0), victim_pid=5, victim_wait_share=steady(0.25))),
    "a stall, beside late wake-ups": ("outside", timeline(
        {**disk(halves(MS, 2000 * MS), halves(16, 0), halves(0, 1)), "wait_ns": halves(MS, None)},
        wake_ups(steady(2 * MS)), cpu_busy_share=steady(1), actors=[HOG])),
    "a victim that waits a little and keeps its pace": ("none", timeline(
        disk(2 * MS, 2000, 4, victim=1), victim_pid=5, victim_wait_share=halves(0.02, 0.25),
        actors=[HOG])),
    "a victim that was hardly better off before": ("cpu", timeline(
        disk(2 * MS, 2000, 4, victim=1), victim_pid=5, victim_wait_share=halves(0.14, 0.25),
        actors=[HOG])),
    "steal": ("outside", timeline(disk(2 * MS, 16, 0), steal_share=halves(0, 0.4))),
    "steal that slows the victim": ("outside", timeline(
        disk(2 * MS, halves(2000, 1500), 4, victim=1), victim_pid=5, steal_share=halves(0, 0.25))),
    "steal that the victim does not feel": ("none", timeline(
        disk(2 * MS, 2000, 4, victim=1), victim_pid=5, steal_share=halves(0, 0.25))),
    "long steal that slows the victim, and a short hog": ("outside", timeline(
        disk(2 * MS, halves(2000, 1000), 4, victim=1), victim_pid=5, steal_share=halves(0, 0.5),
        victim_wait_share=[0.5] * 4 + [0] * 16, actors=[actor(9, [1] * 4, device=None)])),
    "steady steal, and a delay of a few late wake-ups": ("outside", timeline(
        {**disk(SLOWER, 16, 0.03), "wait_ns": steady(2 * MS)}, wake_ups(steady(3 * MS)),
        steal_share=steady(0.4))),
    "a slow path": ("outside", timeline({**PEER, "bytes_per_second": steady(2e3)})),
    "a link filled from here": ("local-process", timeline(
        {**PEER, "bytes_per_second": halves(2e3, 100e6)})),
    "too short a recording": ("unknown", timeline({"probe": "read", "typical_ns": [MS]})),
}


@pytest.mark.parametrize("name", CASES)
def test_cause(judge, name):
    cause, result = CASES[name]
    assert judge(result).verdict["cause"] == cause


def test_only_the_newcomer_is_a_suspect(judge):
    run = judge(CASES["a newcomer on a full disk"][1])
    assert [(s["pid"], round(s["share"], 2)) for s in run.verdict["suspects"]] == [(8, 0.73)]
    episode = run.json["verdicts"][1]["episode"]
    assert (episode["start_seconds"], episode["seconds"], episode["slowdown"]) == (5, 5, 4)


def test_a_new_hog_is_named_before_a_process_that_was_always_busy(judge):
    always = actor(8, steady(2), device=None)
    run = judge(timeline(disk(2 * MS, 16, 0), victim_pid=5, victim_wait_share=halves(0.02, 0.42),
                         actors=[always, HOG]))
    assert [suspect["pid"] for suspect in run.verdict["suspects"]] == [9]


def test_five_minutes_of_a_noisy_slow_disk_are_never_outside(judge):
    chance = random.Random(1)
    latency = [12 * MS * chance.lognormvariate(0, 0.2) for _ in range(600)]
    run = judge(timeline(disk(latency, [16] * 600, [0.2] * 600, [0] * 600)))
    assert [verdict["cause"] for verdict in run.json["verdicts"]] == ["none"]


@pytest.mark.parametrize("starts, period",
                         [([10, 51, 90, 131, 170], 20), ([10, 30, 90, 170], None)])
def test_a_period_is_given_only_for_regular_episodes(judge, starts, period):
    latency = [20 * MS if any(0 <= i - start < 6 for start in starts) else MS for i in range(200)]
    run = judge(timeline(disk(latency, [16] * 200, [0.1] * 200, [0] * 200)))
    assert [v["episode"].get("period_seconds") for v in run.json["verdicts"][1:]] == (
        [period] * len(starts))
    assert ("recur every 20 s" in run.verdict["summary"]) == bool(period)


@pytest.mark.parametrize("baseline", [
    timeline(disk(2 * MS, 16, 0.03)),
    {"format": 1, "measurements": [{"test": "latency", "scope": "total", "target": "/data",
                                    "depth": 1, "ops_per_second": 500,
                                    "latency_ns": {"p50": 2 * MS}}]}])
def test_slow_throughout_needs_a_baseline_to_be_outside(judge, tmp_path, baseline):
    slow = timeline(disk(9 * MS, 16, 0.14))
    assert "not evidence of a neighbour" in judge(slow).verdict["summary"]
    (tmp_path / "quiet.json").write_text(json.dumps(baseline))
    run = judge(slow, "--baseline", tmp_path / "quiet.json")
    assert run.verdict["cause"] == "outside"
    assert run.json["verdicts"][1]["episode"]["slowdown"] == 4.5


def test_the_ticket_has_times_and_figures_but_no_process(ioceil):
    result = timeline(SQUEEZED, victim_pid=5, victim_command="payroll")
    text = ioceil("contention", "--replay", "-", stdin=json.dumps(result), status=0).stdout
    ticket = " ".join(text.split("For a ticket to your provider")[1].split())
    assert "2027-01-15 08:00:05 UTC" in ticket and "from 2 ms to 8 ms" in ticket
    assert "payroll" not in ticket
    assert max(map(len, text.splitlines())) <= 100
