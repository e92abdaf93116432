summary: A CockroachDB store
source: CockroachDB v25.2 documentation, "Production checklist"
assumes: The IOPS are 4 KiB random operations at the best depth, and the throughput is sequential. Both hold for reads and for writes.
assumes: The database gets every CPU that ioceil may use.

require: rand-read >= 500 IOPS per cpu
require: rand-write >= 500 IOPS per cpu
require: seq-read >= 30MB/s per cpu
require: seq-write >= 30MB/s per cpu
