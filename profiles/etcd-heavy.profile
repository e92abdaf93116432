summary: etcd in a large or heavily loaded cluster
source: etcd documentation, "Hardware recommendations" and "FAQ"
assumes: A sequential operation is a 4 KiB append followed by a sync, one at a time.

require: commit block=4k >= 500/s
require: commit.p99 block=4k <= 10ms
require: seq-write >= 100MB/s
