// Attaches eBPF programs and socket filters that do nothing, then sleeps. It prints what this kernel refuses.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Newer than the headers that this is built with.
enum { PROG_TYPE_NETFILTER = 32, ATTACH_NETFILTER = 45, ATTACH_TCX_INGRESS = 46, ATTACH_UPROBE_MULTI = 48 };

static int tried(int result, const char *what) {
  if (result < 0) printf("refused %s: %m\n", what);
  return result;
}

static int bpf(int command, union bpf_attr attr, const char *what) {
  return tried(syscall(SYS_bpf, command, &attr, sizeof attr), what);
}

static int load(const char *name, int type, int attach_type, int btf_id, int verdict) {
  struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = verdict}, {.code = BPF_JMP | BPF_EXIT}};
  union bpf_attr attr = {.prog_type = type, .insn_cnt = 2, .insns = (long)code, .license = (long)"GPL",
                         .expected_attach_type = attach_type, .attach_btf_id = btf_id};
  strcpy(attr.prog_name, name);
  return bpf(BPF_PROG_LOAD, attr, name);
}

static int btf_id(const char *name) {
  static const char fixed[32] = {[BTF_KIND_INT] = 4, [BTF_KIND_ARRAY] = 12, [BTF_KIND_VAR] = 4, [BTF_KIND_DECL_TAG] = 4};
  static const char each[32] = {[BTF_KIND_STRUCT] = 12, [BTF_KIND_UNION] = 12, [BTF_KIND_ENUM] = 8,
                                [BTF_KIND_FUNC_PROTO] = 8, [BTF_KIND_DATASEC] = 12, [BTF_KIND_ENUM64] = 12};
  static char data[16 << 20];
  struct btf_header *header = (void *)data;
  if (!header->magic && !fread(data, 1, sizeof data, fopen("/sys/kernel/btf/vmlinux", "r"))) return 0;
  char *at = data + header->hdr_len + header->type_off, *end = at + header->type_len;
  for (int id = 1; at < end; id++) {
    struct btf_type *type = (void *)at;
    if (!strcmp(data + header->hdr_len + header->str_off + type->name_off, name)) return id;
    at += sizeof *type + fixed[BTF_INFO_KIND(type->info)] + each[BTF_INFO_KIND(type->info)] * BTF_INFO_VLEN(type->info);
  }
  return 0;
}

static int number_in(const char *path) {
  int number = -1;
  FILE *file = fopen(path, "r");
  return file && fscanf(file, "%d", &number) == 1 ? number : -1;
}

static void on_perf_event(const char *name, int type, struct perf_event_attr attr) {
  attr.size = sizeof attr;
  int event = tried(syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0), name), program = load(name, type, 0, 0, 0);
  tried(ioctl(event, PERF_EVENT_IOC_SET_BPF, program), name);
  close(program);
}

static void on_raw(const char *name, int type, int attach_type, int id, const char *tracepoint) {
  int program = load(name, type, attach_type, id, 0);
  bpf(BPF_RAW_TRACEPOINT_OPEN, (union bpf_attr){.raw_tracepoint = {.name = (long)tracepoint, .prog_fd = program}}, name);
  close(program);
}

/** `more` is the part of `link_create` that depends on the kind of link. */
static void on_link(const char *name, int type, int attach_type, int verdict, int target, const void *more, int size) {
  int program = load(name, type, attach_type, 0, verdict);
  union bpf_attr attr = {.link_create = {.prog_fd = program, .target_fd = target, .attach_type = attach_type}};
  memcpy(&attr.link_create.target_btf_id, more, size);
  bpf(BPF_LINK_CREATE, attr, name);
  close(program);
}

static void on_cgroup(const char *name, int type, int attach_type) {
  int program = load(name, type, attach_type, 0, 1), cgroup = open("/sys/fs/cgroup/web", O_RDONLY);
  bpf(BPF_PROG_ATTACH, (union bpf_attr){.target_fd = cgroup, .attach_bpf_fd = program, .attach_type = attach_type}, name);
  close(program);
}

static void pin(const char *name, int type, int verdict) {
  char path[64];
  sprintf(path, "/sys/fs/bpf/%s", name);
  int program = load(name, type, 0, 0, verdict);
  bpf(BPF_OBJ_PIN, (union bpf_attr){.pathname = (long)path, .bpf_fd = program}, name);
  close(program);
}

/** A program in a map, to which no other jumps. It would send signal 0. */
static void in_map(void) {
  struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 1},
                            {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_send_signal},
                            {.code = BPF_JMP | BPF_EXIT}};
  int slot = 2, program = bpf(BPF_PROG_LOAD, (union bpf_attr){.prog_type = BPF_PROG_TYPE_KPROBE, .insn_cnt = 3,
                                 .insns = (long)code, .license = (long)"GPL", .prog_name = "in_map"}, "in_map");
  int map = bpf(BPF_MAP_CREATE, (union bpf_attr){.map_type = BPF_MAP_TYPE_PROG_ARRAY, .key_size = 4, .value_size = 4,
                                                 .max_entries = 4}, "in_map");
  bpf(BPF_MAP_UPDATE_ELEM, (union bpf_attr){.map_fd = map, .key = (long)&slot, .value = (long)&program}, "in_map");
}

static int filtered(int fd, struct sock_filter *code, int length) {
  tried(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){length, code}, sizeof(struct sock_fprog)), "filter");
  return fd;
}

static void on_socket(const char *name, int fd, int option) {
  int program = load(name, BPF_PROG_TYPE_SOCKET_FILTER, 0, 0, 0);
  tried(setsockopt(fd, SOL_SOCKET, option, &program, sizeof program), name);
  close(program);
}

static void open_sockets(int device) {
  struct sock_filter drop[] = {BPF_STMT(BPF_RET, 0)};
  // UDP to port 68, in a packet that starts at its IP header.
  struct sock_filter dhcp[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 9),  BPF_JUMP(BPF_JMP | BPF_JEQ, IPPROTO_UDP, 0, 4),
      BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), BPF_STMT(BPF_LD | BPF_H | BPF_IND, 2),
      BPF_JUMP(BPF_JMP | BPF_JEQ, 68, 0, 1),  BPF_STMT(BPF_RET, 1500),
      BPF_STMT(BPF_RET, 0)};
  struct sockaddr_ll link = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP), .sll_ifindex = device};
  tried(bind(filtered(socket(AF_PACKET, SOCK_DGRAM, 0), dhcp, 7), (void *)&link, sizeof link), "bind");
  filtered(socket(AF_PACKET, SOCK_RAW, htons(ETH_P_ALL)), drop, 1);
  filtered(socket(AF_INET, SOCK_RAW, IPPROTO_TCP), drop, 1);
  struct sockaddr_nl groups = {.nl_family = AF_NETLINK, .nl_groups = 1};
  tried(bind(filtered(socket(AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT), drop, 1), (void *)&groups, sizeof groups), "bind");
  on_socket("on_packet", socket(AF_PACKET, SOCK_RAW, htons(ETH_P_IPV6)), SO_ATTACH_BPF);
  on_socket("on_udp", socket(AF_INET, SOCK_DGRAM, 0), SO_ATTACH_BPF);
}

int main(void) {
  int device = if_nametoindex("veth0");
  int kprobe = number_in("/sys/bus/event_source/devices/kprobe/type");
  int uprobe = number_in("/sys/bus/event_source/devices/uprobe/type");
  open_sockets(device);
  on_perf_event("on_kprobe", BPF_PROG_TYPE_KPROBE, (struct perf_event_attr){.type = kprobe, .kprobe_func = (long)"__x64_sys_chroot"});
  on_perf_event("on_kretprobe", BPF_PROG_TYPE_KPROBE, (struct perf_event_attr){.type = kprobe, .config = 1, .kprobe_func = (long)"__x64_sys_swapon"});
  on_perf_event("on_uprobe", BPF_PROG_TYPE_KPROBE, (struct perf_event_attr){.type = uprobe, .uprobe_path = (long)"/sbin/standin", .probe_offset = 0x1000});
  on_perf_event("on_tracepoint", BPF_PROG_TYPE_TRACEPOINT, (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = number_in("/sys/kernel/tracing/events/task/task_rename/id")});
  on_perf_event("on_syscall", BPF_PROG_TYPE_TRACEPOINT, (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = number_in("/sys/kernel/tracing/events/syscalls/sys_enter_acct/id")});
  on_perf_event("on_clock", BPF_PROG_TYPE_PERF_EVENT, (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .sample_period = 1000000000});
  on_raw("on_raw", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0, "sched_process_fork");
  on_raw("on_tp_btf", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, btf_id("btf_trace_signal_generate"), NULL);
  on_raw("on_fentry", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, btf_id("tcp6_seq_show"), NULL);
  on_raw("on_lsm", BPF_PROG_TYPE_LSM, BPF_LSM_MAC, btf_id("bpf_lsm_task_kill"), NULL);

  const char *functions[] = {"__x64_sys_reboot", "__x64_sys_swapoff"};
  on_link("on_multi", BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, 0, 0, (long[]){2L << 32, (long)functions}, 16);
  on_link("on_uprobes", BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0, 0, (long[]){(long)"/bin/busybox", (long)(long[]){0x1000}, 0, 0, 1}, 40);
  on_link("on_xdp", BPF_PROG_TYPE_XDP, BPF_XDP, XDP_PASS, device, "", 0);
  on_link("on_tcx", BPF_PROG_TYPE_SCHED_CLS, ATTACH_TCX_INGRESS, -1, device, "", 0);
  on_link("on_netfilter", PROG_TYPE_NETFILTER, ATTACH_NETFILTER, 1, 0, (int[]){2, 1, -99}, 12);
  on_link("on_lookup", BPF_PROG_TYPE_SK_LOOKUP, BPF_SK_LOOKUP, SK_PASS, open("/proc/self/ns/net", O_RDONLY), "", 0);
  on_link("on_egress", BPF_PROG_TYPE_CGROUP_SKB, BPF_CGROUP_INET_EGRESS, 1, open("/sys/fs/cgroup/web", O_RDONLY), "", 0);
  on_cgroup("on_connect", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_INET4_CONNECT);
  on_cgroup("on_device", BPF_PROG_TYPE_CGROUP_DEVICE, BPF_CGROUP_DEVICE);
  in_map();
  pin("only_pinned", BPF_PROG_TYPE_KPROBE, 0);
  pin("generic_xdp", BPF_PROG_TYPE_XDP, XDP_PASS);
  pin("classifier", BPF_PROG_TYPE_SCHED_CLS, 0);
  pin("action", BPF_PROG_TYPE_SCHED_ACT, 0);

  int child = fork();
  if (child) return printf("### pid\n%d\n", child) < 0;
  for (;;) pause();
}
