"""What watching costs: a busy server's rate under the tracer, and sampling a crowd of threads."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from rigs.field import servers
from rigs.field.stand import Conditions, Setup, prepared
from rigs.field.situations import flush

from . import Comparison, Table, si
from .field import Watched, seconds_of_run, watch
from .paired import interleave

CROWD = 2000
LOADS: dict[str, Setup] = {
    "pgbench, 8 clients select": partial(servers.postgres, script="select", clients=8),
    "pgbench, 8 clients update": partial(servers.postgres, clients=8, durable=False),
    "redis-benchmark, 50 clients": partial(servers.redis, requests_per_second=50_000, test="get",
                                           clients=50, durable=False),
    "redis-benchmark, 1 client": partial(servers.redis, requests_per_second=15_000, test="get",
                                         clients=1, durable=False),
}

COST_METHOD = """\
The server and its load share this machine's cores, and wait for no disk. Runs alternate between
`ioceil explain --trace on --pid PID -- LOAD` and the load alone, and the rates are the load's own.
The ratio is the median of the pairs, with its range. The last two columns are ioceil's own."""

CROWD_METHOD = """\
A Java server whose pool fsyncs a journal under a lock, with 64 clients. Watching is ioceil's own
share of one core, and memory its peak resident size."""


def cost(table: Table, name: str, setup: Setup) -> None:
    runs: list[Watched] = []
    with prepared(setup, Conditions(), seconds_of_run()) as (stand, program):
        def traced() -> float:
            runs.append(watch(stand, program, ["--trace", "on"]))
            return runs[-1].rate

        program.run()
        rates = Comparison(*interleave(traced, program.run, rounds=7))
    tracing = [run.result["recordings"][0]["tracing"] for run in runs]
    table.add(name, *rates.cells(lambda rate: f"{si(rate)}/s"),
              *(f"{median(one[share] for one in tracing):.1%}"
                for share in ("cost_share", "paused_share")), rates=rates)


def crowd(table: Table, mode: str) -> None:
    setup = partial(servers.repository, path="journal", threads=CROWD)
    with prepared(setup, flush(5), 10) as (stand, program):
        peak = stand.scratch / "peak"
        result = watch(stand, program, ["--trace", mode], ["time", "-f%M", "-o", peak]).result
        kibibytes = int(peak.read_text())
    recording = result["recordings"][0]
    table.add(f"`--trace {mode}`", f"{recording['overhead_share']:.1%}", si(kibibytes * 1024, "B"),
              f"`{result['verdicts'][0]['cause']}`")


def run() -> Iterator[Table]:
    table = Table("The cost of tracing",
                  ["Load", "Traced", "Alone", "Ratio", "Cost", "Paused"], COST_METHOD)
    for name, setup in LOADS.items():
        cost(table, name, setup)
    yield table
    table = Table(f"Watching {CROWD:,} threads", ["", "Watching", "Memory", "Cause"], CROWD_METHOD)
    for mode in ("off", "on"):
        crowd(table, mode)
    yield table
