// What the walks of hooks and network devices share.
import { limits } from "../../../generated/limits";
import { toHex } from "../../contract";
import type { TypedObject } from "../../memory/object";
import { ToolError } from "../../support/errors";
import { listEntries, pointerArray, xarrayEntries } from "../containers";
import { isDamage, type LinuxKernel, type OnGap } from "../kernel";

/** Undefined in a kernel that was built without it. */
export const optionalGlobal = (kernel: LinuxKernel, name: string, type: string): TypedObject | undefined =>
  kernel.symbols.named(name).length > 0 ? kernel.global(name, type) : undefined;

export const isSymbol = (kernel: LinuxKernel, address: bigint, ...names: string[]): boolean =>
  names.some((name) => kernel.symbols.named(name).some((symbol) => symbol.address === address));

/** What a pointer points to, if this kernel has that member. */
export const followIfBuilt = (object: TypedObject, path: string): TypedObject | undefined =>
  object.has(path) ? object.follow(path) : undefined;

/** The name of an enum's value, or of `value` in that enum, in lower case and without `prefix`. */
export function enumName(object: TypedObject, prefix: string, value = object.integer()): string {
  const name = object.type.kind === "enum" && object.type.enumerators().find((one) => one.value === value)?.name;
  return name ? name.replace(prefix, "").toLowerCase() : String(value);
}

export const damaged = (what: string): ToolError => new ToolError("malformed", what, "Capture the machine again");

/** Passes a count that was read from the image, unless no kernel would hold so many. */
export function counted(count: number, most: number = limits.kernel_walk_entries): number {
  if (count >= 0 && count <= most) return count;
  throw damaged(`It claims ${count} entries`);
}

export function* items(array: TypedObject, count = array.length): Generator<TypedObject> {
  for (let index = 0; index < counted(count); index++) yield array.item(index);
}

/** A singly linked list. */
export function* chained(
  first: TypedObject | undefined,
  next: (node: TypedObject) => TypedObject | undefined,
): Generator<TypedObject> {
  const seen = new Set<bigint>();
  for (let node = first; node; node = next(node)) {
    if (seen.has(node.address)) throw damaged(`Its list runs in a circle at ${toHex(node.address)}`);
    counted(seen.add(node.address).size);
    yield node;
  }
}

/** The entries of an array of `hlist_head`, or of an rhashtable's buckets. Chains end in null or an odd value. */
export function* hashEntries(
  kernel: LinuxKernel,
  buckets: { readonly address: bigint; readonly length: number },
  type: string,
  member: string,
  onGap: OnGap,
): Generator<TypedObject> {
  const what = `The table of ${type}.${member} at ${toHex(buckets.address)}`;
  const next = (node: TypedObject): TypedObject | undefined =>
    node.integer("next") & 1n ? undefined : node.follow("next");
  const seen = new Set<bigint>();
  for (const { pointer } of pointerArray(kernel, { ...buckets, stride: 8 }, what, onGap)) {
    for (const node of guarded(what, onGap, () => chained(kernel.object("hlist_node", pointer), next))) {
      if (seen.has(node.address)) return onGap(`${what} leads to one entry twice; entries may be missing.`);
      counted(seen.add(node.address).size);
      yield node.containerOf(type, member);
    }
  }
}

export function* idrEntries(
  kernel: LinuxKernel,
  idr: TypedObject | undefined,
  type: string,
  onGap: OnGap,
): Generator<TypedObject> {
  if (!idr) return;
  for (const { address } of xarrayEntries(kernel, idr.member("idr_rt"), onGap)) yield kernel.object(type, address);
}

/** These parts of the kernel change often, so a layout that is not known costs one part of the answer, as damage does. */
export function* guarded<Item>(what: string, onGap: OnGap, walk: () => Iterable<Item>): Generator<Item> {
  try {
    yield* walk();
  } catch (error) {
    if (!(error instanceof ToolError && (error.code === "unsupported" || isDamage(error)))) throw error;
    onGap(`${what} cannot be read to the end: ${error.what}.`);
  }
}

/** Past this, a damaged count or pointer has led into memory that holds something else. */
const MOST_FAILURES = 256;

/** What `read` gives for each object. One that cannot be read costs only itself. */
export function* eachOf<Item>(
  noun: string,
  onGap: OnGap,
  objects: () => Iterable<TypedObject>,
  read: (object: TypedObject) => Iterable<Item>,
): Generator<Item> {
  let failures = 0;
  const onFailure: OnGap = (gap) => {
    failures++;
    onGap(gap);
  };
  for (const object of guarded(`The list of each ${noun}`, onGap, objects)) {
    if (failures === MOST_FAILURES) return onGap(`The list of each ${noun} is too damaged to be read further.`);
    yield* guarded(`The ${noun} at ${toHex(object.address)}`, onFailure, () => read(object));
  }
}

export const eachNamespace = <Item>(
  kernel: LinuxKernel,
  onGap: OnGap,
  read: (net: TypedObject) => Iterable<Item>,
): Generator<Item> =>
  eachOf(
    "network namespace",
    onGap,
    () => listEntries(kernel.global("net_namespace_list", "list_head"), "net", "list", onGap),
    read,
  );

export const eachDevice = <Item>(
  net: TypedObject,
  onGap: OnGap,
  read: (device: TypedObject) => Iterable<Item>,
): Generator<Item> =>
  eachOf(
    "network device",
    onGap,
    () => listEntries(net.member("dev_base_head"), "net_device", "dev_list", onGap),
    read,
  );
