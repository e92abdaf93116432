"""Hosts in namespaces, each with a real sshd, and a machine to run ioceil from."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .core import Word, need, rig, scratch_directory, step
from .network import Host, bridge
from .processes import background

SERVER = """
ListenAddress {address}
HostKey {home}/host_key
AuthorizedKeysFile {home}/key.pub
PidFile none
LogLevel ERROR
Banner {home}/banner
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
StrictModes no
UsePAM no
UseDNS no
SetEnv HOME={home}/own
"""

CLIENT = """
Host *
    User root
    IdentityFile {home}/key
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {home}/known_hosts
    GlobalKnownHostsFile /dev/null
    HostKeyAlias lab
    KexAlgorithms curve25519-sha256
    BatchMode yes
"""

# In the host's own mounts: its disk takes the common path, and sshd gets the folder that it insists
# on. A new /run would hide the namespaces, but they have been entered by then.
START = ('mount --bind "$0" "$1" && mount -t tmpfs none /run && mkdir /run/sshd && '
         'shift && exec "$@"')


@dataclass(frozen=True)
class Cluster:
    hosts: list[Host]
    names: list[str]  # aliases that only ssh's configuration knows
    stores: list[Path]  # each host's `data`, as it is seen from here
    data: Path
    coordinator: Host
    configuration: Path

    @property
    def prefix(self) -> list[str]:
        return self.coordinator.network_prefix

    def options(self, program: Word, names: Sequence[str] = ()) -> list[Word]:
        return ["--hosts", ",".join(names or self.names), "--remote-path", program,
                "--launcher", f"ssh -F {shlex.quote(str(self.configuration))} {{host}}"]

    def ioceil_pids(self, number: int) -> list[int]:
        """The live ioceil processes on one host."""
        def runs_ioceil(pid: int) -> bool:
            try:
                return Path(f"/proc/{pid}/comm").read_text().startswith("ioceil")
            except OSError:
                return False

        return [pid for pid in self.hosts[number].pids() if runs_ioceil(pid)]


def make_keys(home: Path) -> None:
    for name in ("key", "host_key"):
        step("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", home / name)
    (home / "known_hosts").write_text("lab " + (home / "host_key.pub").read_text())
    (home / "banner").write_text("For tests only.\n")
    (home / "own").mkdir()


@rig
def cluster(undo: ExitStack, count: int, bits_per_second: float = 0, stores: Sequence[Path] = (),
            prefixes: Sequence[Sequence[str]] = ()) -> Cluster:
    """`stores` become each host's `data` (memory by default); `prefixes` go before each sshd."""
    need("sshd", "ssh", "ssh-keygen")
    home = undo.enter_context(scratch_directory())
    make_keys(home)
    (home / "data").mkdir()
    stores = list(stores) or [undo.enter_context(scratch_directory()) for _ in range(count)]
    *hosts, coordinator = undo.enter_context(bridge(count + 1, bits_per_second))
    coordinator.shape(0)
    names = [f"node{number + 1}" for number in range(count)]
    aliases = "".join(f"Host {name}\n    HostName {host.address}\n"
                      for name, host in zip(names, hosts))
    aliases += f"Host *\n    HostName {coordinator.address}\n"  # any other name is refused there
    (home / "ssh_config").write_text(aliases + CLIENT.format(home=home))
    for number, (name, host) in enumerate(zip(names, hosts)):
        (home / name).write_text(SERVER.format(address=host.address, home=home))
        undo.enter_context(background(
            *(prefixes[number] if prefixes else ()), *host.prefix, "sh", "-c", START,
            stores[number], home / "data",
            shutil.which("sshd") or "sshd", "-D", "-e", "-f", home / name))
    for host in hosts:
        host.wait_for_port(22)
    return Cluster(hosts, names, stores, home / "data", coordinator, home / "ssh_config")
