"""The socket kernels beside iperf3 and sockperf, over loopback with the ends on separate cores."""

import json
import os
import re
import socket
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rigs
from rigs.core import Word

from .paired import Comparison, compare, interleave
from .table import Table, si
from .tools import Document, ioceil, progress, totals

ROUNDS = 9
SECONDS = 1
DATAGRAM_BYTES = 64
LOOPBACK = "127.0.0.1"
LISTENING = "0A"

STREAM_METHOD = f"""\
One TCP stream with cubic, for {SECONDS} s, the sender pinned to one core and the receiver to
another. Every receiver copies, and every rate is the receiver's. By default ioceil's sender passes
pages by reference, as `iperf3 -Z` does, and plain iperf3's copies; the last row has both senders
copy. The ratio is the median of paired runs, with its range."""

DATAGRAM_METHOD = f"""\
One UDP flow of {DATAGRAM_BYTES}-byte datagrams, as fast as one core sends them, for {SECONDS} s.
Each is its own packet (`--batch 1`), and rates are of those that the receiver, on another core,
got."""

RR_METHOD = f"""\
One TCP connection, 64 bytes each way, for {SECONDS} s, the ends pinned to separate cores. Both
tools use the system's congestion control and sleep in the kernel until the answer comes; neither
spins. The figure is the median of whole round trips
(`sockperf ping-pong --tcp --full-rtt`), so a ratio under 1 is better."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def await_listener(port: int) -> None:
    """Without connecting, which would use up a server that takes one client."""
    row = f":{port:04X} 00000000:0000 {LISTENING}"
    rigs.wait_until(lambda: row in Path("/proc/net/tcp").read_text(), f"a listener on {port}")


def ours(near: int, far: int, *arguments: Word) -> Document:
    return totals(ioceil("net", "--cpus", near, "--far-cpus", far, "--time", SECONDS,
                         *arguments))[0]


def our_stream(near: int, far: int, *arguments: Word) -> float:
    total = ours(near, far, "--streams", 1, "--congestion", "cubic", *arguments)
    return float(total["bytes_per_second"] * 8)


def our_datagrams(near: int, far: int) -> float:
    # A rate out of reach, so that there is no search for one without loss.
    return float(ours(near, far, "--test", "udp", "--block", DATAGRAM_BYTES, "--batch", 1,
                      "--rate", "10GB/s")["ops_per_second"])


def iperf3(near: int, far: int, *arguments: Word) -> float:
    """The bits a second that the receiver got."""
    port = free_port()
    with rigs.background("taskset", "-c", far, "iperf3", "--server", "--one-off", "--bind",
                         LOOPBACK, "--port", port):
        await_listener(port)
        output = rigs.step("taskset", "-c", near, "iperf3", "--client", LOOPBACK, "--port", port,
                           "--json", "--time", SECONDS, *arguments)
    return float(json.loads(output)["end"]["sum_received"]["bits_per_second"])


def sockperf(near: int, far: int) -> float:
    port = free_port()
    where = ("--tcp", "--ip", LOOPBACK, "--port", port)
    with rigs.background("taskset", "-c", far, "sockperf", "server", *where):
        await_listener(port)
        output = rigs.step("taskset", "-c", near, "sockperf", "ping-pong", *where, "--full-rtt",
                           "--msg-size", 64, "--time", SECONDS)
    median = re.search(r"percentile 50\.000 =\s*([\d.]+)", output)
    if not median:
        raise rigs.RigError(f"sockperf printed no median:\n{output}")
    return float(median[1]) * 1e3


def streams(near: int, far: int) -> Table:
    rigs.need("iperf3", "taskset")
    table = Table("One TCP stream on loopback",
                  ["ioceil net", "Peer", "ioceil", "Peer's rate", "Ratio"], STREAM_METHOD)
    plain, default, tuned, copying = interleave(
        partial(iperf3, near, far, "--congestion", "cubic"), partial(our_stream, near, far),
        partial(iperf3, near, far, "--congestion", "cubic", "-Z", "-l", "1M"),
        partial(our_stream, near, far, "--zero-copy", "off"), rounds=ROUNDS)
    for name, peer, rates in (
            ("defaults", "iperf3", Comparison(default, plain)),
            ("defaults", "iperf3 -Z -l 1M", Comparison(default, tuned)),
            ("--zero-copy off", "iperf3", Comparison(copying, plain))):
        table.add(name, peer, *rates.cells(lambda rate: si(rate, "bit/s")), rates=rates)
    return table


def datagrams(near: int, far: int) -> Table:
    def theirs() -> float:
        bits = iperf3(near, far, "--udp", "--bitrate", 0, "--length", DATAGRAM_BYTES)
        return bits / 8 / DATAGRAM_BYTES

    table = Table("Small packets on loopback", ["Work", "ioceil", "iperf3", "Ratio"],
                  DATAGRAM_METHOD)
    rates = compare(partial(our_datagrams, near, far), theirs, ROUNDS)
    table.add(f"udp, {DATAGRAM_BYTES} B", *rates.cells(lambda rate: si(rate) + "/s"), rates=rates)
    return table


def round_trips(near: int, far: int) -> Table:
    rigs.need("sockperf", "taskset")
    table = Table("One request at a time on loopback", ["Work", "ioceil", "sockperf", "Ratio"],
                  RR_METHOD)
    times = compare(lambda: float(ours(near, far, "--clients", 1)["latency_ns"]["p50"]),
                    partial(sockperf, near, far))
    table.add("rr, 64 B, median round trip", *times.cells(lambda ns: f"{ns / 1e3:.1f} us"),
              nanoseconds=times)
    return table


def run() -> Iterator[Table]:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        progress("skipped: the two ends need a core each")
        return
    yield streams(cpus[0], cpus[1])
    yield datagrams(cpus[0], cpus[1])
    yield round_trips(cpus[0], cpus[1])
