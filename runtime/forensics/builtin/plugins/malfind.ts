import { limits } from "../../../../generated/limits";
import type { PagedSpace } from "../../../arch/x86/page-tables";
import { cachedPages } from "../../../kernel/inodes";
import { type LinuxKernel, type OnGap, required } from "../../../kernel/kernel";
import { type Mapping, mappingsOf, processSpace } from "../../../kernel/process-memory";
import { earlier } from "../../../memory/address-space";
import { type Content, contentOf, runtimeAmong } from "../../triage/checks/region-content";
import { builtinPlugin, perProcess } from "../plugin";

const SHOWN_BYTES = 64;
const ELF_MAGIC = "7f454c46";
const KERNEL_CODE = /^\[(vdso|vsyscall|uprobes[\w-]*)\]$/;

/** A private mapping gets an `anon_vma` when its first page is written. */
const wasWritten = ({ vma }: Mapping): boolean => vma !== undefined && vma.integer("anon_vma") !== 0n;

/** Shared anonymous memory is backed by a file that was never linked, so it shows as deleted, as a memfd does. */
function isSuspect(mapping: Mapping): boolean {
  const { perms, path, file } = mapping;
  if (!perms.includes("x")) return false;
  if (!file) return !KERNEL_CODE.test(path);
  if (perms.includes("w")) return true;
  return perms.endsWith("p") ? wasWritten(mapping) : path.endsWith(" (deleted)") || path.startsWith("[anon_shmem:");
}

/** Code that was mapped whole from a memfd. A loader maps each segment, and those programs and libraries have checks. */
function loneMemfds(mappings: readonly Mapping[]): (mapping: Mapping) => boolean {
  const memfds = Map.groupBy(
    mappings.filter(({ path }) => path.startsWith("/memfd:")),
    ({ inode }) => inode,
  );
  return (mapping) => {
    const [first, second] = memfds.get(mapping.inode) ?? [];
    return first === mapping && !second && mapping.perms.includes("x");
  };
}

/** What was written to a memfd is in no page table until it is touched. */
function unmappedStart(kernel: LinuxKernel, { file, path, offset }: Mapping, onGap: OnGap): string | undefined {
  if (!file || !path.startsWith("/memfd:") || offset !== 0n) return undefined;
  const [first] = cachedPages(kernel, required(file, "f_inode"), onGap);
  return first?.index === 0 && first.physical !== undefined
    ? kernel.physical.read(first.physical, SHOWN_BYTES).bytes.toHex()
    : undefined;
}

function examine(space: PagedSpace, mapping: Mapping): Content | undefined {
  const { start, end, file } = mapping;
  if (!file && !wasWritten(mapping)) return "empty";
  const last = earlier(end, start + BigInt(limits.triage_region_bytes));
  const sample = new Uint8Array(Number(last - start));
  let isResident = false;
  for (const { address, length } of space.presentRuns(start, last)) {
    const { bytes, fault } = space.read(address, length);
    if (fault) return undefined;
    sample.set(bytes, Number(address - start));
    isResident = true;
  }
  return isResident ? contentOf(sample, start, last === end && !file) : undefined;
}

/** Where the main stack is executable, the C library makes each thread's so too, above a guard. */
function executableStacks(mappings: readonly Mapping[]): Mapping[] {
  if (!mappings.some(({ path, perms }) => path === "[stack]" && perms.includes("x"))) return [];
  return mappings.filter(({ start, path, perms }, index) => {
    const below = mappings[index - 1];
    return path === "[stack]" || (!path && perms === "rwxp" && below?.end === start && below.perms === "---p");
  });
}

/** A loader leaves a program's header in a mapping of its own, just below the code. */
function followsHeader(space: PagedSpace, mapping: Mapping, below: Mapping | undefined): boolean {
  if (mapping.file || !below || below.file || below.end !== mapping.start || below.perms.includes("x")) return false;
  return space.read(below.start, ELF_MAGIC.length / 2).bytes.toHex() === ELF_MAGIC;
}

export const plugin = builtinPlugin("malfind", (context) => {
  const { kernel, onGap } = context;
  return perProcess(context, function* (task, owner) {
    const mappings = mappingsOf(kernel, task, onGap);
    const isLoneMemfd = loneMemfds(mappings);
    const suspects = mappings.filter((mapping) => isSuspect(mapping) || isLoneMemfd(mapping));
    if (suspects.length === 0) return;
    const space = processSpace(kernel, task, onGap);
    const runtime = runtimeAmong(new Set(mappings.map(({ path }) => path)));
    const stacks = new Set(executableStacks(mappings));
    const belowOf = new Map(mappings.map((mapping, index) => [mapping, mappings[index - 1]]));
    const contentIn = (mapping: Mapping): Content | undefined => {
      if (stacks.has(mapping)) return "stack";
      if (!space || runtime) return undefined;
      return followsHeader(space, mapping, belowOf.get(mapping)) ? "program" : examine(space, mapping);
    };
    for (const mapping of suspects) {
      const { start, end, perms, path } = mapping;
      const hex = space?.read(start, SHOWN_BYTES).bytes.toHex() || unmappedStart(kernel, mapping, onGap);
      const content = contentIn(mapping);
      yield { ...owner, start, end, perms, path: path || undefined, hex: hex || undefined, content, runtime };
    }
  });
});
