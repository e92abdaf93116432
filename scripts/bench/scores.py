"""What each saved table of accuracy comes to, in a sentence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import mean, median
from typing import Any

from .table import Table


@dataclass(frozen=True)
class Score:
    truth: str  # what ioceil was held against
    outcome: Callable[[Table], str]
    cases: str = ""  # the table behind it, if that is another


def column(table: Table, name: str) -> list[str]:
    return [row[table.columns.index(name)] for row in table.rows]


def count(table: Table, name: str, value: str = "yes") -> str:
    return f"{column(table, name).count(value)} of {len(table.rows)}"


def errors(table: Table, *names: str) -> list[float]:
    """In percent, from cells that end like `+2,948.3%`."""
    return [abs(float(cell.split()[-1].rstrip("%").replace(",", "")))
            for name in names for cell in column(table, name)]


def within(*names: str) -> Callable[[Table], str]:
    return lambda table: (f"The worst error in {len(table.rows)} cases was "
                          f"{max(errors(table, *names)):.1f}%.")


def disk_limits(table: Table) -> str:
    return (f"{count(table, 'Right')} within 2% with the right cause; the worst error was "
            f"{max(errors(table, 'Error')):.1f}%.")


def caches(table: Table) -> str:
    rows = zip(errors(table, "fio"), column(table, "In front"))
    factors = [1 + error / 100 for error, front in rows if front != "nothing"]
    worst = max(errors(table, "seq-write", "seq-read", "rand-read"))
    return (f"{count(table, 'Right')} right, at worst {worst:.1f}% from the medium. Behind a cache "
            f"or credit, fio's usual job read {min(factors):.1f} to {max(factors):.0f} times too "
            "high.")


def repeats(table: Table) -> str:
    figures: list[Mapping[str, Any]] = list(table.figures)
    bars = [(abs(rate - median(figure["rates"])) / rate, margin) for figure in figures
            for rate, margin in zip(figure["rates"], figure["margins"])]
    flagged, pairs = table.totals["flagged"], table.totals["pairs"]
    held = mean(off <= margin for off, margin in bars)
    width = median(margin for _, margin in bars)
    return (f"Bars held the median {held:.0%} of the time, at a median width of ±{width:.0%}. "
            f"`compare` flagged {flagged} of {pairs} pairs.")


def thresholds(table: Table) -> str:
    return (f"{count(table, '10% over', 'pass')} passed with 10% to spare, "
            f"{count(table, 'At its rating', 'pass')} at their rating, and "
            f"{count(table, '10% under', 'fail')} failed when 10% short.")


def comparisons(table: Table) -> str:
    return (f"{column(table, '10% losses caught')[-1]} caught; "
            f"{column(table, 'Unchanged pairs flagged')[-1]} unchanged pairs flagged.")


def contention(table: Table) -> str:
    traced, sampled, tickets = (column(table, name)[-1]
                                for name in ("Traced", "Sampled", "False tickets"))
    return f"{traced} right when traced and {sampled} when sampled, with {tickets} false tickets."


def total(table: Table, name: str) -> int:
    return sum(map(int, column(table, name)))


def planted(table: Table) -> str:
    return (f"{total(table, 'Right')} of {total(table, 'Runs')} right, "
            f"{total(table, 'Undecided')} undecided and {total(table, 'Wrong')} wrong.")


def programs(table: Table) -> str:
    return " ".join(f"{mode}: {right} of {situations} right, {wrong} wrong; headline within 10% in "
                    f"{headline}." for mode, situations, right, _, _, wrong, headline in table.rows)


def predictions(table: Table) -> str:
    [(changes, error, holds, width)] = table.rows
    return f"Median error {error}. The range, typically {width}, held {holds} of {changes}."


SCORES = {
    "Disk limits": Score("Disks under a cgroup limit or a hidden one", disk_limits),
    "Disks behind caches and bursts": Score(
        "**First try:** disks behind random caches and burst credit", caches),
    "Unchanged surveys of a real disk": Score("Ten surveys of a real, shared disk", repeats),
    "Comparisons": Score("`compare` on a planted loss of 10%", comparisons),
    "check near a threshold": Score("`check` on throttled disks", thresholds),
    "fio jobs": Score("`ioceil fio` beside fio", lambda table: (
        f"{count(table, 'Agrees')} figures within 5% in rate and 10% in median latency.")),
    "TCP over a link of known speed": Score("TCP on shaped links", within("Error")),
    "Requests over a gigabit link": Score("Requests on a gigabit link", within("Error")),
    "UDP through a switch port of known speed": Score("UDP through a shaped port", within("Error")),
    "Ingest over a known link onto a known disk": Score(
        "`ingest` over a known link and disk",
        lambda table: f"{count(table, 'Right')} reached 95% of the lower limit, and named it."),
    "S3 stores behind a known link": Score("MinIO and SeaweedFS behind a known link",
                                           within("Upload error", "Read-back error")),
    "Causes of contention": Score("`contention` with a planted cause", contention),
    "Contention on a quiet disk": Score(
        "`contention` on a quiet disk, for ten minutes",
        lambda table: f"{total(table, 'Local blame')} episodes blamed on this machine."),
    "Planted bottlenecks": Score("`explain` on simple programs", planted),
    "Real programs: the score": Score("`explain` on real programs", programs, "Real programs"),
    "Predicted gains: the score": Score("`--what-if`, with the change then made", predictions,
                                        "Predicted gains"),
    "Unseen programs: the score": Score("**First try:** `explain` on unseen programs", programs,
                                        "Unseen programs"),
    "Predicted gains of unseen programs: the score": Score(
        "**First try:** `--what-if` on them", predictions, "Predicted gains of unseen programs"),
}
