summary: etcd under ordinary load
source: etcd documentation, "Hardware recommendations" and "FAQ"
assumes: A sequential operation is a buffered append of 2,300 bytes and a sync, one at a time, as in the usual fio test for etcd.

require: commit block=2300 buffered=yes >= 50/s
require: commit.p99 block=2300 buffered=yes <= 10ms
require: seq-write >= 10MB/s
