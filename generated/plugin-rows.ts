// Generated from specs/plugins/ by `bun run generate`. Do not edit.
import { z } from "zod";
import { result } from "../runtime/codecs";

export const pluginRows = {
  accounts: z.object({
    /** The account's name. */
    user: result.text().optional(),
    /** Its user id. */
    uid: result.integer().optional(),
    /** Its group id. */
    gid: result.integer().optional(),
    /** Its folder. */
    home: result.text().optional(),
    /** Its login shell. */
    shell: result.text().optional(),
    /** shadow, locked, empty, or inline for a hash in this file. The hash is never given. */
    password: result.text().optional(),
    /** When the file last changed. */
    file_changed: result.text().optional(),
  }),
  bpf_programs: z.object({
    /** As bpftool shows it. */
    id: result.integer().optional(),
    /** Such as kprobe, xdp or cgroup_skb. */
    type: result.text().optional(),
    /** The name that its loader gave it. */
    program: result.text().optional(),
    /** A hash of its instructions. */
    tag: result.text().optional(),
    /** When it was loaded. */
    load_time: result.text().optional(),
    /** Who loaded it. */
    uid: result.integer().optional(),
    /** Of its instructions. */
    bytes: result.integer().optional(),
    /** The ids of those that it uses. */
    maps: result.text().optional(),
    /** The kernel functions that it calls. */
    helpers: result.text().optional(),
    /** Such as kretprobe, fentry, tc_egress or cgroup_device. Absent if no place was found. */
    attach_type: result.text().optional(),
    /** The function, tracepoint, cgroup, interface or socket. */
    target: result.text().optional(),
    /** The network namespace, as /proc/pid/ns/net numbers it. */
    namespace: result.integer().optional(),
    /** A process that holds it, its link, perf event or socket: the one of the worst origin. */
    pid: result.pid().optional(),
    /** That process's name. */
    name: result.text().optional(),
    /** That process's program. */
    path: result.text().optional(),
    /** Of that program: package, interpreter, local, or temporary (in such a folder, or deleted). */
    origin: result.text().optional(),
    /** The package's systemd unit that started it through packages' programs alone, unless one of those is new. */
    service: result.text().optional(),
    /** All that do. */
    pids: result.text().optional(),
    /** The ids of its links. */
    links: result.text().optional(),
    /** The files of bpffs that hold it or a link to it. */
    pinned: result.text().optional(),
  }),
  cached_files: z.object({
    /** The file's path. */
    path: result.text().optional(),
    /** The kernel's file object or inode. */
    virtual_address: result.text().optional(),
    /** Given instead, before Windows 10. */
    physical_address: result.text().optional(),
    /** Linux: its length. */
    size: result.integer().optional(),
    /** Linux: the pages that it has. */
    pages: result.integer().optional(),
    /** Linux: those in memory. */
    cached_pages: result.integer().optional(),
    /** Linux: its owner. */
    uid: result.integer().optional(),
    /** Linux: its group. */
    gid: result.integer().optional(),
    /** Linux: its permissions in octal, such as 4755. */
    mode: result.text().optional(),
    /** Linux: when it was last written. */
    modify_time: result.text().optional(),
    /** Linux: when it or its inode last changed. touch cannot set this. */
    change_time: result.text().optional(),
    /** Linux: when it was last read, as far as its mount records that. */
    access_time: result.text().optional(),
  }),
  clock: z.object({
    /** By the machine's own clock. */
    time: result.text().optional(),
  }),
  cmdline: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** Its arguments as one text. */
    command_line: result.text().optional(),
    /** Its arguments, where the engine keeps their boundaries. */
    args: result.list(result.text()).optional(),
  }),
  cmdscan: z.object({
    /** The shell or console host. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** What was typed. */
    command: result.text().optional(),
    /** When, if the shell recorded it. */
    time: result.text().optional(),
    /** builtin: its place in the history. */
    number: result.integer().optional(),
    /** builtin: read from the history file, not typed in this shell. */
    from_file: result.bool().optional(),
  }),
  containers: z.object({
    /** Process id on the host. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** Its id in its own pid namespace. */
    inner_pid: result.pid().optional(),
    /** Its user id in its own user namespace, unless that is the first. */
    inner_uid: result.integer().optional(),
    /** From the cgroup, as Docker, containerd, CRI-O, Podman, LXC and nspawn name it. */
    container_id: result.text().optional(),
    /** The host name that it sees. */
    hostname: result.text().optional(),
    /** Its path in cgroup v2, or else the longest in v1. */
    cgroup: result.text().optional(),
    /** As /proc/pid/ns/pid numbers it. */
    pid_namespace: result.integer().optional(),
    /** Its network namespace. */
    net_namespace: result.integer().optional(),
    /** Its mount namespace. */
    mnt_namespace: result.integer().optional(),
    /** Its host name namespace. */
    uts_namespace: result.integer().optional(),
    /** Its IPC namespace. */
    ipc_namespace: result.integer().optional(),
    /** Its user namespace. */
    user_namespace: result.integer().optional(),
    /** Its cgroup namespace. */
    cgroup_namespace: result.integer().optional(),
  }),
  credentials: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** The real user's name in the host's /etc/passwd, if that is cached. */
    user: result.text().optional(),
    /** The effective user's. */
    effective_user: result.text().optional(),
    /** Real user id. */
    uid: result.integer().optional(),
    /** Effective user id. */
    euid: result.integer().optional(),
    /** Saved user id. */
    suid: result.integer().optional(),
    /** User id for files. */
    fsuid: result.integer().optional(),
    /** Real group id. */
    gid: result.integer().optional(),
    /** Effective group id. */
    egid: result.integer().optional(),
    /** Saved group id. */
    sgid: result.integer().optional(),
    /** Group id for files. */
    fsgid: result.integer().optional(),
    /** Supplementary group ids, with commas. */
    groups: result.text().optional(),
    /** Who logged in; sudo and su keep it. Absent if nobody did. */
    login_uid: result.integer().optional(),
    /** That user's name. */
    login_user: result.text().optional(),
    /** The controlling terminal, such as pts/1. */
    terminal: result.text().optional(),
    /** The effective ones by name, or all. */
    capabilities: result.text().optional(),
    /** As CapEff in /proc/pid/status. */
    cap_effective: result.text().optional(),
    /** As CapPrm. */
    cap_permitted: result.text().optional(),
    /** As CapInh. */
    cap_inheritable: result.text().optional(),
    /** As CapBnd. */
    cap_bounding: result.text().optional(),
    /** As CapAmb. */
    cap_ambient: result.text().optional(),
  }),
  cron: z.object({
    /** The file. */
    path: result.text().optional(),
    /** The line in it. */
    line: result.integer().optional(),
    /** Five fields, anacron's days, or a word such as @daily; @once for a job of at. */
    schedule: result.text().optional(),
    /** Who runs it. */
    user: result.text().optional(),
    /** What is run. Absent if the file's text is not in memory. */
    command: result.text().optional(),
    /** When the file last changed. Unlike its modification time, touch cannot set this. */
    change_time: result.text().optional(),
    /** It is root's and dated in whole seconds, as a package's files are. */
    from_package: result.bool().optional(),
  }),
  dlllist: z.object({
    /** Owning process. */
    pid: result.pid().optional(),
    /** The library's file name. */
    name: result.text().optional(),
    /** Where it is loaded. */
    base: result.text().optional(),
    /** Bytes that it takes. */
    size: result.integer().optional(),
    /** Its file. */
    path: result.text().optional(),
  }),
  dmesg: z.object({
    /** Seconds since boot. */
    time: result.number().optional(),
    /** builtin: the same in UTC, counted from the boot time. */
    timestamp: result.text().optional(),
    /** emerg, alert, crit, err, warn, notice, info or debug. */
    level: result.text().optional(),
    /** One line. */
    text: result.text().optional(),
  }),
  envars: z.object({
    /** Owning process. */
    pid: result.pid().optional(),
    /** Variable name. */
    name: result.text().optional(),
    /** Variable value. */
    value: result.text().optional(),
  }),
  executables: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** As /proc/pid/exe shows it. Kernel threads and zombies have no row. */
    path: result.text().optional(),
    /** Of a deleted file: another took its place, or it came from a package. */
    upgraded: result.bool().optional(),
    /** It lies under a folder to which every account can write. */
    shared_folder: result.bool().optional(),
    /** It has /proc/kcore or the like open, as an acquisition tool has. */
    reads_memory: result.bool().optional(),
  }),
  extract_files: z.object({
    /** The artifact's name, or why there is none. */
    file: result.text().optional(),
    /** The file's name in the image. */
    name: result.text().optional(),
    /** Windows: the cache that held it. */
    cache: result.text().optional(),
    /** Linux: the pages that the file has. */
    pages: result.integer().optional(),
    /** Those that were in memory. */
    cached_pages: result.integer().optional(),
  }),
  host: z.object({
    /** As uname gives it. */
    hostname: result.text().optional(),
    /** The kernel's release. */
    release: result.text().optional(),
    /** Its build. */
    version: result.text().optional(),
    /** Its architecture. */
    machine: result.text().optional(),
    /** When it started. */
    boot_time: result.text().optional(),
    /** Its clock when it was captured. */
    capture_time: result.text().optional(),
    /** From the one to the other. */
    uptime_seconds: result.integer().optional(),
    /** When the database of dpkg, RPM, pacman or apk last changed, if it is cached. */
    packages_changed: result.text().optional(),
    /** When cloud-init finished, if that is cached. */
    provisioned: result.text().optional(),
    /** If it runs from an initramfs, by when that was unpacked. */
    unpacked: result.text().optional(),
    /** As /proc/sys/kernel/tainted. */
    taint: result.integer().optional(),
    /** The names of its bits. */
    taints: result.text().optional(),
  }),
  interfaces: z.object({
    /** The network namespace, as /proc/pid/ns/net numbers it. */
    namespace: result.integer().optional(),
    /** Its number in that namespace. */
    index: result.integer().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** Of a virtual one, such as veth or bridge. */
    kind: result.text().optional(),
    /** Whether it was set up. */
    up: result.bool().optional(),
    /** Its operational state. */
    state: result.text().optional(),
    /** Its hardware address. */
    mac: result.text().optional(),
    /** Its largest packet. */
    mtu: result.integer().optional(),
    /** IPv4 and IPv6, with prefix lengths, between spaces. */
    addresses: result.text().optional(),
    /** The bridge or bond that it is part of. */
    master: result.text().optional(),
    /** It takes packets for other machines, as a bridge's ports do. */
    promiscuous: result.bool().optional(),
  }),
  kernel_hooks: z.object({
    /** kprobe, kretprobe, uprobe, uretprobe, fprobe, ftrace, tracepoint or netfilter. */
    kind: result.text().optional(),
    /** What is hooked; * is every function. */
    target: result.text().optional(),
    /** False for a kprobe that is only defined. */
    enabled: result.bool().optional(),
    /** tracefs, perf, ebpf, livepatch, module or kernel; kprobe or fprobe where ftrace serves one; unknown if the handler lies in no known code. */
    owner: result.text().optional(),
    /** The one that holds the handler, even if it is hidden. */
    module: result.text().optional(),
    /** The handler's name. */
    symbol: result.text().optional(),
    /** The function that is called. */
    handler: result.text().optional(),
    /** That module's virtual_address in lsmod. */
    module_address: result.text().optional(),
    /** The network namespace, as /proc/pid/ns/net numbers it. */
    namespace: result.integer().optional(),
    /** A netfilter hook's. */
    priority: result.integer().optional(),
    /** The trace event, or the nftables chain. */
    detail: result.text().optional(),
    /** A process that holds its perf event. */
    pid: result.pid().optional(),
    /** That process's name. */
    name: result.text().optional(),
    /** That process's program. */
    path: result.text().optional(),
    /** Of that program: package, interpreter, local, or temporary (in such a folder, or deleted). */
    origin: result.text().optional(),
    /** The package's systemd unit that started it through packages' programs alone, unless one of those is new. */
    service: result.text().optional(),
  }),
  library_origins: z.object({
    /** The process. Absent for an entry of ld.so.preload that none has loaded. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** The library's file. */
    path: result.text().optional(),
    /** Where it is loaded, if it is. */
    base: result.text().optional(),
    /** LD_PRELOAD, LD_AUDIT or /etc/ld.so.preload. */
    preloaded_by: result.text().optional(),
    /** Of a deleted file: another took its place, or it came from a package. */
    upgraded: result.bool().optional(),
    /** The file's owner. */
    uid: result.integer().optional(),
    /** It is root's, in a package's folder and dated in whole seconds. */
    from_package: result.bool().optional(),
    /** When the file last changed. */
    change_time: result.text().optional(),
    /** A file of a JIT compiler that the process has loaded. */
    runtime: result.text().optional(),
  }),
  lsmod: z.object({
    /** Module name. */
    name: result.text().optional(),
    /** Where it is loaded. Absent on macOS. */
    base: result.text().optional(),
    /** Bytes that it takes. */
    size: result.integer().optional(),
    /** Its file. builtin: only of an out-of-tree module that is installed in updates, extra or the like. */
    path: result.text().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
    /** builtin: such as OOT_MODULE or UNSIGNED_MODULE. */
    taints: result.text().optional(),
    /** builtin: its signature was verified. Absent if the kernel checks none. */
    signed: result.bool().optional(),
    /** builtin: Live, Loading or Unloading. */
    state: result.text().optional(),
    /** builtin: the names of those that it takes. */
    parameters: result.text().optional(),
    /** builtin: when that file last changed, or else depmod's index, which lists it. */
    change_time: result.text().optional(),
  }),
  lsof: z.object({
    /** Owning process. */
    pid: result.pid().optional(),
    /** Descriptor or handle value. */
    fd: result.integer().optional(),
    /** The file or object's name. */
    path: result.text().optional(),
    /** What it is, such as File, Key, REG or SOCK. */
    type: result.text().optional(),
    /** Linux: the thread, if it has descriptors of its own. */
    tid: result.pid().optional(),
    /** Windows: the granted access mask. */
    access: result.text().optional(),
    /** Windows: the kernel's object. */
    virtual_address: result.text().optional(),
  }),
  malfind: z.object({
    /** Owning process. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** First byte. */
    start: result.text().optional(),
    /** One past the last byte. */
    end: result.text().optional(),
    /** Such as r-x; builtin adds p (private) or s (shared). On Windows, as first allocated. */
    perms: result.text().optional(),
    /** Windows: the PAGE_ constant, which tells copy-on-write apart. */
    protection: result.text().optional(),
    /** Windows: backed by no file or section. */
    private: result.bool().optional(),
    /** The mapped file, or a label such as [heap]. */
    path: result.text().optional(),
    /** The first bytes, in hex; absent if they were not resident. */
    hex: result.text().optional(),
    /** builtin, if recognised: empty, trampolines, regex_code, stack, or program (a header lies inside or just below). */
    content: result.text().optional(),
    /** builtin: a file of a JIT compiler that the process has loaded. */
    runtime: result.text().optional(),
  }),
  maps: z.object({
    /** Owning process. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** First byte. */
    start: result.text().optional(),
    /** One past the last byte. */
    end: result.text().optional(),
    /** Such as r-x; builtin adds p (private) or s (shared). On Windows, as first allocated. */
    perms: result.text().optional(),
    /** Windows: the PAGE_ constant, which tells copy-on-write apart. */
    protection: result.text().optional(),
    /** Windows: backed by no file or section. */
    private: result.bool().optional(),
    /** The mapped file, or a label such as [heap]. */
    path: result.text().optional(),
    /** Linux: where in the file it starts. */
    offset: result.text().optional(),
    /** Linux: the file's inode number, or 0. */
    inode: result.text().optional(),
  }),
  memdump: z.object({
    /** First byte of a range. */
    start: result.text().optional(),
    /** One past its last byte. */
    end: result.text().optional(),
    /** Its bytes, where the file holds many ranges. */
    size: result.integer().optional(),
    /** Where it then lies in the file. */
    file_offset: result.integer().optional(),
    /** The artifact's name, or why there is none. */
    file: result.text().optional(),
  }),
  modxview: z.object({
    /** Module name. */
    name: result.text().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
    /** The structures that hold it. */
    found_in: result.text().optional(),
    /** Those that lack it, unless that is in order. */
    missing_from: result.text().optional(),
    /** A change that explains an absence. */
    during_capture: result.enum(["came", "went", "moved"]).optional(),
  }),
  mounts: z.object({
    /** As /proc/pid/ns/mnt numbers it. */
    namespace: result.integer().optional(),
    /** Its first process. */
    pid: result.pid().optional(),
    /** As in /proc/pid/mountinfo. */
    id: result.integer().optional(),
    /** The mount that it lies on. */
    parent_id: result.integer().optional(),
    /** Where it is mounted. */
    path: result.text().optional(),
    /** The filesystem. */
    type: result.text().optional(),
    /** The device or name that was mounted. */
    source: result.text().optional(),
    /** The folder of the filesystem that shows there. */
    root: result.text().optional(),
    /** major:minor. */
    device: result.text().optional(),
    /** The mount's own, such as ro,nosuid. */
    options: result.text().optional(),
  }),
  namespaces: z.object({
    /** Process id on the host. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** Its id in its own pid namespace. */
    inner_pid: result.pid().optional(),
    /** Its user id in its own user namespace, unless that is the first. */
    inner_uid: result.integer().optional(),
    /** From the cgroup, as Docker, containerd, CRI-O, Podman, LXC and nspawn name it. */
    container_id: result.text().optional(),
    /** The host name that it sees. */
    hostname: result.text().optional(),
    /** Its path in cgroup v2, or else the longest in v1. */
    cgroup: result.text().optional(),
    /** As /proc/pid/ns/pid numbers it. */
    pid_namespace: result.integer().optional(),
    /** Its network namespace. */
    net_namespace: result.integer().optional(),
    /** Its mount namespace. */
    mnt_namespace: result.integer().optional(),
    /** Its host name namespace. */
    uts_namespace: result.integer().optional(),
    /** Its IPC namespace. */
    ipc_namespace: result.integer().optional(),
    /** Its user namespace. */
    user_namespace: result.integer().optional(),
    /** Its cgroup namespace. */
    cgroup_namespace: result.integer().optional(),
  }),
  netscan: z.object({
    /** tcp, udp or unix; any other keeps the kernel's name. */
    protocol: result.text().optional(),
    /** Local IP address. */
    local_address: result.text().optional(),
    /** Local port. */
    local_port: result.integer().optional(),
    /** The peer's IP address. */
    remote_address: result.text().optional(),
    /** The peer's port. */
    remote_port: result.integer().optional(),
    /** Where a unix socket is bound. An abstract name starts with @. */
    path: result.text().optional(),
    /** LISTEN, ESTABLISHED and so on. */
    state: result.text().optional(),
    /** Owning process. Absent if no descriptor leads to the socket. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** Linux: its descriptor. */
    fd: result.integer().optional(),
    /** Linux: its network namespace, as /proc/pid/ns/net numbers it. */
    namespace: result.integer().optional(),
    /** Linux: the n of socket:[n]. */
    inode: result.integer().optional(),
    /** Windows: when the socket was made. */
    create_time: result.text().optional(),
  }),
  persistence: z.object({
    /** sudoers, group, ssh_key, unit, startup or pam. */
    kind: result.text().optional(),
    /** The file. */
    path: result.text().optional(),
    /** The line in it. */
    line: result.integer().optional(),
    /** The account in whose home it lies. */
    user: result.text().optional(),
    /** The line, with an SSH key as its fingerprint. Absent if the file has none in memory. */
    entry: result.text().optional(),
    /** When the file last changed. Unlike its modification time, touch cannot set this. */
    change_time: result.text().optional(),
    /** It is root's and dated in whole seconds, as a package's files are. */
    from_package: result.bool().optional(),
  }),
  program_files: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** Its program's file. */
    path: result.text().optional(),
  }),
  pslist: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its parent. */
    ppid: result.pid().optional(),
    /** The name that the kernel keeps, which may be cut short. */
    name: result.text().optional(),
    /** When it started. */
    create_time: result.text().optional(),
    /** When it ended. */
    exit_time: result.text().optional(),
    /** Living threads. */
    threads: result.integer().optional(),
    /** Windows session. */
    session: result.integer().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
    /** Real user id. */
    uid: result.integer().optional(),
    /** Real group id. */
    gid: result.integer().optional(),
    /** Linux: the main thread's letter, as in ps. Z with living threads: only that thread has exited. */
    state: result.text().optional(),
    /** Linux: it runs in the kernel alone. */
    kernel_thread: result.bool().optional(),
  }),
  psscan: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its parent. */
    ppid: result.pid().optional(),
    /** The name that the kernel keeps, which may be cut short. */
    name: result.text().optional(),
    /** When it started. */
    create_time: result.text().optional(),
    /** When it ended. */
    exit_time: result.text().optional(),
    /** Living threads. */
    threads: result.integer().optional(),
    /** Windows session. */
    session: result.integer().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
    /** Where that object lies in physical memory. */
    physical_address: result.text().optional(),
    /** Linux, which keeps no exit time: it has ended. */
    exited: result.bool().optional(),
  }),
  pstree: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its parent. */
    ppid: result.pid().optional(),
    /** The name that the kernel keeps, which may be cut short. */
    name: result.text().optional(),
    /** When it started. */
    create_time: result.text().optional(),
    /** When it ended. */
    exit_time: result.text().optional(),
    /** Living threads. */
    threads: result.integer().optional(),
    /** Windows session. */
    session: result.integer().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
    /** Real user id. */
    uid: result.integer().optional(),
    /** Real group id. */
    gid: result.integer().optional(),
    /** Linux: the main thread's letter, as in ps. Z with living threads: only that thread has exited. */
    state: result.text().optional(),
    /** Linux: it runs in the kernel alone. */
    kernel_thread: result.bool().optional(),
    /** The program's file. */
    path: result.text().optional(),
    /** How it was started. */
    command_line: result.text().optional(),
  }),
  psxview: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its parent. */
    ppid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
    /** The structures that hold it. */
    found_in: result.text().optional(),
    /** Those that lack it, unless that is in order. */
    missing_from: result.text().optional(),
    /** A change that explains an absence. */
    during_capture: result.enum(["came", "went", "moved"]).optional(),
  }),
  raw_sockets: z.object({
    /** Absent for the kernel's own. */
    pid: result.pid().optional(),
    /** The process's name. */
    name: result.text().optional(),
    /** That process's program. */
    path: result.text().optional(),
    /** Of that program: package, interpreter, local, or temporary (in such a folder, or deleted). */
    origin: result.text().optional(),
    /** The package's systemd unit that started it through packages' programs alone, unless one of those is new. Not for netlink. */
    service: result.text().optional(),
    /** Its descriptor. */
    fd: result.integer().optional(),
    /** packet, raw, raw6 or netlink. */
    family: result.text().optional(),
    /** Such as all, arp, icmp or uevent. */
    protocol: result.text().optional(),
    /** The same as a number. */
    protocol_number: result.integer().optional(),
    /** raw, dgram or packet. */
    type: result.text().optional(),
    /** The one that it is bound to. */
    interface: result.text().optional(),
    /** A raw socket's local address. */
    address: result.text().optional(),
    /** A netlink socket's. */
    port_id: result.integer().optional(),
    /** The first 32 netlink groups that it listens to, as bits. */
    groups: result.integer().optional(),
    /** The network namespace, as /proc/pid/ns/net numbers it. */
    namespace: result.integer().optional(),
    /** As /proc shows it. */
    inode: result.integer().optional(),
    /** Who opened it. */
    uid: result.integer().optional(),
    /** classic or ebpf. */
    filter: result.text().optional(),
    /** What a packet socket's classic filter can pass: such as dhcp or arp, other, or nothing. */
    accepts: result.text().optional(),
    /** An eBPF filter's id in bpf_programs. */
    program_id: result.integer().optional(),
    /** A classic filter, as bpf_dbg loads it. */
    bytecode: result.text().optional(),
  }),
  scripts: z.object({
    /** Process id. */
    pid: result.pid().optional(),
    /** Its name. */
    name: result.text().optional(),
    /** By its program's file, such as bash or python. */
    interpreter: result.text().optional(),
    /** It is a shell. */
    shell: result.bool().optional(),
    /** script, module, command (given as an argument) or input. Absent if it rewrote its arguments. */
    runs: result.text().optional(),
    /** It was started with -i. */
    interactive: result.bool().optional(),
    /** The script's path. */
    script: result.text().optional(),
    /** Whether the script is gone. Absent if the kernel's cache does not say. */
    deleted: result.bool().optional(),
    /** Of a deleted script: another took its place, or it came from a package. */
    upgraded: result.bool().optional(),
    /** The script lies under a folder to which every account can write. */
    shared_folder: result.bool().optional(),
    /** When the script last changed. */
    change_time: result.text().optional(),
    /** It is root's and dated in whole seconds, as a package's files are. */
    from_package: result.bool().optional(),
    /** Of a shell's command or script: when its systemd service was defined, unless a package did that. */
    unit_changed: result.text().optional(),
  }),
  syscalls: z.object({
    /** The table's symbol. */
    table: result.text().optional(),
    /** The system call. */
    number: result.integer().optional(),
    /** Where the entry points. */
    handler: result.text().optional(),
    /** Whether that is in the kernel's text. */
    in_kernel: result.bool().optional(),
    /** builtin: the kernel function there. */
    symbol: result.text().optional(),
    /** builtin: the module there. */
    module: result.text().optional(),
  }),
  threads: z.object({
    /** Owning process. */
    pid: result.pid().optional(),
    /** Thread id. */
    tid: result.pid().optional(),
    /** Linux: the thread's name. */
    name: result.text().optional(),
    /** Linux: its letter, as in ps. */
    state: result.text().optional(),
    /** When it started. */
    create_time: result.text().optional(),
    /** The kernel's object for it. */
    virtual_address: result.text().optional(),
  }),
};

export interface BuiltinParams {
  accounts: object;
  bpf_programs: object;
  cached_files: { pid?: bigint };
  cmdline: { pid?: bigint };
  cmdscan: { pid?: bigint };
  containers: { pid?: bigint };
  credentials: { pid?: bigint };
  cron: object;
  dlllist: { pid?: bigint };
  dmesg: object;
  envars: { pid?: bigint };
  executables: { pid?: bigint };
  extract_files: { path?: string; virtual_address?: bigint };
  host: object;
  interfaces: object;
  kernel_hooks: object;
  library_origins: object;
  lsmod: object;
  lsof: { pid?: bigint };
  malfind: { pid?: bigint };
  maps: { pid?: bigint };
  memdump: { pid: bigint; address?: bigint };
  modxview: object;
  mounts: { pid?: bigint };
  namespaces: { pid?: bigint };
  netscan: { pid?: bigint };
  persistence: object;
  pslist: object;
  psxview: object;
  raw_sockets: object;
  scripts: { pid?: bigint };
  syscalls: object;
  threads: { pid?: bigint };
}

export interface BuiltinRows {
  accounts: { user?: string; uid?: number; gid?: number; home?: string; shell?: string; password?: string; file_changed?: string };
  bpf_programs: { id?: number; type?: string; program?: string; tag?: string; load_time?: string; uid?: number; bytes?: number; maps?: string; helpers?: string; attach_type?: string; target?: string; namespace?: number; pid?: number; name?: string; path?: string; origin?: string; service?: string; pids?: string; links?: string; pinned?: string };
  cached_files: { path?: string; virtual_address?: bigint; physical_address?: bigint; size?: number; pages?: number; cached_pages?: number; uid?: number; gid?: number; mode?: string; modify_time?: string; change_time?: string; access_time?: string };
  cmdline: { pid?: number; name?: string; command_line?: string; args?: ReadonlyArray<string> };
  cmdscan: { pid?: number; name?: string; command?: string; time?: string; number?: number; from_file?: boolean };
  containers: { pid?: number; name?: string; inner_pid?: number; inner_uid?: number; container_id?: string; hostname?: string; cgroup?: string; pid_namespace?: number; net_namespace?: number; mnt_namespace?: number; uts_namespace?: number; ipc_namespace?: number; user_namespace?: number; cgroup_namespace?: number };
  credentials: { pid?: number; name?: string; user?: string; effective_user?: string; uid?: number; euid?: number; suid?: number; fsuid?: number; gid?: number; egid?: number; sgid?: number; fsgid?: number; groups?: string; login_uid?: number; login_user?: string; terminal?: string; capabilities?: string; cap_effective?: bigint; cap_permitted?: bigint; cap_inheritable?: bigint; cap_bounding?: bigint; cap_ambient?: bigint };
  cron: { path?: string; line?: number; schedule?: string; user?: string; command?: string; change_time?: string; from_package?: boolean };
  dlllist: { pid?: number; name?: string; base?: bigint; size?: number; path?: string };
  dmesg: { time?: number; timestamp?: string; level?: string; text?: string };
  envars: { pid?: number; name?: string; value?: string };
  executables: { pid?: number; name?: string; path?: string; upgraded?: boolean; shared_folder?: boolean; reads_memory?: boolean };
  extract_files: { file?: string; name?: string; cache?: string; pages?: number; cached_pages?: number };
  host: { hostname?: string; release?: string; version?: string; machine?: string; boot_time?: string; capture_time?: string; uptime_seconds?: number; packages_changed?: string; provisioned?: string; unpacked?: string; taint?: number; taints?: string };
  interfaces: { namespace?: number; index?: number; name?: string; kind?: string; up?: boolean; state?: string; mac?: string; mtu?: number; addresses?: string; master?: string; promiscuous?: boolean };
  kernel_hooks: { kind?: string; target?: string; enabled?: boolean; owner?: string; module?: string; symbol?: string; handler?: bigint; module_address?: bigint; namespace?: number; priority?: number; detail?: string; pid?: number; name?: string; path?: string; origin?: string; service?: string };
  library_origins: { pid?: number; name?: string; path?: string; base?: bigint; preloaded_by?: string; upgraded?: boolean; uid?: number; from_package?: boolean; change_time?: string; runtime?: string };
  lsmod: { name?: string; base?: bigint; size?: number; path?: string; virtual_address?: bigint; taints?: string; signed?: boolean; state?: string; parameters?: string; change_time?: string };
  lsof: { pid?: number; fd?: number; path?: string; type?: string; tid?: number; access?: bigint; virtual_address?: bigint };
  malfind: { pid?: number; name?: string; start?: bigint; end?: bigint; perms?: string; protection?: string; private?: boolean; path?: string; hex?: string; content?: string; runtime?: string };
  maps: { pid?: number; name?: string; start?: bigint; end?: bigint; perms?: string; protection?: string; private?: boolean; path?: string; offset?: bigint; inode?: bigint };
  memdump: { start?: bigint; end?: bigint; size?: number; file_offset?: number; file?: string };
  modxview: { name?: string; virtual_address?: bigint; found_in?: string; missing_from?: string; during_capture?: "came" | "went" | "moved" };
  mounts: { namespace?: number; pid?: number; id?: number; parent_id?: number; path?: string; type?: string; source?: string; root?: string; device?: string; options?: string };
  namespaces: { pid?: number; name?: string; inner_pid?: number; inner_uid?: number; container_id?: string; hostname?: string; cgroup?: string; pid_namespace?: number; net_namespace?: number; mnt_namespace?: number; uts_namespace?: number; ipc_namespace?: number; user_namespace?: number; cgroup_namespace?: number };
  netscan: { protocol?: string; local_address?: string; local_port?: number; remote_address?: string; remote_port?: number; path?: string; state?: string; pid?: number; name?: string; fd?: number; namespace?: number; inode?: number; create_time?: string };
  persistence: { kind?: string; path?: string; line?: number; user?: string; entry?: string; change_time?: string; from_package?: boolean };
  pslist: { pid?: number; ppid?: number; name?: string; create_time?: string; exit_time?: string; threads?: number; session?: number; virtual_address?: bigint; uid?: number; gid?: number; state?: string; kernel_thread?: boolean };
  psxview: { pid?: number; ppid?: number; name?: string; virtual_address?: bigint; found_in?: string; missing_from?: string; during_capture?: "came" | "went" | "moved" };
  raw_sockets: { pid?: number; name?: string; path?: string; origin?: string; service?: string; fd?: number; family?: string; protocol?: string; protocol_number?: number; type?: string; interface?: string; address?: string; port_id?: number; groups?: number; namespace?: number; inode?: number; uid?: number; filter?: string; accepts?: string; program_id?: number; bytecode?: string };
  scripts: { pid?: number; name?: string; interpreter?: string; shell?: boolean; runs?: string; interactive?: boolean; script?: string; deleted?: boolean; upgraded?: boolean; shared_folder?: boolean; change_time?: string; from_package?: boolean; unit_changed?: string };
  syscalls: { table?: string; number?: number; handler?: bigint; in_kernel?: boolean; symbol?: string; module?: string };
  threads: { pid?: number; tid?: number; name?: string; state?: string; create_time?: string; virtual_address?: bigint };
}
