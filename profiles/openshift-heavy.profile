summary: etcd on a heavily loaded OpenShift or OKD control plane
source: OKD documentation, "Recommended etcd practices"
assumes: Writes are buffered appends of 8,000 bytes, one at a time, and the time limit is for the 99th percentile.

require: commit block=8000 buffered=yes >= 500/s
require: commit.p99 block=8000 buffered=yes <= 2ms
