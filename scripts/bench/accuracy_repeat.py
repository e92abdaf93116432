"""Whether error bars and `compare` hold over unchanged surveys of this machine's own disk."""

import itertools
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
{count} default surveys of a directory on the machine's own disk, one after another. A bar holds if
it includes the median of the {count}. `compare` gets every ordered pair, with one file on a side.
The longest survey took {longest:.0f} s."""


def figures_of(surveys: list[Document]) -> dict[str, list[Document]]:
    figures = defaultdict(list)
    for survey in surveys:
        for entry in survey["measurements"]:
            if entry["scope"] in ("total", "core"):
                core = f", core {entry['cpus'][0]:.0f}" if entry["scope"] == "core" else ""
                figures[entry["test"] + core].append(entry)
    return figures


def flags(old: Path, new: Path) -> bool:
    done = subprocess.run([BINARY, "compare", old, new], capture_output=True, check=False)
    return done.returncode == 1


def add_row(table: Table, name: str, entries: list[Document]) -> None:
    rates = [entry["bytes_per_second"] for entry in entries]
    margins = [entry["margin"] for entry in entries]
    median = statistics.median(rates)
    holds = [abs(rate - median) <= rate * margin for rate, margin in zip(rates, margins)]
    table.add(name, si(median, "B/s"),
              f"{min(rates) / median - 1:+.0%} to {max(rates) / median - 1:+.0%}",
              f"±{statistics.median(margins):.1%}", f"{sum(holds)} of {len(holds)}",
              rates=rates, margins=margins, rounds=[entry.get("rounds") for entry in entries])


def run() -> Iterator[Table]:
    count = int(setting("SURVEYS", 10))
    with tempfile.TemporaryDirectory(dir=os.environ.get("DIR", PROJECT / "build")) as directory:
        files = [Path(directory) / f"{number}.json" for number in range(count)]
        surveys = []
        for file in files:
            surveys.append(ioceil("survey", directory, "-o", file, timeout=180))
            progress(f"  survey {len(surveys)} took {surveys[-1]['seconds']:.0f} s")
        flagged = sum(flags(*pair) for pair in itertools.permutations(files, 2))

    table = Table("Unchanged surveys of a real disk",
                  ["Figure", "Median", "Range", "Width", "Bars that hold"])
    for name, entries in figures_of(surveys).items():
        add_row(table, name, entries)
    table.totals = {"flagged": flagged, "pairs": count * (count - 1)}
    table.method = METHOD.format(count=count, longest=max(survey["seconds"] for survey in surveys))
    yield table
