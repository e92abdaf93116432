# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
make_ext4 "$(disk shared)p1"
check check
