"""An importer claims only what is surely its own, and what nothing claims is pointed out."""

import re

import pytest

from harness.importing import fixture, rates

MIB = 1 << 20
DD = "1048576000 bytes (1.0 GB, 1000 MiB) copied, 10 s, 105 MB/s\n"
FIO_COMMAND = "fio --name=probe --filename=s.bin --direct=1 --bs=4k --rw=randread"
FIO_OUTPUT = ("probe: (groupid=0, jobs=1): err= 0: pid=902: Thu May  7 08:00:01 2026\n"
              "  read: IOPS=12.8k, BW=50.0MiB/s (52.4MB/s)(2048MiB/40960msec)\n")


def unread_lines(run):
    named = [re.search(r"lines? ([\d, ]+):", finding["message"])[1]
             for finding in run.json["findings"] if finding["id"] == "unread-rate"]
    return [int(line) for lines in named for line in lines.split(",")]


@pytest.mark.parametrize("line", [
    "generated 20 requests in 19.0 s, 80 KiB, 1 iops, 4.21 KiB/s",
    "moved 2 MiB of 2 MiB, 100%, 1 B/s",
    "100 files in 4 s, 25 B/s",
    "512 blocks (256 kB) copied, 2 s, 256 B/s",
])
def test_a_size_a_time_and_a_rate_are_not_always_dd(read, line):
    run = read(f"{line}\n\n{DD}")
    assert [found["source"]["line"] for found in run.json["measurements"]] == [3]
    assert unread_lines(run) == [1]


@pytest.mark.parametrize("line", [
    "disk.img      100% 4096MB  11.2MB/s   06:05",
    "Requests: 3.1k IOPS at best",
    "I get about 940 Mbps between them.",
    "Throughput: 7.5 MB/s",
    " Timing buffered disk reads: 356 MB in  3.01 seconds = 118.27 MB/sec",
    "Jobs: 1 (f=1): [R(1)][45.0%][r=100MiB/s][r=25.6k IOPS][eta 00m:33s]",
])
def test_a_rate_that_nothing_claimed_is_pointed_out(read, line):
    assert unread_lines(read(f"{DD}\n{line}\n")) == [3]
    refusal = read.refusal(f"\n{line}\n")
    assert "line 2" in refusal and "--app-rate" in refusal


@pytest.mark.parametrize("name", [
    "fio/commit.txt", "fio/randrw.txt", "fio/version-2.txt", "fio/clients-whole.txt",
    "iperf2/enhanced.txt", "iperf3/omit-verbose.txt", "iperf3/udp-loss.txt", "dd/gnu-progress.txt",
    "benchtool/generation-c.txt", "rclone/log.txt", "rsync/each-file.txt", "warp/mixed.txt",
    "warp/report.txt", "pgbench/timed.txt", "pgbench/scripts.txt", "ioping/read.txt",
    "pg_test_fsync/all.txt", "iostat/human.txt",
])
def test_a_tool_claims_all_its_own_rates(read, name):
    assert unread_lines(read(fixture(name))) == []


@pytest.mark.parametrize("text, rate", [
    ("524288000 bytes transferred in 4.120033 secs (127,253,350 bytes/sec)", 127253350),
    ("524,288,000 bytes transferred in 4.120033 secs (127,253,350 bytes/sec)", 127253350),
    ("1048576 bytes transferred in 4.000000 secs (262,144 bytes/sec)", 262144),
])
def test_bsd_dd_with_separators(read, text, rate):
    run = read.one(text)
    assert run["bytes_per_second"] == pytest.approx(rate)
    assert run["source"]["printed_bytes_per_second"] == rate


def test_only_a_sync_of_nothing_may_fail(read):
    text = fixture("dd/fsync-of-dev-null.txt")
    assert read.one(text)["bytes_per_second"] == pytest.approx(199673139)
    failed = text.replace("/dev/null", "/mnt/f").replace("Invalid argument", "Input/output error")
    assert read.one(failed, status=3)["incomplete"]


@pytest.mark.parametrize("before, operand, target", [
    ("ann@box:/share$ ", "x.bin", "/share/x.bin"),
    ("ann@box:~/data$ ", "./x.bin", "~/data/x.bin"),
    ("[root@box /srv]# ", "$PWD/x.bin", "/srv/x.bin"),
    ("/ # ", "x.bin", "/x.bin"),
    ("$ cd /mnt/a\n$ ", "x.bin", "/mnt/a/x.bin"),
    ("ann@box:/share$ cd /mnt/b && ", "x.bin", "/mnt/b/x.bin"),
    ("ann@box:/share$ ", "/mnt/x.bin", "/mnt/x.bin"),
    ("[root@box srv]# ", "x.bin", "x.bin"),
    ("$ cd /mnt/a\n$ cd -\n$ ", "x.bin", "x.bin"),
    ("ann@box:/share$ ssh far ", "x.bin", "x.bin"),
])
def test_a_relative_path_is_in_the_directory_shown(read, before, operand, target):
    assert read.one(f"{before}dd if=/dev/zero of={operand} bs=1M\n{DD}")["target"] == target


def test_a_commit_is_not_given_the_latency_of_its_write(read):
    run = read.one(fixture("fio/commit-without-sync-block.txt"))
    assert run["latency_ns"] == {"mean": pytest.approx(20e6, rel=0.01)}


@pytest.mark.parametrize("statistics, trust", [
    ("ios=610/2, merge=0/0", "suspect"),
    ("ios=610/2, merge=8390/0", "unverified"),
    ("ios=18000/2, merge=0/0", "unverified"),
    ("ios=0/0, merge=0/0", "unverified"),
])
def test_fio_against_its_own_disk_statistics(read, statistics, trust):
    text = fixture("fio/disk-stats-contradict.txt").replace("ios=610/2, merge=0/0", statistics)
    assert read.one(text)["trust"] == trust


@pytest.mark.parametrize("cut", ["nothing", "All clients"])
def test_fio_clients_count_together(read, cut):
    run = read.one(fixture("fio/clients-whole.txt").split(cut)[0])
    assert (run["bytes_per_second"], run["ops_per_second"]) == pytest.approx((260 * MIB, 2080))


def test_the_total_of_fio_clients_alone(read):
    assert rates(read.runs(2 * fixture("fio/clients-total-only.txt"))) == [420 * MIB] * 2


@pytest.mark.parametrize("text", [
    f"I ran **{FIO_COMMAND}** and got:\n{FIO_OUTPUT}",
    f"With `{FIO_COMMAND}`, I see\n{FIO_OUTPUT}",
    f"The command was: {FIO_COMMAND}.\n{FIO_OUTPUT}",
    f"{FIO_OUTPUT}\nThat came from {FIO_COMMAND}\n",
    f"{FIO_OUTPUT}\n$ " + FIO_COMMAND.replace(" --bs", " \\\n  --bs") + "\n",
])
def test_a_fio_command_in_a_sentence_or_below_its_output(read, text):
    result = read(text)
    [run] = result.json["measurements"]
    assert (run["test"], run["block_bytes"], run["target"]) == ("rand-read", 4096, "s.bin")
    assert not result.finding_ids


@pytest.mark.parametrize("after, tests", [
    (f"$ {FIO_COMMAND}\n{FIO_OUTPUT}", ["read", "rand-read"]),
    (f"$ {FIO_COMMAND}\n{FIO_OUTPUT.replace('probe', 'next')}", ["rand-read", "read"]),
    (f"Try {FIO_COMMAND.replace('4k', '1m')}\n", ["read"]),
    (f"Try {FIO_COMMAND.replace('randread', 'write')}\n", ["read"]),
])
def test_a_fio_command_below_goes_to_the_output_that_it_fits(read, after, tests):
    assert [run["test"] for run in read.runs(FIO_OUTPUT + after)] == tests


@pytest.mark.parametrize("drop", ["", "- - -", "[ ID]"])
@pytest.mark.parametrize("receiver, rate", [
    ("", 117e6), ("[  5]   0.00-10.04  sec  1.09 GBytes   928 Mbits/sec\n", 116e6)])
def test_an_iperf3_summary_without_its_tags(read, drop, receiver, rate):
    lines = fixture("iperf3/summary-without-its-tag.txt").splitlines(keepends=True)
    run = read("".join(line for line in lines if not (drop and line.startswith(drop))) + receiver)
    assert rates(run.json["measurements"]) == [pytest.approx(rate)]
    assert not run.finding_ids
