// YARA-X, inside the matcher.
import { readFileSync } from "node:fs";
import { Compiler, initSync, type Scanner } from "@virustotal/yara-x";
import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
// The package does not export its WebAssembly file, and would look for it beside a script that the binary lacks.
import wasmPath from "../../../node_modules/@virustotal/yara-x/pkg/yara_x_js_bg.wasm" with { type: "file" };
import { messageOf, ToolError } from "../../support/errors";
import { ServerLink } from "../../support/helper-process";
import type { Refusal } from "./process";
import { EXCERPT_BYTES, EXCERPT_MATCHES, type Found, type Reply, type Request } from "./yara-protocol";
import {
  firstOutrun,
  type RuleFacts,
  readRules,
  ruleNames,
  withAlternative,
  withSafeRegexes,
  witnessRules,
} from "./yara-source";

interface RuleMatch {
  readonly identifier: string;
  readonly namespace: string;
  readonly isPrivate: boolean;
  readonly patterns: readonly {
    readonly identifier: string;
    readonly isPrivate: boolean;
    readonly matches: readonly { readonly offset: number; readonly length: number }[];
  }[];
}

interface ScanResult {
  readonly valid: boolean;
  readonly errors: readonly string[];
  readonly matches: readonly RuleMatch[];
}

type Scan = Extract<Request, { kind: "scan" }>;

const CAP = limits.yara_string_matches;
const WITNESSES = "witnesses";
const AT_SEAM = "pagewalk_at_seam";
const NEVER = "pagewalk_never";
const NAMES_PER_RULE = 500;
const FOUND_PER_REPLY = 1024;

function check(source: string): void {
  const compiler = new Compiler();
  const tooComplex = new ToolError(
    "invalid_argument",
    "yara is too long or deep for YARA-X's parser",
    "Check that it holds only rules, and split the longest",
  );
  try {
    compiler.addSource(source);
  } catch (error) {
    // After an overflow of its stack, it cannot even be asked for its errors.
    if (error instanceof RangeError || error instanceof WebAssembly.RuntimeError) throw tooComplex;
    const report = (compiler.errors[0] ?? messageOf(error)).replace(
      /\s*--> line:(\d+):(\d+)/,
      " at line $1, column $2",
    );
    const next = "Mend the rule; yara takes the text of rules, not a path, and cannot include files";
    throw new ToolError("invalid_argument", `yara does not compile: ${report.split("\n")[0]?.slice(0, 500)}`, next);
  }
  const names = ruleNames(source);
  if (names.length === 0)
    throw new ToolError(
      "invalid_argument",
      "yara holds no rule",
      'Give one, like: rule r { strings: $a = "x" condition: $a }',
    );
  try {
    // The parser drops in silence a rule on which it gives up. Naming one that is missing is an error.
    for (let at = 0; at < names.length; at += NAMES_PER_RULE) {
      const all = names.slice(at, at + NAMES_PER_RULE).join(" and ");
      compiler.addSource(`private rule pagewalk_read_${at} { condition: false and ${all} }`);
    }
  } catch {
    throw tooComplex;
  }
}

function scannerOf(source: string): Scanner {
  using compiler = new Compiler();
  compiler.addSource(withSafeRegexes(source));
  using rules = compiler.build();
  return rules.scanner();
}

function run(scanner: Scanner, bytes: Uint8Array): readonly RuleMatch[] {
  const result: ScanResult = scanner.scan(bytes);
  if (!result.valid)
    throw new ToolError("invalid_argument", `YARA-X failed: ${result.errors.join("; ")}`, "Simplify the rules");
  return result.matches;
}

function probe(imports: readonly string[], terms: readonly string[]): (boolean | undefined)[] {
  const rules = terms.map((term, at) => `rule t${at} { condition: ${term} } rule f${at} { condition: not (${term}) }`);
  using scanner = scannerOf([...imports.map((name) => `import ${name}`), ...rules].join("\n"));
  const holding = new Set(run(scanner, Buffer.from("no executable")).map(({ identifier }) => identifier));
  return terms.map((_, at) => (holding.has(`t${at}`) ? true : holding.has(`f${at}`) ? false : undefined));
}

const stringScanners = new LRUCache<string, Scanner>({
  max: 4,
  memoMethod: scannerOf,
  dispose: (scanner) => scanner.free(),
});

function matchStrings(definitions: readonly string[], bytes: Uint8Array): (Uint32Array | undefined)[] {
  const strings = definitions.map((definition, at) => `$s${at} = ${definition}`).join("\n");
  const scanner = stringScanners.memo(`rule strings_alone { strings: ${strings} condition: any of them }`);
  scanner.setMaxMatchesPerPattern(EXCERPT_MATCHES + 1);
  const found: (Uint32Array | undefined)[] = definitions.map(() => new Uint32Array());
  let room = EXCERPT_MATCHES;
  const patterns = run(scanner, bytes)[0]?.patterns ?? [];
  for (const { identifier, matches } of patterns.toSorted((a, b) => a.matches.length - b.matches.length)) {
    room -= matches.length;
    const pairs = room < 0 ? undefined : Uint32Array.from(matches.flatMap(({ offset, length }) => [offset, length]));
    found[Number(identifier.slice(2))] = pairs;
  }
  return found;
}

/** Evaluates the rules on bytes as if they were a file. */
class Rules {
  readonly facts: RuleFacts;
  private scanner: Scanner | undefined;
  private blank: { readonly length: number; readonly rules: readonly RuleMatch[] } | undefined;

  constructor(private readonly source: string) {
    check(source);
    this.facts = readRules(source);
  }

  *scan(bytes: Buffer, isBlank: boolean, { seam, checksLengths }: Scan): Generator<Reply> {
    const long = checksLengths ? firstOutrun(this.facts.longStrings, bytes, seam !== undefined) : undefined;
    if (long !== undefined) yield { kind: "doubt", doubt: "long_string", string: long };
    const rules = this.evaluate(bytes, isBlank, seam !== undefined);
    for (const { identifier: rule, patterns } of seam === undefined ? rules : []) {
      const capped = patterns.find(({ matches }) => matches.length > CAP);
      if (capped) yield { kind: "doubt", doubt: "capped_string", string: `${capped.identifier} of rule ${rule}` };
    }
    const holding = rules.filter(({ namespace, isPrivate }) => namespace !== WITNESSES && !isPrivate);
    const found = seam === undefined ? listed(holding) : this.spanning(rules, holding, seam);
    for (let at = 0; at < found.length; at += FOUND_PER_REPLY) {
      const part = found.slice(at, at + FOUND_PER_REPLY).map(({ rule, string, offset, length, counts }): Found => {
        if (string === undefined) return [rule];
        const end = offset + Math.min(length, limits.match_preview_bytes);
        return counts ? [rule, string, offset, length, bytes.toString("latin1", offset, end)] : [rule, string, offset];
      });
      yield { kind: "found", found: JSON.stringify(part) };
    }
  }

  private spanning(rules: readonly RuleMatch[], holding: readonly RuleMatch[], seam: number): Listed[] {
    const satisfied = new Set(holding.map(({ identifier }) => identifier)).intersection(this.facts.satisfiedByAny);
    const witnesses = rules.filter(({ namespace }) => namespace === WITNESSES);
    return witnesses.flatMap(({ identifier: rule, patterns }) =>
      patterns.flatMap(({ identifier: string, isPrivate, matches }) =>
        matches
          .filter(({ offset, length }) => offset < seam && offset + length > seam)
          .map((match) => ({ rule, string, ...match, counts: satisfied.has(rule) && !isPrivate })),
      ),
    );
  }

  private evaluate(bytes: Uint8Array, isBlank: boolean, isSeam: boolean): readonly RuleMatch[] {
    // A huge untouched mapping is the same window over and over.
    const isRepeated = isBlank && !isSeam;
    if (isRepeated && this.blank?.length === bytes.length) return this.blank.rules;
    this.scanner ??= this.build();
    this.scanner.setGlobal(AT_SEAM, isSeam);
    const rules = run(this.scanner, bytes);
    if (isRepeated) this.blank = { length: bytes.length, rules };
    return rules;
  }

  private build(): Scanner {
    const source = withSafeRegexes(this.source);
    const compiler = new Compiler();
    // YARA-X turns a string off where its rule's test of filesize or of the first bytes fails, even for other rules that
    // have the same string. It finds no such test under an `or`.
    compiler.defineGlobal(NEVER, false);
    compiler.addSource(withAlternative(source, NEVER));
    compiler.newNamespace(WITNESSES);
    compiler.defineGlobal(AT_SEAM, false);
    // YARA-X caps a string's matches in silence, which can turn a condition such as `#a > 20000` false.
    compiler.addSource(witnessRules(source, `(${AT_SEAM} and any of them) or for any of them : (# > ${CAP})`));
    const scanner = compiler.build().scanner();
    scanner.setMaxMatchesPerPattern(CAP + 1);
    return scanner;
  }
}

interface Listed {
  readonly rule: string;
  readonly string?: string;
  readonly offset: number;
  readonly length: number;
  readonly counts: boolean;
}

function listed(holding: readonly RuleMatch[]): Listed[] {
  const found = holding.flatMap(({ identifier: rule, patterns }): Listed[] => {
    const shown = patterns.flatMap(({ identifier: string, isPrivate, matches }) =>
      isPrivate ? [] : matches.slice(0, CAP).map((match) => ({ rule, string, ...match, counts: true })),
    );
    return shown.length > 0 ? shown : [{ rule, offset: -1, length: 0, counts: true }];
  });
  return found.sort((a, b) => a.offset - b.offset);
}

export class YaraMatcher {
  private rules: Rules | undefined;
  private readonly excerpts = new Uint8Array(EXCERPT_BYTES);
  /** It is zeroes but for `written`, which makes untouched memory free to pass. */
  private readonly window = Buffer.alloc(limits.yara_region_bytes);
  private readonly written: Uint8Array[] = [];

  constructor() {
    initSync({ module: readFileSync(wasmPath) });
  }

  /** `fill` gives the raw bytes that follow the request. */
  *answer(request: Request, fill: (into: Uint8Array) => Uint8Array): Generator<Reply> {
    if (request.kind === "compile") {
      this.rules = new Rules(request.source);
      const { satisfiedByAny, unsureStrings } = this.rules.facts;
      yield { kind: "compiled", satisfiedByAny, unsureStrings };
    } else if (request.kind === "probe") yield { kind: "probed", values: probe(request.imports, request.terms) };
    else if (request.kind === "strings")
      yield {
        kind: "matched",
        matches: matchStrings(request.definitions, fill(this.excerpts.subarray(0, request.length))),
      };
    else if (request.kind === "memory") {
      this.written.push(fill(this.window.subarray(request.offset, request.offset + request.length)));
      yield { kind: "done" };
    } else {
      if (!this.rules) throw new Error("The matcher's first request must be compile");
      if (request.kind === "scan")
        yield* this.rules.scan(this.window.subarray(0, request.length), this.written.length === 0, request);
      for (const piece of this.written.splice(0)) piece.fill(0);
      yield { kind: "done" };
    }
  }
}

export function serveYara(): void {
  // YARA's console module prints through this, and standard output carries the replies.
  console.log = () => undefined;
  const server = new ServerLink<Request, Reply | Refusal>();
  const matcher = new YaraMatcher();
  try {
    for (;;)
      for (const reply of matcher.answer(server.receive(), (into) => server.receiveRaw(into))) server.send(reply);
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    server.send({ kind: "refused", what: error.what, next: error.next });
  }
}
