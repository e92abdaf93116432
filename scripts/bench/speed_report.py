"""The time and size of the HTML report of very large results."""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rigs.core import step

from .table import Table, si
from .tools import BINARY, Document, ioceil, setting, totals

DAY = 24 * 3600
SAVED_SAMPLES = 600
EPISODE_PERIOD = 600
EPISODE_SECONDS = 150
HOSTS = 64

METHOD = f"""\
The time is that of `ioceil report FILE --save FILE.html`, with reading the JSON: the median of the
rounds. The results are short real runs, stretched with made-up figures. The timeline has three
directories and an episode every {EPISODE_PERIOD // 60} minutes; `contention` saves at most
{SAVED_SAMPLES} samples. The matrix has a full measurement for each ordered pair, and a machine for
each host."""


def day_long(real: Document, samples: int) -> Document:
    noise = random.Random(1)
    ends = [DAY * (i + 1) / samples for i in range(samples)]

    def column(quiet: float, factor: float) -> list[float]:
        return [round(quiet * noise.uniform(0.8, 1.25)
                      * (factor if 0 < end % EPISODE_PERIOD <= EPISODE_SECONDS else 1), 3)
                for end in ends]

    [timeline] = real["timelines"]
    tracks = [{**timeline["tracks"][0], "target": f"/mnt/{name}", "quiet_ns": 2e5,
               "typical_ns": column(2e5, factor), "worst_ns": column(1e6, factor),
               "wait_ns": column(2e5, factor), "queue": column(1, factor),
               "bytes_per_second": column(1e6, factor)}
              for name, factor in (("a", 30), ("b", 1), ("c", 1))]
    episodes = [{"subject": "/mnt/a", "cause": "local-process", "confidence": "clear",
                 "summary": "tar did 97% of the I/O.", "suspects": [{"pid": 812, "command": "tar"}],
                 "episode": {"start_seconds": start, "started_at": timeline["started_at"] + start,
                             "seconds": EPISODE_SECONDS, "probe": "read", "slowdown": 30}}
                for start in range(0, DAY, EPISODE_PERIOD)]
    return {**real, "verdicts": real["verdicts"][:1] + episodes,
            "timelines": [{"started_at": timeline["started_at"], "interval_seconds": 1,
                           "end_seconds": ends, "cpu_busy_share": column(0.2, 3),
                           "tracks": tracks}]}


def host_matrix(real: Document) -> Document:
    noise = random.Random(1)
    names = [f"node{number:02}" for number in range(HOSTS)]
    stream = totals(real)[0]
    pairs = [{**stream, "scope": "host", "stage": "pairs", "host": host, "peer": peer,
              "bytes_per_second": 1.17e9 * noise.uniform(0.9, 1) / (10 if "node17" in
                                                                    (host, peer) else 1)}
             for host in names for peer in names if host != peer]
    return {**real, "measurements": [{**pair, "id": f"m{i}"} for i, pair in enumerate(pairs, 1)],
            "findings": [], "machines": [{**real["machines"][0], "host": name} for name in names],
            "cluster": {"hosts": [{"host": name, "state": "finished"} for name in names]}}


def add_row(table: Table, name: str, document: Document, folder: Path) -> None:
    source, page = folder / "result.json", folder / "result.html"
    source.write_text(json.dumps(document, indent=2))
    rounds = []
    for _ in range(int(setting("ROUNDS", 5))):
        started = time.perf_counter()
        step(BINARY, "report", source, "--save", page)
        rounds.append(time.perf_counter() - started)
    seconds, size = statistics.median(rounds), page.stat().st_size
    table.add(name, si(source.stat().st_size, "B"), f"{seconds:.2f} s", si(size, "B"),
              rounds=rounds, html_bytes=size)


def run() -> Iterator[Table]:
    table = Table("Large reports", ["Result", "JSON", "Time", "HTML"], METHOD)
    with tempfile.TemporaryDirectory(dir=BINARY.parent) as name:
        folder = Path(name)
        contention = ioceil("contention", folder, "--time", "2s")
        add_row(table, "24-hour timeline, as saved", day_long(contention, SAVED_SAMPLES), folder)
        add_row(table, "24-hour timeline, a sample each second", day_long(contention, DAY), folder)
        net = ioceil("net", "--test", "stream", "--streams", 1, "--time", "1s")
        add_row(table, f"{HOSTS}-host matrix", host_matrix(net), folder)
    yield table
