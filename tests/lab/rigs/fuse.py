"""Real FUSE file systems over directories of the lab's."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from .core import Word, need, need_root, rig, scratch_directory, step
from .disks import is_mounted, mount_point, unmount
from .processes import background, wait_until


def serve(undo: ExitStack, *command: Word) -> Path:
    """Run a FUSE program that stays in the foreground and takes its mount point last."""
    need_root()
    path = undo.enter_context(mount_point())
    undo.enter_context(background(*command, path))
    undo.callback(unmount, path)
    wait_until(lambda: is_mounted(path), f"{command[0]} to mount", 30)
    return path


@rig
def bindfs(undo: ExitStack, store: Path) -> Path:
    return serve(undo, "bindfs", "-f", store)


@rig
def gocryptfs(undo: ExitStack, store: Path) -> Path:
    """Its files cannot be synced once they have lost their names."""
    password = ["-q", "-extpass", "echo secret"]
    (store / "cipher").mkdir()
    step("gocryptfs", *password, "-init", "-scryptn", 10, store / "cipher")
    return serve(undo, "gocryptfs", *password, "-fg", "-nosyslog", store / "cipher")


@rig
def mergerfs(undo: ExitStack, *branches: Path) -> Path:
    return serve(undo, "mergerfs", "-f", "-o", "minfreespace=1M", ":".join(map(str, branches)))


@rig
def fuse_overlay(undo: ExitStack, store: Path, *options: str, in_sight: bool = True) -> Path:
    """If not `in_sight`, its program has another name, so that ioceil cannot find it."""
    layers = [store / name for name in ("lowerdir", "upperdir", "workdir")]
    for layer in layers:
        layer.mkdir()
    program = "fuse-overlayfs"
    if not in_sight:
        need(program)
        (store / "disguise").symlink_to(str(shutil.which(program)))
        program = str(store / "disguise")
    words = [f"{layer.name}={layer}" for layer in layers]
    return serve(undo, program, "-f", "-o", ",".join([*words, *options]))


@rig
def rclone(undo: ExitStack, store: Path, cache_mode: str = "off") -> Path:
    """With a local directory as its remote."""
    cache = undo.enter_context(scratch_directory())
    return serve(undo, "rclone", "mount", "--config", "/dev/null", "--cache-dir", cache,
                 "--vfs-cache-mode", cache_mode, store)
