"""A disk whose every request crosses a network link, as a cloud volume's does."""

from contextlib import ExitStack
from pathlib import Path

from .core import MIB, need, rig, scratch_directory, step
from .disks import Disk, Mount, mount, mount_point, unmount
from .network import Host
from .processes import background, wait_until

PORT = 10809


@rig
def remote_disk(undo: ExitStack, near: Host, far: Host, size: int = 256 * MIB) -> Mount:
    """An ext4 disk of `near` that `far` serves. Make it before shaping the link."""
    need("nbdkit", "nbdfuse")
    image = undo.enter_context(scratch_directory()) / "image"
    step("truncate", "-s", size, image)
    step("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0,nodiscard", image)
    undo.enter_context(background(*far.prefix, "nbdkit", "--foreground", "--ipaddr", far.address,
                                  "--port", PORT, "file", image))
    far.wait_for_port(PORT)
    export = undo.enter_context(mount_point())
    # Only the network namespace is entered, so that the mount appears in ours.
    undo.enter_context(background("nsenter", f"--net=/run/netns/{near.name}", "nbdfuse",
                                  export / "disk", "--tcp", far.address, PORT))
    undo.callback(unmount, export)
    wait_until((export / "disk").exists, "nbdfuse to mount")
    device = Path(step("losetup", "--find", "--show", "--direct-io=on", export / "disk"))
    undo.callback(step, "losetup", "--detach", device)
    undo.callback(near.shape, 0)
    return Mount(undo.enter_context(mount(device, "ext4")), device, Disk(device, image))
