# shellcheck shell=dash disable=SC2154 # the test sets $stack
section "$stack"
mkdir -p /etc/ksmbd "/mnt/$stack"
echo "root:x:0:0::/:/bin/sh" >/etc/passwd
echo "root:x:0:" >/etc/group
touch /etc/ksmbd/ksmbdpwd.db
cat >/etc/ksmbd/ksmbd.conf <<END
[global]
map to guest = bad user
guest account = root
[share]
path = /mnt/share
guest ok = yes
read only = no
END
ksmbd.mountd
for _ in $(seq 30); do
    mount -t cifs -o ip=127.0.0.1,vers=3.0,user=guest,pass=none //127.0.0.1/share "/mnt/$stack" && break
    sleep 0.5
done
check check
run disk disk "/mnt/$stack" --test seq-write --block 64k --depth 1 --workers 1 --time 500ms
umount "/mnt/$stack"
