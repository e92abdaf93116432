# shellcheck shell=dash
# What the scripts beside this one share. They run in the guest, with $stack set to their name.
export DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1
stack=common
echo +io >/sys/fs/cgroup/cgroup.subtree_control

# run NAME COMMAND ARGUMENT...: ioceil's JSON and its status, as the section STACK.NAME.
run() {
    name=$1
    section "$stack.$name"
    subcommand=$2
    shift 2
    ioceil "$subcommand" --json "$@" >/tmp/result 2>/tmp/errors
    status=$?
    sed 's/^ *//' /tmp/result
    echo "status $status"
    section "$stack.$name.errors"
    cat /tmp/errors
}

make_ext4() {
    mkdir -p "/mnt/$stack"
    mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0 "$1"
    mount -t ext4 "$1" "/mnt/$stack"
}

check() {
    name=$1
    shift
    run "$name" check "/mnt/$stack" --time 200ms "$@"
}

check_without_barriers() {
    mount -o remount,nobarrier "/mnt/$stack"
    check nobarrier
    mount -o remount,barrier "/mnt/$stack"
}

number_of() {
    cat "/sys/class/block/${1##*/}/dev"
}

enter_cgroup() {
    mkdir "/sys/fs/cgroup/$stack"
    echo 0 >"/sys/fs/cgroup/$stack/cgroup.procs"
}

# A reader on the mount, which the function that is named then throttles to 40 reads a second.
diagnose_throttle() {
    dd if=/dev/zero of="/mnt/$stack/data" bs=1M count=16 conv=fsync 2>/dev/null
    enter_cgroup
    "$1"
    run throttled disk "/mnt/$stack" --test rand-read --depth 4 --workers 1 --size 4M --time 3s
    dd if="/mnt/$stack/data" of=/dev/null bs=4k iflag=direct &
    reader=$!
    echo 0 >/sys/fs/cgroup/cgroup.procs
    run explain explain --pid $reader --time 3s
    run contention contention "/mnt/$stack" --pid $reader --time 5s
    kill $reader
}
