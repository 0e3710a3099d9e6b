// Names for what a word of memory or an instruction points to.

import { type Code, decodeInstructions, type Instruction } from "../arch/arch";
import { toHex } from "../contract";
import { type AddressSpace, regionAt } from "../memory/address-space";
import { decodePointer, decodeText } from "../memory/values";
import { type Place, placeText, type Symbols, symbolText } from "./symbols";

const PREVIEW_BYTES = 128;
const SHORTEST_TEXT = 4;
const STUB_INSTRUCTIONS = 6;
const PRINTABLE = /^[^\p{C}\ufffd]*$/u;
// Nearly any pair of bytes is some UTF-16 character, so only Latin text is believed.
const LATIN = /^[ -~\u00a0-\u00ff]*$/;

export interface Pointee {
  readonly label: string;
  readonly perms: string;
  readonly string?: string;
}

/** In the form that an address argument takes. */
const spell = (place: Place): string | undefined =>
  place.symbol ? `${place.module}!${symbolText(place)}` : placeText(place);

const looksLike = (alphabet: RegExp, text: string): boolean =>
  text.length >= SHORTEST_TEXT && alphabet.test(text.replace(/[\t\r\n]/g, " "));

function textAt(space: AddressSpace, address: bigint): string | undefined {
  const { bytes } = space.read(address, PREVIEW_BYTES);
  const narrow = decodeText("cstring", bytes);
  // The preview may end in the middle of a character.
  if (!bytes.includes(0)) return looksLike(PRINTABLE, narrow.slice(0, -1)) ? `${narrow.slice(0, -1)}…` : undefined;
  if (looksLike(PRINTABLE, narrow)) return narrow;
  const wide = decodeText("utf16", bytes);
  if (!looksLike(LATIN, wide)) return undefined;
  return wide.length * 2 < bytes.length ? wide : `${wide}…`;
}

/** Undefined unless `value` is a mapped address. */
export function pointeeOf(space: AddressSpace, symbols: Symbols, value: bigint): Pointee | undefined {
  const region = regionAt(space.regions(), value);
  if (!region) return undefined;
  const place = symbols.describe(value);
  // Machine code often passes for text.
  const isFunction = region.perms[2] === "x" && place.symbol !== undefined;
  return {
    label: spell(place) ?? (region.path || "[anonymous]"),
    perms: region.perms,
    string: isFunction ? undefined : textAt(space, value),
  };
}

/** The word's own bytes, if they are ASCII text up to a tail of NULs. */
export function inlineText(word: Uint8Array): string | undefined {
  const text = String.fromCharCode(...word).replace(/\0+$/, "");
  return looksLike(/^[ -~]*$/, text) ? text : undefined;
}

export interface NamedCode extends Code {
  readonly symbols: Symbols;
}

/** What a branch or a data operand refers to: `main+0x1c`, `puts@plt`, `puts@got` or `libc.so.6+0x1d2a0`. */
export async function nameTarget(code: NamedCode, instruction: Instruction): Promise<string | undefined> {
  const { address, branchTarget, dataAddress, flow } = instruction;
  const target = branchTarget ?? dataAddress;
  if (target === undefined) return undefined;
  const isStub = branchTarget !== undefined && code.symbols.describe(target).symbol === undefined;
  const slot = isStub ? await slotOfStub(code, target) : undefined;
  const stubFor = slot === undefined ? undefined : (code.symbols.importAt(slot) ?? functionIn(code, slot));
  if (stubFor) return `${stubFor}@plt`;
  const imported = code.symbols.importAt(target);
  if (imported) return `${imported}@got`;
  const name = nameAddress(code.symbols, target, address);
  const callee = flow === "indirect_call" || flow === "indirect_jump" ? functionIn(code, target) : undefined;
  return callee ? `${name ?? toHex(target)} -> ${callee}` : name;
}

/** The slot through which code jumps at once, as a PLT entry does. */
export async function slotOfStub(code: Code, address: bigint): Promise<bigint | undefined> {
  const { instructions } = await decodeInstructions(code, address, STUB_INSTRUCTIONS);
  const jump = instructions.find(({ text }) => !code.arch.stubSetup.test(text));
  return jump?.flow === "indirect_jump" ? jump.dataAddress : undefined;
}

function nameAddress(symbols: Symbols, address: bigint, from: bigint): string | undefined {
  const place = symbols.describe(address);
  return place.symbol && place.module === symbols.describe(from).module ? symbolText(place) : spell(place);
}

/** The function whose start a slot holds now. */
function functionIn({ space, arch: { pointerSize }, symbols }: NamedCode, slot: bigint): string | undefined {
  const { bytes, fault } = space.read(slot, pointerSize);
  const symbol = fault ? undefined : symbols.describe(decodePointer(bytes, pointerSize)).symbol;
  return symbol?.offset === 0n ? symbol.name : undefined;
}
