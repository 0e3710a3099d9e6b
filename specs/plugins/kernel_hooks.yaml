name: kernel_hooks
summary: kprobes, uprobes, and ftrace, tracepoint and netfilter hooks, each with its owner.
rows:
  kind: { type: text, doc: "kprobe, kretprobe, uprobe, uretprobe, fprobe, ftrace, tracepoint or netfilter." }
  target: { type: text, doc: What is hooked; * is every function. }
  enabled: { type: bool, doc: False for a kprobe that is only defined. }
  owner:
    type: text
    doc: tracefs, perf, ebpf, livepatch, module or kernel; kprobe or fprobe where ftrace serves one; unknown if the handler lies in no known code.
  module: { type: text, doc: "The one that holds the handler, even if it is hidden." }
  symbol: { type: text, doc: The handler's name. }
  handler: { type: u64, doc: The function that is called. }
  module_address: { type: address, doc: That module's virtual_address in lsmod. }
  namespace: { type: integer, doc: "The network namespace, as /proc/pid/ns/net numbers it." }
  priority: { type: integer, doc: A netfilter hook's. }
  detail: { type: text, doc: "The trace event, or the nftables chain." }
  pid: { type: pid, doc: A process that holds its perf event. }
  name: { type: text, doc: That process's name. }
  path: { type: text, doc: That process's program. }
  origin:
    { type: text, doc: "Of that program: package, interpreter, local, or temporary (in such a folder, or deleted)." }
  service:
    {
      type: text,
      doc: "The package's systemd unit that started it through packages' programs alone, unless one of those is new.",
    }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: kernel_hooks }
mac: { unsupported: It reads Linux's own structures. }
