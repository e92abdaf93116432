"""--hosts with every host on this machine: lists, launchers, failures, and each command."""

import itertools
import os
import shutil
import signal
import time

import pytest
from harness.hosts import DIRECT, JOINED, launcher, pairs, rounds, states, subjects
from rigs.nginx import webdav

LIGHT = ("--test", "rand-read", "--rate", "200/s", "--size", "1M", "--time", "0.2s")
THREE = "a=127.0.0.1,b=127.0.0.1,c=127.0.0.1"


@pytest.fixture
def on(ioceil, tmp_path):
    """The options for these hosts."""
    def options(hosts, script=DIRECT, path=None):
        return ("--hosts", hosts, "--launcher", launcher(tmp_path, script),
                "--remote-path", path or ioceil.binary)
    return options


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    yield tmp_path / "data"
    assert not list((tmp_path / "data").iterdir())


def test_a_total_is_the_sum_over_the_common_window(ioceil, on, data):
    run = ioceil.json("disk", data, *LIGHT, *on("n[08-10]"))
    alone = run.measurements(scope="host")
    assert [figure["host"] for figure in alone] == ["n08", "n09", "n10"]
    for earlier, later in itertools.pairwise(alone):
        assert earlier["started_at"] + earlier["seconds"] < later["started_at"]
    assert [entry["hosts"] for entry in run.json["cluster"]["rounds"]] == [1, 2, 3]

    total, parts = run.total("rand-read"), run.measurements(stage="together")
    assert total["nodes"] == len(parts) == 3 and "host" not in total
    assert total["offered_ops_per_second"] == 600
    assert total["ops_per_second"] == pytest.approx(600, rel=0.4)
    assert total["started_at"] == pytest.approx(max(part["started_at"] for part in parts), abs=1e-3)
    assert sum(total["histogram"]["count"]) == sum(part["ops"] for part in parts)
    assert total["latency_ns"]["max"] == max(part["latency_ns"]["max"] for part in parts)
    assert [machine["host"] for machine in run.json["machines"]] == ["n08", "n09", "n10"]


@pytest.mark.long
def test_each_host_searches_once(ioceil, on, data):
    run = ioceil.json("disk", data, "--test", "rand-read", "--size", "1M", "--time", "0.1s",
                      "--workers", 1, "--skip", "scaling,grouping", *on("a,b"))
    for host in "ab":
        [alone] = run.measurements(scope="host", host=host)
        [again] = run.measurements(stage="together", host=host)
        assert "depth" in alone["searched"] and "depth" not in again.get("searched", [])
        assert again["depth"] == alone["depth"]


@pytest.mark.parametrize("script", [DIRECT, JOINED])
def test_paths_stay_data_and_banners_do_no_harm(ioceil, on, tmp_path, script):
    awkward = tmp_path / os.fsdecode(b"it's $(touch ran); 100%41 \xff")
    awkward.mkdir()
    shutil.copy(ioceil.binary, awkward / "io ceil")
    noise = f"echo Welcome; printf 'no newline'; echo warning >&2; echo \"$@\" >{tmp_path}/words; "
    run = ioceil.json("disk", awkward, *LIGHT, "--skip", "scaling,grouping", cwd=tmp_path,
                      *on("a,b", noise + script, awkward / "io ceil"))
    assert run.total()["nodes"] == 2 and run.total()["target"].endswith("100%41 \\xff")
    assert not (tmp_path / "ran").exists()
    assert (tmp_path / "words").read_text() == "sh\n"


def test_only_fixed_words_are_on_the_remote_command_line(ioceil, on, tmp_path):
    ioceil("net", "--dry-run", *on("a,b", f'echo "$@" >{tmp_path}/words; {DIRECT}', "ioceil"),
           env={"PATH": f"{ioceil.binary.parent}:{os.environ['PATH']}"}, status=0)
    assert (tmp_path / "words").read_text() == "ioceil agent\n"
    assert "agent" not in ioceil("--help").stdout


@pytest.mark.parametrize("content", [
    b"# rack 1\r\nn[1-2] slots=4\r\n\r\nroot@db=10.0.0.9  # the big one\r\n",
    "n1, n2\nroot@db".encode("utf-16"),
])
def test_a_file_of_hosts(ioceil, on, tmp_path, content):
    (tmp_path / "my hosts").write_bytes(content)
    run = ioceil.json("net", "--dry-run", *on(f"@{tmp_path}/my hosts"))
    assert list(states(run)) == ["n1", "n2", "root@db"]


@pytest.mark.parametrize("words, message", [
    (("disk", ".", "--launcher", "ssh {host}"), "Add --hosts"),
    (("disk", ".", "--remote-path", "/bin/ioceil"), "Add --hosts"),
    (("disk", ".", "--hosts", "a,b", "--launcher", "false"), "{host}"),
    (("disk", ".", "--hosts", "a", "--launcher", "false '{host}"), "never closed"),
    (("disk", ".", "--hosts", "a", "--launcher", "/no/such {host}"), "cannot run /no/such"),
    (("topo", "--hosts", "a"), "no option --hosts"),
])
def test_bad_options_are_refused(ioceil, words, message):
    assert message in ioceil(*words, status=2).stderr


@pytest.mark.parametrize("words, hosts, message", [
    (("disk", "."), "a;b", "not a host's name"),
    (("disk", "."), "a,-oProxyCommand", "not a host's name"),
    (("disk", "."), "a,a", "listed twice"),
    (("disk", "/no/such"), "a,b", "/no/such"),
    (("disk", ".", "--test", "latency", "--depth", "4"), "a,b", "--depth does not apply"),
    (("disk", "/no/such", "--destroy-data", "/no/such"), "a,b", "one host at a time"),
    (("net",), "a", "at least two"),
    (("net", "--test", "rr", "--bidir"), "a,b", "--bidir"),
    (("ingest", ".", "--replicas", "3"), "a,b", "3 replicas on 2 hosts"),
])
def test_what_no_host_can_do_is_refused(ioceil, on, words, hosts, message):
    assert message in ioceil(*words, *on(hosts), status=2).stderr


def test_hosts_that_fail_to_start_are_named_and_the_rest_finish(ioceil, on, data):
    script = f"""case $host in
        down) echo "ssh: connect to host down port 22: No route to host" >&2; exit 255;;
        bare) exec sh -c 'no-such-ioceil agent';;
        old) echo '@ioceil hello {{"protocol": 1, "version": "0.9.0"}}'; exec cat >/dev/null;;
        mute) exec cat >/dev/null;;
        deaf) exec </dev/null;;
        elsewhere) cd /;;
    esac; {DIRECT}"""
    run = ioceil.json("disk", data.name, *LIGHT, "--skip", "alone", "--connect-time", "2s",
                      *on("a,down,bare,old,mute,deaf,elsewhere,b", script),
                      cwd=data.parent, status=3)
    assert states(run) == {"a": "finished", "down": "unreachable", "bare": "no-binary",
                           "old": "mismatched", "mute": "unreachable", "elsewhere": "refused",
                           "deaf": "unreachable", "b": "finished"}
    assert not run.json["complete"] and run.total()["nodes"] == 2
    told = {finding["subject"]: finding["message"] + finding.get("advice", "")
            for finding in run.json["findings"] if finding["id"] == "peer-lost"}
    assert "No route to host" in told["down"] and "0.9.0" in told["old"]
    assert "standard input" in told["deaf"]
    assert "scp" in told["bare"] and "--remote-path" in told["old"]


@pytest.mark.long
def test_the_matrix_has_every_ordered_pair_and_no_host_is_in_two_at_once(ioceil, on):
    run = ioceil.json("net", "--rate", "5MB/s", "--time", "0.1s", *on(THREE))
    matrix = pairs(run)
    assert set(matrix) == set(itertools.permutations("abc", 2))
    in_order = sorted(matrix.values(), key=lambda pair: pair["started_at"])
    for earlier, later in itertools.pairwise(in_order):
        assert earlier["started_at"] + earlier["seconds"] < later["started_at"]
    assert run.total("stream")["net"]["offered_bytes_per_second"] == 15e6
    [fan_in] = rounds(run, "many-to-one")
    assert (fan_in["receiver"], fan_in["hosts"]) == ("a", 2)


def test_rr_goes_to_more_and_more_servers(ioceil, on):
    run = ioceil.json("net", "--test", "rr", "--clients", 1, "--rate", "200/s", "--time", "0.2s",
                      "--skip", "pairs", *on("127.0.0.[1-6]"))
    assert [(entry["hosts"], entry["servers"]) for entry in rounds(run, "servers")] == [
        (3, 1), (3, 2), (3, 3)]


def test_check_takes_its_profile_from_here(ioceil, on, data, tmp_path):
    (tmp_path / "mine").write_text("seq-write >= 1000GB/s\n")
    run = ioceil.json("check", data, "--profile", "mine", "--time", "0.1s", cwd=tmp_path,
                      *on("a,b", f"cd /; {DIRECT}"), status=1)
    assert [entry["host"] for entry in run.json["checklists"]] == ["a", "b"]
    assert {finding["host"] for finding in run.json["findings"]
            if finding["id"] == "requirement-missed"} == {"a", "b"}
    assert "/proc/self/fd" not in run.stdout


def test_an_ingest_is_divided_among_the_hosts(ioceil, on, data, tmp_path):
    (tmp_path / "sizes").write_text("".join(f"{10000 * n}\n" for n in range(1, 11)))
    run = ioceil.json("ingest", data, "--sizes-from", tmp_path / "sizes", "--replicas", 2,
                      "--time", "0.05s", *on(THREE))
    total = run.total("ingest")
    assert (total["nodes"], total["replicas"], total["objects"]) == (3, 2, 10)
    assert total["bytes"] == total["ingest"]["workload_bytes"] == 550000
    receivers = total["ingest"]["receivers"]
    assert {receiver["peer"] for receiver in receivers} == {"a", "b", "c"}
    assert sum(receiver["received_bytes"] for receiver in receivers) == 2 * 550000


def test_the_hosts_can_be_the_clients_of_a_repository(ioceil, on):
    with webdav() as repository:
        run = ioceil.json("ingest", "--url", repository.url, "--objects", 7, "--object-size", "10k",
                          *on("a,b"))
        assert sum(request[0] == "PUT" for request in repository.requests()) >= 7
    assert [part["objects"] for part in run.measurements(scope="host")] == [4, 3]
    assert run.total()["bytes"] == 7 * 10240


def test_ctrl_c_brings_back_what_the_hosts_have(ioceil, on, data, tmp_path):
    running = ioceil.start("contention", data, "-o", tmp_path / "saved.json", *on("a,b"))
    time.sleep(2)
    os.killpg(running.pid, signal.SIGINT)
    run = running.wait(10)
    assert run.status == 130 and not subjects(run, "peer-lost")
    assert [timeline["host"] for timeline in run.json["timelines"]] == ["a", "b"]
    assert "a: Cause" in run.stdout


def test_a_host_that_was_dealt_small_objects_is_not_slow(ioceil, on, data, tmp_path):
    (tmp_path / "sizes").write_text("8M\n4k\n4k\n4k\n")
    run = ioceil.json("ingest", data, "--sizes-from", tmp_path / "sizes", "--time", "0.05s",
                      *on("a=127.0.0.1,b=127.0.0.1"))
    assert "uneven-shares" in run.finding_ids and "slow-host" not in run.finding_ids


def test_each_hosts_cores_are_shown(ioceil, on, data):
    run = ioceil("disk", data, "--test", "rand-read", "--depth", 1, "--workers", 1, "--size", "1M",
                 "--time", "50ms", "--per-core", *on("a=127.0.0.1"), status=0)
    assert "SLOWEST CORE" in run.stdout


@pytest.mark.parametrize("command, tests, planned", [
    ("net", "RR", {"rr"}),
    ("net", "Stream, UDP", {"stream", "udp"}),
    ("survey", "STREAM,Commit", {"commit", "alone", "together", "grouping", "stream"}),
])
def test_the_hosts_run_the_tests_however_they_are_spelt(ioceil, on, data, command, tests, planned):
    run = ioceil.json(command, "--test", tests, "--dry-run", *on("a,b"), cwd=data)
    assert {plan["test"] for plan in run.json["plans"]} == planned
