"""Predictions for recordings whose answers can be worked out by hand, and from figures alone."""

import pytest
from harness.results import result, save, words

SECONDS = 10


def wait(kind, share, occupied=None, **site):
    return {"site": {"group": "app", "kind": kind, **site}, "wall_seconds": share * SECONDS,
            "seconds": (occupied or share) * SECONDS,
            "occupied_seconds": (occupied or share) * SECONDS}


def computing(share, occupied=None, threads=1, cpus=4):
    """Its wait record, and the totals that go with it."""
    occupied = occupied or share
    running = min(threads, cpus) * occupied
    return {"waits": [wait("cpu", share, occupied)], "allowed_cpus": cpus,
            "runnable_share": occupied,
            "overall": {"running_cpus": running, "waiting_cpus": threads * occupied - running},
            "threads": [{"name": "app", "running_seconds": running / threads * SECONDS,
                         "waiting_seconds": 0, "system_share": 0}] * threads}


def committing(share, commits=1000):
    return {"waits": [wait("sync", share, where="/mnt/log", mount="/mnt")],
            "tracing": {"commits": commits}, "write_bytes": 4096 * commits,
            "write_call_bytes": 4096 * commits, "write_calls": commits,
            "mounts": [{"path": "/mnt", "devices": ["vdb"], "write_weight": 9}],
            "devices": [{"name": "vdb", "write_bytes_per_second": 4096 * commits / SECONDS,
                         "read_bytes_per_second": 0, "reads_per_second": 0, "busy_share": share,
                         "writes_per_second": commits / SECONDS,
                         "flushes_per_second": commits / SECONDS}]}


def talking(share, occupied=None, **peer):
    peer = {"name": "far:80", "seconds": SECONDS, "busy_connections": 1, "received_bytes": 0,
            **peer}
    return {"waits": [wait("send", share, occupied, where="far:80")],
            "network": {"connections": 1, "sent_bytes": peer["sent_bytes"], "received_bytes": 0,
                        "peers": [peer]}}


def sending(share, occupied=None):
    return talking(share, occupied, sent_bytes=1e8, backlog_seconds=(occupied or share) * SECONDS)


ASKING = talking(0.9, sent_bytes=1e5, exchanges=900, round_trip_ns=1e7, unanswered=0.9)


@pytest.fixture
def explain(ioceil, tmp_path):
    def run(parts, *flags):
        recording = {"name": "app", "measurement": "m1", "seconds": SECONDS, "samples": 400,
                     "exit_status": 0, "read_bytes": 0, "write_bytes": 0}
        for part in parts:
            recording |= part
        recording["waits"] = [record for part in parts for record in part["waits"]]
        figures = {"resource": "app", "test": "watch", "scope": "total", "name": "app",
                   "seconds": SECONDS, "bytes_per_second": 1e6}
        saved = save(tmp_path / "watch.json",
                     result(figures, command="watch", recordings=[recording]))
        return ioceil.json("explain", saved, *flags).verdict
    return run


CASES = {
    "steps in turn add up": ([committing(0.8), computing(0.2)], "commit=1ms", 1 / 0.3, "cpu"),
    "a change for the worse": ([committing(0.8), computing(0.2)], "commit=16ms", 1 / 1.8, "sync"),
    "commits do not want bandwidth": ([committing(0.8), computing(0.2)], "disk=10x", 1, "sync"),
    "until the disk is too slow for their bytes": (
        [committing(0.8), computing(0.2)], "disk=102.4kB/s", 1 / 4.2, "disk"),
    "steps that overlap bound each other": (
        [sending(0.8, 1), computing(0.2, 0.4)], "net=100MB/s", 2.5, "cpu"),
    "a slower link": ([sending(0.8, 1), computing(0.2, 0.4)], "net=5MB/s", 0.5, "network"),
    "a shorter path": ([ASKING, computing(0.1)], "round-trip=5ms", 1 / 0.55, "round-trip"),
    "a longer path": ([ASKING, computing(0.1)], "round-trip=30ms", 1 / 2.8, "round-trip"),
    "round trips do not want bandwidth": ([ASKING, computing(0.1)], "net=10x", 1, "round-trip"),
    "one thread has no use for more cores": ([computing(1)], "cpus=16", 1, "cpu"),
    "eight threads have": ([computing(1, threads=8, cpus=2)], "cpus=4", 2, "cpu"),
    "but only for eight": ([computing(1, threads=8, cpus=2)], "cpus=64", 4, "cpu"),
    "a quota": ([computing(1)], "cpus=0.25", 0.25, "throttle"),
    "two changes at once": (
        [committing(0.5),
         talking(0.4, sent_bytes=1e5, exchanges=400, round_trip_ns=1e7, unanswered=0.4),
         computing(0.1)], "commit=1ms,round-trip=1ms", 1 / 0.24, "sync"),
}


@pytest.mark.parametrize("case", CASES)
def test_gain(explain, case):
    parts, change, gain, cause = CASES[case]
    prediction, = explain(parts, "--what-if", change)["predictions"]
    assert prediction["gain"] == pytest.approx(gain, rel=0.01)
    assert prediction["low"] < gain < prediction["high"] < 2.2 * prediction["low"]
    assert prediction["seconds"] == pytest.approx(SECONDS / gain, rel=0.01)
    assert prediction["change"] == change and prediction["asked"]
    assert prediction["cause"] == cause


def test_unasked_it_says_what_would_help_and_what_would_not(explain):
    verdict = explain([committing(0.8), computing(0.2)])
    gains = {prediction["change"]: round(prediction["gain"], 2)
             for prediction in verdict["predictions"]}
    assert list(gains.items())[0] == ("commit=2.0ms", 2.5)
    assert gains["disk=4x"] == gains["cpus=2x"] == 1


def test_unwatched_clients_widen_the_range(explain):
    clients = {"waits": [], "network": {"listening": True, "peers": [
        {"name": ":80", "serving": True, "seconds": SECONDS, "busy_connections": 8, "unanswered": 8,
         "exchanges": 1000, "round_trip_ns": 1e4}]}}
    parts = [committing(0.95), computing(0.05), clients]
    unseen, = explain(parts, "--what-if", "commit=1ms")["predictions"]
    driven, = explain([*parts, {"waits": [], "driver": "load"}],
                      "--what-if", "commit=1ms")["predictions"]
    assert unseen["gain"] == driven["gain"] and unseen["low"] < 0.8 * driven["low"]
    assert unseen["doubts"] and "doubts" not in driven


def test_figures_alone_give_the_bounds_of_the_ceilings(ioceil):
    figures = ["explain", "--disk", "100MB/s", "--net", "25MB/s", "--app-rate", "24MB/s"]
    faster, slower, useless, unknown = ioceil.json(
        *figures, "--what-if", "net=10Gbit/s", "--what-if", "disk=12MB/s", "--what-if", "cpus=8",
        "--what-if", "round-trip=1ms").verdict["predictions"]
    assert (faster["low"], faster["high"], faster["cause"]) == (1, pytest.approx(100 / 24), "disk")
    assert slower["high"] == pytest.approx(0.5) and slower["low"] < 0.5
    for prediction in useless, unknown:
        assert "gain" not in prediction and prediction["high"] == pytest.approx(25 / 24)
    assert all(prediction["doubts"] for prediction in (faster, slower, useless, unknown))


def test_rates_in_operations_work_by_themselves(ioceil):
    for rate, cause in (900, "unknown"), (2900, "disk"):
        verdict = ioceil.json("explain", "--disk", "3000IOPS", "--app-rate", f"{rate}/s").verdict
        assert (verdict["cause"], verdict["share"]) == (cause, pytest.approx(rate / 3000))
    assert "900 requests/s" in ioceil("explain", "--app-rate", "900/s", status=0).stdout


def test_a_directory_may_have_commas_in_its_name(ioceil, tmp_path):
    run = ioceil("explain", "--app-rate", "1MB/s", "--what-if", f"data={tmp_path}/a,b,cpus=2",
                 status=2)
    assert f"{tmp_path}/a,b" in run.stderr and "cpus" not in run.stderr


@pytest.mark.parametrize("change, message", [
    ("ram=4G", "not a change"), ("cpus=2,", "not a change"),
    ("cpus=0", "number of CPUs"), ("cpus=many", "number of CPUs"), ("cpus=2,cpus=3", "twice"),
    ("net=3000IOPS", "not a rate"), ("disk=50%", "not a rate"), ("data=", "needs a directory"),
    ("data=.,commit=1ms", "cannot go with"), ("commit=soon", "soon")])
def test_refusals_come_before_the_command_runs(ioceil, tmp_path, change, message):
    run = ioceil("explain", "--what-if", change, "--", "touch", tmp_path / "ran", status=2)
    assert message in words(run.stderr) and not (tmp_path / "ran").exists()
