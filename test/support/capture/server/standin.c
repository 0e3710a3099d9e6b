// Inert stand-ins for what responders look for. Each sets up the one thing that STANDIN names, then sleeps.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK(call) check((long)(call), #call)
static long check(long result, const char *call) {
  if (result != -1) return result;
  perror(call);
  exit(1);
}

// Loads the eBPF program `return 0`.
static int load_program(enum bpf_prog_type type, const char *name) {
  struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  union bpf_attr load;
  memset(&load, 0, sizeof load);
  load.prog_type = type, load.insn_cnt = 2, load.insns = (long)code, load.license = (long)"GPL";
  snprintf(load.prog_name, sizeof load.prog_name, "%s", name);
  return CHECK(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load));
}

static int packet_socket(void) { return CHECK(socket(AF_PACKET, SOCK_RAW, htons(ETH_P_IP))); }

// The filter looks at the protocol, and drops the packet whatever that is.
static void attach_classic_filter(int fd) {
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 23), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_UDP, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, 0), BPF_STMT(BPF_RET | BPF_K, 0)};
  struct sock_fprog filter = {sizeof code / sizeof *code, code};
  CHECK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter));
}

static void rename_self(const char *name) { CHECK(prctl(PR_SET_NAME, name)); }

static void listen_on(const char *port) {
  struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(atoi(port))};
  int fd = CHECK(socket(AF_INET6, SOCK_STREAM, 0));
  CHECK(bind(fd, (struct sockaddr *)&address, sizeof address));
  CHECK(listen(fd, 1));
}

static void filter_packets(void) {
  attach_classic_filter(packet_socket());
  attach_classic_filter(CHECK(socket(AF_INET, SOCK_RAW, IPPROTO_UDP)));
}

static void filter_packets_with_ebpf(void) {
  int program = load_program(BPF_PROG_TYPE_SOCKET_FILTER, "drop_all");
  CHECK(setsockopt(packet_socket(), SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program));
}

static void attach_to_raw_tracepoint(const char *name) {
  union bpf_attr open;
  memset(&open, 0, sizeof open);
  open.raw_tracepoint.name = (long)name;
  open.raw_tracepoint.prog_fd = load_program(BPF_PROG_TYPE_RAW_TRACEPOINT, "on_exit");
  CHECK(syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &open, sizeof open));
}

// The way without a link: the program belongs to a perf event.
static void attach_to_kprobe(const char *function) {
  struct perf_event_attr probe = {.size = sizeof probe, .kprobe_func = (long)function};
  FILE *type = fopen("/sys/bus/event_source/devices/kprobe/type", "r");
  CHECK(type ? fscanf(type, "%u", &probe.type) : -1);
  fclose(type);
  int event = CHECK(syscall(SYS_perf_event_open, &probe, -1, 0, -1, 0));
  CHECK(ioctl(event, PERF_EVENT_IOC_SET_BPF, load_program(BPF_PROG_TYPE_KPROBE, "by_ioctl")));
}

// Text, made executable after it was written. It is never run.
static void map_elf_header(void) {
  size_t size = 5 << 12;
  char *memory = (char *)CHECK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  strcpy(memory, "\177ELF\2\1\1 MARKER-anonymous-code");
  CHECK(mprotect(memory, size, PROT_READ | PROT_EXEC));
}

int main(void) {
  const char *kind = getenv("STANDIN") ?: "", *value = getenv("VALUE");
  if (!strcmp(kind, "rename")) rename_self(value);
  if (!strcmp(kind, "listen")) listen_on(value);
  if (!strcmp(kind, "filter")) filter_packets();
  if (!strcmp(kind, "ebpf-filter")) filter_packets_with_ebpf();
  if (!strcmp(kind, "raw-tracepoint")) attach_to_raw_tracepoint(value);
  if (!strcmp(kind, "kprobe")) attach_to_kprobe(value);
  if (!strcmp(kind, "elf-header")) map_elf_header();
  for (;;) pause();
}
