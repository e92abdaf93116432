"""Programs that do a piece of work and end. Each takes how much of it to do in a second."""

from ..core import Word, need, step
from .servers import web_root
from .stand import Program, Stand, random_file, text_file, tree

GIT = ["git", "-c", "user.name=lab", "-c", "user.email=lab@example.org", "-c", "safe.directory=*"]
CURL = ["curl", "-sSf", "--noproxy", "*"]


def command(stand: Stand, *words: Word, operations: float = 0, size: float = 0) -> Program:
    """`operations` and `size` are for each of the stand's seconds."""
    need(str(words[0]))
    return Program([*stand.confined, *words], operations=operations * stand.seconds,
                   size=size * stand.seconds)


def git_clone(stand: Stand, files: float) -> Program:
    source = tree(stand.scratch / "source", files * stand.seconds)
    for action in (["init"], ["add", "."], ["commit", "-m", "files"], ["gc"]):
        step(*GIT, "-C", source, *action)
    return command(stand, *GIT, "clone", "--quiet", "--no-local", source, stand.data / "clone",
                   operations=files)


def git_add(stand: Stand, files: float) -> Program:
    work = tree(stand.data / "work", files * stand.seconds)
    step(*GIT, "-C", work, "init")
    return command(stand, *GIT, "-C", work, "-c", "core.fsync=loose-object", "add", ".",
                   operations=files)


def rsync_scan(stand: Stand, folders: float) -> Program:
    """Nothing has changed, so it only looks at names."""
    source = tree(stand.data / "source", 2 * folders * stand.seconds, 0, in_each=2)
    step("rsync", "-a", source, stand.scratch)
    stand.forget()
    return command(stand, "rsync", "-a", source, stand.scratch, operations=2 * folders)


def rsync_upload(stand: Stand, size: float) -> Program:
    settings = stand.scratch / "rsyncd.conf"
    (stand.scratch / "in").mkdir()
    settings.write_text(f"reverse lookup = no\n[in]\npath = {stand.scratch}/in\nread only = no\n"
                        "uid = 0\n")
    stand.serve(873, "rsync", "--daemon", "--no-detach", "--log-file=/dev/null",
                f"--config={settings}")
    return command(stand, *stand.client, "rsync",
                   random_file(stand.scratch / "file", size * stand.seconds),
                   f"rsync://{stand.address}/in/", size=size)


def restic_backup(stand: Stand, files: float) -> Program:
    restic: list[Word] = ["env", "RESTIC_PASSWORD=lab", "restic", "--quiet", "--no-cache",
                          "--repo", stand.scratch / "repository"]
    need("restic")
    step(*restic, "init")
    source = tree(stand.data / "source", files * stand.seconds, in_each=100)
    stand.forget()
    return command(stand, *restic, "backup", source, operations=files, size=2000 * files)


def rclone_download(stand: Stand, files: float) -> Program:
    root, url, _ = web_root(stand, "autoindex on;")
    tree(root, files * stand.seconds, in_each=1000)
    need("rclone")
    return command(stand, *stand.client, "env", "no_proxy=*", "rclone", "--config=/dev/null",
                   "copy", "--http-url", url, ":http:", stand.scratch,
                   operations=2 * files, size=2000 * files)  # it asks for each size first


def rclone_paced(stand: Stand, size: float) -> Program:
    return command(stand, "rclone", "--config=/dev/null", "copy", f"--bwlimit={size:.0f}B",
                   random_file(stand.scratch / "file", size * stand.seconds), stand.data, size=size)


def tar_extract(stand: Stand, files: float, size: int = 30_000) -> Program:
    source = tree(stand.scratch / "source", files * stand.seconds, size)
    step("tar", "-cf", stand.scratch / "files.tar", "-C", source, ".")
    return command(stand, "tar", "-xf", stand.scratch / "files.tar", "-C", stand.data,
                   operations=files, size=size * files)


def read_through(stand: Stand, size: float) -> Program:
    file = random_file(stand.data / "file", size * stand.seconds)
    stand.forget()
    return command(stand, "dd", f"if={file}", "of=/dev/null", "bs=4k", "status=none", size=size)


def copy_out(stand: Stand, size: float) -> Program:
    file = random_file(stand.data / "file", size * stand.seconds)
    stand.forget()
    return command(stand, "cp", file, stand.scratch, size=size)


def copy_in(stand: Stand, size: float) -> Program:
    return command(stand, "cp", random_file(stand.scratch / "file", size * stand.seconds),
                   stand.data, size=size)


def compress(stand: Stand, size: float, level: int = 6) -> Program:
    return command(stand, "xz", f"-{level}", "--threads=1", "--keep",
                   text_file(stand.scratch / "text", size * stand.seconds), size=size)


def download(stand: Stand, size: float) -> Program:
    root, url, _ = web_root(stand)
    random_file(root / "object", size * stand.seconds)
    return command(stand, *stand.client, *CURL, "-o", stand.scratch / "object", f"{url}object",
                   size=size)


def download_compress_sync(stand: Stand, size: float) -> Program:
    root, url, _ = web_root(stand)
    text_file(root / "object", size * stand.seconds)
    script = '"$@" -o "$0/text" && xz -1 -T1 "$0/text" && sync "$0/text.xz"'
    return command(stand, *stand.client, "sh", "-c", script, stand.data, *CURL, f"{url}object",
                   size=size)


def small_processes(stand: Stand, files: float) -> Program:
    script = ('for i in $(seq "$1"); do '
              'dd if=/dev/zero of="$0/$i" count=1 conv=fsync status=none; done')
    return command(stand, "sh", "-c", script, stand.data, round(files * stand.seconds),
                   operations=files)


def sqlite_inserts(stand: Stand, commits: float) -> Program:
    script = stand.scratch / "inserts.sql"
    script.write_text("CREATE TABLE log(entry);\n" + round(commits * stand.seconds)
                      * "INSERT INTO log VALUES(randomblob(200));\n")
    return command(stand, "sqlite3", stand.data / "log.db", f".read {script}", operations=commits)


def sqlite_lookups(stand: Stand, lookups: float, mapped: bool = False) -> Program:
    """The index has 24 MB."""
    rows, index = 24_000, stand.data / "index.db"
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
    step("sqlite3", index, "CREATE TABLE item(id INTEGER PRIMARY KEY, body);"
         + numbers.format(rows) + "INSERT INTO item SELECT i, randomblob(950) FROM n;")
    stand.forget()
    step(*stand.confined, "dd", f"if={index}", "of=/dev/null")
    query = numbers.format(round(lookups * stand.seconds)) + \
        f"SELECT count(body) FROM n CROSS JOIN item ON id = 1 + i * 7919 % {rows};"
    return command(stand, "sqlite3", "-readonly", "-mmap", 10**8 * mapped, index, query,
                   operations=lookups)


def fio(stand: Stand, *options: Word) -> Program:
    need("fio")
    job: list[Word] = ["fio", "--name=job", "--thread", f"--directory={stand.data}", "--size=16m",
                       "--bs=4k", "--disk_util=0", *options]
    step(*job, "--create_only=1", "--rw=read")
    return Program([*stand.confined, *job, "--time_based", f"--runtime={stand.seconds:.0f}"],
                   rate_pattern=r"iops +: min=.*avg= *([\d.]+)")


def fio_reads(stand: Stand, engine: str, depth: int) -> Program:
    return fio(stand, "--rw=randread", "--direct=1", f"--ioengine={engine}", f"--iodepth={depth}")


def fio_many_files(stand: Stand) -> Program:
    return fio(stand, "--rw=randwrite", "--nrfiles=1000", "--fsync=1", "--invalidate=0")
