// Runs the argv of a `command` spec, with no shell.

import { addAbortListener } from "node:events";
import { limits } from "../../generated/limits";
import { type ProcessGroup, startGroup } from "../../native/process-group";
import { type Call, type CommandBackend, toHex } from "../contract";
import type { Arguments } from "../server/policy";
import { messageOf, quoted, ToolError } from "../support/errors";
import { parsedOutput } from "./command-output";

const SHOWN_ERROR_CHARACTERS = 1000;

function expand({ argv }: CommandBackend, input: Arguments): string[] {
  const words = argv.filter(({ when }) => when === undefined || (input[when] ?? false) !== false);
  return words.flatMap(({ text: before, input: name, after = "" }, index) => {
    if (name === undefined) return [before];
    const takesOptions = before === "" && !words.slice(0, index).some(({ text, input }) => text === "--" && !input);
    return [input[name] ?? []].flat().map((value) => {
      const text = typeof value === "bigint" ? toHex(value) : String(value);
      if (text.includes("\0")) throw new ToolError("invalid_argument", `${name} holds a NUL`, "Remove it");
      if (takesOptions && text.startsWith("-")) {
        const what = `${name} starts with "-", which ${argv[0]?.text} would take for an option`;
        throw new ToolError("invalid_argument", what, "Give a value that does not");
      }
      return before + text + after;
    });
  });
}

interface Printed {
  readonly text: string;
  /** Says so, if the text is not all that there was. */
  readonly cut?: string;
}

async function readBounded(stream: ReadableStream<Uint8Array>, name: string): Promise<Printed> {
  const most = limits.command_output_bytes;
  const kept: Uint8Array[] = [];
  let total = 0;
  for await (const chunk of stream) {
    if (total < most) kept.push(chunk.subarray(0, most - total));
    total += chunk.length;
  }
  const cut =
    total > most ? `${name} had ${total} bytes, and is cut at the command_output_bytes limit of ${most}.` : undefined;
  return { text: new TextDecoder().decode(Buffer.concat(kept)), cut };
}

const lastWords = ({ text }: Printed): string => text.trim().slice(-SHOWN_ERROR_CHARACTERS).toWellFormed();

function start(argv: string[], cwd: string | undefined): ProcessGroup {
  try {
    return startGroup(argv, { cwd });
  } catch (error) {
    const what = `${quoted(argv[0] ?? "")} could not be started (${messageOf(error)})`;
    throw new ToolError("unavailable", what, "Install it, or put it on the server's PATH");
  }
}

export async function runCommand(backend: CommandBackend, input: Arguments, call: Call): Promise<object> {
  const argv = expand(backend, input);
  const [program = ""] = argv;
  using group = start(argv, backend.folder);
  const { child, end } = group;
  using _ = addAbortListener(call.signal, end);
  const [stdout, stderr, exitCode] = await Promise.all([
    readBounded(child.stdout, "stdout"),
    readBounded(child.stderr, "stderr"),
    child.exited,
  ]);
  call.signal.throwIfAborted();
  if (!backend.exitCodes.includes(exitCode)) {
    const how = child.signalCode ? `was ended by ${child.signalCode}` : `exited with status ${exitCode}`;
    // What the spec would hide in stdout must not leave in an error.
    const said = lastWords(stderr) || (backend.parse ? "" : lastWords(stdout));
    const next = "Check the arguments; if that status is no failure, list it under backend.exit_codes in the spec";
    throw new ToolError("command_failed", `${program} ${how}${said && `: ${said}`}`, next);
  }
  if (stdout.cut && backend.parse === "json") throw new ToolError("limit_exceeded", stdout.cut, "Ask for less");
  if (stdout.cut) call.markPartial(stdout.cut);
  if (!backend.parse) {
    if (stderr.cut) call.markPartial(stderr.cut);
    return { stdout: stdout.text, stderr: stderr.text, exit_code: exitCode };
  }
  if (lastWords(stderr)) call.warn(`${program} said: ${lastWords(stderr)}`);
  const whole = stdout.cut ? stdout.text.slice(0, stdout.text.lastIndexOf("\n") + 1) : stdout.text;
  return parsedOutput(backend, program, whole, call);
}
