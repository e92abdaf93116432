"""A shaped link in front of a throttled disk: how close ingest comes to the lower of the two."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import rigs
from rigs.core import MIB

from .table import Table, percent_error, si
from .tools import BINARY, Document, ioceil, totals

OBJECTS = 24
WORKLOAD_SECONDS = 8
TARGET = 0.95
PORT = 7801
CAUSES = {"cgroup": "throttle", "hidden": "disk"}

METHOD = f"""\
The client and `serve --dir` are in two network namespaces, and the link's figure is what TCP can
carry over it. The server stores on a new ext4 loop disk. A `cgroup` limit is a rule that it can
read, and should be named `throttle`; a `hidden` one is a token bucket below the block device, and
should be named `disk`. Each workload is {OBJECTS} objects that would take {WORKLOAD_SECONDS} s at
the lower limit, each committed before it is acknowledged. The first two errors are those of the
rungs that measure the link and the disk alone."""


@dataclass(frozen=True)
class Case:
    link: float
    disk: float
    kind: str


CASES = [Case(link, disk, kind) for kind in CAUSES
         for link, disk in ((28e6, 119e6), (28e6, 8e6), (10e6, 26.6e6), (117.7e6, 50e6))]


def measure(case: Case) -> Document:
    with ExitStack() as built:
        near, far = built.enter_context(rigs.link(case.link * 8 / rigs.TCP_PAYLOAD_SHARE))
        channel = built.enter_context(rigs.channel()) if case.kind == "hidden" else None
        size = 1024 * MIB
        disk = built.enter_context(
            rigs.hidden_disk(channel, size=size) if channel else rigs.disk(size=size))
        group = []
        if channel:
            channel.limit(case.disk)
        else:
            group = built.enter_context(rigs.throttle(disk, case.disk)).prefix
        token = built.enter_context(rigs.scratch_directory()) / "token"
        token.touch(0o600)
        token.write_text(secrets.token_hex(16))
        built.enter_context(rigs.background(*far.prefix, *group, BINARY, "serve", "--listen",
                                            far.address, "--dir", disk.path, "--token-file", token))
        far.wait_for_port(PORT)
        object_bytes = round(min(case.link, case.disk) * WORKLOAD_SECONDS / OBJECTS)
        result = ioceil("ingest", "--peer", far.address, "--token-file", token,
                        "--objects", OBJECTS, "--object-size", object_bytes, prefix=near.prefix)
    return result


def run() -> Iterator[Table]:
    table = Table("Ingest over a known link onto a known disk",
                  ["Link", "Disk", "Kind", "Link error", "Disk error", "Ingest", "Of the lower",
                   "Costliest", "Limit", "Right"], METHOD)
    for case in CASES:
        result = measure(case)
        rates = {rung["stage"]: rung["bytes_per_second"] for rung in result["measurements"]}
        top = totals(result)[0]
        share = top["bytes_per_second"] / min(case.link, case.disk)
        named = top["ingest"]["costliest"], top["limit"]
        truth = ("network", "network") if case.link < case.disk else ("disk", CAUSES[case.kind])
        is_right = share >= TARGET and named == truth
        table.add(si(case.link, "B/s"), si(case.disk, "B/s"), case.kind,
                  percent_error(rates["network"], case.link),
                  percent_error(rates["disk"], case.disk), si(top["bytes_per_second"], "B/s"),
                  f"{share:.1%}", *named, "yes" if is_right else "**no**", case=case, rates=rates)
    yield table
