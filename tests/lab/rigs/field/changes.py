"""Changes that `--what-if` is to predict, and that are then really made."""

import math
import random
from dataclasses import dataclass, replace
from functools import partial

from ..network import TCP_PAYLOAD_SHARE
from . import commands, servers
from .situations import MB, REMOTE_QUERIES, flush, round_trip
from .stand import Conditions, Setup


@dataclass(frozen=True)
class Change:
    program: str
    setup: Setup
    conditions: Conditions
    keys: tuple[str, ...]  # of --what-if
    # The fields of the conditions that change, and by how many times each may become better.
    fields: tuple[str, ...]
    factors: tuple[float, float]
    overwrites: bool = False  # its commits are fdatasync over old data, and not appends

    @property
    def needs_quiet(self) -> bool:
        return bool(self.conditions.cpus) or "cpus" in self.keys

    def drawn(self, chance: random.Random) -> Conditions:
        changed = self.conditions
        for name in self.fields:
            factor = math.exp(chance.uniform(*map(math.log, self.factors)))
            value = getattr(changed, name) * (1 / factor if name.endswith("_seconds") else factor)
            changed = replace(changed, **{name: float(f"{value:.2g}")})
        return changed


def typed(key: str, changed: Conditions) -> str:
    """The value of a key that needs no probe."""
    return {"disk": f"{changed.iops:.0f}IOPS" if changed.iops
            else f"{changed.disk_bytes_per_second / MB:g}MB/s",
            "net": f"{changed.link_bits_per_second / 8 * TCP_PAYLOAD_SHARE / MB:.3g}MB/s",
            "round-trip": f"{changed.round_trip_seconds * 1000:g}ms",
            "cpus": f"{changed.cpus:g}"}[key]


FLUSH, RATE, LINK = ("flush_seconds",), ("disk_bytes_per_second",), ("link_bits_per_second",)
DISTANCE, CPUS = ("round_trip_seconds",), ("cpus",)
BETTER, WORSE = (1.5, 10), (0.3, 0.8)
SLOW_DISK = Conditions(disk_bytes_per_second=10 * MB)
SLOW_LINK = Conditions(link_bits_per_second=40e6)
REDIS = partial(servers.redis, requests_per_second=150)
JOURNAL = partial(servers.repository, path="journal", clients=16)

CHANGES = [
    Change("PostgreSQL", partial(servers.postgres, clients=8), flush(15), ("commit",), FLUSH,
           BETTER,
           overwrites=True),
    Change("PostgreSQL", partial(servers.postgres, clients=8), flush(5), ("data",), FLUSH, WORSE),
    Change("Redis", REDIS, flush(10), ("commit",), FLUSH, BETTER),
    Change("Redis", REDIS, flush(10), ("data",), FLUSH, BETTER),
    Change("etcd", partial(servers.etcd, clients=4), flush(10), ("data",), FLUSH, BETTER),
    Change("Java", JOURNAL, flush(10), ("data",), FLUSH, BETTER),
    Change("Java", JOURNAL, flush(4), ("commit",), FLUSH, WORSE),
    Change("git add", partial(commands.git_add, files=40), flush(10), ("data",), FLUSH, BETTER),
    Change("SQLite", partial(commands.sqlite_inserts, commits=20), flush(6), ("data",), FLUSH,
           BETTER),
    Change("git clone", partial(commands.git_clone, files=45), Conditions(call_seconds=0.002),
           ("data",), ("call_seconds",), (1.5, 5)),
    Change("cp", partial(commands.copy_out, size=10 * MB), SLOW_DISK, ("disk",), RATE, BETTER),
    Change("cp", partial(commands.copy_out, size=10 * MB), SLOW_DISK, ("data",), RATE, WORSE),
    Change("fio", partial(commands.fio_reads, engine="io_uring", depth=32), Conditions(iops=300),
           ("disk",), ("iops",), (1.5, 6)),
    Change("rsync", partial(commands.rsync_upload, size=5 * MB), SLOW_LINK, ("net",), LINK, BETTER),
    Change("nginx", servers.nginx, SLOW_LINK, ("net",), LINK, WORSE),
    Change("curl", partial(commands.download, size=5 * MB), SLOW_LINK, ("net",), LINK, BETTER),
    Change("pgbench", partial(REMOTE_QUERIES, watch_client=True), round_trip(20), ("round-trip",),
           DISTANCE, BETTER),
    Change("rclone", partial(commands.rclone_download, files=80), round_trip(20), ("round-trip",),
           DISTANCE, WORSE),
    Change("xz", partial(commands.compress, size=0.3 * MB), Conditions(cpus=0.2), ("cpus",), CPUS,
           BETTER),
    Change("PostgreSQL", partial(servers.postgres, script="sum", clients=4), Conditions(cpus=0.4),
           ("cpus",), CPUS, (0.4, 3)),
    Change("curl, xz, sync", partial(commands.download_compress_sync, size=0.6 * MB),
           Conditions(link_bits_per_second=8e6, disk_bytes_per_second=MB), ("net", "disk"),
           LINK + RATE, (2, 6)),
    # Each of these changes what does not hold the program up.
    Change("Redis", REDIS, replace(flush(10), link_bits_per_second=100e6), ("net",), LINK, BETTER),
    Change("rsync", partial(commands.rsync_upload, size=5 * MB), replace(SLOW_LINK, cpus=1),
           ("cpus",), CPUS, (1.5, 2)),
    Change("git add", partial(commands.git_add, files=40),
           replace(flush(10), disk_bytes_per_second=200 * MB), ("disk",), RATE, BETTER),
]
