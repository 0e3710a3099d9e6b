name: raw_sockets
summary: Packet, raw and netlink sockets, with their filters; a row for each process that holds one.
rows:
  pid: { type: pid, doc: Absent for the kernel's own. }
  name: { type: text, doc: The process's name. }
  path: { type: text, doc: That process's program. }
  origin:
    { type: text, doc: "Of that program: package, interpreter, local, or temporary (in such a folder, or deleted)." }
  service:
    {
      type: text,
      doc: "The package's systemd unit that started it through packages' programs alone, unless one of those is new. Not for netlink.",
    }
  fd: { type: integer, doc: Its descriptor. }
  family: { type: text, doc: "packet, raw, raw6 or netlink." }
  protocol: { type: text, doc: "Such as all, arp, icmp or uevent." }
  protocol_number: { type: integer, doc: The same as a number. }
  type: { type: text, doc: "raw, dgram or packet." }
  interface: { type: text, doc: The one that it is bound to. }
  address: { type: text, doc: A raw socket's local address. }
  port_id: { type: integer, doc: A netlink socket's. }
  groups: { type: integer, doc: "The first 32 netlink groups that it listens to, as bits." }
  namespace: { type: integer, doc: "The network namespace, as /proc/pid/ns/net numbers it." }
  inode: { type: integer, doc: As /proc shows it. }
  uid: { type: integer, doc: Who opened it. }
  filter: { type: text, doc: classic or ebpf. }
  accepts:
    { type: text, doc: "What a packet socket's classic filter can pass: such as dhcp or arp, other, or nothing." }
  program_id: { type: integer, doc: An eBPF filter's id in bpf_programs. }
  bytecode: { type: text, doc: "A classic filter, as bpf_dbg loads it." }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: raw_sockets }
mac: { unsupported: It reads Linux's own structures. }
