"""An emulated machine with cgroup v2 and one of Debian's kernels, which runs a shell script.

Emulated timing says nothing about speed, but placement, counters and low throttles are real.
"""

import lzma
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .core import MIB, PROJECT, RigError, Unavailable, need, scratch_directory, step

CACHE = PROJECT / "build/guest"
KERNELS = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
UNUSED_MODULES = ["sound", "drivers/gpu", "drivers/media", "drivers/net/wireless",
                  "drivers/net/ethernet", "drivers/infiniband", "drivers/staging", "drivers/usb"]
BASE_MODULES = ["crc32c_generic", "ext4", "nvme"]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
ip link set lo up
while read -r module; do insmod $module; done </modules/order
section() { echo "=== $1"; }
# The path of the disk that has this serial number.
disk() {
    until found=$(grep -ls "^$1 *$" /sys/block/nvme*/device/serial | grep -v 'c[0-9]'); do
        sleep 0.1
    done
    echo "/dev/$(echo "$found" | cut -d/ -f4)"
}
for name in $(cat /mounted); do
    mkdir -p "/mnt/$name"
    mount -t ext4 "$(disk "$name")" "/mnt/$name"
done
# A server that the script leaves running keeps the pipe open, so this ends at the last line.
(. /script; section end) 2>&1 | {
    awk '{print; fflush()} /^=== end$/ {exit}' >/dev/ttyS1
    poweroff -f
}
"""


@dataclass(frozen=True)
class Drive:
    """An NVMe disk. In the script, `disk NAME` prints its path."""

    name: str
    options: str = ""  # for QEMU's -drive, such as ",throttling.iops-total=100"
    size: int = 512 * MIB
    mounted: bool = True  # as ext4 on /mnt/NAME; otherwise it is blank
    multipath: bool = False  # as a shared namespace, with one partition


def kernel(series: str) -> Path:
    """Unpacked from its package, which is not installed: that would change how this host boots."""
    home = CACHE / series
    if home.exists():
        return home
    listed = subprocess.run(["apt-cache", "depends", "--recurse", "--important", KERNELS[series]],
                            capture_output=True, text=True, check=False).stdout
    wanted = re.search(r"Depends: (linux-image-\d+\.\d+\.\S+)", listed)
    if not wanted:
        raise Unavailable(f"apt does not know {KERNELS[series]}")
    CACHE.mkdir(parents=True, exist_ok=True)
    with scratch_directory(CACHE) as work:
        step("env", "-C", work, "apt-get", "download", wanted[1], timeout=300)
        (work / "tree").mkdir()
        step("sh", "-c", 'dpkg --fsys-tarfile "$0" | tar -x "$@"', next(work.glob("*.deb")),
             "-C", work / "tree", *(f"--exclude=*/kernel/{name}" for name in UNUSED_MODULES),
             timeout=280)
        if not (work / "tree/lib").exists():
            (work / "tree/lib").symlink_to("usr/lib")
        step("depmod", "-b", work / "tree", release_of(work / "tree"), timeout=200)
        (work / "tree").rename(home)
    return home


def release_of(home: Path) -> str:
    return next(home.glob("lib/modules/*")).name


def copy_in(root: Path, path: Path) -> None:
    """To the same place in the guest."""
    place = root / path.relative_to("/")
    place.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        shutil.copytree(path, place, dirs_exist_ok=True)
    elif not place.exists():
        shutil.copy(path, place)


def add_program(root: Path, program: Path, folder: str = "usr/bin") -> None:
    shutil.copy(program, root / folder)
    linked = subprocess.run(["ldd", program], capture_output=True, text=True, check=False)
    for library in re.findall(r"(/\S+) \(0x", linked.stdout):
        copy_in(root, Path(library))


def add_modules(root: Path, home: Path, names: Sequence[str]) -> None:
    """With those that they need. A name may have parameters after it."""
    order: dict[str, str] = {}
    for name in names:
        listed = step("modprobe", "-C", "/dev/null", "-d", home, "-S", release_of(home),
                      "--show-depends", *name.split())
        for path, parameters in re.findall(r"^insmod (\S+)(.*)", listed, re.M):
            order[path] = order.get(path, "").strip() or parameters
    with (root / "modules/order").open("w") as file:
        for path, parameters in order.items():
            data, place = Path(path).read_bytes(), f"modules/{Path(path).name.removesuffix('.xz')}"
            (root / place).write_bytes(lzma.decompress(data) if path.endswith(".xz") else data)
            print(f"/{place}", parameters, file=file)


def attach(directory: Path, number: int, drive: Drive, bus: str) -> list[str]:
    name, image = drive.name, directory / f"{drive.name}.img"
    with image.open("wb") as file:
        file.truncate(drive.size)
    words = ["-drive", f"file={image},if=none,id={name},format=raw,cache=unsafe{drive.options}",
             "-device", f"pcie-root-port,id=port{number},bus={bus},chassis={number + 1}"]
    if drive.multipath:
        step("sfdisk", "--quiet", image, stdin="label: gpt\n,\n")
        return [*words, "-device", f"nvme-subsys,id=system{number},nqn={name}",
                "-device", f"nvme,serial={name},subsys=system{number},bus=port{number}",
                "-device", f"nvme-ns,drive={name},shared=on"]
    if drive.mounted:
        step("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0,lazy_journal_init=0", image)
    return [*words, "-device", f"nvme,drive={name},serial={name},bus=port{number}"]


def two_nodes() -> list[str]:
    words = ["-smp", "4,sockets=2", "-device", "pxb-pcie,id=far,bus_nr=8,numa_node=1,bus=pcie.0"]
    for node in (0, 1):
        words += ["-object", f"memory-backend-ram,id=memory{node},size=512M", "-numa",
                  f"node,nodeid={node},cpus={2 * node}-{2 * node + 1},memdev=memory{node}"]
    return words


def boot(script: str, *, series: str = "6.1", programs: Sequence[str | Path] = (),
         files: Sequence[Path] = (), modules: Sequence[str] = (), drives: Sequence[Drive] = (),
         numa: bool = False, timeout: float = 500) -> Mapping[str, str]:
    """Run a BusyBox script, and return what it printed after each `section NAME`.

    Programs come with their libraries, and files and directories keep their paths. There are two
    CPUs; or with `numa` four, of which 2 and 3 are on node 1 with the disks.
    """
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        raise Unavailable("the guest needs an x86-64 host with apt")
    need("qemu-system-x86_64", "busybox", "mkfs.ext4", "depmod", *map(str, programs))
    home = kernel(series)
    with scratch_directory() as directory:
        root = directory / "root"
        for name in ("bin", "usr/bin", "modules", "proc", "sys", "dev", "tmp", "run", "etc"):
            (root / name).mkdir(parents=True)
        add_program(root, Path(str(shutil.which("busybox"))), "bin")
        for program in programs:
            add_program(root, Path(str(shutil.which(program))))
        for path in files:
            copy_in(root, path)
        add_modules(root, home, [*BASE_MODULES, *modules])
        (root / "mounted").write_text(
            " ".join(drive.name for drive in drives if drive.mounted and not drive.multipath))
        (root / "script").write_text(script)
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        step("env", "-C", root, "sh", "-c", "find . | busybox cpio -o -H newc >../initramfs")
        # With a thread for each CPU, one may run a stale int3 while the kernel patches its code.
        command = ["qemu-system-x86_64", "-accel", "tcg,thread=single", "-M", "q35", "-m", "1G",
                   "-nic", "none", "-display", "none", "-no-reboot",
                   *(two_nodes() if numa else ["-smp", "2"]),
                   "-serial", f"file:{directory}/console", "-serial", f"file:{directory}/output",
                   "-kernel", str(next(home.glob("boot/vmlinuz-*"))),
                   "-initrd", str(directory / "initramfs"),
                   "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"]
        for number, drive in enumerate(drives):
            command += attach(directory, number, drive, "far" if numa else "pcie.0")
        with suppress(subprocess.TimeoutExpired):  # what it printed says where it stopped
            step(*command, timeout=timeout)
        output = (directory / "output").read_text(errors="replace").replace("\r", "")
        parts = re.split(r"^=== (\S+)\n", output, flags=re.M)
        if "end" not in parts[1::2]:
            raise RigError(f"the guest did not finish, after the sections {parts[1::2]}:\n"
                           f"{output[-2000:]}\n{(directory / 'console').read_text()[-2000:]}")
    return dict(zip(parts[1::2], parts[2::2]))
