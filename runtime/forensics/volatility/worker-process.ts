// A Volatility worker: its embedded source, its process and its protocol.

import { addAbortListener } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ErrorCode } from "../../../generated/errors";
import { limits } from "../../../generated/limits";
import { toWire } from "../../codecs";
import type { Call } from "../../contract";
import type { KernelImage } from "../../kernel/kernel";
import type { AddressSpace } from "../../memory/address-space";
import { messageOf, ToolError } from "../../support/errors";
import { HelperProcess } from "../../support/helper-process";
import { ensureFolder } from "../../support/home";
import { writeWholeSync } from "../../support/whole-file";
import type { KernelSign, Os } from "../../targets/image/image";
import type { PluginEvent, PluginInfo, PluginRow } from "../engine";
import { system } from "../install/system";
import type { CREDENTIAL_FILES } from "../secrets";
import catalog from "./worker/catalog.py" with { type: "text" };
import cells from "./worker/cells.py" with { type: "text" };
import credentials from "./worker/credentials.py" with { type: "text" };
import download from "./worker/download.py" with { type: "text" };
import link from "./worker/link.py" with { type: "text" };
import lists from "./worker/lists.py" with { type: "text" };
import machine from "./worker/machine.py" with { type: "text" };
import main from "./worker/main.py" with { type: "text" };
import outputs from "./worker/outputs.py" with { type: "text" };
import parameters from "./worker/parameters.py" with { type: "text" };
import patches from "./worker/patches.py" with { type: "text" };
import rules from "./worker/rules.py" with { type: "text" };
import running from "./worker/running.py" with { type: "text" };
import served from "./worker/served.py" with { type: "text" };
import sources from "./worker/sources.py" with { type: "text" };
import stacking from "./worker/stacking.py" with { type: "text" };
import systemScript from "./worker/system.py" with { type: "text" };

export interface Installation {
  readonly python: string;
  readonly pythonPath?: string;
  readonly detail: string;
}

export interface CatalogEntry extends PluginInfo {
  /** `memory` is physical; `paging` wants page tables, which on Windows are found without symbols. */
  readonly needs: "nothing" | "memory" | "paging" | "kernel";
}

export interface WorkerSubject {
  readonly path: string;
  readonly format: string;
  readonly os?: Os;
  /** Without it, Volatility looks in `symbolFolders`. */
  readonly symbols?: string;
  readonly symbolFolders: readonly string[];
  readonly dtb?: bigint;
  readonly kernelBase?: bigint;
  /** The starts and ends of physical memory. With them, the worker reads it through the server. */
  readonly ranges?: readonly (readonly [number, number])[];
  readonly linux?: Pick<KernelImage, "banner" | "root" | "slide" | "directMap">;
}

export type Request =
  | { readonly do: "version" | "plugins" }
  | {
      readonly do: "run";
      readonly subject: WorkerSubject;
      readonly plugin: string;
      readonly params: object;
      readonly remarks: number;
      readonly withheld?: typeof CREDENTIAL_FILES;
    }
  | {
      readonly do: "download";
      readonly url: string;
      readonly kernel: KernelSign;
      readonly path: string;
      readonly limit: number;
    };

export type Message =
  | Exclude<PluginEvent, { kind: "rows" }>
  | { readonly kind: "row"; readonly row: PluginRow }
  | { readonly kind: "progress"; readonly percent: number; readonly message: string }
  /** The worker goes on when it gets an empty line. */
  | { readonly kind: "waiting" }
  /** The answer is a line with the count of bytes, and then the bytes. */
  | { readonly kind: "read"; readonly address: number; readonly length: number }
  | { readonly kind: "done"; readonly value: unknown; readonly peakMib: number }
  | { readonly kind: "failed"; readonly code: ErrorCode; readonly what: string; readonly next: string };

const SOURCES = {
  catalog,
  cells,
  credentials,
  download,
  link,
  lists,
  machine,
  main,
  patches,
  outputs,
  parameters,
  rules,
  running,
  served,
  sources,
  stacking,
  system: systemScript,
};

/** Writes the worker under `parent`, in a folder named for its content, and gives the path of its main file. */
function unpackWorker(parent: string): string {
  const folder = join(parent, `worker-${Bun.hash(JSON.stringify(SOURCES)).toString(16)}`);
  const entry = join(folder, "main.py");
  if (existsSync(entry)) return entry;
  try {
    writeWholeSync(folder, (draft) => {
      mkdirSync(draft, { mode: 0o700 });
      for (const [name, source] of Object.entries(SOURCES)) writeFileSync(join(draft, `${name}.py`), source);
    });
  } catch (error) {
    // Another pagewalk may have come first.
    if (!existsSync(entry)) throw error;
  }
  return entry;
}

type Caller = Pick<Call, "signal" | "progress">;

/** One Python process. It takes one request at a time. */
export class WorkerProcess {
  private readonly helper: HelperProcess<never, Message>;
  private readonly batches: AsyncGenerator<Message[]>;
  private isEnded = false;

  constructor({ python, pythonPath }: Installation, env: Record<string, string | undefined> = {}) {
    try {
      const cache = ensureFolder("cache", "volatility");
      const work = ensureFolder("cache", "volatility", "work");
      this.helper = new HelperProcess(
        [python, "-I", "-X", "utf8", unpackWorker(cache), String(process.pid), pythonPath ?? ""],
        {
          cwd: work,
          env: {
            ...env,
            PATH: process.env.PATH,
            ...system.workerFolders(work, cache),
            XDG_CACHE_HOME: cache,
            TZ: "UTC",
          },
        },
      );
    } catch (error) {
      throw new ToolError(
        "unavailable",
        `Volatility could not be started: ${messageOf(error)}`,
        "Check that the home folder is writable and has room, and run `pagewalk setup`",
      );
    }
    // Python's start-up hooks may print before the worker has taken its output.
    this.batches = this.helper.jsonLines({ opening: '{"kind":' });
  }

  get isAlive(): boolean {
    return !this.isEnded && this.helper.isAlive;
  }

  /** Returns the request's value. Python cannot be interrupted safely, so leaving early ends the process. */
  async *exchange(request: Request, caller: Caller, physical?: AddressSpace): AsyncGenerator<PluginEvent, unknown> {
    const { signal } = caller;
    signal.throwIfAborted();
    const end = (): void => void this.end();
    let isAnswered = false;
    using _ = addAbortListener(signal, end);
    try {
      this.send(JSON.stringify(toWire(request)));
      for (let batch = await this.batches.next(); !batch.done; batch = await this.batches.next()) {
        let rows: PluginRow[] = [];
        for (const message of batch.value) {
          if (message.kind === "row") {
            rows.push(message.row);
            continue;
          }
          if (rows.length > 0) yield { kind: "rows", rows };
          rows = [];
          isAnswered = message.kind === "done" || message.kind === "failed";
          if (message.kind === "failed") throw new ToolError(message.code, message.what, message.next);
          if (message.kind === "done") {
            if (message.peakMib > limits.volatility_worker_mib) end();
            return message.value;
          }
          if (message.kind === "waiting") this.send("");
          else if (message.kind === "read") this.sendMemory(physical, message);
          else if (message.kind === "progress") caller.progress(message.percent, 100, message.message);
          // A file lasts only as long as its worker.
          else if (message.kind !== "file" || this.isAlive) yield message;
        }
        if (rows.length > 0) yield { kind: "rows", rows };
      }
      signal.throwIfAborted();
      throw await this.death();
    } finally {
      if (!isAnswered) await this.end();
    }
  }

  async end(): Promise<void> {
    this.isEnded = true;
    await this.helper.kill();
  }

  private sendMemory(
    physical: AddressSpace | undefined,
    { address, length }: { address: number; length: number },
  ): void {
    const bytes = physical?.read(BigInt(address), length).bytes ?? new Uint8Array();
    this.helper.write(Buffer.concat([Buffer.from(`${bytes.length}\n`), bytes]));
  }

  private send(line: string): void {
    this.helper.write(`${line}\n`);
  }

  private async death(): Promise<ToolError> {
    if (this.isEnded)
      return new ToolError("cancelled", "Volatility was stopped, as its image was closed or changed", "Call again");
    return new ToolError(
      "unavailable",
      `Volatility ${await this.helper.death()}`,
      "Call again to restart it; if it ends again, check free memory and run `pagewalk doctor`",
    );
  }
}

/** The answer to one request, from a process that ends with it. */
export async function askOnce(worker: WorkerProcess, request: Request, caller: Caller): Promise<unknown> {
  try {
    const events = worker.exchange(request, caller);
    let step = await events.next();
    while (!step.done) step = await events.next();
    return step.value;
  } finally {
    await worker.end();
  }
}
