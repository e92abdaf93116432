// The few fields of the kernel that the tracer reads. libbpf finds each by name in the running
// kernel; a tag that ends in ___SOMETHING is another version of the same struct.
#pragma once

#include <linux/types.h>

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFCHR 0020000
#define S_IFIFO 0010000
#define S_SYNC 1
#define SB_SYNCHRONOUS 16
#define O_CREAT 0100
#define O_DSYNC 010000
#define AT_FDCWD (-100)
#define ANON_INODE_FS_MAGIC 0x09041934
#define MINOR_BITS 20

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT 0

#define IORING_OP_FSYNC 3

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10

#define TIMER_SOFTIRQ 1
#define NET_TX_SOFTIRQ 2
#define NET_RX_SOFTIRQ 3

#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define REQ_OP_DISCARD 3

// NOLINTBEGIN(clang-diagnostic-reserved-identifier): the names are the kernel's
enum req_flag_bits {
    __REQ_SYNC,
    __REQ_FUA,
    __REQ_PREFLUSH,
};

enum cgroup_subsys_id {
    io_cgrp_id,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___x86 {
    unsigned long orig_ax, di, si, dx, cs;
};

struct pt_regs___arm64 {
    __u64 regs[31], pstate, orig_x0;
    __s32 syscallno;
};

struct list_head {
    struct list_head *next, *prev;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct gendisk {
    int major, first_minor;
};

struct block_device {
    __u32 bd_dev;
    struct gendisk *bd_disk;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_flags, s_magic;
    struct block_device *s_bdev;
};

struct inode {
    unsigned short i_mode;
    unsigned int i_flags;
    unsigned long i_ino;
    __u32 i_rdev;
    struct super_block *i_sb;
    struct hlist_head i_dentry;
};

struct address_space {
    struct inode *host;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct hlist_node d_alias;
};

struct dentry___old {
    union {
        struct hlist_node d_alias;
    } d_u;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_flags;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path pwd;
};

struct eventpoll {
    struct list_head rdllist;
};

// `ffd` has changed its type, but has always begun with the file.
struct epitem {
    struct list_head rdllink;
    struct {
        struct file *file;
    } ffd;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    __u32 sk_max_ack_backlog;
    int sk_wmem_queued, sk_sndbuf;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct css_set {
    void *subsys[1];
};

struct signal_struct {
    struct {
        int counter;
    } live;
};

struct task_struct {
    unsigned int __state, flags, in_iowait : 1;
    void *stack, *worker_private;
    int pid, tgid;
    char comm[16];
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
    struct css_set *cgroups;
};

struct task_struct___old {
    long state;
};

struct io_wq_work {
    unsigned int flags;
};

struct io_worker {
    struct io_wq_work *cur_work;
};

struct io_kiocb {
    struct file *file;
    __u8 opcode;
    struct io_wq_work work;
};

struct bpf_iter__task {
    struct task_struct *task;
};

struct page {
    struct list_head lru; // in a tail page, its first word leads to the head
    struct address_space *mapping;
};

struct bio_vec {
    struct page *bv_page;
};

struct bvec_iter {
    unsigned int bi_size;
};

struct blkcg_gq {
    void *blkcg;
    struct blkcg_gq *parent;
};

struct bio {
    struct bio *bi_next;
    struct block_device *bi_bdev;
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
    struct bio_vec *bi_io_vec;
    struct blkcg_gq *bi_blkg;
};

struct bio___old {
    struct gendisk *bi_disk;
};

struct request {
    struct bio *bio;
};

#pragma clang attribute pop
// NOLINTEND(clang-diagnostic-reserved-identifier)
