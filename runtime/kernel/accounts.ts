// Who a process runs as: the host's accounts, and the parts of `struct cred` that have names.
import { limits } from "../../generated/limits";
import type { TypedObject } from "../memory/object";
import { ToolError } from "../support/errors";
import { cachedLines, hostRoot, PathWalker } from "./dentries";
import { type LinuxKernel, type OnGap, orGap, required } from "./kernel";

export interface Account {
  readonly user: string;
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
  readonly shell: string;
  readonly password: "shadow" | "locked" | "empty" | "inline";
}

const PASSWD = "/etc/passwd";
/** The C library reads ids with strtoul, which allows spaces, a sign and leading zeroes. */
const ENTRY = /^\s*([^:#\s][^:]*):([^:]*):\s*\+?(\d+):\s*\+?(\d+)(?::[^:]*(?::([^:]*)(?::(.*))?)?)?$/s;

function passwordOf(field: string): Account["password"] {
  if (field === "") return "empty";
  if (field === "x") return "shadow";
  return /^[!*]/.test(field) ? "locked" : "inline";
}

/** Undefined if the host has no /etc/passwd, and, with a gap, if that is not cached. */
export function hostAccounts(
  kernel: LinuxKernel,
  onGap: OnGap,
): { inode: TypedObject; accounts: Account[] } | undefined {
  return orGap(PASSWD, onGap, () => {
    const root = hostRoot(kernel, onGap);
    const found = root && new PathWalker(onGap).find(root, PASSWD);
    if (found === "uncached") onGap(`${PASSWD} is not in memory.`);
    if (!found || typeof found === "string") return undefined;
    const inode = required(found.dentry, "d_inode");
    const accounts = cachedLines(kernel, inode, PASSWD, onGap).flatMap((line) => {
      const [, user, password = "", uid, gid, home = "", shell = ""] = ENTRY.exec(line) ?? [];
      return user ? { user, uid: Number(uid), gid: Number(gid), home, shell, password: passwordOf(password) } : [];
    });
    return { inode, accounts };
  });
}

/** By their bits, in include/uapi/linux/capability.h. */
const CAPABILITIES = `chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
  net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace sys_pacct
  sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write audit_control setfcap
  mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore`.split(/\s+/);

export function capabilityNames(set: bigint): string {
  const bits = Array.from({ length: 64 }, (_, bit) => bit).filter((bit) => (set >> BigInt(bit)) & 1n);
  if (CAPABILITIES.every((_, bit) => bits[bit] === bit)) return "all";
  return bits.map((bit) => `cap_${CAPABILITIES[bit] ?? bit}`).join(",");
}

const NGROUPS_MAX = 65_536;

/** Throws if the list is damaged. Many processes can share one, so a long one is cut. */
export function groupsOf(cred: TypedObject, onGap: OnGap): number[] {
  const info = required(cred, "group_info");
  const count = info.number("ngroups");
  const length = count > NGROUPS_MAX ? 0 : Math.min(count, limits.linux_groups);
  const groups = Array.from({ length }, (_, index) => info.member("gid").item(index).number());
  // The kernel keeps them sorted.
  if (count < 0 || count > NGROUPS_MAX || groups.some((gid, index) => gid < (groups[index - 1] ?? 0))) {
    throw new ToolError("malformed", "Its group_info is damaged", "The image is damaged there");
  }
  if (length < count) onGap(`A list of ${count} groups was cut at the limit linux_groups, ${length}.`);
  return groups;
}

const AUDIT_UID_UNSET = 0xffff_ffff;

/** A kernel built without CONFIG_AUDIT keeps none. */
export function loginUid(task: TypedObject): number | undefined {
  const uid = task.has("loginuid") ? task.number("loginuid") : AUDIT_UID_UNSET;
  return uid === AUDIT_UID_UNSET ? undefined : uid;
}

/** As ps names it. */
export const terminalOf = (task: TypedObject): string | undefined =>
  task
    .follow("signal")
    ?.follow("tty")
    ?.text("name")
    .replace(/^pts(?=\d)/, "pts/");
