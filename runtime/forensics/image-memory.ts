// Opens the memory inside an image for the tools that also read live processes.

import type { ErrorCode } from "../../generated/errors";
import type { Call } from "../contract";
import type { LinuxKernel } from "../kernel/kernel";
import { openLinuxKernel } from "../kernel/open-kernel";
import { pageOwners } from "../kernel/page-owners";
import { processTarget } from "../kernel/process-target";
import { ToolError } from "../support/errors";
import { type ImageFile, physicalTarget } from "../targets/image/image";
import type { Searchable, Target } from "../targets/target";
import type { ImageSession } from "./sessions/session";

const INSTEAD =
  "Use memory_list_memory_maps, memory_yara_scan and memory_dump_process_memory, or leave out pid to read physical memory";

/** The kernel, or why its processes cannot be read. */
async function kernelOf(session: ImageSession, call: Call): Promise<LinuxKernel | ToolError> {
  const { os } = await session.subject(call);
  if (os !== "linux") {
    const found = os ? `this one is of ${os === "mac" ? "macOS" : "Windows"}` : "no kernel was recognised in this one";
    return new ToolError("unsupported", `Processes are read directly only in Linux images, and ${found}`, INSTEAD);
  }
  try {
    return await openLinuxKernel(session.image, call);
  } catch (error) {
    call.signal.throwIfAborted();
    if (!(error instanceof ToolError)) throw error;
    return new ToolError("unsupported", error.what, `${INSTEAD}. ${error.next}`);
  }
}

const ownersIn =
  (session: ImageSession): Searchable["owners"] =>
  async (call) => {
    const kernel = await kernelOf(session, call);
    if (!(kernel instanceof ToolError)) return pageOwners(kernel, call);
    call.warn(`The matches' owners are not known: ${kernel.what}.`);
    return undefined;
  };

/** A process in the image or, without a pid, the machine's physical memory. */
export async function openImageMemory(session: ImageSession, pid: number | undefined, call: Call): Promise<Target> {
  const { physical, format, omitted } = session.image;
  if (!physical) {
    const next = "Use memory_yara_scan or memory_run_plugin, or convert it to a raw image";
    throw new ToolError("unsupported", `Only Volatility reads the memory of a ${format} image`, next);
  }
  const verify = (): void => session.verify();
  if (pid === undefined) return physicalTarget(physical, { verify, owners: ownersIn(session), absence: omitted?.why });
  const kernel = await kernelOf(session, call);
  if (kernel instanceof ToolError) throw kernel;
  return processTarget(kernel, pid, verify, call);
}

/** The failures of which the image itself may be the cause. */
const OF_THE_IMAGE: readonly ErrorCode[] = ["not_found", "malformed", "unsupported", "unmapped", "truncated"];

/** Adds the container that was detected, and what is known to be wrong with the file. */
export function explainedByImage(error: unknown, { format, gaps, warnings }: ImageFile): unknown {
  if (!(error instanceof ToolError) || !OF_THE_IMAGE.includes(error.code)) return error;
  const container = new RegExp(`\\b${format} image|\\(${format}\\)`).test(error.what)
    ? []
    : [`The image's format is ${format}`];
  const facts = [error.what, ...container, ...[...gaps, ...warnings].filter((fact) => !error.what.includes(fact))];
  const what = facts.map((fact) => fact.replace(/\.$/, "")).join(". ");
  return new ToolError(gaps.length > 0 && error.code !== "unsupported" ? "truncated" : error.code, what, error.next);
}
