// Reads rules that are known to compile, for the matches that YARA-X would drop in silence.
import { limits } from "../../../generated/limits";
import { bufferOf } from "../../memory/values";
import { foreignSyntax, longestOf, type Term, termsOf } from "./regex-syntax";
import { LONGEST_JUMP, safeHex, safeRegex } from "./yara-regexes";

/** Comments, text and regular expressions, which may hold anything, and the keywords that matter outside them. */
const TOKENS =
  /\/\/[^\r\n]*|\/\*[\s\S]*?\*\/|"""[\s\S]*?"""|"(?:\\.|[^"\\])*"|\/(?:\\.|[^/\\])+\/|(?<![\w$#@!.])(?:(?:private|global)\s+)*rule\b|\b(?:strings|condition)\s*:/g;
const COMMENT = /\/\/[^\r\n]*(?![^\r\n])|\/\*(?:[^*]|\*(?!\/))*\*\//g;
const HEX_OR_TOKENS = new RegExp(
  `=(?:\\s|${COMMENT.source})*\\{((?:[^}/]+(?=[}/])|${COMMENT.source})*)\\}|${TOKENS.source}`,
  "g",
);
const RULE = /\brule\s+(\w+)(.*?)\bcondition\s*:([^}]*)/gs;
const STRING = /(\$\w*)\s*=\s*(?:\/(\d+)\/|\{([^}]*)\})([\w\s]*)/g;
const ANY_STRING = /^(?:\bor\b|\b(?:any|1)\s+of\b|\bthem\b|\$\w*\*?|[\s(),])*$/;
const SHORT_TERM = 256;
const LITERALS_TRIED = 2;

export function ruleNames(source: string): string[] {
  const bare = source.replace(TOKENS, (token) => (/^\w/.test(token) ? token : " "));
  return [...bare.matchAll(/(?<![\w$#@!.])rule\s+(\w+)/g)].map(([, name = ""]) => name);
}

/** The same rules, without the forms of regex and hex string that YARA-X matches wrongly. */
export const withSafeRegexes = (source: string): string =>
  source.replace(HEX_OR_TOKENS, (token, hex: string | undefined, at: number) => {
    if (hex !== undefined) {
      const safe = safeHex(hex.replace(COMMENT, "").replace(/\s+/g, ""));
      return safe ? `= /${safe.source}/s ` : token;
    }
    const flags = source.slice(at + token.length, at + token.length + 2);
    return /^\/[^/*]/.test(token) ? `/${safeRegex(token.slice(1, -1), /^i?s/.test(flags)).source}/` : token;
  });

/** The rules, each of which also matches on `condition`. */
export const withAlternative = (source: string, condition: string): string =>
  source.replace(TOKENS, (token) => (token.startsWith("condition") ? `${token} ${condition} or ` : token));

/** A copy of the rules in which each that has strings matches on `condition`, whatever the real rule concludes. */
export function witnessRules(source: string, condition: string): string {
  let hasStrings = false;
  return source.replace(TOKENS, (token) => {
    if (/^\w/.test(token) && token.endsWith("rule")) {
      hasStrings = false;
      return "rule";
    }
    if (token.startsWith("strings")) hasStrings = true;
    if (!token.startsWith("condition") || !hasStrings) return token;
    return `condition: ${condition} or false and `;
  });
}

function bytesMatching(atoms: readonly string[], flags: string): Uint8Array {
  // To JavaScript, but not to YARA, CR ends a line and 0xa0 is a space.
  const source = [...new Set(atoms)]
    .map((atom) => (atom === "." ? ".|\\r" : /\\[sS]/.test(atom) ? `${atom}|\\xa0` : atom))
    .join("|");
  try {
    const regex = new RegExp(source, flags);
    if (!foreignSyntax(source) && !/[^\0-\x7f]|\[\^?\]|\[:/.test(source))
      return Uint8Array.from({ length: 256 }, (_, byte) => Number(regex.test(String.fromCharCode(byte))));
  } catch {
    // The dialects differ here, so any byte may do.
  }
  return new Uint8Array(256).fill(1);
}

export function holdsRun(bytes: Uint8Array, allowed: Uint8Array, length: number): boolean {
  // Reading each stretch from its end lets one byte that does not fit rule out all of it.
  for (let start = 0, known = 0; start + length <= bytes.length; ) {
    let at = start + length - 1;
    while (at >= known && allowed[bytes[at] ?? 0]) at--;
    if (at < known) return true;
    known = start + length;
    start = at + 1;
  }
  return false;
}

/** The longest runs of plain letters, digits and bytes, as regex sources. */
function literalsIn(terms: readonly Term[], between: string): string[] {
  const runs: string[][] = [[]];
  for (const {
    isPlain,
    atoms: [atom = ""],
  } of terms) {
    if (isPlain && /^([\w :=<>"'@#%&,;!~-]|\\x..|\\[^\w<>])$/.test(atom)) runs.at(-1)?.push(atom);
    else runs.push([]);
  }
  const longest = runs.filter((run) => run.length > 0).sort((a, b) => b.length - a.length);
  return longest.slice(0, LITERALS_TRIED).map((run) => run.join(between));
}

/** A string whose match can be longer than YARA-X follows one. */
export class LongString {
  private readonly repeats: readonly Uint8Array[];
  private readonly runLength: number;
  private readonly literals: readonly RegExp[];

  constructor(
    readonly name: string,
    terms: readonly Term[],
    flags: string,
    isWide: boolean,
  ) {
    const long = terms.filter(({ longest }) => longest > SHORT_TERM);
    const fixed = longestOf(terms.filter(({ longest }) => longest <= SHORT_TERM)) * (isWide ? 2 : 1);
    // A match that passes the limit spends at least this much of it in one repeat.
    this.runLength = Math.floor((limits.yara_match_bytes - fixed) / Math.max(1, long.length));
    this.repeats = long.map(({ atoms }) => bytesMatching(isWide ? [...atoms, "\\0"] : atoms, flags));
    this.literals = literalsIn(terms, isWide ? "\\x00?" : "").map((source) => new RegExp(source, flags));
  }

  /** False only if no such match lies in these bytes. With `isPart`, some of a match may lie outside them. */
  mayOutrun(bytes: Uint8Array, text: () => string, isPart: boolean): boolean {
    const { repeats, runLength, literals } = this;
    if (runLength > 0 && !repeats.some((allowed) => holdsRun(bytes, allowed, runLength))) return false;
    const isThere = (literal: RegExp): boolean => literal.test(text());
    return isPart && literals.length > 0 ? literals.some(isThere) : literals.every(isThere);
  }
}

/** The parts of a hex string that YARA-X matches apart, as regexes. */
function hexAsRegexes(hex: string): string[] {
  const tokens = hex.replace(/\s+/g, "").match(/\[[^\]]*\]|~?[\w?]{2}|./g) ?? [];
  const isByte = (index: number): boolean => /^\w\w$/.test(tokens[index] ?? "");
  const source = tokens.map((token, index) => {
    if (isByte(index)) return `\\x${token}`;
    if (!token.startsWith("[")) return token.length > 1 ? "." : token;
    const [least = "", most = least] = token.slice(1, -1).split("-");
    const isSplit =
      Number(most || Infinity) - Number(least) > LONGEST_JUMP && [-2, -1, 1, 2].every((by) => isByte(index + by));
    return isSplit ? "\n" : `.{0,${most}}`;
  });
  return source.join("").split("\n");
}

export interface RuleFacts {
  readonly longStrings: readonly LongString[];
  /** The strings that YARA-X may match wrongly even when rewritten. */
  readonly unsureStrings: readonly string[];
  /** The rules that hold wherever one of their strings lies, whatever else is around it. */
  readonly satisfiedByAny: ReadonlySet<string>;
}

export function readRules(source: string): RuleFacts {
  const regexes: string[] = [];
  const bare = source.replace(TOKENS, (token) => {
    if (/^\/[/*]/.test(token)) return " ";
    if (token.startsWith("/")) return `/${regexes.push(token.slice(1, -1)) - 1}/`;
    return token.startsWith('"') ? '""' : token;
  });
  const longStrings: LongString[] = [];
  const unsureStrings: string[] = [];
  const satisfiedByAny = new Set<string>();
  for (const [, rule = "", body = "", condition = ""] of bare.matchAll(RULE)) {
    if (ANY_STRING.test(condition)) satisfiedByAny.add(rule);
    for (const [, name, index, hex, modifiers = ""] of body.matchAll(STRING)) {
      const isWide = /\bwide\b/.test(modifiers);
      const sources = hex === undefined ? [regexes[Number(index)] ?? ""] : hexAsRegexes(hex);
      const safe =
        hex === undefined ? safeRegex(sources[0] ?? "", /^i?s/.test(modifiers)) : safeHex(hex.replace(/\s+/g, ""));
      if (safe?.isUnsure) unsureStrings.push(`${name} of rule ${rule}`);
      const isLong = (terms: Term[]): boolean => longestOf(terms) * (isWide ? 2 : 1) > limits.yara_match_bytes;
      const hasInlineFlags = sources.some((regex) => /\(\?[a-z-]/.test(regex));
      const ignoresCase = hasInlineFlags || /^s?i|\bnocase\b/.test(modifiers);
      const dotIsAll = hasInlineFlags || hex !== undefined || /^i?s/.test(modifiers);
      const flags = (ignoresCase ? "i" : "") + (dotIsAll ? "s" : "");
      for (const terms of sources.flatMap(termsOf).filter(isLong))
        longStrings.push(new LongString(`${name} of rule ${rule}`, terms, flags, isWide));
    }
  }
  return { longStrings, unsureStrings, satisfiedByAny };
}

/** The first of the strings that may have a match here which YARA-X cuts or misses. */
export function firstOutrun(strings: readonly LongString[], bytes: Uint8Array, isPart: boolean): string | undefined {
  let text: string | undefined;
  const asText = (): string => {
    text ??= bufferOf(bytes).toString("latin1");
    return text;
  };
  return strings.find((string) => string.mayOutrun(bytes, asText, isPart))?.name;
}
