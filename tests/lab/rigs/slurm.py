"""A real Slurm in namespaces, which binds its tasks to CPUs. It authenticates nobody, and uses no
cgroups."""

import os
from contextlib import ExitStack
from dataclasses import dataclass

from .core import RigError, need, rig, scratch_directory, step
from .network import Host, bridge
from .processes import background, wait_until

CONFIGURATION = """
ClusterName=lab
SlurmctldHost=head({head})
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
MailProg=/bin/true
SlurmctldDebug=error
SlurmdDebug=error
ProctrackType=proctrack/pgid
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/head.pid
SlurmdPidFile={home}/%n.pid
{nodes}
PartitionName=all Nodes=ALL Default=YES State=UP
"""
NAMED = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"']


@dataclass(frozen=True)
class Slurm:
    hosts: list[Host]
    names: list[str]
    prefix: list[str]  # runs a command on the head node, where Slurm's own commands work


def all_idle(cluster: Slurm) -> bool:
    try:
        states = step(*cluster.prefix, "sinfo", "--noheader", "--Node", "--format=%T").split()
    except RigError:
        return False
    return states == ["idle"] * len(cluster.names)


@rig
def slurm(undo: ExitStack, count: int, bits_per_second: float = 0) -> Slurm:
    need("slurmctld", "slurmd", "srun")
    home = undo.enter_context(scratch_directory())
    *hosts, head = undo.enter_context(bridge(count + 1, bits_per_second))
    head.shape(0)
    names = [f"node{number + 1}" for number in range(count)]
    nodes = "\n".join(f"NodeName={name} NodeAddr={host.address} CPUs={os.cpu_count()}"
                      for name, host in zip(names, hosts))
    (home / "slurm.conf").write_text(
        CONFIGURATION.format(head=head.address, home=home, nodes=nodes))
    configured = ["env", f"SLURM_CONF={home}/slurm.conf"]
    cluster = Slurm(hosts, names, [*head.network_prefix, *NAMED, "head", *configured])
    undo.enter_context(background(*cluster.prefix, "slurmctld", "-D"))
    for name, host in zip(names, hosts):
        undo.enter_context(background(*host.prefix, *NAMED, name, *configured, "slurmd", "-D"))
    wait_until(lambda: all_idle(cluster), "the nodes to register", 60)
    return cluster
