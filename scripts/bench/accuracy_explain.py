"""The causes that `explain` names for real programs with planted bottlenecks."""

from collections import Counter
from collections.abc import Iterator

from rigs import planted

from . import Table, ioceil, setting

METHOD = """\
Each run is `ioceil explain -- COMMAND`, with no ceiling given; the programs are in
`tests/lab/rigs/planted.py`. `unknown` is undecided, and any other cause but the planted one is
wrong. For `cpu`, the right thread must be named too. Watching is the median share of one core."""


def judge(case: planted.Planted) -> tuple[str, float]:
    result = ioceil("explain", "--", *case.command)
    verdict = result["verdicts"][0]
    named = [suspect["command"] for suspect in verdict.get("suspects", [])]
    if verdict["cause"] == case.cause and (not case.suspect or named == [case.suspect]):
        outcome = "right"
    else:
        outcome = "undecided" if verdict["cause"] == "unknown" else "wrong"
    return outcome, result["recordings"][0]["overhead_share"]


def run() -> Iterator[Table]:
    table = Table("Planted bottlenecks",
                  ["Program", "Cause", "Runs", "Right", "Undecided", "Wrong", "Watching"], METHOD)
    runs = round(setting("ROUNDS", 10))
    for plants, count in ((planted.MAIN, runs), (planted.FURTHER, max(runs // 3, 1))):
        for plant in plants.values():
            with plant() as case:
                outcomes, overheads = zip(*(judge(case) for _ in range(count)))
            tally = Counter(outcomes)
            table.add(plant.__doc__ or "", f"`{case.cause}`", str(count),
                      *(str(tally[outcome]) for outcome in ("right", "undecided", "wrong")),
                      f"{sorted(overheads)[count // 2]:.2%}",
                      outcomes=dict(tally), overheads=list(overheads))
    yield table
