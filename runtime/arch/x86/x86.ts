// x86-64 and i386.
import type { AddressSpace } from "../../memory/address-space";
import { littleEndian } from "../../memory/values";
import type { Arch, RegisterValues, SignalFrame, ThreadDescriptor, WordReader } from "../arch";
import { byNumber, words } from "../tables";
import { addressesPassed } from "./call-sites";
import { SYSTEM_V } from "./calling-conventions";
import { newListing } from "./data-flow";
import { decode, effectiveAddress, loadDecoder } from "./instructions";
import { calleeBefore, followsCall, frameSizeAt, importedBefore } from "./unwinding";
import { FXSAVE_BYTES, VectorRegisters, vectorNames } from "./vector-registers";
import { windowsUnwinding } from "./windows-unwind";

export const X86_PAGE_SIZE = 4096n;

/** From syscall_64.tbl and syscall_32.tbl. A call's variants for wider times and offsets go by its own name. */
const CALLS_64 = `
  0:read 1:write 2:open 3:close 7:poll 16:ioctl 17:pread64 18:pwrite64 19:readv 20:writev 23:select 34:pause
  35:nanosleep 40:sendfile 42:connect 43:accept 44:sendto 45:recvfrom 46:sendmsg 47:recvmsg 61:wait4 65:semop
  69:msgsnd 70:msgrcv 72:fcntl 73:flock 128:rt_sigtimedwait 130:rt_sigsuspend 202:futex 208:io_getevents
  219:restart_syscall 220:semtimedop 230:clock_nanosleep 232:epoll_wait 247:waitid 257:openat 270:pselect6 271:ppoll
  275:splice 281:epoll_pwait 288:accept4 299:recvmmsg 307:sendmmsg 318:getrandom 326:copy_file_range 327:preadv2
  328:pwritev2 333:io_pgetevents 426:io_uring_enter 441:epoll_pwait2 449:futex_waitv 455:futex_wait`;
const CALLS_32 = `
  0:restart_syscall 3:read 4:write 5:open 6:close 7:wait4 29:pause 54:ioctl 55:fcntl 102:socketcall 114:wait4 117:ipc
  142:select 143:flock 145:readv 146:writev 162:nanosleep 168:poll 177:rt_sigtimedwait 179:rt_sigsuspend 180:pread64
  181:pwrite64 187:sendfile 221:fcntl 239:sendfile 240:futex 247:io_getevents 256:epoll_wait 267:clock_nanosleep
  284:waitid 295:openat 308:pselect6 309:ppoll 313:splice 319:epoll_pwait 337:recvmmsg 345:sendmmsg 355:getrandom
  362:connect 364:accept4 369:sendto 370:sendmsg 371:recvfrom 372:recvmsg 377:copy_file_range 378:preadv2 379:pwritev2
  385:io_pgetevents 400:msgsnd 401:msgrcv 407:clock_nanosleep 413:pselect6 414:ppoll 416:io_pgetevents 417:recvmmsg
  420:semtimedop 421:rt_sigtimedwait 422:futex 426:io_uring_enter 441:epoll_pwait2 449:futex_waitv 455:futex_wait`;

/** Offsets in x86-64's `ucontext_t`. */
export const UCONTEXT = {
  flags: 0,
  link: 8,
  registers: 40,
  rsp: 160,
  rip: 168,
  segments: 184,
  vectors: 224,
  bytes: 232,
};
/** From `UCONTEXT.registers` on. */
const SAVED = words("r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip eflags");
/** `mov rax, 15` or `mov eax, 15`, and `syscall`. */
const SIGRETURN = /^(48c7c0|b8)0f0000000f05/;
const NO_CALL = BigInt.asUintN(64, -1n);
const [EINTR, RESTART_SYSCALL] = [-4n, 219n];

/** `syscall` leaves its return address in rcx. */
const endsCall = (space: AddressSpace, { rcx }: RegisterValues, address: bigint): boolean =>
  rcx === address && address >= 2n && space.read(address - 2n, 2).bytes.toHex() === "0f05";

const signalFrame: SignalFrame = {
  siginfoOffset: 304n,
  registersAt(space, context) {
    const { bytes, fault } = space.read(context + BigInt(UCONTEXT.registers), SAVED.length * 8);
    if (fault) return undefined;
    const saved = SAVED.map((name, index) => [name, littleEndian(bytes.subarray(index * 8, index * 8 + 8))]);
    return { ...Object.fromEntries(saved), orig_rax: NO_CALL };
  },
  asBlocked(space, registers) {
    const { rip = 0n, rax = 0n, orig_rax } = registers;
    if (orig_rax !== NO_CALL) return undefined;
    if (endsCall(space, registers, rip + 2n)) return { ...registers, rip: rip + 2n, orig_rax: rax, rax: EINTR };
    const hasFailed = endsCall(space, registers, rip) && BigInt.asIntN(64, rax) === EINTR;
    return hasFailed ? { ...registers, orig_rax: RESTART_SYSCALL } : undefined;
  },
  followsSystemCall: (space, registers) => endsCall(space, registers, registers.rip ?? 0n),
  isTrampoline: (space, address) => SIGRETURN.test(space.read(address, 9).bytes.toHex()),
};

/** musl's begins alike, but links its only thread to itself in both directions. */
const isDescriptor = (word: WordReader, address: bigint): boolean =>
  word(address) === address && word(address + 16n) === address && word(address + 24n) !== address;

const threadDescriptor: ThreadDescriptor = {
  tidOffset: 0x2d0n,
  selfPointer: { at: 0n, to: 0n },
  isAt: isDescriptor,
  of: (word, pointer) => (isDescriptor(word, pointer) ? pointer : undefined),
  threadPointerOf: (_word, descriptor) => descriptor,
};

/** Of a CONTEXT's flags. */
const [HAS_CONTROL, HAS_INTEGERS, HAS_SEGMENTS] = [1, 2, 4];

type Shared =
  | "pageSizes"
  | "addressBits"
  | "longDouble"
  | "threadLocals"
  | "stubSetup"
  | "systemRegisters"
  | "vectors"
  | "bitsOf"
  | "loadDecoder"
  | "decode"
  | "newListing"
  | "effectiveAddress";

const shared = (bits: 32 | 64): Pick<Arch, Shared> => ({
  pageSizes: [X86_PAGE_SIZE],
  addressBits: 47,
  longDouble: "extended",
  threadLocals: "below",
  stubSetup: /^endbr/,
  systemRegisters: /^([cdefgs]s(_base)?|orig_\w+)$/,
  vectors: {
    usual: /^(mxcsr$|[xy]mm)/,
    read: (area) => new VectorRegisters(area, bits).all(),
    named: (number) => vectorNames(number, bits),
  },
  bitsOf: (register) => (/^[c-gs]s$/.test(register) ? 16 : register === "eflags" ? 32 : bits),
  loadDecoder,
  decode,
  newListing,
  effectiveAddress: (operand, registers) => effectiveAddress(operand, registers, bits),
});

export const X86_64: Arch = {
  ...shared(64),
  name: "x86-64",
  pointerSize: 8,
  pc: "rip",
  sp: "rsp",
  framePointer: "rbp",
  returnValue: "rax",
  threadPointer: "fs_base",
  calleeSaved: words("rbx rbp r12 r13 r14 r15"),
  dwarf: {
    names: words("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip"),
    pc: 16,
    sp: 7,
    framePointer: 6,
  },
  elfMachine: 62,
  relocations: { copy: 5, globalData: 6, jumpSlot: 7, indirect: 37 },
  coreRegisters: words(`r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax
    rip cs eflags rsp ss fs_base gs_base ds es fs gs`),
  minidump: {
    processor: 9,
    context: {
      flagsAt: 0x30,
      groups: [
        [HAS_INTEGERS, 0x78, 8, "rax rcx rdx rbx"],
        [HAS_CONTROL, 0x98, 8, "rsp"],
        [HAS_INTEGERS, 0xa0, 8, "rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15"],
        [HAS_CONTROL, 0xf8, 8, "rip"],
        [HAS_CONTROL, 0x44, 4, "eflags"],
        [HAS_CONTROL, 0x38, 2, "cs"],
        [HAS_CONTROL, 0x42, 2, "ss"],
        [HAS_SEGMENTS, 0x3a, 2, "ds es fs gs"],
      ],
      vectors: { flag: 8, at: 0x100, bytes: FXSAVE_BYTES },
    },
  },
  convention: SYSTEM_V,
  systemCalls: {
    number: "orig_rax",
    arguments: words("rdi rsi rdx r10 r8 r9"),
    result: "rax",
    names: byNumber(CALLS_64),
    glibcCode: { anyCall: /4c8b4c24080f05$/, privateFlag: /^(..)*?(80f[0-7]80|81f[0-7]80000000|3480)/ },
  },
  signalFrame,
  threadDescriptor,
  addressesPassed,
  // The ABI aligns the stack at each call, and so the frame pointer.
  unwinding: { followsCall, calleeBefore, importedBefore, frameSizeAt, frameAlignment: 16n, windows: windowsUnwinding },
};

export const I386: Arch = {
  ...shared(32),
  name: "i386",
  pointerSize: 4,
  pc: "eip",
  sp: "esp",
  framePointer: "ebp",
  returnValue: "eax",
  calleeSaved: words("ebx ebp esi edi"),
  dwarf: { names: words("eax ecx edx ebx esp ebp esi edi eip"), pc: 8, sp: 4, framePointer: 5 },
  elfMachine: 3,
  relocations: { copy: 5, globalData: 6, jumpSlot: 7, indirect: 42 },
  coreRegisters: words("ebx ecx edx esi edi ebp eax ds es fs gs orig_eax eip cs eflags esp ss"),
  minidump: {
    processor: 0,
    context: {
      flagsAt: 0,
      groups: [
        [HAS_INTEGERS, 156, 4, "edi esi ebx edx ecx eax"],
        [HAS_CONTROL, 180, 4, "ebp eip cs eflags esp ss"],
        [HAS_SEGMENTS, 140, 4, "gs fs es ds"],
      ],
      vectors: { flag: 0x20, at: 204, bytes: FXSAVE_BYTES },
    },
  },
  systemCalls: {
    number: "orig_eax",
    arguments: words("ebx ecx edx esi edi ebp"),
    result: "eax",
    names: byNumber(CALLS_32),
  },
  unwinding: { followsCall, calleeBefore, frameSizeAt, frameAlignment: 1n },
};

/** Where `sigaction` finds its signal and its action: the C library's, and that of Go's runtime. */
export const SIGACTION_REGISTERS = { c: { signal: "rdi", action: "rsi" }, go: { signal: "rax", action: "rbx" } };

/** By each name that an expression may use: the part of an x86-64 register that it means. */
export const REGISTER_PARTS = new Map<string, { readonly whole: string; readonly bits: 32 | 64 }>();
for (const whole of words("rax rbx rcx rdx rsi rdi rbp rsp rip r8 r9 r10 r11 r12 r13 r14 r15")) {
  const low = /\d/.test(whole) ? `${whole}d` : `e${whole.slice(1)}`;
  REGISTER_PARTS.set(whole, { whole, bits: 64 }).set(low, { whole, bits: 32 });
}
for (const whole of ["eflags", "fs_base", "gs_base"]) REGISTER_PARTS.set(whole, { whole, bits: 64 });
for (const [at, whole] of SYSTEM_V.integerRegisters.entries()) REGISTER_PARTS.set(`arg${at + 1}`, { whole, bits: 64 });
