// Helper processes: starting one, talking to it, and saying how it ended. When one starts and ends is up to its client.
// pagewalk's own roles speak in frames: a u32 length, then a structured clone, which keeps every `bigint` exact.
// Other programs speak in lines of JSON.
import { readSync, writeSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import type { Subprocess } from "bun";
import { messageOf, ToolError } from "./errors";
import { type Role, selfCommand } from "./self";

const HEADER_BYTES = 4;
const NEWLINE = 0x0a;
const STDERR_KEPT = 4000;
const STDERR_QUOTED = 400;

export function frame(message: object): Buffer {
  const body = serialize(message);
  const whole = Buffer.allocUnsafe(HEADER_BYTES + body.length);
  whole.writeUInt32LE(body.length);
  whole.set(body, HEADER_BYTES);
  return whole;
}

/** Gathers chunks into messages. */
export class FrameReader<Message> {
  private chunks: Uint8Array[] = [];
  private size = 0;
  private wanted = HEADER_BYTES;

  /** Keeps the chunk, so the caller must not reuse it. */
  add(chunk: Uint8Array): void {
    this.chunks.push(chunk);
    this.size += chunk.length;
  }

  take(): Message | undefined {
    if (this.size < this.wanted) return undefined;
    const [first] = this.chunks;
    const bytes = this.chunks.length === 1 && first instanceof Buffer ? first : Buffer.concat(this.chunks);
    const end = HEADER_BYTES + bytes.readUInt32LE();
    const isWhole = bytes.length >= end;
    this.wanted = isWhole ? HEADER_BYTES : end;
    this.size = isWhole ? bytes.length - end : bytes.length;
    this.chunks = this.size > 0 ? [bytes.subarray(bytes.length - this.size)] : [];
    return isWhole ? deserialize(bytes.subarray(HEADER_BYTES, end)) : undefined;
  }

  *takeAll(): Generator<Message> {
    for (let message = this.take(); message; message = this.take()) yield message;
  }

  /** What has come after the last message, for a sender that follows it with raw bytes. */
  takeRest(): Buffer {
    this.size = 0;
    return Buffer.concat(this.chunks.splice(0));
  }
}

interface HelperOptions
  extends Pick<Bun.Spawn.BaseOptions<"pipe", "pipe", "pipe">, "cwd" | "env" | "signal" | "detached" | "ipc"> {
  /** By default, three pipes. */
  readonly stdio?: ["pipe" | "ignore", "pipe" | "ignore" | number, "pipe" | "ignore" | "inherit"];
  readonly onStderr?: (tail: string) => void;
}

/** The server's end of a helper. Aborting `signal` kills it. */
export class HelperProcess<Sent extends object = never, Received = never> {
  readonly child: Subprocess;
  /** The end of what it wrote to a piped stderr, once that has closed. */
  readonly stderr: Promise<string>;
  private readonly frames = new FrameReader<Received>();
  private chunks: AsyncIterator<Uint8Array> | undefined;

  constructor(argv: string[], { env = process.env, onStderr, ...options }: HelperOptions = {}) {
    this.child = Bun.spawn(argv, {
      stdio: ["pipe", "pipe", "pipe"],
      ...options,
      // A helper holds a target's memory, and Bun would otherwise be free to report its crash to Bun's makers.
      env: { ...env, DO_NOT_TRACK: "1" },
      killSignal: "SIGKILL",
      serialization: "advanced",
      windowsHide: true,
    });
    this.stderr = this.readStderr(onStderr).catch(() => "");
  }

  get isAlive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** `raw` follows the frame, which spares it the copies of a clone. */
  send(message: Sent, raw?: Uint8Array): void {
    this.write(frame(message), raw);
  }

  /** A write fails when the helper has ended, which the end of its output then shows. */
  write(data: string | Uint8Array, more?: Uint8Array): void {
    this.onStdin((stdin) => [stdin.write(data), more && stdin.write(more), stdin.flush()]);
  }

  closeInput(): void {
    this.onStdin((stdin) => [stdin.end()]);
  }

  /** The next frame, or nothing once the output has ended. */
  async receive(): Promise<Received | undefined> {
    this.chunks ??= this.stdout[Symbol.asyncIterator]();
    for (;;) {
      const message = this.frames.take();
      if (message) return message;
      const { value } = await this.chunks.next();
      if (!value) return undefined;
      this.frames.add(value);
    }
  }

  /** Lines of JSON, in batches as they come. Whatever is printed before the first `opening` is skipped. */
  async *jsonLines({ opening = "", limit = Infinity, overLimit = "" }): AsyncGenerator<Received[]> {
    let parts: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of this.stdout) {
      const end = chunk.lastIndexOf(NEWLINE) + 1;
      if (end > 0) {
        const lines = Buffer.concat([...parts, chunk.subarray(0, end)]).toString();
        [parts, size] = [[], 0];
        const start = lines.indexOf(opening);
        if (start >= 0) {
          opening = "";
          const { values, done, error } = Bun.JSONL.parseChunk(lines, start);
          yield values as Received[];
          if (!done) throw error ?? new SyntaxError("A line of JSON is cut short");
        }
      }
      parts.push(chunk.subarray(end));
      size += chunk.length - end;
      if (size > limit) throw new Error(overLimit);
    }
  }

  /** Resolves once it is gone. */
  kill(): Promise<unknown> {
    this.child.kill("SIGKILL");
    return this.child.exited;
  }

  /** Kills it, and drops the frames that were not read. */
  [Symbol.dispose](): void {
    void this.kill();
    this.chunks?.return?.().catch(() => undefined);
  }

  /** Waits for its end, and says what is known of it, as in `ended with SIGTERM`. */
  async death(): Promise<string> {
    const [stderr, code] = await Promise.all([this.stderr, this.child.exited]);
    const words = stderr.trim().split("\n").at(-1)?.slice(-STDERR_QUOTED);
    const how = this.child.signalCode ?? `exit code ${code}`;
    return `ended with ${how}${words ? ` after printing ${JSON.stringify(words)}` : ""}`;
  }

  get stdout(): ReadableStream<Uint8Array> {
    return this.child.stdout as ReadableStream<Uint8Array>;
  }

  private onStdin(act: (stdin: Bun.FileSink) => unknown[]): void {
    try {
      for (const step of act(this.child.stdin as Bun.FileSink))
        if (step instanceof Promise) step.catch(() => undefined);
    } catch {
      // See `write`.
    }
  }

  private async readStderr(onStderr: HelperOptions["onStderr"]): Promise<string> {
    let tail = "";
    if (typeof this.child.stderr !== "object") return tail;
    for await (const chunk of this.child.stderr ?? []) {
      tail = `${tail.slice(-STDERR_KEPT)}${Buffer.from(chunk)}`;
      onStderr?.(tail);
    }
    return tail;
  }
}

/** Starts a copy of this program in a role. */
export function startRole<Sent extends object = never, Received = never>(
  role: Role,
  { args = [], ...options }: HelperOptions & { readonly args?: readonly string[] } = {},
): HelperProcess<Sent, Received> {
  try {
    return new HelperProcess([...selfCommand(role), ...args], options);
  } catch (error) {
    const what = `The ${role} process could not be started (${messageOf(error)})`;
    throw new ToolError("unavailable", what, "Check that /proc is mounted and that more processes may be started");
  }
}

/** A role's end of the pipes. It blocks, and exits when the server closes them. */
export class ServerLink<Received, Sent extends object> {
  private readonly frames = new FrameReader<Received>();
  private readonly buffer = Buffer.allocUnsafe(64 * 1024);

  receive(): Received {
    for (;;) {
      const message = this.frames.take();
      if (message) return message;
      this.frames.add(Buffer.from(this.buffer.subarray(0, this.read(this.buffer, 0))));
    }
  }

  /** Fills `bytes` with the raw bytes after a frame. The server must send no more until it has an answer. */
  receiveRaw(bytes: Uint8Array): Uint8Array {
    for (let done = this.frames.takeRest().copy(bytes); done < bytes.length; ) done += this.read(bytes, done);
    return bytes;
  }

  send(message: Sent): void {
    const bytes = frame(message);
    for (let done = 0; done < bytes.length; ) done += writeSync(1, bytes, done);
  }

  private read(into: Uint8Array, offset: number): number {
    return readSync(0, into, offset, into.length - offset, null) || process.exit(0);
  }
}
