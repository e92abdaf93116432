"""Programs that the rules and the model were not written against. Do not tune on them."""

from functools import partial

from ..core import Word, need, step
from .changes import BETTER, CPUS, DISTANCE, FLUSH, RATE, SLOW_DISK, WORSE, Change
from .commands import command
from .servers import WRK_RATE, web_root, wrk
from .situations import MB, Situation, flush, round_trip
from .stand import Conditions, Program, Stand, random_file, text_file, tree

NODE_SERVER = """
const fs = require("fs/promises");
fs.open(process.argv[1] + "/events.log", "a").then(log => require("http").createServer(
    async (request, answer) => {
        await log.write(request.url.padEnd(300) + "\\n");
        await log.sync();
        answer.end();
    }).listen(8080));
"""
PERL_WORKERS = """
my ($folder, $turns, $shared) = @ARGV;
for my $worker (1 .. 8) {
    next if fork;
    open my $lock, ">", "$folder/lock" . ($shared ? "" : $worker);
    for (1 .. $turns / 8) { flock $lock, 2; select undef, undef, undef, 0.01; flock $lock, 8 }
    exit;
}
1 while wait > 0;
"""


def mariadb(stand: Stand, inserts: float) -> Program:
    need("mariadb-install-db", "mariadbd", "mariadb-slap")
    settings = ["--no-defaults", f"--datadir={stand.data}/mariadb", "--innodb-log-file-size=16M"]
    step("mariadb-install-db", *settings, "--skip-test-db")
    pid = stand.serve(3306, "mariadbd", *settings, "--user=root", "--skip-grant-tables",
                      "--skip-name-resolve", f"--socket={stand.scratch}/socket")
    client = ["--no-defaults", f"--host={stand.address}"]
    step(*stand.client, "mariadb", *client, "-e",
         "CREATE DATABASE lab; CREATE TABLE lab.log(id SERIAL, entry TEXT)")
    count = round(inserts * stand.seconds)
    return Program([*stand.client, "mariadb-slap", *client, "--create-schema=lab",
                    "--concurrency=8",
                    f"--number-of-queries={count}",
                    "--query=INSERT INTO log(entry) VALUES(UUID())"],
                   pid, operations=count)


def node(stand: Stand) -> Program:
    need("node")
    pid = stand.serve(8080, "node", "-e", NODE_SERVER, stand.data)
    return Program(wrk(stand, 8, f"http://{stand.address}:8080/event"), pid, WRK_RATE)


def perl(stand: Stand, shared: int = 1) -> Program:
    return command(stand, "perl", "-e", PERL_WORKERS, stand.scratch, 100 * stand.seconds, shared,
                   operations=100)


def wget(stand: Stand, files: float) -> Program:
    root, url, _ = web_root(stand, "autoindex on;")
    tree(root, files * stand.seconds, in_each=1000)
    need("wget")
    return command(stand, *stand.client, "wget", "--no-proxy", "--no-hsts", "--quiet",
                   "--recursive",
                   "--directory-prefix", stand.scratch, url, operations=files, size=2000 * files)


def unzip(stand: Stand, files: float) -> Program:
    source = tree(stand.scratch / "source", files * stand.seconds)
    step("env", "-C", source, "zip", "-qr", "../files.zip", ".")
    return command(stand, "unzip", "-q", stand.scratch / "files.zip", "-d", stand.data,
                   operations=files)


def du(stand: Stand, folders: float) -> Program:
    source = tree(stand.data / "source", folders * stand.seconds, 0, in_each=1)
    stand.forget()
    return command(stand, "du", "-s", source, operations=folders)


def pigz(stand: Stand, size: float) -> Program:
    return command(stand, "pigz", "--keep", text_file(stand.scratch / "text", size * stand.seconds),
                   size=size)


def borg(stand: Stand, size: float) -> Program:
    need("borg")
    run: list[Word] = ["env", f"BORG_BASE_DIR={stand.scratch}", "borg"]
    step(*run, "init", "--encryption=none", stand.scratch / "repository")
    file = random_file(stand.data / "file", size * stand.seconds)
    stand.forget()
    return command(stand, *run, "create", f"{stand.scratch}/repository::first", file, size=size)


def grep(stand: Stand) -> Program:
    file = text_file(stand.data / "text", 20 * MB)
    stand.forget()
    step(*stand.confined, "dd", f"if={file}", "of=/dev/null")
    return command(stand, "grep", "--count", "abcd", *[file] * round(stand.seconds), size=20 * MB)


def socat(stand: Stand, size: float) -> Program:
    need("socat")
    stand.serve(7000, "socat", "-u", "TCP-LISTEN:7000,fork", "OPEN:/dev/null")
    file = random_file(stand.scratch / "file", size * stand.seconds)
    return command(stand, *stand.client, "socat", "-u", f"OPEN:{file}", f"TCP:{stand.address}:7000",
                   size=size)


MARIADB = partial(mariadb, inserts=400)
BORG = partial(borg, size=8 * MB)
PIGZ = partial(pigz, size=3 * MB)
WGET = partial(wget, files=45)

SITUATIONS = {
    "mariadb": Situation("8 clients insert rows; a flush takes 8 ms", "MariaDB", "sync", MARIADB,
                         flush(8)),
    "node": Situation("syncs a log for each request; a flush takes 8 ms", "Node.js", "sync", node,
                      flush(8), names="events.log"),
    "perl": Situation("8 processes hold one file lock for 10 ms each", "Perl", "lock", perl,
                      relaxed=partial(perl, shared=0)),
    "wget": Situation("mirrors small files over a 20 ms round trip", "wget", "round-trip", WGET,
                      round_trip(20), round_trip(2)),
    "unzip": Situation("extracts onto a mount with 2 ms for each call", "unzip", "metadata",
                       partial(unzip, files=45), Conditions(call_seconds=0.002),
                       Conditions(call_seconds=1e-6)),
    "du": Situation("sums a tree on a disk that seeks for 8 ms", "du", "metadata",
                    partial(du, folders=100), Conditions(request_seconds=0.008)),
    "pigz": Situation("compresses under a quota of a fifth of a core", "pigz", "throttle", PIGZ,
                      Conditions(cpus=0.2)),
    "borg": Situation("backs up a file from a disk of 10 MB/s", "borg", "disk", BORG, SLOW_DISK),
    "grep": Situation("searches a 20 MB file again and again in 12 MB of memory", "grep", "memory",
                      grep, Conditions(disk_bytes_per_second=20 * MB, memory_bytes=12 << 20),
                      Conditions(disk_bytes_per_second=20 * MB, memory_bytes=256 << 20)),
    "socat": Situation("sends a file over 30 Mbit/s", "socat", "network",
                       partial(socat, size=3.6 * MB), Conditions(link_bits_per_second=30e6)),
}

CHANGES = [
    Change("MariaDB", MARIADB, flush(10), ("data",), FLUSH, BETTER),
    Change("Node.js", node, flush(5), ("data",), FLUSH, WORSE),
    Change("wget", WGET, round_trip(20), ("round-trip",), DISTANCE, BETTER),
    Change("borg", BORG, SLOW_DISK, ("disk",), RATE, BETTER),
    Change("pigz", PIGZ, Conditions(cpus=0.2), ("cpus",), CPUS, BETTER),
]
