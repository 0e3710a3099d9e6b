// arm64, for cores and minidumps. Registers have gdb's names.
import { littleEndian } from "../../memory/values";
import type { Arch, CallingConvention, RegisterValues } from "../arch";
import { series } from "../tables";
import { addressesPassed } from "./call-sites";
import { threadDescriptor } from "./glibc";
import { decode, effectiveAddress, loadDecoder, newListing, untagged } from "./instructions";
import { GENERAL, signalFrame, systemCalls } from "./linux";
import { unwinding } from "./unwinding";

const AAPCS64: CallingConvention = {
  name: "aapcs64",
  integerRegisters: series("x", 0, 7),
  floatRegisters: 8,
  isPositional: false,
  shadowBytes: 0,
  redZoneBytes: 0,
};

const [NT_ARM_TLS, NT_ARM_PAC_MASK] = [0x401, 0x406];
/** The sizes of address space that systems use. A signature fills the bits above. */
const ADDRESS_BITS = [52, 48, 47, 42, 39, 36];

const VECTOR_BYTES = 32 * 16;
/** With the two control registers. Linux pads its note beyond this. */
const CONTEXT_VECTOR_BYTES = VECTOR_BYTES + 8;
const V0_DWARF = 64;

function readVectors(area: Uint8Array, at: Readonly<Record<"v0" | "fpsr" | "fpcr", number>>): RegisterValues {
  if (area.length < CONTEXT_VECTOR_BYTES) return {};
  const read = (start: number, bytes: number): bigint => littleEndian(area.subarray(start, start + bytes));
  const vectors = series("v", 0, 31).map((name, index) => [name, read(at.v0 + 16 * index, 16)]);
  return { ...Object.fromEntries(vectors), fpsr: read(at.fpsr, 4), fpcr: read(at.fpcr, 4) };
}

const LINUX_VECTORS = { v0: 0, fpsr: VECTOR_BYTES, fpcr: VECTOR_BYTES + 4 };
const WINDOWS_VECTORS = { v0: 0, fpcr: VECTOR_BYTES, fpsr: VECTOR_BYTES + 4 };
/** Of a CONTEXT's flags. */
const [HAS_CONTROL, HAS_INTEGERS, HAS_VECTORS] = [1, 2, 4];

export const ARM64: Arch = {
  name: "arm64",
  pointerSize: 8,
  addressBits: 48,
  pageSizes: [4096n, 16384n, 65536n],
  pc: "pc",
  sp: "sp",
  framePointer: "x29",
  linkRegister: "x30",
  returnValue: "x0",
  threadPointer: "tpidr",
  calleeSaved: series("x", 19, 29),
  dwarf: { names: GENERAL.slice(0, -1), pc: 32, sp: 31, framePointer: 29 },
  systemRegisters: /^(tpidr|pauth_.mask|syscallno|orig_x0)$/,
  vectors: {
    usual: /./,
    read: (area) => readVectors(area, area.length > CONTEXT_VECTOR_BYTES ? LINUX_VECTORS : WINDOWS_VECTORS),
    named: (number) => (number >= V0_DWARF && number < V0_DWARF + 32 ? [`v${number - V0_DWARF}`] : []),
  },
  untagged,
  signatures: {
    maskRegister: "pauth_cmask",
    candidates: (address, mask) =>
      mask ? [BigInt.asUintN(56, address & ~mask)] : ADDRESS_BITS.map((bits) => BigInt.asUintN(bits, address)),
  },
  longDouble: "quad",
  elfMachine: 183,
  relocations: { copy: 1024, globalData: 1025, jumpSlot: 1026, indirect: 1032 },
  threadLocals: "above",
  coreRegisters: GENERAL,
  coreNotes: { [NT_ARM_TLS]: ["tpidr"], [NT_ARM_PAC_MASK]: ["pauth_dmask", "pauth_cmask"] },
  bitsOf: (register) => (register === "cpsr" ? 32 : 64),
  minidump: {
    processor: 12,
    context: {
      flagsAt: 0,
      groups: [
        [HAS_INTEGERS, 8, 8, series("x", 0, 28).join(" ")],
        // Breakpad converts its old context without setting the flag for these.
        [HAS_CONTROL | HAS_INTEGERS, 240, 8, "x29 x30 sp pc"],
        [HAS_CONTROL | HAS_INTEGERS, 4, 4, "cpsr"],
      ],
      vectors: { flag: HAS_VECTORS, at: 272, bytes: CONTEXT_VECTOR_BYTES },
    },
  },
  convention: AAPCS64,
  systemCalls,
  signalFrame,
  threadDescriptor,
  stubSetup: /^(bti c|adrp x16,|ldr x17, \[x16|add x16, x16,|auti[ab]1716)/,
  loadDecoder,
  decode,
  effectiveAddress,
  addressesPassed,
  unwinding,
  newListing,
};

/** With the context that Breakpad defined before Windows had one, and still writes on Linux and Android. */
export const ARM64_BREAKPAD: Arch = {
  ...ARM64,
  vectors: { ...ARM64.vectors, read: (area) => readVectors(area, { fpsr: 0, fpcr: 4, v0: 8 }) },
  minidump: {
    processor: 0x8003,
    context: {
      flagsAt: 0,
      groups: [
        [HAS_INTEGERS, 8, 8, ARM64.dwarf.names.join(" ")],
        [HAS_INTEGERS, 272, 4, "cpsr"],
      ],
      vectors: { flag: HAS_VECTORS, at: 276, bytes: CONTEXT_VECTOR_BYTES },
    },
  },
};
