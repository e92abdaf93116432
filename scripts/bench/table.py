"""A benchmark's outcome: a table for people, and the unrounded figures behind each row."""

from dataclasses import dataclass, field

from .tools import progress


def si(value: float, unit: str = "") -> str:
    """Three significant digits with a decimal prefix: 1.69M, 119 MB/s."""
    rounded = float(f"{value:.3g}")
    scale, prefix = next(((scale, prefix) for scale, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k"))
                          if rounded >= scale), (1, ""))
    digits = f"{rounded / scale:#.3g}".rstrip(".")
    return f"{digits} {prefix}{unit}" if unit else f"{digits}{prefix}"


def percent_error(measured: float, truth: float) -> str:
    return f"{(measured / truth - 1) * 100:+,.1f}%"


def markdown_rows(columns: list[str], rows: list[list[str]]) -> str:
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n"
                   for line in [columns, ["---"] * len(columns), *rows])


@dataclass
class Table:
    title: str
    columns: list[str]
    method: str = ""
    rows: list[list[str]] = field(default_factory=list)
    figures: list[dict[str, object]] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)  # counts that belong to no row

    def add(self, *cells: str, **figures: object) -> None:
        """Add a row. `figures` are numbers, lists or dataclasses, and are saved as JSON."""
        if len(cells) != len(self.columns):
            raise ValueError(f"{cells} does not fit the columns {self.columns}")
        self.rows.append(list(cells))
        self.figures.append(figures)
        progress("  " + " | ".join(cells))

    def markdown(self) -> str:
        body = markdown_rows(self.columns, self.rows)
        return f"## {self.title}\n\n{body}" + (f"\n{self.method}\n" if self.method else "")
