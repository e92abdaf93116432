"""The lab's truth holds only while this machine has its CPUs, and a hypervisor can take them."""

import os
import time
from pathlib import Path

SPOILING_SHARE = 0.1


def stolen_seconds() -> float:
    """For each CPU, on average."""
    ticks = int(Path("/proc/stat").read_text().split(maxsplit=9)[8])
    return ticks / os.sysconf("SC_CLK_TCK") / os.sysconf("SC_NPROCESSORS_ONLN")


class StealMeter:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._stolen = stolen_seconds()

    def seconds(self) -> float:
        return stolen_seconds() - self._stolen

    def spoiled(self) -> bool:
        """Whether so much was withheld since the meter was made that a run proves nothing."""
        return self.seconds() > SPOILING_SHARE * (time.monotonic() - self._began)
