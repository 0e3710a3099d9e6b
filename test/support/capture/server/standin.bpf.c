// An eBPF program for each way of attaching one. Each returns what lets the kernel carry on.
#define PROGRAM(place, name, verdict) \
  __attribute__((section(place), used)) int name(void *context) { return verdict; }

PROGRAM("kprobe/__x64_sys_chroot", on_kprobe, 0)
PROGRAM("tracepoint/syscalls/sys_enter_ptrace", on_tracepoint, 0)
PROGRAM("fentry/__x64_sys_swapon", on_fentry, 0)
PROGRAM("lsm/sb_pivotroot", on_lsm, 0)
PROGRAM("kprobe.multi/__x64_sys_swapoff", on_multi, 0)
PROGRAM("xdp", on_xdp, 2)
PROGRAM("tc", on_tc, 0)
PROGRAM("tcx/ingress", on_tcx, -1)
PROGRAM("cgroup/connect4", on_connect, 1)
PROGRAM("socket", only_pinned, 0)

__attribute__((section("license"), used)) char terms[] = "GPL";
