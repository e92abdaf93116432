"""HTML reports in Chromium."""

import json

import pytest
from harness.browser import DESKTOP, PHONE, chromium
from harness.results import filled, latencies, measurement, result, save
from harness.runner import SCHEMA

QUICK = ["--time", "0.2s"]
RUNS = {
    "watch": ["--", "sh", "-c", "head -c 20M /dev/zero | cksum"],
    "explain": ["--app-rate", "6MB/s", "--disk", "119MB/s", "--net", "80Mbit/s"],
    "compare": ["runs.csv", "runs.csv"],
}
LONG_RUNS = {
    "topo": [],
    "import": ["runs.csv"],
    "disk": [".", "--size", "8M", "--per-core", "--test", "rand-read", *QUICK],
    "net": QUICK,
    "ingest": [".", "--objects", "50", "--object-size", "64k", "--stage", "sha256"],
    "check": [".", *QUICK],
    "contention": [".", "--time", "2s"],
    "survey": [".", *QUICK],
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page_of(ioceil, tmp_path):
    def draw(document):
        page = tmp_path / "page.html"
        ioceil("report", save(tmp_path / "result.json", document), "--save", page, status=0)
        return page
    return draw


def check_page(browser, page):
    for width, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
        browser.open(page, width, scheme)
        assert browser.errors() == []
        assert browser.requests() == [page.as_uri()]
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert browser.evaluate("document.querySelector('header + .summary .answer').textContent")


@pytest.mark.parametrize("command", [
    *RUNS, *(pytest.param(command, marks=pytest.mark.long) for command in LONG_RUNS)])
def test_each_commands_report_opens_offline_and_fits(ioceil, browser, tmp_path, command):
    (tmp_path / "runs.csv").write_text("name,objects,object size,seconds\nA,100,1 MB,10\n")
    page = tmp_path / "page.html"
    run = ioceil(command, "--html", page, *{**RUNS, **LONG_RUNS}[command], cwd=tmp_path)
    assert page.exists(), run
    check_page(browser, page)


def test_a_result_with_every_kind_of_chart_opens_offline_and_fits(browser, page_of):
    long_name = "<b>" + "unbroken" * 12
    document = filled(json.loads(SCHEMA.read_text()), lambda name: long_name + name)
    check_page(browser, page_of({**document, "command": "disk", "plans": None, "cluster": None}))


def test_bars_and_points_are_to_scale_and_answer_to_hovering(browser, page_of):
    sweep = [measurement("rand-read", rate=4096 * iops, depth=depth, **latencies((1000, 100)))
             for depth, iops in ((1, 1000), (4, 3000))]
    browser.open(page_of(result(*sweep)))
    short, long = browser.evaluate(
        "[...document.querySelectorAll('.bar')].map(bar => bar.getBoundingClientRect().width)")
    assert long / short == pytest.approx(3, rel=0.01)
    assert "depth 1\n1.00k IOPS" in browser.hover(".bar")
    assert browser.hover(".point g").endswith("in flight: 1\nThroughput: 1.00k IOPS")
    assert browser.hover("h1") is None


def test_a_burst_is_marked_where_it_was(browser, page_of):
    burst = measurement(rate=10e6, step_down={"at_seconds": 2, "before_bytes_per_second": 50e6},
                        series={"interval_seconds": 1, "bytes_per_second": [50e6] * 2 + [10e6] * 6})
    browser.open(page_of(result(burst)))
    assert browser.evaluate("document.querySelector('.plot .band').width.baseVal.valueAsString") \
        == "25%"
    assert browser.hover(".strip") == "0 s to 1 s\nThroughput: 50.0 MB/s\nBurst: 50.0 MB/s"


def test_a_slow_core_and_a_slow_link_are_paler(browser, page_of):
    cores = [measurement(scope="core", cpus=[cpu], rate=rate)
             for cpu, rate in enumerate((9e6, 3e6))]
    pairs = [measurement("stream", resource="net", scope="host", host=host, peer=peer, rate=rate,
                         target=None) for host, peer, rate in (("a", "b", 9e6), ("b", "a", 1e6))]
    browser.open(page_of(result(*cores, *pairs)))
    assert browser.hover(".heat .h3") == "core 1: /mnt, seq-write\n3.00 MB/s"
    assert browser.hover(".heat .h1") == "b to a\n8.00 Mbit/s"


def test_the_colours_follow_the_readers_scheme(browser, page_of):
    def background(scheme):
        browser.open(page_of(result(measurement())), scheme=scheme)
        colour = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert background("dark") < 50 < 200 < background("light")
