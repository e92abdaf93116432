"""Running ioceil, and reading settings from the environment."""

import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from rigs.core import PROJECT, Word, step

BINARY = PROJECT / os.environ.get("IOCEIL", "build/ioceil")

Document = dict[str, Any]


def setting(name: str, default: float) -> float:
    return float(os.environ.get(name) or default)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def ioceil(command: str, *arguments: Word, prefix: Sequence[Word] = (),
           timeout: float = 120) -> Document:
    """The result of a run, which must succeed."""
    result: Document = json.loads(
        step(*prefix, BINARY, command, "--json", *arguments, timeout=timeout))
    return result


def totals(result: Document) -> list[Document]:
    return [entry for entry in result["measurements"] if entry["scope"] == "total"]
