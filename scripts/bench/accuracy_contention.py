"""The cause that `contention` gives in five situations of known cause. RUNS sets their number."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from rigs import Unavailable, situations
from rigs.situations import CAUSES, Situation
from rigs.steal import SPOILING_SHARE, StealMeter

from .table import Table
from .tools import Document, ioceil, progress, setting

SECONDS = 7
ANSWERS = ["none", "local-process", "throttle", "cpu", "outside", "unknown"]
# The disk situations cost little CPU, so several run at once, each on its own disk.
LANES_PER_CPU = 4
MOST_REPEATS = 15

METHOD = f"""\
Each run records for {SECONDS} s with `--pid`, on a new ext4 loop disk, and the disturbance starts
half-way. The victim is fio, reading 4 KiB blocks at depth {situations.VICTIM_DEPTH} from a disk
that a hidden queue holds to {situations.IOPS} IOPS. `process` is a second fio at depth
{situations.RIVAL_DEPTH}; `throttle` is a cgroup rule at a quarter of the disk's rate; `neighbour`
is {situations.RIVAL_DEPTH} requests in the hidden queue. For `cpu` the disk is unlimited, and a
busy loop shares the victim's CPU. A run is right if the overall verdict has the expected cause.
The last column counts the runs whose first suspect was the process that the lab started. The disk
situations run side by side, so each also has the others' I/O around it."""


def record(situation: Situation) -> Document:
    return ioceil("contention", situation.disk.path, "--pid", situation.victim, "--time", SECONDS)


def run_batch(names: Sequence[str]) -> Iterator[tuple[str, str, bool]]:
    """For each situation: its name, the cause given, and whether its culprit was named first."""
    with ExitStack() as built, ThreadPoolExecutor(2 * len(names)) as pool:
        batch = [built.enter_context(situations.situation(name)) for name in names]
        runs = [pool.submit(record, situation) for situation in batch]
        time.sleep(SECONDS / 2 - 0.2)
        list(pool.map(Situation.disturb, batch))
        verdicts = [run.result()["verdicts"][0] for run in runs]
    for situation, verdict in zip(batch, verdicts):
        named = verdict.get("suspects", [{}])[0].get("pid")
        found = situation.culprit is not None and situation.culprit == named
        if verdict["cause"] != CAUSES[situation.name] or (situation.culprit and not found):
            progress(f"  {situation.name} gave {verdict['cause']}: {verdict['summary']}")
        yield situation.name, verdict["cause"], found


def batches(runs: int) -> list[list[str]]:
    names = list(itertools.islice(itertools.cycle(CAUSES), runs))
    light = [name for name in names if name != "cpu"]
    lanes = LANES_PER_CPU * min(len(os.sched_getaffinity(0)), 4)
    return ([light[first:first + lanes] for first in range(0, len(light), lanes)]
            + [["cpu"]] * names.count("cpu"))


def run() -> Iterator[Table]:
    runs = int(setting("RUNS", 50))
    outcomes: list[tuple[str, str, bool]] = []
    waiting, repeats = batches(runs), 0
    while waiting:
        meter = StealMeter()
        answers = list(run_batch(waiting[0]))
        if not meter.spoiled():
            outcomes += answers
            del waiting[0]
        elif (repeats := repeats + 1) > MOST_REPEATS:
            raise Unavailable("the hypervisor keeps withholding the CPUs; try again later")
    table = Table("Causes of contention", ["Situation", *ANSWERS, "Right", "Named first"])
    for name in CAUSES:
        own = [(cause, found) for situation, cause, found in outcomes if situation == name]
        given = Counter(cause for cause, _ in own)
        right, named = given[CAUSES[name]], sum(found for _, found in own)
        table.add(name, *(str(given[cause]) for cause in ANSWERS), f"{right} of {len(own)}",
                  f"{named} of {len(own)}" if name in ("process", "cpu") else "-",
                  given=dict(given), right=right, named=named, runs=len(own))
    right = sum(cause == CAUSES[name] for name, cause, _ in outcomes)
    table.method = f"""\
{right} of {runs} runs get the right cause.

{METHOD}
When the real hypervisor withholds over {SPOILING_SHARE:.0%} of the CPU time, `outside` is true
whatever was planted, so that batch is repeated, whatever it answered. Repeats here: {repeats}."""
    yield table
