// Reads one YAML file, and ties every problem in it to a line.
import { readFileSync } from "node:fs";
import { parse, resolve } from "node:path";
import { CST, type Document, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { messageOf } from "../support/errors";
import { decodeText, oddSpace } from "../support/text-file";

type KeyPath = readonly PropertyKey[];

/** A position in a spec, at which problems can be reported. */
export interface Site {
  at(...keys: KeyPath): Site;
  report(reason: string): void;
  /** Reports Lua or SQL that YAML has changed in the reading, and gives the line on which it begins. */
  checkCode(): number;
}

export interface Source<Spec> {
  readonly file: string;
  readonly text: string;
  readonly spec: Spec;
  readonly site: Site;
}

/** The offset of the deepest key or item on the path that exists. */
function offsetOf(document: Document, path: KeyPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
    const marker = isSeq(node) ? node.items[Number(key)] : pair?.key;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = pair ? pair.value : marker;
  }
  return offset;
}

function reportIssue(site: Site, issue: z.core.$ZodIssue): void {
  const here = site.at(...issue.path);
  if (issue.code === "unrecognized_keys") {
    for (const key of issue.keys) {
      const hint = /[ .]/.test(key) ? "; inside { }, quote text that holds a comma" : "; docs/specs.md lists the keys";
      here.at(key).report(`unknown key${hint}`);
    }
  } else if (issue.code === "invalid_key") {
    here.report(issue.issues[0]?.message ?? issue.message);
  } else if (issue.code === "invalid_union" && issue.errors.length > 0) {
    // The alternative that was meant is the one with the right outer shape.
    const meant = issue.errors.find((inner) => inner.some(({ code, path }) => code !== "invalid_type" || path.length));
    for (const inner of meant ?? issue.errors.at(-1) ?? []) reportIssue(here, inner);
  } else {
    here.report(issue.input === undefined && issue.code !== "custom" ? "is required" : issue.message);
  }
}

const ENTRY_MARKS: readonly unknown[] = [
  "map-value-ind",
  "explicit-key-ind",
  "seq-item-ind",
  "flow-seq-start",
  "flow-map-start",
  "comma",
];

/** Counted before parsing, which takes quadratic time in a map's keys and in the depth of brackets. */
function countEntries(text: string): number {
  let count = 0;
  for (const token of new Lexer().lex(text)) if (ENTRY_MARKS.includes(CST.tokenType(token))) count++;
  return count;
}

/** Returns the checked spec, or nothing after adding `file:line: reason` lines to `problems`. */
export function readSource<Format extends z.ZodType>(
  root: string,
  file: string,
  format: Format,
  problems: string[],
  mostEntries = Infinity,
): Source<z.output<Format>> | undefined {
  let text: string | undefined;
  try {
    const decoded = decodeText(readFileSync(resolve(root, file)));
    if (typeof decoded === "string") text = decoded;
    else problems.push(`${file}:${decoded.line}: ${decoded.what}; save it as UTF-8`);
  } catch (error) {
    problems.push(`${file}:1: cannot be read: ${messageOf(error)}`);
  }
  if (text === undefined) return undefined;
  if (text.length > mostEntries && countEntries(text) > mostEntries) {
    problems.push(`${file}:1: has more keys and items than the spec_entries limit of ${mostEntries}`);
    return undefined;
  }

  const lines = new LineCounter();
  const document = parseDocument(text, { schema: "failsafe", lineCounter: lines, prettyErrors: false });
  const reportAt = (offset: number, reason: string): void => {
    const line = Math.max(1, lines.linePos(offset).line);
    const space = oddSpace(text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]));
    problems.push(`${file}:${line}: ${reason}${space ? ` (the line has ${space}; type a plain one)` : ""}`);
  };
  const problemsBefore = problems.length;
  // Later syntax errors mostly follow from the first.
  const [syntaxError] = [...document.errors, ...document.warnings];
  if (syntaxError) {
    const [offset] = syntaxError.pos;
    // A special space in an indent upsets only a later line.
    const indent = [...text.slice(0, offset).matchAll(/^[^\S\n]+/gm)].find(([spaces]) => oddSpace(spaces));
    reportAt(indent?.index ?? offset, syntaxError.message);
  }
  visit(document, { Alias: (_, alias) => reportAt(alias.range?.[0] ?? 0, "specs take no aliases; use specs/types/") });
  if (problems.length > problemsBefore) return undefined;

  const siteAt = (path: KeyPath): Site => ({
    at: (...keys) => siteAt([...path, ...keys]),
    report: (reason) => reportAt(offsetOf(document, path), path.length ? `${path.join(".")}: ${reason}` : reason),
    checkCode() {
      const node = document.getIn(path, true);
      if (!isScalar(node)) return 1;
      const [first = 1, last = 1] = (node.range ?? []).map((offset) => lines.linePos(offset).line);
      const joinsComment = node.type !== "BLOCK_LITERAL" && last > first && String(node.value).includes("--");
      const losesLength = node.type === "PLAIN" && /^\S/.test(node.comment ?? "");
      const cause = joinsComment
        ? "joins these lines, so a -- would hide the rest"
        : "takes # for the start of a comment";
      if (joinsComment || losesLength) this.report(`YAML ${cause}; write | after the key, and the code on lines below`);
      return first + (node.type?.startsWith("BLOCK") ? 1 : 0);
    },
  });
  const site = siteAt([]);
  const parsed = format.safeParse(document.toJS() ?? {}, { reportInput: true });
  if (parsed.success) return { file, text, spec: parsed.data, site };
  for (const issue of parsed.error.issues) reportIssue(site, issue);
  return undefined;
}

export function checkFileName({ file, spec, site }: Source<{ readonly name: string }>): void {
  if (parse(file).name !== spec.name) site.at("name").report("must match the file's name");
}
