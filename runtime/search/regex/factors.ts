// Works out a regex's factors: short sequences of byte sets, one of which every match holds. Literals are the best kind.
import { type AST, RegExpParser, RegExpSyntaxError } from "@eslint-community/regexpp";
import { type ByteSet, matchesZeroes, type Pattern, patternOfSets } from "../../../native/scan/scan-pattern";
import type { RegexQuery } from "../matcher/regex-syntax";

/** Where a regex can match, and how much around such a place decides whether it does. */
export interface Prefilter {
  readonly patterns: readonly Pattern[];
  /** No byte further than this from a factor's start is looked at. It may be infinite. */
  readonly reach: number;
  /** Nor any beyond the first byte that is not in this set. */
  readonly alphabet: ByteSet;
}

const LONGEST = 48;
/** Sequences that joining two lists may make, and that alternatives may add up to. */
const MOST_JOINED = 48;
const MOST_ALTERNATIVES = 4096;
/** Optional repeats that are spelled out. */
const REPEATS = 4;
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
  readonly chances: Chances;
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
  const merged: Prefixes = new Map();
  for (const prefixes of all) for (const [sequence, isWhole] of prefixes) add(merged, sequence, isWhole);
  return merged;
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
  readonly alphabet: ByteSet = new Uint8Array(256);
  private readonly empty = new Sequence();
  private readonly unknown: Prefixes = new Map([[this.empty, false]]);
  private readonly nothing: Prefixes = new Map([[this.empty, true]]);
  private readonly atoms = new Map<string, Atom>();
  private readonly knownPrefixes = new Map<AST.Element, Prefixes>();
  private readonly groupLengths = new Map<AST.Node, number>();
  private steps = 0;

  constructor(private readonly ignoreCase: boolean) {}

  /** The most bytes that these consume and look around at. Also gathers the alphabet. */
  longest(alternatives: readonly AST.Alternative[]): number {
    return alternatives.reduce(
      (most, { elements }) =>
        Math.max(
          most,
          elements.reduce((sum, element) => sum + this.longestOf(element), 0),
        ),
      0,
    );
  }

  required(alternatives: readonly AST.Alternative[]): Factors {
    const each = alternatives.map(({ elements }) => this.requiredInRow(elements));
    if (each.some(({ cost }) => cost === NONE.cost)) return NONE;
    const all = new Set(each.flatMap(({ sequences }) => sequences));
    return all.size > MOST_ALTERNATIVES ? NONE : factorsOf(all);
  }

  private longestOf(node: AST.Element): number {
    switch (node.type) {
      case "Assertion":
        return "alternatives" in node ? this.longest(node.alternatives) : 0;
      case "Group":
      case "CapturingGroup":
        return this.groupLengths.getOrInsert(node, this.longest(node.alternatives));
      case "Quantifier":
        return this.longestOf(node.element) * node.max || 0;
      case "Backreference":
        // Under a modifier it may match other bytes than its group did.
        this.alphabet.fill(1);
        return Math.max(...[node.resolved].flat().map((group) => this.groupLengths.get(group) ?? Infinity));
      default:
        this.atomOf(node);
        return 1;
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
      let [random, text, sparse] = [0, 0, 0];
      for (const char of ALL_BYTES.match(new RegExp(source, flags)) ?? []) {
        const byte = char.charCodeAt(0);
        set[byte] = this.alphabet[byte] = 1;
        random += 1 / 256;
        text += IN_TEXT[byte] ?? 0;
        sparse += byte === 0 ? 0.7 : byte === 0xff ? 0.1 : 0.2 / 254;
      }
      return { set, chances: [random, Math.min(1, text), sparse] };
    });
  }

  private join(heads: Prefixes, tails: Prefixes): Prefixes {
    const whole = wholeIn(heads);
    const size = heads.size - whole + whole * tails.size;
    if (this.steps > STEPS || size > Math.max(MOST_JOINED, heads.size, tails.size)) return ended(heads);
    const joined: Prefixes = new Map();
    for (const [head, isWhole] of heads) {
      if (!isWhole) add(joined, head, false);
      else
        for (const [tail, endsWhole] of tails) {
          const atoms = tail.atoms().slice(0, LONGEST - head.length);
          const sequence = atoms.reduce((longer, atom) => longer.plus(atom), head);
          add(joined, sequence, endsWhole && sequence.length < LONGEST);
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

  private requiredInside(node: AST.Element): Factors {
    if (node.type === "Quantifier") return node.min > 0 ? this.requiredInside(node.element) : NONE;
    return "alternatives" in node && !("negate" in node && node.negate) ? this.required(node.alternatives) : NONE;
  }

  /** The best that starts at any of the elements, or lies inside one. */
  private requiredInRow(elements: readonly AST.Element[]): Factors {
    let best = NONE;
    for (const [start, head] of elements.entries()) {
      if (this.steps > STEPS || best.cost < 1.5 * SEQUENCE_COST) break;
      best = cheaper(best, this.requiredInside(head));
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
  // One more byte decides \b, ^ and $.
  const reach = analysis.longest(alternatives) + 1;
  const { sequences } = analysis.required(alternatives);
  const patterns = sequences.map((sequence) => patternOfSets(sequence.atoms().map(({ set }) => set)));
  if (patterns.length === 0 || patterns.some(matchesZeroes)) return undefined;
  return { patterns, reach, alphabet: analysis.alphabet };
}
