"""Real S3 stores behind a shaped link: how close ingest comes to the link."""

import os
from collections.abc import Iterator

import rigs
from rigs.mock_stores import BUCKET, KEY_ID, REGION, SECRET
from rigs.s3_stores import PROGRAMS, s3_store

from .table import Table, percent_error, si
from .tools import ioceil, progress, totals

LINK = 10e6
WORKLOADS = {"256 KiB": ("--objects", "400", "--object-size", "256k", "--workers", "8"),
             "17 MiB, in parts": ("--objects", "8", "--object-size", "17M")}

METHOD = """\
The client and the store are in two network namespaces, and the link's figure is what TCP can carry
over it. The store keeps its data in memory. The prefix has spaces, signs and letters that must be
escaped. Every object is read back and checked."""


def measure(make: str, table: Table) -> None:
    with (rigs.link(LINK * 8 / rigs.TCP_PAYLOAD_SHARE) as (near, far),
          s3_store(make, far) as store):
        account = ["env", *(f"--unset={name}" for name in os.environ if name.startswith("AWS_")),
                   f"AWS_ENDPOINT_URL={store.url}", f"AWS_REGION={REGION}",
                   f"AWS_ACCESS_KEY_ID={KEY_ID}", f"AWS_SECRET_ACCESS_KEY={SECRET}"]
        for name, workload in WORKLOADS.items():
            result = ioceil("ingest", "--url", f"s3://{BUCKET}/a b+c&d=é", *workload, "--read-back",
                            prefix=[*near.prefix, *account])
            rates = [total["bytes_per_second"] for total in totals(result)]
            table.add(make, name, si(LINK, "B/s"), *(percent_error(rate, LINK) for rate in rates),
                      rates=rates)


def run() -> Iterator[Table]:
    table = Table("S3 stores behind a known link",
                  ["Store", "Objects", "Link", "Upload error", "Read-back error"], METHOD)
    for make in PROGRAMS:
        try:
            measure(make, table)
        except rigs.Unavailable as reason:
            progress(f"skipped: {reason}")
    if table.rows:
        yield table
