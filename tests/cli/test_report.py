"""`ioceil report` in each format, and what holds for every format."""

import csv
import io
import json
import os
import re
import subprocess
from html.parser import HTMLParser

import pytest
import rigs
from harness import BUILD
from harness.results import filled, latencies, measurement, result, save
from harness.runner import SCHEMA

FORMATS = ["text", "html", "markdown", "csv", "prometheus", "json"]
COMMANDS = ["survey", "topo", "disk", "net", "ingest", "watch", "explain", "check", "contention",
            "import", "compare", "plans", "cluster"]
AWKWARD = '=1+1|<img src=x onerror=y>"\'&amp; [a](http://b) *c* `d` \\\x1b[31m\n\u202e</script>'
AWKWARD_SHOWN = ('=1+1|<img src=x onerror=y>"\'&amp; [a](http://b) *c* `d` \\'
                 r"\x1b[31m\x0a\xe2\x80\xae</script>")


class Markup(HTMLParser):
    """The tags and the text of a page."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def everything(command, text, number=3.0):
    document = filled(json.loads(SCHEMA.read_text()), lambda name: text, number)
    # A plan or a cluster takes the place of the command's own view.
    return {**document, **{part: None for part in ("plans", "cluster") if part != command},
            "command": command}


@pytest.fixture
def report(ioceil, tmp_path):
    def run(format_name, *documents, options=()):
        paths = [save(tmp_path / f"{i}.json", document) for i, document in enumerate(documents)]
        return ioceil("report", *paths, "--format", format_name, *options, status=0).stdout
    return run


@pytest.fixture(scope="module")
def awkward():
    """A result of each command in which every text is awkward."""
    return [everything(command, AWKWARD) for command in COMMANDS]


@pytest.mark.parametrize("arguments", [["topo"], ["watch", "--", "sleep", "0.1"]])
def test_text_is_what_the_command_printed(ioceil, tmp_path, arguments):
    saved = tmp_path / "saved.json"
    original = ioceil(arguments[0], "-o", saved, *arguments[1:], status=0)
    assert ioceil("report", saved, status=0).stdout == original.stdout


def test_html_on_any_command_is_the_report_of_its_result(ioceil, tmp_path):
    ioceil("topo", "-o", tmp_path / "t.json", "--html", tmp_path / "t.html", status=0)
    again = ioceil("report", tmp_path / "t.json", "--format", "html", status=0)
    assert again.stdout == (tmp_path / "t.html").read_text()


def test_csv_has_a_row_for_each_measurement_of_each_file(report):
    first = result(measurement(cpus=[0, 1, 2], **latencies((1000, 10))),
                   measurement("rand-read", scope="step", margin=None))
    rows = list(csv.DictReader(io.StringIO(report("csv", first, result(measurement(rate=5))))))
    assert [(row["result"], row["test"], row["bytes_per_second"]) for row in rows] == [
        ("1", "seq-write", "100000000"), ("1", "rand-read", "100000000"), ("2", "seq-write", "5")]
    assert (rows[0]["cpus"], rows[0]["latency_ns_p99"], rows[1]["margin"]) == ("0-2", "1000", "")
    assert all(None not in row and None not in row.values() for row in rows)


def test_prometheus_series_are_in_base_units_and_do_not_follow_a_search(report):
    searched = measurement(searched=["depth"], **latencies((2_000_000, 10)))
    metrics = report("prometheus", result(searched, measurement(scope="step")), result(searched))
    labels = ('resource="disk",scope="total",target="/mnt",test="seq-write",direction="write",'
              'block_bytes="1048576",workers="1"')
    assert [line for line in metrics.splitlines() if line.startswith("ioceil_bytes")] == [
        f"ioceil_bytes_per_second{{{labels}}} 100000000",
        f'ioceil_bytes_per_second{{{labels},run="2"}} 100000000']
    assert f'ioceil_latency_seconds{{{labels},statistic="p99"}} 0.002\n' in metrics
    assert 'ioceil_start_time_seconds{command="disk"} 1740837720\n' in metrics


def test_promtool_accepts_awkward_labels_and_no_series_repeats(report, awkward):
    rigs.need("promtool")
    metrics = report("prometheus", *awkward)
    checked = subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True,
                             capture_output=True)
    assert checked.returncode == 0, checked.stderr
    series = [line.rpartition(" ")[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series)) > 100
    assert f"target={json.dumps(AWKWARD_SHOWN)}" in metrics


@pytest.mark.parametrize("format_name", FORMATS[:-1])
def test_no_format_passes_control_characters(report, awkward, format_name):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f\u202e]", report(format_name, *awkward))


def test_text_stays_text_in_html(report, awkward):
    page = Markup(report("html", *awkward))
    assert "img" not in page.tags and page.tags.count("script") == 1
    assert AWKWARD_SHOWN in page.texts


def test_text_stays_text_in_markdown(report, awkward):
    rigs.need("cmark-gfm")
    rendered = subprocess.run(
        ["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"],
        input=report("markdown", *awkward), text=True, capture_output=True, check=True).stdout
    page = Markup(rendered)
    assert not {"img", "a", "script", "del", "blockquote"} & set(page.tags)
    assert f"<td>{AWKWARD_SHOWN}</td>" in "".join(
        f"<td>{text}</td>" for text in page.texts) and "table" in page.tags


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", AWKWARD])
def test_csv_has_no_formulas(report, text):
    [row] = csv.DictReader(io.StringIO(report("csv", result(measurement(target=text)))))
    assert row["target"] == "'" + (AWKWARD_SHOWN if text == AWKWARD else text)


@pytest.mark.parametrize("format_name", ["text", "html", "markdown", "csv"])
def test_bytes_that_are_not_utf8_are_shown(ioceil, tmp_path, format_name):
    name = os.fsdecode(b"runs\xff.csv")
    (tmp_path / name).write_text("name,objects,object size,seconds\nA,100,1 MB,10\n")
    shown = ioceil("report", name, "--format", format_name, cwd=tmp_path, status=0).stdout
    assert re.search(r"runs\\+xff\.csv", shown) and shown.encode()


@pytest.mark.parametrize("number", [0, -1, 1e-300, 1e300])
def test_extreme_figures_are_drawn_without_nonsense(report, number):
    documents = [everything(command, "m1", number) for command in COMMANDS]
    assert not re.search(r'="-?(nan|inf)', report("html", *documents))


def test_html_starts_with_the_answer_in_words(report):
    document = result(measurement(limit="disk"), measurement("rand-read", rate=4096e3, limit="cpu"),
                      findings=[{"severity": "warning", "message": "Mind this."}])
    texts = [text for text in Markup(report("html", document)).texts if text.strip()]
    at = texts.index("/mnt writes 100 MB/s and reads 1.00k IOPS at random. Limits: disk, cpu.")
    assert at < texts.index("Mind this.") < texts.index("Ceilings")


def test_several_files_become_one_report(ioceil, report, tmp_path):
    documents = result(measurement(target="/a")), result(measurement(target="/b", rate=7e6))
    page = Markup(report("html", *documents))
    assert page.tags.count("html") == 1 and page.tags.count("article") == 2
    assert {"#1, /a, seq-write", "#2, /b, seq-write"} <= set(page.texts)
    merged = ioceil.json("report", tmp_path)
    assert "merged" in merged.finding_ids
    assert [(m["id"], m["target"]) for m in merged.measurements()] == [("m1", "/a"), ("m2", "/b")]


def test_save_takes_its_format_from_the_extension(ioceil, tmp_path):
    source = json.dumps(result(measurement()))
    assert ioceil("report", "-", "--save", tmp_path / "m.prom", stdin=source, status=0).stdout == ""
    assert (tmp_path / "m.prom").read_text().startswith("# HELP")


def test_a_failure_in_a_file_is_not_a_failure_of_the_report(report):
    failed = result(complete=False, findings=[{"id": "stalled", "severity": "failure",
                                               "message": "The disk stalled."}])
    assert "**Failure:** The disk stalled." in report("markdown", failed)


@pytest.mark.parametrize("arguments, message", [
    ([], "needs a file"),
    (["newer.json"], "newer ioceil"),
    (["missing.json"], "missing.json"),
    (["a.json", "--format", "htm"], "html"),
    (["a.json", "--format", "html", "-o", "a.html"], "Use --save a.html"),
    (["a.json", "--format", "csv", "--json"], "both want standard output"),
    (["a.json", "--save", "a.json"], "would overwrite"),
    (["a.json", "--save", "nowhere/a.html"], "nowhere"),
])
def test_bad_requests_are_refused(ioceil, tmp_path, arguments, message):
    save(tmp_path / "a.json", result(measurement()))
    save(tmp_path / "newer.json", {"format": 2, "measurements": "of another shape"})
    run = ioceil("report", *arguments, cwd=tmp_path, status=2)
    assert message in run.stderr and run.stdout == ""


def test_the_schema_is_current():
    printed = subprocess.run([BUILD / "print_schema"], capture_output=True, check=True)
    assert json.loads(printed.stdout) == json.loads(SCHEMA.read_text()), "run `make schema`"


@pytest.mark.parametrize("name, start", [("r.CSV", "result,"), ("r.htm", "<!"), ("r.pdf", None)])
def test_the_extension_chooses_or_is_refused(ioceil, tmp_path, name, start):
    saved = save(tmp_path / "a.json", result(measurement()))
    run = ioceil("report", saved, "--save", tmp_path / name, status=0 if start else 2)
    assert (tmp_path / name).read_text().startswith(start) if start else "--format" in run.stderr


def test_a_merged_result_says_that_it_is_one(ioceil, tmp_path):
    files = [save(tmp_path / name, result(measurement())) for name in ("a.json", "b.json")]
    ioceil("report", *files, "--save", tmp_path / "both.json", status=0)
    assert "2 results" in ioceil("report", tmp_path / "both.json", status=0).stdout
