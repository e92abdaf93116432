"""The cause that `contention` gives among neighbours of known kind, with the tracer and without.

RUNS is the number of runs of each situation, SEED the first seed, SCENES a list of their names,
IOPS the volume's limit, and KEEP a directory for the recordings.
"""

import json
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rigs import Unavailable, neighbours, scratch_directory, wait_until
from rigs.neighbours import SCENES, Scene
from rigs.steal import SPOILING_SHARE, StealMeter

from .table import Table
from .tools import BINARY, Document, ioceil, progress, setting

SECONDS = 9
MODES = {"Traced": "on", "Sampled": "off"}
# These need the CPUs to themselves. The others run side by side, each on its own disk.
ALONE = {"cpu", "small commits"}
LANES = 4
MAX_REPEATS = 15

METHOD = f"""\
Each run records for {SECONDS} s on a new ext4 loop disk, behind a hidden queue that holds it to
{{iops:,.0f}} IOPS and {{rate:.0f}} MB/s. Two recorders watch it at once, with `--trace on` and
with `--trace off`. The victim reads flat out, reads at a pace or commits. Its kind, the size of the
disturbance and its start, 2.5 to 4.5 s in, are drawn at random. A run is right if the overall
verdict has the true cause and, where the lab started a culprit, names it or its group first. A
ticket is false if any episode is `outside` when the cause is local. `dear writes` is a small writer
on a queue that makes six requests of each write, as RAID 6 does."""


@dataclass(frozen=True)
class Outcome:
    name: str
    mode: str
    right: bool
    false_ticket: bool


def judge(name: str, seed: int, mode: str, scene: Scene, result: Document) -> Outcome:
    cause, verdict = SCENES[name][0], result["verdicts"][0]
    first = verdict.get("suspects", [{}])[0]
    named = scene.culprit is None or scene.is_culprit(first.get("pid", 0)) or (
        name == "small commits" and first.get("command") == "dd")
    outcome = Outcome(name, mode, verdict["cause"] == cause and named,
                      cause not in ("outside", "none")
                      and any(each["cause"] == "outside" for each in result["verdicts"]))
    if not outcome.right or outcome.false_ticket:
        progress(f"  {name} {seed}, {mode}{', ticket' * outcome.false_ticket}: "
                 f"{verdict['cause']}: {verdict['summary']}")
    if keep := os.environ.get("KEEP"):
        Path(keep, f"{name} {seed} {mode}.json".replace(" ", "-")).write_text(json.dumps(result))
    return outcome


def play(name: str, seed: int, scene: Scene) -> list[Outcome]:
    delay = scene.chance.uniform(2.5, 4.5)
    scene.announce(delay + 1)
    with scratch_directory() as folder, ThreadPoolExecutor() as pool:
        runs = {mode: pool.submit(ioceil, "contention", *scene.arguments, "--time", SECONDS,
                                  "--trace", flag, "--prometheus", folder / mode,
                                  prefix=scene.prefix)
                for mode, flag in MODES.items()}
        wait_until(lambda: all((folder / mode).exists() or run.done()
                               for mode, run in runs.items()), "the first second to pass", 60)
        time.sleep(delay - 1)
        scene.disturb()
        time.sleep(SECONDS - delay - 2)
        scene.note_offspring()
        return [judge(name, seed, mode, scene, run.result()) for mode, run in runs.items()]


def run_batch(batch: Sequence[tuple[str, int]], iops: float) -> list[Outcome]:
    with ExitStack() as built, ThreadPoolExecutor(len(batch)) as pool:
        scenes = [built.enter_context(neighbours.scene(name, BINARY, seed, iops))
                  for name, seed in batch]
        plays = [pool.submit(play, name, seed, scene) for (name, seed), scene in zip(batch, scenes)]
        outcomes = [outcome for each in plays for outcome in each.result()]
    return outcomes


def batches(names: Sequence[str], seeds: range) -> list[list[tuple[str, int]]]:
    light = [(name, seed) for seed in seeds for name in names if name not in ALONE]
    return ([light[first:first + LANES] for first in range(0, len(light), LANES)]
            + [[(name, seed)] for seed in seeds for name in names if name in ALONE])


def score(outcomes: Sequence[Outcome], mode: str) -> tuple[int, int]:
    own = [outcome.right for outcome in outcomes if outcome.mode == mode]
    return sum(own), len(own)


def run() -> Iterator[Table]:
    names = os.environ.get("SCENES", ",".join(SCENES)).split(",")
    first, iops = int(setting("SEED", 0)), setting("IOPS", 3000)
    outcomes: list[Outcome] = []
    waiting, repeats = batches(names, range(first, first + int(setting("RUNS", 3)))), 0
    while waiting:
        meter = StealMeter()
        answers = run_batch(waiting[0], iops)
        if not meter.spoiled():
            outcomes += answers
            del waiting[0]
        elif (repeats := repeats + 1) > MAX_REPEATS:
            raise Unavailable("the hypervisor keeps withholding the CPUs; try again later")
    table = Table("Causes of contention", ["Situation", "Truth", *MODES, "False tickets"])
    for name in [*names, "All"]:
        own = [outcome for outcome in outcomes if name in (outcome.name, "All")]
        scores = {mode: score(own, mode) for mode in MODES}
        tickets = sum(outcome.false_ticket for outcome in own)
        table.add(name, SCENES[name][0] if name in SCENES else "",
                  *(f"{right} of {runs}" for right, runs in scores.values()), str(tickets),
                  scores=scores, false_tickets=tickets)
    table.method = f"""\
{METHOD.format(iops=iops, rate=iops * neighbours.BYTES_PER_REQUEST / 1e6)}
When the real hypervisor withholds over {SPOILING_SHARE:.0%} of the CPU time, `outside` is true
whatever was planted, so that batch is repeated, whatever it answered. Repeats here: {repeats}."""
    yield table
