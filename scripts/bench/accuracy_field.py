"""The causes that `explain` names for real servers and tools, traced and sampled."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rigs.field.situations import SITUATIONS, Situation
from rigs.network import TCP_PAYLOAD_SHARE

from . import Table, progress
from .field import Watched, explain, rate_of, side_by_side

# Relaxing a bottleneck must gain this much to prove it, and an idle program must gain less.
PROVING_GAIN = 1.4
HEADLINE_TOLERANCE = 0.1
MODES = {"Traced": "on", "Sampled": "off"}

METHOD = """\
Each situation of `tests/lab/rigs/field/{file}` runs once traced, once sampled, and once unwatched
with its bottleneck relaxed, which must gain {gain:g} times to prove the truth (an idle program must
not). `unknown` is undecided, and any other cause but the true one is wrong. *Vague* is the right
cause without the file, setting or phases that go with it. The headline's error, traced and sampled,
is against the nearest figure of the same unit from the program, the disk or the link."""


@dataclass(frozen=True)
class Answer:
    cause: str
    outcome: str
    vague: bool
    headline_error: float | None


def headline_error(watched: Watched) -> float | None:
    gap, passed = watched.result["verdicts"][0]["gap"], defaultdict(float, watched.passed)
    own = watched.rate * watched.program.operations
    if "ops_per_second" in gap:
        # On ext4 a commit is one flush, or two if it goes through the journal.
        figure = float(gap["ops_per_second"])
        truths = {
            "commits": [own, passed["syncs"], passed["syncs"] / 2], "flushes": [passed["syncs"]],
            "disk requests": [own, passed["reads"], passed["writes"]]}.get(gap.get("unit"), [own])
    else:
        figure = gap.get("bytes_per_second", 0)
        truths = [watched.rate * watched.program.size, passed["read_bytes"],
                  passed["written_bytes"],
                  passed["up_bytes"] * TCP_PAYLOAD_SHARE, passed["down_bytes"] * TCP_PAYLOAD_SHARE]
    errors = [figure / truth - 1 for truth in truths if truth]
    return min(errors, key=abs) if errors else None


def judge(situation: Situation, watched: Watched) -> Answer:
    verdict = watched.result["verdicts"][0]
    cause = verdict["cause"]
    outcome = {situation.cause: "right", "unknown": "undecided"}.get(cause, "wrong")
    said = json.dumps([verdict, watched.result.get("findings")])
    phases = tuple(phase.get("cause") for phase in verdict.get("phases", []))
    vague = situation.names not in said or bool(situation.phases and phases != situation.phases)
    return Answer(cause, outcome, outcome == "right" and vague, headline_error(watched))


def trial(situation: Situation) -> tuple[float, list[Answer]]:
    runs = [explain(situation, "--trace", mode) for mode in MODES.values()]
    progress(f"{situation.program}: {situation.description}")
    return rate_of(situation.relax()) / runs[-1].rate, [judge(situation, run) for run in runs]


def cell(answer: Answer) -> str:
    if answer.outcome == "right":
        return "right, but vague" if answer.vague else "right"
    return f"wrong: `{answer.cause}`" if answer.outcome == "wrong" else "undecided"


def headline_cell(answer: Answer) -> str:
    return "-" if answer.headline_error is None else f"{answer.headline_error:+.0%}"


def tables(title: str, file: str, situations: Mapping[str, Situation]) -> Iterator[Table]:
    table = Table(title, ["Program", "Situation", "Truth", "Gain if relaxed", *MODES, "Headline"],
                  METHOD.format(file=file, gain=PROVING_GAIN))
    trials = side_by_side(trial, situations.values(), lambda situation: situation.needs_quiet)
    for (name, situation), (gain, answers) in zip(situations.items(), trials):
        proved = (gain >= PROVING_GAIN) != (situation.cause == "none")
        table.add(situation.program, situation.description, f"`{situation.cause}`",
                  f"{gain:.1f}" + ("" if proved else ", not proved"), *map(cell, answers),
                  ", ".join(map(headline_cell, answers)), name=name, gain=gain, answers=answers)
    score = Table(f"{title}: the score", ["", "Situations", "Right", "Of those, vague", "Undecided",
                                          "Wrong", f"Headline within {HEADLINE_TOLERANCE:.0%}"])
    for position, mode in enumerate(MODES):
        answers = [answers[position] for _, answers in trials]
        tally = Counter(answer.outcome for answer in answers)
        errors = [answer.headline_error for answer in answers if answer.headline_error is not None]
        score.add(mode, str(len(answers)), str(tally["right"]),
                  str(sum(answer.vague for answer in answers)), str(tally["undecided"]),
                  str(tally["wrong"]),
                  f"{sum(abs(error) <= HEADLINE_TOLERANCE for error in errors)} of {len(errors)}")
    yield score
    yield table


def run() -> Iterator[Table]:
    yield from tables("Real programs", "situations.py", SITUATIONS)
