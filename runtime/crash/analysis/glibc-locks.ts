// Who holds a lock, by the layouts of 64-bit glibc. A lock is believed only if every field fits the futex call.
import type { Arch, WordReader } from "../../arch/arch";

export interface Memory {
  readonly arch: Arch;
  readUnsigned(address: bigint, size: number): bigint | undefined;
}

export interface FutexCall {
  readonly address: bigint;
  readonly command: number;
  readonly isPrivate: boolean;
  readonly expected: number;
  readonly isTimed: boolean;
}

export interface Lock {
  readonly kind: "mutex" | "read-write lock" | "stdio lock" | "join";
  readonly address: bigint;
  /** As the process itself numbers its threads. */
  readonly ownerId?: number;
  readonly readers?: number;
  /** Another process could hold it. */
  readonly isShared?: boolean;
}

export const FUTEX_WAIT = 0;
export const FUTEX_WAIT_BITSET = 9;
export const FUTEX_LOCK_PI = [6, 13];
export const TID_MASK = 0x3fffffff;
const FUTEX_WAITERS = 0x80000000;
/** Bits of a mutex's `__kind`. `known` adds those of its type and of lock elision. */
const KIND = { recursive: 1, type: 3, robust: 16, inherits: 32, protects: 64, shared: 128, known: 0x3f3 };
/** Compiled code keeps the address of a mutex, of its `__kind`, or of its link in the list of robust ones. */
const KEPT_FIELDS = [0n, 16n, 32n];
const CEILING_MASK = 0x7ffff;
/** Stands for the owner of a robust mutex whose last owner died. */
const INCONSISTENT = 0x7fffffff;
/** Bits of a read-write lock's `__readers`, above which they are counted. */
const PHASE = { writing: 1, claimed: 2, readersWait: 4 };

function readInts(memory: Memory, address: bigint, count: number): number[] | undefined {
  const all = memory.readUnsigned(address, count * 4);
  if (all === undefined) return undefined;
  return Array.from({ length: count }, (_, index) => Number(BigInt.asUintN(32, all >> BigInt(index * 32))));
}

const wordsOf =
  (memory: Memory): WordReader =>
  (address) =>
    memory.readUnsigned(address, 8);

/** The tid in the thread descriptor at an address, if one is there. That of a thread that has exited is 0. */
function idInDescriptor(memory: Memory, descriptor: bigint | undefined): number | undefined {
  const layout = memory.arch.threadDescriptor;
  if (!descriptor || !layout?.isAt(wordsOf(memory), descriptor)) return undefined;
  return readInts(memory, descriptor + layout.tidOffset, 1)?.[0];
}

/** The same, for the thread that has this thread pointer. */
export const idOfThread = (memory: Memory, pointer: bigint | undefined): number | undefined =>
  idInDescriptor(memory, pointer && memory.arch.threadDescriptor?.of(wordsOf(memory), pointer));

interface Mutex {
  readonly word: number;
  readonly kind: number;
  readonly lock: Lock;
}

function heldMutexAt(memory: Memory, address: bigint): Mutex | undefined {
  const [word = 0, count = 0, owner = 0, users = 0, kind = 0, , ...links] = readInts(memory, address, 10) ?? [];
  const holdsTid = (kind & (KIND.robust | KIND.inherits)) !== 0;
  const ownerId = holdsTid ? word & TID_MASK : owner;
  const isPlain = (kind & (KIND.robust | KIND.inherits | KIND.protects)) === 0;
  const fits =
    word !== 0 &&
    ownerId > 0 &&
    ownerId <= TID_MASK &&
    (owner === ownerId ? users > 0 : owner === INCONSISTENT) &&
    (kind & ~KIND.known) === 0 &&
    ((kind & KIND.type) === KIND.recursive ? count > 0 : count <= (isPlain ? 0 : 1)) &&
    links.some(Boolean) === ((kind & KIND.robust) !== 0);
  if (!fits) return undefined;
  return { word, kind, lock: { kind: "mutex", address, ownerId, isShared: (kind & KIND.shared) !== 0 } };
}

function mutex(memory: Memory, { address, command, expected, isPrivate, isTimed }: FutexCall): Lock | undefined {
  const { kind = 0, lock } = heldMutexAt(memory, address) ?? {};
  if (!lock || kind & KIND.inherits || lock.isShared === isPrivate) return undefined;
  if (command !== FUTEX_WAIT && !isTimed) return undefined;
  if (kind & KIND.robust) return expected >= FUTEX_WAITERS ? lock : undefined;
  return (kind & KIND.protects ? expected & CEILING_MASK : expected) === 2 ? lock : undefined;
}

function readWriteLock(memory: Memory, { address, command, expected, isPrivate }: FutexCall): Lock | undefined {
  if (command !== FUTEX_WAIT_BITSET) return undefined;
  // Threads wait on the phase at 8 or the writers' turn at 12, and readers that let a writer go first on the count at 0.
  const start = expected > 3 ? address : (address - 8n) & ~7n;
  const [state = 0, , phase = 0, turn = 0, pad3, pad4, writer = 0, shared, , , pad2, , flags = 0] =
    readInts(memory, start, 13) ?? [];
  const isLaidOut = pad2 === 0 && pad3 === 0 && pad4 === 0 && shared === Number(!isPrivate) && flags <= 2;
  if (!isLaidOut || phase > 3 || turn > 3 || (state & PHASE.claimed) === 0 || (turn & 1) === 0) return undefined;
  if (expected < 2 || (expected > 3 && (expected & PHASE.readersWait) === 0)) return undefined;
  const lock = { kind: "read-write lock", address: start, isShared: !isPrivate } as const;
  if ((state & PHASE.writing) === 0) return writer === 0 && state > 7 ? { ...lock, readers: state >>> 3 } : undefined;
  return phase & 1 && writer > 0 && writer <= TID_MASK ? { ...lock, ownerId: writer } : undefined;
}

/** A stream's lock is the futex, a count, and its owner's descriptor. */
function stdioLock(memory: Memory, { address, command, expected, isPrivate }: FutexCall): Lock | undefined {
  if (command !== FUTEX_WAIT || expected !== 2 || !isPrivate) return undefined;
  const ownerId = idInDescriptor(memory, memory.readUnsigned(address + 8n, 8));
  return ownerId ? { kind: "stdio lock", address, ownerId } : undefined;
}

/** pthread_join waits for the kernel to clear the tid in the other thread's descriptor. */
function join(memory: Memory, { address, expected }: FutexCall): Lock | undefined {
  const descriptor = address - (memory.arch.threadDescriptor?.tidOffset ?? address);
  const isJoin = expected > 0 && descriptor > 0n && idInDescriptor(memory, descriptor) === expected;
  return isJoin ? { kind: "join", address, ownerId: expected } : undefined;
}

/** The lock behind a futex wait that glibc's own code has made. */
export const lockBehind = (memory: Memory, call: FutexCall): Lock | undefined =>
  join(memory, call) ?? mutex(memory, call) ?? readWriteLock(memory, call) ?? stdioLock(memory, call);

/**
 * When the kernel finds that a priority-inheritance mutex can never be had, glibc parks the thread on a word of its
 * stack. The mutex is then among `pointers`, what the thread's registers and innermost frames hold.
 */
export function refusedMutex(memory: Memory, pointers: readonly bigint[], ownId: number | undefined): Lock | undefined {
  const starts = pointers.flatMap((pointer) =>
    KEPT_FIELDS.flatMap((offset) => (pointer > offset ? pointer - offset : [])),
  );
  const found = [...new Set(starts)].flatMap((pointer) => {
    const { word = 0, kind = 0, lock } = heldMutexAt(memory, pointer) ?? {};
    // The kernel marks the word before it looks for a cycle, unless the thread is the owner.
    return lock && kind & KIND.inherits && (word >= FUTEX_WAITERS || lock.ownerId === ownId) ? lock : [];
  });
  // A pointer to a mutex that the thread took earlier may linger.
  const wanted = found.length > 1 ? found.filter(({ ownerId }) => ownerId !== ownId) : found;
  return wanted.length === 1 ? wanted[0] : undefined;
}
