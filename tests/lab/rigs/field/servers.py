"""Servers, each with the load generator that is usual for it."""

import glob
import shutil
import sys
from pathlib import Path

from ..core import PROJECT, MissingPackage, Word, need, step
from ..disks import succeeds
from ..nginx import webdav
from ..processes import wait_until
from .stand import AS_NOBODY, START_SECONDS, Program, Stand, random_file

HELPERS = PROJECT / "tests/lab/helpers"
WRK_RATE = r"Requests/sec: +([\d.]+)"
PGBENCH_RATE = r"tps = ([\d.]+)"
REDIS_RATE = r"([\d.]+) requests per second"

# Only the commit waits for the disk, and no two clients want the same row.
PGBENCH_SCRIPTS = {
    "update": "\\set id random(1, 100000)\n"
              "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :id;",
    "select": "\\set id random(1, 100000)\nSELECT abalance FROM pgbench_accounts WHERE aid = :id;",
    "sum": "SELECT sum(abalance) FROM pgbench_accounts;",
    "slow-update": "\\set id random(1, :rows)\nBEGIN;\n"
                   "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :id;\n"
                   "SELECT pg_sleep(0.01);\nCOMMIT;",
    "open-transaction": "\\set id random(1, :rows)\nBEGIN;\n"
                        "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :id;\n"
                        "\\sleep 10 ms\nCOMMIT;",
}


def wrk(stand: Stand, connections: int, url: str, *options: Word) -> list[Word]:
    need("wrk")
    return [*stand.client, "wrk", "-t1", f"-c{connections}", f"-d{round(stand.seconds)}s",
            "--timeout=20s", *options, url]


def postgres_program(name: str) -> str:
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}")) or [shutil.which(name) or ""]
    if not found[-1]:
        raise MissingPackage(f"PostgreSQL's {name} is not installed")
    return found[-1]


def postgres(stand: Stand, script: str = "update", clients: int = 32, rows: int = 1,
             rate: float = 0, watch_client: bool = False, durable: bool = True) -> Program:
    home = stand.data / "postgres"
    step(*AS_NOBODY, postgres_program("initdb"), "--no-sync", "--auth=trust", "--username=lab",
         "--no-locale", home)
    with (home / "pg_hba.conf").open("a") as rules:
        rules.write("host all all 198.18.0.0/16 trust\n")
    settings = {"listen_addresses": "*", "unix_socket_directories": "", "max_connections": 200,
                "shared_buffers": "64MB", "full_page_writes": "off", "autovacuum": "off",
                "jit": "off", "synchronous_commit": "on" if durable else "off",
                "max_parallel_workers_per_gather": 0, "dynamic_shared_memory_type": "mmap"}
    pid = stand.serve(5432, *(() if watch_client else stand.confined), *AS_NOBODY,
                      postgres_program("postgres"), "-D", home,
                      *(f"--{name}={value}" for name, value in settings.items()))
    stand.undo.callback(stop_postgres, home)
    pgbench = [postgres_program("pgbench"), "--username=lab"]
    local = [*stand.hosts[1].network_prefix, *pgbench, "--host=127.0.0.1"]
    wait_until(lambda: succeeds(*local, "--initialize", "--init-steps=dtGvp", "postgres"),
               "PostgreSQL", START_SECONDS)
    file = stand.scratch / "script.sql"
    file.write_text(PGBENCH_SCRIPTS[script])
    driver = [*stand.client, *pgbench, f"--host={stand.address}", "--no-vacuum", f"--file={file}",
              f"--client={clients}", f"--time={round(stand.seconds)}", f"--define=rows={rows}",
              "--protocol=prepared", *([f"--rate={rate}"] if rate else []), "postgres"]
    return Program(driver, None if watch_client else pid, PGBENCH_RATE,
                   operations=PGBENCH_SCRIPTS[script].count(";"))


def stop_postgres(home: Path) -> None:
    """Killed, it would leave its shared memory behind."""
    succeeds(*AS_NOBODY, postgres_program("pg_ctl"), "stop", "--mode=immediate", "-D", home)


def etcd(stand: Stand, clients: int = 16) -> Program:
    need("etcd")
    url = f"http://{stand.address}:2379"
    pid = stand.serve(2379, *stand.confined, "etcd", f"--data-dir={stand.data}/etcd",
                      f"--listen-client-urls={url}", f"--advertise-client-urls={url}")
    wait_until(lambda: succeeds(*stand.client, "curl", "-sf", "--noproxy", "*", f"{url}/health"),
               "etcd", START_SECONDS)
    script = stand.scratch / "put.lua"
    script.write_text(f"""wrk.method = "POST"
                          wrk.body = '{{"key": "a2V5", "value": "{"eHh4" * 85}"}}'""")
    return Program(wrk(stand, clients, f"{url}/v3/kv/put", "-s", script), pid, WRK_RATE)


def redis(stand: Stand, requests_per_second: float, test: str = "set", clients: int = 4,
          durable: bool = True, watch_client: bool = False) -> Program:
    """Its benchmark takes a count and no time, so it needs the rate to expect."""
    need("redis-server", "redis-benchmark")
    storing: list[Word] = ["--dir", stand.data, "--appendonly", "yes", "--appendfsync", "always",
                           "--auto-aof-rewrite-percentage", 0] if durable else []
    pid = stand.serve(6379, *(() if watch_client else stand.confined), "redis-server", "--save", "",
                      "--protected-mode", "no", *storing)
    driver: list[Word] = [*stand.client, "redis-benchmark", "-h", stand.address, "-q", "-t", test,
                          "-c", clients, "-d", 4096 if durable else 64, "-r", 1000,
                          "-n", round(requests_per_second * stand.seconds)]
    return Program(driver, None if watch_client else pid, REDIS_RATE)


def repository(stand: Stand, path: str, threads: int = 200, clients: int = 64,
               pause_milliseconds: int = 0) -> Program:
    need("java")
    pid = stand.serve(8080, *stand.confined, "java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                      "-Xmx256m", HELPERS / "Repository.java",
                      stand.data if path == "journal" else stand.scratch, 8080, threads)
    script = stand.scratch / "pause.lua"
    script.write_text(f"function delay() return {pause_milliseconds} end")
    return Program(wrk(stand, clients, f"http://{stand.address}:8080/{path}",
                       *(["-s", str(script)] if pause_milliseconds else [])), pid, WRK_RATE)


def web_root(stand: Stand, directives: str = "") -> tuple[Path, str, int]:
    """nginx on the second host, serving from memory: its files, its URL and its pid."""
    server = stand.undo.enter_context(webdav(stand.hosts[1], directives=directives))
    return server.files, server.url, server.pid


def nginx(stand: Stand, size: int = 250_000, clients: int = 4) -> Program:
    files, url, pid = web_root(stand)
    random_file(files / "object", size)
    return Program(wrk(stand, clients, f"{url}object"), pid, WRK_RATE, size=size)


def two_sends(stand: Stand, nodelay: bool = False) -> Program:
    script = HELPERS / "two_sends.py"
    stand.serve(7000, sys.executable, script, "serve", 7000)
    return Program([*stand.client, sys.executable, "-S", script, stand.address, 7000, stand.seconds,
                    "nodelay" if nodelay else ""], rate_pattern=r"([\d.]+) answers/s")
