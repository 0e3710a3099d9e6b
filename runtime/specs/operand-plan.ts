// Which of a tool's arguments need no flag on the command line.
import { TARGET_KINDS, type TargetKind, type Tool } from "../contract";
import type { ToolCommand, ToolFlag } from "./entries";

const TARGET_LABELS: Readonly<Record<string, string>> = { pid: "PID", core_path: "CORE", image_path: "IMAGE" };

type Signature = Pick<Tool, "targets" | "choices">;

interface OperandPlan {
  /** The arguments that can name its target. */
  readonly keys: readonly string[];
  readonly slots: readonly ToolFlag[];
  /** The first slot, if it says what to do, as in `scripts run 4242`. It may stand before the target. */
  readonly verb?: ToolFlag;
  /** Takes the words that are left, such as a program's arguments. */
  readonly rest?: ToolFlag;
}

export function operandPlan({ flags }: ToolCommand, { targets, choices }: Signature): OperandPlan {
  const kinds = targets.map((kind: TargetKind) => TARGET_KINDS[kind]);
  const keys = [...new Set(kinds.flatMap(({ key }) => key ?? []))];
  const own = flags.filter(({ argument }) => !kinds.some((kind) => argument in kind.arguments));
  const required = own.filter((flag) => flag.required && !["list", "map", "record", "bool"].includes(flag.type));
  const last = required.at(-1);
  if (last) {
    const next = own[own.indexOf(last) + 1];
    const takesRest = next?.argument === "args" && next.type === "list" && last.type !== "pid";
    const verb = required[0]?.type === "enum" && keys.length > 0 ? required[0] : undefined;
    return { keys, slots: required, verb, rest: takesRest ? next : undefined };
  }
  // One of several alternatives would be a guess: "cafe" is both text and hex.
  const isPlain = ({ type, argument }: ToolFlag): boolean =>
    type === "text" && argument !== "filter" && !choices.some(({ among }) => among.flat().includes(argument));
  return { keys, slots: own.slice(0, 1).filter(isPlain) };
}

/** Such as `PID|CORE ADDRESS`. */
export function operandUsage(command: ToolCommand, tool: Signature): string {
  if (command.name === "lua") return "FILE [PID|CORE|IMAGE]";
  const { keys, slots, verb, rest } = operandPlan(command, tool);
  const target = keys.map((key) => TARGET_LABELS[key] ?? key.toUpperCase()).join("|");
  return [
    verb?.argument.toUpperCase(),
    target && (tool.targets.includes("none") ? `[${target}]` : target),
    rest && "[--]",
    ...slots
      .slice(verb ? 1 : 0)
      .map(({ argument, required }) => (required ? argument.toUpperCase() : `[${argument.toUpperCase()}]`)),
    rest && "[ARGS…]",
  ]
    .filter(Boolean)
    .join(" ");
}
