"""Hosts in network namespaces, joined by links of known speed. None has a route out."""

import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from .core import RigError, Unavailable, Word, helper, need, need_root, rig, step, unique_name
from .disks import mount_point
from .processes import end_group, wait_until

# Of each 1514-byte frame that the shaper counts, IPv4 TCP with timestamps carries 1448.
TCP_PAYLOAD_SHARE = 1448 / 1514
INTERFACE = "eth0"
TCP_AND_UDP = "meta l4proto { tcp, udp }"

# `ip netns exec` would hide the cgroup mounts under the namespace's own /sys.
ENTER_SYSFS = ('mount -t sysfs sysfs "$0" && mount --rbind /sys/fs/cgroup "$0/fs/cgroup" && '
               'mount --rbind "$0" /sys && exec "$@"')


@dataclass(frozen=True)
class Port:
    """One end of a veth pair."""

    namespace: str
    interface: str

    def shape(self, bits_per_second: float) -> None:
        tc = ("tc", "-n", self.namespace, "qdisc", "replace", "dev", self.interface, "root")
        if not bits_per_second:
            step(*tc, "pfifo")
            return
        # The bucket must hold a whole offloaded segment, and enough time to cover a late timer.
        burst = max(128 * 1024, round(bits_per_second / 8 * 0.01))
        step(*tc, "tbf", "rate", f"{round(bits_per_second)}bit", "burst", burst, "latency", "20ms")


@dataclass(eq=False)
class Host:
    name: str
    prefix: list[str]
    address: str = "127.0.0.1"
    address6: str = "::1"
    far_port: Port | None = None
    peers: list["Host"] = field(default_factory=list, repr=False)

    @property
    def network_prefix(self) -> list[str]:
        """Enters the network alone: unlike `prefix`, it keeps this machine's mounts and /sys."""
        return ["nsenter", f"--net=/run/netns/{self.name}"]

    def run(self, *command: Word, stdin: str = "") -> str:
        return step(*self.network_prefix, *command, stdin=stdin)

    def shape(self, bits_per_second: float, send: bool = True, receive: bool = True) -> None:
        """Limit this host's link; zero is no limit."""
        assert self.far_port, "a lone host has no link"
        if send:
            Port(self.name, INTERFACE).shape(bits_per_second)
        if receive:
            self.far_port.shape(bits_per_second)

    def drop(self, match: str) -> None:
        """Silently drop the arriving packets that match an nftables expression."""
        need("nft")
        self.run("nft", "-f", "-", stdin=f"""table inet lab {{
            chain arriving {{
                type filter hook input priority 0
                iifname "{INTERFACE}" {match} drop
            }}
        }}
        """)

    def black_hole(self) -> None:
        """The host vanishes: no TCP or UDP gets in or out, and neither end is told."""
        self.drop(TCP_AND_UDP)
        for peer in self.peers:
            peer.drop(f"ip saddr {self.address} {TCP_AND_UDP}")
            peer.drop(f"ip6 saddr {self.address6} {TCP_AND_UDP}")

    def lose(self, share: float, protocol: str = "{ tcp, udp }") -> None:
        """Drop an exact share of arriving packets, evenly spaced."""
        self.drop(f"meta l4proto {protocol} numgen inc mod {round(1 / share)} == 0")

    def heal(self) -> None:
        """Stop dropping packets, here and at every peer."""
        for member in (self, *self.peers):
            member.run("nft", "flush", "ruleset")

    def pids(self) -> list[int]:
        return [int(pid) for pid in step("ip", "netns", "pids", self.name).split()]

    def wait_for_port(self, port: int) -> None:
        wait_until(lambda: self.run("ss", "-Hltn", f"sport = :{port}"), f"a listener on {port}")


def end_processes(inside: Host) -> None:
    for pid in inside.pids():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@rig
def host(undo: ExitStack) -> Host:
    """A host with loopback alone, where every port is free."""
    need_root()
    need("ip", "tc", "nsenter", "unshare")
    name = unique_name()
    try:
        step("ip", "netns", "add", name)
    except RigError as error:
        raise Unavailable(f"network namespaces are refused: {error}") from error
    undo.callback(step, "ip", "netns", "delete", name)
    step("ip", "-n", name, "link", "set", "lo", "up")
    sysfs = undo.enter_context(mount_point())
    made = Host(name, ["nsenter", f"--net=/run/netns/{name}", "unshare", "--mount",
                       "--propagation=slave", "sh", "-c", ENTER_SYSFS, str(sysfs)])
    undo.callback(end_processes, made)
    return made


def plug(near: Host, far: Port) -> None:
    step("ip", "-n", near.name, "link", "add", INTERFACE, "type", "veth",
         "peer", "name", far.interface, "netns", far.namespace)
    near.far_port = far


def bring_up(near: Host, number: int) -> None:
    """Give the host addresses from the ranges that are reserved for benchmarks."""
    near.address = f"198.18.{number // 256}.{number % 256}"
    commands = [f"address add {near.address}/16 dev {INTERFACE}", f"link set {INTERFACE} up"]
    if Path("/proc/net/if_inet6").exists():
        near.address6 = f"2001:2::{number:x}"
        commands.append(f"address add {near.address6}/64 dev {INTERFACE} nodad")
    step("ip", "-n", near.name, "-batch", "-", stdin="\n".join(commands))


@rig
def link(undo: ExitStack, bits_per_second: float = 0) -> tuple[Host, Host]:
    """Two hosts on one cable, shaped in both directions."""
    near, far = undo.enter_context(host()), undo.enter_context(host())
    plug(near, Port(far.name, INTERFACE))
    far.far_port = Port(near.name, INTERFACE)
    near.peers, far.peers = [far], [near]
    bring_up(near, 1)
    bring_up(far, 2)
    if bits_per_second:
        near.shape(bits_per_second)
    return near, far


@rig
def distant_link(undo: ExitStack, round_trip_seconds: float,
                 bits_per_second: float = 0) -> tuple[Host, Host]:
    """Two hosts that are far apart. Their packets have no Ethernet header."""
    ends = near, far = undo.enter_context(host()), undo.enter_context(host())
    line = undo.enter_context(subprocess.Popen(
        [helper("delay_line"), str(round_trip_seconds / 2),
         *(f"/run/netns/{end.name}" for end in ends)],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True))
    undo.callback(end_group, line)
    if not line.stdout or not line.stdout.readline():
        raise Unavailable("this kernel has no tun devices")
    near.far_port, far.far_port = Port(far.name, INTERFACE), Port(near.name, INTERFACE)
    near.peers, far.peers = [far], [near]
    bring_up(near, 1)
    bring_up(far, 2)
    if bits_per_second:
        near.shape(bits_per_second)
    return near, far


@rig
def bridge(undo: ExitStack, count: int, bits_per_second: float = 0) -> list[Host]:
    """Hosts on one switch, each with its own shaped link."""
    switch = undo.enter_context(host())
    step("ip", "-n", switch.name, "link", "add", "switch", "up", "type", "bridge")
    hosts = [undo.enter_context(host()) for _ in range(count)]
    for number, near in enumerate(hosts, 1):
        port = Port(switch.name, f"port{number}")
        plug(near, port)
        step("ip", "-n", switch.name, "link", "set", port.interface, "master", "switch", "up")
        near.peers = [other for other in hosts if other is not near]
        bring_up(near, number)
        if bits_per_second:
            near.shape(bits_per_second)
    return hosts
