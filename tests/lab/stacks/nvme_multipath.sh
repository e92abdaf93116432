# shellcheck shell=dash
section "$stack"
make_ext4 "$(disk shared)p1"
check check
