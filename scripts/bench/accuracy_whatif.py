"""What `explain --what-if` predicts, against what happens when the change is made."""

import json
import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from rigs.field.changes import CHANGES, Change, typed
from rigs.field.stand import Conditions, Program, Stand, prepared

from . import Table, progress, setting
from .field import seconds_of_run, side_by_side, watch

PROBED_COMMITS = 40

METHOD = """\
Each program of `tests/lab/rigs/field/{file}` is watched with `--what-if`, and then runs unwatched
with the change really made. The size of each change is drawn at random (`SEED={seed}`). `data=` is
a second mount, and `commit=` is the mean of {commits} commits of the program's shape on one. The
range's width is half of it, over the prediction."""


@dataclass(frozen=True)
class Outcome:
    asked: str
    gain: float | None
    low: float
    high: float | None
    truth: float

    @property
    def error(self) -> float:
        return abs(self.gain / self.truth - 1) if self.gain else float("inf")

    @property
    def holds(self) -> bool:
        return self.gain is not None and self.low <= self.truth <= (self.high or self.truth)

    @property
    def width(self) -> float:
        return (self.high - self.low) / 2 / self.gain if self.gain and self.high else float("inf")


def commit_seconds(directory: Path, overwrites: bool) -> float:
    with open(directory / "probe", "wb", buffering=0) as file:
        file.write(bytes(4096 * PROBED_COMMITS * overwrites))
        os.fsync(file.fileno())
        file.seek(0)
        start = time.monotonic()
        for _ in range(PROBED_COMMITS):
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
        return (time.monotonic() - start) / PROBED_COMMITS


def empty(stand: Stand) -> Program:
    return Program(["true", stand.data])


def value_of(key: str, change: Change, changed: Conditions, undo: ExitStack) -> str:
    if key not in ("data", "commit"):
        return typed(key, changed)
    other, _ = undo.enter_context(prepared(empty, changed, 0))
    if key == "data":
        return str(other.data)
    return f"{commit_seconds(other.data, change.overwrites) * 1000:.3g}ms"


def describe(change: Change, changed: Conditions) -> str:
    def amount(name: str, conditions: Conditions) -> str:
        value = getattr(conditions, name)
        return f"{value * 1000:g}" if name.endswith("_seconds") else f"{value / 1e6:g}" \
            if "_per_" in name else f"{value:g}"

    units = {"flush_seconds": "ms for a flush", "call_seconds": "ms for a call", "iops": "IOPS",
             "round_trip_seconds": "ms", "disk_bytes_per_second": "MB/s", "cpus": "cores",
             "link_bits_per_second": "Mbit/s"}
    return ", ".join(f"`{key}`: {amount(name, change.conditions)} to {amount(name, changed)} "
                     f"{units[name]}" for key, name in zip(change.keys, change.fields))


def trial(case: tuple[Change, Conditions]) -> Outcome:
    change, changed = case
    with ExitStack() as undo:
        asked = ",".join(f"{key}={value_of(key, change, changed, undo)}" for key in change.keys)
        stand, program = undo.enter_context(
            prepared(change.setup, change.conditions, seconds_of_run()))
        watched = watch(stand, program, ["--what-if", asked])
    with prepared(change.setup, changed, seconds_of_run()) as (_, program):
        truth = program.run() / watched.rate
    said = watched.result["verdicts"][0]["predictions"][0]
    outcome = Outcome(describe(change, changed), said.get("gain"), said.get("low", 0),
                      said.get("high"), truth)
    progress(f"{change.program}: {outcome}")
    if "SAVE" in os.environ:
        name = f"{change.program}, {asked.replace('/', '_')}, truly {truth:.2f}.json"
        Path(os.environ["SAVE"], name).write_text(json.dumps(watched.result))
    return outcome


def tables(title: str, file: str, changes: Sequence[Change]) -> Iterator[Table]:
    seed = round(setting("SEED", random.randrange(1, 10000)))
    chance = random.Random(seed)
    cases = [(change, change.drawn(chance)) for change in changes]
    outcomes = side_by_side(trial, cases, lambda case: case[0].needs_quiet)
    score = Table(f"{title}: the score",
                  ["Changes", "Median error", "The range holds the truth", "Median width"])
    score.add(str(len(outcomes)), f"{median(outcome.error for outcome in outcomes):.0%}",
              str(sum(outcome.holds for outcome in outcomes)),
              f"±{median(outcome.width for outcome in outcomes):.0%}", seed=seed)
    yield score
    table = Table(title, ["Program", "Change", "Predicted", "Range", "Measured", "Error"],
                  METHOD.format(file=file, seed=seed, commits=PROBED_COMMITS))
    for change, outcome in zip(changes, outcomes):
        span = f"{outcome.low:.2f} " + (f"to {outcome.high:.2f}" if outcome.high else "or more")
        table.add(change.program, outcome.asked, f"{outcome.gain:.2f}" if outcome.gain else "-",
                  span + ("" if outcome.holds else ", missed"), f"{outcome.truth:.2f}",
                  f"{outcome.gain / outcome.truth - 1:+.0%}" if outcome.gain else "-",
                  outcome=outcome)
    yield table


def run() -> Iterator[Table]:
    yield from tables("Predicted gains", "changes.py", CHANGES)
