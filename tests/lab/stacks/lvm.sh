# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
below=$(disk lvm)
dmsetup create vg-data --uuid LVM-1 --table "0 120000 linear $below 2048"
make_ext4 /dev/mapper/vg-data
check check
check_without_barriers

# On the disk underneath, where systemd puts it.
throttle() { echo "$(number_of "$below") riops=40" >"/sys/fs/cgroup/$stack/io.max"; }
diagnose_throttle throttle
