// Who keeps each pointer that a root has: a variable, a thread's function, or some other memory.
import type { Hits } from "../../native/heap/heap";
import { threadPointerOf } from "../arch/arch";
import { type Call, toHex } from "../contract";
import type { DebugInfo, Frame } from "../debuginfo/debug-info";
import { regionAt } from "../memory/address-space";
import { countLeading } from "../support/collections";
import type { Pause } from "../support/pacing";
import { ElfModule } from "../symbols/elf-module";
import { placeText } from "../symbols/symbols";
import type { ThreadState } from "../targets/target";
import type { Capture } from "./capture";
import type { Root } from "./roots";

/** More pointers in a row than this are taken for an array, and share a holder. */
const MOST_APART = 24;
const MOST_HOLDERS = 16_000;
const NEIGHBOUR_BYTES = 32n;
/** The thread descriptor on one side of the thread pointer, and the libraries' variables beyond the program's. */
const [DESCRIPTOR_BYTES, LIBRARY_TLS_BYTES] = [0x900n, 0x400n];

const MOST_FRAMES = 512;

/** Libraries whose debug information is slow to read, and says nothing of the program's data. */
export const isRuntime = (module = ""): boolean => /^(libc|ld|libstdc\+\+|libpthread|libm|libgcc_s)[.-]/.test(module);

export interface Holder {
  readonly root: Root;
  /** Of its first pointer. */
  readonly address: bigint;
  /** The same from one snapshot to the next. */
  readonly key: string;
}

/** `numbers` has an index into `holders` for each hit. */
export async function findHolders(
  { roots, target }: Capture,
  hits: Hits,
  pause: Pause,
): Promise<{ holders: Holder[]; numbers: Uint32Array }> {
  const holders: Holder[] = [];
  const numbers = new Uint32Array(hits.length);
  for (let index = 0; index < hits.length; ) {
    const address = hits.address(index);
    const root = regionAt(roots, address);
    if (!root) throw new RangeError(`${toHex(address)} is in no root`);
    const runWhile = (test: (at: bigint) => boolean): number =>
      Math.max(
        1,
        countLeading(hits.length - index, (ahead) => test(hits.address(index + ahead))),
      );
    const place = root.kind === "global" ? target.symbols.describe(address) : {};
    const { symbol } = place;
    let count = 1;
    if (holders.length >= MOST_HOLDERS) count = runWhile((at) => at < root.end);
    else if (symbol)
      count = runWhile(
        (at) => at < root.end && target.symbols.describe(at).symbol?.offset === at - address + symbol.offset,
      );
    else {
      const isNext = (at: bigint, before: bigint): boolean => at < root.end && at - before <= NEIGHBOUR_BYTES;
      while (index + count < hits.length && isNext(hits.address(index + count), hits.address(index + count - 1)))
        count++;
    }
    const key = symbol?.name ?? place.module ?? (root.thread ? `thread ${root.thread.tid}` : "");
    const isArray = count > MOST_APART || holders.length >= MOST_HOLDERS;
    for (const end = index + count; index < end; ) {
      const next = isArray ? end : index + 1;
      numbers.fill(holders.push({ root, key, address: hits.address(index) }) - 1, index, next);
      index = next;
    }
    await pause();
  }
  return { holders, numbers };
}

/** The innermost frame whose part of the stack holds an address. */
export function frameHolding(frames: readonly Frame[], address: bigint): Frame | undefined {
  return frames.find(({ physical, inlined }) => !inlined && physical?.cfa !== undefined && address < physical.cfa);
}

export class RootNames {
  private readonly tlsBytes: bigint;
  private readonly stacks = new Map<number, readonly Frame[]>();

  constructor(
    private readonly capture: Capture,
    private readonly debugInfo: DebugInfo,
    private readonly call: Call,
  ) {
    const program = capture.target.symbols.modules().find((one) => one instanceof ElfModule && one.role === "program");
    const sections =
      program instanceof ElfModule ? program.sections().filter(({ name }) => /^\.t(data|bss)$/.test(name)) : [];
    this.tlsBytes = sections.reduce((sum, { start, end }) => sum + end - start, LIBRARY_TLS_BYTES);
  }

  /** By tid. Each is unwound when first needed, from its copy. */
  async stacksOf(threads: readonly ThreadState[]): Promise<ReadonlyMap<number, readonly Frame[]>> {
    const { capture, debugInfo, call, stacks } = this;
    const wanted = new Set(threads.map(({ tid }) => tid));
    const rest = capture.threads.filter(({ tid }) => wanted.has(tid) && !stacks.has(tid));
    const unwound =
      rest.length > 0
        ? await debugInfo.stacks(capture.target, rest, { maxFrames: MOST_FRAMES, isNative: true }, call)
        : [];
    for (const { tid, frames } of unwound) stacks.set(tid, frames);
    return stacks;
  }

  async framesOf(thread: ThreadState): Promise<readonly Frame[]> {
    return (await this.stacksOf([thread])).get(thread.tid) ?? [];
  }

  async nameOf(address: bigint): Promise<string> {
    const { roots, target, threads } = this.capture;
    const { kind, thread, region } = regionAt(roots, address) ?? {};
    if (kind === "register" && !thread) return "the kernel, for epoll";
    const owner = threads.find(({ registers }) => {
      const pointer = threadPointerOf(target.arch, registers) ?? 0n;
      const distance = target.arch.threadLocals === "above" ? pointer - 1n - address : address - pointer;
      return distance >= -this.tlsBytes && distance < DESCRIPTOR_BYTES;
    });
    if (owner) return `thread-local storage of thread ${owner.tid}`;
    if (kind === "global") return placeText(target.symbols.describe(address)) ?? toHex(address);
    if (!thread)
      return kind === "stack"
        ? "the stack of a thread that has ended"
        : `${region?.path || "memory outside malloc"} at ${toHex(address)}`;
    const frames = await this.framesOf(thread);
    // What libc keeps in a register or has saved in its frames, it keeps for its caller.
    const holding = kind === "register" ? frames[0] : frameHolding(frames, address);
    const callers = holding ? frames.slice(frames.indexOf(holding)) : [];
    const frame = callers.find(({ module, inlined }) => !inlined && !isRuntime(module)) ?? holding;
    const where = frame?.function ?? (frame && placeText({ module: frame.module, offset: frame.offset }));
    return `${kind === "register" ? "a register" : "the stack"} of thread ${thread.tid}${where ? ` in ${where}` : ""}`;
  }
}
