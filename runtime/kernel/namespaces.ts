// A process's namespaces and cgroups, and the mounts of a namespace.
import type { TypedObject } from "../memory/object";
import { ToolError } from "../support/errors";
import { listEntries } from "./containers";
import { type OnGap, required } from "./kernel";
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

const [UID_GID_MAP_MAX_BASE_EXTENTS, UID_GID_MAP_MAX_EXTENTS] = [5, 340];

/** A process's user id in its own user namespace (`from_kuid`), unless that is the first one. */
export function innerUid(task: TypedObject): number | undefined {
  const cred = required(task, "real_cred");
  const namespace = required(cred, "user_ns");
  if (namespace.number("level") === 0) return undefined;
  const [uid, map] = [cred.number("uid"), namespace.member("uid_map")];
  const length = Math.min(map.number("nr_extents"), UID_GID_MAP_MAX_EXTENTS);
  const extents = map.member(length > UID_GID_MAP_MAX_BASE_EXTENTS ? "forward" : "extent");
  for (let index = 0; index < length; index++) {
    const extent = extents.item(index);
    const offset = uid - extent.number("lower_first");
    if (offset >= 0 && offset < extent.number("count")) return extent.number("first") + offset;
  }
  return undefined;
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

/**
 * The path in cgroup v2. Where only v1 is used, that is the root, and the longest path of v1 says most. Where both are
 * mounted, a runtime may move its container only in v1.
 */
export function cgroupOf(task: TypedObject, onGap: OnGap): string | undefined {
  if (!task.has("cgroups")) return undefined;
  const set = required(task, "cgroups");
  const unified = cgroupPath(required(set, "dfl_cgrp"));
  if (containerIdIn(unified)) return unified;
  const others = listEntries(set.member("cgrp_links"), "cgrp_cset_link", "cgrp_link", onGap)
    .filter((link) => link.integer("cgrp") !== set.integer("dfl_cgrp"))
    .map((link) => cgroupPath(required(link, "cgrp")))
    .toArray()
    .sort((one, other) => other.length - one.length);
  return others.find(containerIdIn) ?? (unified === "/" ? (others[0] ?? unified) : unified);
}

/** conmon watches a container from outside, in a cgroup that bears the same id. */
const CONTAINER_ID =
  /(?<!conmon)[/:-]([0-9a-f]{64})(?=\.scope|\/|$)|\/lxc(?:\.payload[./]|\/)([^/]+)|\/systemd-nspawn@([^/]+)\.service\/payload/g;

/** The innermost, where containers nest. */
export const containerIdIn = (cgroup: string): string | undefined =>
  [...cgroup.matchAll(CONTAINER_ID)].at(-1)?.slice(1).find(Boolean);

const mountsOn = (mount: TypedObject, onGap: OnGap): Generator<TypedObject> =>
  listEntries(mount.member("mnt_mounts"), "mount", "mnt_child", onGap);

/** Of the mounts that are stacked at a namespace's root, the one that a process has as its own, or else the top one. */
function visibleRoot(namespace: TypedObject, own: TypedObject | undefined, onGap: OnGap): TypedObject {
  let mount = required(namespace, "root");
  for (const seen = new Set<bigint>(); mount.address !== own?.address && !seen.has(mount.address); ) {
    seen.add(mount.address);
    const top = mount.integer("mnt.mnt_root");
    mount = mountsOn(mount, onGap).find((child) => child.integer("mnt_mountpoint") === top) ?? mount;
  }
  return mount;
}

/** Each `struct mount` of a `mnt_namespace`, parents first. As in /proc, what lies under the root `own` is left out. */
export function* namespaceMounts(
  namespace: TypedObject,
  own: TypedObject | undefined,
  onGap: OnGap,
): Generator<TypedObject> {
  const pending = [visibleRoot(namespace, own, onGap)];
  const seen = new Set<bigint>();
  for (const mount of pending) {
    if (seen.has(mount.address)) continue;
    seen.add(mount.address);
    yield mount;
    for (const child of mountsOn(mount, onGap)) pending.push(child);
  }
}
