"""The disk command on ordinary files, without root."""

import os
import shlex
import signal
import subprocess

import pytest
import rigs

QUICK = ("--time", "100ms", "--size", "4M")
FIXED = (*QUICK, "--depth", "2", "--workers", "1")


@pytest.fixture
def data(tmp_path):
    file = tmp_path / "precious"
    file.write_bytes(os.urandom(1 << 20))
    return file


def test_every_test_gives_a_whole_figure_and_leaves_nothing(ioceil, tmp_path):
    directory = tmp_path / "scratch"
    directory.mkdir()
    tests = "seq-write,seq-read,rand-read,rand-write,rand-mixed,latency,commit,files"
    run = ioceil.json("disk", directory, "--test", tests, "--block", "4k", *FIXED)
    assert {total["test"] for total in run.totals()} == set(tests.split(","))
    for total in run.totals():
        latency = total["latency_ns"]
        if total.get("stage") == "delete":
            assert "bytes_per_second" not in total and total["ops_per_second"] > 0
        else:
            assert total["bytes_per_second"] == pytest.approx(total["bytes"] / total["seconds"])
        assert 0 < latency["p50"] <= latency["p99"] <= latency["p999"] <= latency["max"]
        assert sum(total["histogram"]["count"]) == total["ops"]
        assert total["trust_evidence"] and total["limit_evidence"]
    assert [total["stage"] for total in run.totals("files")] == ["create", "read", "delete"]
    assert run.total("rand-mixed")["disk"]["write_share"] == pytest.approx(0.3, abs=0.15)
    assert not list(directory.iterdir())


def test_lists_give_one_measurement_each(ioceil, data):
    run = ioceil.json("disk", data, "--test", "rand-read", "--block", "4k,64k", "--depth", "1,4",
                      "--workers", "1", "--time", "20ms", "--buffered")
    assert [(total["block_bytes"], total["depth"]) for total in run.totals()] == [
        (4096, 1), (4096, 4), (65536, 1), (65536, 4)]


def test_both_commit_shapes(ioceil, tmp_path):
    run = ioceil.json("disk", tmp_path, "--test", "commit", "--commit", "append,overwrite", *QUICK)
    assert [total["disk"]["commit"] for total in run.totals()] == ["append", "overwrite"]


def test_a_cached_file_is_suspect_and_held_by_the_core(ioceil, data):
    total = ioceil.json("disk", data, "--test", "rand-read", "--buffered", "--time", "500ms",
                        "--depth", "32", "--workers", "1").total()
    assert (total["trust"], total["limit"]) in [("suspect", "cpu"), ("unverified", "cpu")]
    assert total["cpu"]["ns_per_op"] > 0


def test_per_core_gives_each_core_alone_and_then_together(ioceil):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    run = ioceil.json("disk", "--no-op", "--per-core", "--cpus", ",".join(map(str, cpus)),
                      "--time", "50ms", "--depth", "32")
    assert [row["cpus"] for row in run.measurements(scope="core")] == [[cpu] for cpu in cpus]
    assert [row["cpus"] for row in run.measurements(stage="scaling")][-1] == cpus


@pytest.mark.skipif(os.cpu_count() < 2, reason="one CPU is the whole machine")
def test_a_cpu_limit_says_when_other_cpus_were_out_of_reach(ioceil):
    words = ("disk", "--no-op", "--time", "300ms", "--depth", "32", "--workers", "1")
    run = ioceil.json(*words, prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
    assert run.finding("confined")["measurements"] == [run.total()["id"]]
    if len(os.sched_getaffinity(0)) == os.cpu_count():
        assert "confined" not in ioceil.json(*words).finding_ids


def test_a_block_as_large_as_the_file_is_written_after_the_soak(ioceil, tmp_path):
    total = ioceil.json("disk", tmp_path, "--test", "seq-write", "--block", "4M", "--depth", "1",
                        "--workers", "1", "--size", "4M", "--sustained", "--time", "1s").total()
    assert total["block_bytes"] == 4 << 20 and total["disk"]["wrapped"]


def test_sqpoll_counts_the_polling_thread(ioceil, data):
    total = ioceil.json("disk", data, "--test", "latency", "--sqpoll", "--buffered",
                        "--time", "300ms").total()
    assert total["disk"]["sqpoll"] and total["cpu"]["seconds"] > 0.05 * total["seconds"]


@pytest.mark.parametrize("arguments, hint", [
    (["--test", "seq-write"], "read tests only"),
    (["--test", "files"], "read tests only"),
    (["--size", "2M"], "never extended"),
    (["--destroy-data", "FILE"], "block device"),
])
def test_mishap_a_users_file_is_never_changed(ioceil, data, arguments, hint):
    before = (data.read_bytes(), data.stat().st_mtime_ns)
    arguments = [data if word == "FILE" else word for word in arguments]
    assert hint in ioceil("disk", data, *arguments, status=2).stderr
    assert (data.read_bytes(), data.stat().st_mtime_ns) == before


def test_an_existing_file_gets_read_tests(ioceil, data):
    before = data.read_bytes()
    run = ioceil.json("disk", data, "--time", "20ms", "--depth", "1", "--workers", "1",
                      "--block", "4k")
    assert {total["direction"] for total in run.totals()} == {"read"}
    assert data.read_bytes() == before


@pytest.mark.parametrize("arguments, hints", [
    (["--size", "1,5G"], ["1.5G", "15G"]),
    (["--block", "0.3k"], ["307.20", "whole"]),
    (["--rate", "100mb/s"], ["100MB/s", "100Mbit/s"]),
    (["--time", "5x"], ["--time", "500ms"]),
    (["--depth", "0"], ["--depth", "too small"]),
    (["--test", "randread"], ["Did you mean rand-read"]),
    (["--iodepth", "4"], ["Did you mean --depth"]),
    (["--test", "latency", "--depth", "8"], ["--workers"]),
    (["--cpus", "2000"], ["2000"]),
    (["--size", "900T"], ["free"]),
    (["--engine", "sync", "--sqpoll"], ["io_uring"]),
    (["--test", "files", "--sqpoll"], ["plain system calls"]),
])
def test_mishap_typos_and_contradictions_are_refused(ioceil, tmp_path, arguments, hints):
    run = ioceil("disk", tmp_path, *arguments, status=2)
    assert all(hint in run.stderr for hint in hints), run.stderr
    assert not run.stdout


def test_a_fraction_of_a_unit_is_exact(ioceil, data):
    run = ioceil.json("disk", data, "--test", "latency", "--buffered", "--block", "1.5k",
                      "--time", "10ms")
    assert run.total()["block_bytes"] == 1536


@pytest.mark.parametrize("error, cause", [("EPERM", "seccomp"), ("ENOSYS", "does not provide")])
def test_mishap_refused_io_uring_falls_back(ioceil, tmp_path, error, cause):
    refusal = rigs.refusing("io_uring_setup", error)
    run = ioceil.json("disk", tmp_path, "--test", "rand-write,commit", *FIXED, prefix=refusal)
    assert {total["engine"] for total in run.totals()} == {"sync"}
    assert cause in run.finding("engine-fallback")["message"]
    named = ioceil("disk", tmp_path, "--engine", "io_uring", prefix=refusal, status=2)
    assert cause in named.stderr


@pytest.mark.parametrize("named, engine", [((), "sync"), (("--engine", "io_uring"), "io_uring")])
def test_commits_use_plain_calls_unless_a_ring_is_named(ioceil, tmp_path, named, engine):
    run = ioceil.json("disk", tmp_path, "--test", "rand-write,commit", *FIXED, *named)
    assert [total["engine"] for total in run.totals()] == ["io_uring", engine]


def test_a_refused_mbind_costs_only_the_binding(ioceil, tmp_path):
    run = ioceil.json("disk", tmp_path, "--test", "rand-read", *FIXED,
                      prefix=rigs.refusing("mbind", "EPERM"))
    assert run.total()["engine"] == "io_uring"


def test_a_node_without_memory_is_not_taken_for_a_missing_capability(ioceil, tmp_path):
    run = ioceil.json("disk", tmp_path, "--test", "rand-read", *FIXED,
                      prefix=rigs.refusing("mbind", "EINVAL"))
    assert "mbind" not in [finding.get("subject") for finding in run.json.get("findings", [])]


def measuring(ioceil, directory, test):
    running = ioceil.start("disk", directory, "--test", test, "--time", "30s", "--size", "4M",
                           "--block", "4k", "--depth", "1", "--workers", "1", "--json")
    threads = f"/proc/{running.pid}/task/{running.pid}/children"
    steady = []

    def same_worker_for_a_while():
        with open(threads) as children:
            steady.append(children.read())
        return len(steady) > 60 and steady[-1] and len(set(steady[-60:])) == 1

    rigs.processes.wait_until(same_worker_for_a_while, "the window")
    return running, [int(pid) for pid in steady[-1].split()]


def test_mishap_sigint_gives_what_was_measured(ioceil, tmp_path):
    directory = tmp_path / "scratch"
    directory.mkdir()
    run = measuring(ioceil, directory, "rand-write")[0].stop(signal.SIGINT)
    assert (run.status, run.json["complete"]) == (130, False)
    assert run.total()["incomplete"] and run.total()["bytes_per_second"] > 0
    assert not list(directory.iterdir())


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("test", ["rand-write", "files"])
def test_mishap_sigkill_leaves_no_file_and_no_worker(ioceil, tmp_path, test):
    directory = tmp_path / "scratch"
    directory.mkdir()
    running = ioceil.start("disk", directory, "--test", test, "--time", "30s", "--workers", "1",
                           "--depth", "1", "--size", "64M")
    children = []

    def working():
        with open(f"/proc/{running.pid}/task/{running.pid}/children") as listing:
            children[:] = map(int, listing.read().split())
        return any(len(os.listdir(f"/proc/{pid}/task")) > 1 for pid in children if is_alive(pid))

    rigs.processes.wait_until(working, "a worker")
    running.stop(signal.SIGKILL)
    rigs.processes.wait_until(lambda: not any(map(is_alive, children)), "the workers' end")
    assert not list(directory.iterdir())


def test_the_dry_runs_fio_command_runs_the_same_load(ioceil, tmp_path):
    rigs.need("fio")
    directory = tmp_path / "a b:c'd"
    directory.mkdir()
    run = ioceil.json("disk", directory, "--test", "seq-write,rand-mixed,commit", *FIXED,
                      "--block", "8k", "--dry-run")
    assert not run.measurements() and len(run.json["plans"]) == 3
    for plan in run.json["plans"]:
        fio = subprocess.run(shlex.split(plan["equivalent"]), capture_output=True, text=True,
                             cwd=tmp_path, check=True)
        assert "8192B-8192B" in fio.stdout and "write:" in fio.stdout
    assert not list(directory.iterdir())


def test_a_dry_run_lists_every_rate_of_a_curve(ioceil, tmp_path):
    plans = ioceil.json("disk", tmp_path, "--test", "rand-read", *FIXED, "--block", "4k",
                        "--rate", "100/s,50%,8192kB/s", "--dry-run").json["plans"]
    ceiling, by_count, by_share, by_bytes = plans
    assert "--rate_iops" not in ceiling["equivalent"]
    assert "--rate_iops=100 " in by_count["equivalent"] and "100 IOPS" in by_count["action"]
    assert "--rate_iops=2000 " in by_bytes["equivalent"]
    assert "equivalent" not in by_share and "50% of the ceiling" in by_share["action"]


def test_the_dry_runs_fio_command_divides_a_mixed_rate(ioceil, tmp_path):
    [plan] = ioceil.json("disk", tmp_path, "--test", "rand-mixed", *FIXED, "--rate", "100/s",
                         "--dry-run").json["plans"]
    assert "--rwmixwrite=30 " in plan["equivalent"] and "--rate_iops=70,30 " in plan["equivalent"]


def test_files_says_when_it_ran_out_of_room_before_its_time(ioceil, tmp_path):
    run = ioceil.json("disk", tmp_path, "--test", "files", "--size", "8k", "--time", "30s")
    assert "30 s" in run.finding("fewer-files")["message"]


def test_a_file_smaller_than_a_block_is_refused(ioceil, tmp_path):
    (tmp_path / "tiny").write_text("hi\n")
    assert "only 3 B" in ioceil("disk", tmp_path / "tiny", status=2).stderr


@pytest.mark.parametrize("option", ["-o", "--html"])
@pytest.mark.parametrize("command", [
    ["disk", "data", "--test", "rand-read"], ["ingest", ".", "--sample", "data"],
    ["check", ".", "--profile", "./data"], ["net", "127.0.0.1:1", "--token-file", "data"],
    ["contention", "--replay", "data"], ["disk", ".", "--hosts", "@data", "--launcher", "false"],
    ["watch", "--", "cat", "data"], ["watch", "--", "dd", "if=data", "of=/dev/null"]])
def test_no_command_saves_over_a_file_that_it_reads(ioceil, tmp_path, option, command):
    (tmp_path / "data").write_bytes(b"x" * 8192)
    (tmp_path / "link").symlink_to("data")
    run = ioceil(command[0], option, "link", *command[1:], cwd=tmp_path, status=2)
    assert "would overwrite link" in run.stderr
    assert (tmp_path / "data").read_bytes() == b"x" * 8192


def test_files_shows_its_cores_together(ioceil, tmp_path):
    run = ioceil("disk", tmp_path, "--test", "files", "--per-core", "--time", "50ms", status=0)
    rows = [line for line in run.stdout.splitlines() if line.startswith("files ")
            and "  limit  " not in line]
    assert any("together" in row for row in rows)
    assert f" {len(rows)} figures " in run.stdout


@pytest.mark.parametrize("option", ["-o", "--html"])
def test_a_dry_run_replaces_a_plan_but_no_result(ioceil, tmp_path, option):
    saved = tmp_path / "saved"
    for test in ("seq-write", "commit"):
        ioceil("disk", tmp_path, "--test", test, "--dry-run", option, saved, status=0)
        assert test in saved.read_text()
    ioceil("topo", option, saved, status=0)
    before = saved.read_text()
    run = ioceil("disk", tmp_path, "--dry-run", option, saved, status=0)
    assert saved.read_text() == before and "as it is" in run.stderr
