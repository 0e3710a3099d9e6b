// Breakpad's symbol files, after its symbol_files.md. Addresses count from the module's base. The text is indexed
// once, and a record is parsed when it is needed.

import { limits } from "../../generated/limits";
import { countLeading } from "../support/collections";
import { withoutParameters } from "./demangle";

const NEWLINE = 0x0a;
const LONGEST_LINE = 16_384;
/** Enough for a record's kind and its numbers. */
const HEAD_BYTES = 80;
/** How many of a function's STACK WIN records may lie between an address and the one that holds it. */
const MOST_NESTED = 64;
const DEEPEST_INLINING = 256;
const FIRST_LETTERS = new Set(Buffer.from("FIPS"));

/** A record about code, and where its line starts in the text. */
interface Entry {
  readonly start: number;
  readonly end: number;
  readonly at: number;
}

export interface Scope {
  readonly function?: string;
  readonly file?: string;
  readonly line?: number;
}

export interface FunctionRecord {
  readonly name: string;
  readonly start: number;
  /** On x86, what its caller has pushed for it. */
  readonly parameterBytes: number;
}

/** A STACK WIN record: how an x86 function uses its stack. */
export interface FrameData {
  readonly parameterBytes: number;
  readonly savedBytes: number;
  readonly localBytes: number;
  /** Postfix assignments that give the caller's registers. Old records have none. */
  readonly program?: string;
  readonly usesFramePointer: boolean;
}

/** The id on a symbol file's first line, in lower case. */
export const symbolFileId = (head: Uint8Array): string | undefined =>
  /^MODULE \S+ \S+ ([0-9a-f]{32,40})\s/i.exec(Buffer.from(head).toString("latin1"))?.[1]?.toLowerCase();

/** What Breakpad makes of an ELF build id: its first 16 bytes as a GUID, and an age of 0. */
export function breakpadIdOf(buildId: string): string {
  const bytes = Buffer.from(buildId.padEnd(32, "0").slice(0, 32), "hex");
  for (const field of [bytes.subarray(0, 4), bytes.subarray(4, 6), bytes.subarray(6, 8)]) field.reverse();
  return `${bytes.toHex()}0`;
}

const hex = (digits = ""): number => Number.parseInt(digits, 16);

const lastFrom = (entries: readonly Entry[], address: number): number =>
  countLeading(entries.length, (index) => (entries[index]?.start ?? 0) <= address) - 1;

function holding(entries: readonly Entry[], address: number, reach = 1): Entry | undefined {
  const last = lastFrom(entries, address);
  return entries.slice(Math.max(0, last + 1 - reach), last + 1).findLast(({ end }) => address < end);
}

const FUNCTION = /^(?:FUNC (?:m )?\w+|PUBLIC(?: m)?) \w+ (\w+) (.*)/s;
const RECORD = /^(FUNC|PUBLIC|STACK CFI INIT|STACK WIN [04]|FILE|INLINE_ORIGIN) (?:m )?([\da-fA-F]+) ([\da-fA-F]*)/;

export class BreakpadSymbols {
  /** Why some of it cannot be used. */
  readonly gap: string | undefined;
  private readonly functions: Entry[] = [];
  private readonly publics: Entry[] = [];
  private readonly callFrames: Entry[] = [];
  private readonly frameData: Entry[] = [];
  private readonly oldFrameData: Entry[] = [];
  private readonly files = new Map<number, number>();
  private readonly origins = new Map<number, number>();

  constructor(private readonly text: Buffer) {
    const tables: Readonly<Record<string, Entry[]>> = {
      FUNC: this.functions,
      PUBLIC: this.publics,
      "STACK CFI INIT": this.callFrames,
      "STACK WIN 4": this.frameData,
      "STACK WIN 0": this.oldFrameData,
    };
    let count = 0;
    for (let at = 0, end = 0; at < text.length && count < limits.breakpad_file_records; at = end + 1) {
      end = text.indexOf(NEWLINE, at);
      if (end < 0) {
        this.gap = "it is cut short";
        break;
      }
      if (!FIRST_LETTERS.has(text[at] ?? 0)) continue;
      const [, kind, first, second] = RECORD.exec(text.toString("latin1", at, Math.min(end, at + HEAD_BYTES))) ?? [];
      if (!kind) continue;
      count++;
      const [table, start] = [tables[kind], hex(first)];
      if (table) table.push({ start, end: start + (hex(second) || 0), at });
      else (kind === "FILE" ? this.files : this.origins).set(Number(first), at);
    }
    if (count >= limits.breakpad_file_records) this.gap = "it is over the breakpad_file_records limit";
    for (const table of Object.values(tables)) table.sort((a, b) => a.start - b.start);
  }

  /** Whether a function is known to start here. */
  startsAt(address: number): boolean {
    const tables = [this.functions, this.publics, this.callFrames];
    return tables.some((table) => table[lastFrom(table, address)]?.start === address);
  }

  functionAt(address: number): FunctionRecord | undefined {
    const entry = holding(this.functions, address) ?? this.publicAt(address);
    return entry && this.functionOf(entry);
  }

  /** By its name, with or without parameters. */
  functionsNamed(wanted: string): (FunctionRecord & { readonly signature: string })[] {
    return [...this.functions, ...this.publics].flatMap((entry) => {
      const line = this.lineAt(entry.at);
      const signature = (line.includes(wanted) && FUNCTION.exec(line)?.[2]) || "";
      const found = signature && this.functionOf(entry);
      return found && (found.name === wanted || signature === wanted) ? { ...found, signature } : [];
    });
  }

  /** Innermost first: each but the last was inlined into the next. */
  scopesAt(address: number): Scope[] {
    const name = this.functionAt(address)?.name;
    const entry = holding(this.functions, address);
    if (!entry) return name ? [{ function: name }] : [];
    const calls: Scope[] = [];
    let place: Scope = {};
    const holds = (start?: string, size?: string): boolean => hex(start) <= address && address < hex(start) + hex(size);
    for (const line of this.linesAfter(entry.at, /^([\da-f]+|INLINE|INLINE_ORIGIN|FILE) /)) {
      const [first, ...fields] = line.split(" ");
      if (first !== "INLINE") {
        if (/^[\da-f]/.test(line) && holds(first, fields[0])) place = this.placeOf(fields[2], fields[1]);
        continue;
      }
      // The first version of the record does not name the file of the call.
      if (fields.length % 2 === 1) fields.splice(2, 0, "");
      const [depth, callLine, callFile, origin, ...ranges] = fields;
      if (Number(depth) < DEEPEST_INLINING && ranges.some((start, at) => at % 2 === 0 && holds(start, ranges[at + 1])))
        calls[Number(depth)] = { ...this.placeOf(callFile, callLine), function: this.nameIn(this.origins, origin) };
    }
    const chain = calls.filter(Boolean);
    const names = [name, ...chain.map((call) => call.function && withoutParameters(call.function))];
    return [...chain, place].map((scope, depth) => ({ ...scope, function: names[depth] })).reverse();
  }

  /** The postfix expressions that give `.cfa`, `.ra` and the caller's registers. */
  callFrameRulesAt(address: number): Map<string, string> | undefined {
    const entry = holding(this.callFrames, address);
    if (!entry) return undefined;
    const rules = new Map<string, string>();
    const add = (line: string): void => {
      const [, ...parts] = line.split(/ (\S+):(?= )/);
      for (let at = 0; at < parts.length; at += 2) rules.set(parts[at] ?? "", parts[at + 1] ?? "");
    };
    add(this.lineAt(entry.at));
    for (const line of this.linesAfter(entry.at, /^STACK CFI (?!INIT)/)) {
      if (hex(line.split(" ", 3)[2]) > address) break;
      add(line);
    }
    return rules;
  }

  frameDataAt(address: number): FrameData | undefined {
    const entry = holding(this.frameData, address, MOST_NESTED) ?? holding(this.oldFrameData, address, MOST_NESTED);
    if (!entry) return undefined;
    const [parameters, saved, locals, , hasProgram, ...rest] = this.lineAt(entry.at).split(" ").slice(7);
    const sizes = { parameterBytes: hex(parameters), savedBytes: hex(saved), localBytes: hex(locals) };
    if (!Object.values(sizes).every(Number.isSafeInteger)) return undefined;
    return { ...sizes, program: hasProgram === "1" ? rest.join(" ") : undefined, usesFramePointer: rest[0] === "1" };
  }

  /** A PUBLIC has no size. It ends where any other record shows that a function starts. */
  private publicAt(address: number): Entry | undefined {
    const entry = this.publics[lastFrom(this.publics, address)];
    const startIn = (table: readonly Entry[]): number => table[lastFrom(table, address)]?.start ?? -1;
    return entry && startIn(this.functions) < entry.start && startIn(this.callFrames) <= entry.start
      ? entry
      : undefined;
  }

  private functionOf({ start, at }: Entry): FunctionRecord | undefined {
    const [, parameters, name] = FUNCTION.exec(this.lineAt(at)) ?? [];
    // dump_syms makes up names such as `<name omitted>` and `<.plt ELF section in libc.so>`.
    if (!name || /^<(name omitted|unknown in|\S+ ELF section)/.test(name)) return undefined;
    const parameterBytes = hex(parameters?.slice(0, 8)) || 0;
    return { name: withoutParameters(name.replace(/( \[clone [^\]]*\])+$/, "")), start, parameterBytes };
  }

  private placeOf(file: string | undefined, line: string | undefined): Scope {
    const number = Number(line);
    return Number.isSafeInteger(number) && number > 0 ? { file: this.nameIn(this.files, file), line: number } : {};
  }

  private nameIn(table: ReadonlyMap<number, number>, id: string | undefined): string | undefined {
    const at = id ? table.get(Number(id)) : undefined;
    // The first version of INLINE_ORIGIN has a file's number before the name.
    return at === undefined ? undefined : this.lineAt(at).replace(/^(INLINE_ORIGIN \d+ -?\d+|\S+ \S+) /, "");
  }

  private lineAt(at: number): string {
    const end = this.text.indexOf(NEWLINE, at);
    return end < 0 ? "" : this.text.toString("utf8", at, Math.min(end, at + LONGEST_LINE)).trimEnd();
  }

  private *linesAfter(start: number, belongs: RegExp): Generator<string> {
    for (let at = this.text.indexOf(NEWLINE, start) + 1; at > 0; at = this.text.indexOf(NEWLINE, at) + 1) {
      const line = this.lineAt(at);
      if (!belongs.test(line)) return;
      yield line;
    }
  }
}
