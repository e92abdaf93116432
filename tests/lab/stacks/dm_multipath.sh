# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
until [ -e /dev/sda ] && [ -e /dev/sdb ]; do sleep 0.1; done
dmsetup create san --uuid mpath-1 \
    --table "0 131072 multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1"
make_ext4 /dev/mapper/san
check check
check_without_barriers
