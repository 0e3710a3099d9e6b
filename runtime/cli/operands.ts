// Gives each word that follows no flag to an argument: any verb, the target, then what else the spec requires.
import { resolve } from "node:path";
import type { Tool } from "../contract";
import { operandPlan } from "../specs/operand-plan";
import { invalidArgument, quoted, systemCode } from "../support/errors";
import type { FileKind } from "../targets/file-kind";
import { type CommandLine, exists, fileFlagOf, type ToolCommand, type ToolFlag, usageError } from "./command-line";
import { tell } from "./terminal";

interface Operand {
  readonly text: string;
  /** It came after `--`. */
  readonly isLiteral: boolean;
}

const isNumber = (text: string): boolean => /^\d+$/.test(text);

/** A URL is left for the pipeline to refuse. */
export const absolutePath = (text: string): string => (text.includes("://") && !exists(text) ? text : resolve(text));

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

function namesProcess({ text, isLiteral }: Operand, keys: readonly string[]): boolean {
  if (!keys.includes("pid")) return false;
  if (keys.length === 1) return true;
  if (!isNumber(text)) return false;
  if (!exists(text)) return true;
  if (isLiteral || !isRunning(Number(text))) return false;
  throw invalidArgument(`${text} is both a file here and a process`, `Write ./${text} for the file, or --pid ${text}`);
}

type Permits = (path: string) => boolean;

const kindOf = async ({ text }: Operand, permits: Permits): Promise<FileKind> =>
  (await import("../targets/file-kind")).fileKind(resolve(text), permits);

async function fileKey(file: Operand, keys: readonly string[], permits: Permits): Promise<string> {
  if (!keys.includes("image_path")) return "core_path";
  if (!keys.includes("core_path")) return "image_path";
  const kind = await kindOf(file, permits);
  if (kind === "raw")
    await tell(`${quoted(file.text)} has no known format, so it is read as a raw image of a machine.`);
  return kind === "image" || kind === "raw" ? "image_path" : "core_path";
}

/** Takes the target's words from `operands`. `spare` of them are not needed for other arguments. */
async function takeTarget(
  operands: Operand[],
  spare: number,
  command: ToolCommand,
  keys: readonly string[],
  permits: Permits,
): Promise<Record<string, string>> {
  const [first, second] = operands;
  if (!first) return {};
  operands.shift();
  if (namesProcess(first, keys)) return { pid: first.text };
  const key = await fileKey(first, keys, permits);
  const target = { [key]: absolutePath(first.text) };
  if (!second || spare < 2) return target;
  if (key === "image_path") {
    if (!isNumber(second.text) || !command.flags.some(({ argument }) => argument === "pid")) return target;
    operands.shift();
    return { ...target, pid: second.text };
  }
  const kinds = [await kindOf(first, permits), await kindOf(second, permits)];
  // gdb takes the program first.
  const [core, program, programKind] = kinds[1] === "core" ? [second, first, kinds[0]] : [first, second, kinds[1]];
  if (programKind === "core" || programKind === "image")
    throw usageError(`${quoted(first.text)} and ${quoted(second.text)} are both dumps, and a call takes one`, command);
  operands.shift();
  return { core_path: absolutePath(core.text), exe_path: absolutePath(program.text) };
}

/** `lua FILE` names a file where other tools take text, and may have it before or after the target. */
function takeScriptFile(operands: Operand[], canReadInput: boolean): string | undefined {
  const named = operands.findLastIndex(({ text }) => text === "-" || text.endsWith(".lua"));
  return operands.splice(Math.max(named, 0), 1)[0]?.text ?? (canReadInput && !process.stdin.isTTY ? "-" : undefined);
}

export interface Operands {
  /** By argument. */
  readonly input: Record<string, unknown>;
  /** The files that hold further arguments; `-` is standard input. */
  readonly files: Map<ToolFlag, string>;
}

export async function assignOperands(
  command: ToolCommand,
  tool: Tool,
  line: CommandLine,
  { permits, canReadInput }: { permits: Permits; canReadInput: boolean },
): Promise<Operands> {
  const { keys, slots, verb, rest } = operandPlan(command, tool);
  const operands = line.words.map((text, at) => ({ text, isLiteral: at >= line.literalFrom })).slice(1);
  const isGiven = (flag: ToolFlag): boolean =>
    line.values.has(flag.flag) || line.values.has(fileFlagOf(flag, command) ?? "");
  const open = slots.filter((flag) => !isGiven(flag));
  const files = new Map<ToolFlag, string>();
  const script = tool.name === "lua" ? open.shift() : undefined;
  const scriptFile = script && takeScriptFile(operands, canReadInput);
  if (script && scriptFile !== undefined) files.set(script, scriptFile);

  const input: Record<string, unknown> = {};
  // After `--`, a file may have a verb's name.
  const isVerb = ({ text, isLiteral }: Operand): boolean =>
    verb?.label.split(", ").includes(text) === true && !(isLiteral && exists(text));
  if (verb && open[0] === verb && operands[0] && isVerb(operands[0])) {
    open.shift();
    input[verb.argument] = operands.shift()?.text;
  }

  const given = command.flags.filter((flag) => keys.includes(flag.argument) && isGiven(flag));
  const spare = operands.length - open.length;
  const first = operands[0]?.text ?? "";
  const isSurplus = spare > 0 || (operands.length > open.filter(({ required }) => required).length && exists(first));
  // --pid may name a process inside an image that is an operand.
  const mayBeImage = keys.includes("image_path") && given.every(({ argument }) => argument === "pid") && spare > 0;
  const hasTarget = given.length > 0 ? mayBeImage : keys.length > 0 && (isSurplus || !tool.targets.includes("none"));
  if (hasTarget) Object.assign(input, await takeTarget(operands, spare, command, keys, permits));

  for (const flag of open) {
    const operand = operands.shift();
    if (!operand) break;
    if (operand.text === "-" && !operand.isLiteral && fileFlagOf(flag, command)) files.set(flag, "-");
    else input[flag.argument] = flag.type === "path" ? absolutePath(operand.text) : operand.text;
  }
  if (rest && operands.length > 0) input[rest.argument] = operands.splice(0).map(({ text }) => text);
  if (operands[0]) {
    const flags = command.flags.map(({ flag }) => flag).join(", ") || "no arguments";
    throw usageError(`${quoted(operands[0].text)} follows no flag; ${command.name} takes ${flags}`, command);
  }
  return { input, files };
}
