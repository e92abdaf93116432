"""The rules on look-alikes, in recordings that have only what the first release saved."""

import pytest
from harness.results import measurement, result, save

SECONDS = 10


def thread(name="app", running=0.02, waiting=0.0, system=0.2, wakeups=5000, **waits):
    return {"name": name, "pid": 7, "tid": 7, "count": 1, "seconds": SECONDS, "wakeups": wakeups,
            "running_seconds": running * SECONDS, "waiting_seconds": waiting * SECONDS,
            "blocked_seconds": (1 - running - waiting) * SECONDS, "system_share": system,
            "waits": [{"kind": kind, "seconds": share * SECONDS} for kind, share in waits.items()]}


def storage(rate, request=1 << 20, busy=0.99, queue=1.0, others=0, direct=True):
    total = rate + others
    return {"write_bytes": rate * SECONDS,
            "mounts": [{"path": "/mnt", "devices": ["vdb"], "write_weight": 9, "direct": direct}],
            "devices": [{"name": "vdb", "write_bytes_per_second": total, "read_bytes_per_second": 0,
                         "writes_per_second": total / request, "busy_share": busy, "queue": queue}]}


def limit(value, device="vdb"):
    return {"limits": [{"kind": "write-bytes", "value": value, "device": device}]}


def sending(backlog=0.0, receiver=0.0):
    return {"network": {"connections": 1, "sent_bytes": 5e7, "received_bytes": 0,
                        "backlog_share": backlog, "receiver_limited_share": receiver}}


RANDOM = measurement("rand-write", 80e6, depth=32)
OTHERS_USE_QUOTA = {"limits": [{"kind": "cpu", "value": 0.5}], "runnable_share": 0.02,
                    "overall": {"running_cpus": 0.02, "throttled_share": 0.5}}
CASES = {
    "at a limit": (
        "throttle", "limit-reached", [thread(disk=0.98)],
        {**storage(8e6, busy=0.01), **limit(8e6)}),
    "a limit on another device": (
        "disk", "disk-waits", [thread(disk=0.98)], {**storage(8e6), **limit(8e6, "vdc")}),
    "near a limit, but computing": (
        "cpu", "cpu-full", [thread(running=0.99)], {**storage(7.5e6, busy=0.01), **limit(8e6)}),
    "a limit that others use up": (
        "throttle", "held-before-device", [thread(disk=0.98)],
        {**storage(2e6, busy=0.01), **limit(8e6)}),
    "a CPU quota on a crowded machine": (
        "throttle", "limit-reached", [thread(running=0.2, waiting=0.8)],
        {"limits": [{"kind": "cpu", "value": 0.2}],
         "overall": {"running_cpus": 0.2, "waiting_cpus": 0.8, "throttled_share": 0.05}}),
    "asleep under a quota that others use up": (
        "none", "asleep", [thread(sleep=0.98)], {**OTHERS_USE_QUOTA, "sleeping_share": 0.98}),
    "on a slow disk under a quota that others use up": (
        "disk", "disk-waits", [thread(disk=0.98)], {**OTHERS_USE_QUOTA, **storage(8e6)}),
    "runnable under a quota that others use up": (
        "throttle", "limit-reached", [thread(waiting=0.98)],
        {**OTHERS_USE_QUOTA, "runnable_share": 1}),
    "small commits": ("sync", "commits", [thread(sync=0.95)], storage(2e6, request=4096)),
    "fast commits, mostly kernel time": (
        "sync", "commits", [thread(running=0.7, system=0.95, sync=0.3)],
        storage(2e6, request=4096)),
    "commits on a crowded machine": (
        "sync", "commits", [thread(running=0.1, waiting=0.7, sync=0.2)],
        storage(2e6, request=4096)),
    "one huge commit": (
        "disk", "disk-waits", [thread(sync=0.95, wakeups=90)], storage(8e6, direct=False)),
    "commits behind other data": (
        "unknown", "disk-unclear", [thread(sync=0.99, wakeups=3)],
        storage(100, request=4096, others=9e6, direct=False)),
    "one small request at a time": (
        "unknown", "disk-unclear", [thread(disk=0.95)], storage(8e6, request=4096)),
    "the same, and more gives more": (
        "concurrency", "too-few-in-flight", [thread(disk=0.95)], storage(8e6, request=4096),
        RANDOM),
    "the same, against a ceiling of another shape": (
        "unknown", "disk-unclear", [thread(disk=0.95)], storage(8e6, request=4096), measurement()),
    "someone else on the disk": (
        "local-process", "shared-device", [thread(disk=0.98)], storage(2e6, others=9e6)),
    "a backlog": ("network", "path-full", [thread(events=0.98)], sending(backlog=0.95)),
    "a backlog beside a disk ceiling of that rate": (
        "network", "path-full", [thread(events=0.98)], sending(backlog=0.95),
        measurement(rate=5e6)),
    "a backlog and a spinning thread": (
        "unknown", "undecided", [thread(running=1)], sending(backlog=0.95)),
    "a full receiver": ("unknown", "far-end", [thread(send=0.98)], sending(receiver=0.95)),
    "asleep at a ceiling's rate": (
        "unknown", "asleep", [thread(sleep=0.98)], {**storage(95e6), "sleeping_share": 0.98},
        measurement()),
    "the same, beside an idle helper": (
        "unknown", "asleep",
        [{**thread(sleep=0.8, running=0.2), "bytes": 95e6 * SECONDS}, thread(events=1)],
        storage(95e6), measurement()),
    "half computing, half waiting": (
        "unknown", "undecided", [thread(running=0.5, disk=0.5)], storage(8e6)),
    "queued behind others, and waiting": (
        "unknown", "undecided", [thread(waiting=0.8, events=0.18)], {}),
    "threads under one lock": (
        "cpu", "cpu-busy", [thread(running=0.25, lock=0.75)] * 4, {"runnable_share": 1}),
    "threads that each idle": (
        "unknown", "undecided", [thread(running=0.25, lock=0.75)] * 4, {"runnable_share": 0.68}),
    "paging": (
        "unknown", "disk-unclear", [thread(disk=0.98)],
        {"read_bytes": 8e7,
         "overall": {"memory_pressure_share": 0.8},
         "mounts": [{"path": "/mnt", "devices": ["vdb"], "read_weight": 9}],
         "devices": [{"name": "vdb", "read_bytes_per_second": 8e6, "reads_per_second": 8,
                      "busy_share": 1, "queue": 1}]}),
    "too short": ("unknown", "too-short", [thread(running=1)], {"samples": 2}),
    "a second, seldom sampled": (
        "unknown", "too-short", [thread(running=1)], {"samples": 6, "seconds": 1}),
    "two seconds, seldom sampled": (
        "cpu", "cpu-full", [thread(running=1)], {"samples": 6, "seconds": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_cause(ioceil, tmp_path, case):
    cause, rule, threads, fields, *ceilings = CASES[case]
    recording = {"name": "app", "measurement": "m1", "seconds": SECONDS, "samples": 200,
                 "read_bytes": 0, "write_bytes": 0, "threads": threads,
                 "overall": {"running_cpus": sum(t["running_seconds"] for t in threads) / SECONDS},
                 **fields}
    run = {"resource": "app", "test": "watch", "scope": "total", "name": "app", "seconds": SECONDS,
           "direction": "send" if "network" in fields else "write",
           "bytes_per_second": recording["write_bytes"] / SECONDS or 5e6}
    saved = save(tmp_path / "watch.json",
                 result(run, *ceilings, command="watch", recordings=[recording]))
    verdict = ioceil.json("explain", saved).verdict
    assert (verdict["cause"], verdict["gap"]["rule"]) == (cause, rule), verdict["summary"]
    assert verdict["advice"]
