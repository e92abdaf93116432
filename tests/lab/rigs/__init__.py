"""Disks and links whose true behaviour is known. Each rig is a context manager."""

from . import peers
from .cgroups import Cgroup, cpu_quota, throttle
from .core import MissingPackage, RigError, Unavailable, need, scratch_directory, step
from .disks import Disk, Mount, disk, loop_device, mount, partitioned_disk
from .hidden import Channel, cached_disk, channel, hidden_disk
from .network import TCP_PAYLOAD_SHARE, Host, bridge, host, link
from .processes import User, background, refusing, unprivileged, wait_until

__all__ = [
    "Cgroup", "Channel", "Disk", "Host", "MissingPackage", "Mount", "RigError", "TCP_PAYLOAD_SHARE",
    "Unavailable", "User", "background", "bridge", "cached_disk", "channel", "cpu_quota", "disk",
    "hidden_disk", "host", "link", "loop_device", "mount", "need", "partitioned_disk", "peers",
    "refusing", "scratch_directory", "step", "throttle", "unprivileged", "wait_until",
]
