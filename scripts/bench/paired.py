"""Paired runs. A machine's speed drifts, so only runs that are next to each other are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from .tools import setting

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Comparison:
    """One figure for each side and round."""

    ours: list[float]
    peer: list[float]

    @property
    def ratios(self) -> list[float]:
        return [ours / peer for ours, peer in zip(self.ours, self.peer, strict=True)]

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    def spread(self) -> str:
        """The median ratio, with the lowest and the highest."""
        return f"{self.ratio:.2f} ({min(self.ratios):.2f} to {max(self.ratios):.2f})"

    def cells(self, show: Callable[[float], str]) -> list[str]:
        """Three cells of a table: our median, the peer's, and the ratio."""
        return [show(median(self.ours)), show(median(self.peer)), self.spread()]


def interleave(*sides: Callable[[], Outcome], rounds: int = 5) -> list[list[Outcome]]:
    """Each side's outcomes. The order reverses after each round; ROUNDS sets their number."""
    outcomes: list[list[Outcome]] = [[] for _ in sides]
    order = list(range(len(sides)))
    for _ in range(int(setting("ROUNDS", rounds))):
        for index in order:
            outcomes[index].append(sides[index]())
        order.reverse()
    return outcomes


def compare(ours: Callable[[], float], peer: Callable[[], float], rounds: int = 5) -> Comparison:
    return Comparison(*interleave(ours, peer, rounds=rounds))
