// Starts a program on Windows.
import { basename } from "node:path/win32";
import { limits } from "../../../../generated/limits";
import { type ProcessHandle, STATUS } from "../../../../native/windows/process-handle";
import { flushInstructions, PAGE, protectPages } from "../../../../native/windows/process-memory";
import { spawn, terminate } from "../../../../native/windows/spawn";
import { quoted, ToolError } from "../../../support/errors";
import type { Program, ReplyOf, RequestOf } from "../../protocol/protocol";
import { RECHECK_MS, type Task, until } from "../../protocol/tasks";
import { Child, type HelperState } from "./child";

// Windows passes one line, which each program splits for itself. This is the inverse of Microsoft's C runtime.
function quote(argument: string): string {
  if (/^[^\s"]+$/.test(argument)) return argument;
  // Backslashes are special only before a quote, which the closing one is too.
  const escaped = argument.replace(/\\+|"/g, (run, at: number) => {
    if (run === '"') return '\\"';
    return (argument[at + run.length] ?? '"') === '"' ? run + run : run;
  });
  return `"${escaped}"`;
}

function commandLineOf(path: string, [command = "", ...args]: readonly string[]): string {
  // The first word knows no escapes, and cmd would take a forward slash in it for a switch.
  const name = command.replaceAll("/", "\\");
  const first = /\s/.test(name) ? `"${name}"` : name;
  const [option = "", script, ...rest] = args;
  // cmd knows no escapes either. With /s it drops the outer quotes, and runs what is between them as it stands.
  const isScript = /^cmd\.exe$/i.test(basename(path)) && /^\/[ck]$/i.test(option) && script && rest.length === 0;
  return isScript ? `${first} /s ${option} "${script}"` : [first, ...args.map(quote)].join(" ");
}

// Lets a new, suspended program run until the loader has done its work. Both tasks return whether that was in time.

const PEB_IMAGE_BASE = 0x10n;
const PE32_PLUS = 0x20b;
const [IMPORTS, CLR_HEADER] = [1, 14];
const DESCRIPTOR_BYTES = 20;
const JUMP_TO_SELF = Uint8Array.of(0xeb, 0xfe);

/** Zeroes where nothing can be read. */
function peek(process: ProcessHandle, address: bigint, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  return process.read(address, bytes) === STATUS.success ? bytes : bytes.fill(0);
}

function imageOf(process: ProcessHandle): { base: bigint; entry: number; imports: number; isManaged: boolean } {
  const base = peek(process, process.basics().peb + PEB_IMAGE_BASE, 8).readBigUInt64LE();
  const header = peek(process, base + BigInt(peek(process, base + 0x3cn, 4).readUInt32LE() + 24), 240);
  const directories = header.readUInt16LE() === PE32_PLUS ? 112 : 96;
  const directory = (index: number): number =>
    index < header.readUInt32LE(directories - 4) ? header.readUInt32LE(directories + 8 * index) : 0;
  return { base, entry: header.readUInt32LE(16), imports: directory(IMPORTS), isManaged: directory(CLR_HEADER) !== 0 };
}

/** For each library that the program imports from, a slot that the loader overwrites once it has mapped it. */
function importSlots(process: ProcessHandle): bigint[] {
  const { base, imports, isManaged } = imageOf(process);
  const slots: bigint[] = [];
  for (let at = imports; imports !== 0 && !isManaged; at += DESCRIPTOR_BYTES) {
    const descriptor = peek(process, base + BigInt(at), DESCRIPTOR_BYTES);
    const [isBound, name, thunks] = [4, 12, 16].map((offset) => descriptor.readUInt32LE(offset));
    if (!name || !thunks) break;
    // A slot that was filled in advance may be right as it is.
    if (!isBound) slots.push(base + BigInt(thunks));
  }
  return slots;
}

function* runUntilLoaded(child: Child): Task<boolean> {
  const valueAt = (slot: bigint): bigint => peek(child.process, slot, 8).readBigUInt64LE();
  const slots = importSlots(child.process)
    .map((slot) => ({ slot, unfilled: valueAt(slot) }))
    .filter(({ unfilled }) => BigInt.asUintN(32, unfilled) !== 0n);
  child.firstThread.resume();
  const isLoaded = (): boolean => slots.every(({ slot, unfilled }) => ![0n, unfilled].includes(valueAt(slot)));
  return yield* until(() => child.ended !== undefined || isLoaded(), limits.start_wait, RECHECK_MS);
}

function writeCode({ process, pid }: Child, address: bigint, bytes: Uint8Array): void {
  const end = address + BigInt(bytes.length);
  const { status, previous } = protectPages(process, address, end, PAGE.executeReadWrite);
  const isWritten = status === STATUS.success && process.write(address, bytes) === STATUS.success;
  if (status === STATUS.success) protectPages(process, address, end, previous);
  flushInstructions(process, address, bytes.length);
  if (isWritten) return;
  const what = `The entry point of process ${pid} cannot be changed, so it was ended`;
  throw new ToolError("denied", what, "Run it without stop_at_entry");
}

/** The entry point becomes a loop until the thread is found there. A debugger would change how the heap behaves. */
function* runToEntry(child: Child): Task<boolean> {
  const { process, firstThread } = child;
  const { base, entry, isManaged } = imageOf(process);
  if (isManaged || entry === 0 || process.basics().is32Bit) {
    const what = "On Windows, only a native 64-bit program can be stopped at its entry point";
    throw new ToolError("unsupported", what, "Run it without stop_at_entry");
  }
  const address = base + BigInt(entry);
  const original = peek(process, address, JUMP_TO_SELF.length);
  writeCode(child, address, JUMP_TO_SELF);
  firstThread.resume();
  function catchAtEntry(): boolean {
    if (firstThread.suspend() === undefined) return false;
    child.isHeldAtEntry = firstThread.place()?.pc === address;
    if (child.isHeldAtEntry) writeCode(child, address, original);
    else firstThread.resume();
    return child.isHeldAtEntry;
  }
  return yield* until(() => child.ended !== undefined || catchAtEntry(), limits.start_wait, RECHECK_MS);
}

const COMMAND_LINE_CHARACTERS = 32766;

export function* launch(request: RequestOf<"launch">, state: HelperState): Task<ReplyOf<"launch">> {
  const { program, stopAtEntry, followsForks } = request;
  if (program.tty) throw new ToolError("unsupported", "tty works only on Linux", "Leave it out");
  if (followsForks) throw new ToolError("unsupported", "follow_forks works only on Linux", "Leave it out");
  state.children.refuseIfFull();
  const commandLine = commandLineOf(program.path, program.argv);
  if (commandLine.length > COMMAND_LINE_CHARACTERS) {
    const what = `The command line has ${commandLine.length} characters, and Windows allows ${COMMAND_LINE_CHARACTERS}`;
    throw new ToolError("invalid_argument", what, "Shorten args");
  }
  const spawned = spawn({ ...program, commandLine });
  if (typeof spawned === "number") throw explainFailure(program, spawned);
  const child = new Child(program.argv, spawned);
  state.children.add(child);
  let isAnswered = false;
  try {
    if (!(yield* stopAtEntry ? runToEntry(child) : runUntilLoaded(child))) {
      const what = `The program did not finish loading within start_wait (${limits.start_wait} ms), and was ended`;
      throw new ToolError("timeout", what, stopAtEntry ? "Run it without stop_at_entry" : "Try again");
    }
    isAnswered = true;
    return { pid: child.pid, ...child.status() };
  } finally {
    // It failed or was cancelled, so nobody knows its pid.
    if (!isAnswered) {
      terminate(child.process, 1);
      state.children.forget(child);
    }
  }
}

function explainFailure({ path, cwd }: Program, error: number): ToolError {
  const what = (name: string): string => `${quoted(path)} cannot be run (${name})`;
  switch (error) {
    case 2:
    case 3:
      return new ToolError("not_found", what("ERROR_FILE_NOT_FOUND"), "Check that it exists");
    case 5:
      return new ToolError("denied", what("ERROR_ACCESS_DENIED"), "Check that you may execute it");
    case 11:
    case 191:
    case 192:
    case 193:
    case 216:
      return new ToolError("unsupported", what("ERROR_BAD_EXE_FORMAT"), "It must be a program for this machine");
    case 267: {
      const next = "Give an existing folder as cwd, with a path of under 260 characters";
      return new ToolError("not_found", `The folder ${quoted(cwd)} cannot be entered (ERROR_DIRECTORY)`, next);
    }
    case 740:
      return new ToolError("denied", what("ERROR_ELEVATION_REQUIRED"), "Run pagewalk as an administrator");
    default:
      return new ToolError("unavailable", what(`Windows error ${error}`), "Check the file, and try again");
  }
}
