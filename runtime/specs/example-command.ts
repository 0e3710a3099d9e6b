// An example of a spec, as a person would type it.
import { shellQuote } from "../support/shell-words";
import { commandOf } from "./entries";
import type { ToolModel } from "./model";
import { operandPlan } from "./operand-plan";

type Call = Readonly<Record<string, unknown>>;

const PLACEHOLDER = /^\$[a-z\d_]+$/;

const isScalar = (value: unknown): boolean => typeof value !== "object";
const textOf = (value: unknown): string => (isScalar(value) ? String(value) : JSON.stringify(value));
const wordOf = (value: unknown): string =>
  PLACEHOLDER.test(textOf(value)) ? textOf(value) : shellQuote([textOf(value)]);
/** A word that starts with a dash would be read as a flag, or as standard input. */
const canBeOperand = (value: unknown): boolean =>
  value !== undefined && isScalar(value) && !textOf(value).startsWith("-");

/** The arguments that need no flag, in their order. They end at the first that the call cannot give so. */
function operandsOf(tool: ToolModel, call: Call): string[] {
  // The first operand of `lua` is a file.
  if (tool.name === "lua") return [];
  const { keys, slots, verb, rest } = operandPlan(commandOf(tool), tool);
  // A pid inside an image keeps its flag.
  const target = keys.find((key) => key !== "pid" && key in call) ?? keys.find((key) => key in call);
  // Any other word might be taken for the target.
  if (keys.length > 0 && !target) return [];
  const operands = target ? [target] : [];
  for (const { argument } of slots) {
    if (!canBeOperand(call[argument])) return operands;
    if (argument === verb?.argument) operands.unshift(argument);
    else operands.push(argument);
  }
  return rest && [call[rest.argument]].flat().every(canBeOperand) ? [...operands, rest.argument] : operands;
}

function flagWords(name: string, value: unknown): string[] {
  const flag = `--${name.replaceAll("_", "-")}`;
  return value === true ? [flag] : [flag, wordOf(value)];
}

/** A tool that needs a lasting session is shown at the prompt of `pagewalk shell`. */
export function exampleCommand(tool: ToolModel, { background: _, ...call }: Call): string {
  const operands = operandsOf(tool, call);
  const words = [
    tool.name,
    ...operands.flatMap((name) => [call[name]].flat().map(wordOf)),
    ...Object.entries(call).flatMap(([name, value]) => (operands.includes(name) ? [] : flagWords(name, value))),
  ];
  // The example's process is the server's own child; one that a command names is not.
  const changesProcess = "pid" in call && "allow_write" in tool.input && tool.baseEffect !== "read";
  if (changesProcess && !("allow_write" in call)) words.push("--allow-write");
  const toolsets = tool.toolset === "instrument" ? " --toolsets all" : "";
  if (tool.needsSession) return `$ pagewalk shell${toolsets}\npagewalk> ${words.join(" ")}`;
  return `$ pagewalk ${words.join(" ")}${toolsets}`;
}
