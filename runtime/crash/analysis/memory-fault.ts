// SIGSEGV, SIGBUS and Windows access violations.

import { toHex } from "../../contract";
import type { Evidence, Verdict } from "./evidence";
import { recursionIn } from "./evidence";

/** Neither Linux (vm.mmap_min_addr) nor Windows maps anything below this. */
const NULL_ZONE = 0x10000n;
/** How far below the stack pointer a push, a red zone or a stack probe reaches. */
const STACK_REACH = 0x10000n;
/** Of arm64's memory tagging. */
const SEGV_MTESERR = 9;
const LARGEST_FRAME = 1n << 30n;

const isCanonical = (address: bigint, { arch }: Evidence): boolean =>
  BigInt.asUintN(64, BigInt.asIntN(arch.addressBits + 1, address)) === address;

const nonCanonical = (action: string, faultAddress: bigint): Verdict => ({
  cause: "non_canonical_address",
  explanation: `${action}, which is no valid (canonical) address: the pointer is corrupt or was never set.`,
  faultAddress,
});

export function stackOverflow({ frames }: Evidence): Verdict {
  const cycle = recursionIn(frames);
  const how = cycle
    ? `: ${[...cycle, cycle[0]].join(" calls ")}, over and over`
    : "; no recursion is seen in its top frames";
  return { cause: "stack_overflow", explanation: `The thread ran out of stack${how}.` };
}

/** The stack pointer has reached the low end of the stack that its callers use, and the fault lies below that end. */
function hasLeftStack({ stackPointer, framePointer, frames, pageSize, regionAt }: Evidence, address: bigint): boolean {
  if (stackPointer === undefined || address < stackPointer - STACK_REACH) return false;
  const stack = [...frames.map((frame) => frame.stackPointer), framePointer]
    .map((pointer) => (pointer === undefined ? undefined : regionAt(pointer)))
    .find((region) => region?.perms[1] === "w");
  if (!stack || address >= stack.start) return false;
  return stackPointer < stack.start + pageSize && stack.start - stackPointer < LARGEST_FRAME;
}

function badJump({ arch, regionAt, knowsLayout, crash }: Evidence, address: bigint): Verdict {
  const gone = crash.unloadedPlace;
  if (gone) {
    const explanation = `Execution went to ${gone}, which was unloaded: a callback, a thread or a virtual table has outlived its library.`;
    return { cause: "bad_jump", explanation };
  }
  const region = regionAt(address);
  const unsigned = region ? [] : (arch.signatures?.candidates(address, undefined) ?? []);
  if (unsigned.some((candidate) => regionAt(candidate)?.perms[2] === "x")) {
    const explanation = `Execution went to ${toHex(address)}, which is code but for its top bits: pointer authentication failed, or the pointer is corrupt.`;
    return { cause: "bad_jump", explanation };
  }
  const place =
    region || !knowsLayout ? `is not executable${region?.path ? ` (${region.path})` : ""}` : "is not mapped";
  const explanation =
    address === 0n
      ? "Execution went to address 0: a null function pointer, or an overwritten return address."
      : `Execution went to ${toHex(address)}, which ${place}: a bad function pointer, or an overwritten return address.`;
  return { cause: "bad_jump", explanation };
}

/** A general protection fault records no address, so the instruction must tell. */
export function protectionFault(evidence: Evidence): Verdict {
  const { instruction } = evidence;
  const wild = instruction?.accesses.find(({ address }) => !isCanonical(address, evidence));
  if (wild) return nonCanonical(`A ${wild.kind} at ${toHex(wild.address)}`, wild.address);
  const { destination, mnemonic = "", accesses = [] } = instruction ?? {};
  if (destination !== undefined && !isCanonical(destination, evidence)) {
    const culprit = mnemonic === "ret" ? "the return address was overwritten" : "the function pointer is corrupt";
    const explanation = `A ${mnemonic} to ${toHex(destination)}, which is no valid (canonical) address: ${culprit}.`;
    return { cause: "bad_jump", explanation, faultAddress: destination };
  }
  const skewed = accesses.find(({ address, size }) => size >= 16 && address % BigInt(size) !== 0n);
  if (skewed && /^v?mov(ap|dqa|nt)/.test(mnemonic)) {
    const explanation = `${mnemonic} needs an address aligned to ${skewed.size} bytes, and got ${toHex(skewed.address)}.`;
    return { cause: "invalid_access", explanation, faultAddress: skewed.address };
  }
  return { cause: "unknown", explanation: "A protection fault, which records no address; see the instruction." };
}

export function pageFault(evidence: Evidence, tagged: bigint): Verdict {
  const { arch, crash, programCounter, instruction, regionAt, knowsLayout } = evidence;
  const address = arch.untagged?.(tagged) ?? tagged;
  if ([address, tagged].includes(programCounter ?? -1n) || crash.access === "execute") return badJump(evidence, tagged);
  if (knowsLayout && hasLeftStack(evidence, address)) return stackOverflow(evidence);
  const operand = instruction?.accesses.find(
    (used) => address >= used.address && address < used.address + BigInt(used.size || 1),
  );
  const kind = crash.access ?? operand?.kind;
  const action = `${kind ? `A ${kind}` : "An access"} at ${toHex(tagged)}`;
  if (crash.signalCode === SEGV_MTESERR) {
    const explanation = `${action}, whose tag is not the memory's: a use after free, or an index out of bounds.`;
    return { cause: "invalid_access", explanation };
  }
  const region = regionAt(address);
  if (!region && !isCanonical(address, evidence)) return nonCanonical(action, tagged);
  if (address < NULL_ZONE && !region?.perms.startsWith("r")) {
    return {
      cause: "null_dereference",
      explanation: `${action}: a null pointer${address ? ` plus offset ${address}` : ""}.`,
    };
  }
  if (kind === "write" && region?.perms.startsWith("r-")) {
    return {
      cause: "read_only_write",
      explanation: `${action}, in read-only memory${region.path ? ` of ${region.path}` : ""}.`,
    };
  }
  const gone = crash.unloadedPlace;
  if (gone) return { cause: "invalid_access", explanation: `${action}, in ${gone}, which was unloaded.` };
  const why = region
    ? "where that is not permitted"
    : knowsLayout
      ? "where nothing is mapped"
      : "which is not mapped or does not permit that";
  return {
    cause: "invalid_access",
    explanation: `${action}, ${why}: a dangling or corrupt pointer, or an index out of bounds.`,
  };
}

export function busError({ regionAt }: Evidence, address: bigint): Verdict {
  const path = regionAt(address)?.path;
  const where = path ? `: it lies past the end of the mapped file ${path}, or that could not be read or extended` : "";
  return { cause: "bus_error", explanation: `No memory backs the mapped address ${toHex(address)}${where}.` };
}
