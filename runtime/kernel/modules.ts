// Loadable modules, as /proc/modules describes them.
import { limits } from "../../generated/limits";
import type { Span } from "../memory/address-space";
import type { TypedObject } from "../memory/object";
import { listEntries } from "./containers";
import { type LinuxKernel, type OnGap, required } from "./kernel";

/** The taints that a module can carry, by their bits in Documentation/admin-guide/tainted-kernels.rst. */
const TAINTS: ReadonlyMap<number, string> = new Map([
  [0, "PROPRIETARY_MODULE"],
  [1, "FORCED_MODULE"],
  [10, "CRAP"],
  [12, "OOT_MODULE"],
  [13, "UNSIGNED_MODULE"],
  [15, "LIVEPATCH"],
  [16, "AUX"],
  [17, "RANDSTRUCT"],
  [18, "TEST"],
]);

/** Each `struct module` on the kernel's list, newest first. */
export function listedModules(kernel: LinuxKernel, onGap: OnGap): Iterable<TypedObject> {
  // A kernel built without CONFIG_MODULES has no list.
  if (!kernel.hasType("module") || !kernel.object("module", 0n).has("list")) return [];
  return listEntries(kernel.global("modules", "list_head"), "module", "list", onGap);
}

/** The memory that a module holds. The first range starts with its code. */
export function moduleRanges(module: TypedObject): Span[] {
  const parts = module.has("mem")
    ? Array.from({ length: module.member("mem").length }, (_, index) => module.member("mem").item(index))
    : [module.member("core_layout"), module.member("init_layout")];
  return parts
    .map((part) => ({ start: part.integer("base"), end: part.integer("base") + part.integer("size") }))
    .filter(({ start, end }) => start !== 0n && end > start);
}

export function moduleTaints(module: TypedObject): string[] {
  const bits = module.integer("taints");
  return [...TAINTS].filter(([bit]) => (bits >> BigInt(bit)) & 1n).map(([, name]) => name);
}

/** Whether its signature was verified. Undefined on a kernel that checks none. */
export function isSigned(module: TypedObject): boolean | undefined {
  if (!module.has("sig_ok")) return undefined;
  return module.bytes("sig_ok")[0] !== 0 && !moduleTaints(module).includes("UNSIGNED_MODULE");
}

/** By `enum module_state`, in the words of /proc/modules. */
export const moduleState = (module: TypedObject): string | undefined =>
  ["Live", "Loading", "Unloading"][module.number("state")];

const MOST_PARAMETERS = 1024;

export function parameterNames(module: TypedObject): string[] {
  const length = Math.min(module.number("num_kp"), MOST_PARAMETERS);
  return Array.from({ length }, (_, index) => module.member("kp").item(index).text("name", 64));
}

const extended = new WeakMap<LinuxKernel, Map<string, LinuxKernel>>();

/** The kernel with the types of a loaded module. Unchanged if that is built in, or has no BTF, as before Linux 5.11. */
export function withTypesOf(kernel: LinuxKernel, name: string, onGap: OnGap): LinuxKernel {
  if (kernel.symbols.named("btf_modules").length === 0) return kernel;
  return extended.getOrInsert(kernel, new Map()).getOrInsertComputed(name, () => {
    const entries = listEntries(kernel.global("btf_modules", "list_head"), "btf_module", "list", onGap);
    // The kernel's copy, in which it has relocated BTF that was built against another kernel.
    const btf = entries.map((entry) => required(entry, "btf")).find((one) => one.text("name") === name);
    if (!btf) return kernel;
    const length = Math.min(btf.number("data_size"), limits.kernel_btf_bytes);
    return kernel.withModuleTypes(btf.program.read(btf.integer("data"), length));
  });
}
