"""What people paste beside dd, fio and iperf: iostat, rsync, rclone, warp and PostgreSQL's own."""

import textwrap

import pytest

from harness.importing import fixture, rates

MIB = 1 << 20


def near(value, share=0.005):
    return pytest.approx(value, rel=share)


def part(run, *keys):
    return tuple(run.get(key) for key in keys)


@pytest.mark.parametrize("name", ["plain", "extended", "human", "skip-boot", "short"])
def test_iostat_gives_the_mean_since_it_started(read, name):
    run = read.one(fixture(f"iostat/{name}.txt"))
    assert part(run, "resource", "target", "bytes_per_second") == ("system", "loop1", near(8 * MIB))
    assert run["direction"] == ("mixed" if name == "short" else "write")
    assert run["source"]["paced"]


def test_iostat_of_old_with_a_wrapped_name_and_decimal_commas(read):
    header = "Device:  rrqm/s  r/s  w/s  rsec/s  wsec/s  await  %util\n"
    report = header + "vg-a-long-name\n   0,00  {},00  0,00  {},50  0,00  1,00  9,00\n"
    text = "Linux 2.6.32 (box) 01/02/13 _x86_64_ (4 CPU)\n" + "\n".join(
        report.format(*row) for row in [(1, 8), (100, 800), (300, 2400)])
    assert part(read.one(text), "target", "direction", "bytes_per_second", "ops_per_second") == (
        "vg-a-long-name", "read", 1600.5 * 512, 200)


def test_iostat_that_mail_wrapped(read):
    text = fixture("iostat/extended.txt")
    wrapped = "\n".join(textwrap.fill(" ".join(line.split()), 40) if len(line) > 80 else line
                        for line in text.splitlines())
    assert read.figures(wrapped) == read.figures(text)


def test_iostats_mean_since_boot_is_never_given_in_silence(read):
    lines = fixture("iostat/extended.txt").splitlines(keepends=True)
    assert "since boot" in read.refusal("".join(lines[:5]))
    assert "estimated-figure" in read("".join(lines[3:])).finding_ids


def test_a_table_of_devices_is_not_iostat(read):
    assert read.one("name  device  MB/s\nfirst  sda  100\n")["source"]["tool"] == "table"


@pytest.mark.parametrize("name, rate, findings", [
    ("summary", 7192074.86, {"estimated-figure"}),
    ("human", 7.19e6, {"estimated-figure"}),
    ("whole", 8.21 * MIB, set()),
    ("each-file", 8.40 * MIB, {"estimated-figure"}),
    ("progress", 32 * MIB, set()),
])
def test_rsync(read, name, rate, findings):
    run = read(fixture(f"rsync/{name}.txt"))
    assert [part(found, "resource", "bytes_per_second") for found in run.json["measurements"]] == [
        ("app", near(rate))]
    assert run.finding_ids - {"not-a-ceiling"} == findings


@pytest.mark.parametrize("text, findings", [
    ("sent 3.150.420.118 bytes  received 41.882 bytes  31.347.880,60 bytes/sec", set()),
    ("  9,100,000  3%  29.90MB/s  0:01:00\r  3,150,420,118 100%  1.00MB/s  0:01:40 "
     "(xfr#1, to-chk=0/1)\n\nsent 3.15G bytes  received 41.88K bytes  31.35M bytes/sec", set()),
    ("  1,238,099,968  28%   29.90MB/s    0:01:25", {"partial-run"}),
    ("sent 3.15G bytes  received 41 bytes  31.35M bytes/sec\nrsync error: some files/attrs were "
     "not transferred (see previous errors) (code 23) at main.c(1338)", {"partial-run"}),
])
def test_rsync_in_other_forms(read, text, findings):
    run = read(text)
    assert rates(run.json["measurements"]) == [near(31.35e6)]
    assert run.finding_ids == findings


def test_rsync_runs_stay_apart(read):
    progress = fixture("rsync/progress.txt").split("\n", 1)[1]
    other = progress.replace("4,294", "2,147").replace("32.00", "16.00")
    assert rates(read.runs(progress + other)) == [32 * MIB, 16 * MIB]


def test_rsync_that_broke_off_or_was_too_short(read):
    text = "  1,238,099,968  28%  29.90MB/s  0:01:25\nrsync error: error in socket IO (code 10)"
    assert read.one(text, status=3)["incomplete"]
    assert "too short" in read.refusal(fixture("rsync/failed.txt"))


@pytest.mark.parametrize("name, arguments, rate", [
    ("summary", [], 25172262 / 3.2), ("summary", ["--bytes", "32MB"], 10e6),
    ("failed", ["--bytes", "32MB"], 10e6)])
def test_time_is_a_better_clock_than_rsyncs(read, name, arguments, rate):
    text = fixture(f"rsync/{name}.txt").replace("$ ", "$ time ").split("rsync error")[0]
    run = read(text.replace("No such file", "") + "\nreal\t0m3.200s\n", *arguments)
    assert rates(run.json["measurements"]) == [near(rate)]
    assert "estimated-figure" not in run.finding_ids


def test_rclone_gives_bytes_over_time_and_not_its_moving_mean(read):
    run = read.one(fixture("rclone/stats.txt"))
    assert part(run, "bytes_per_second", "ops_per_second", "objects") == (near(12884902), 5.12, 640)
    assert rates(read.runs(fixture("rclone/log.txt"))) == [8 * MIB]
    assert "estimated-figure" in read(fixture("rclone/one-line.txt")).finding_ids
    assert "too short" in read.refusal(fixture("rclone/log-read-as-dd.txt"))


@pytest.mark.parametrize("first", [
    "1.500G / 1.500 GBytes, 100%, 11.904 MBytes/s, ETA 0s",
    "1.500Gi / 1.500 GiByte, 100%, 11.904 MiByte/s, ETA 0s",
    "1.500 GiB / 1.500 GiB, 100%, 95.2 Mbps, ETA 0s",
    "1.500 GBytes (11.904 MBytes/s)",
])
def test_rclone_of_other_versions(read, first):
    run = read(f"Transferred: {first}\nErrors: 0\nTransferred: 640\nElapsed time: 2m5s\n")
    assert rates(run.json["measurements"]) == [near(12884902)]
    assert not run.finding_ids


def test_rclone_runs_stay_apart_and_a_cut_one_is_partial(read):
    block = fixture("rclone/stats.txt").split("\n", 1)[1]
    slower = block.replace("2m5.0s", "4m10.0s")
    assert rates(read.runs(f"{block}\nWith one transfer:\n{slower}")) == [
        near(12884902), near(6442451)]
    assert "partial-run" in read(fixture("rclone/log.txt").split("f2: Copied")[0]).finding_ids


def test_warp(read):
    keys = "name", "direction", "bytes_per_second", "ops_per_second", "clients", "nodes"
    assert part(read.one(fixture("warp/get.txt")), *keys) == ("GET", "read", 640 * MIB, 40, 32, 3)
    report = read.one(fixture("warp/report.txt"))
    assert part(report, *keys, "object_bytes") == ("PUT", "write", 200 * MIB, 100, 8, 2, 2 * MIB)
    assert part(report["latency_ns"], "mean", "p99", "max") == (80e6, near(300.1e6), 1.5e9)
    assert [part(run, *keys[:4]) for run in read.runs(fixture("warp/mixed.txt"))] == [
        ("DELETE", None, None, 10), ("PUT", "write", 90 * MIB, 90), ("Total", None, 90 * MIB, 100)]


def test_pgbench(read):
    run = read.one(fixture("pgbench/timed.txt"))
    assert part(run, "ops_per_second", "clients", "ops") == (near(2180.066), 4, 4351)
    assert run["latency_ns"]["mean"] == near(1.829e6)
    assert read.one(fixture("pgbench/scripts.txt"))["latency_ns"]["mean"] == near(0.468e6)
    assert read.one(fixture("pgbench/paced.txt"))["source"]["paced"]


def test_pgbench_of_old_aborted_or_cut(read):
    timed = fixture("pgbench/timed.txt")
    old = timed.split("tps = ")[0] + ("tps = 90.5 (including connections establishing)\n"
                                      "tps = 100.5 (excluding connections establishing)\n")
    assert part(read.one(old), "ops_per_second", "clients") == (100.5, 4)
    aborted = timed + "pgbench: error: Run was aborted; the above results are incomplete.\n"
    assert read.one(aborted, status=3)["incomplete"]
    assert "summary is missing" in read.refusal(timed.split("transaction type")[0])


@pytest.mark.parametrize("name, direction, iops, mean", [
    ("summary", "read", 2000, 500e3), ("read", "read", 12053, 83e3),
    ("write", "write", 2978, 335.7e3)])
def test_ioping_gives_its_requests_and_not_its_pacing(read, name, direction, iops, mean):
    run = read.one(fixture(f"ioping/{name}.txt"))
    assert part(run, "test", "direction", "block_bytes", "ops_per_second", "bytes_per_second") == (
        "latency", direction, 4096, near(iops), near(iops * 4096))
    assert run["latency_ns"]["mean"] == near(mean)


def test_ioping_of_old_or_through_the_cache(read):
    run = read.one("10 requests completed in 9006.0 ms, 1947 iops, 7.6 mb/s")
    assert part(run, "ops_per_second", "block_bytes") == (1947, 4096)
    assert read.one(fixture("ioping/read.txt").replace("-D", "-qC"))["source"]["cached"]


def test_pg_test_fsync_counts_commits(read):
    runs = {run["source"]["line"]: part(run, "test", "block_bytes", "ops_per_second")
            for run in read.runs(fixture("pg_test_fsync/all.txt"))}
    assert len(runs) == 16
    assert runs[8] == ("commit", 8192, near(3801))
    assert runs[15] == ("commit", 8192, near(2 * 2186.2))
    assert runs[16] == ("commit", 16384, near(3153.6))
    assert runs[28] == ("commit", 1024, near(16 * 71.394))
    assert runs[37] == ("seq-write", 8192, near(428285))
