summary: A Redpanda broker's data directory
source: Redpanda documentation, "Requirements"
assumes: The 16,000 IOPS are 4 KiB random operations at the best depth, for reads and for writes.

require: file-system = xfs,ext4
require: rand-read >= 16000 IOPS
require: rand-write >= 16000 IOPS
