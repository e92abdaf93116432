"""Saves tables with a description of the hardware, and without the machine's name or paths."""

import dataclasses
import datetime
import json
import os
import platform
import re
import shutil
from pathlib import Path

from rigs.core import PROJECT, step

from .table import Table
from .tools import BINARY


def describe_machine() -> dict[str, str]:
    facts = dict(re.findall(r"^\s*([^:]+): +(.*)$", step("env", "LC_ALL=C", "lscpu"), re.M))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    programs = [BINARY, *filter(shutil.which, ("fio", "iperf3"))]
    return {
        "Date": datetime.date.today().isoformat(),
        "CPU": f"{facts.get('Model name', 'unknown')} ({platform.machine()})",
        "Cores": str(len(os.sched_getaffinity(0))),
        "Memory": f"{memory / 2**30:.0f} GiB",
        "Hypervisor": facts.get("Hypervisor vendor", "none"),
        "Kernel": f"Linux {platform.release().split('-')[0]}",
        "Programs": ", ".join(step(str(name), "--version").splitlines()[0] for name in programs),
    }


def save(name: str, tables: list[Table]) -> Path:
    """Write NAME.json in results/, or in the folder that RESULTS names."""
    folder = PROJECT / (os.environ.get("RESULTS") or "results")
    folder.mkdir(parents=True, exist_ok=True)
    document = {"machine": describe_machine(),
                "tables": [dataclasses.asdict(table) for table in tables]}
    file = folder / f"{name}.json"
    file.write_text(json.dumps(document, indent=1) + "\n")
    return file
