# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
mkdir -p /var/lib/nfs/v4recovery "/mnt/$stack"
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -i -o rw,sync,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/mnt/export
rpc.mountd -N 2 -N 3
echo "-3 +4.2" >/proc/fs/nfsd/versions
echo 4 >/proc/fs/nfsd/threads
echo Y >/proc/fs/nfsd/v4_end_grace
mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ "/mnt/$stack"
check check
check required --require "commit >= 1/s"
run slow_server disk "/mnt/$stack" --test commit --time 2s
run reads check "/mnt/$stack" --require "rand-read >= 10/s"
umount "/mnt/$stack"
