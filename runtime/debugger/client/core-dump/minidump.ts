// Has dbghelp write a minidump, in a process of its own, and checks what it wrote.

import { fstatSync } from "node:fs";
import { writeMinidumpToStdout } from "../../../../native/windows/minidump";
import { RIGHTS } from "../../../../native/windows/process-handle";
import { type Call, toHex } from "../../../contract";
import { Minidump } from "../../../formats/minidump";
import { fileSource } from "../../../memory/stored-files";
import { asToolError, attempt, ToolError } from "../../../support/errors";
import { startRole } from "../../../support/helper-process";
import { writeOut } from "../../../support/self";
import type { SpillFile } from "../../../support/spill-file";
import { openProcess } from "../../../targets/live/windows/open";
import type { LiveTarget } from "../../../targets/target";
import { noRoomError, refuseOversized } from "./store";
import type { CoreFormat } from "./write";

// The dump writer's role. It is never killed, since only it can resume the process that it has suspended.

const DUMP_RIGHTS = RIGHTS.query | RIGHTS.read | RIGHTS.suspend;

/** The last line on stderr. */
type DumpOutcome = { readonly status: number } | Pick<ToolError, "code" | "what" | "next">;

function dump(pid: number, startTime: string): DumpOutcome {
  try {
    using handle = openProcess({ pid, startTime }, DUMP_RIGHTS);
    return { status: writeMinidumpToStdout(handle, pid) };
  } catch (error) {
    const { code, what, next } = asToolError(error);
    return { code, what, next };
  }
}

export async function runDumpWriter(): Promise<void> {
  const [pid, startTime = ""] = process.argv.slice(-2);
  const outcome = dump(Number(pid), startTime);
  await writeOut(`\n${JSON.stringify(outcome)}`, process.stderr).catch(() => undefined);
  process.exit(0);
}

const PROGRESS_MS = 100;
/** ERROR_HANDLE_DISK_FULL, ERROR_DISK_FULL and ERROR_DISK_QUOTA_EXCEEDED, as HRESULTs. */
const DISK_FULL = [0x80070027, 0x80070070, 0x8007050f];

const readableBytes = ({ space }: LiveTarget): number =>
  space.regions().reduce((sum, { start, end, perms }) => sum + (perms[0] === "r" ? Number(end - start) : 0), 0);

function parseOutcome(stderr: string): DumpOutcome | undefined {
  return attempt(() => JSON.parse(stderr.slice(stderr.lastIndexOf("\n") + 1)));
}

/** The outcome, or else how the writer ended. */
async function runWriter(
  target: LiveTarget,
  file: SpillFile,
  expected: number,
  call: Call,
): Promise<DumpOutcome | string> {
  call.signal.throwIfAborted();
  // Detached, it outlives a server that is killed: it sees its stdin close, and lets the target go.
  const writer = startRole("dump-writer", {
    args: [String(target.pid), target.startTime],
    stdio: ["pipe", file.fd, "pipe"],
    detached: true,
  });
  try {
    for (;;) {
      const stderr = await Promise.race([writer.stderr, Bun.sleep(PROGRESS_MS)]);
      call.signal.throwIfAborted();
      const { size } = fstatSync(file.fd);
      refuseOversized(size);
      if (typeof stderr === "string") return parseOutcome(stderr) ?? (await writer.death());
      call.progress(Math.min(size, expected), 2 * expected, "Copying memory");
    }
  } finally {
    writer.closeInput();
    await writer.child.exited;
  }
}

function refuseFailure(outcome: DumpOutcome | string, { pid }: LiveTarget): void {
  if (typeof outcome === "string") {
    const next = `Check that process ${pid} still runs; Resource Monitor can resume it if it is suspended`;
    throw new ToolError("unavailable", `The process that writes the minidump ${outcome}`, next);
  }
  if ("code" in outcome) throw new ToolError(outcome.code, outcome.what, outcome.next);
  if (DISK_FULL.includes(outcome.status)) throw noRoomError("the disk is full");
  if (outcome.status === 0) return;
  const what = `Windows could not write the minidump (error ${toHex(BigInt(outcome.status))})`;
  throw new ToolError("unavailable", what, "The process is as it was. Repeat the call, or read it while it runs");
}

/** MiniDumpWriteDump may report success although some of its writes failed. */
function threadsInWhole(file: SpillFile): number {
  try {
    const dump = new Minidump(fileSource(file.fd, file.size), file.size);
    const threads = dump.list("threads", 48, "core_threads");
    if (dump.memory(threads).length > 0 && !dump.isCut) return threads.length;
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
  }
  throw noRoomError("it came out cut short");
}

export const minidumpFormat: CoreFormat = {
  extension: ".dmp",
  mimeType: "application/x-dmp",
  async write(target, file, { call }) {
    call.authorize("control");
    const expected = readableBytes(target);
    refuseOversized(expected);
    file.checkRoom(expected);
    const outcome = await runWriter(target, file, expected, call);
    target.verify();
    refuseFailure(outcome, target);
    file.reserve(fstatSync(file.fd).size);
    if (target.pointerSize === 4)
      call.warn("This is a 64-bit dump of a 32-bit process: its registers and stacks may be those of the WOW64 layer.");
    return { threadCount: threadsInWhole(file) };
  },
};
