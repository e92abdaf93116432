"""Real programs on disks and links of known behaviour, for `explain` to account for."""
