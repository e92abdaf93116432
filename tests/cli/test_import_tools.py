"""`ioceil import` on the output of dd, time, iperf, fio, BenchTool and dstat."""

import json
import re

import pytest
from pytest import approx

from harness.importing import fixture, rates

MIB = 2**20
# The iperf fixtures were recorded on a link shaped to 80 Mbit/s.
LINK = 80e6 / 8 * 1448 / 1514
DD = """500000+0 records in
500000+0 records out
4096000000 bytes (4.1 GB) copied, 105.038 s, 39.0 MB/s
"""
WRITE = "dd if=/dev/zero of=/mnt/bf bs=8k count=500000"
REAL = "\nreal\t2m34.033s\nuser\t0m0.060s\nsys\t0m5.590s\n"


@pytest.mark.parametrize("language", "de fr es ru zh ja pl pt ko".split())
def test_dd_in_any_language(read, language):
    text = fixture(f"dd/gnu-{language}.txt")
    seconds = [float(time.replace(",", ".")) for time in re.findall(r"\d[.,]\d{4,}", text)]
    run = read(text)
    write, reread = run.json["measurements"]
    assert rates([write, reread]) == approx([8 * MIB / time for time in seconds])
    assert (write["test"], write["target"], write["block_bytes"]) == ("seq-write", "test.img", MIB)
    assert (reread["direction"], reread["block_bytes"]) == ("read", 65536)
    assert not run.finding_ids


def test_dd_of_busybox_bsd_and_old_gnu(read):
    runs = read.runs(fixture("dd/other-builds.txt"))
    assert rates(runs) == approx([2**30 / 45.11, 41943040, 80e6, 2**30 / 8.38861])
    assert runs[0]["source"]["printed_bytes_per_second"] == approx(22.7 * MIB)


def test_progress_lines_give_way_to_the_last_line(read):
    assert read.one(fixture("dd/gnu-progress.txt"))["bytes"] == 3 * MIB
    cut = read("473956352 bytes (474 MB, 452 MiB) copied, 2 s, 235 MB/s")
    assert rates(cut.json["measurements"]) == [235e6]
    assert "partial-run" in cut.finding_ids


def test_lines_pasted_alone_are_separate_runs(read):
    line = "1073741824 bytes (1.1 GB) copied, {} s, {} MB/s\n"
    runs = read.runs(line.format(4.29497, 250) + line.format(5.36871, 200))
    assert rates(runs) == approx([250e6, 200e6], rel=1e-5)


def test_a_report_after_sigusr1_is_no_run(read):
    interim = "9+0 records in\n9+0 records out\n73728 bytes (74 kB) copied, 0.00123 s, 60 MB/s\n"
    assert read.one(f"$ {WRITE}\n{interim}{DD}")["bytes"] == 4096e6


@pytest.mark.parametrize("command, seconds, cached", [
    (f'sync;time sudo bash -c "({WRITE}; sync)"', 154.033, False),
    (f"time ({WRITE} && sync)", 154.033, False),
    (f"time {{ {WRITE}; sync; }}", 154.033, False),
    (f"{WRITE}; time sync", 105.038 + 154.033, False),
    (f"time {WRITE} && sync", 105.038, True),
    (f"time (sync; {WRITE})", 105.038, True),
    (f"time {WRITE} conv=sync", 105.038, True),
    (f"time {WRITE} conv=notrunc,fdatasync", 105.038, False),
    (f"time {WRITE} \\\n  oflag=direct", 105.038, False),
])
def test_time_counts_only_when_it_covers_a_sync(read, command, seconds, cached):
    run = read(f"ubuntu@node:~$ {command}\n{DD}{REAL}")
    [write] = run.json["measurements"]
    assert write["bytes_per_second"] == approx(4096e6 / seconds)
    assert write["source"]["printed_bytes_per_second"] == 39e6
    assert (write["target"], write["trust"]) == ("/mnt/bf", "unverified")
    assert ("cached-figure" in run.finding_ids) == cached


def test_a_read_is_cached_unless_the_cache_was_dropped(read):
    command = f"# dd if=bf of=/dev/null bs=8k\n{DD}"
    runs = read.runs(f"{command}# echo 3 > /proc/sys/vm/drop_caches\n{command}{command}")
    assert [run["source"].get("cached", False) for run in runs] == [True, False, True]


def test_each_dd_of_a_line_gets_its_own_output(read):
    runs = read.runs(f"$ {WRITE}; dd if=/mnt/bf of=/dev/null\n{DD * 3}")
    assert [run.get("direction") for run in runs] == ["write", "read", None]


def test_commands_listed_above_their_output(read):
    runs = read.runs(f"{WRITE}\ndd if=/mnt/bf of=/dev/null\n\n# Output\n{DD * 2}")
    assert [run["direction"] for run in runs] == ["write", "read"]


def test_dd_through_netcat_measures_the_network(read):
    run = read.one(f"$ dd if=/dev/zero bs=8k count=500000 | nc 10.0.0.2 2222\n{DD}")
    assert (run["resource"], run["direction"]) == ("net", "send")


@pytest.mark.parametrize("message", [
    "dd: error writing '/mnt/bf': No space left on device",
    "dd: fel vid skrivning av '/mnt/bf': Enheten är full",
    "dd: warning: partial read (8 bytes); suggest iflag=fullblock",
])
def test_a_full_disk_or_a_warning_is_no_failure(read, message):
    assert read.one(f"{message}\n{DD}")["bytes_per_second"] == approx(4096e6 / 105.038)


@pytest.mark.parametrize("text", [
    *map(fixture, ["dd/failed-open.txt", "dd/failed-read-fr.txt", "fio/failed.txt",
                   "iperf2/refused.txt", "iperf3/refused.txt", "iperf3/refused.json"]),
    f"dd: error reading '/dev/sdc': Input/output error\n{DD}",
    fixture("time/cadaver.txt").replace("succeeded.", "failed:\n507 Insufficient Storage"),
    fixture("benchtool/generation-b.txt").replace(
        "preparing 40 objects", "Error while getting results from worker threads"),
    fixture("iperf3/reverse.txt").split("- - -")[0] + "iperf3: error - control socket has closed",
], ids=range(10))
def test_a_failed_run_has_no_rate(read, text):
    run = read(text, status=3)
    [failed] = run.json["measurements"]
    assert failed["incomplete"] and "bytes_per_second" not in failed
    assert run.finding("failed-run")["measurements"] == [failed["id"]]


@pytest.mark.parametrize("name", ["dd/gnu-en.txt", "fio/null-engine.txt"])
def test_a_run_that_moved_nothing_is_suspect(read, name):
    run = read(fixture(name))
    assert run.json["measurements"][-1]["trust"] == "suspect"
    assert "no-transfer" in run.finding_ids


@pytest.mark.parametrize("block", [
    "real\t2m56.656s", "real\t2m56,656s", "real    2m 56.656s", "real 176.656",
    "      176.656 real         0.52 user         8.21 sys",
    "0.52user 8.21system 2:56.656elapsed 4%CPU (0avgtext+0avgdata 1900maxresident)k",
    "\tElapsed (wall clock) time (h:mm:ss or m:ss): 0:02:56.656",
    "nc 10.0.0.2 2222 < big  0.52s user 8.21s system 4% cpu 2:56.656 total",
    "0.520u 8.210s 2:56.656 4.9%\t0+0k 0+0io 0pf+0w",
])
def test_every_form_of_time(read, block):
    run = read.one(f"$ time nc 10.0.0.2 2222 < big\n{block}\n", "--bytes", "5000MB")
    assert run["bytes_per_second"] == approx(5e9 / 176.656)
    assert (run["resource"], run["direction"], run["peer"]) == ("net", "send", "10.0.0.2")


def test_time_needs_a_size(read):
    assert "--bytes" in read.refusal(fixture("time/netcat.txt"))
    assert "skipped-run" in read(DD + fixture("time/netcat.txt")).finding_ids
    assert "unused-option" in read(DD, "--bytes", "1G").finding_ids
    assert read.one(fixture("time/cadaver.txt"))["bytes_per_second"] == 7.2e6
    assert read.one(fixture("time/busybox-dd.txt"))["bytes"] == 32 * MIB


def test_time_round_other_tools(read):
    copies = read(fixture("time/cp.txt"), "--bytes", "32M")
    assert [run["target"] for run in copies.json["measurements"]] == ["copy.img"] * 4
    assert "cached-figure" in copies.finding_ids
    upload = read.one(f"$ time scp big me@far:/data\n{REAL}", "--bytes", "1G")
    assert (upload["resource"], upload["peer"]) == ("net", "far")
    timed_iperf = fixture("iperf3/parallel.txt").replace("$ ", "$ time ") + REAL
    assert read.one(timed_iperf, "--bytes", "1G")["source"]["tool"] == "iperf3"


@pytest.mark.parametrize("name, directions", [
    ("iperf2/parallel.txt", "send"), ("iperf2/enhanced.txt", "send"),
    ("iperf2/reverse.txt", "receive"), ("iperf2/server.txt", "receive receive send"),
    ("iperf2/client.csv", "send"), ("iperf2/server-csv.txt", "receive"),
    ("iperf2/headed-server.csv", "receive"), ("iperf2/headed-dual.csv", "receive send"),
    ("iperf2/headed-duplex.csv", "send receive"),
    ("iperf3/parallel.txt", "send"), ("iperf3/reverse.txt", "receive"),
    ("iperf3/bidir.txt", "send receive"), ("iperf3/server.txt", "receive send"),
    ("iperf3/omit-verbose.txt", "send"), ("iperf3/udp-loss.txt", "send"),
    ("iperf3/forward.json", "send"), ("iperf3/bidir.json", "send receive"),
    ("iperf3/stream.jsonl", "send"),
])
def test_iperf_gives_the_rate_of_the_link(read, name, directions):
    run = read(fixture(name))
    runs = run.json["measurements"]
    assert [each["direction"] for each in runs] == directions.split()
    assert rates(runs) == approx([LINK] * len(runs), rel=0.09)
    assert not run.finding_ids


def test_iperf3_gives_what_the_receiver_got(read):
    text = fixture("iperf3/parallel.txt")
    printed = re.search(r"\[SUM\].* ([\d.]+) Mbits/sec +receiver", text)[1]
    run = read.one(text)
    assert (run["bytes_per_second"], run["streams"]) == (approx(float(printed) * 1e6 / 8), 2)
    document = fixture("iperf3/forward.json")
    received = json.loads(document)["end"]["sum_received"]
    assert rates(read.runs(document)) == approx([received["bytes"] / received["seconds"]])


def test_old_iperf3_udp_is_scaled_by_its_loss(read):
    text = """Connecting to host far, port 5201
[  4]   0.00-10.00  sec   119 MBytes   100 Mbits/sec  15200
- - - - - - - - - - - - - - - - - - - - - - - - -
[ ID] Interval           Transfer     Bandwidth       Jitter    Lost/Total Datagrams
[  4]   0.00-10.00  sec   119 MBytes   100 Mbits/sec  0.101 ms  3800/15200 (25%)
"""
    document = {"start": {"connected": [], "test_start": {"protocol": "UDP"}},
                "end": {"sum": {"bytes": 125e6, "seconds": 10, "lost_percent": 25}}}
    assert rates(read.runs(text + json.dumps(document))) == approx([75e6 / 8] * 2)


def test_bidir_json_without_its_own_sums(read):
    document = json.loads(fixture("iperf3/bidir.json"))
    expected = rates(read.runs(json.dumps(document)))
    document["end"] = {key: part for key, part in document["end"].items() if "bidir" not in key}
    assert rates(read.runs(json.dumps(document))) == approx(expected, rel=0.01)


@pytest.mark.parametrize("text", [
    fixture("iperf3/interrupted.txt"), fixture("iperf3/reverse.txt").split("- - -")[0],
    "\n".join(fixture("iperf2/parallel.txt").splitlines()[:-3]),
], ids=range(3))
def test_part_of_an_iperf_run(read, text):
    run = read(text)
    assert rates(run.json["measurements"]) == approx([LINK], rel=0.2)
    assert run.finding_ids == {"partial-run"}


def test_iperf2_udp_with_a_header_counts_loss_only_at_the_receiver(read):
    run = read(fixture("iperf2/headed-udp-client.csv") + fixture("iperf2/headed-udp-server.csv"))
    sent, received = run.json["measurements"]
    assert [(each["test"], each["direction"], each["peer"]) for each in (sent, received)] == [
        ("udp", "send", "198.18.0.2"), ("udp", "receive", "198.18.0.1")]
    assert "loss_share" not in sent["source"]
    assert received["source"]["loss_share"] == approx(0.1, rel=0.01)
    assert [finding["measurements"] for finding in run.json["findings"]] == [[sent["id"]]]


@pytest.mark.parametrize("name", ["iperf2/udp.txt", "iperf3/udp-paced.json"])
def test_a_set_rate_is_no_ceiling(read, name):
    run = read.one(fixture(name))
    assert run["test"] == "udp" and run["source"]["paced"]


@pytest.mark.parametrize("line", [
    "0.0-10.0 sec  4.73 GBytes  4.06 Gbits/sec",
    "[ 5] 0.00-10.00 sec 4.73 GBytes 4.06 Gbits/sec receiver",
    "+0000:20240101120000.123,10.0.0.1,40000,10.0.0.2,5001,1,0.0,10.0,5075000000,4060000000,9,0",
    "2,01501E+13;10.0.0.1;40000;10.0.0.2;5001;3;0.0-10.0;5.075.000.000;4.060.000.000",
])
def test_a_single_line_of_iperf(read, line):
    assert read.one(line)["bytes_per_second"] == approx(4.06e9 / 8)


def test_loopback_is_marked(read):
    assert read.one(fixture("iperf2/enhanced.txt").replace("198.18.0.2", "::1"))["net"]["loopback"]


def test_fio_rates_come_from_the_count_of_requests(read):
    text = fixture("fio/randrw.txt")
    counts = map(int, re.search(r"total=(\d+),(\d+)", text).groups())
    seconds = int(re.search(r"run=\d+-(\d+)msec", text)[1]) / 1000
    run = read(text)
    runs = run.json["measurements"]
    assert rates(runs) == approx([count * 4096 / seconds for count in counts])
    assert [(each["test"], each["direction"], each["depth"]) for each in runs] == [
        ("rand-mixed", "read", 4), ("rand-mixed", "write", 4)]
    assert not run.finding_ids


def test_fio_adds_up_jobs_but_never_groups(read):
    jobs = read.one(fixture("fio/two-jobs.txt"))
    assert (jobs["bytes"], jobs["workers"]) == (16 * MIB, 2)
    groups = read.runs(fixture("fio/two-groups.json"))
    assert [(run["name"], run["test"], run["bytes"]) for run in groups] == [
        ("fill", "seq-write", 8 * MIB), ("scan", "rand-read", 8 * MIB)]


@pytest.mark.parametrize("name, p99", [("version-2.txt", 2896e3), ("version-2.json", 2352e3)])
def test_fio_2_counts_in_kib_and_microseconds(read, name, p99):
    run = read.one(fixture(f"fio/{name}"))
    assert (run["bytes_per_second"], run["ops_per_second"]) == approx((8192e3, 2000), rel=0.002)
    assert (run["latency_ns"]["mean"], run["latency_ns"]["p99"]) == (approx(500e3, rel=0.002), p99)


def test_fio_figures_are_counted_once(read):
    assert len(read.runs(fixture("fio/both-forms.txt"))) == 1
    assert len(read.runs(fixture("fio/two-groups.json") * 2)) == 2
    assert len(read.runs(fixture("fio/version-2.txt") * 3)) == 3


def test_single_lines_of_fio(read):
    misprint = "write: IOPS=3068, BW=11.0MiB/s (12.6MB/s)(4096MiB/341704msec)\n"
    status = "READ: io=6115.0MB, aggrb=103759KB/s, minb=1KB/s, mint=60349msec, maxt=60349msec\n"
    assert rates(read.runs(misprint * 2)) == approx([12.6e6] * 2, rel=0.004)
    assert rates(read.runs(status * 2)) == [103759 * 1024] * 2


def test_fio_and_the_page_cache(read):
    assert "cached-figure" in read(fixture("fio/buffered.txt")).finding_ids
    old = fixture("fio/version-2.txt").split("Disk stats")[0]
    assert "cached-figure" in read(old).finding_ids
    assert not read(f"$ cat a.fio\n[disk]\ndirect=1\nsize=1G\nruntime=30\n$ fio a.fio\n{old}"
                    ).finding_ids
    assert not read(fixture("fio/version-2.txt")).finding_ids
    commits = read.one(fixture("fio/commit.txt").split("\n", 1)[1])
    assert commits["test"] == "commit" and "cached" not in commits["source"]


@pytest.mark.parametrize("generation, rate, printed, threads", [
    ("a", 100 * 52428800 / 389.034, 13.16 * 1024000, 1),
    ("b", 20 * MIB, 20 * MIB, 4),
    ("c", 10 * 5e6 / 4, 15.89 * MIB, 2),
])
def test_benchtool_generations(read, generation, rate, printed, threads):
    run, again = read.runs(fixture(f"benchtool/generation-{generation}.txt") * 2)
    assert rates([run, again]) == approx([rate] * 2)
    assert run["source"]["printed_bytes_per_second"] == approx(printed)
    assert (run["resource"], run["test"], run["threads"]) == ("app", "ingest", threads)


def test_benchtool_rates_that_mean_nothing(read):
    text = fixture("benchtool/generation-c.txt")
    assert read.one(text.replace("INGEST", "READ"))["trust"] == "suspect"
    deletes = read.one(text.replace("INGEST", "DELETE"))
    assert deletes["ops_per_second"] == 2.5 and "bytes_per_second" not in deletes


def test_durations_give_a_run_its_latency(read):
    log, durations = fixture("benchtool/generation-c.txt"), fixture("benchtool/durations.txt")
    for run in (read.one(log, read.save(durations, "second")), read.one(durations),
                read.one(durations, read.save(log, "second")),
                read.one(f"{log}$ cat durations.log\n{durations}")):
        assert (run["latency_ns"]["mean"], run["latency_ns"]["max"]) == (600e6, 1500e6)
        assert run["latency_ns"]["p50"] == approx(500e6, rel=0.01)


@pytest.mark.parametrize("name", ["dstat", "dstat-0.7.2", "dool", "dool-bytes"])
def test_dstat_and_dool_give_the_load_that_was_applied(read, name):
    runs = read.runs(fixture(f"dstat/{name}.csv") * 2)
    assert rates(runs) == approx([0, 8e6, 16.1e3, 4e6] * 2, rel=0.01)
    assert runs[1]["series"]["interval_seconds"] == approx(2, rel=0.01)
    assert all(run["resource"] == "system" and run["source"]["paced"] for run in runs)


def test_a_dstat_total_stands_for_its_devices(read):
    runs = read.runs('"dsk/sda",,"dsk/total",\nread,writ,read,writ\n9,9,9,9\n1,2,30,40\n')
    assert rates(runs) == [30, 40]


def test_dstat_columns_out_of_their_order_are_refused(read):
    rows = fixture("dstat/dool.csv").splitlines()
    message = read.refusal("".join(",".join(row.split(",")[::-1]) + "\n" for row in rows))
    assert "line 6" in message and "rearranged" in message


def test_pcp_dstat_counts_disks_in_kib_and_has_no_mean_since_boot(read):
    runs = read.runs(fixture("dstat/pcp-dstat.csv"))
    assert runs[0]["series"]["bytes_per_second"] == [10 * 1024, 0, 0, 2 * 1024]
    assert (runs[3]["bytes_per_second"], runs[3]["seconds"]) == (approx(4e6, rel=0.01), 8)
