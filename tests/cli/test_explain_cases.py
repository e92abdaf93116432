"""The four field cases of docs/explain.md, as published and with every figure scaled."""

import csv
import re

import pytest
from harness import PROJECT
from harness.results import words

EXAMPLES = PROJECT / "docs/examples"
# How many times faster every rate is, and how many times larger every object.
scaled = pytest.mark.parametrize("speed, size", [(1, 1), (10, 1), (0.1, 0.5), (37, 8)])


def rewrite(name, directory, **factors):
    """A copy of an example table with some columns multiplied."""
    rows = list(csv.DictReader((EXAMPLES / name).open()))
    for row in rows:
        for column, factor in factors.items():
            number, unit = re.fullmatch(r"([\d.]+)(.*)", row[column]).groups()
            row[column] = f"{float(number) * factor:.9g}{unit}"
    with (directory / name).open("w") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    return directory / name


def by_name(run):
    return {verdict["subject"]: verdict for verdict in run.json["verdicts"]}


def evidence(verdict):
    return " ".join([verdict["summary"], *verdict.get("evidence", [])])


def shares(verdict):
    return {bound["name"]: round(bound["share"], 2) for bound in verdict["gap"]["bounds"]}


@scaled
def test_aws(ioceil, tmp_path, speed, size):
    dd = tmp_path / "dd.txt"
    dd.write_text(re.sub(r"([\d.]+) s, ([\d.]+) MB/s",
                         lambda m: f"{float(m[1]) / speed:.6g} s, {float(m[2]) * speed:.1f} MB/s",
                         (EXAMPLES / "aws-dd.txt").read_text()))
    runs = rewrite("aws-runs.csv", tmp_path, size=size, seconds=size / speed)
    arguments = ["explain", dd, runs, "--net", f"{28.3 * speed:g}MB/s"]

    run = ioceil.json(*arguments)
    assert run.verdict["cause"] == "unknown"
    assert run.verdict["gap"]["bytes_per_second"] == pytest.approx(5.945e6 * speed, rel=1e-3)
    assert run.verdict["share"] == pytest.approx(0.21, abs=0.005)
    assert shares(run.verdict) == {"network": 0.21, "disk /mnt": 0.05, "disk /": 0.75}
    assert "matters where the data lives" in evidence(run.verdict)
    assert "Watch the application" in " ".join(run.verdict["advice"])
    assert "/mnt writes 15.0 times faster than /" in run.finding("faster-mount")["message"]
    assert "cached-figure" in run.finding_ids

    on_mnt = ioceil.json(*arguments, "--data", "/mnt/fedora").verdict
    assert (on_mnt["cause"], shares(on_mnt)) == ("unknown", {"network": 0.21, "disk /mnt": 0.05})
    on_root = ioceil.json(*arguments, "--data", "/var/lib/fedora").verdict
    assert (on_root["cause"], on_root["confidence"]) == ("disk", "likely")


@scaled
def test_karlsruhe(ioceil, tmp_path, speed, size):
    runs = rewrite("karlsruhe-runs.csv", tmp_path, size=size, seconds=size / speed)
    run = ioceil.json("explain", runs, "--disk", f"{26.6 * speed:g}MB/s",
                      "--net", f"{10 * speed:g}MB/s")
    verdicts = by_name(run)
    above = {f["subject"] for f in run.json["findings"] if f["id"] == "above-ceiling"}
    assert above == {"A", "C"}
    assert [verdicts[name]["cause"] for name in "ABC"] == ["unknown"] * 3
    assert [shares(verdicts[name])["disk"] for name in "AC"] == [0.51, 0.70]
    assert "8.2 times slower than C" in evidence(verdicts["B"])
    for name, share in zip("DEF", (0.78, 0.78, 0.83)):
        assert (verdicts[name]["cause"], verdicts[name]["confidence"]) == ("network", "likely")
        assert round(verdicts[name]["share"], 2) == share
    assert "differs by only 0.4%" in evidence(verdicts["E"])
    assert "57% more threads gained 7%" in evidence(verdicts["F"])


def test_karlsruhe_link_against_its_nominal_speed(ioceil):
    run = ioceil.json("explain", EXAMPLES / "karlsruhe-runs.csv", "--net", "10MB/s",
                      "--net-per-node", "1Gbit/s")
    assert "8% of its nominal" in run.finding("below-nominal")["message"]


@pytest.mark.parametrize("speed", [1, 10, 0.1, 37])
def test_clouddrive(ioceil, speed):
    verdict = ioceil.json("explain", "--net", f"{4.06 * speed:g}Gbit/s", "--app-cpu", "99%",
                          "--app-rate", f"{7.2 * speed:g}MB/s").verdict
    assert (verdict["cause"], verdict["confidence"]) == ("cpu", "clear")
    assert verdict["share"] == pytest.approx(0.0142, abs=0.0001)
    assert verdict["gap"]["gain"] == pytest.approx(70.5, abs=0.1)
    assert any("--stage gzip,aes" in command for command in verdict["gap"]["commands"])


@scaled
def test_velocity(ioceil, tmp_path, speed, size):
    runs = rewrite("velocity-runs.csv", tmp_path, size=size, ops_per_second=speed / size,
                   latency_ms=size / speed)
    verdicts = by_name(ioceil.json("explain", runs, "--net-per-node", f"{speed:g}Gbit/s"))
    assert {name: verdict["cause"] for name, verdict in verdicts.items()} == {
        "2k-1": "unknown", "2k-2": "unknown", "2k-3": "load-generator",
        "4k-1": "unknown", "4k-2": "unknown", "4k-3": "load-generator",
        "20k-1": "network", "20k-2": "network", "20k-3": "network"}
    assert [round(verdicts[name]["gap"]["in_flight"]) for name in ("2k-3", "4k-3")] == [35, 46]
    assert "from 97% on 2 nodes to 69% on 3" in evidence(verdicts["2k-3"])
    assert "requests are queueing" in evidence(verdicts["2k-1"])
    payload = 1 if speed == 37 else 1448 / 1538  # no Ethernet runs at 37 Gbit/s
    assert verdicts["20k-1"]["ceiling_bytes_per_second"] == pytest.approx(125e6 * speed * payload)


def test_the_guide_shows_what_is_printed(ioceil):
    guide = (PROJECT / "docs/explain.md").read_text()
    shown = re.findall(r"```console\n\$ ioceil (.*?)\n(.*?)```", guide, re.DOTALL)
    assert len(shown) >= 4
    for command, excerpt in shown:
        printed = words(ioceil(*command.split(), cwd=PROJECT, status=0).stdout)
        for part in excerpt.split("...\n"):
            assert words(part).strip() in printed
