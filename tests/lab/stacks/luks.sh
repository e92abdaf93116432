# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
below=$(disk luks)
mkdir -p /run/cryptsetup
printf secret >/tmp/key
# A slow cipher, so that it takes longer than the emulated disk.
cryptsetup -q luksFormat --type luks1 --cipher serpent-xts-plain64 --pbkdf-force-iterations 1000 \
    "$below" /tmp/key
cryptsetup open --key-file /tmp/key "$below" vault
make_ext4 /dev/mapper/vault
check check
run disk disk "/mnt/$stack" --test seq-read --block 256k --depth 4 --workers 1 --size 8M --time 2s

throttle() { echo "$(number_of "$below") riops=40" >"/sys/fs/cgroup/$stack/io.max"; }
diagnose_throttle throttle
