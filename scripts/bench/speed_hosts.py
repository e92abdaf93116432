"""The coordinator's cost and the common start, with up to 64 hosts behind real sshd servers."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rigs.core import RigError, Word
from rigs.sshd import Cluster, cluster

from . import BINARY, Table, setting
from .tools import Document

SIZES = (8, 16, 32, 64)
LOAD = ("--rate", "100kB/s", "--block", "2k", "--streams", "1", "--time", "0.3s")


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: float
    result_bytes: int


def peak_bytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((1024 * float(line.split()[1]) for line in lines if line.startswith("VmHWM")),
               default=0)


def coordinate(hosts: Cluster, count: int, *words: Word) -> tuple[Document, Cost]:
    """Run on the first hosts. The cost is the coordinator's own, without its ssh clients."""
    command = [*hosts.prefix, BINARY, *words, "--json", *hosts.options(BINARY, hosts.names[:count])]
    began = time.monotonic()
    with tempfile.TemporaryFile() as errors, subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.PIPE, stderr=errors,
            pipesize=4096) as process:
        assert process.stdout
        # It is held up on the small pipe with its whole result built, so its memory is at its peak.
        output = os.read(process.stdout.fileno(), 1)
        peak = peak_bytes(process.pid)
        output += process.stdout.read()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        cpu = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
        if process.wait() != 0:
            errors.seek(0)
            raise RigError(f"status {process.returncode}: {errors.read().decode()}")
    return json.loads(output), Cost(time.monotonic() - began, cpu, peak, len(output))


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"


def run() -> Iterator[Table]:
    rounds = round(setting("PAIR_ROUNDS", 7))
    table = Table(
        "Many hosts",
        ["Hosts", "Figures", "Result", "Start skew", "Clock error", "Run", "Coordinator CPU",
         "Per figure", "Peak memory"],
        f"`net --hosts {' '.join(LOAD)} --pair-rounds {rounds}` over ssh, with every host a "
        "network namespace of this one machine. Skew is the widest of all the run's common starts, "
        "and clock error the widest bound on an offset. CPU and memory leave out the ssh clients.")
    with cluster(max(SIZES)) as hosts:
        for count in SIZES:
            result, cost = coordinate(hosts, count, "net", *LOAD, "--pair-rounds", rounds)
            figures = len(result["measurements"])
            skew = result["cluster"]["start_skew_seconds"]
            error = max(host["clock_error_seconds"] for host in result["cluster"]["hosts"])
            table.add(str(count), str(figures), f"{cost.result_bytes / 1e6:.2f} MB",
                      milliseconds(skew), milliseconds(error), f"{cost.seconds:.1f} s",
                      f"{cost.cpu_seconds:.2f} s", f"{cost.cpu_seconds / figures * 1000:.2f} ms",
                      f"{cost.peak_bytes / 1e6:.1f} MB", hosts=count, figures=figures,
                      skew_seconds=skew, clock_error_seconds=error, cost=cost)
    yield table
