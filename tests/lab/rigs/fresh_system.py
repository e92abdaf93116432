"""A minimal Debian from debootstrap: a machine as its new owner finds it."""

import platform
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .core import PROJECT, Unavailable, need, need_root, rig, scratch_directory, step

CACHE = PROJECT / "build/fresh-system"
PATIENCE_SECONDS = 1800

# Mounts and processes end with the namespaces. The bind makes the root a mount, as on a machine.
ENTER = ('mount --bind "$0" "$0" && mount -t proc proc "$0/proc" && mount --rbind /sys "$0/sys" && '
         'mount --rbind /dev "$0/dev" && exec chroot "$0" env -i HOME=/root '
         'PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "$@"')

# Refuses every start of a service, and keeps a list of those that asked.
POLICY = '#!/bin/sh\necho "$*" >>/service-requests\nexit 101\n'


@dataclass(frozen=True)
class System:
    root: Path

    @property
    def prefix(self) -> list[str]:
        return ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", ENTER, str(self.root)]

    def shell(self, script: str) -> str:
        """Run commands as root, stopping at the first that fails."""
        return step(*self.prefix, "bash", "-ec", script, timeout=PATIENCE_SECONDS)

    def install(self, packages: str) -> None:
        self.shell("apt-get -qq update && "
                   f"apt-get -qq install -y --no-install-recommends {packages}")


def release_and_mirror() -> tuple[str, str]:
    """This machine's own, so that what is built here runs there."""
    need("debootstrap", "apt-get")
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    mirrors = step("apt-get", "indextargets", "--format", "$(SITE)", f"Codename: {release}",
                   "Origin: Debian").split()
    if not mirrors:
        raise Unavailable("apt knows no Debian mirror for this machine's release")
    return release, mirrors[0]


def pristine() -> Path:
    if not CACHE.exists():
        release, mirror = release_and_mirror()
        unfinished = CACHE.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        step("unshare", "--mount", "debootstrap", "--variant=minbase", release, unfinished, mirror,
             timeout=PATIENCE_SECONDS)
        unfinished.rename(CACHE)
    return CACHE


@rig
def fresh_system(undo: ExitStack) -> System:
    need_root()
    root = undo.enter_context(scratch_directory(Path("/var/tmp"))) / "root"
    step("cp", "-a", pristine(), root, timeout=PATIENCE_SECONDS)
    shutil.copy("/etc/hosts", root / "etc")
    (root / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
    (root / "usr/sbin/policy-rc.d").write_text(POLICY)
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    (root / "service-requests").touch()
    return System(root)
