import { toHex } from "../../../contract";
import { folderOf } from "../../../kernel/dentries";
import { dentryPath, filesystemName } from "../../../kernel/files";
import { orGap, required } from "../../../kernel/kernel";
import { livingThread, namespaceMounts } from "../../../kernel/namespaces";
import type { TypedObject } from "../../../memory/object";
import { builtinPlugin, perProcess, type RowOf } from "../plugin";

/** The MNT_ flags of include/linux/mount.h, in the order of /proc. */
const OPTIONS = { nosuid: 1, nodev: 2, noexec: 4, noatime: 8, nodiratime: 0x10, relatime: 0x20, nosymfollow: 0x80 };
const MNT_READONLY = 0x40;
const MINORBITS = 20;

function mountRow(mount: TypedObject): RowOf<"mounts"> {
  const [superBlock, parent] = [required(mount, "mnt.mnt_sb"), required(mount, "mnt_parent")];
  const [flags, device] = [mount.number("mnt.mnt_flags"), superBlock.number("s_dev")];
  const options = Object.entries(OPTIONS).flatMap(([name, bit]) => (flags & bit ? name : []));
  return {
    id: mount.number("mnt_id"),
    parent_id: parent.number("mnt_id"),
    path: dentryPath(required(mount, "mnt_mountpoint"), parent),
    type: [filesystemName(superBlock), superBlock.text("s_subtype")].filter(Boolean).join("."),
    source: mount.text("mnt_devname") || "none",
    root: dentryPath(required(mount, "mnt.mnt_root"), undefined),
    device: `${device >>> MINORBITS}:${device % 2 ** MINORBITS}`,
    options: [flags & MNT_READONLY ? "ro" : "rw", ...options].join(","),
  };
}

export const plugin = builtinPlugin("mounts", (context) => {
  const { onGap } = context;
  const seen = new Set<bigint>();
  return perProcess(context, function* (task, { pid }) {
    const own = livingThread(task, onGap).follow("nsproxy")?.follow("mnt_ns");
    if (!own || seen.has(own.address)) return;
    seen.add(own.address);
    const namespace = own.number("ns.inum");
    for (const mount of namespaceMounts(own, folderOf(task, "root", onGap)?.mount, onGap)) {
      yield orGap(`The mount at ${toHex(mount.address)}`, onGap, () => ({ namespace, pid, ...mountRow(mount) }));
    }
  });
});
