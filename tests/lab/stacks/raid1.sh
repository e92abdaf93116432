# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
mdadm --create /dev/md0 --run --assume-clean --level 1 --raid-devices 2 "$(disk left)" "$(disk right)"
make_ext4 /dev/md0
check check
run disk disk "/mnt/$stack" --test seq-write --block 64k --depth 2 --workers 1 --time 500ms
