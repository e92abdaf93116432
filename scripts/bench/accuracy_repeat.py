"""Whether error bars and `compare` hold over unchanged surveys of this machine's own disk."""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rigs.core import PROJECT

from .table import Table, si
from .tools import BINARY, Document, ioceil, progress, setting

METHOD = """\
{count} default surveys of a directory on the machine's own disk, one after another. A bar holds if it
includes the median of the {count}; the width is the median bar's, to either side. The bars held
{held:.0%} of the time, at a median width of ±{width:.1%}. `compare` found a regression in {flagged} of
the {pairs} ordered pairs, one file on a side. The longest survey took {longest:.0f} s."""


def figures_of(surveys: list[Document]) -> dict[str, list[Document]]:
    figures = defaultdict(list)
    for survey in surveys:
        for entry in survey["measurements"]:
            if entry["scope"] in ("total", "core"):
                core = f", core {entry['cpus'][0]:.0f}" if entry["scope"] == "core" else ""
                figures[entry["test"] + core].append(entry)
    return figures


def flags(old: Path, new: Path) -> bool:
    return subprocess.run([BINARY, "compare", old, new], capture_output=True, check=False).returncode == 1


def run() -> Iterator[Table]:
    count = int(setting("SURVEYS", 5))
    with tempfile.TemporaryDirectory(dir=os.environ.get("DIR", PROJECT / "build")) as directory:
        files = [Path(directory) / f"{number}.json" for number in range(count)]
        for file in files:
            progress(f"  survey {file.stem} took {ioceil('survey', directory, '-o', file, timeout=180)['seconds']:.0f} s")
        surveys = [json.loads(file.read_text()) for file in files]
        flagged = sum(flags(*pair) for pair in itertools.permutations(files, 2))

    table = Table("Unchanged surveys of a real disk", ["Figure", "Median", "Range", "Width", "Bars that hold"])
    holds, margins = [], []
    for name, entries in figures_of(surveys).items():
        rates = [entry["bytes_per_second"] for entry in entries]
        own_margins = [entry["margin"] for entry in entries]
        median = statistics.median(rates)
        own_holds = [abs(rate - median) <= rate * margin for rate, margin in zip(rates, own_margins)]
        table.add(name, si(median, "B/s"), f"{min(rates) / median - 1:+.0%} to {max(rates) / median - 1:+.0%}",
                  f"±{statistics.median(own_margins):.1%}", f"{sum(own_holds)} of {len(own_holds)}",
                  rates=rates, margins=own_margins, rounds=[entry.get("rounds") for entry in entries])
        holds += own_holds
        margins += own_margins
    table.method = METHOD.format(count=count, held=statistics.mean(holds), width=statistics.median(margins),
                                 flagged=flagged, pairs=count * (count - 1),
                                 longest=max(survey["seconds"] for survey in surveys))
    yield table
