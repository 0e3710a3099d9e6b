name: bpf_programs
summary: eBPF programs and who holds them; a row for each place where one is attached.
rows:
  id: { type: integer, doc: As bpftool shows it. }
  type: { type: text, doc: "Such as kprobe, xdp or cgroup_skb." }
  program: { type: text, doc: The name that its loader gave it. }
  tag: { type: text, doc: A hash of its instructions. }
  load_time: { type: text, doc: When it was loaded. }
  uid: { type: integer, doc: Who loaded it. }
  bytes: { type: integer, doc: Of its instructions. }
  maps: { type: text, doc: The ids of those that it uses. }
  helpers: { type: text, doc: The kernel functions that it calls. }
  attach_type:
    { type: text, doc: "Such as kretprobe, fentry, tc_egress or cgroup_device. Absent if no place was found." }
  target: { type: text, doc: "The function, tracepoint, cgroup, interface or socket." }
  namespace: { type: integer, doc: "The network namespace, as /proc/pid/ns/net numbers it." }
  pid: { type: pid, doc: "A process that holds it, its link, perf event or socket: the one of the worst origin." }
  name: { type: text, doc: That process's name. }
  path: { type: text, doc: That process's program. }
  origin:
    { type: text, doc: "Of that program: package, interpreter, local, or temporary (in such a folder, or deleted)." }
  service:
    {
      type: text,
      doc: "The package's systemd unit that started it through packages' programs alone, unless one of those is new.",
    }
  pids: { type: text, doc: All that do. }
  links: { type: text, doc: The ids of its links. }
  pinned: { type: text, doc: The files of bpffs that hold it or a link to it. }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: bpf_programs }
mac: { unsupported: It reads Linux's own structures. }
