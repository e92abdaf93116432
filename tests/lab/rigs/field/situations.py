"""Programs with a known bottleneck, each with the change that proves it by making them faster."""

from dataclasses import dataclass, replace
from functools import partial

from . import commands, servers
from .stand import Conditions, Setup

MB = 1e6
FAST = Conditions()


@dataclass(frozen=True)
class Situation:
    description: str
    program: str
    cause: str
    setup: Setup
    conditions: Conditions = FAST
    relaxed: Conditions | Setup = FAST  # other conditions, or the program run another way
    given: tuple[str, ...] = ()  # a ceiling that no guest could see, as its user would type it
    names: str = ""  # a file or setting that the answer must mention
    phases: tuple[str, ...] = ()

    @property
    def needs_quiet(self) -> bool:
        return self.cause == "cpu" or "cpu" in self.phases or bool(self.conditions.cpus)

    def relax(self) -> "Situation":
        if isinstance(self.relaxed, Conditions):
            return replace(self, conditions=self.relaxed)
        return replace(self, setup=self.relaxed)


def flush(milliseconds: float) -> Conditions:
    return Conditions(flush_seconds=milliseconds / 1000)


def round_trip(milliseconds: float) -> Conditions:
    return Conditions(round_trip_seconds=milliseconds / 1000)


HOT_ROW = partial(servers.postgres, clients=16, durable=False)
REMOTE_QUERIES = partial(servers.postgres, script="select", clients=4)
SEEKING = Conditions(iops=200)
SMALL_MEMORY = Conditions(request_seconds=0.001, memory_bytes=12 << 20)

SITUATIONS = {
    "etcd": Situation(
        "16 clients put keys; a flush takes 8 ms", "etcd", "sync", servers.etcd, flush(8),
        names="wal"),
    "postgres": Situation(
        "32 clients update rows; a flush takes 5 ms", "PostgreSQL", "sync", servers.postgres,
        flush(5), names="pg_wal"),
    "postgres-many": Situation(
        "156 processes; a flush takes 20 ms", "PostgreSQL", "sync",
        partial(servers.postgres, clients=150), flush(20), names="pg_wal"),
    "java-journal": Situation(
        "200 threads fsync a journal under a lock; a flush takes 5 ms", "Java", "sync",
        partial(servers.repository, path="journal"), flush(5), names="journal"),
    "many-files": Situation(
        "commits to 1,000 open files; a flush takes 5 ms", "fio", "sync", commands.fio_many_files,
        flush(5)),
    "redis": Situation(
        "`appendfsync always` with 4 KiB values; a flush takes 5 ms", "Redis", "sync",
        partial(servers.redis, requests_per_second=250), flush(5), names="aof"),
    "sqlite-commits": Situation(
        "a transaction for each row; a flush takes 3 ms", "SQLite", "sync",
        partial(commands.sqlite_inserts, commits=30), flush(3)),
    "git-add": Situation(
        "`add` syncs each object; a flush takes 5 ms", "git", "sync",
        partial(commands.git_add, files=60), flush(5)),
    "small-processes": Situation(
        "a process for each file, which syncs it; a flush takes 10 ms", "sh, dd", "sync",
        partial(commands.small_processes, files=35), flush(10)),
    "tar-sync-mount": Situation(
        "extracts onto a mount with `-o sync`", "tar", "sync",
        partial(commands.tar_extract, files=15),
        Conditions(flush_seconds=0.003, mount_options="sync"), flush(3), names="sync-mount"),
    "java-lock": Situation(
        "a lock is held round a 10 ms call", "Java", "lock",
        partial(servers.repository, path="locked-call", threads=32, clients=16),
        relaxed=partial(servers.repository, path="call", threads=32, clients=16)),
    "hot-row": Situation(
        "16 clients hold one row for 10 ms each", "PostgreSQL", "lock",
        partial(HOT_ROW, script="slow-update"),
        relaxed=partial(HOT_ROW, script="slow-update", rows=100_000)),
    "open-transaction": Situation(
        "the same, while each client thinks for 10 ms", "PostgreSQL", "lock",
        partial(HOT_ROW, script="open-transaction"),
        relaxed=partial(HOT_ROW, script="open-transaction", rows=100_000)),
    "pgbench-far": Situation(
        "4 clients over a 10 ms round trip", "pgbench", "round-trip",
        partial(REMOTE_QUERIES, watch_client=True), round_trip(10), round_trip(2)),
    "postgres-far": Situation(
        "the server of those clients", "PostgreSQL", "round-trip", REMOTE_QUERIES, round_trip(10),
        round_trip(2)),
    "rclone-far": Situation(
        "fetches small objects over a 40 ms round trip", "rclone", "round-trip",
        partial(commands.rclone_download, files=40), round_trip(40), round_trip(5)),
    "nagle": Situation(
        "two small sends and a read, held by Nagle's algorithm", "Python", "round-trip",
        servers.two_sends, relaxed=partial(servers.two_sends, nodelay=True), names="TCP_NODELAY"),
    "index-memory": Situation(
        "a 24 MB index in 12 MB of memory", "SQLite", "memory",
        partial(commands.sqlite_lookups, lookups=700), SMALL_MEMORY,
        replace(SMALL_MEMORY, memory_bytes=256 << 20)),
    "mapped-memory": Situation(
        "the same through mmap", "SQLite", "memory",
        partial(commands.sqlite_lookups, lookups=700, mapped=True), SMALL_MEMORY,
        replace(SMALL_MEMORY, memory_bytes=256 << 20)),
    "git-clone": Situation(
        "clones onto a mount with 1 ms for each call", "git", "metadata",
        partial(commands.git_clone, files=90), Conditions(call_seconds=0.001),
        Conditions(call_seconds=1e-6)),
    "rsync-scan": Situation(
        "finds no change in a tree, on a disk that seeks for 5 ms", "rsync", "metadata",
        partial(commands.rsync_scan, folders=160), Conditions(request_seconds=0.005)),
    "restic": Situation(
        "backs up small files from a disk of 200 IOPS", "restic", "disk",
        partial(commands.restic_backup, files=300), SEEKING, given=("--disk", "200IOPS")),
    "read-ahead": Situation(
        "reads with 16 KiB of read-ahead; a request takes 2 ms", "dd", "concurrency",
        partial(commands.read_through, size=8 * MB),
        Conditions(request_seconds=0.002, read_ahead_kib=16),
        Conditions(request_seconds=0.002, read_ahead_kib=1024), names="read_ahead_kb"),
    "one-request": Situation(
        "libaio with one read in flight; a request takes 2 ms", "fio", "concurrency",
        partial(commands.fio_reads, engine="libaio", depth=1),
        Conditions(request_seconds=0.002, iops=3000),
        partial(commands.fio_reads, engine="libaio", depth=8), given=("--disk", "3000IOPS")),
    "io-uring": Situation(
        "io_uring with 32 reads in flight, on a disk of 500 IOPS", "fio", "disk",
        partial(commands.fio_reads, engine="io_uring", depth=32), Conditions(iops=500),
        Conditions(iops=1500)),
    "slow-read": Situation(
        "copies from a disk of 10 MB/s", "cp", "disk", partial(commands.copy_out, size=10 * MB),
        Conditions(disk_bytes_per_second=10 * MB)),
    "writeback": Situation(
        "copies to a disk of 10 MB/s, and is held back for dirty pages", "cp", "disk",
        partial(commands.copy_in, size=12 * MB),
        Conditions(disk_bytes_per_second=10 * MB, dirty_bytes=8 << 20),
        Conditions(dirty_bytes=8 << 20)),
    "throttled-read": Situation(
        "copies under a cgroup limit of 8 MB/s", "cp", "throttle",
        partial(commands.copy_out, size=8 * MB),
        Conditions(disk_bytes_per_second=8 * MB, throttled=True)),
    "redis-quota": Situation(
        "answers under a quota of a tenth of a core", "Redis", "throttle",
        partial(servers.redis, requests_per_second=6000, test="get", durable=False),
        Conditions(cpus=0.1)),
    "xz": Situation(
        "compresses on one thread", "xz", "cpu", partial(commands.compress, size=0.7 * MB),
        relaxed=partial(commands.compress, size=0.7 * MB, level=0)),
    "nginx-link": Situation(
        "serves objects over 40 Mbit/s", "nginx", "network", servers.nginx,
        Conditions(link_bits_per_second=40e6), Conditions(link_bits_per_second=160e6)),
    "rsync-link": Situation(
        "uploads over 40 Mbit/s", "rsync", "network", partial(commands.rsync_upload, size=5 * MB),
        Conditions(link_bits_per_second=40e6)),
    "phases": Situation(
        "downloads over 10 Mbit/s, compresses, then syncs to a slow disk", "curl, xz, sync",
        "network",
        partial(commands.download_compress_sync, size=1.25 * MB),
        Conditions(link_bits_per_second=10e6, disk_bytes_per_second=1.5 * MB),
        Conditions(disk_bytes_per_second=1.5 * MB), given=("--net", "10Mbit/s"),
        phases=("network", "cpu", "disk")),
    "idle-pool": Situation(
        "200 threads get 20 requests a second", "Java", "none",
        partial(servers.repository, path="nothing", clients=1, pause_milliseconds=50), flush(5)),
    "paced": Situation(
        "copies at the 2 MB/s that its `--bwlimit` allows", "rclone", "none",
        partial(commands.rclone_paced, size=2 * MB), flush(5)),
    "idle": Situation(
        "gets 20 queries a second", "PostgreSQL", "none",
        partial(servers.postgres, script="select", clients=4, rate=20), flush(5)),
}
