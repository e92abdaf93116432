"""python3 -m bench speed|accuracy [NAME...]: run benchmarks, print their tables and save them."""

import importlib
import signal
import sys
import time
from pathlib import Path

import rigs
from rigs.core import unwind_on_signals

from .results import save
from .tools import progress


def run_module(name: str) -> bool:
    started = time.monotonic()
    tables = []
    try:
        for table in importlib.import_module(f"bench.{name}").run():
            print(table.markdown(), flush=True)
            tables.append(table)
    except (rigs.Unavailable, rigs.RigError) as error:
        progress(f"{name}: not saved: {error}")
        return False
    progress(f"{name}: saved {save(name, tables)} after {time.monotonic() - started:.0f} s")
    return True


def main(kind: str, *wanted: str) -> int:
    known = sorted(file.stem.removeprefix(f"{kind}_")
                   for file in Path(__file__).parent.glob(f"{kind}_*.py"))
    names = [name.removeprefix(f"{kind}_") for word in wanted for name in word.split(",")]
    for name in names:
        if name not in known:
            progress(f"there is no {kind} benchmark '{name}'; choose from: {', '.join(known)}")
            return 2
    outcomes = [run_module(f"{kind}_{name}") for name in names or known]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    unwind_on_signals()
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
