"""The CPU that a disk load costs, measured from outside so that every tool is treated alike.

It is the whole machine's, which counts kernel workers and interrupts, and needs an idle machine.
"""

import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from rigs import RigError, Unavailable, step

INTERVAL_SECONDS = 0.05
SECTOR_BYTES = 512


@dataclass(frozen=True)
class Sample:
    time: float
    unused_core_seconds: float
    device_bytes: int


def device_counters(directory: Path) -> Path:
    device = directory.stat().st_dev
    source = step("findmnt", "--noheadings", "--nofsroot", "-o", "SOURCE", "--target", directory)
    for folder in (Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"),
                   Path("/sys/class/block") / Path(source).resolve().name):
        if (folder / "stat").exists():
            return folder / "stat"
    raise Unavailable(f"{directory} is not on a block device; set DIR to a directory that is")


class CpuMeter:
    """Samples the machine and one device while its `with` block runs."""

    def __init__(self, counters: Path) -> None:
        self._counters = counters
        self._samples: list[Sample] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling)

    def __enter__(self) -> "CpuMeter":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _keep_sampling(self) -> None:
        while not self._done.wait(INTERVAL_SECONDS):
            # Idle time is measured, whereas busy time is only sampled at each tick.
            ticks = Path("/proc/stat").read_text().split(maxsplit=9)
            idle, iowait, steal = int(ticks[4]), int(ticks[5]), int(ticks[8])
            sectors = self._counters.read_text().split()
            self._samples.append(Sample(time.time(),
                                        (idle + iowait + steal) / os.sysconf("SC_CLK_TCK"),
                                        (int(sectors[2]) + int(sectors[6])) * SECTOR_BYTES))

    def last_load(self, bytes_per_second: float, seconds: float) -> tuple[float, float]:
        """When the last `seconds` of a load began and ended, for a tool that does not say."""
        loaded = [before for before, after in zip(self._samples, self._samples[1:])
                  if after.device_bytes - before.device_bytes
                  >= bytes_per_second * INTERVAL_SECONDS / 2]
        if len(loaded) < 2:
            raise RigError("the device's counters never showed the load that the tool reported")
        return loaded[-1].time - seconds + 2 * INTERVAL_SECONDS, loaded[-1].time

    def bytes_per_cpu_second(self, began: float, ended: float) -> float:
        """Between two Unix times, which should leave out preparation and the final sync."""
        first, *_, last = (sample for sample in self._samples if began <= sample.time <= ended)
        busy = (os.sysconf("SC_NPROCESSORS_ONLN") * (last.time - first.time)
                - (last.unused_core_seconds - first.unused_core_seconds))
        return (last.device_bytes - first.device_bytes) / max(busy, 1 / os.sysconf("SC_CLK_TCK"))
