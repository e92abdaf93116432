"""`ioceil import` on output that was cut down, and on runs that must not borrow from each other."""

import pytest
from pytest import approx

from harness.importing import rates

GIB = 2**30


def iperf2(stream, megabits, span="0.0-10.0"):
    return f"[{stream:>3}]  {span} sec  1.10 GBytes   {megabits} Mbits/sec\n"


def iperf3(stream, megabits, span="0.00-10.00", end="receiver"):
    return f"[{stream:>3}]   {span}  sec  1.09 GBytes   {megabits} Mbits/sec     {end}\n"


def dd(seconds, blocks=1024):
    size = blocks * 2**20
    return (f"{blocks}+0 records in\n{blocks}+0 records out\n"
            f"{size} bytes (1.1 GB) copied, {seconds:.5f} s, {size / seconds / 1e6:.0f} MB/s\n")


def fio(side, megabytes):
    return f"  {side}: IOPS=500, BW=500MiB/s ({megabytes}MB/s)(14.6GiB/30001msec)\n"


@pytest.mark.parametrize("line", [iperf2, iperf3])
@pytest.mark.parametrize("second", [5, 7, "SUM"])
@pytest.mark.parametrize("between", ["\nOver the radio link:\n", "$ iperf -c b | tail -1\n"])
def test_iperf_summaries_pasted_apart_are_separate_runs(read, line, second, between):
    assert rates(read.runs(line(5, 800) + between + line(second, 240))) == [100e6, 30e6]


@pytest.mark.parametrize("line", [iperf2, iperf3])
@pytest.mark.parametrize("between, prefix",
                         [("\n", ""), ("...\n", ""), ("[snip]\n", ""), ("snip\n", ""), ("", "# ")])
def test_iperf_streams_stay_one_run(read, line, between, prefix):
    text = prefix + line(5, 400) + between + prefix + line(7, 400)
    assert read.one(text)["bytes_per_second"] == 100e6


@pytest.mark.parametrize("text", [
    iperf2(3, 800, "0.0- 1.0") + iperf2(3, 800, "1.0- 2.0") + "...\n" + iperf2(3, 800, "9.0-10.0"),
    iperf3(5, 800, "0.00-1.00 ", "") + "...\n" + iperf3(5, 800, "9.00-10.00", "")])
def test_intervals_that_were_cut_do_not_count_as_idle(read, text):
    assert read.one(text)["bytes_per_second"] == 100e6


@pytest.mark.parametrize("remark", ["Sent 5 MByte / 9 MByte (55%) of big", "snd_tcp_congestion x"])
def test_iperf3_remarks_within_a_summary_do_not_split_it(read, remark):
    text = iperf3(5, 810, end="sender") + f"{remark}\n" + iperf3(5, 800)
    assert read.one(text)["bytes_per_second"] == 100e6


def test_a_summary_that_mail_wrapped_is_counted_once(read):
    text = iperf3(5, 810, end="\nsender") + iperf3(5, 800, end="\nreceiver")
    assert read.one(text)["bytes_per_second"] == 100e6


def test_streams_whose_intervals_end_unevenly_cover_the_time_once(read):
    run = read.one(iperf3(5, 400, "0.00-1.00", "") + iperf3(7, 400, "0.00-1.01", ""))
    assert run["seconds"] == approx(1.01)


@pytest.mark.parametrize("text", [
    "Connecting to host b, port 5201\nReverse mode, remote host b is sending\n- - - - - -\n"
    "[ ID] Interval   Transfer   Bandwidth   Jitter   Lost/Total Datagrams\n"
    + iperf3(4, 800, end="0.010 ms  50/100 (50%)"),
    '{"start": {"connected": [], "connecting_to": {"host": "b"}, "test_start": {"protocol": "UDP",'
    '"reverse": 1}}, "intervals": [], "end": {"sum": {"seconds": 10, "bytes": 1000000000,'
    '"lost_percent": 50}}}'], ids=["text", "json"])
def test_an_old_udp_client_that_receives_prints_what_was_sent(read, text):
    assert read.one(text)["bytes_per_second"] == 50e6


def test_the_command_tells_what_a_cut_iperf_output_does_not(read):
    run = read("$ iperf3 -c localhost -R --bitrate=80M | tail -3\n" + iperf3(5, 80))
    assert run.json["measurements"][0]["direction"] == "receive"
    assert run.finding_ids == {"loopback-figure", "not-a-ceiling"}


def test_an_iperf3_error_belongs_to_its_own_run(read):
    failure = "$ iperf3 -c busy\niperf3: error - the server is busy running a test\n"
    text = iperf3(5, 800) + failure + "And later:\n" + iperf3(5, 240)
    assert rates(read.runs(text, status=3)) == [100e6, None, 30e6]


def test_fio_figures_get_the_options_of_their_own_command(read):
    runs = read.runs("$ fio --name=a --filename=/dev/sdb --direct=1 --rw=read\n" + fio("read", 524)
                     + "$ fio --name=a --filename=/mnt/f --rw=randwrite\n" + fio("write", 524))
    assert [(run["test"], run["target"], run["source"].get("cached")) for run in runs] == [
        ("seq-read", "/dev/sdb", None), ("rand-write", "/mnt/f", True)]


@pytest.mark.parametrize("setup", [
    "[global]\ndirect=1\n[a]\ndirectory=/hdd\ndirect=0\n[b]\ndirectory=/ssd\n$ fio jobs.fio\n",
    "[one]\nname=a\ndirectory=/hdd\n[two]\ndirect=1\nname=b\ndirectory=/ssd\n$ fio jobs.fio\n",
    "$ fio --name=a --directory=/hdd --name=b --stonewall --directory=/ssd --direct=1\n"])
def test_each_fio_job_has_its_own_options(read, setup):
    output = "".join(f"{name}: (groupid={group}, jobs=1): err= 0: pid=1{group}\n" + fio("read", 524)
                     for group, name in enumerate("ab"))
    assert [(run["target"], run["source"].get("cached")) for run in read.runs(setup + output)] == [
        ("/hdd", True), ("/ssd", None)]


def test_a_fio_total_of_another_run_does_not_replace_a_line(read):
    total = "   READ: bw=100MiB/s (105MB/s), io=3000MiB (3146MB), run=30001-30001msec\n"
    assert rates(read.runs(fio("read", 524) + total)) == approx([524e6, 105e6], rel=0.01)


def test_an_interrupted_fio_is_partial(read):
    header = "fio-3.28\nfio: terminating on signal 2\na: (groupid=0, jobs=1): err= 0: pid=1\n"
    assert "partial-run" in read(header + fio("read", 524)).finding_ids


@pytest.mark.parametrize("output, failed", [
    ("nc: connect to b port 9 (tcp) failed: Connection refused", True),
    ("nc: connect to b port 9 (tcp) failed: Connection refused\nConnection to b succeeded!", False),
    ("Connecting to b... failed: Network is unreachable.\nConnecting to b... connected.", False),
    ("curl: (7) Failed to connect to b port 80", True),
    ("ssh: Could not resolve hostname b", True),
    ("cp: Fehler beim Schreiben: Auf dem Gerät ist kein Speicherplatz mehr verfügbar", True),
    ("Command exited with non-zero status 1", True),
    ("^C", True)])
def test_a_timed_transfer_that_failed_gives_no_rate(read, output, failed):
    text = f"$ time nc b 9 < big\n{output}\n\nreal\t0m2.000s\n"
    run = read.one(text, "--bytes", "100MB", status=3 * failed)
    assert run.get("bytes_per_second") == (None if failed else 50e6)


@pytest.mark.parametrize("prompt", ["❯", "~/src ❯", "➜  src git:(main) ✗", "└─$"])
def test_themed_prompts(read, prompt):
    command = f"{prompt} time sh -c 'dd if=/dev/zero of=/mnt/t bs=1M count=1024 && sync'\n"
    assert read.one(command + dd(1) + "real\t0m8.000s\n")["bytes_per_second"] == GIB / 8


WRITE = "dd if=/dev/zero of=/mnt/t bs=1M"
DROP = "$ echo 3 > /proc/sys/vm/drop_caches\n"
READ = "$ dd if=/mnt/t of=/dev/null bs=1M\n" + dd(1)


@pytest.mark.parametrize("text, seconds, findings", [
    (f"$ time (for i in 1 2; do {WRITE}; done; sync)\n{dd(1)}{dd(2)}real\t0m20.000s\n", [1, 2],
     {"cached-figure"}),
    (f"$ for i in 1 2; do time ({WRITE}; sync); done\n{dd(1)}real 0m8s\n{dd(2)}real 0m9s\n", [8, 9],
     set()),
    (f"$ for i in 1 2; do {WRITE} oflag=direct & done\n{dd(30)}{dd(31)}", [30, 31],
     {"not-a-ceiling"}),
    (f"$ for n in 1 2; do\n> {WRITE} oflag=direct count=$n\n> done\n{dd(1)}{dd(4, 2048)}", [1, 4],
     set()),
    (f"$ {WRITE} oflag=direct\n{dd(1)}The same elsewhere:\n{dd(4, 2048)}", [1, 4],
     {"cached-figure"}),
    (f"$ {WRITE} oflag=direct\n{dd(1)}load: 1.52  cmd: dd 812 running\n{dd(4, 2048)}", [4], set()),
    (f"$ {WRITE} oflag=direct\n{dd(1)}dd: writing: No space left on device\n{dd(4, 2048)}", [4],
     set()),
    ("1073741824字节（1.1 GB，1.0 GiB）已复制，8.00001 s，134 MB/s\n", [8.00001], {"cached-figure"}),
    (DROP + READ, [1], set()),
    (DROP + "bash: /proc/sys/vm/drop_caches: Permission denied\n" + READ, [1], {"cached-figure"}),
    (DROP + "$ cp big /mnt/t\n" + READ, [1], {"cached-figure"}),
], ids=range(11))
def test_dd_among_other_commands(read, text, seconds, findings):
    run = read(text)
    assert ([each["seconds"] for each in run.json["measurements"]], run.finding_ids) == (
        seconds, findings)


def test_benchtool_runs_keep_to_their_own_figures(read):
    text = ("$ java -cp bench.jar BenchToolFC4 http://repo/ 100 5000000 1\n"
            "Processing 100 objects took 50000 ms\nThroughput was 009.77 mb/s\n\nSmaller files:\n"
            "Processing 100 objects took 10000 ms\nThroughput was 005.00 mb/s\n\n"
            "## By hand\nSize: 100 * 1 MB\nDuration: 5 s\nThroughput was 20 MB/s\n")
    assert rates(read.runs(text)) == [10e6, 5 * 1024000, 20e6]


def test_benchtool_times_the_wall_if_either_clock_line_is_left(read):
    text = ("Running 100 INGEST action(s) with a binary size of 1.0 MB using 7 thread(s)\n"
            "...\nStopping clock.\nCompleted 100 INGEST action(s) executed in 100000 ms\n")
    assert read.one(text)["bytes_per_second"] == 2**20


RUNS = "name,objects,size,duration\nA,100,1MB,10\nB,100,1MB,20\n"


@pytest.mark.parametrize("text, expected", [
    ("requests,size,avg (ms),requests/s\n100000,2kB,1.5,5000\n", [10e6]),
    ("objects,size,ops/s,min,max\n100,2kB,5000,0.2,9000\n", [10e6]),
    ("size,duration_s,MB/s\n4KiB,60,10\n", [10e6]),
    ("date,time,objects,size,MB/s\n2024-01-05,10:30,100,1MB,10\n", [10e6]),
    ("date,time,objects,size,files/s\n2024-01-05,400,100,40MB,0.3\n", [10e6]),
    ("objects,size,unit,duration\n100,1,MB,10\n", [10e6]),
    ("objects,size,duration (h)\n54,1GB,1:30\n", [10e6]),
    ("objects,size,duration (mm:ss)\n9,100MB,1:30\n", [10e6]),
    ("objects,size,duration (hh:mm:ss),threads\n9,100MB,00:01:30,auto\n", [10e6]),
    (RUNS + "\nhost,cores,memory,disks\nvm1,4,16,2\n", [10e6, 5e6]),
    (RUNS + "\nOn the cluster,new disks,,\nC,100,1MB,50\n", [10e6, 5e6, 2e6]),
    (RUNS + "Avg,100,1MB,15\nStd dev,0,0,7\n", [10e6, 5e6]),
    (RUNS + ",200,2MB,30\n", [10e6, 5e6]),
    (RUNS.replace("name", "") + "Total,200,2MB,30\n", [10e6, 5e6]),
    ("Size: 100 files, 1 MB each\nDuration: approx. 10 s\n", [10e6]),
    ("Files: 100\nSize: 100 MB total\nDuration: 10 s\n", [10e6]),
    ("Size: 100 x 1MB files\nDuration: 10 s\nDuration: 20 s\n", [10e6, 5e6]),
    ("# A\nSize: 100 * 1 MB\nRun 1\nDuration: 10 s\nRun 2\nDuration: 20 s\n", [10e6, 5e6]),
    ("Duration: 10 s\nSize: 100 MB\nDuration: 20 s\nSize: 40 MB\n", [10e6, 2e6]),
    ("Test B\nSize: 100 * 1 MB\n\nTest C\nDuration: 10 s\nSize: 10 * 1 MB\n", [1e6]),
], ids=range(20))
def test_tables_and_notes_that_could_mislead(read, text, expected):
    assert rates(read.runs(text)) == approx(expected)


@pytest.mark.parametrize("text", [
    "objects,size,duration,status\n100,1MB,1,FAILED (out of memory)\n",
    "objects,size,duration,status\n100,1MB,1,killed\n",
    "objects,size,duration\n100,1MB,DNF\n",
    "Size: 100 * 1 MB\nDuration: 1 s\nStatus: failed\n"], ids=range(4))
def test_a_run_that_is_written_up_as_failed_gives_no_rate(read, text):
    assert rates(read.runs(text, status=3)) == [None]


@pytest.mark.parametrize("text, finding", [
    ("Images: 100\nSize: 50 MB\nDuration: 389 s\n", "ambiguous-value"),
    ("requests,duration,requests/s\n1000,1,28600\n", "rate-mismatch")])
def test_figures_that_do_not_fit_are_pointed_out(read, text, finding):
    assert read(text).finding_ids == {finding}


def test_a_mean_time_that_fits_a_rounded_rate_is_the_duration(read):
    run = read("objects,avg duration (s),ops/s\n100,676,0.1\n")
    assert (run.json["measurements"][0]["seconds"], run.finding_ids) == (676, set())
