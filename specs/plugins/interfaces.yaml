name: interfaces
summary: Network interfaces of every namespace, with their addresses.
rows:
  namespace: { type: integer, doc: "The network namespace, as /proc/pid/ns/net numbers it." }
  index: { type: integer, doc: Its number in that namespace. }
  name: { type: text, doc: Its name. }
  kind: { type: text, doc: "Of a virtual one, such as veth or bridge." }
  up: { type: bool, doc: Whether it was set up. }
  state: { type: text, doc: Its operational state. }
  mac: { type: text, doc: Its hardware address. }
  mtu: { type: integer, doc: Its largest packet. }
  addresses: { type: text, doc: "IPv4 and IPv6, with prefix lengths, between spaces." }
  master: { type: text, doc: The bridge or bond that it is part of. }
  promiscuous: { type: bool, doc: "It takes packets for other machines, as a bridge's ports do." }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: interfaces }
mac: { unsupported: It reads Linux's own structures. }
