"""Several "hosts" on this machine, through a launcher that needs no root."""

import shlex
from pathlib import Path

# Like srun, it hands its words on as they are.
DIRECT = 'exec "$@"'
# Like ssh, it joins them for a shell.
JOINED = 'exec sh -c "$*"'


def launcher(directory, script=DIRECT):
    """A --launcher that runs this shell text with the host's name in $host."""
    file = Path(directory) / "launch it"
    file.write_text(f"host=$1; shift\n{script}\n")
    return f"sh {shlex.quote(str(file))} {{host}}"


def states(run):
    return {host["host"]: host.get("state") for host in run.json["cluster"]["hosts"]}


def subjects(run, finding_id):
    return [finding.get("subject") for finding in run.json["findings"]
            if finding["id"] == finding_id]


def pairs(run, test="stream"):
    return {(pair["host"], pair["peer"]): pair
            for pair in run.measurements(scope="host", test=test)}


def rounds(run, pattern):
    """Each round of this pattern, with its total under "total"."""
    return [{**entry, "total": run.measurements(id=entry["measurement"])[0]}
            for entry in run.json["cluster"].get("rounds", []) if entry["pattern"] == pattern]
