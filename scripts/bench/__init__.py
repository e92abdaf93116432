"""Benchmarks. Each speed_*.py and accuracy_*.py has `def run() -> Iterable[Table]`."""

from .paired import Comparison, compare
from .table import Table, percent_error, si
from .tools import BINARY, ioceil, progress, setting, totals

__all__ = ["BINARY", "Comparison", "Table", "compare", "ioceil", "percent_error", "progress",
           "setting", "si", "totals"]
