// The operator's start-up flags, and what they and a call's own flags permit.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { toolsets } from "../../generated/toolsets";
import { type Effect, type FieldPath, type Gate, type GateState, parseInteger } from "../contract";
import { didYouMean, quoted, systemCode, ToolError } from "../support/errors";
import { checkPath, paths, realPathWithin } from "../support/paths";

export const DENIABLE = ["sensitive", "network", "write", "exec"] as const;
const DEFAULT_MAX_REPLY = 40_000;
// Less leaves no room to say where the rest of an answer is; more is refused by the SDK's client.
export const MAX_REPLY_RANGE = [500, 1_000_000] as const;

export interface Settings {
  readonly toolsets: readonly string[];
  readonly deny: readonly string[];
  readonly readOnly: boolean;
  readonly onlyChildren: boolean;
  /** Real paths. Empty means anywhere. */
  readonly roots: readonly string[];
  readonly maxReply: number;
  /** Absolute. */
  readonly caseFolder?: string;
  /** Real paths. */
  readonly specFolders: readonly string[];
}

export interface Flag {
  readonly flag: string;
  /** Names the value in help. A flag without one is a switch. */
  readonly label?: string;
  readonly doc: string;
}

const toolsetsThatAre = (...states: string[]): string[] =>
  Object.entries(toolsets).flatMap(([name, { enabled }]) => (states.includes(enabled) ? [name] : []));

export const START_UP_FLAGS: readonly Flag[] = [
  {
    flag: "--toolsets",
    label: "A,B",
    doc: `Of ${toolsetsThatAre("default", "optional").join(", ")}; or all. Default: ${toolsetsThatAre("default")}.`,
  },
  { flag: "--deny", label: "GATE,…", doc: `Refuse ${DENIABLE.join(", ")}, whatever a call says.` },
  { flag: "--read-only", doc: "Refuse every action whose effect is not read." },
  { flag: "--only-children", doc: "Touch only processes that this server started." },
  { flag: "--root", label: "DIR", doc: "Images and cores must lie inside. Repeatable." },
  { flag: "--case", label: "DIR", doc: "Keep each call and its rows there, and reuse them." },
  { flag: "--specs", label: "DIR", doc: "Also make tools of the YAML specs there. Repeatable." },
  { flag: "--max-reply", label: "N", doc: `Characters in one reply's text. Default: ${DEFAULT_MAX_REPLY}.` },
];

/** Each flag's values, in the order given. A switch has "true" or "false". */
export type FlagValues = ReadonlyMap<string, readonly string[]>;

function wordsOf(values: FlagValues, flag: string, known: readonly string[]): string[] | undefined {
  const words = values.get(flag)?.flatMap((value) => value.split(",").map((word) => word.trim().toLowerCase()));
  const unknown = words?.find((word) => !known.includes(word));
  if (unknown === undefined) return words;
  const what = `${flag} does not take ${quoted(unknown)}${didYouMean(unknown, known)}`;
  throw new ToolError("invalid_argument", what, `Choose from ${known.join(", ")}`);
}

export function existingFolder(flag: string, path: string): string {
  const fault = paths.fault(path);
  let cause = fault ? ` (it ${fault})` : "";
  try {
    if (!fault && statSync(path).isDirectory()) return paths.real(path);
  } catch (error) {
    cause = ` (${systemCode(error)})`;
  }
  throw new ToolError(
    "invalid_argument",
    `${flag} ${quoted(path)} is not a folder${cause}`,
    "Name a folder that exists",
  );
}

function caseFolder(path: string | undefined): string | undefined {
  const fault = path === "" ? "is empty" : path && paths.fault(path);
  if (fault) throw new ToolError("invalid_argument", `--case ${quoted(path ?? "")} ${fault}`, "Name a folder");
  return path && resolve(path);
}

function maxReply(text: string | undefined): number {
  const [min, max] = MAX_REPLY_RANGE;
  const size = text === undefined ? DEFAULT_MAX_REPLY : Number(parseInteger(text));
  if (size >= min && size <= max) return size;
  throw new ToolError("invalid_argument", `--max-reply does not take ${quoted(text ?? "")}`, `Give ${min} to ${max}`);
}

export function parseSettings(values: FlagValues): Settings {
  const all = Object.keys(toolsets);
  const chosen = wordsOf(values, "--toolsets", [...all, "all"]) ?? toolsetsThatAre("default");
  const enabled = [...toolsetsThatAre("always"), ...(chosen.includes("all") ? all : chosen)];
  return {
    toolsets: all.filter((name) => enabled.includes(name)),
    deny: [...new Set(wordsOf(values, "--deny", DENIABLE))],
    readOnly: values.get("--read-only")?.includes("true") ?? false,
    onlyChildren: values.get("--only-children")?.includes("true") ?? false,
    roots: values.get("--root")?.map((path) => existingFolder("--root", path)) ?? [],
    specFolders: values.get("--specs")?.map((path) => existingFolder("--specs", path)) ?? [],
    maxReply: maxReply(values.get("--max-reply")?.at(-1)),
    caseFolder: caseFolder(values.get("--case")?.at(-1)),
  };
}

/** A live target's relation to this server. */
export interface Ownership {
  readonly pid: number;
  readonly owner: "server" | "child" | "other";
}

export type Arguments = Readonly<Record<string, unknown>>;

const refusedBy = (flag: string, what: string): ToolError =>
  new ToolError(
    "denied",
    `${what}, and pagewalk was started with ${flag}`,
    `Only a restart without ${flag} lifts this`,
  );

export class Policy {
  constructor(
    private readonly settings: Settings,
    private readonly toolName: string,
    private readonly input: Arguments,
  ) {}

  /** The operator's part alone, which needs no target. */
  permitEffect(effect: Effect): void {
    const what = `This ${this.toolName} call has the effect ${effect}`;
    if (this.settings.readOnly && effect !== "read") throw refusedBy("--read-only", what);
    if (this.settings.deny.includes(effect)) throw refusedBy(`--deny ${effect}`, what);
  }

  authorize(effect: Effect, ownership: Ownership | undefined): void {
    this.permitEffect(effect);
    if (!ownership || ownership.owner === "child") return;
    const { pid, owner } = ownership;
    const foreign = `Process ${pid} was not started by this server`;
    if (this.settings.onlyChildren) throw refusedBy("--only-children", foreign);
    if (owner === "server" && effect !== "read") {
      throw new ToolError("denied", `Process ${pid} is part of this server, so it may only be read`, "Check the pid");
    }
    if (effect === "write" && this.input.allow_write !== true) {
      throw new ToolError(
        "denied",
        foreign,
        "To change it anyway, repeat the call with allow_write: true (--allow-write)",
      );
    }
  }

  gateState(gate: Gate): GateState {
    if (this.settings.deny.includes(gate)) return "denied";
    return this.input[`allow_${gate}`] === true ? "open" : "closed";
  }

  passGate(gate: Gate, subject = `This ${this.toolName} call`): void {
    const state = this.gateState(gate);
    if (state === "open") return;
    const what = `${subject} needs the ${gate} gate`;
    if (state === "denied") throw refusedBy(`--deny ${gate}`, what);
    throw new ToolError("denied", what, `If that is intended, repeat it with allow_${gate}: true (--allow-${gate})`);
  }

  /** Refuses each path outside --root that these steps into `value` lead to. */
  confine(value: unknown, [step, ...rest]: FieldPath): void {
    if (typeof value === "string") this.permitPath(value);
    if (typeof value !== "object" || value === null) return;
    for (const [name, member] of Object.entries(value)) if (step === "*" || step === name) this.confine(member, rest);
  }

  /** Links are followed first. A missing file gets the same refusal, which so tells nothing of what lies outside. */
  private permitPath(path: string): void {
    const { roots } = this.settings;
    checkPath(path);
    if (isWithinRoots(roots, path)) return;
    const what = `${quoted(path)} does not resolve to a file inside the folders given by --root`;
    throw new ToolError("denied", what, `Use a file under ${roots.join(" or ")}`);
  }
}

export const isWithinRoots = (roots: readonly string[], path: string): boolean =>
  roots.length === 0 || realPathWithin(roots, path) !== undefined;
