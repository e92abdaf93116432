"""Loop devices, partitions and mounts."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .core import (MEMORY, MIB, RigError, Unavailable, Word, need_root, rig, step, unique_name)
from .processes import wait_until

# Sparse, so only what is written takes memory. XFS needs 300 MB.
DEFAULT_BYTES = 512 * MIB

# Nothing is left to initialise in the background, where it would disturb a measurement.
MKFS_OPTIONS = {
    "ext4": ["-q", "-b", "4096", "-m", "0", "-N", "32768",
             "-E", "lazy_itable_init=0,lazy_journal_init=0"],
    "xfs": ["-q", "-K"],
    "btrfs": ["-q", "-K"],
}


@dataclass(frozen=True)
class Disk:
    """A whole loop device."""

    device: Path
    image: Path

    @property
    def sysfs(self) -> Path:
        return Path("/sys/block") / self.device.name

    @property
    def number(self) -> str:
        return (self.sysfs / "dev").read_text().strip()


@dataclass(frozen=True)
class Mount:
    """A file system on a loop device or on one of its partitions. Usable as a path."""

    path: Path
    device: Path
    disk: Disk

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)


def succeeds(*command: Word) -> bool:
    try:
        step(*command)
    except RigError:
        return False
    return True


def unmount(path: Path) -> None:
    """Workers that were just killed hold the mount a moment longer."""
    try:
        wait_until(lambda: not is_mounted(path) or succeeds("umount", path), "umount", 5)
    except RigError:
        step("umount", "--lazy", path)


def is_mounted(path: Path) -> bool:
    return f" {path} " in Path("/proc/self/mounts").read_text(errors="replace")


@rig
def mount_point(undo: ExitStack) -> Path:
    """An empty directory; whatever gets mounted on it is unmounted at the end."""
    path = Path(tempfile.gettempdir()).resolve() / unique_name()
    path.mkdir()
    undo.callback(path.rmdir)
    undo.callback(unmount, path)
    return path


@rig
def mount(undo: ExitStack, source: Word, fs: str, options: str = "") -> Path:
    """Mount anything: a device, tmpfs, an overlay."""
    need_root()
    path = undo.enter_context(mount_point())
    try:
        step("mount", "-t", fs, "-o", options or "defaults", source, path)
    except RigError as error:
        if fs not in Path("/proc/filesystems").read_text().split():
            raise Unavailable(f"this kernel has no {fs}") from error
        raise
    if not os.statvfs(path).f_flag & os.ST_RDONLY:
        path.chmod(0o1777)
    return path


@rig
def loop_device(undo: ExitStack, size: int = DEFAULT_BYTES, sector: int = 512,
                directory: Path = MEMORY, direct: bool = False) -> Disk:
    """A blank disk whose image is in `directory`."""
    need_root()
    if not Path("/dev/loop-control").exists():
        raise Unavailable("this machine has no loop devices")
    image = directory / f"{unique_name()}.img"
    with image.open("xb") as file:
        undo.callback(image.unlink)
        file.truncate(size)
    device = step("losetup", "--find", "--show", "--partscan", "--sector-size", sector,
                  f"--direct-io={'on' if direct else 'off'}", image)
    undo.callback(step, "losetup", "--detach", device)
    return Disk(Path(device), image)


def partition(whole: Disk, count: int) -> list[Path]:
    """Divide a disk into equal partitions."""
    mebibytes = (whole.image.stat().st_size // MIB - 2) // count
    step("sfdisk", "--quiet", "--no-reread", "--no-tell-kernel", whole.device,
         stdin="label: gpt\n" + f"size={mebibytes}MiB\n" * count)
    step("partx", "--update", whole.device)  # some kernels parse no partition tables
    devices = [Path(f"{whole.device}p{number + 1}") for number in range(count)]
    wait_until(lambda: all(device.exists() for device in devices), "the partitions")
    return devices


@rig
def file_system(undo: ExitStack, whole: Disk, device: Path, fs: str, options: str) -> Mount:
    step(f"mkfs.{fs}", *MKFS_OPTIONS.get(fs, []), device)
    return Mount(undo.enter_context(mount(device, fs, options)), device, whole)


@rig
def disk(undo: ExitStack, fs: str = "ext4", options: str = "", size: int = DEFAULT_BYTES,
         sector: int = 512) -> Mount:
    """A mounted file system that fills a disk of its own."""
    whole = undo.enter_context(loop_device(size, sector))
    return undo.enter_context(file_system(whole, whole.device, fs, options))


@rig
def partitioned_disk(undo: ExitStack, file_systems: Sequence[str] = ("ext4", "ext4"),
                     options: str = "", size: int = DEFAULT_BYTES,
                     sector: int = 512) -> list[Mount]:
    """One disk with a mounted partition of `size` bytes for each file system."""
    whole = undo.enter_context(loop_device(size * len(file_systems) + 2 * MIB, sector))
    return [undo.enter_context(file_system(whole, device, fs, options))
            for device, fs in zip(partition(whole, len(file_systems)), file_systems)]
