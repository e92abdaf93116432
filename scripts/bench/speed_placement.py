"""How long a large machine takes to read and to plan."""

import statistics
import time
from collections.abc import Iterator

from . import Table, ioceil

MACHINES = ["pack:2 numa:1 l3:1 core:16 pu:2", "pack:2 numa:4 l3:4 core:16 pu:2"]
RUNS = 9


def run() -> Iterator[Table]:
    table = Table("Planning placement", ["Cores", "Threads", "Nodes", "Median", "Slowest"],
                  f"The wall time of {RUNS} runs of `ioceil topo --json` under HWLOC_SYNTHETIC, "
                  "each of which loads the topology and orders every CPU for workers.")
    for description in MACHINES:
        seconds = []
        for _ in range(RUNS):
            start = time.monotonic()
            result = ioceil("topo", prefix=["env", f"HWLOC_SYNTHETIC={description}"])
            seconds.append(time.monotonic() - start)
        machine = result["machines"][0]
        table.add(str(machine["cores"]), str(len(machine["allowed_cpus"])),
                  str(machine["node_count"]), f"{statistics.median(seconds) * 1e3:.0f} ms",
                  f"{max(seconds) * 1e3:.0f} ms", seconds=seconds)
    yield table
