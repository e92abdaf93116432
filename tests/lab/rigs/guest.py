"""An emulated machine with two NUMA nodes, NVMe disks on node 1, cgroup v2 and Debian's kernel.

Emulated timing says nothing about speed, but placement and low throttles are real.
"""

import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .core import Unavailable, need, step

CACHE = Path(__file__).resolve().parents[3] / "build/guest"
KERNEL_PACKAGE = "linux-image-cloud-amd64"  # has NVMe and ext4 built in
DISK_BYTES = 512 << 20

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
for serial in /sys/class/nvme/*/serial; do
    read -r name <"$serial"
    mkdir -p "/mnt/$name"
    disk="/dev/$(basename "$(dirname "$serial")")n1"
    until [ -e "$disk" ]; do sleep 0.1; done
    mount -t ext4 "$disk" "/mnt/$name"
done
sh /script 2>&1 | cat >/dev/ttyS1
poweroff -f
"""


def kernel() -> Path:
    """Unpacked from its package, which is not installed: that would change how this host boots."""
    image = CACHE / "vmlinuz"
    if not image.exists():
        wanted = re.search(r"Depends: (linux-image-\S+)", step("apt-cache", "depends",
                                                               KERNEL_PACKAGE))
        if not wanted:
            raise Unavailable(f"apt does not know {KERNEL_PACKAGE}")
        unpacked = CACHE / "package"
        shutil.rmtree(unpacked, ignore_errors=True)
        unpacked.mkdir(parents=True)
        step("env", "-C", unpacked, "apt-get", "download", wanted[1], timeout=300)
        step("dpkg", "-x", next(unpacked.glob("*.deb")), unpacked, timeout=120)
        next(unpacked.glob("boot/vmlinuz-*")).rename(image)
        shutil.rmtree(unpacked)
    return image


def initramfs(directory: Path, program: Path, script: str) -> Path:
    root = directory / "root"
    for name in ("bin", "proc", "sys", "dev", "tmp"):
        (root / name).mkdir(parents=True)
    for binary in (program, Path(str(shutil.which("busybox")))):
        shutil.copy(binary, root / "bin")
        linked = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False)
        for library in re.findall(r"(/\S+) \(0x", linked.stdout):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    archive = directory / "initramfs"
    step("env", "-C", root, "sh", "-c", 'find . | busybox cpio -o -H newc >"$0"', archive)
    return archive


def nvme(directory: Path, number: int, name: str, options: str) -> Sequence[str]:
    image = directory / f"{name}.img"
    with image.open("wb") as file:
        file.truncate(DISK_BYTES)
    step("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0,lazy_journal_init=0", image)
    return ["-drive", f"file={image},if=none,id={name},format=raw,cache=unsafe{options}",
            "-device", f"pcie-root-port,id=port{number},bus=far,chassis={number + 1}",
            "-device", f"nvme,drive={name},serial={name},bus=port{number}"]


def boot(directory: Path, program: Path, disks: dict[str, str], script: str) -> str:
    """Run a shell script in the guest and return its output. CPUs 2 and 3 are node 1.

    Each disk is mounted on /mnt/NAME, and may have more options for QEMU's -drive.
    """
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        raise Unavailable("the guest needs an x86-64 host with apt")
    need("qemu-system-x86_64", "busybox", "mkfs.ext4")
    command = ["qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-m", "1G",
               "-smp", "4,sockets=2", "-nic", "none", "-display", "none", "-no-reboot",
               "-serial", f"file:{directory}/console", "-serial", f"file:{directory}/output",
               "-kernel", str(kernel()), "-initrd", str(initramfs(directory, program, script)),
               "-append", "console=ttyS0 quiet panic=-1 nvme.poll_queues=2",
               "-device", "pxb-pcie,id=far,bus_nr=8,numa_node=1,bus=pcie.0"]
    for node in (0, 1):
        command += ["-object", f"memory-backend-ram,id=memory{node},size=512M", "-numa",
                    f"node,nodeid={node},cpus={2 * node}-{2 * node + 1},memdev=memory{node}"]
    for number, (name, options) in enumerate(disks.items()):
        command += nvme(directory, number, name, options)
    step(*command, timeout=240)
    output = (directory / "output").read_text().replace("\r", "")
    return output or (directory / "console").read_text()
