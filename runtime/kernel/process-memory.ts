// A process's mappings and memory, and the strings that exec left there.

import { LRUCache } from "lru-cache";
import { limits } from "../../generated/limits";
import { PagedSpace } from "../arch/x86/page-tables";
import { toHex } from "../contract";
import { describeFault, type Region } from "../memory/address-space";
import type { TypedObject } from "../memory/object";
import { mapleEntries, rbtreeEntries } from "./containers";
import { filePath } from "./files";
import { type LinuxKernel, type OnGap, orGap } from "./kernel";
import { memoryOf } from "./tasks";

// A process's mappings, as fs/proc/task_mmu.c shows them.

export interface Mapping extends Region {
  /** Zero if no file backs it. */
  readonly inode: bigint;
  /** The `struct file` behind it. */
  readonly file?: TypedObject;
  /** Its `vm_area_struct`. */
  readonly vma?: TypedObject;
}

const VM_MAYSHARE = 0x80;
const VSYSCALL_NONE = 2;
const MM_CONTEXT_HAS_VSYSCALL = 2;

function permsOf(vma: TypedObject): string {
  const [flags = 0] = vma.bytes(vma.has("vm_flags") ? "vm_flags" : "flags");
  return `${flags & 1 ? "r" : "-"}${flags & 2 ? "w" : "-"}${flags & 4 ? "x" : "-"}${flags & VM_MAYSHARE ? "s" : "p"}`;
}

/** The name given with PR_SET_VMA. At first it shared its place with a file's interval tree. */
function givenName(vma: TypedObject, hasFile: boolean): string | undefined {
  if (!vma.has("anon_name")) return undefined;
  if (hasFile && vma.member("anon_name").address === vma.member("shared").address) return undefined;
  return vma.follow("anon_name")?.text("name", 80);
}

function isHeap(kernel: LinuxKernel, mm: TypedObject, start: bigint, end: bigint): boolean {
  const [first, last] = [mm.integer("start_brk"), mm.integer("brk")];
  if (start < last && end > first) return true;
  if (start > last || end < first) return false;
  // A mapping that only touches the heap counted too, until the release that gave backing files a user_path.
  return !(kernel.hasType("backing_file") && kernel.object("backing_file", 0n).has("user_path"));
}

function labelOf(kernel: LinuxKernel, mm: TypedObject, vma: TypedObject, start: bigint, end: bigint): string {
  const namer = vma.follow("vm_ops")?.integer("name");
  if (namer && kernel.symbols.named("special_mapping_name").some(({ address }) => address === namer)) {
    return kernel.object("vm_special_mapping", vma.integer("vm_private_data")).text("name");
  }
  if (isHeap(kernel, mm, start, end)) return "[heap]";
  const stack = mm.integer("start_stack");
  if (start <= stack && end >= stack) return "[stack]";
  const name = givenName(vma, false);
  return name === undefined ? "" : `[anon:${name}]`;
}

/** The page of legacy system calls, which is in no process's tree (`get_gate_vma`). */
function gateMapping(kernel: LinuxKernel, mm: TypedObject): Mapping[] {
  if (["gate_vma", "vsyscall_mode"].some((name) => kernel.symbols.named(name).length === 0)) return [];
  if (kernel.global("vsyscall_mode", "int").number() === VSYSCALL_NONE) return [];
  const isCompat = mm.has("context.ia32_compat")
    ? mm.number("context.ia32_compat") !== 0
    : mm.has("context.flags") && (mm.number("context.flags") & MM_CONTEXT_HAS_VSYSCALL) === 0;
  if (isCompat) return [];
  const vma = kernel.global("gate_vma", "vm_area_struct");
  const [start, end] = [vma.integer("vm_start"), vma.integer("vm_end")];
  return [{ start, end, perms: permsOf(vma), offset: 0n, inode: 0n, path: "[vsyscall]" }];
}

function* areasOf(kernel: LinuxKernel, mm: TypedObject, onGap: OnGap): Generator<TypedObject> {
  if (mm.has("mm_rb")) return yield* rbtreeEntries(mm.member("mm_rb"), "vm_area_struct", "vm_rb", onGap);
  for (const address of mapleEntries(kernel, mm.member("mm_mt"), onGap)) yield kernel.object("vm_area_struct", address);
}

function readMappings(kernel: LinuxKernel, task: TypedObject, onGap: OnGap): Mapping[] {
  const mm = memoryOf(task, onGap);
  if (!mm) return [];
  const owner = `pid ${task.number("tgid")}`;
  const paths = new Map<bigint, string>();
  const pathOf = (vma: TypedObject, file: TypedObject): string => {
    const name = givenName(vma, true);
    if (name !== undefined) return `[anon_shmem:${name}]`;
    return paths.getOrInsertComputed(file.address, () => filePath(kernel, file));
  };
  const mappings: Mapping[] = [];
  const add = (vma: TypedObject): void => {
    const [start, end] = [vma.integer("vm_start"), vma.integer("vm_end")];
    const isSound = vma.integer("vm_mm") === mm.address && start < end && (start | end) % kernel.pageSize === 0n;
    if (!isSound || start < (mappings.at(-1)?.end ?? 0n)) return;
    const file = vma.follow("vm_file");
    const what = `The name of the mapping at ${toHex(start)} in ${owner}`;
    const path = orGap(what, onGap, () => (file ? pathOf(vma, file) : labelOf(kernel, mm, vma, start, end)));
    const inode = orGap(what, onGap, () => file?.follow("f_inode")?.integer("i_ino")) ?? 0n;
    const offset = file ? BigInt.asUintN(64, vma.integer("vm_pgoff") * kernel.pageSize) : 0n;
    mappings.push({ start, end, perms: permsOf(vma), offset, inode, path: path ?? "[unreadable]", file, vma });
  };
  for (const vma of areasOf(kernel, mm, onGap)) orGap(`A mapping of ${owner}`, onGap, () => add(vma));
  const count = mm.number("map_count");
  if (count !== mappings.length)
    onGap(`The kernel counts ${count} mappings in ${owner}; ${mappings.length} were read.`);
  return [...mappings, ...gateMapping(kernel, mm)];
}

/** Triage goes through every process's mappings more than once. Only those that were read whole are kept. */
const knownMappings = new WeakMap<LinuxKernel, LRUCache<bigint, readonly Mapping[]>>();

/** Sorted, and never overlapping. A kernel thread or a zombie has none. */
export function mappingsOf(kernel: LinuxKernel, task: TypedObject, onGap: OnGap): Mapping[] {
  const known = knownMappings.getOrInsertComputed(
    kernel,
    () => new LRUCache({ maxSize: limits.image_cached_mappings, sizeCalculation: ({ length }) => length + 1 }),
  );
  const kept = known.get(task.address);
  if (kept) return [...kept];
  let isWhole = true;
  const mappings = readMappings(kernel, task, (gap) => {
    isWhole = false;
    onGap(gap);
  });
  if (isWhole) known.set(task.address, [...mappings]);
  return mappings;
}

// A process's own memory, and the strings that exec left in it.

/** Undefined for a kernel thread or a zombie, and, with a gap, if the page tables are lost. */
export function processSpace(kernel: LinuxKernel, task: TypedObject, onGap: OnGap): PagedSpace | undefined {
  const mm = memoryOf(task, onGap);
  if (!mm) return undefined;
  const root = kernel.translate(mm.integer("pgd"));
  if (root === undefined) {
    onGap(`The page tables of pid ${task.number("tgid")} are not in the image.`);
    return undefined;
  }
  let mappings: Mapping[] | undefined;
  const regions = (): Mapping[] => {
    mappings ??= mappingsOf(kernel, task, onGap);
    return mappings;
  };
  return new PagedSpace(kernel.physical, { root, levels: kernel.pagingLevels, smeMask: kernel.smeMask, regions });
}

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function stringsOf(kernel: LinuxKernel, task: TypedObject, area: "arg" | "env", onGap: OnGap): string[] | undefined {
  const mm = memoryOf(task, onGap);
  if (!mm) return [];
  const what = `The ${area === "arg" ? "arguments" : "environment"} of pid ${task.number("tgid")}`;
  const [start, end] = [mm.integer(`${area}_start`), mm.integer(`${area}_end`)];
  if (start === end) return [];
  const root = kernel.translate(mm.integer("pgd"));
  if (root === undefined || end < start) {
    onGap(`${what} cannot be read, since its mm_struct is damaged.`);
    return undefined;
  }
  // Without regions, so that no mapping has to be walked or named.
  const space = new PagedSpace(kernel.physical, { root, levels: kernel.pagingLevels, smeMask: kernel.smeMask });
  const size = Number(end - start);
  const { bytes, fault } = space.read(start, Math.min(size, limits.image_argument_bytes));
  if (bytes.length < size) {
    const why = fault
      ? describeFault(fault.reason === "unmapped" ? { ...fault, reason: "not_resident" } : fault)
      : `the image_argument_bytes limit is ${limits.image_argument_bytes}`;
    onGap(`${what} could be read for only ${bytes.length} of ${size} bytes: ${why}.`);
    const whole = decoder.decode(bytes).split("\0").slice(0, -1);
    return whole.length > 0 ? whole : undefined;
  }
  if (area === "env") {
    // The end of a title is no variable, and a secret in it would not be known without its option.
    const startsInTitle = start === mm.integer("arg_end") && Boolean(space.read(start - 1n, 1).bytes[0]);
    return decoder
      .decode(bytes)
      .split("\0")
      .slice(startsInTitle ? 1 : 0);
  }
  if (bytes.at(-1) === 0) return decoder.decode(bytes.subarray(0, -1)).split("\0");
  // setproctitle overwrote the last NUL: the title is one string, which may run on into the environment.
  const room = mm.integer("env_start") === end ? Number(mm.integer("env_end") - start) : size;
  const title = space.read(start, Math.min(Math.max(room, size), Number(kernel.pageSize)));
  if (title.fault && !title.bytes.includes(0)) onGap(`${what} are cut short: ${describeFault(title.fault)}.`);
  return decoder.decode(title.bytes).split("\0", 1);
}

/** As /proc/pid/cmdline: empty for a kernel thread or a zombie. Undefined, with a gap, if none can be read. */
export const argumentsOf = (kernel: LinuxKernel, task: TypedObject, onGap: OnGap): string[] | undefined =>
  stringsOf(kernel, task, "arg", onGap);

/** As /proc/pid/environ: each is `NAME=value`. Undefined, with a gap, if none can be read. */
export const environmentOf = (kernel: LinuxKernel, task: TypedObject, onGap: OnGap): string[] | undefined =>
  stringsOf(kernel, task, "env", onGap)?.filter((entry) => entry !== "");
