// A process's namespaces and cgroups, and the mounts of a namespace.
import type { TypedObject } from "../memory/object";
import { ToolError } from "../support/errors";
import { listEntries } from "./containers";
import { filesystemName } from "./files";
import { type OnGap, orGap, required } from "./kernel";
import { forEachThread } from "./tasks";

const MAX_PID_NS_LEVEL = 32;
const PATH_MAX = 4096;

const damaged = (what: string): ToolError => new ToolError("malformed", what, "The image is damaged there");

/** A leader that has exited has left its namespaces and its cgroup, but its threads have not. */
export const livingThread = (task: TypedObject, onGap: OnGap): TypedObject =>
  task.follow("nsproxy") ? task : ([...forEachThread(task, onGap)].find((one) => one.follow("nsproxy")) ?? task);

/** The innermost pid namespace of a process, how deep that lies, and its pid there. */
export function innerPid(task: TypedObject): { level: number; pid: number; namespace: TypedObject } {
  const pid = required(task, "thread_pid");
  const level = pid.number("level");
  if (level > MAX_PID_NS_LEVEL) throw damaged(`Its pid namespace claims to be ${level} levels deep`);
  const upid = pid.member("numbers").item(level);
  return { level, pid: upid.number("nr"), namespace: required(upid, "ns") };
}

function cgroupPath(cgroup: TypedObject): string {
  let node = required(cgroup, "kn");
  const link = node.has("__parent") ? "__parent" : "parent";
  let path = "";
  for (let parent = node.follow(link); parent; parent = node.follow(link)) {
    path = `/${node.text("name")}${path}`;
    if (path.length > PATH_MAX) throw damaged("The path of its cgroup loops, or is longer than /proc can show");
    node = parent;
  }
  return path || "/";
}

/** The path in cgroup v2. Where only v1 is used, that is the root, and the longest path of v1 says most. */
export function cgroupOf(task: TypedObject, onGap: OnGap): string | undefined {
  if (!task.has("cgroups")) return undefined;
  const set = required(task, "cgroups");
  const unified = cgroupPath(required(set, "dfl_cgrp"));
  if (unified !== "/") return unified;
  return listEntries(set.member("cgrp_links"), "cgrp_cset_link", "cgrp_link", onGap)
    .map((link) => cgroupPath(required(link, "cgrp")))
    .reduce((longest, path) => (path.length > longest.length ? path : longest), unified);
}

/** conmon watches a container from outside, in a cgroup that bears the same id. */
const CONTAINER_ID =
  /(?<!conmon)[/:-]([0-9a-f]{64})(?=\.scope|\/|$)|\/lxc(?:\.payload[./]|\/)([^/]+)|\/systemd-nspawn@([^/]+)\.service\/payload/g;

/** The innermost, where containers nest. */
export const containerIdIn = (cgroup: string): string | undefined =>
  [...cgroup.matchAll(CONTAINER_ID)].at(-1)?.slice(1).find(Boolean);

/** Each `struct mount` of a `mnt_namespace`, parents first. As in /proc, the kernel's own root is left out once it is covered. */
export function* namespaceMounts(namespace: TypedObject, onGap: OnGap): Generator<TypedObject> {
  const pending = [required(namespace, "root")];
  const seen = new Set<bigint>();
  for (const mount of pending) {
    if (seen.has(mount.address)) continue;
    seen.add(mount.address);
    const children = [...listEntries(mount.member("mnt_mounts"), "mount", "mnt_child", onGap)];
    const cover = orGap("A mount", onGap, () =>
      /^(rootfs|nullfs)$/.test(filesystemName(required(mount, "mnt.mnt_sb")))
        ? children.find((child) => child.integer("mnt_mountpoint") === mount.integer("mnt.mnt_root"))
        : undefined,
    );
    if (!cover) yield mount;
    for (const child of cover ? [cover] : children) pending.push(child);
  }
}
