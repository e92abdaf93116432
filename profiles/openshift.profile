summary: etcd on an OpenShift or OKD control plane
source: OKD documentation, "Recommended etcd practices"
assumes: 8 KB is 8 KiB. Writes are appends, one at a time, and the time limit is for the 99th percentile.

require: commit block=8k >= 50/s
require: commit.p99 block=8k <= 10ms
