// One process's report in valgrind's XML protocols 4 to 6. Unknown elements and kinds are expected.

import { basename } from "node:path";
import { Parser } from "htmlparser2";
import type { ValgrindRunRow } from "../../generated/tools/valgrind_run";
import type { ResultFrame, ResultValgrindStack } from "../../generated/types";
import { asBacktrace, bareName, isLeak, mergeRepeats } from "./findings";

// Splits valgrind's XML into the children of its root element, as each one closes.

export interface Element {
  readonly name: string;
  text: string;
  readonly children: Element[];
}

const ROOT = "valgrindoutput";

const childOf = (element: Element | undefined, name: string): Element | undefined =>
  element?.children.find((child) => child.name === name);

const textOf = (element: Element | undefined, name: string): string | undefined => childOf(element, name)?.text.trim();

function integerOf(element: Element | undefined, name: string): number | undefined {
  const value = Number(textOf(element, name)?.replaceAll(",", "") || Number.NaN);
  return Number.isSafeInteger(value) ? value : undefined;
}

/**
 * Returns a function to feed with bytes. The root comes last, and empty. The parser is a forgiving one, since valgrind
 * leaves some text unescaped and some elements unclosed. It is never ended, which would close a cut element.
 */
function recordReader(onRecord: (record: Element) => void): (bytes: Uint8Array) => void {
  const open: Element[] = [];
  const decoder = new TextDecoder();
  const parser = new Parser(
    {
      onopentagname(name) {
        const element = { name, text: "", children: [] };
        if (open.length > 1) open.at(-1)?.children.push(element);
        open.push(element);
      },
      ontext(text) {
        const element = open.at(-1);
        if (element && open.length > 1) element.text += text;
      },
      onclosetag(name, isImplied) {
        const element = open.pop();
        const parent = open.at(-1);
        if (element && open.length <= 1) onRecord(element);
        // What looked like a tag was text, such as the end of vector<int>.
        else if (element && parent && isImplied) parent.text += `<${name}>${element.text}`;
      },
    },
    { xmlMode: true },
  );
  return (bytes) => parser.write(decoder.decode(bytes, { stream: true }));
}

const DESCRIPTIONS = new Set(["what", "xwhat", "auxwhat", "xauxwhat"]);
const DEEPEST_STACK = 3;

function frameOf(frame: Element): ResultFrame {
  const [ip = "", object, symbol, folder, file] = ["ip", "obj", "fn", "dir", "file"].map((name) => textOf(frame, name));
  return {
    address: /^0x[0-9a-f]{1,16}$/i.test(ip) ? BigInt(ip) : 0n,
    module: object && basename(object),
    function: symbol && bareName(symbol),
    file: file && folder && !file.startsWith("/") ? `${folder}/${file}` : file,
    line: integerOf(frame, "line"),
  };
}

/** A stack is labelled by the description before it. A description with no stack is a note. */
function explain(record: Element, title?: string): Pick<ValgrindRunRow, "what" | "notes" | "stacks"> {
  const stacks: ResultValgrindStack[] = [];
  const notes: string[] = [];
  let what = title;
  let label = title;
  const settle = (): void => {
    if (label !== undefined && label !== what) notes.push(label);
  };
  const visit = (parent: Element, depth: number): void => {
    for (const element of parent.children) {
      if (DESCRIPTIONS.has(element.name)) {
        settle();
        label = textOf(element, "text") ?? element.text.trim();
        what ??= label;
      } else if (element.name === "stack") {
        const frames = asBacktrace(element.children.filter(({ name }) => name === "frame").map(frameOf));
        stacks.push({ label: label ?? parent.name.replaceAll("_", " "), frames });
        label = undefined;
      } else if (depth < DEEPEST_STACK) {
        if (childOf(element, "stack")) {
          settle();
          label = undefined;
        }
        visit(element, depth + 1);
      }
    }
  };
  visit(record, 1);
  settle();
  return { what: what ?? "", notes: notes.length > 0 ? notes : undefined, stacks };
}

export class XmlReport {
  readonly write = recordReader((record) => this.take(record));
  protocol?: number;
  /** As it was named on the command line. */
  program?: string;
  hasStarted = false;
  private hasFinished = false;
  private isClosed = false;
  private readonly errors = new Map<string, ValgrindRunRow>();
  private leaks: ValgrindRunRow[] = [];
  private lastLossRecord = 0;

  constructor(readonly pid: number) {}

  /** Valgrind also closes the document when it gives up, but then the program has not finished. */
  get isWhole(): boolean {
    return this.hasFinished && this.isClosed;
  }

  findings(): ValgrindRunRow[] {
    return [...mergeRepeats([...this.errors.values()]), ...this.leaks];
  }

  private take(record: Element): void {
    switch (record.name) {
      case "protocolversion":
        this.protocol = Number(record.text);
        break;
      case "args":
        this.program = textOf(childOf(record, "argv"), "exe");
        break;
      case "status":
        this.hasStarted = true;
        this.hasFinished ||= textOf(record, "state") === "FINISHED";
        break;
      case "error":
        this.takeError(record);
        break;
      case "fatal_signal":
        this.takeSignal(record);
        break;
      case "errorcounts":
        for (const pair of record.children) this.takeCount(pair);
        break;
      case ROOT:
        this.isClosed = true;
    }
  }

  private takeError(record: Element): void {
    const finding = { kind: textOf(record, "kind") ?? "Unknown", pid: this.pid, count: 1, ...explain(record) };
    if (isLeak(finding)) this.takeLeak(finding, childOf(record, "xwhat"));
    else this.errors.set(textOf(record, "unique") ?? `${this.errors.size}`, finding);
  }

  private takeLeak(finding: ValgrindRunRow, sizes: Element | undefined): void {
    const numbering = / in loss record ([\d,]+) of [\d,]+/.exec(finding.what);
    const lossRecord = Number(numbering?.[1]?.replaceAll(",", ""));
    // A program may ask for leak checks as it goes. Each numbers its records afresh, and replaces the last.
    if (lossRecord <= this.lastLossRecord) this.leaks = [];
    this.lastLossRecord = lossRecord;
    this.leaks.push({
      ...finding,
      what: finding.what.replace(numbering?.[0] ?? "", ""),
      count: integerOf(sizes, "leakedblocks") ?? 1,
      leaked_bytes: integerOf(sizes, "leakedbytes"),
      stacks: finding.stacks.map((stack, at) => (at === 0 ? { ...stack, label: "Allocated at" } : stack)),
    });
  }

  private takeSignal(record: Element): void {
    const [name, event, address] = ["signame", "event", "siaddr"].map((field) => textOf(record, field));
    const what = `Ended by ${name}${event ? `: ${event}` : ""}${address ? ` at ${address}` : ""}`;
    this.errors.set("signal", { kind: "FatalSignal", pid: this.pid, count: 1, ...explain(record, what) });
  }

  private takeCount(pair: Element): void {
    const unique = textOf(pair, "unique") ?? "";
    const error = this.errors.get(unique);
    if (error) this.errors.set(unique, { ...error, count: integerOf(pair, "count") ?? error.count });
  }
}
