// What a built-in command is given, and how it reports.
import type { FlagValues } from "../server/policy";
import { asToolError } from "../support/errors";
import { namingLimits } from "../support/process-limits";
import { writeOut } from "../support/self";
import { inert, Screen } from "./terminal";

/** A command that is not a tool. */
export interface OwnCommand {
  readonly name: string;
  readonly doc: string;
  readonly operand?: string;
}

/** Prints an error and returns the exit status: 2 for bad arguments, 1 for any other failure. */
export async function reportFailure(thrown: unknown): Promise<number> {
  const { code, message } = namingLimits(asToolError(thrown));
  const screen = Screen.of(process.stderr);
  const lines = message.split("\n").flatMap((line) => screen.wrap(inert(line), "  "));
  await writeOut(`${screen.paint("red", code)}${lines.join("\n").slice(code.length)}\n`, process.stderr).catch(
    () => {},
  );
  return code === "invalid_argument" ? 2 : 1;
}

/** What the command line gives to a command that is not a tool. */
export interface CommandOptions {
  readonly json: boolean;
  readonly force: boolean;
  readonly operands: readonly string[];
  readonly values: FlagValues;
}

export interface CommandReport {
  readonly text: string;
  readonly ok: boolean;
}

export interface Outcome<Status extends string = string> {
  readonly name: string;
  readonly status: Status;
  readonly detail: string;
  readonly remedy?: string;
}

export function failedOutcome(name: string, thrown: unknown): Outcome<"failed"> {
  const { what, next } = asToolError(thrown);
  return { name, status: "failed", detail: what, remedy: next };
}

/** One line for each outcome, with its remedy beneath. */
export function renderOutcomes(outcomes: readonly Outcome[]): string {
  const widest = (key: "name" | "status"): number => Math.max(...outcomes.map((outcome) => outcome[key].length));
  const line = (status: string, name: string, text: string): string =>
    `${status.padEnd(widest("status"))}  ${name.padEnd(widest("name"))}  ${inert(text)}`;
  return outcomes
    .flatMap(({ status, name, detail, remedy }) => [
      line(status, name, detail),
      ...(remedy ? [line("", "", remedy)] : []),
    ])
    .join("\n");
}
