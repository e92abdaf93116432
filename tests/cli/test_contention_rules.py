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


def full(track, write_share=0, **columns):
    """The same with the columns that tell reads, writes, flushes and discards apart."""
    shares = write_share if isinstance(write_share, list) else steady(write_share)
    for kind, parts in ("write", shares), ("read", [1 - share for share in shares]):
        track[f"{kind}s_per_second"] = [a * b for a, b in zip(track["ops_per_second"], parts)]
        track[f"{kind}_bytes_per_second"] = [
            a * b for a, b in zip(track["bytes_per_second"], parts)]
        track[f"{kind}_wait_ns"] = track["wait_ns"]
    return {**track, **columns}


def wake_ups(lateness):
    return {"probe": "wake-up", "typical_ns": lateness, "worst_ns": lateness}


def actor(pid, rates, device="vdb", command="tar", parent=1, **counts):
    """`counts` are its reads, writes, flushes or discards a second."""
    used = [i for i, rate in enumerate(rates) if rate or any(each[i] for each in counts.values())]
    return {"pid": pid, "command": command, "parent": parent, "parent_command": "cron",
            **({"device": device} if device else {}), "end_seconds": [(i + 1) / 2 for i in used],
            **{name: [each[i] / 2 for i in used]
               for name, each in {"amounts": rates, **counts}.items()}}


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
TAIL = [MS] * 10 + [200 * MS, MS, MS, 200 * MS, 200 * MS, MS, MS, MS, 200 * MS, MS]
EVICTED = {"victim_pid": 5, "victim_blocked_share": halves(0, 1),
           "victim_read_bytes_per_second": halves(0, 4e6),
           "victim_reread_bytes_per_second": halves(0, 4e6),
           "victim_call_bytes_per_second": halves(30e6, 5e6)}


def small_writers(names):
    return timeline(
        full(disk(SLOWER, halves(16, 816), halves(0.03, 3)), halves(0, 0.98),
             flushes_per_second=halves(0, 150), flush_share=halves(0, 0.9)),
        actors=[actor(100 + i, halves(0, 80e3), command=name, parent=50, writes=halves(0, 20),
                      flushes=halves(0, 3.7)) for i, name in enumerate(names)])


CASES = {
    "a streamer that turns to random reads": ("local-process", timeline(
        {**full(disk(halves(MS, 11 * MS), halves(400, 3000), halves(0.5, 33))),
         "bytes_per_second": halves(100e6, 12e6)},
        actors=[actor(7, halves(100e6, 12e6), reads=halves(384, 2984))])),
    "the same on a disk that seeks": ("local-process", timeline(
        {**full(disk(halves(8 * MS, 200 * MS), halves(1200, 160), halves(1, 33))),
         "bytes_per_second": halves(150e6, 0.65e6)},
        actors=[actor(7, halves(150e6, 0.6e6), reads=halves(1184, 155))])),
    "one seeker beside a stream": ("local-process", timeline(
        {**full(disk(halves(9 * MS, 24 * MS), halves(600, 130), halves(1, 2.4))),
         "bytes_per_second": halves(150e6, 14e6)},
        actors=[actor(7, halves(0, 250e3), reads=halves(0, 60))])),
    "a trim": ("local-process", timeline(
        full(disk(halves(MS, 60 * MS), halves(3000, 80), 5, victim=0.9),
             discards_per_second=halves(0, 16), discard_share=halves(0, 0.95)), victim_pid=5,
        actors=[actor(7, steady(0), command="fstrim", discards=halves(0, 16))])),
    "a trim that nobody owns": ("local-process", timeline(
        full(disk(halves(MS, 60 * MS), halves(3000, 80), 5, victim=0.9),
             discards_per_second=halves(0, 16), discard_share=halves(0, 0.95)), victim_pid=5)),
    "a neighbour, and a light job here": ("outside", timeline(
        full(disk(halves(MS / 2, 11 * MS), halves(16, 110), halves(0.01, 1.2))),
        actors=[actor(7, halves(0, 385e3), reads=halves(0, 94))])),
    "a job that finds a low cap": ("local-process", timeline(
        full(disk(halves(MS / 4, 4 * MS), halves(16, 500), halves(0.004, 1.1))),
        actors=[actor(7, halves(0, 2e6), reads=halves(0, 484))])),
    "a small writer on RAID 6": ("local-process", timeline(
        full(disk(halves(MS, 12 * MS), halves(216, 600), halves(0.2, 5),
                  victim=halves(0.92, 0.13)),
             reads_per_second=halves(216, 96), writes_per_second=halves(0, 84),
             read_bytes_per_second=halves(885e3, 393e3), write_bytes_per_second=halves(0, 344e3)),
        victim_pid=5, actors=[actor(7, halves(0, 344e3), writes=halves(0, 84))])),
    "a hundred writes a second that fill a slow array": ("local-process", timeline(
        full(disk(halves(MS, 22 * MS), halves(60, 120), halves(0.05, 2.6)), halves(0, 0.8)),
        actors=[actor(7, halves(0, 393e3), writes=halves(0, 96))])),
    "dozens that commit": ("local-process", small_writers(["php"] * 40)),
    "flushes that slow by themselves": ("outside", timeline(
        full(disk(MS, halves(416, 96), halves(0.9, 1), victim=0.9), halves(0.96, 0.83),
             flushes_per_second=halves(200, 40), flush_share=halves(0.4, 0.9),
             flush_ns=halves(2 * MS, 22 * MS), victim_flushes_per_second=halves(200, 40)),
        victim_pid=5)),
    "late requests": ("outside", timeline(
        {**disk(MS, 16, [0.016 if worst == MS else 0.4 for worst in TAIL]), "worst_ns": TAIL,
         "wait_ns": [MS if worst == MS else 25 * MS for worst in TAIL]})),
    "late requests that empty the queue": ("outside", timeline(
        {**disk(halves(1.5 * MS, 0.4 * MS), halves(3000, 200), 4, victim=1), "worst_ns": TAIL,
         "wait_ns": halves(1.3 * MS, 20 * MS)}, victim_pid=5)),
    "a disk so quick that its wait reads as nothing": ("outside", timeline(
        {**disk(halves(MS / 20, 8 * MS), 16, halves(0, 0.13)), "wait_ns": halves(0, 8 * MS)})),
    "two stray late requests": ("none", timeline(
        {**disk(MS, 16, 0.016), "worst_ns": TAIL[:14] + [MS] * 6})),
    "late requests behind bursts from here": ("local-process", timeline(
        {**disk(MS, [16 if worst == MS else 700 for worst in TAIL],
                [0.016 if worst == MS else 40 for worst in TAIL]), "worst_ns": TAIL},
        actors=[actor(7, [0 if worst == MS else 2.8e6 for worst in TAIL])])),
    "packet loss": ("outside", timeline(
        {**PEER, "typical_ns": steady(MS), "worst_ns": TAIL, "bytes_per_second": steady(2e3)},
        retransmits_per_second=halves(0, 2))),
    "a slow victim behind a probe that a cache answers": ("outside", timeline(
        {**SQUEEZED, "typical_ns": steady(MS / 10), "worst_ns": steady(MS / 10)}, victim_pid=5,
        victim_blocked_share=steady(1))),
    "a victim that has less to do": ("none", timeline(
        disk(2 * MS, halves(2000, 100), halves(4, 0.2), victim=1), victim_pid=5,
        victim_blocked_share=halves(1, 0))),
    "eviction": ("memory", timeline(disk(MS, halves(16, 1000), halves(0, 1)), **EVICTED)),
    "refaults of others, beside direct reads": ("none", timeline(
        disk(MS, 1000, 1), **{**EVICTED, "victim_read_bytes_per_second": steady(4e6),
                              "victim_call_bytes_per_second": steady(4e6)})),
    "a limit that the provider reports": ("throttle", timeline(
        {**SQUEEZED, "over_limit_share": halves(0, 0.9), "provider_limit": "a limit"},
        victim_pid=5)),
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


@pytest.mark.parametrize("name", CASES)
def test_only_outside_gets_a_ticket(ioceil, name):
    cause, result = CASES[name]
    text = ioceil("contention", "--replay", "-", stdin=json.dumps(result), status=0).stdout
    assert ("For a ticket" in text) == (cause == "outside")


@pytest.mark.parametrize("names, expected", [
    (["php"] * 40, {"command": "php", "processes": 40}),
    ([f"job-{i}" for i in range(40)], {"command": "cron", "pid": 50, "with_children": True})])
def test_many_small_writers_are_one_suspect(judge, names, expected):
    suspect, = judge(small_writers(names)).verdict["suspects"]
    assert expected.items() <= suspect.items() and suspect["share"] > 0.8


def bursts(*spans):
    """A minute in which each (command, first sample, samples, latency) fills the disk."""
    def column(quiet, busy):
        return [next((busy(span) for span in spans if 0 <= i - span[1] < span[2]), quiet)
                for i in range(120)]
    track = disk(column(MS, lambda span: span[3]), column(16, lambda _: 3000),
                 column(0.016, lambda _: 30), [0] * 120)
    return timeline(track, actors=[
        actor(10 + n, [12e6 * (0 <= i - first < length) for i in range(120)], command=command)
        for n, (command, first, length, _) in enumerate(spans)])


def test_three_processes_make_no_period_and_the_worst_leads(judge):
    run = judge(bursts(("tar", 20, 8, 3 * MS), ("dd", 50, 6, 40 * MS), ("cp", 80, 8, 3 * MS)))
    assert not any("period_seconds" in each["episode"] for each in run.json["verdicts"][1:])
    assert run.verdict["suspects"][0]["command"] == "dd"


def test_one_culprit_straight_after_another_is_two_episodes(judge):
    run = judge(bursts(("tar", 20, 10, 9 * MS), ("dd", 30, 10, 9 * MS)))
    assert [(each["suspects"][0]["command"], each["episode"]["start_seconds"])
            for each in run.json["verdicts"][1:]] == [("tar", 10), ("dd", 15)]


def test_quiet_leaves_out_an_episode_of_another_kind(judge):
    starved = [0] * 3 + [0.6] * 6 + [0] * 11
    ops = [2000] * 3 + [100] * 6 + [2000] + [500] * 10
    run = judge(timeline(disk(SLOWER, ops, 4, victim=1), victim_pid=5, victim_wait_share=starved,
                         actors=[actor(9, starved, device=None)]))
    last = run.json["verdicts"][-1]
    assert last["cause"] == "outside"
    assert any("against 8.19 MB/s when quiet" in line for line in last["evidence"])


def test_what_cannot_be_seen_or_compared_is_said(judge, tmp_path):
    assert "no-device-counters" in judge(CASES["a mount without counters"][1]).finding_ids
    (tmp_path / "quiet.json").write_text(json.dumps(timeline(disk(2 * MS, 16, 0.03))))
    both = timeline(disk(2 * MS, 16, 0.03), {**PEER, "typical_ns": steady(MS)})
    assert "no-baseline" in judge(both, "--baseline", tmp_path / "quiet.json").finding_ids
