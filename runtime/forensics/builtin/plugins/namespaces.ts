import { orGap, required } from "../../../kernel/kernel";
import { cgroupOf, containerIdIn, innerPid, innerUid, livingThread } from "../../../kernel/namespaces";
import type { TypedObject } from "../../../memory/object";
import { builtinPlugin, type PluginContext, perProcess, type RowOf } from "../plugin";

export function namespacesRow(
  { onGap }: PluginContext,
  task: TypedObject,
  owner: { pid: number; name: string },
): RowOf<"namespaces"> {
  const thread = livingThread(task, onGap);
  const proxy = thread.follow("nsproxy");
  const inner = innerPid(task);
  const cgroup = orGap(`The cgroup of pid ${owner.pid}`, onGap, () => cgroupOf(thread, onGap));
  // A kind of namespace that the kernel was built without has no type, or no object.
  const numberOf = (member: string): number | undefined => {
    const namespace = proxy?.follow(member);
    return namespace?.has("ns.inum") ? namespace.number("ns.inum") : undefined;
  };
  return {
    ...owner,
    inner_pid: inner.pid,
    inner_uid: innerUid(task),
    container_id: cgroup && containerIdIn(cgroup),
    hostname: proxy?.follow("uts_ns")?.text("name.nodename"),
    cgroup,
    pid_namespace: inner.namespace.number("ns.inum"),
    net_namespace: numberOf("net_ns"),
    mnt_namespace: numberOf("mnt_ns"),
    uts_namespace: numberOf("uts_ns"),
    ipc_namespace: numberOf("ipc_ns"),
    user_namespace: required(required(task, "real_cred"), "user_ns").number("ns.inum"),
    cgroup_namespace: numberOf("cgroup_ns"),
  };
}

export const plugin = builtinPlugin("namespaces", (context) =>
  perProcess(context, (task, owner) => [namespacesRow(context, task, owner)]),
);
