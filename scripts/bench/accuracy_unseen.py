"""Causes and predictions for programs that the rules were not written against."""

from collections.abc import Iterator

from rigs.field import unseen

from . import Table, accuracy_field, accuracy_whatif


def run() -> Iterator[Table]:
    yield from accuracy_field.tables("Unseen programs", "unseen.py", unseen.SITUATIONS)
    yield from accuracy_whatif.tables("Predicted gains of unseen programs", "unseen.py",
                                      unseen.CHANGES)
