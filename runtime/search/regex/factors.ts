// Works out a regex's factors: short sequences of byte sets, one of which every match holds. Literals are the best kind.
import { type AST, RegExpParser, RegExpSyntaxError } from "@eslint-community/regexpp";
import { type ByteSet, matchesZeroes, type Pattern, patternOfSets } from "../../../native/scan/scan-pattern";
import type { RegexQuery } from "../matcher/regex-syntax";

/** Where a regex can match, and how much around such a place decides whether it does. */
export interface Prefilter {
  readonly patterns: readonly Pattern[];
  /** What a match looks at, but for one byte on each side, is these in turn. */
  readonly stretches: readonly Stretch[];
}

/** From none to `most` bytes of a set. `most` may be infinite. */
export interface Stretch {
  readonly set: ByteSet;
  readonly most: number;
}

const LONGEST = 256;
/** Each set of each sequence takes time and room in the kernel's plan. */
const LONGEST_OF_MANY = 48;
/** Sequences that joining two lists may make, and that alternatives may add up to. */
const MOST_JOINED = 48;
const MOST_ALTERNATIVES = 4096;
/** Optional repeats that are spelled out. */
const REPEATS = 4;
/** Stretches up to this long are merged with their neighbours, and so are all if there are too many. */
const SHORT_STRETCH = 1024;
const MOST_STRETCHES = 16;
/** The analysis runs in the server, so it settles for what it has after this many steps. */
const STEPS = 200_000;

// Costs for each byte searched, where passing one place to the matcher costs 1.
const SEQUENCE_COST = 2e-7;
const CONFIRM_COST = 2e-3;

/** The chance that bytes fit: where memory is random, where it is text, and where it is mostly zero. */
type Chances = readonly [number, number, number];
const multiply = (a: Chances, b: Chances): Chances => [a[0] * b[0], a[1] * b[1], a[2] * b[2]];
const mixed = ([random, text, sparse]: Chances): number => 0.5 * random + 0.1 * text + 0.4 * sparse;
const CERTAIN: Chances = [1, 1, 1];

const ALL_BYTES = String.fromCharCode(...Array(256).keys());
const IN_TEXT = [...ALL_BYTES].map((char) =>
  char === " " ? 0.08 : /[a-z]/.test(char) ? 0.022 : /\d/.test(char) ? 0.012 : /[\t\n!-~]/.test(char) ? 0.0037 : 0,
);

interface Atom {
  readonly set: ByteSet;
  readonly bits: bigint;
  readonly chances: Chances;
}

/** A stretch whose set is 256 bits, which are quick to unite. */
interface BitStretch {
  readonly bits: bigint;
  readonly most: number;
}

const merged = (stretches: readonly BitStretch[]): BitStretch =>
  stretches.reduce((a, b) => ({ bits: a.bits | b.bits, most: a.most + b.most }), { bits: 0n, most: 0 });

function inTurn(stretches: readonly BitStretch[]): BitStretch[] {
  const fewer: BitStretch[] = [];
  for (const stretch of stretches) {
    const last = fewer.at(-1);
    if (last && Math.max(last.most, stretch.most) <= SHORT_STRETCH) fewer[fewer.length - 1] = merged([last, stretch]);
    else fewer.push(stretch);
  }
  return fewer;
}

/** A node in a tree of sequences, so that equal ones are one object. */
class Sequence {
  readonly length: number;
  readonly cost: number;
  private readonly chances: Chances;
  /** Of the rarest four adjacent sets, which are what the kernel tests first. */
  private readonly probeChance: number;
  private readonly fitsZeroes: boolean;
  private longer: Map<Atom, Sequence> | undefined;

  constructor(
    readonly shorter?: Sequence,
    readonly atom?: Atom,
  ) {
    this.length = shorter ? shorter.length + 1 : 0;
    this.chances = shorter && atom ? multiply(shorter.chances, atom.chances) : CERTAIN;
    this.fitsZeroes = !shorter || (shorter.fitsZeroes && atom?.set[0] === 1);
    const probed = this.atoms(4).reduce((all, { chances }) => multiply(all, chances), CERTAIN);
    this.probeChance = Math.min(shorter?.probeChance ?? 1, mixed(probed));
    this.cost = (this.fitsZeroes ? 1 : mixed(this.chances)) + CONFIRM_COST * this.probeChance + SEQUENCE_COST;
  }

  /** The last `count`, in order. */
  atoms(count = this.length): Atom[] {
    const atoms: Atom[] = [];
    for (let at: Sequence | undefined = this; at?.atom && atoms.length < count; at = at.shorter) atoms.push(at.atom);
    return atoms.reverse();
  }

  plus(atom: Atom): Sequence {
    this.longer ??= new Map();
    return this.longer.getOrInsertComputed(atom, () => new Sequence(this, atom));
  }
}

/** Every match of a piece of a regex starts with one of these. True marks those that are a whole match. */
type Prefixes = Map<Sequence, boolean>;

const add = (into: Prefixes, sequence: Sequence, isWhole: boolean): Prefixes =>
  into.set(sequence, isWhole && into.get(sequence) !== false);
const union = (all: readonly Prefixes[]): Prefixes => {
  const united: Prefixes = new Map();
  for (const prefixes of all) for (const [sequence, isWhole] of prefixes) add(united, sequence, isWhole);
  return united;
};
const ended = (prefixes: Prefixes): Prefixes => new Map([...prefixes.keys()].map((sequence) => [sequence, false]));
const wholeIn = (prefixes: Prefixes): number => prefixes.values().reduce((count, isWhole) => count + +isWhole, 0);

interface Factors {
  readonly sequences: readonly Sequence[];
  readonly cost: number;
}

const NONE: Factors = { sequences: [], cost: Number.POSITIVE_INFINITY };
const cheaper = (a: Factors, b: Factors): Factors => (b.cost <= a.cost ? b : a);

/** Leaves out each sequence that starts with another. */
function factorsOf(all: Pick<ReadonlySet<Sequence>, "has" | "keys">): Factors {
  const isImplied = ({ shorter }: Sequence): boolean =>
    shorter !== undefined && (all.has(shorter) || isImplied(shorter));
  const sequences = [...all.keys()].filter((sequence) => !isImplied(sequence));
  return { sequences, cost: sequences.reduce((sum, { cost }) => sum + cost, 0) };
}

type AtomNode = AST.Character | AST.CharacterClass | AST.CharacterSet | AST.ExpressionCharacterClass;

class Analysis {
  looksAround = false;
  private readonly empty = new Sequence();
  private readonly unknown: Prefixes = new Map([[this.empty, false]]);
  private readonly nothing: Prefixes = new Map([[this.empty, true]]);
  private readonly atoms = new Map<string, Atom>();
  private readonly knownPrefixes = new Map<AST.Element, Prefixes>();
  private readonly groupLengths = new Map<AST.Node, number>();
  private steps = 0;

  constructor(private readonly ignoreCase: boolean) {}

  /** What these consume and look around at. */
  stretches(alternatives: readonly AST.Alternative[]): BitStretch[] {
    const each = alternatives.map(({ elements }) => inTurn(elements.flatMap((element) => this.stretchesOf(element))));
    // Since a stretch may be empty, one alternative after the other covers each of them.
    const stretches = inTurn(each.flat());
    if (stretches.length <= MOST_STRETCHES && each.some((own) => own.length > 1)) return stretches;
    return [{ bits: merged(stretches).bits, most: each.reduce((most, own) => Math.max(most, merged(own).most), 0) }];
  }

  required(alternatives: readonly AST.Alternative[]): Factors {
    const each = alternatives.map(({ elements }) => this.requiredInRow(elements));
    if (each.some(({ cost }) => cost === NONE.cost)) return NONE;
    const all = new Set(each.flatMap(({ sequences }) => sequences));
    return all.size > MOST_ALTERNATIVES ? NONE : factorsOf(all);
  }

  private stretchesOf(node: AST.Element): BitStretch[] {
    switch (node.type) {
      case "Assertion":
        this.looksAround ||= "alternatives" in node;
        return "alternatives" in node ? this.stretches(node.alternatives) : [];
      case "Group":
      case "CapturingGroup": {
        const stretches = this.stretches(node.alternatives);
        this.groupLengths.set(node, merged(stretches).most);
        return stretches;
      }
      case "Quantifier": {
        const stretches = this.stretchesOf(node.element);
        const { bits, most } = merged(stretches);
        return node.max === 1 ? stretches : [{ bits, most: most * node.max || 0 }];
      }
      case "Backreference": {
        const most = Math.max(...[node.resolved].flat().map((group) => this.groupLengths.get(group) ?? Infinity));
        // Under a modifier it may match other bytes than its group did.
        return [{ bits: 2n ** 256n - 1n, most }];
      }
      default:
        return [{ bits: this.atomOf(node).bits, most: 1 }];
    }
  }

  private ignoresCaseAt({ parent }: AST.Node): boolean {
    const modifiers = parent?.type === "Group" ? parent.modifiers : null;
    if (modifiers?.add.ignoreCase || modifiers?.remove?.ignoreCase) return modifiers.add.ignoreCase;
    return parent ? this.ignoresCaseAt(parent) : this.ignoreCase;
  }

  /** Asks the engine itself which bytes fit, so that the two cannot differ over a class or a case. */
  private atomOf(node: AtomNode): Atom {
    const source = node.type === "Character" ? `\\u${node.value.toString(16).padStart(4, "0")}` : node.raw;
    const flags = this.ignoresCaseAt(node) ? "gsi" : "gs";
    return this.atoms.getOrInsertComputed(`${flags} ${source}`, () => {
      const set = new Uint8Array(256);
      let [bits, random, text, sparse] = [0n, 0, 0, 0];
      for (const char of ALL_BYTES.match(new RegExp(source, flags)) ?? []) {
        const byte = char.charCodeAt(0);
        set[byte] = 1;
        bits |= 1n << BigInt(byte);
        random += 1 / 256;
        text += IN_TEXT[byte] ?? 0;
        sparse += byte === 0 ? 0.7 : byte === 0xff ? 0.1 : 0.2 / 254;
      }
      return { set, bits, chances: [random, Math.min(1, text), sparse] };
    });
  }

  private join(heads: Prefixes, tails: Prefixes): Prefixes {
    const whole = wholeIn(heads);
    const size = heads.size - whole + whole * tails.size;
    if (this.steps > STEPS || size > Math.max(MOST_JOINED, heads.size, tails.size)) return ended(heads);
    const joined: Prefixes = new Map();
    const longest = size > MOST_JOINED ? LONGEST_OF_MANY : LONGEST;
    for (const [head, isWhole] of heads) {
      if (!isWhole) add(joined, head, false);
      else
        for (const [tail, endsWhole] of tails) {
          const atoms = tail.atoms().slice(0, Math.max(0, longest - head.length));
          const sequence = atoms.reduce((longer, atom) => longer.plus(atom), head);
          add(joined, sequence, endsWhole && sequence.length < longest);
          this.steps += atoms.length;
        }
    }
    this.steps += size;
    return joined;
  }

  private repeated(element: AST.Element, min: number, max: number): Prefixes {
    const once = this.prefixes(element);
    const counts: Prefixes[] = [];
    let row = this.nothing;
    for (let count = 0; ; count++) {
      if (count === max) return union([...counts, row]);
      if (count === Math.min(min, LONGEST) + REPEATS || wholeIn(row) === 0) return union([...counts, ended(row)]);
      if (count >= min) counts.push(row);
      row = this.join(row, once);
    }
  }

  private prefixes(node: AST.Element): Prefixes {
    return this.knownPrefixes.getOrInsertComputed(node, () => {
      switch (node.type) {
        case "Assertion":
          return this.nothing;
        case "Backreference":
          return this.unknown;
        case "Quantifier":
          return this.repeated(node.element, node.min, node.max);
        case "Group":
        case "CapturingGroup": {
          const extend = (row: Prefixes, element: AST.Element): Prefixes =>
            wholeIn(row) === 0 ? row : this.join(row, this.prefixes(element));
          const all = union(node.alternatives.map(({ elements }) => elements.reduce(extend, this.nothing)));
          return all.size > MOST_ALTERNATIVES ? this.unknown : all;
        }
        default:
          return new Map([[this.empty.plus(this.atomOf(node)), true]]);
      }
    });
  }

  private requiredInside(node: AST.Element, following: readonly AST.Element[]): Factors {
    if (node.type === "Quantifier") return node.min > 0 ? this.requiredInside(node.element, following) : NONE;
    if (!("alternatives" in node) || ("negate" in node && node.negate)) return NONE;
    const [only, another] = node.alternatives;
    // A group's end, in its last repeat, comes just before what follows it.
    if (only && !another && node.type !== "Assertion") return this.requiredInRow(only.elements, following);
    return this.required(node.alternatives);
  }

  /** The best that starts at any of the elements, or inside one. */
  private requiredInRow(own: readonly AST.Element[], following: readonly AST.Element[] = []): Factors {
    const elements = own.concat(following);
    let best = NONE;
    for (const [start, head] of own.entries()) {
      if (this.steps > STEPS || best.cost < 1.5 * SEQUENCE_COST) break;
      best = cheaper(best, this.requiredInside(head, elements.slice(start + 1, start + 1 + LONGEST)));
      // However often the first is repeated, its last repeats come just before the rest.
      let row = head.type === "Quantifier" ? this.repeated(head.element, head.min, head.min) : this.prefixes(head);
      for (let next = start + 1; ; next++) {
        best = cheaper(best, factorsOf(row));
        const element = elements[next];
        if (!element || wholeIn(row) === 0) break;
        row = this.join(row, this.prefixes(element));
      }
    }
    return best;
  }
}

function parse(source: string): AST.Pattern | undefined {
  try {
    return new RegExpParser().parsePattern(source);
  } catch (error) {
    // What the engine compiles is searched for, whatever this parser makes of it.
    if (error instanceof RegExpSyntaxError) return undefined;
    throw error;
  }
}

/** Gives nothing if no factor tells a match from untouched memory. The regex must have passed `checkRegex`. */
export function prefilterFor({ source, ignoreCase }: RegexQuery): Prefilter | undefined {
  const alternatives = parse(source)?.alternatives;
  if (!alternatives) return undefined;
  const analysis = new Analysis(ignoreCase);
  const inOrder = analysis.stretches(alternatives);
  // A lookaround goes back over bytes, so they come in no order.
  const stretches = (analysis.looksAround ? [merged(inOrder)] : inOrder).map(({ bits, most }) => ({
    set: new Uint8Array(256).map((_, byte) => Number((bits >> BigInt(byte)) & 1n)),
    most,
  }));
  const { sequences } = analysis.required(alternatives);
  const patterns = sequences.map((sequence) => patternOfSets(sequence.atoms().map(({ set }) => set)));
  if (patterns.length === 0 || patterns.some(matchesZeroes)) return undefined;
  return { patterns, stretches };
}
