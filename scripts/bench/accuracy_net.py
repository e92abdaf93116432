"""Links of known speed: what ioceil and iperf3 make of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rigs
from rigs.core import Word

from .table import Table, percent_error, si
from .tools import BINARY, Document, ioceil, totals

SECONDS = 3
SPEEDS = (80e6, 1e9, 4e9)
GIGABIT = 1e9
RESPONSE_BYTES = (2048, 4096, 20480)
REQUEST_BYTES = 64
PORT = 7801
FRAME_BYTES, SEGMENT_BYTES, DATAGRAM_BYTES = 1514, 1448, 1472

LINK = f"""\
The ends are in two network namespaces, joined by a veth pair that a token bucket shapes in both
directions. Each window is {SECONDS} s, and every other parameter is left to the tool."""

Measure = Callable[..., Document]


@contextmanager
def served(near: rigs.Host, far: rigs.Host) -> Iterator[Measure]:
    def measure(*arguments: Word) -> Document:
        return totals(ioceil("net", far.address, "--time", SECONDS, *arguments,
                             prefix=["env", "-u", "IOCEIL_TOKEN", *near.prefix]))[0]

    with rigs.background(*far.prefix, BINARY, "serve", "--listen", far.address, "--no-auth"):
        far.wait_for_port(PORT)
        yield measure


def streams() -> Table:
    table = Table("TCP over a link of known speed",
                  ["Link", "Direction", "Truth", "ioceil", "Error", "Limit", "iperf3", "Its error"],
                  f"{LINK} The truth is {SEGMENT_BYTES}/{FRAME_BYTES} of the link's speed.")
    for speed in SPEEDS:
        truth = speed * rigs.TCP_PAYLOAD_SHARE
        with rigs.link(speed) as (near, far), served(near, far) as measure:
            for options in ((), ("--reverse",)):
                total = measure(*options)
                rate = total["bytes_per_second"] * 8
                peer = rigs.peers.iperf3(near, far, "--time", SECONDS, *options)
                table.add(si(speed, "bit/s"), total["direction"], si(truth, "bit/s"),
                          si(rate, "bit/s"), percent_error(rate, truth), total["limit"],
                          si(peer, "bit/s"), percent_error(peer, truth),
                          truth=truth, ioceil=rate, iperf3=peer)
    return table


def responses_per_second(size: int) -> float:
    """Each response takes whole frames, the last of them short."""
    frames = -(-size // SEGMENT_BYTES)
    return GIGABIT / 8 / (size + frames * (FRAME_BYTES - SEGMENT_BYTES))


def requests() -> Table:
    table = Table("Requests over a gigabit link",
                  ["Response", "Clients", "Truth", "ioceil", "Error", "Limit"],
                  f"{LINK} The truth is the number of responses, with their headers, that the "
                  "link carries in a second.")
    with rigs.link(GIGABIT) as (near, far), served(near, far) as measure:
        for size in RESPONSE_BYTES:
            total = measure("--request", REQUEST_BYTES, "--response", size)
            rate, truth = total["ops_per_second"], responses_per_second(size)
            table.add(f"{size // 1024} KiB", str(total["clients"]), f"{truth:,.0f}/s",
                      f"{rate:,.0f}/s", percent_error(rate, truth), total["limit"],
                      truth=truth, ioceil=rate)
    return table


def datagrams() -> Table:
    table = Table("UDP through a switch port of known speed",
                  ["Port", "Truth", "ioceil", "Error", "Loss", "Limit"],
                  "The shaper is beyond a bridge, so it drops what it cannot carry and the sender "
                  f"has to find the rate. The truth is {DATAGRAM_BYTES}/{FRAME_BYTES} of the "
                  "port's speed.")
    for speed in SPEEDS[:2]:
        with rigs.bridge(2) as (near, far), served(near, far) as measure:
            far.shape(speed, send=False)
            total = measure("--test", "udp")
        rate, truth = total["bytes_per_second"] * 8, speed * DATAGRAM_BYTES / FRAME_BYTES
        table.add(si(speed, "bit/s"), si(truth, "bit/s"), si(rate, "bit/s"),
                  percent_error(rate, truth), f"{total['net']['udp']['loss_share']:.2%}",
                  total["limit"], truth=truth, ioceil=rate)
    return table


def run() -> Iterator[Table]:
    yield streams()
    yield requests()
    yield datagrams()
