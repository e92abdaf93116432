# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
below=$(disk thin)
dmsetup create tmeta --uuid LVM-2-tmeta --table "0 8192 linear $below 0"
dmsetup create tdata --uuid LVM-2-tdata --table "0 163840 linear $below 8192"
dmsetup create tpool --uuid LVM-2-tpool \
    --table "0 163840 thin-pool /dev/mapper/tmeta /dev/mapper/tdata 128 0"
dmsetup message tpool 0 "create_thin 0"
dmsetup create thin --uuid LVM-3 --table "0 131072 thin /dev/mapper/tpool 0"
make_ext4 /dev/mapper/thin
check check
