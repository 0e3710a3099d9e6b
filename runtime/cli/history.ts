// The shell's history file. A secret cannot be told from other text, so it keeps only lines that carry no free text.
import { appendFileSync, chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { attempt, messageOf } from "../support/errors";
import { ensureFolder, homeFolder } from "../support/home";
import { secretsInLine } from "../support/secrets/arguments";
import { writeWholeSync } from "../support/whole-file";
import type { ToolCommand } from "./command-line";
import { inert, tell } from "./terminal";

export const HISTORY_LINES = 1000;
const FILE = "shell-history";
const PRIVATE = 0o600;

const PLAIN_TYPES = ["pid", "path", "integer", "number", "bool", "enum", "address", "u64", "offset"];
/** Arguments that name something, where others may hold what a target knows or is told. */
const NAMING = /^(\w+_id|cursor|uri|command|plugins?|module|section|type|perms|signal|since|until|name|offsets)$/;

/** Whether a call with these arguments may be written down. */
export const isPlainCall = ({ flags }: ToolCommand, input: object): boolean =>
  flags.every(({ argument, type }) => !(argument in input) || PLAIN_TYPES.includes(type) || NAMING.test(argument));

export class History {
  private hasFailed = false;

  /** The newest first. */
  load(): string[] {
    const path = join(homeFolder(), FILE);
    const lines = (attempt(() => readFileSync(path, "utf8")) ?? "").split("\n").filter(Boolean);
    const kept = lines.slice(-HISTORY_LINES);
    if (lines.length > 2 * HISTORY_LINES)
      attempt(() => writeWholeSync(path, (draft) => writeFileSync(draft, `${kept.join("\n")}\n`, { mode: PRIVATE })));
    return kept.map(inert).reverse();
  }

  /** Appends, so that several shells can share the file. */
  add(line: string): void {
    if (line.startsWith(" ") || secretsInLine(line, false).length > 0) return;
    try {
      const path = join(ensureFolder(), FILE);
      attempt(() => chmodSync(path, PRIVATE));
      appendFileSync(path, `${line}\n`, { mode: PRIVATE });
    } catch (error) {
      if (!this.hasFailed) void tell(`The history is not being saved (${messageOf(error)}).`);
      this.hasFailed = true;
    }
  }
}
