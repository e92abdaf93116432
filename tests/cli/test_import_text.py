"""`ioceil import` on what people write and paste: tables, notes, mail and damaged files."""

import csv
import gzip
import io
import json

import pytest
from pytest import approx

from harness.importing import fixture, rates

INGEST = 100 * 52428800 / 389.034
TOOLS = ["dd/gnu-de.txt", "iperf2/parallel.txt", "notes/wiki.txt", "fio/two-groups.json",
         "iperf3/reverse.txt", "table/cache.csv", "time/dd-and-sync.txt", "fio/randrw.txt",
         "iperf2/client.csv", "dstat/dool.csv", "iperf3/forward.json", "benchtool/generation-c.txt"]


def rewrite(text, delimiter=",", cell=lambda value: value, reverse=False, **options):
    rows = [[cell(value) for value in row[::-1 if reverse else 1]]
            for row in csv.reader(io.StringIO(text))]
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, **options).writerows(rows)
    return output.getvalue()


def grouped(thousands, mark):
    def spell(value):
        if not value.replace(".", "").isdigit():
            return value
        number = f"{float(value) if '.' in value else int(value):,}"
        return number.translate({ord(","): thousands, ord("."): mark})
    return spell


def as_markdown(text):
    rows = ["| " + " | ".join(row) + " |\n" for row in csv.reader(io.StringIO(text))]
    return rows[0] + "|---|--:|\n" + "".join(rows[1:])


SAVED_AS = {
    "semicolons and decimal commas": lambda text: rewrite(text, ";", grouped(".", ",")),
    "thousands commas": lambda text: rewrite(text, ",", grouped(",", ".")),
    "tabs and no-break spaces": lambda text: rewrite(text, "\t", grouped("\u00a0", ",")),
    "apostrophes": lambda text: rewrite(text, ";", grouped("'", ".")),
    "all quoted and reversed": lambda text: rewrite(text, reverse=True, quoting=csv.QUOTE_ALL),
    "UTF-16": lambda text: rewrite(text, "\t").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "mark and CR": lambda text: "\ufeff" + text.replace("\n", "\r"),
    "title and gaps": lambda text: "Runs, March\n\n" + text.replace("\n", ",\n,,,\n\n"),
    "header in words": lambda text: text.split("\n")[0].replace("_", " ").upper() + "\n"
    + text.split("\n", 1)[1],
    "Markdown in prose": lambda text: f"Our runs, so far:\n\n{as_markdown(text)}\nThanks, all.\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", ["table/ingests.csv", "table/cache.csv"])
def test_a_table_reads_the_same_however_it_is_saved(read, name, way):
    assert read.figures(SAVED_AS[way](fixture(name))) == read.figures(fixture(name))


def test_every_column_of_a_table(read):
    one, seven = read.runs(fixture("table/ingests.csv"))
    assert one["bytes_per_second"] == approx(INGEST)
    assert (seven["name"], seven["objects"], seven["nodes"], seven["threads"]) == ("D", 100, 7, 7)
    assert (seven["source"]["line"], seven["source"]["note"]) == (3, "seven nodes, indexed")
    idle, busy = read.runs(fixture("table/cache.csv"))
    assert "cpu_share" not in idle
    assert (busy["bytes_per_second"], busy["peak_ops_per_second"]) == (59000 * 2048, 64000)
    assert (busy["latency_ns"], busy["clients"], busy["cpu_share"]) == ({"mean": 6e5}, 150, 0.65)


def test_a_spreadsheet_with_a_row_of_units_and_a_failure(read):
    runs = read.runs(fixture("table/spreadsheet.csv"), status=3)
    assert [run["name"] for run in runs] == ["first\ntry", "second", "third"]
    assert rates(runs) == [approx(1e7), approx(1e7), None]


@pytest.mark.parametrize("header, row, expected", [
    ("Test,Files,File size (MiB),Elapsed [s]", "a,4,2,8", {"bytes_per_second": 2**20}),
    ("run,num_objects,object_size_kb,time_min", "a,60,5,1", {"bytes_per_second": 5000}),
    ("label,totalBytes,seconds,# of threads", "a,1e6,2,3", {"bytes": 1e6, "threads": 3}),
    ("name,size,duration", "a,6 GB,1 min 40 s", {"bytes_per_second": 6e7}),
    ("name,bytes,duration,objects", "a,6GB,0:01:40,3", {"object_bytes": 2e9, "seconds": 100}),
    ("name,MB/s,replication factor", "a,12.5,3", {"bytes_per_second": 12.5e6, "replicas": 3}),
    ("name,throughput_mbps", "a,80", {"bytes_per_second": 1e7}),
    ("name,rate_mib_s", "a,2", {"bytes_per_second": 2**21}),
    ("name,bytes_per_second", "a,77", {"bytes_per_second": 77}),
    ("name,Bandwidth", "a,8 Gbit/s", {"bytes_per_second": 1e9}),
    ("name,throughput,size", "a,2k ops/s,1kB", {"bytes_per_second": 2e6}),
    ("name,Requests/sec,Avg latency (µs)", "a,28.6k,5", {"latency_ns": {"mean": 5000}}),
    ("name,IOPS,p99 (ms),CPU", "a,9,2,45%", {"latency_ns": {"p99": 2e6}, "cpu_share": 0.45}),
    ("name,rps,cpu_share,Servers", "a,9,0.5,2", {"cpu_share": 0.5, "nodes": 2}),
    ("name   objects   size   duration", "a b    10        1 MB   2 s", {"name": "a b"}),
    ("||name||MB/s||", "|*a*|3|", {"name": "a", "bytes_per_second": 3e6}),
])
def test_synonyms_and_units(read, header, row, expected):
    run = read.one(f"{header}\n{row}\n")
    assert {key: run.get(key) for key in expected} == expected


@pytest.mark.parametrize("text, words", [
    ("name;bytes;seconds\na;10;1,500", ["line 2", "1500", "1.5"]),
    ("name;bytes;seconds\n\na;10;1.500", ["line 3", "1500", "1.5"]),
    ("name,rate\na,80 mb/s", ["line 2", "80.0 MB/s", "80.0 Mbit/s"]),
    ("name,throughput\na,80", ["line 2", "80.0 MB/s", "80/s"]),
    ("name,ops/s,latency\na,9,2", ["line 2", "2 ms", "2 s"]),
    ("name,ops/s,cpu\na,9,0.5", ["line 2", "50%", "0.5%"]),
    ("name,bytes,seconds\na,10,1,5", ["line 2", "4 cells"]),
    ("name,bytes,seconds\na,10,2\nb,-10,2", ["line 3", "'-10'", "not a size"]),
    ('name,bytes,seconds\n"a,10,2\nb,1,2', ["line 2", "quotation mark"]),
    ("name,objects,size,threads\na,1,1,1", ["line 1", "duration"]),
])
def test_a_doubtful_value_is_refused_with_its_line(read, text, words):
    message = read.refusal(text)
    assert [word for word in words if word not in message] == []


def test_other_numbers_settle_a_doubtful_one(read):
    assert read.runs("name;bytes;seconds\na;3;1,500\nb;1;2,5")[0]["seconds"] == 1.5
    assert read.one("name;bytes;seconds\na;3.000.000;1.500")["seconds"] == 1500
    written = read.one("name,bytes,seconds,rate\na,10MB,1,80 mb/s")["source"]
    assert written["printed_bytes_per_second"] == 1e7


def test_a_written_rate_gives_way_to_bytes_and_time(read):
    run = read("name,bytes,seconds,MB/s\na,10MB,2,50\nTotal,10MB,2,50")
    assert rates(run.json["measurements"]) == [5e6]
    assert run.finding_ids == {"rate-mismatch", "skipped-run"}


def test_names_stay_as_they_were_written(read):
    names = ["Zoë", "=1+1", "<b>dd if=a of=b</b>", "007", "> 5 nodes", "a;b", "#1"]
    text = "name,MB/s\n" + "".join(f"{name},1\n" for name in names)
    for encoding in ("utf-8", "cp1252"):
        assert [run["name"] for run in read.runs(text.encode(encoding))] == names


def test_notes_under_headings(read):
    run = read(fixture("notes/wiki.txt"))
    one, seven = run.json["measurements"]
    assert (one["name"], one["bytes_per_second"]) == ("Fedora 3", approx(INGEST))
    assert (one["source"]["line"], one["source"]["printed"]) == (5, "13.16 mb/s")
    assert (seven["name"], seven["threads"], seven["seconds"]) == ("Seven nodes", 7, 676)
    assert "line 16: skipped 'Eleven nodes'" in run.finding("skipped-run")["message"]


def test_notes_whose_headings_lost_their_markup(read):
    note = "Size: 100 * 52428800 bytes\nDuration: 389034 ms\nThroughput: 13.16 mb/s\n"
    runs = read.runs(f"Results\nTest A\nIt went well.\n{note}\nTest B\n{note}")
    assert [(run["name"], run["objects"]) for run in runs] == [("Test A", 100), ("Test B", 100)]


PASTED_AS = {
    "plain": lambda line: line,
    "mail": lambda line: f"> > {line}\r",
    "indented": lambda line: f"\u00a0   {line}  ",
    "script": lambda line: f"\033[0;32m{line}\033[0m^M",
    "ci": lambda line: f"2024-03-01T10:00:01.1234567Z {line}",
    "bracketed": lambda line: f"[2024/03/01 10:00:01,250 +0100] {line}",
    "journal": lambda line: f"Mar  1 10:00:01 web-1 bench.sh[812]: {line}",
    "clock": lambda line: f"10:00:01  {line}",
}


@pytest.mark.parametrize("way", PASTED_AS)
def test_a_page_yields_every_run_in_order_with_its_line(ioceil, read, way):
    parts = [f"Next, we tried this on 2 machines:\n\n```\n{fixture(name)}```\n\n" for name in TOOLS]
    alone = ioceil.json("import", *(read.save(part, f"{i}") for i, part in enumerate(parts)))
    expected = []
    for run in alone.json["measurements"]:
        before = "".join(parts[:int(run["source"]["file"].rsplit("/", 1)[1])]).count("\n")
        expected.append((run["source"]["line"] + before, run["bytes_per_second"]))
    page = "\n".join(map(PASTED_AS[way], "".join(parts).split("\n")))
    assert len(expected) == 20
    assert [(run["source"]["line"], run["bytes_per_second"]) for run in read.runs(page)] == expected


@pytest.mark.parametrize("gap", [",", "\t", "   "])
def test_a_time_in_the_first_column_is_no_log_stamp(read, gap):
    rows = [("duration", "bytes"), ("00:01:40", "5000")]
    assert read.one("".join(f"{gap.join(row)}\n" for row in rows))["bytes_per_second"] == 50


def test_a_table_about_something_else_does_not_spoil_a_page(read):
    run = read("| Model | Size | Speed |\n| X1 | 4 TB | 7200 rpm |\n\n" + fixture("dd/gnu-de.txt"))
    assert len(run.json["measurements"]) == 2
    assert run.finding_ids == {"skipped-run"}


def test_dd_output_written_as_comments_keeps_its_command(read):
    command, *output = fixture("dd/gnu-en.txt").splitlines(keepends=True)[:4]
    commented = command + "".join(f"# {line}" for line in output)
    assert read.figures(commented) == read.figures(command + "".join(output))
    assert "skipped-run" not in read(commented).finding_ids


def test_a_saved_result_reads_back(ioceil, read):
    first = read(fixture("iperf3/forward.json") + fixture("dd/gnu-en.txt")).json
    for content in (json.dumps(first).encode("utf-16"), f"See:\n```\n{json.dumps(first)}\n```"):
        again = read(content).json
        assert (again["measurements"], again["findings"]) == (first["measurements"],
                                                              first["findings"])
    assert "newer ioceil" in read.refusal(json.dumps({**first, "format": 99}))


def test_standard_input_and_the_text_view(ioceil):
    run = ioceil("import", "-", stdin=fixture("table/ingests.csv") + fixture("dd/gnu-en.txt"),
                 status=0)
    assert "13.5 MB/s" in run.stdout and "cached?" in run.stdout
    assert max(map(len, run.stdout.splitlines())) <= 100


def test_the_input_is_never_overwritten(ioceil, read):
    path = read.save(fixture("dd/gnu-de.txt"))
    assert "overwrite" in ioceil("import", path, "-o", path, status=2).stderr
    ioceil("import", "-o", path, prefix=["sh", "-c", 'exec "$@" < "$0"', path], status=2)
    assert path.read_text() == fixture("dd/gnu-de.txt")


@pytest.mark.parametrize("content, words", [
    ("Dear all,\nSize: 4096\nit was slow.\n", "dd, time, iperf, iperf3, fio"),
    ('{"some": "thing"}', "Looked for"),
    ("We copy 5 files in 2 seconds at 1 MB/s.\nUse 4k/50:1k/:32k/ or 1m,5k for 1MiB/s.", "1, 2"),
    ("\n", "empty"),
    (fixture("fio/two-groups.json")[:3000], "cut short"),
    (gzip.compress(b"text"), "zcat"),
    (b"PK\3\4\x14\0", "as CSV"),
    (bytes(range(256)), "not text"),
    ('{"a":' * 100_000, "nested more than 64"),
], ids=range(9))
def test_unknown_input_says_why(read, content, words):
    assert words in read.refusal(content)


def test_a_huge_file_is_refused_unread(ioceil, read):
    path = read.save("")
    with path.open("wb") as file:
        file.truncate(257 * 2**20)
    assert "256 MiB" in ioceil("import", path, status=2).stderr


@pytest.mark.long
def test_too_many_runs_are_refused(read):
    assert "250000" in read.refusal("name,MB/s\n" + "a,1\n" * 250_001)


@pytest.mark.parametrize("note", [
    "Size: 50MiB x 100\nDuration: 6:29.034",
    "Size: 100 × 50 MiB\nDuration: 389.034 s",
    "Number of files: 100\nJava: 1.7\nFile size: 52,428,800 bytes\nElapsed time: 389,034 ms.",
])
def test_notes_in_other_words(read, note):
    run = read.one(f"Test A: one node\n{note}\n")
    assert (run["name"], run["bytes_per_second"]) == ("Test A: one node", approx(INGEST))


def test_a_count_that_was_not_understood_is_pointed_out(read):
    assert read.one("name,n_objects,size,seconds\na,4,1MB,2")["bytes_per_second"] == 2e6
    run = read("name,widgets,size,seconds\na,4,1MB,2")
    assert "'widgets'" in run.finding("ambiguous-value")["message"]


def test_a_byte_order_mark_behind_mail_quoting_is_dropped(read):
    assert read.one("> \ufeffreal 0m4.0s\n", "--bytes", "1GB")["bytes_per_second"] == 250e6
