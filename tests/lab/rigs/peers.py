"""fio and iperf3, as independent witnesses of a rig's speed."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .core import Word, need, step
from .network import Host
from .processes import background

IPERF3_PORT = 5201


def fio(file: Path, *options: str, prefix: Sequence[Word] = ()) -> dict[str, Any]:
    """Run one job and return its figures, which are under "read" and "write" ."""
    need("fio")
    output = step(*prefix, "fio", "--name=job", f"--filename={file}", "--output-format=json",
                  "--group_reporting", *options, timeout=120)
    figures: dict[str, Any] = json.loads(output[output.index("{"):])["jobs"][0]
    return figures


def iperf3(client: Host, server: Host, *options: Word) -> float:
    """The bits per second that the receiver got."""
    need("iperf3")
    with background(*server.prefix, "iperf3", "--server", "--one-off"):
        server.wait_for_port(IPERF3_PORT)
        output = client.run("iperf3", "--client", server.address, "--json", *options)
    return float(json.loads(output)["end"]["sum_received"]["bits_per_second"])
