# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
mdadm --create /dev/md6 --run --assume-clean --level 6 --chunk 64 --raid-devices 4 \
    "$(disk member0)" "$(disk member1)" "$(disk member2)" "$(disk member3)"
make_ext4 /dev/md6
dd if=/dev/zero of="/mnt/$stack/data" bs=1M count=8 conv=fsync 2>/dev/null

# beside_writer NAME MODE: records while four writers of small blocks begin half-way.
beside_writer() {
    rm -f /tmp/gauges
    writers=
    for first in 0 512 1024 1536; do
        (
            until [ -e /tmp/gauges ]; do sleep 1; done
            sleep 4
            exec dd if=/dev/zero of="/mnt/$stack/data" bs=4k seek=$first count=512 oflag=direct conv=notrunc
        ) &
        writers="$writers $!"
    done
    run "$1" contention "/mnt/$stack" --time 12s --trace "$2" --prometheus /tmp/gauges
    for writer in $writers; do kill "$writer"; done
}

beside_writer sampled off
beside_writer traced on
