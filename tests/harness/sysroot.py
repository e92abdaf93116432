"""Writes the few sysfs and procfs files that describe a machine, for IOCEIL_SYSROOT."""

import os


class Sysroot:
    def __init__(self, root):
        self.root = root
        self.places = {}
        self.numbers = {}
        self.mounts = []
        self.env = {"IOCEIL_SYSROOT": root}

    def write(self, directory, files):
        for name, content in files.items():
            path = self.root / directory.lstrip("/") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")

    def link(self, path, target):
        link, goal = self.root / path.lstrip("/"), self.root / target.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        goal.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(goal, link.parent))

    def slot(self, number, node):
        """A PCI device on a NUMA node."""
        place = f"/sys/devices/pci0000:00/0000:00:{number:02x}.0"
        self.write(place, {"numa_node": node})
        return place

    def device(self, name, parent="/sys/devices/virtual/block", below=(), files=None):
        place = self.places[name] = f"{parent}/{name}"
        number = self.numbers[name] = f"259:{len(self.numbers)}"
        self.write(place, {"dev": number, "size": 2**21, **(files or {})})
        self.link(f"/sys/class/block/{name}", place)
        self.link(f"/sys/dev/block/{number}", place)
        for lower in below:
            self.link(f"{place}/slaves/{lower}", self.places[lower])
            self.link(f"{self.places[lower]}/holders/{name}", place)

    def partition(self, disk, name, start=2048):
        self.device(name, self.places[disk], files={"partition": 1, "start": start})

    def nic(self, name, megabits, slot=None, below=(), files=None):
        place = self.places[name] = f"{slot or '/sys/devices/virtual'}/net/{name}"
        self.write(place, {"speed": megabits, "mtu": 1500, "carrier": 1, **(files or {})})
        self.link(f"/sys/class/net/{name}", place)
        if slot:
            self.link(f"{place}/device", slot)
            self.link(f"{slot}/driver", "/sys/bus/pci/drivers/ice")
        for lower in below:
            self.link(f"{place}/lower_{lower}", self.places[lower])
            self.link(f"{self.places[lower]}/upper_{name}", place)

    def mount(self, path, fs, source, options="rw", root="/", parent=None):
        """Returns its id. `source` may be a device's name. The first mount must be /."""
        own = 20 + len(self.mounts)
        number = f"0:{own}" if fs == "btrfs" else self.numbers.get(source, f"0:{own}")
        source = f"/dev/{source}" if source in self.numbers else source
        parent = parent or (20 if self.mounts else 1)
        path = path.replace(" ", "\\040")
        self.mounts.append(f"{own} {parent} {number} {root} {path} rw - {fs} {source} {options}")
        self.write("/proc/self", {"mountinfo": "\n".join(self.mounts)})
        return own
