name: namespaces
summary: The cgroup and namespaces of each Linux process.
input:
  pid: { type: pid, optional: true, doc: Only this process. }
rows:
  pid: { type: pid, doc: Process id on the host. }
  name: { type: text, doc: Its name. }
  inner_pid: { type: pid, doc: Its id in its own pid namespace. }
  inner_uid: { type: integer, doc: "Its user id in its own user namespace, unless that is the first." }
  container_id: { type: text, doc: "From the cgroup, as Docker, containerd, CRI-O, Podman, LXC and nspawn name it." }
  hostname: { type: text, doc: The host name that it sees. }
  cgroup: { type: text, doc: "Its path in cgroup v2, or else the longest in v1." }
  pid_namespace: { type: integer, doc: As /proc/pid/ns/pid numbers it. }
  net_namespace: { type: integer, doc: Its network namespace. }
  mnt_namespace: { type: integer, doc: Its mount namespace. }
  uts_namespace: { type: integer, doc: Its host name namespace. }
  ipc_namespace: { type: integer, doc: Its IPC namespace. }
  user_namespace: { type: integer, doc: Its user namespace. }
  cgroup_namespace: { type: integer, doc: Its cgroup namespace. }
windows: { unsupported: It reads Linux's own structures. }
linux:
  builtin: { plugin: namespaces, options: { pid: $pid } }
mac: { unsupported: It reads Linux's own structures. }
