"""Limits, neighbours and faults below the block layer, where a guest cannot see them."""

import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from .core import (PROJECT, MissingPackage, RigError, Unavailable, helper, need_root, rig,
                   scratch_directory)
from .disks import DEFAULT_BYTES, Mount, file_system, loop_device, mount_point, succeeds, unmount
from .network import Host
from .processes import background, end_group

DAMAGE = {"flip": 1, "stale": 2, "misplace": 3}
STORAGE_SERVER = PROJECT / "tests/lab/helpers/storage_server.py"
STORAGE_PORT = 3260


class Channel:
    """One queue, shared by every disk and file in `path`. Its controls act at once."""

    def __init__(self, path: Path, daemon: subprocess.Popen[bytes]) -> None:
        self.path = path
        self._daemon = daemon
        self._lock = threading.Lock()

    def _ask(self, request: str) -> float:
        assert self._daemon.stdin and self._daemon.stdout
        with self._lock:
            self._daemon.stdin.write(f"{request}\n".encode())
            answer = self._daemon.stdout.readline().strip()
        if answer in (b"", b"error"):
            raise RigError(f"hidden_fs did not accept '{request}'")
        return float(answer)

    def set(self, **controls: float) -> None:
        """Set any control of helpers/hidden_fs/channel.c."""
        for name, value in controls.items():
            self._ask(f"{name} {float(value)!r}")

    def counter(self, name: str) -> int:
        """One of read_bytes, written_bytes, reads, writes, syncs and damaged_blocks."""
        return int(self._ask(name))

    def limit(self, bytes_per_second: float = 0, iops: float = 0) -> None:
        """Limit reads and writes together; zero is no limit."""
        self.set(bytes_per_second=bytes_per_second, iops=iops)

    def delay(self, seconds: float = 0, sync_seconds: float = 0) -> None:
        """Add latency to each transfer and to each flush, without limiting how many overlap."""
        self.set(latency_seconds=seconds, sync_seconds=sync_seconds)

    def neighbour(self, depth: int, block_bytes: int = 4096) -> None:
        """Keep `depth` requests of another tenant in the queue. It needs a limit to share."""
        self.set(neighbour_bytes=block_bytes, neighbours=depth)

    def late(self, share: float, seconds: float) -> None:
        """Hold this share of the transfers back for longer, by chance."""
        self.set(late_seconds=seconds, late_share=share)

    def price(self, discard_seconds: float = 0, write_cost: int = 1) -> None:
        """Make a discard hold the whole queue, and a write count as several, as on RAID 6."""
        self.set(discard_seconds=discard_seconds, extra_writes=write_cost - 1)

    def burst(self, credit_bytes: float, bytes_per_second: float = 0, iops: float = 0) -> None:
        """Serve the next `credit_bytes` at this rate, then step down to the limit."""
        self.set(burst_bytes_per_second=bytes_per_second, burst_iops=iops,
                 credit_bytes=credit_bytes)

    def burst_requests(self, credit_requests: float, iops: float) -> None:
        """A credit of its own for requests that the limit on IOPS would hold back."""
        self.set(burst_iops=iops, credit_requests=credit_requests)

    def read_cache(self, size: float, caches_writes: bool = True, hits_age: bool = False) -> None:
        """Answer at once for what was among the last `size` bytes read or, by default, written."""
        self.set(read_cache_bytes=size, caches_writes=caches_writes, hits_age=hits_age)

    def write_cache(self, size: float) -> None:
        """Answer writes and flushes while the backlog is under `size`. Reads wait behind it."""
        self.set(write_cache_bytes=size)

    def fail(self, reads: bool = True, writes: bool = True, syncs: bool = False) -> None:
        """Answer with EIO."""
        self.set(failing=reads + 2 * writes + 4 * syncs)

    def stall(self, seconds: float) -> None:
        """Answer nothing from now for this long, at most 120 s."""
        self.set(stall_seconds=seconds)

    def damage(self, kind: Literal["flip", "stale", "misplace"], every: int = 64) -> None:
        """Spoil every Nth 4 KiB block written from now on, and report success."""
        self.set(damage_every=every, damage=DAMAGE[kind])

    def reset(self) -> None:
        """End every limit and fault."""
        self.set(stall_seconds=0, failing=0, damage=0, neighbours=0, credit_bytes=0,
                 credit_requests=0, read_cache_bytes=0, write_cache_bytes=0)
        self.limit()
        self.late(0, 0)
        self.price()
        self.delay()


@rig
def channel(undo: ExitStack, over: tuple[Host, Host] | None = None) -> Channel:
    """A FUSE directory with no limit yet, for use as it is or under `hidden_disk`.

    With `over`, its data travels between those hosts: writes from the first, reads to it.
    """
    need_root()
    if not Path("/dev/fuse").exists():
        raise Unavailable("this kernel has no FUSE")
    if not succeeds("pkg-config", "--atleast-version=3.12", "fuse3"):
        raise MissingPackage("the headers of libfuse 3.12 or later are not installed")
    backing = undo.enter_context(scratch_directory())
    backing.chmod(0o1777)
    path = undo.enter_context(mount_point())
    command = [str(helper("hidden_fs")), str(backing), str(path)]
    if over:
        near, far = over
        place = [far.address, str(STORAGE_PORT)]
        undo.enter_context(background(*far.network_prefix, sys.executable, STORAGE_SERVER, *place))
        far.wait_for_port(STORAGE_PORT)
        command = [*near.network_prefix, *command, *place]
    daemon = undo.enter_context(subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True))
    undo.callback(end_group, daemon)
    undo.callback(unmount, path)
    made = Channel(path, daemon)
    made.reset()  # the first answer comes once the directory is mounted
    undo.callback(made.reset)
    return made


@rig
def hidden_disk(undo: ExitStack, behind: Channel, fs: str = "ext4", options: str = "",
                size: int = DEFAULT_BYTES, sector: int = 512) -> Mount:
    """A mounted disk behind a channel. Make it before setting limits, which would slow mkfs."""
    whole = undo.enter_context(loop_device(size, sector, behind.path, direct=True))
    # Merged requests would each take one token, and so beat a limit on IOPS.
    merging = whole.sysfs / "queue/nomerges"
    undo.callback(merging.write_text, merging.read_text())
    merging.write_text("2")
    mounted = undo.enter_context(file_system(whole, whole.device, fs, options))
    undo.callback(behind.reset)
    return mounted


@rig
def cached_disk(undo: ExitStack, behind: Channel) -> Mount:
    """A disk with a host's write cache: only a flush waits for the channel."""
    host = undo.enter_context(hidden_disk(behind))
    whole = undo.enter_context(loop_device(DEFAULT_BYTES * 3 // 4, directory=host.path))
    mounted = undo.enter_context(file_system(whole, whole.device, "ext4", ""))
    undo.callback(behind.reset)
    return mounted
