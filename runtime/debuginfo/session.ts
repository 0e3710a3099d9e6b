// One call's use of debug information, and the reader process that answers it.
import { addAbortListener } from "node:events";
import { LRUCache } from "lru-cache";
import { limits } from "../../generated/limits";
import { descriptorPath } from "../../native/descriptor-path";
import type { Call } from "../contract";
import { PT_LOAD, parseElf, readNamedSections } from "../formats/elf/elf";
import { pageFloor } from "../memory/address-space";
import type { ByteSource } from "../memory/stored-files";
import { ToolError } from "../support/errors";
import { type HelperProcess, startRole } from "../support/helper-process";
import { byPlatform } from "../support/platform";
import { fingerprint, type OpenFile } from "../symbols/elf-files";
import { PeModule } from "../symbols/pe-module";
import type { Module } from "../symbols/symbols";
import type { Target } from "../targets/target";
import { GoRuntimes } from "./go/runtime";
import type { Answer, Question, Reply, Request, Subject, Topic } from "./protocol";

const RETRY_AFTER_MS = 300_000;
const TOO_SLOW = "reading it took longer than the debug_reader_seconds limit";
const READ_FAILURE = "The debug information of";

/** Whether a warning is of debug information that is there, and that another call might read. */
export const isReadFailure = (warning: string): boolean => warning.startsWith(READ_FAILURE);

export const INSTALL_LIBDW =
  "Install elfutils' libdw (`apt install libdw1`, `dnf install elfutils-libs`), or set PAGEWALK_LIBDW to its path";

export interface DebugReader {
  /** What to do about `no_library`. */
  readonly remedy: string;
  /** Ahead of the first question. */
  start(): void;
  ask<About extends Topic>(request: Request<About>, signal: AbortSignal): Promise<Reply<About>>;
}

/** The server's end of the debug reader, which is started on first use and again after it has died. */
class ReaderProcess implements DebugReader {
  readonly remedy = INSTALL_LIBDW;
  private helper: HelperProcess<Request, Reply> | undefined;
  /** Files that have run out of time are not waited for again soon. */
  private readonly tooSlow = new Set<string>();
  /** Unwinding asks for one rule at a time, and each look at a frame unwinds again. */
  private readonly rules = new LRUCache<string, Reply>({ max: 2048 });
  private queue: Promise<unknown> = Promise.resolve();

  start(): HelperProcess<Request, Reply> {
    if (!this.helper?.isAlive) this.helper = startRole("debug-reader", { stdio: ["pipe", "pipe", "ignore"] });
    this.helper.child.unref();
    return this.helper;
  }

  /** One question is asked at a time, so that a death has one suspect. */
  async ask<About extends Topic>(request: Request<About>, signal: AbortSignal): Promise<Reply<About>> {
    const key = request.topic === "rule" ? `${request.question} ${request.key}` : undefined;
    const known = key && this.rules.get(key);
    if (known) return known as Reply<About>;
    const pending = this.queue.then(() => this.exchange(request, signal));
    this.queue = pending.catch(() => undefined);
    const reply = await pending;
    if (key && reply.kind === "answer") this.rules.set(key, reply);
    return reply as Reply<About>;
  }

  private async exchange(request: Request, signal: AbortSignal): Promise<Reply> {
    signal.throwIfAborted();
    const subject = `${request.topic} ${request.key}`;
    if (this.tooSlow.has(subject)) return { kind: "failed", why: TOO_SLOW };
    const helper = this.start();
    // A reader that is stuck in the kernel does not die at once, so giving up does not wait for its end.
    const { promise, resolve, reject } = Promise.withResolvers<Reply>();
    const giveUp = (): void => {
      if (!signal.aborted) {
        this.tooSlow.add(subject);
        setTimeout(() => this.tooSlow.delete(subject), RETRY_AFTER_MS).unref();
      }
      this.helper = undefined;
      void helper.kill();
      resolve({ kind: "failed", why: TOO_SLOW });
    };
    const timer = setTimeout(giveUp, limits.debug_reader_seconds * 1000);
    using _ = addAbortListener(signal, giveUp);
    helper.send(request);
    helper
      .receive()
      .then(
        async (reply) => resolve(reply ?? { kind: "failed", why: `the process that reads it ${await helper.death()}` }),
        reject,
      );
    const reply = await promise.finally(() => clearTimeout(timer));
    signal.throwIfAborted();
    return reply;
  }
}

const NO_READER: DebugReader = {
  remedy: "It does not exist for Windows: open this core with pagewalk on Linux",
  start: () => undefined,
  ask: async () => ({ kind: "no_library", why: "libdw does not exist for Windows" }),
};

export const newDebugReader = byPlatform<() => DebugReader>({
  linux: () => new ReaderProcess(),
  windows: () => NO_READER,
});

export interface OpenModule extends Subject {
  readonly name: string;
  /** What to add to a linked address. */
  readonly bias: bigint;
  hasDebugInfo(): boolean;
}

const pathOf = (file: OpenFile | undefined): string | undefined => file && descriptorPath(file.fd);

/** The vdso has no file, and a deleted library's may be out of reach; but .eh_frame is loaded with the code. */
function imageOf({ space }: Target, { base, size }: Module): Uint8Array {
  const image = space.read(base, Math.min(size, limits.module_image_bytes)).bytes.slice();
  // Section headers are not loaded. Without e_shoff and e_shnum, libdw goes by the segments.
  if (image[4] === 2) return image.fill(0, 40, 48).fill(0, 60, 64);
  return image.fill(0, 32, 36).fill(0, 48, 52);
}

/** One call's questions about one target. Whatever cannot be answered marks the call partial. */
export class DebugInfoSession implements Disposable {
  /** Why answers are missing. */
  readonly failures = new Set<string>();
  readonly go: GoRuntimes;
  private readonly files = new DisposableStack();
  private readonly opened = new Map<Module, OpenModule | undefined>();
  private readonly failedKeys = new Set<string>();
  private lacksLibrary = false;

  constructor(
    private readonly reader: DebugReader,
    readonly target: Target,
    readonly call: Pick<Call, "signal" | "markPartial">,
  ) {
    this.go = new GoRuntimes(target, (warning) => call.markPartial(warning));
  }

  moduleAt(address: bigint): Module | undefined {
    return this.target.symbols.modules().findLast(({ base, size }) => base <= address && address - base < size);
  }

  /** Undefined for a module that is not ELF. */
  open(module: Module): OpenModule | undefined {
    if (!this.opened.has(module)) this.opened.set(module, this.openAfresh(module));
    return this.opened.get(module);
  }

  async ask<About extends Topic>(
    { name, key, sources }: OpenModule,
    topic: About,
    question: Question<About>,
  ): Promise<Answer<About> | undefined> {
    if (this.lacksLibrary || this.failedKeys.has(`${topic} ${key}`)) return undefined;
    const reply = await this.reader.ask({ key, sources, topic, question }, this.call.signal);
    if (reply.kind === "answer") return reply.answer;
    this.lacksLibrary = reply.kind === "no_library";
    this.failedKeys.add(`${topic} ${key}`);
    const failure = this.lacksLibrary
      ? `libdw could not be loaded, so there are no source lines and callers are guessed. ${this.reader.remedy}.`
      : `${READ_FAILURE} ${name} could not be read: ${reply.why}.`;
    if (!this.failures.has(failure)) this.call.markPartial(failure);
    this.failures.add(failure);
    return undefined;
  }

  /** For a caller that cannot do without the answer that `ask` did not give. */
  failureOf({ name }: OpenModule): ToolError {
    if (this.lacksLibrary)
      return new ToolError("unavailable", "libdw could not be loaded, and variables need it", this.reader.remedy);
    const what =
      [...this.failures].findLast((failure) => failure.includes(` of ${name} `)) ?? `${name} could not be read`;
    // A damaged file crashes the reader. SIGKILL comes from outside, as when memory runs out.
    if (what.includes("ended with SIGKILL")) return new ToolError("unavailable", what, "Call again");
    return new ToolError("malformed", what, "Get a sound copy of the file that holds it");
  }

  [Symbol.dispose](): void {
    this.files.dispose();
  }

  private openAfresh(module: Module): OpenModule | undefined {
    if (module instanceof PeModule) return undefined;
    const { file, debugFile, sharedDebugFile } = this.files.use(this.target.openModuleFiles(module));
    const image = file ? new Uint8Array() : imageOf(this.target, module);
    const source: ByteSource = file?.source ?? ((offset, length) => image.subarray(offset, offset + length));
    const first = parseElf(source)?.segments.find(({ type }) => type === PT_LOAD);
    if (!first) return undefined;
    const parts = [file, debugFile, sharedDebugFile].map((part) => part && fingerprint(part));
    return {
      name: module.name,
      bias: module.base - pageFloor(first.address, this.target.pageSize),
      hasDebugInfo: () =>
        [debugFile, file].some(
          (part) => part && readNamedSections(part.source).some(({ name }) => /^\.z?debug_info$/.test(name)),
        ),
      key: [...parts, Bun.hash(image)].join(" "),
      sources: { file: pathOf(file) ?? image, debugFile: pathOf(debugFile), sharedDebugFile: pathOf(sharedDebugFile) },
    };
  }
}
