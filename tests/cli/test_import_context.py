"""`ioceil import` on what stands round a figure: pipes, remarks, other jobs and unusual options."""

import json
import subprocess

import pytest
from pytest import approx

from harness.importing import fixture, rates

DIRECT = "of=/mnt/f bs=1M oflag=direct"
RECORDS = "1000+0 records in\n1000+0 records out\n"
COPIED = RECORDS + "1048576000 bytes (1.0 GB, 1000 MiB) copied, 10.0000 s, 105 MB/s\n"


def findings(run):
    return [finding["id"] for finding in run.json.get("findings", [])]


@pytest.mark.parametrize("command, expected", [
    ("dd if=/dev/sdb bs=1M iflag=direct | gzip > image.gz", ["not-a-ceiling"]),
    ("dd if=/dev/sdb bs=1M iflag=direct | pv | xz > image.xz", ["not-a-ceiling"]),
    (f"gzip -dc image.gz | dd {DIRECT}", ["not-a-ceiling"]),
    (f"nc -l 9000 | dd {DIRECT}", ["not-a-ceiling"]),
    (f"dd if=/dev/urandom {DIRECT}", ["not-a-ceiling"]),
    (f"cat /dev/urandom | dd {DIRECT}", ["not-a-ceiling"]),
    ("dd if=/dev/sdb bs=1M iflag=direct | pv -L 10m > /dev/null", ["not-a-ceiling"]),
    (f"dd if=/dev/zero {DIRECT} 2>&1 >/dev/null | tail -n 3", []),
    ("dd if=/dev/zero of=/dev/stdout bs=1M | ssh far 'cat > /dev/null'", []),
    (f"dd if=/dev/zero {DIRECT} conv=sparse", ["no-transfer"]),
    ("dd if=/dev/zero of=/mnt/f bs=1M  # next time: oflag=direct", ["cached-figure"]),
    (f"dd if=/dev/zero {DIRECT} 2>&1 | tail -n 3", []),
    ("dd if=/dev/sdb bs=1M iflag=direct | pv > /dev/null", []),
    ("dd if=/dev/zero 'of=/mnt/disk #2' bs=1M oflag=direct", []),
])
def test_what_else_held_dd_back(read, command, expected):
    assert findings(read(f"$ {command}\n{COPIED}")) == expected


@pytest.mark.parametrize("prompt", ["box:/mnt", "Server A - SSD", "[bs=1M] root"])
def test_a_prompt_that_ends_in_a_hash_is_no_comment(read, prompt):
    assert read.one(f"{prompt} # dd if=/dev/zero {DIRECT}\n{COPIED}")["target"] == "/mnt/f"


@pytest.mark.parametrize("hush", ["2>/dev/null", "status=none", "&>/dev/null", ">/dev/null 2>&1"])
def test_a_silent_dd_does_not_claim_the_next_output(read, hush):
    run = read.one(f"$ dd if=/dev/zero {DIRECT} {hush}; dd if=/mnt/f of=/dev/null bs=1M\n{COPIED}")
    assert (run["direction"], run["source"]["cached"]) == ("read", True)


def test_hidden_errors_do_not_turn_a_copy_round(read):
    run = read.one("$ time cp big /mnt/big 2>/dev/null\nreal 0m10.0s\n", "--bytes", "1GB")
    assert (run["direction"], run["target"]) == ("write", "/mnt/big")


def test_a_block_size_in_a_variable_comes_from_the_records(read):
    text = ("$ for b in 4k 1M; do dd if=/dev/zero of=f bs=$b count=1000 oflag=direct; done\n"
            f"{RECORDS}4096000 bytes (4.1 MB, 3.9 MiB) copied, 1.00000 s, 4.1 MB/s\n{COPIED}")
    assert [run["block_bytes"] for run in read.runs(text)] == [4096, 2**20]


@pytest.mark.parametrize("last_word", ["copied,", "10.0000", "s,", "105"])
def test_a_dd_line_that_mail_wrapped(read, last_word):
    text = COPIED.replace(f" {last_word} ", f" {last_word}\n").replace("\n", "\n> ")
    assert read.one(f"> {text}")["bytes_per_second"] == 104857600


@pytest.mark.parametrize("timed, rate", [
    ("dd if=/dev/zero of=f bs=1M count=1000", 104857600),
    ("sh -c dd if=/dev/zero of=f bs=1M count=1000 && sync", 52428800)])
def test_gnu_time_names_the_dd_that_it_covers(read, timed, rate):
    run = read(f'{COPIED}\tCommand being timed: "{timed}"\n\tUser time (seconds): 0.00\n'
               "\tSystem time (seconds): 0.61\n\tPercent of CPU this job got: 3%\n"
               "\tElapsed (wall clock) time (h:mm:ss or m:ss): 0:20.00\n")
    assert rates(run.json["measurements"]) == [rate]
    assert "skipped-run" not in findings(run)


@pytest.mark.parametrize("written, seconds", [
    ("2 minutes, 30 seconds", 150), ("1 hour and 30 minutes", 5400), ("1 h 30", 5400),
    ("6 min 29", 389), ("1 day, 2:03:04", 93784), ("2d 3h", 183600)])
def test_durations_in_words(read, written, seconds):
    assert read.one(f"Size: 5 GB\nDuration: {written}\n")["seconds"] == seconds
    assert read.one(f'size,duration\n5 GB,"{written}"\n')["seconds"] == seconds


@pytest.mark.parametrize("lines, words", [
    ("Size: 4 * 100 * 50 MB\nDuration: 9 s", "'4 * 100 * 50 MB'"),
    ("Size: same\nDuration: 9 s", "'same'"),
    ("Size: 5 GB\nDuration: most of a night", "'most of a night'"),
    ("Duration: 9 s", "no size")])
def test_a_run_that_cannot_be_read_is_listed(read, lines, words):
    run = read(f"## First\nSize: 1 GB\nDuration: 10 s\n\n## Second\n{lines}\n")
    [finding] = run.json["findings"]
    assert rates(run.json["measurements"]) == [100e6]
    assert "skipped 'Second'" in finding["message"] and words in finding["message"]


@pytest.mark.parametrize("spare", ["Total size: see above", "Payload: JSON", "Runtime: OpenJDK 11",
                                   "Requests: all succeeded", "Threads: 8 (failed with 16)"])
@pytest.mark.parametrize("place", range(4))
def test_a_spare_line_costs_nothing(read, spare, place):
    lines = ["Files: 100", "Size: 10 MB", "Duration: 10 s"]
    run = read("\n".join(["## A", *lines[:place], spare, *lines[place:], ""]))
    [only] = run.json["measurements"]
    assert (only["name"], only["bytes_per_second"], findings(run)) == ("A", 100e6, [])


def test_a_size_that_cannot_be_read_is_not_taken_from_the_run_before(read):
    run = read("Size: 1 GB\nDuration: 10 s\nSize: 4 * 100 * 50 MB\nDuration: 9 s\n")
    assert (rates(run.json["measurements"]), findings(run)) == ([100e6], ["skipped-run"])


def test_a_count_in_words_is_pointed_out(read):
    run = read("Size: 50 MB\nFiles: a few hundred\nDuration: 9 s\n")
    assert findings(run) == ["ambiguous-value"]


@pytest.mark.parametrize("size, rate, expected", [
    ("50 MB (x100)", 500e6, []), ("50 MB (× 100)", 500e6, []),
    ("5 GB (3 times)", 500e6, ["ambiguous-value"]), ("5 GB total (x100 files)", 500e6, []),
    ("50 MB each (100 files)", 500e6, []), ("5 GB total (100 files)", 500e6, []),
    ("5 GB (100 x 50 MB)", 500e6, []), ("5 GB (100 files)", 500e6, ["ambiguous-value"])])
def test_a_count_in_brackets(read, size, rate, expected):
    run = read(f"Size: {size}\nDuration: 10 s\n")
    assert (rates(run.json["measurements"]), findings(run)) == ([rate], expected)


@pytest.mark.parametrize("duration, status", [
    ("100 s (failed after 20 files)", 3), ("100 s (timed out)", 3), ("failed", 3),
    ("100 s (timed by hand)", 0), ("100 s (no errors)", 0), ("100 s (failed: 0)", 0),
    ("100 s (killed the cache first)", 0)])
def test_a_failure_in_a_remark(read, duration, status):
    run = read(f"Size: 100 * 50 MB\nDuration: {duration}\n", status=status)
    assert findings(run) == (["failed-run"] if status else [])


def fio(directory, *options):
    return subprocess.run(["fio", "--ioengine=null", "--size=64M", *options], cwd=directory,
                          check=True, capture_output=True, text=True).stdout


def shapes(runs):
    return [(run["test"], run.get("block_bytes")) for run in runs]


WRITER = ["--name=w", "--rw=write", "--bs=1M"]
READER = ["--name=r", "--rw=randread", "--bs=4k"]


@pytest.mark.parametrize("form", ["normal", "json"])
def test_fio_jobs_of_one_group_keep_their_own_pattern(read, tmp_path, form):
    runs = read.runs(fio(tmp_path, f"--output-format={form}", *WRITER, *READER))
    runs.sort(key=lambda run: run["direction"])
    assert shapes(runs) == [("rand-read", 4096), ("seq-write", 2**20)]
    assert [(run["name"], run["workers"]) for run in runs] == [("r", 1), ("w", 1)]


@pytest.mark.parametrize("form, pattern", [("normal", "seq-write"), ("json", "write")])
def test_fio_jobs_reported_as_one(read, tmp_path, form, pattern):
    text = fio(tmp_path, f"--output-format={form}", "--group_reporting", *WRITER, *READER)
    assert shapes(read.runs(text)) == [("rand-read", 4096), (pattern, 2**20)]


@pytest.mark.parametrize("form", ["normal", "json"])
def test_unlike_fio_readers_have_no_one_pattern(read, tmp_path, form):
    text = fio(tmp_path, f"--output-format={form}", "--name=s", "--rw=read", "--bs=1M", *READER)
    assert shapes(read.runs(text)) == [("read", None)]


def test_requests_left_over_from_a_ramp_do_not_put_the_block_in_doubt(read, tmp_path):
    document = json.loads(fio(tmp_path, "--output-format=json", "--iodepth=64", *WRITER))
    document["jobs"][0]["write"]["io_bytes"] += 60 * 2**20
    assert shapes(read.runs(json.dumps(document))) == [("seq-write", 2**20)]


@pytest.mark.parametrize("option, block", [("--unit_base=1", 65536), ("--kb_base=1000", 65536),
                                           ("--kb_base=1000", 10**6), ("--kb_base=1000", 2**20)])
def test_fio_in_other_units(read, tmp_path, option, block):
    run = read.one(fio(tmp_path, "--name=a", f"--bs={block}", "--number_ios=32", option))
    assert (run["block_bytes"], run["bytes"]) == (block, 32 * block)


def fio_report(at_ms, runtime_ms):
    read = {"io_bytes": runtime_ms * 10**5, "io_kbytes": 1, "runtime": runtime_ms}
    job = {"jobname": "a", "eta": 0, "elapsed": runtime_ms // 1000 + 1, "read": read}
    return json.dumps({"fio version": "fio-3.33", "timestamp": at_ms // 1000,
                       "timestamp_ms": at_ms, "jobs": [job]}) + "\n"


@pytest.mark.parametrize("later, seconds", [((3137, 3000), [3]), ((6300, 3000), [2.892, 3]),
                                            ((3400, 2893), [2.892, 2.893])])
def test_only_a_later_report_of_the_same_fio_run_replaces_it(read, later, seconds):
    runs = read.runs(fio_report(3010, 2892) + fio_report(*later))
    assert [run["seconds"] for run in runs] == approx(seconds)


def test_iperf3_paced_by_the_kernel_is_no_ceiling(read):
    line = "[  5]   0.00-10.00  sec  119 MBytes  99.8 Mbits/sec     receiver\n"
    assert findings(read(f"$ iperf3 -c b --fq-rate 100M\n{line}")) == ["not-a-ceiling"]
    assert findings(read(f"$ iperf3 -c b --fq-rate 1G\n{line}")) == []
    document = json.loads(fixture("iperf3/forward.json"))
    document["start"]["test_start"]["fqrate"] = document["end"]["sum_received"]["bits_per_second"]
    assert "not-a-ceiling" in findings(read(json.dumps(document)))
