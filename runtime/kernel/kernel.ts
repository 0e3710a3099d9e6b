// A Linux kernel inside a machine image, described by its own types (BTF) and symbols (kallsyms).

import { toHex } from "../contract";
import type { AddressSpace, Span } from "../memory/address-space";
import type { TypedObject } from "../memory/object";
import { ToolError } from "../support/errors";

export interface KernelSymbol {
  readonly name: string;
  /** As the running kernel saw it, after KASLR. A per-CPU variable's is to be added to that CPU's offset. */
  readonly address: bigint;
  /** As `nm` prints it: `T`, `d`, … */
  readonly type: string;
}

export interface KernelSymbols {
  /** Every symbol of this name, since static ones repeat. Globals come first. */
  named(name: string): readonly KernelSymbol[];
  /** The last symbol at or below an address in the kernel's own image. */
  at(address: bigint): KernelSymbol | undefined;
  all(): Iterable<KernelSymbol>;
  /** `kallsyms_names` and its fellows, which most kernels leave out of their own table. */
  readonly tables: readonly KernelSymbol[];
}

/** What can be known of a kernel before its types are read. */
export interface KernelImage {
  readonly banner: string;
  readonly pageSize: bigint;
  readonly pagingLevels: 4 | 5;
  /** To pass to every `PagedSpace` of this kernel. */
  readonly smeMask?: bigint;
  /** How far KASLR moved the kernel's text. */
  readonly slide: bigint;
  /** The physical address of `init_top_pgt`. */
  readonly root: bigint;
  readonly directMap: Span;
  readonly physical: AddressSpace;
  /** Kernel virtual memory. */
  readonly space: AddressSpace;
  readonly symbols: KernelSymbols;
  /** The bytes from `__start_BTF` to `__stop_BTF`. */
  readonly btf: Uint8Array;
  /** The physical address behind a kernel virtual one, such as `mm->pgd`. */
  translate(address: bigint): bigint | undefined;
}

/** A `type` is a struct, union, typedef or integer by name, with a `*` for each level of pointer. */
export interface LinuxKernel extends KernelImage {
  object(type: string, address: bigint): TypedObject;
  /** A global variable. BTF does not give their types. Throws `unsupported` if there is no such symbol. */
  global(name: string, type: string): TypedObject;
  hasType(type: string): boolean;
  /** The value of an enumerator, such as `PIDTYPE_TGID`. */
  constant(name: string): bigint | undefined;
  /** The same kernel, knowing also the types in a module's BTF. */
  withModuleTypes(btf: Uint8Array): LinuxKernel;
}

/** Takes a sentence on what a walk had to leave out, which makes the answer partial. */
export type OnGap = (message: string) => void;

/** Whether the image is at fault. A layout that pagewalk does not know is not damage, and fails the whole run. */
export const isDamage = (error: unknown): error is ToolError =>
  error instanceof ToolError && ["unmapped", "malformed", "truncated"].includes(error.code);

/** What `read` gives, or else a gap that begins with `what`. */
export function orGap<Value>(what: string, onGap: OnGap, read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!isDamage(error)) throw error;
    onGap(`${what} cannot be read: ${error.what}.`);
    return undefined;
  }
}

/** Follows a pointer that the kernel never leaves null. */
export function required(object: TypedObject, path?: string): TypedObject {
  const target = object.follow(path);
  if (target) return target;
  const what = `${path ?? "A pointer"} is null in the object at ${toHex(object.address)}`;
  throw new ToolError("malformed", what, "The image is damaged there, or was changing as it was captured");
}
