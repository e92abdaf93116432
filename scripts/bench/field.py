"""Runs the situations of tests/lab/rigs/field under `ioceil explain`.

python3 -m bench.field [--trace on|off] [--save DIR] [--prove] NAME... [-- FLAG...] shows a few.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rigs.core import RigError, Word, step, unwind_on_signals
from rigs.field.situations import SITUATIONS, Situation
from rigs.field.stand import Program, Stand, prepared

from .tools import BINARY, Document, setting


Case = TypeVar("Case")
Outcome = TypeVar("Outcome")


def side_by_side(trial: Callable[[Case], Outcome], cases: Iterable[Case],
                 needs_quiet: Callable[[Case], bool]) -> list[Outcome]:
    """Cases that mostly wait share the machine. The others follow, one at a time."""
    listed = list(cases)
    pool = ThreadPoolExecutor(round(setting("WORKERS", 3)))
    try:
        shared = [None if needs_quiet(case) else pool.submit(trial, case) for case in listed]
        done = [future.result() if future else None for future in shared]
    finally:
        pool.shutdown(cancel_futures=True)
    return [trial(case) if outcome is None else outcome for case, outcome in zip(listed, done)]


def seconds_of_run() -> float:
    return setting("WINDOW", 4)


@dataclass(frozen=True)
class Watched:
    result: Document
    program: Program
    rate: float  # the program's own figure
    passed: dict[str, float]  # through the disk and the link, in a second


def watch(stand: Stand, program: Program, flags: Sequence[Word],
          prefix: Sequence[Word] = ()) -> Watched:
    words = [*prefix, BINARY, "explain", "--json", *flags,
             *(["--pid", program.pid] if program.pid else []), "--", *program.command]
    before = stand.counters()
    done = subprocess.run([str(word) for word in words], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=180, check=False)
    after = stand.counters()
    if done.returncode != 0:
        raise RigError(f"{words}: status {done.returncode}: {done.stderr[-1000:]}")
    result = json.loads(done.stdout)
    seconds = result["recordings"][0]["seconds"]
    return Watched(result, program, program.rate(done.stderr, seconds),
                   {name: (after[name] - before[name]) / seconds for name in before})


def explain(situation: Situation, *flags: Word) -> Watched:
    with prepared(situation.setup, situation.conditions, seconds_of_run()) as (stand, program):
        return watch(stand, program, [*situation.given, *flags])


def rate_of(situation: Situation) -> float:
    """Unwatched."""
    with prepared(situation.setup, situation.conditions, seconds_of_run()) as (_, program):
        return program.run()


def main() -> None:
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", choices=["on", "off"])
    parser.add_argument("--save", type=Path, help="keep each result there")
    parser.add_argument("--prove", action="store_true", help="only relax each, and give the gain")
    parser.add_argument("names", nargs="+", choices=SITUATIONS, metavar="NAME")
    options = parser.parse_args(words[:end])
    for name in options.names:
        situation, start = SITUATIONS[name], time.monotonic()
        if options.prove:
            rate, relaxed = rate_of(situation), rate_of(situation.relax())
            print(f"{name}: {rate:.3g}/s, and {relaxed / rate:.1f} times that when relaxed "
                  f"({time.monotonic() - start:.0f} s)", flush=True)
            continue
        watched = explain(situation, *(["--trace", options.trace] if options.trace else []),
                          *words[end + 1:])
        saved = json.dumps(watched.result)
        if options.save:
            (options.save / f"{name}-{options.trace or 'auto'}.json").write_text(saved)
        passed = ", ".join(f"{rate:.0f} {what}" for what, rate in watched.passed.items() if rate)
        print(f"== {name} is `{situation.cause}`. In a second: {watched.rate:.3g} of its own, "
              f"{passed}\n{step(BINARY, 'report', '-', stdin=saved)}\n", flush=True)


if __name__ == "__main__":
    unwind_on_signals()
    main()
