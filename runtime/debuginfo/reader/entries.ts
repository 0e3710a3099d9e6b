// Finds functions in the tree of debugging entries, and names them as gdb does.
import type { Entry, Range } from "../../../native/libdw/libdw-entry";
import { demangle, withoutParameters } from "../../formats/demangle";
import type { Language } from "../records";

export const TAG = {
  array: 0x01,
  class: 0x02,
  enumeration: 0x04,
  parameter: 0x05,
  block: 0x0b,
  member: 0x0d,
  pointer: 0x0f,
  reference: 0x10,
  compileUnit: 0x11,
  structure: 0x13,
  functionType: 0x15,
  typedef: 0x16,
  union: 0x17,
  ellipsis: 0x18,
  variant: 0x19,
  inheritance: 0x1c,
  inlined: 0x1d,
  module: 0x1e,
  memberPointer: 0x1f,
  subrange: 0x21,
  base: 0x24,
  const: 0x26,
  constant: 0x27,
  enumerator: 0x28,
  function: 0x2e,
  templateType: 0x2f,
  templateValue: 0x30,
  variantPart: 0x33,
  variable: 0x34,
  volatile: 0x35,
  restrict: 0x37,
  namespace: 0x39,
  unspecified: 0x3b,
  importedUnit: 0x3d,
  rvalueReference: 0x42,
  atomic: 0x47,
  callSite: 0x48,
  callParameter: 0x49,
  skeletonUnit: 0x4a,
  templatePack: 0x4107,
  parameterPack: 0x4108,
  oldCallSite: 0x4109,
  oldCallParameter: 0x410a,
} as const;

export const ATTRIBUTE = {
  location: 0x02,
  name: 0x03,
  size: 0x0b,
  oldBitOffset: 0x0c,
  bitSize: 0x0d,
  lowPc: 0x11,
  language: 0x13,
  discriminant: 0x15,
  discriminantValue: 0x16,
  import: 0x18,
  folder: 0x1b,
  constantValue: 0x1c,
  containingType: 0x1d,
  lowerBound: 0x22,
  upperBound: 0x2f,
  abstractOrigin: 0x31,
  artificial: 0x34,
  callingConvention: 0x36,
  count: 0x37,
  memberLocation: 0x38,
  column: 0x39,
  file: 0x3a,
  line: 0x3b,
  declaration: 0x3c,
  encoding: 0x3e,
  external: 0x3f,
  frameBase: 0x40,
  specification: 0x47,
  type: 0x49,
  entryPc: 0x52,
  ranges: 0x55,
  callColumn: 0x57,
  callFile: 0x58,
  callLine: 0x59,
  signature: 0x69,
  bitOffset: 0x6b,
  enumClass: 0x6d,
  linkageName: 0x6e,
  allCalls: 0x7a,
  allSourceCalls: 0x7b,
  allTailCalls: 0x7c,
  returnPc: 0x7d,
  callValue: 0x7e,
  callOrigin: 0x7f,
  callParameter: 0x80,
  tailCall: 0x82,
  callTarget: 0x83,
  oldLinkageName: 0x2007,
  oldCallValue: 0x2111,
  oldCallTarget: 0x2113,
  oldTailCall: 0x2115,
  oldAllTailCalls: 0x2116,
  oldAllCalls: 0x2117,
  oldSplitFile: 0x2130,
} as const;

/** By DW_LANG_ code. */
export const LANGUAGES: Readonly<Record<Language, readonly number[]>> = {
  c: [0x01, 0x02, 0x0c, 0x1d, 0x2c],
  "c++": [0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b],
  rust: [0x1c],
};

/** C has no namespaces. False in a unit that does not give its language. */
export const isInC = ({ unit }: Entry): boolean => LANGUAGES.c.includes(unit?.number(ATTRIBUTE.language) ?? 0);

const OWNERS = new Set<number>([TAG.namespace, TAG.module, TAG.class, TAG.structure, TAG.union, TAG.enumeration]);
export const MAY_HOLD_FUNCTIONS = new Set<number>([...OWNERS, TAG.function, TAG.block]);
const WITHIN_FUNCTIONS = new Set<number>([TAG.block, TAG.inlined]);
export const MOST_REFERENCES = 16;

export interface FunctionCode {
  readonly entry: Entry;
  /** The first begins at its entry point. */
  readonly ranges: readonly Range[];
}

export const covers = (ranges: readonly Range[], address: number): boolean =>
  ranges.some(([start, end]) => start <= address && address < end);

/** A lambda's code is described inside the function that defines it, though it lies elsewhere. */
export function functionsIn(parent: Entry, found: FunctionCode[] = []): FunctionCode[] {
  for (const entry of parent.children(MAY_HOLD_FUNCTIONS)) {
    const ranges = entry.tag === TAG.function ? entry.ranges() : [];
    if (ranges.length > 0) found.push({ entry, ranges });
    functionsIn(entry, found);
  }
  return found;
}

const FUNCTIONS: ReadonlySet<number> = new Set([TAG.function]);

const withRanges = (parent: Entry, tags: ReadonlySet<number>): FunctionCode[] =>
  parent.children(tags).map((entry) => ({ entry, ranges: entry.ranges() }));

/** In C these are nearly all, and their bodies need not be walked. */
export const outerFunctionsIn = (unit: Entry): FunctionCode[] => withRanges(unit, FUNCTIONS);

/** An interpreter's loop has thousands of blocks, and a stack has many addresses in it. */
const knownBlocks = new WeakMap<Entry, FunctionCode[]>();

/** The inlined calls that hold an address, innermost first. */
export function inlinedAt(parent: Entry, address: number): Entry[] {
  for (const { entry, ranges } of knownBlocks.getOrInsertComputed(parent, () => withRanges(parent, WITHIN_FUNCTIONS))) {
    if (ranges.length > 0 && !covers(ranges, address)) continue;
    const inner = inlinedAt(entry, address);
    if (ranges.length > 0 && entry.tag === TAG.inlined) return [...inner, entry];
    if (inner.length > 0) return inner;
  }
  return [];
}

export function declarationOf(instance: Entry): Entry {
  let entry = instance;
  for (let step = 0; step < MOST_REFERENCES; step++) {
    const next = entry.reference(ATTRIBUTE.abstractOrigin) ?? entry.reference(ATTRIBUTE.specification);
    if (!next) break;
    entry = next;
  }
  return entry;
}

/** Entries do not point to their parents, but each lies between its parent and that parent's next sibling. */
function ownersOf(declaration: Entry): string[] {
  if (isInC(declaration)) return [];
  const { offset } = declaration;
  let names: string[] = [];
  for (let parent = declaration.unit; parent; ) {
    parent = parent.children(MAY_HOLD_FUNCTIONS).findLast((child) => child.offset <= offset);
    if (!parent || parent.offset === offset) break;
    const name = parent.text(ATTRIBUTE.name) ?? (parent.tag === TAG.namespace ? "(anonymous namespace)" : undefined);
    names = name && OWNERS.has(parent.tag) ? [...names, name] : [];
  }
  return names;
}

/** Rust's symbols leave out generic arguments, so its entries give the better name. */
const isRustSymbol = (symbol: string): boolean => /^_R|^_ZN.*17h[0-9a-f]{16}E/.test(symbol);

export const symbolOf = (entry: Entry): string | undefined =>
  entry.text(ATTRIBUTE.linkageName) ?? entry.text(ATTRIBUTE.oldLinkageName);

export function functionName(entry: Entry): string | undefined {
  const symbol = symbolOf(entry);
  if (symbol && !/^_[ZR]/.test(symbol)) return symbol;
  const signature = symbol && !isRustSymbol(symbol) ? demangle(symbol) : undefined;
  return signature ? withoutParameters(signature) : qualifiedName(entry);
}

export function qualifiedName(entry: Entry): string | undefined {
  const name = entry.text(ATTRIBUTE.name);
  return name && [...ownersOf(declarationOf(entry)), name].join("::");
}
