// What a server keeps from one call to the next.
import { closeSync, fstatSync, ftruncateSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { ErrorCode } from "../../generated/errors";
import { messageOf } from "../support/errors";
import { ensureFolder } from "../support/home";
import { Case } from "./case/case";
import { Jobs } from "./jobs";
import type { Settings } from "./policy";
import { Artifacts, Results } from "./results";

// The record of calls. It holds no argument, result or message, since any of them may hold memory or a secret.

const FORMAT_VERSION = 1;

/** `tool` is a call that another tool makes. */
export type Front = "mcp" | "cli" | "shell" | "doctor" | "lua" | "tool";

interface LogEntry {
  readonly front: Front;
  readonly tool: string;
  readonly duration_ms: number;
  readonly outcome: "ok" | "partial" | "error";
  readonly error?: ErrorCode;
  readonly result_sha256?: string;
}

/** One write per line keeps lines whole when several servers share the folder. */
function appendLine(path: string, line: string): void {
  const bytes = Buffer.from(`${line}\n`);
  const fd = openSync(path, "a", 0o600);
  try {
    const before = fstatSync(fd).size;
    const written = writeSync(fd, bytes);
    if (written === bytes.length) return;
    // Half a line would spoil the next one too. What another server has added since must stay.
    if (fstatSync(fd).size === before + written) ftruncateSync(fd, before);
    throw new Error("the disk is full");
  } finally {
    closeSync(fd);
  }
}

export class CallLog {
  /** Why the last entry could not be written. */
  failure?: string;

  record(entry: LogEntry): void {
    this.append("call", entry);
  }

  /** The one line that names evidence, since the caller asked for just that. */
  recordImageHash(entry: { image_path: string; size: number; sha256: string }): void {
    this.append("image_hash", entry);
  }

  /** The plugin's file name, and one word for what went wrong. */
  recordPluginFault(entry: { file: string; fault: string }): void {
    this.append("plugin_fault", entry);
  }

  /** Never throws: a call's answer matters more than its record. */
  private append(event: string, entry: object): void {
    const time = new Date().toISOString();
    const line = JSON.stringify({ version: FORMAT_VERSION, time, server_pid: process.pid, event, ...entry });
    try {
      appendLine(join(ensureFolder("logs"), `${time.slice(0, 10)}.jsonl`), line);
      this.failure = undefined;
    } catch (error) {
      const failure = `Calls are not being logged (${messageOf(error)}). Set PAGEWALK_HOME to a writable folder with room.`;
      if (!this.failure) console.error(`pagewalk: ${failure}`);
      this.failure = failure;
    }
  }
}

/** What the server itself keeps between calls. */
export interface ServerState {
  readonly settings: Settings;
  readonly results: Results;
  readonly artifacts: Artifacts;
  readonly jobs: Jobs;
  readonly log: CallLog;
  readonly case?: Case;
}

export function newServerState(settings: Settings): ServerState {
  const { caseFolder, deny, maxReply } = settings;
  const kept = caseFolder === undefined ? undefined : new Case(caseFolder, deny.includes("sensitive"));
  return {
    settings,
    results: new Results(maxReply, undefined, (id) => kept?.result(id)),
    artifacts: new Artifacts(),
    jobs: new Jobs(),
    log: new CallLog(),
    case: kept,
  };
}
