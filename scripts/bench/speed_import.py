"""Time and memory of `ioceil import` on inputs of 1 to 100 MB, to show that both grow in step.

LARGEST_MB is the size of the largest input.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from rigs.core import PROJECT

from .table import Table, si
from .tools import BINARY, setting

FIXTURES = PROJECT / "tests/fixtures/import"
LARGEST = int(setting("LARGEST_MB", 100) * 1e6)
SIZES = (LARGEST // 100, LARGEST // 10, LARGEST)
PROSE = "We then moved the data to the second volume, restarted the service, and waited.\n"

METHOD = """\
Each input is imported and saved with `-o`. Time is CPU time, user and system; memory is the peak
resident size. Growth is the time for each byte of the largest input over that of the one a tenth
its size, so 1 is proportional. The last two inputs are refused."""


def fixture(name: str) -> str:
    return (FIXTURES / name).read_text()


def repeated(head: str, unit: str, tail: str = "") -> Callable[[int], str]:
    return lambda size: head + unit * (size // len(unit)) + tail


def long_iperf3_text(size: int) -> str:
    line = "[  5] {:.2f}-{:.2f}  sec   112 MBytes   941 Mbits/sec    0    379 KBytes\n"
    return "Connecting to host far, port 5201\n" + "".join(
        line.format(second, second + 1) for second in range(size // len(line.format(1e5, 1e5))))


def long_iperf3_json(size: int) -> str:
    document = json.loads(fixture("iperf3/forward.json"))
    interval = json.dumps(document["intervals"][0], indent="\t")
    head, tail = json.dumps({**document, "intervals": "HERE"}).split('"HERE"')
    return repeated(f"{head}[", f"{interval},\n", f"{interval}]{tail}")(size)


def saved_result(size: int) -> str:
    saved = subprocess.run([BINARY, "import", FIXTURES / "fio/randrw.txt", "--json"],
                           capture_output=True, check=True).stdout
    run = json.dumps(json.loads(saved)["measurements"][0], indent=2)
    return repeated('{"format": 1, "complete": true, "measurements": [', f"{run},", f"{run}]}}")(
        size)


def inputs() -> dict[str, tuple[Callable[[int], str], int]]:
    """How to make each input at a size, and the exit status that is expected."""
    dstat = fixture("dstat/dstat.csv")
    return {
        "dd runs in prose": (repeated("", PROSE * 10 + fixture("dd/gnu-de.txt")), 0),
        "fio text, run after run": (repeated("", fixture("fio/randrw.txt")), 0),
        "iperf3 text, one long run": (long_iperf3_text, 0),
        "iperf3 JSON, one long run": (long_iperf3_json, 0),
        "dstat CSV": (repeated(dstat, dstat.splitlines(keepends=True)[-1]), 0),
        "table with long notes": (repeated("name,objects,size,duration_ms,note\n",
                                           f'A,100,50MiB,389034,"{PROSE.strip() * 6}"\n'), 0),
        "saved result": (saved_result, 0),
        "prose without figures": (repeated("", PROSE), 2),
        "JSON nested without end": (repeated("", '{"a":'), 2),
    }


def measure(file: Path, status: int) -> tuple[float, float]:
    """CPU seconds and peak bytes. GNU time forks, so none of this script's memory is counted."""
    run = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", BINARY, "import", file, "--quiet",
                          "-o", file.with_suffix(".json")], capture_output=True, text=True)
    if run.returncode != status:
        raise RuntimeError(f"exit status {run.returncode}, not {status}: {run.stderr}")
    user, system, kib = map(float, run.stderr.splitlines()[-1].split())
    return user + system, kib * 1024


def run() -> Iterator[Table]:
    table = Table("Import", ["Input", *(si(size, "B") for size in SIZES), "Growth"], METHOD)
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "input.txt"
        for name, (make, status) in inputs().items():
            costs = []
            for size in SIZES:
                file.write_text(make(size))
                costs.append(measure(file, status))
            seconds, peaks = zip(*costs)
            growth = f"{seconds[2] / seconds[1] / 10:.2f}" if seconds[1] >= 0.05 else "-"
            table.add(name, *(f"{time:.2f} s, {si(peak, 'B')}" for time, peak in costs), growth,
                      bytes=SIZES, cpu_seconds=seconds, peak_bytes=peaks)
    yield table
