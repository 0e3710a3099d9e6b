import type { Entry } from "../../../native/libdw/libdw-entry";
import { ATTRIBUTE, covers, declarationOf, MOST_REFERENCES, TAG } from "./entries";

export const BLOCKS = new Set<number>([TAG.block, TAG.inlined]);
export const PLAIN_BLOCKS = new Set<number>([TAG.block]);
export const VARIABLES = new Set<number>([TAG.parameter, TAG.variable, TAG.constant, TAG.parameterPack]);
export const MOST_NESTING = 512;

/** The blocks and inlined calls that hold an address, outermost first. */
function blocksAt(parent: Entry, address: number, depth = 0): Entry[] {
  for (const entry of depth < MOST_NESTING ? parent.children(BLOCKS) : []) {
    const ranges = entry.ranges();
    if (ranges.length > 0 && !covers(ranges, address)) continue;
    const inner = blocksAt(entry, address, depth + 1);
    if (ranges.length > 0) return [entry, ...inner];
    if (inner.length > 0) return inner;
  }
  return [];
}

/** For each function at an address, innermost first: its blocks, innermost first, and last the function itself. */
export function scopesAt(code: Entry, address: number): Entry[][] {
  const scopes = [[code]];
  for (const block of blocksAt(code, address)) {
    if (block.tag === TAG.inlined) scopes.unshift([block]);
    else scopes[0]?.unshift(block);
  }
  return scopes;
}

export const hasCode = (block: Entry): boolean => block.has(ATTRIBUTE.lowPc) || block.has(ATTRIBUTE.ranges);

export const ownVariables = (block: Entry): Entry[] =>
  block.children(VARIABLES).flatMap((one) => (one.tag === TAG.parameterPack ? one.children(VARIABLES) : one));

/** In the order of the source, with those that only the abstract instance mentions. */
export function variablesOf(block: Entry, depth = 0): Entry[] {
  const own = ownVariables(block);
  const origin = depth < MOST_REFERENCES && block.reference(ATTRIBUTE.abstractOrigin);
  if (!origin || origin.tag === TAG.inlined) return own;
  // clang may put the instance of a variable in a block that the abstract instance does not have.
  const nested = block.children(PLAIN_BLOCKS).flatMap(ownVariables);
  const elsewhere = new Set(nested.map((one) => declarationOf(one).key));
  const concrete = new Map(own.map((one) => [declarationOf(one).key, one]));
  const declared = variablesOf(origin, depth + 1).flatMap((one) => {
    const { key } = declarationOf(one);
    const instance = concrete.get(key);
    concrete.delete(key);
    return instance ?? (elsewhere.has(key) ? [] : one);
  });
  return [...declared, ...concrete.values()];
}
