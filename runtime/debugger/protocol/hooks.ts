// The part of the tracer's protocol that serves hooks.

import { limits } from "../../../generated/limits";
import type { HookAddInput } from "../../../generated/tools/hook_add";
import type { CallingConvention } from "../../arch/arch";
import { MICROSOFT, NATIVE_CONVENTION, SYSTEM_V } from "../../arch/x86/calling-conventions";
import { parseInteger } from "../../contract";
import type { Span } from "../../memory/address-space";
import { invalidArgument, quoted, ToolError } from "../../support/errors";
import type { Linkage } from "../../symbols/symbols";
import type { HookPatch } from "../../targets/live/patches";
import type { LiveTarget, ProcessIdentity } from "../../targets/target";
import type { Subject } from "./control";

// Turns what a caller asks a hook to record into a checked description.

export const MOST_ARGS = 16;
export const MOST_TEXTS = 4;

export interface Value {
  /** An argument's number, from 1. */
  readonly source?: number | "return";
  readonly constant: bigint;
  readonly reads: boolean;
  readonly bytes: number;
  readonly isSigned: boolean;
}

interface Items {
  readonly count: Value;
  readonly size: number;
  readonly pointerOffset: number;
  readonly lengthOffset: number;
  readonly lengthBytes: number;
}

export interface BufferCapture {
  readonly at: Value;
  /** Only items may go without. */
  readonly length?: Value | "cstring";
  readonly items?: Items;
  readonly maxBytes: number;
}

/** How a register's bits are read. */
export interface Scalar {
  readonly kind: "integer" | "float" | "boolean" | "pointer";
  readonly size: number;
  readonly isSigned?: boolean;
  readonly enumerators?: readonly { readonly name: string; readonly value: bigint }[];
}

export interface Parameter extends Scalar {
  readonly name: string;
  /** Among the floats if it is one, and else among the arguments. */
  readonly index: number;
  /** Among the texts. */
  readonly text?: number;
}

interface Signature {
  readonly text: string;
  /** Those whose place is known. */
  readonly parameters: readonly Parameter[];
  readonly result?: Scalar;
}

export interface Capture {
  readonly on: "entry" | "exit";
  readonly convention: CallingConvention;
  readonly shownArgs: number;
  /** Also counts those that only the buffers use. */
  readonly argCount: number;
  readonly shownFloats: number;
  /** Also counts those that only the signature uses. */
  readonly floatCount: number;
  readonly floatType?: "f32" | "f64";
  readonly buffers: readonly [BufferCapture | undefined, BufferCapture | undefined];
  readonly entryValues: readonly Value[];
  readonly skipsVfork: boolean;
  /** The ring holds a heap profile, and no rows. */
  readonly isProfile?: boolean;
  readonly showsNames: boolean;
  readonly signature?: Signature;
  /** What its parameters point to. They are done without where memory cannot be read safely. */
  readonly texts: readonly BufferCapture[];
}

export type CaptureRequest = Omit<HookAddInput, "pid" | "address" | "ring_bytes" | "allow_write">;

const CONVENTIONS = { microsoft: MICROSOFT, system_v: SYSTEM_V };
const TYPE = "ptr|[iu](?:8|16|32|64)";
const WRAPPED = new RegExp(`^(?:(${TYPE})\\((.*)\\)|\\((${TYPE})\\)(.*))$`);
const SUM = /^(?:arg([1-9]\d*)|return)(?:([+-])(\w+))?$/;

function parseValue(text: string, on: Capture["on"]): Value {
  const bare = text.replaceAll(" ", "");
  const [, read, address, cast, operand] = WRAPPED.exec(bare) ?? [];
  const inner = address ?? operand ?? bare;
  const [sum, arg, sign, offset = "0"] = SUM.exec(inner) ?? [];
  const constant = parseInteger(sum ? offset : inner);
  if (constant === undefined || BigInt.asUintN(64, constant) !== constant || Number(arg) > MOST_ARGS) {
    const next = `Give a number, arg1 to arg${MOST_ARGS} or return, perhaps as in arg2+8, (i32)arg3 or ptr(arg2+16)`;
    throw invalidArgument(`A hook cannot work out ${quoted(text)}`, next);
  }
  const source = arg ? Number(arg) : sum ? "return" : undefined;
  if (source === "return" && on === "entry")
    throw invalidArgument("There is no return value on entry", "Set on to exit");
  const type = (read ?? cast ?? "u64").replace("ptr", "u64");
  const [bytes, isSigned] = [Number(type.slice(1)) / 8, type.startsWith("i")];
  return { source, constant: sign === "-" ? -constant : constant, reads: read !== undefined, bytes, isSigned };
}

function parseBuffer(request: CaptureRequest, which: "" | "2"): BufferCapture | undefined {
  const [at, length, items] = [request[`buffer${which}`], request[`length${which}`], which ? undefined : request.items];
  if (at === undefined && length === undefined && !items) return undefined;
  if (at === undefined) throw invalidArgument(`buffer${which} is missing`, "Say where the bytes are, such as arg2");
  if (items ? length === "cstring" : length === undefined) {
    const what = items ? "items cannot have the length cstring" : `length${which} is missing`;
    throw invalidArgument(what, "Say how many bytes there are, such as arg3, return or 64");
  }
  const parse = (text: string): Value => parseValue(text, request.on);
  return {
    at: parse(at),
    length: length === undefined || length === "cstring" ? length : parse(length),
    maxBytes: which ? limits.hook_second_bytes : request.max_bytes,
    items: items && {
      count: parse(items.count),
      size: items.size,
      pointerOffset: items.pointer_offset,
      lengthOffset: items.length_offset,
      lengthBytes: items.length_type === "u32" ? 4 : 8,
    },
  };
}

export function parseCapture(request: CaptureRequest): Capture {
  const convention = request.convention ? CONVENTIONS[request.convention] : NATIVE_CONVENTION;
  const { floatRegisters } = convention;
  if (request.float_count > floatRegisters) {
    throw invalidArgument(
      `${convention.name} has only ${floatRegisters} floating-point registers`,
      "Lower float_count",
    );
  }
  const buffers = [parseBuffer(request, ""), parseBuffer(request, "2")] as const;
  const entryValues = (request.entry_values ?? []).map((text) => parseValue(text, "entry"));
  const used = buffers
    .flatMap((buffer) => [buffer?.at, buffer?.length, buffer?.items?.count])
    .concat(entryValues)
    .map((value) => (typeof value === "object" && typeof value.source === "number" ? value.source : 0));
  return {
    on: request.on,
    convention,
    shownArgs: request.arg_count,
    argCount: Math.max(request.arg_count, ...used),
    shownFloats: request.float_count,
    floatCount: request.float_count,
    floatType: request.float_type ?? (request.float_count > 0 ? "f64" : undefined),
    buffers,
    entryValues,
    skipsVfork: request.skip_vfork,
    showsNames: request.names,
    texts: [],
  };
}

export const readsMemory = ({ buffers, entryValues, argCount, convention, isProfile = false }: Capture): boolean =>
  isProfile ||
  buffers.some(Boolean) ||
  entryValues.some(({ reads }) => reads) ||
  argCount > convention.integerRegisters.length;

export const unsafeExit = (location: string, why: string): ToolError =>
  new ToolError("unsupported", `The exit of ${location} cannot be hooked: ${why}`, "Set on to entry");

/** Which return addresses a hook on exit may replace. See native/hook/linux/callers.c. */
export interface Callers {
  /** Whether they must have unwind information. */
  readonly areChecked: boolean;
  /** About an address in none of `modules`. */
  readonly asksLoader: boolean;
  readonly modules: readonly (Span & { readonly unwindIndex?: bigint })[];
}

/** What the agent needs of the process's own code. */
export interface Preparation {
  /** Each function by which an unwinder in the process learns of frames that lie in no module. */
  readonly registrars: readonly bigint[];
  /** The functions that the agent calls. */
  readonly imports: readonly bigint[];
  /** By their number among its imports, the functions that it is to stand in for. */
  readonly wrapped?: readonly (Linkage | undefined)[];
  readonly callers?: Callers;
}

/** Throws if the process's code does not suit the hook. */
export type Prepare = (target: LiveTarget, capture: Capture, plan: ProloguePlan, location: string) => Preparation;

export interface HookRequest extends Preparation {
  readonly location: string;
  /** Says which calls of the function do not pass through this address. */
  readonly unseen?: string;
  readonly plan: ProloguePlan;
  readonly capture: Capture;
  /** A power of two. */
  readonly capacity: number;
}

export interface HookState {
  readonly id: number;
  readonly location: string;
  readonly unseen?: string;
  readonly address: bigint;
  readonly capture: Capture;
  readonly state: "active" | "removed" | "gone";
  readonly captured: number;
  readonly dropped: number;
  readonly unread: number;
  readonly isDamaged: boolean;
}

/** One instant by both clocks. */
export interface Instant {
  readonly ticks: bigint;
  /** Since 1970. */
  readonly milliseconds: number;
}

export interface DrainedRecords {
  readonly hooks: readonly HookState[];
  /** The rows as they lay in the rings, one after another. */
  readonly rows: Uint8Array;
  /** The hook of each row. */
  readonly owners: Uint32Array;
  /** Before the first row, and after the last. */
  readonly span: readonly [Instant, Instant];
}

/** Without `id`, all of a process's hooks. */
export type HookChoice = Subject & { readonly id?: number; readonly maxRows: number };

/** How a function takes its size and gives its block. These two are in the order of native/hook/linux/profile.h. */
export const ALLOCATOR_ROLES = [
  "malloc",
  "calloc",
  "memalign",
  "posix_memalign",
  "realloc",
  "reallocarray",
  "free",
  "dlclose",
] as const;
export const STACK_ENDINGS = ["whole", "too_deep", "no_rule", "unreadable", "no_room"] as const;

export const PROFILE_INSTEAD = "Use heap, which only reads, or run the program under valgrind_run";

export interface AllocatorFunction {
  readonly role: (typeof ALLOCATOR_ROLES)[number];
  readonly plan: ProloguePlan;
  readonly end: bigint;
}

export interface ProfileRequest extends Preparation {
  readonly functions: readonly AllocatorFunction[];
  readonly capture: Capture;
  /** For unwinding, where the dynamic loader cannot be asked. */
  readonly modules: Callers["modules"];
  /** For a program without .eh_frame_hdr: one whose rows count from `start`. */
  readonly unindexed?: Span & { readonly index: Uint8Array };
  readonly exactBlocks: number;
}

export interface StackCounts {
  /** Indexes of places, innermost first. */
  readonly frames: Uint16Array;
  readonly ending: (typeof STACK_ENDINGS)[number];
  /** Whether its live figures are estimates. */
  readonly isSampled: boolean;
  readonly count: number;
  readonly bytes: number;
  readonly liveCount: number;
  readonly liveBytes: number;
}

export interface ProfileTables {
  readonly places: readonly { readonly instruction: bigint; readonly isSignalFrame: boolean }[];
  readonly stacks: readonly StackCounts[];
  /** Blocks that were counted, but found no room among the live ones. */
  readonly untracked: number;
  /** Addresses that were given out again while they counted as live. */
  readonly unseenFrees: number;
  /** Calls of dlclose, after which an address may belong to another library. */
  readonly unloads: number;
}

export interface HeapProfile extends ProfileTables {
  /** Calls whose result was not seen. */
  readonly missed: number;
  /** Set if the hooks went before they were asked to. */
  readonly endedEarly?: "removed" | "gone";
  /** Processes that were forked meanwhile, and whether each has its own code back. */
  readonly children: readonly { readonly pid: number; readonly isRestored: boolean }[];
}

export interface ProfileOperations {
  startProfile(request: ProcessIdentity & ProfileRequest): undefined;
  isProfiling(request: ProcessIdentity): boolean;
  endProfile(request: ProcessIdentity): HeapProfile;
}

export interface HookOperations {
  addHook(request: ProcessIdentity & HookRequest): { id: number };
  readHooks(request: HookChoice): DrainedRecords;
  removeHooks(request: HookChoice): DrainedRecords;
  /** These two give the addresses of the hooks that an ended server or a fork has left. */
  listLeftOverHooks(request: Subject): bigint[];
  removeLeftOverHooks(request: ProcessIdentity): bigint[];
  /** Undoes what a tracer that has died left behind. */
  undoHookPatches(request: ProcessIdentity & { patches: readonly HookPatch[] }): undefined;
}

export interface ProloguePlan {
  /** The function's start. */
  readonly entry: bigint;
  /** Where the 5-byte jump goes: `entry`, or just after an `endbr64`, which stays. */
  readonly address: bigint;
  /** The whole instructions at `address` that the jump displaces, with any padding that it needs: 5 bytes or more. */
  readonly original: Uint8Array;
  /** Set, to a clause that says why, if the function's return address must be left alone. */
  readonly exitUnsafe?: string;
}
