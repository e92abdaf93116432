# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
mkdir "/mnt/$stack"
mount -o move /mnt/cost "/mnt/$stack"
number=$(number_of "$(disk cost)")

throttle() {
    echo "$number ctrl=user rbps=100000000 rseqiops=40 rrandiops=40" \
        "wbps=100000000 wseqiops=5000 wrandiops=5000" >/sys/fs/cgroup/io.cost.model
    echo "$number enable=1 ctrl=user min=100 max=100" >/sys/fs/cgroup/io.cost.qos
}
diagnose_throttle throttle
echo 0 >"/sys/fs/cgroup/$stack/cgroup.procs"
check check
