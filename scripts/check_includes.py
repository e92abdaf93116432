"""Check that each folder includes only the folders to its left in LAYERS."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

LAYERS = ("base < stats < kernels, model < topo, process < observe, wire "
          "< run, import, diagnose < jobs, report < cli")
RANK = {folder: rank for rank, group in enumerate(LAYERS.split(" < "))
        for folder in group.split(", ")}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def folder_of(file: Path) -> str | None:
    """The layer of a file, given from the project's root; tests belong to none."""
    if file.parts[0] == "kernels":
        return "kernels"
    if file.parts[0] == "src":
        return file.parts[1] if len(file.parts) > 2 else "cli"
    return None


def objection(folder: str, quote: str, header: PurePosixPath) -> str | None:
    included = header.parts[0]
    if included not in RANK or ".." in header.parts:
        is_ours = quote == '"' or included == "src"
        return 'name the folder, as in "base/error.h"' if is_ours else None
    if included != folder and RANK[included] >= RANK[folder]:
        return f"{folder} may include only folders to its left in {LAYERS}"
    return None


def problems(file: Path) -> Iterator[str]:
    folder = folder_of(file)
    if folder is None:
        return
    if folder not in RANK:
        yield f"{file}: the folder {folder} has no place in {LAYERS}"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if match and (reason := objection(folder, match[1], PurePosixPath(match[2]))):
            yield f"{file}:{number}: includes {match[2]}: {reason}"


def main() -> int:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
