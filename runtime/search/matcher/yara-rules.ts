// Reads a set of rules, and decides which hold in a region from what is known of their strings.
// The source may not compile: YARA-X reads it meanwhile, and its refusal wins.
import { limits } from "../../../generated/limits";
import { ToolError } from "../../support/errors";
import type { Pause } from "../../support/pacing";
import { type Condition, type Facts, readCondition, type Tokens, UNKNOWN } from "./yara-conditions";
import { factsOf, type StringFacts, Unread } from "./yara-strings";

export interface YaraString extends StringFacts {
  readonly name: string;
  /** Its value and modifiers, as written. */
  readonly definition: string;
  readonly isPrivate: boolean;
  /** An index into the set's rules. */
  readonly rule: number;
}

export interface Rule {
  readonly name: string;
  readonly isPrivate: boolean;
  readonly isGlobal: boolean;
  readonly strings: readonly YaraString[];
  readonly condition: Condition;
  /** By string. YARA-X may look for a string that is tested with `at` only at that offset. */
  readonly anchors: ReadonlyMap<number, number>;
}

export interface RuleSet {
  readonly rules: readonly Rule[];
  readonly imports: readonly string[];
  readonly formatTerms: readonly string[];
}

const TOKEN =
  /\/\/[^\r\n]*|\/\*[\s\S]*?(?:\*\/|$)|"""[\s\S]*?(?:"""|$)|"(?:\\.|[^"\\])*"?|\/(?:\\.|[^/\\])+(?:\/[is]*)?|[=!<>]=|<<|>>|\.\.|\d+\.\d+|[$#@!]\w*|\w+|\S/g;
/** Reading a condition takes time for each of its tokens and strings, in one step. */
const MOST_TERMS = 20_000;

class Lexer {
  /** Empty at the end. */
  next = "";
  private readonly found: Iterator<RegExpExecArray, undefined>;

  constructor(source: string) {
    this.found = source.matchAll(TOKEN);
    this.advance();
  }

  take(expected?: string): string {
    const token = this.next;
    if (token === "" || token !== (expected ?? token)) throw new Unread();
    this.advance();
    return token;
  }

  until(...ends: string[]): string[] {
    const tokens: string[] = [];
    while (!ends.includes(this.next)) tokens.push(this.take());
    return tokens;
  }

  private advance(): void {
    do this.next = this.found.next().value?.[0] ?? "";
    while (/^\/[/*]/.test(this.next));
  }
}

const NO_CALL = /^(and|or|not|defined|at|in|of|for)$|^\W|^$/;

/** YARA-X's parser takes twice as long for each call within a call, and overflows its stack on other deep nesting. */
export async function checkNesting(source: string, pause: Pause): Promise<void> {
  /** For each open bracket, how many calls are open. */
  const open: number[] = [];
  let prefixes = 0;
  for (let lexer = new Lexer(source), previous = "", count = 0; lexer.next !== ""; previous = lexer.take()) {
    const token = lexer.next;
    if (++count % 4000 === 0) await pause();
    if (token === "(" || token === "[") open.push((open.at(-1) ?? 0) + (NO_CALL.test(previous) ? 0 : 1));
    if (token === ")" || token === "]") open.pop();
    prefixes = /^(not|defined|-|~)$/.test(token) ? prefixes + 1 : 0;
    const limit = (open.at(-1) ?? 0) > limits.yara_call_nesting ? "yara_call_nesting" : "yara_nesting";
    if (limit === "yara_nesting" && open.length + prefixes <= limits.yara_nesting) continue;
    const what = `yara is nested deeper than the ${limit} limit of ${limits[limit]}`;
    throw new ToolError("limit_exceeded", what, "Flatten it, or name inner values by `with` or by private rules");
  }
}

function readString(lexer: Lexer, rule: number): YaraString {
  const name = lexer.take();
  lexer.take("=");
  const value = lexer.next === "{" ? lexer.until("}").join("") + lexer.take() : lexer.take();
  const modifiers = new Map<string, Tokens>();
  while (!/^(\$|condition$)/.test(lexer.next)) {
    const modifier = lexer.take();
    modifiers.set(modifier, lexer.next === "(" ? [...lexer.until(")"), lexer.take()].slice(1, -1) : []);
  }
  const isPrivate = modifiers.delete("private");
  const written = [...modifiers].map(([word, values]) => (values.length > 0 ? `${word}(${values.join("")})` : word));
  return { name, rule, isPrivate, definition: [value, ...written].join(" "), ...factsOf(value, modifiers) };
}

/** Gives nothing if the source has a form that only YARA-X knows. */
export async function readRuleSet(source: string, pause: Pause): Promise<RuleSet | undefined> {
  const lexer = new Lexer(source);
  const rules: Rule[] = [];
  const imports: string[] = [];
  const formatTerms: string[] = [];
  const indexes = new Map<string, number>();
  try {
    while (lexer.next !== "") {
      await pause();
      const kinds = lexer.until("rule", "import");
      if (kinds.some((kind) => kind !== "private" && kind !== "global")) return undefined;
      if (lexer.take() === "import") {
        imports.push(lexer.take());
        continue;
      }
      const name = lexer.take();
      lexer.until("{");
      lexer.until("strings", "condition");
      const strings: YaraString[] = [];
      if (lexer.take() === "strings") {
        lexer.take(":");
        while (lexer.next.startsWith("$")) {
          strings.push(readString(lexer, rules.length));
          await pause();
        }
        lexer.take("condition");
      }
      lexer.take(":");
      const tokens = lexer.until("}");
      lexer.take();
      if (tokens.length > MOST_TERMS || tokens.length * strings.length > 500 * MOST_TERMS) return undefined;
      const anchors = new Map<number, number>();
      const scope = { strings: strings.map(({ name }) => name), rules: indexes, anchors, formatTerms };
      const condition = readCondition(tokens, scope);
      indexes.set(name, rules.length);
      rules.push({
        name,
        strings,
        condition,
        anchors,
        isPrivate: kinds.includes("private"),
        isGlobal: kinds.includes("global"),
      });
    }
  } catch (error) {
    if (error instanceof Unread) return undefined;
    throw error;
  }
  return { rules, imports, formatTerms };
}

/** A region, as far as it is known. */
export interface Evidence extends Pick<Facts, "size" | "bytes" | "formatTerm"> {
  /** The strings whose literals it holds. */
  readonly suspects: Iterable<YaraString>;
  matchesOf(string: YaraString): ReturnType<Facts["matches"]>;
}

const LOOP_TURNS = 100_000;

export class Judge {
  /** The rules that may hold where no literal lies. */
  private always: readonly number[] | undefined;

  constructor(
    private readonly rules: readonly Rule[],
    private readonly isFiltered: (string: YaraString) => boolean,
  ) {}

  /** The rules that hold (true) or may (UNKNOWN), in their order. */
  open(evidence: Evidence): Map<Rule, true | typeof UNKNOWN> {
    const open = new Map<Rule, true | typeof UNKNOWN>();
    this.always ??= this.needingNoLiteral();
    const indexes = new Set(this.always);
    for (const { rule } of evidence.suspects) indexes.add(rule);
    let strings: readonly YaraString[] = [];
    const facts: Facts = {
      size: evidence.size,
      turns: LOOP_TURNS,
      bytes: (offset, length) => evidence.bytes(offset, length),
      formatTerm: (index) => evidence.formatTerm(index),
      rule: (index) => (this.rules[index] && open.get(this.rules[index])) ?? false,
      matches: (at) => {
        const string = strings[at];
        return string ? evidence.matchesOf(string) : UNKNOWN;
      },
    };
    let isGlobalUnknown = false;
    for (const index of [...indexes].sort((a, b) => a - b)) {
      const rule = this.rules[index];
      if (!rule) continue;
      strings = rule.strings;
      const truth = rule.condition(facts);
      if (truth) open.set(rule, truth);
      else if (rule.isGlobal) return new Map();
      isGlobalUnknown ||= rule.isGlobal && truth === UNKNOWN;
    }
    if (isGlobalUnknown) for (const rule of open.keys()) open.set(rule, UNKNOWN);
    return open;
  }

  private needingNoLiteral(): number[] {
    const unknown = (): typeof UNKNOWN => UNKNOWN;
    const anywhere: Facts = {
      size: UNKNOWN,
      bytes: unknown,
      rule: unknown,
      formatTerm: unknown,
      matches: unknown,
      turns: LOOP_TURNS,
    };
    return this.rules.flatMap(({ strings, condition, isGlobal }, index) => {
      anywhere.matches = (at) => (strings[at] && this.isFiltered(strings[at]) ? [] : UNKNOWN);
      return isGlobal || condition(anywhere) ? [index] : [];
    });
  }
}
