"""Which figures `explain` takes as ceilings, what it allows for, and what it refuses."""

import pytest
from harness.results import measurement, result, save, words


def net(rate, **fields):
    return measurement("stream", rate, **{"resource": "net", "direction": "send", "target": None,
                                          "peer": "vm-4", **fields})


def rung(stage, rate, scope="step", **fields):
    return measurement("ingest", rate, resource="ingest", stage=stage, scope=scope, target=None,
                       object_bytes=50 << 20, **fields)


@pytest.fixture
def explain(ioceil, tmp_path):
    def run(ceilings, *arguments):
        return ioceil.json("explain", save(tmp_path / "in.json", result(*ceilings)), *arguments)
    return run


@pytest.mark.parametrize("rate, cause, confidence, above", [
    (74, "unknown", None, False), (75, "disk", "likely", False), (89, "disk", "likely", False),
    (90, "disk", "clear", False), (101, "disk", "clear", False), (106, "disk", "likely", True),
    (120, "unknown", None, True)])
def test_thresholds(ioceil, rate, cause, confidence, above):
    run = ioceil.json("explain", "--disk", "100MB/s", "--net", "400MB/s",
                      "--app-bytes", f"{rate * 10}MB", "--app-time", "10s")
    assert (run.verdict["cause"], run.verdict.get("confidence")) == (cause, confidence)
    assert run.verdict["share"] == pytest.approx(rate / 100)
    assert ("above-ceiling" in run.finding_ids) == above
    if cause == "disk":
        assert run.verdict["gap"]["floor_seconds"] == pytest.approx(rate / 10)
        assert run.verdict["gap"]["gain"] == pytest.approx(400 / rate)


@pytest.mark.parametrize("ceiling, reason", [
    (measurement(trust="suspect"), "suspect"),
    (measurement(incomplete=True), "failed"),
    (measurement(disk={"memory_backed": True}), "memory"),
    (net(100e6, net={"loopback": True}), "loopback"),
    (net(100e6, source={"paced": True}), "held back, not found"),
    (rung("commit", 100e6, "total", limit="cpu", ingest={"loopback": True}), "loopback"),
    (rung("network", 100e6, ingest={"loopback": True}), "loopback")])
def test_false_ceilings_are_set_aside(explain, ceiling, reason):
    run = explain([ceiling], "--app-rate", "95MB/s")
    assert run.verdict["cause"] == "unknown" and "share" not in run.verdict
    assert reason in run.finding("not-a-ceiling")["message"]


@pytest.mark.parametrize("other", [
    measurement("rand-write"), measurement("seq-read"), measurement("commit"),
    measurement(scope="core"), measurement(offered_ops_per_second=95),
    {**net(100e6), "test": "rr"}])
def test_other_shapes_do_not_bound_a_stream_of_writes(explain, other):
    run = explain([measurement(rate=1e9), other], "--app-rate", "95MB/s")
    assert [bound["bytes_per_second"] for bound in run.verdict["gap"]["bounds"]] == [1e9]


def test_a_cached_figure_is_said_to_be_so(explain):
    verdict = explain([measurement(source={"cached": True})], "--app-rate", "99MB/s").verdict
    assert (verdict["cause"], verdict["confidence"]) == ("disk", "likely")
    assert "page cache" in verdict["gap"]["bounds"][0]["basis"]


def test_direction_place_and_flags_choose_the_disk(explain):
    disks = [measurement(), measurement("seq-read", 200e6), measurement(rate=50e6, target="/old")]
    for arguments, ceiling in ([], 100e6), (["--reads"], 200e6), (["--data", "/old/x"], 50e6), (
            ["--data", "/older"], None), (["--disk", "70MB/s"], 70e6):
        verdict = explain(disks, "--app-rate", "10MB/s", *arguments).verdict
        assert verdict.get("ceiling_bytes_per_second") == ceiling


def test_a_ceiling_under_a_cgroup_limit_is_a_throttle(explain):
    assert explain([measurement(limit="throttle")], "--app-rate", "95MB/s").verdict[
        "cause"] == "throttle"


@pytest.mark.parametrize("ceiling, arguments, allowed", [
    (measurement(), ["--nodes", 6, "--replicas", 3], 200e6),
    (measurement("seq-read"), ["--nodes", 6, "--replicas", 3, "--reads"], 600e6),
    (measurement(rate=400e6, nodes=4), ["--nodes", 2], 200e6),
    (measurement(rate=400e6, nodes=4), [], 400e6),
    (net(100e6), ["--nodes", 6], 100e6),
    (net(100e6), ["--replicas", 2], 50e6),
    (net(400e6, nodes=4), ["--nodes", 3], 300e6),
    (rung("replicas", 40e6, "total", replicas=3, nodes=3), ["--nodes", 3, "--replicas", 3], 40e6),
    (rung("replicas", 40e6, "total", replicas=3, nodes=3), ["--replicas", 1], None)])
def test_nodes_and_replicas(explain, ceiling, arguments, allowed):
    verdict = explain([ceiling], "--app-rate", "10MB/s", *arguments).verdict
    assert verdict.get("ceiling_bytes_per_second") == allowed


@pytest.mark.parametrize("peer, confidence", [("10.0.0.1:7801", "clear"), ("10.0.0.12", "likely")])
def test_a_link_to_another_peer_is_rough(explain, peer, confidence):
    upload = measurement("run", 95e6, resource="app", name="upload", target=None, peer="10.0.0.1")
    assert explain([upload, net(100e6, peer=peer)]).verdict["confidence"] == confidence


def test_an_ingest_ladder_gives_three_ceilings(explain):
    ladder = [rung("network", 100e6), rung("disk", 200e6), rung("both", 99e6),
              rung("commit", 40e6, "total", limit="sync")]
    verdict = explain(ladder, "--app-rate", "38MB/s").verdict
    assert [bound["cause"] for bound in verdict["gap"]["bounds"]] == ["sync", "network", "disk"]
    assert (verdict["cause"], verdict["gap"]["next_ceiling"]) == ("sync", "network")
    tiny = explain(ladder, "--app-rate", "38MB/s", "--object-size", "4k").verdict
    assert tiny["ceiling_bytes_per_second"] == 100e6


def test_rate_times_latency_against_clients(ioceil):
    load = ["explain", "--app-rate", "1000/s", "--clients", 40, "--app-latency"]
    assert ioceil.json(*load, "10ms").verdict["cause"] == "load-generator"
    assert ioceil.json(*load, "39ms").verdict["cause"] == "unknown"
    assert ioceil.json(*load, "10ms", "--app-cpu", 97).verdict["cause"] == "cpu"


def test_threads_that_helped(ioceil):
    table = "name,threads,objects,size,seconds\none,1,100,1MB,40\nfour,4,100,1MB,11\n"
    one, four = ioceil.json("explain", "-", "--net", "100MB/s", stdin=table).json["verdicts"]
    assert (one["cause"], four["cause"]) == ("concurrency", "unknown")
    assert "still more may help" in four["evidence"][0]


def test_a_saved_explanation_can_be_explained_again(ioceil, tmp_path):
    saved = tmp_path / "gap.json"
    ioceil("explain", "--net", "5MB/s", "--app-rate", "9MB/s", "-o", saved, status=0)
    assert "above-ceiling" in ioceil.json("explain", saved).finding_ids
    again = ioceil.json("explain", saved, "--net", "9.5MB/s")
    assert [verdict["cause"] for verdict in again.json["verdicts"]] == ["network"]
    assert not again.finding_ids
    assert "Cause: unknown" in ioceil("report", saved, status=0).stdout


def test_measure_adds_what_is_missing(ioceil):
    run = ioceil.json("explain", "--app-rate", "7MB/s", "--app-cpu", "99%", "--measure")
    assert {cost["stage"] for cost in run.measurements(test="stage-cost")} >= {"gzip", "aes"}
    assert "gzip" in " ".join(run.verdict["evidence"])


@pytest.mark.parametrize("arguments, message", [
    ("", "no application run"),
    ("--disk 10MB/s", "no application run"),
    ("--app-bytes 5G", "both --app-bytes and --app-time"),
    ("--app-rate 9MB/s --app-bytes 10MB --app-time 10s", "Leave one out"),
    ("--app-rate 50%", "one rate"),
    ("--app-rate 5mb/s", "Mbit/s"),
    ("--app-rate 5MB/s --app-cpu 350%", "at most 100%"),
    ("--app-rate 5MB/s --time 3s", "--app-time"),
    ("--app-rate 5MB/s --peer vm-4", "Add --measure"),
    ("--app-time 3s -- true", "watching measures"),
    ("--app-rate 5MB/s --measure --data missing", "missing"),
    ("missing.csv", "missing.csv")])
def test_refusals(ioceil, tmp_path, arguments, message):
    run = ioceil("explain", *arguments.split(), status=2, cwd=tmp_path)
    assert message in words(run.stderr) and not run.stdout
