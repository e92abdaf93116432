"""python3 -m bench.pages: copy the tables in results/ into the pages that present them."""

import json
from pathlib import Path

from rigs.core import PROJECT

from .table import Table

PAGES = {"accuracy": PROJECT / "docs/accuracy.md", "speed": PROJECT / "docs/performance.md"}
MARK = "<!-- `make pages` writes the rest from results/. -->\n"
FIRST = ("disk", "net")


def rendered(kind: str) -> str:
    """The page's own introduction, followed by the saved tables."""
    def order(file: Path) -> tuple[bool, str]:
        return file.stem.removeprefix(f"{kind}_") not in FIRST, file.stem

    introduction = PAGES[kind].read_text().partition(MARK)[0]
    tables = [Table(**table).markdown()
              for file in sorted((PROJECT / "results").glob(f"{kind}_*.json"), key=order)
              for table in json.loads(file.read_text())["tables"]]
    return "\n".join([introduction + MARK, *tables])


if __name__ == "__main__":
    for name, page in PAGES.items():
        page.write_text(rendered(name))
