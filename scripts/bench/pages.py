"""python3 -m bench.pages: draw the figures in results/ into the pages that present them."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from rigs.core import PROJECT

from .scores import SCORES
from .table import Table, markdown_rows

MARK = "<!-- `make pages` writes the rest from results/. -->\n"
FIRST = ("disk", "net", "files", "ingest")


def saved(kind: str) -> list[Table]:
    def order(file: Path) -> tuple[bool, str]:
        return file.stem.removeprefix(f"{kind}_") not in FIRST, file.stem

    files = sorted((PROJECT / "results").glob(f"{kind}_*.json"), key=order)
    return [Table(**table) for file in files for table in json.loads(file.read_text())["tables"]]


def scores() -> list[str]:
    tables = {table.title: table for table in saved("accuracy")}
    rows = []
    for title, score in SCORES.items():
        anchor = re.sub(r"[^\w -]", "", score.cases or title).lower().replace(" ", "-")
        rows.append([f"[{score.truth}](../results/accuracy.md#{anchor})",
                     score.outcome(tables[title])])
    return [markdown_rows(["Against", "Result"], rows)]


def cases() -> list[str]:
    return [table.markdown() for table in saved("accuracy")
            if not (table.title in SCORES and SCORES[table.title].cases)]


PAGES: dict[str, Callable[[], list[str]]] = {
    "docs/accuracy.md": scores,
    "results/accuracy.md": cases,
    "docs/performance.md": lambda: [table.markdown() for table in saved("speed")],
}


def rendered(page: str) -> str:
    """The page's own introduction, followed by what the saved tables give."""
    introduction = (PROJECT / page).read_text().partition(MARK)[0]
    return "\n".join([introduction + MARK, *PAGES[page]()])


if __name__ == "__main__":
    for name in PAGES:
        (PROJECT / name).write_text(rendered(name))
