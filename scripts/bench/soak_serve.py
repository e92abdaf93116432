"""Many short runs against one `ioceil serve`, some of them aborted: does it stay the same size?

    PYTHONPATH=scripts:tests/lab python3 -m bench.soak_serve

RUNS sets their number. The exit status is 1 if the server grew.
"""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import rigs

from .speed_net import LOOPBACK, await_listener, free_port
from .table import Table
from .tools import BINARY, setting

AT_ONCE = 4
WARM_UP_RUNS = 40
CHECKPOINTS = 4
ALLOWED_GROWTH_KIB = 64
TOKEN = os.urandom(16).hex()
LOADS = (["--rate", "1MB/s"], ["--rate", "1MB/s", "--bidir"], ["--test", "udp", "--rate", "1MB/s"],
         ["--clients", "20", "--rate", "1000/s"])
ENDINGS = ("whole", "whole", "killed", "interrupted", "wrong token", "stranger")


@dataclass(frozen=True)
class Footprint:
    descriptors: int
    resident_kib: int
    sessions: int


def footprint(pid: int) -> Footprint:
    """Taken once the last sessions have had time to end."""
    time.sleep(1)
    resident = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert resident
    children = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, check=False)
    return Footprint(len(os.listdir(f"/proc/{pid}/fd")), int(resident[1]),
                     len(children.stdout.split()))


def one_run(port: int, seed: int) -> str:
    chance = random.Random(seed)
    ending = chance.choice(ENDINGS)
    if ending == "stranger":
        with socket.create_connection((LOOPBACK, port)) as connection:
            connection.sendall(b"ioceil\1\1"[:chance.randrange(9)] + chance.randbytes(20))
        return ending
    aborted = ending in ("killed", "interrupted")
    with subprocess.Popen(
            [BINARY, "net", f"{LOOPBACK}:{port}", "--time", "10s" if aborted else "50ms",
             *chance.choice(LOADS)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            env={"IOCEIL_TOKEN": "wrong" if ending == "wrong token" else TOKEN}) as client:
        if aborted:
            time.sleep(chance.uniform(0, 0.15))
            client.send_signal(signal.SIGKILL if ending == "killed" else signal.SIGINT)
        output = client.communicate()[0]
    if not aborted and client.returncode != (0 if ending == "whole" else 2):
        raise rigs.RigError(f"run {seed} ended with status {client.returncode}:\n{output}")
    return ending


def main() -> int:
    runs, port = int(setting("RUNS", 1000)), free_port()
    table = Table("The server over many runs",
                  ["Runs", "Descriptors", "Private memory", "Sessions"])
    edges = [WARM_UP_RUNS + runs * step // CHECKPOINTS for step in range(CHECKPOINTS + 1)]
    endings: Counter[str] = Counter()
    sizes = []
    os.environ["IOCEIL_TOKEN"] = TOKEN
    with (rigs.background(BINARY, "serve", "--listen", f"{LOOPBACK}:{port}") as server,
          ThreadPoolExecutor(AT_ONCE) as pool):
        await_listener(port)
        for start, end in zip([0, *edges], edges):
            endings.update(pool.map(lambda seed: one_run(port, seed), range(start, end)))
            sizes.append(size := footprint(server.pid))
            table.add(str(end), str(size.descriptors), f"{size.resident_kib} KiB",
                      str(size.sessions))
    table.method = ", ".join(f"{count} {ending}" for ending, count in endings.most_common())
    print(table.markdown())
    first, last = sizes[0], sizes[-1]
    return int(last.descriptors != first.descriptors or last.sessions > 0 or
               last.resident_kib > first.resident_kib + ALLOWED_GROWTH_KIB)


if __name__ == "__main__":
    sys.exit(main())
