"""`ioceil contention` against disturbances of known cause."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rigs
from harness import LAB_BINARY
from rigs import neighbours, situations
from rigs.remote_disk import remote_disk
from rigs.steal import StealMeter

TOKEN = {"IOCEIL_TOKEN": "a-token-for-this-test"}
# A line of the log: from then on, the recording is under way.
SECOND_LINE = r"(?m)(^\d\d:\d\d:\d\d .*\n){2}"


def start(ioceil, tmp_path, *arguments, name="result", **options):
    return ioceil.start("contention", *arguments, "-o", tmp_path / f"{name}.json", **options)


def episodes(run, subject=None):
    return [verdict for verdict in run.json["verdicts"][1:]
            if subject is None or verdict["subject"] == str(subject)]


def assert_quiet(run, steal):
    """The lab cannot keep the real hypervisor quiet, so a claim of steal is checked instead."""
    claimed = [verdict["episode"]["seconds"] for verdict in episodes(run)
               if "hypervisor withheld" in verdict["summary"]]
    if claimed:
        assert steal.seconds() >= 0.1 * max(claimed)
        assert run.verdict["cause"] in ("outside", "none")
    else:
        assert run.verdict["cause"] == "none"
        assert "not evidence of a neighbour" in run.verdict["summary"]


def serve(ioceil, host):
    server = ioceil.start("serve", "--listen", host.address, prefix=host.prefix, env=TOKEN)
    host.wait_for_port(7801)
    return server


def test_disturbances_side_by_side_each_get_their_own_cause(ioceil, lab, tmp_path):
    cases = [lab(situations.situation(name))
             for name in ("quiet", "process", "throttle", "neighbour")]
    steal = StealMeter()
    running = [start(ioceil, tmp_path, case.disk, "--pid", case.victim, "--time", 6, name=case.name)
               for case in cases]
    for each in running:
        each.wait_for(SECOND_LINE)
    with ThreadPoolExecutor() as pool:
        list(pool.map(situations.Situation.disturb, cases))
    runs = {case.name: each.wait() for case, each in zip(cases, running)}

    assert_quiet(runs.pop("quiet"), steal)
    assert {name: run.verdict["cause"] for name, run in runs.items()} == {
        name: situations.CAUSES[name] for name in runs}
    assert [suspect["pid"] for suspect in runs["process"].verdict["suspects"]] == [cases[1].culprit]
    assert runs["process"].verdict["suspects"][0]["share"] == pytest.approx(0.78, abs=0.2)
    assert cases[2].group.path.name in runs["throttle"].verdict["summary"]
    episode = episodes(runs["neighbour"], cases[3].disk)[-1]["episode"]
    assert episode["start_seconds"] == pytest.approx(2, abs=1.1)
    assert episode["slowdown"] == pytest.approx(21 / 5, rel=0.4)
    assert "For a ticket to your provider" in runs["neighbour"].stdout


def play(ioceil, lab, tmp_path, names, trace):
    """Yields each scene with its recording, all made side by side on slow volumes."""
    scenes = [lab(neighbours.scene(name, LAB_BINARY, seed=0, iops=600)) for name in names]
    for scene in scenes:
        scene.announce(4)
    running = [start(ioceil, tmp_path, *scene.arguments, "--time", 8, "--trace", trace, name=name,
                     prefix=scene.prefix) for name, scene in zip(names, scenes)]
    for each, scene in zip(running, scenes):
        each.wait_for(SECOND_LINE)
        scene.disturb()
    for name, scene, each in zip(names, scenes, running):
        yield name, scene, each.wait()


@pytest.mark.parametrize("names, trace", [
    (["fstrim", "neighbour and job", "late requests", "eviction"], "off"),
    (["fstrim", "change of pattern", "dear writes", "transfer"], "auto"),
    pytest.param(["change of pattern", "dear writes", "packet loss"], "off",
                 marks=pytest.mark.long),
    pytest.param(["small commits"], "off", marks=pytest.mark.long),
    pytest.param(["small commits"], "auto", marks=pytest.mark.long)])
def test_neighbours_as_they_really_come(ioceil, lab, tmp_path, names, trace):
    for name, scene, run in play(ioceil, lab, tmp_path, names, trace):
        cause = neighbours.SCENES[name][0]
        found = [verdict for verdict in episodes(run) if verdict["cause"] == cause]
        assert found, (name, run.stdout)
        if name == "small commits":
            assert any(verdict["suspects"][0]["processes"] >= 8 for verdict in found)
        elif scene.culprit:
            assert scene.culprit in [verdict.get("suspects", [{}])[0].get("pid")
                                     for verdict in found], (name, run.stdout)


@pytest.mark.parametrize("name", ["transfer", pytest.param("cpu", marks=pytest.mark.long),
                                  pytest.param("process", marks=pytest.mark.long)])
def test_a_culprit_is_named_just_after_many_processes_started(ioceil, lab, tmp_path, name):
    scene = lab(neighbours.scene(name, LAB_BINARY, seed=0, iops=600))
    running = start(ioceil, tmp_path, *scene.arguments, "--time", 9, "--trace", "off",
                    prefix=scene.prefix)
    running.wait_for(SECOND_LINE)
    # The first look at these uses up the CPU time that looking may take for a while.
    lab(rigs.background("sh", "-c", "for i in $(seq 500); do sleep 60 & done; wait"))
    running.wait_for(r"(?m)(^\d\d:\d\d:\d\d .*\n){5}")
    scene.disturb()
    verdict = episodes(running.wait())[-1]
    assert [suspect["pid"] for suspect in verdict.get("suspects", [])] == [scene.culprit]


def test_the_probe_reaches_a_disk_behind_a_read_cache(ioceil, lab, tmp_path):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.read_cache(512e6)
    channel.limit(iops=300)
    running = start(ioceil, tmp_path, disk, "--time", 4.5)
    running.wait_for(SECOND_LINE)
    channel.neighbour(16)
    run = running.wait()
    assert "cache-below" in run.finding_ids
    assert episodes(run, disk)[-1]["cause"] == "outside"


def test_passive_does_no_io_and_follows_a_cgroup_into_its_next_process(ioceil, lab, tmp_path):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    file = situations.data_file(disk, "data")
    group = lab(rigs.throttle(disk))
    channel.limit(iops=400)
    before = channel.counter("reads")
    running = start(ioceil, tmp_path, disk, "--passive", "--cgroup", group.path.name, "--time", 5)
    running.wait_for("TIME")
    assert channel.counter("reads") == before
    lab(situations.reading(file, 4, group.prefix))
    track, = running.wait().json["timelines"][0]["tracks"]
    assert track["reads_per_second"][-1] == pytest.approx(400, rel=0.3)
    assert sum(track["victim_bytes_per_second"][-3:]) == pytest.approx(3 * 400 * 4096, rel=0.3)


def test_a_victim_starved_of_cpu_is_cpu_and_the_hog_is_named(ioceil, lab):
    case = lab(situations.situation("cpu"))
    case.disturb()
    verdict = ioceil.json("contention", case.disk, "--pid", case.victim, "--time", 2).verdict
    assert verdict["cause"] == "cpu"
    assert case.culprit in [suspect["pid"] for suspect in verdict["suspects"]]


def test_rules_that_bind_from_the_start_are_named_also_on_a_child(ioceil, lab):
    disk = lab(rigs.disk())
    file = situations.data_file(disk, "data")
    throttle, quota = lab(rigs.throttle(disk, iops=200)), lab(rigs.cpu_quota(0.05))
    parent = ["sh", "-c", '"$@"; :', "sh"]
    reader = lab(rigs.background(*parent, *throttle.prefix, *situations.reader(file, 4)))
    spinner = lab(rigs.background(*quota.prefix, "sh", "-c", "while :; do :; done"))
    running = [ioceil.start("contention", disk, "--pid", victim.pid, "--time", 4, "--json")
               for victim in (reader, spinner)]
    for each, group, word in zip(running, (throttle, quota), ("iops", "cpu.")):
        run = each.wait()
        assert run.verdict["cause"] == "throttle"
        assert group.path.name in run.verdict["summary"]
        assert word in next(v for v in episodes(run) if v["cause"] == "throttle")["episode"]["rule"]


@pytest.mark.long
def test_without_root_a_cgroup_stands_in_for_a_hidden_process(ioceil, lab, nobody):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    file = situations.data_file(disk, "data")
    group = lab(rigs.throttle(disk, iops=100_000))
    channel.limit(iops=300)
    running = ioceil.start("contention", disk, "--time", 5, "-o", nobody.home / "r.json",
                           user=nobody)
    running.wait_for(SECOND_LINE)
    lab(situations.reading(file, 16, group.prefix))
    run = running.wait()
    verdict = episodes(run, disk)[-1]
    assert verdict["cause"] == "local-process"
    assert [suspect["cgroup"] for suspect in verdict["suspects"]] == [f"/{group.path.name}"]
    assert "root" in run.finding("limited-view")["advice"]


def test_the_probe_stays_under_25_requests_a_second_and_flushes_only_if_asked(ioceil, lab):
    channels = [lab(rigs.channel()) for _ in range(2)]
    disks = [lab(rigs.hidden_disk(channel)) for channel in channels]
    running = [ioceil.start("contention", disk, *flags)
               for disk, flags in zip(disks, ([], ["--probe-commits"]))]
    for each in running:
        each.wait_for("TIME")

    def counts():
        return [[channel.counter(name) for name in ("reads", "writes", "syncs")]
                for channel in channels]

    began, before = time.monotonic(), counts()
    time.sleep(2)
    after, seconds = counts(), time.monotonic() - began
    plain, committing = ([(late - early) / seconds for early, late in zip(*pair)]
                         for pair in zip(before, after))
    assert 10 < plain[0] <= 25 and plain[1:] == [0, 0]
    assert committing[2] > 2 and sum(committing) <= 25
    for each, disk in zip(running, disks):
        assert each.stop().status == 128 + signal.SIGINT
        assert [entry.name for entry in disk.path.iterdir()] == ["lost+found"]


def test_the_recording_goes_on_and_ends_through_a_stalled_disk(ioceil, lab, tmp_path):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    running = ioceil.start("contention", disk, "--time", 5, "-o", tmp_path / "result.json")
    running.wait_for("TIME")
    channel.stall(30)
    run = running.wait(timeout=25)
    assert run.status == 3 and "stalled" in run.finding_ids
    assert len([line for line in run.stdout.splitlines() if line[2:3] == ":"]) >= 5
    assert "Cause: outside" in run.stdout


@pytest.mark.long
def test_checkpoints_on_a_stalled_disk_hold_nothing_up(ioceil, lab):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    running = ioceil.start("contention", disk, "--time", 6, "--html", disk.path / "report.html")
    running.wait_for("TIME")
    channel.stall(90)
    running.wait_for("Cause: outside", timeout=12)
    assert running.wait(timeout=45).status == 3


@pytest.mark.long
def test_read_errors_are_reported(ioceil, lab, tmp_path):
    channel = lab(rigs.channel())
    running = start(ioceil, tmp_path, lab(rigs.hidden_disk(channel)), "--time", 1.5)
    running.wait_for("TIME")
    channel.fail(writes=False)
    run = running.wait()
    assert run.status == 3
    assert "Input/output error" in run.finding("io-error")["message"]


def test_matrix_tells_a_shared_queue_from_separate_ones(ioceil, lab):
    shared, *own = (lab(rigs.channel()) for _ in range(3))
    first, second, *apart = (lab(rigs.hidden_disk(channel)) for channel in (shared, shared, *own))
    for channel in (shared, *own):
        channel.limit(iops=500)
    running = [ioceil.start("contention", *pair, "--matrix", "--test", "rand-read", "--time", 1,
                            "--json") for pair in ((first, second), apart)]
    run, separate = (each.wait() for each in running)
    assert separate.json["pairings"][0]["loss"] == pytest.approx(0, abs=0.15)
    assert "shared-channel" not in separate.finding_ids
    assert run.json["pairings"][0]["joint_bytes_per_second"] == pytest.approx(2048e3, rel=0.25)
    assert run.json["pairings"][0]["loss"] == pytest.approx(0.5, abs=0.15)
    assert run.finding("shared-channel")["subject"] == f"{first} + {second}"


def test_matrix_finds_a_disk_that_travels_over_the_link(ioceil, lab):
    near, far = lab(rigs.link())
    disk = lab(remote_disk(near, far))
    near.shape(80e6)
    serve(ioceil, far)
    run = ioceil.json("contention", disk, "--peer", far.address, "--matrix", "--test", "seq-read",
                      "--time", 1.6, prefix=near.prefix, env=TOKEN)
    assert "travels over that link" in run.finding("shared-channel")["advice"]
    assert run.verdict["ceiling_bytes_per_second"] == pytest.approx(
        10e6 * rigs.TCP_PAYLOAD_SHARE, rel=0.3)


@pytest.mark.long
@pytest.mark.parametrize("cpus", ["0", "0,1"])
def test_matrix_does_not_call_two_fast_disks_on_few_cpus_a_channel(ioceil, lab, cpus):
    disks = [lab(rigs.disk()) for _ in range(2)]
    run = ioceil.json("contention", *disks, "--matrix", "--time", 1, prefix=["taskset", "-c", cpus])
    assert "shared-channel" not in run.finding_ids


@pytest.mark.long
def test_matrix_leaves_a_local_disk_and_the_link_apart(ioceil, lab):
    near, far = lab(rigs.link(80e6))
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    channel.limit(bytes_per_second=10e6)
    serve(ioceil, far)
    run = ioceil.json("contention", disk, "--peer", far.address, "--matrix", "--time", 2,
                      prefix=near.prefix, env=TOKEN)
    assert [pairing["sharing"] for pairing in run.json["pairings"]] == ["independent"] * 2
    assert run.verdict["cause"] == "none"


@pytest.mark.long
def test_traffic_from_here_and_a_lost_peer(ioceil, lab, tmp_path):
    near, far = lab(rigs.link(20e6))
    server = serve(ioceil, far)
    running = start(ioceil, tmp_path, "--peer", far.address, "--time", 8, prefix=near.prefix,
                    env=TOKEN)
    running.wait_for(SECOND_LINE)
    ioceil("net", far.address, "--test", "stream", "--streams", 4, "--time", 3, prefix=near.prefix,
           env=TOKEN)
    server.stop()
    run = running.wait()
    assert "local-process" in [verdict["cause"] for verdict in episodes(run, far.address)]
    assert run.status == 3 and "peer-lost" in run.finding_ids


@pytest.mark.long
def test_a_baseline_reveals_a_neighbour_that_was_there_all_along(ioceil, lab, tmp_path):
    case = lab(situations.situation("neighbour"))
    watch = ("contention", case.disk, "--pid", case.victim, "--time", 3)
    ioceil.json(*watch, "-o", tmp_path / "quiet.json")
    case.disturb()
    assert ioceil.json(*watch).verdict["cause"] == "none"
    assert ioceil.json(*watch, "--baseline", tmp_path / "quiet.json").verdict["cause"] == "outside"


@pytest.mark.long
def test_a_buffered_writer_is_blamed_when_its_pages_reach_the_disk(ioceil, lab, tmp_path):
    channel = lab(rigs.channel())
    disk = lab(rigs.hidden_disk(channel))
    running = start(ioceil, tmp_path, disk, "--time", 8)
    running.wait_for(SECOND_LINE)
    channel.limit(bytes_per_second=10e6)
    writer = lab(rigs.background("dd", "if=/dev/zero", f"of={disk}/dump", "bs=1M", "count=30",
                                 "conv=fsync"))
    verdict = episodes(running.wait(), disk)[0]
    assert (verdict["cause"], verdict["suspects"][0]["pid"]) == ("local-process", writer.pid)


@pytest.mark.long
def test_a_recurring_neighbour_gets_its_period(ioceil, lab, tmp_path):
    case = lab(situations.situation("neighbour"))
    running = start(ioceil, tmp_path, case.disk, "--pid", case.victim)
    for depth in [0, 16] * 4 + [0]:
        case.channel.neighbour(depth)
        time.sleep(2)
    running.stop()
    verdicts = json.loads((tmp_path / "result.json").read_text())["verdicts"][1:]
    assert [verdict["episode"]["period_seconds"] for verdict in verdicts
            if verdict["cause"] == "outside"] == [pytest.approx(4, abs=0.4)] * 4
