// How arm64 Linux enters system calls and signal handlers.
import type { AddressSpace } from "../../memory/address-space";
import { littleEndian } from "../../memory/values";
import type { RegisterValues, SignalFrame, SystemCallAbi } from "../arch";
import { byNumber, series } from "../tables";
import { wordAt } from "./unwinding";

/** From asm-generic/unistd.h. */
const CALLS = byNumber(`
  4:io_getevents 22:epoll_pwait 25:fcntl 29:ioctl 32:flock 56:openat 57:close 63:read 64:write 65:readv 66:writev
  67:pread64 68:pwrite64 71:sendfile 72:pselect6 73:ppoll 76:splice 95:waitid 98:futex 101:nanosleep
  115:clock_nanosleep 128:restart_syscall 133:rt_sigsuspend 137:rt_sigtimedwait 188:msgrcv 189:msgsnd 192:semtimedop
  193:semop 202:accept 203:connect 206:sendto 207:recvfrom 211:sendmsg 212:recvmsg 242:accept4 243:recvmmsg 260:wait4
  269:sendmmsg 278:getrandom 285:copy_file_range 286:preadv2 287:pwritev2 292:io_pgetevents 426:io_uring_enter
  441:epoll_pwait2 449:futex_waitv 455:futex_wait`);

/** `svc #0`, and `mov x8, #139` for rt_sigreturn. */
const [SVC, MOV_SIGRETURN] = [0xd4000001, 0xd2801168];
const EINTR = BigInt.asUintN(64, -4n);
const NO_CALL = BigInt.asUintN(64, -1n);

/** Code that waits in a loop keeps the address in another register. It is believed if no other word has the value. */
function lostFutex(space: AddressSpace, registers: RegisterValues): bigint | undefined {
  const expected = Number(BigInt.asUintN(32, registers.x2 ?? 0n));
  const kept = new Set(series("x", 4, 28).map((name) => registers[name] ?? 0n));
  const [found, another] = [...kept].filter((address) => address % 4n === 0n && wordAt(space, address) === expected);
  return expected !== 0 && another === undefined ? found : undefined;
}

/**
 * Before it stops a blocked thread, the kernel forgets the call. It moves the thread back to the `svc` with x0 restored,
 * or fails the call, which overwrites x0. An emulator leaves the thread after the `svc`, with x0 as it was.
 */
function recover(space: AddressSpace, registers: RegisterValues, isEmulated = false): RegisterValues {
  const { pc, x0, x8 } = registers;
  if (pc === undefined || x0 === undefined || x8 === undefined) return registers;
  const [here, before] = [wordAt(space, pc), wordAt(space, pc - 4n)];
  if (here === undefined) return registers;
  const canBlock = CALLS.has(Number(x8));
  if (canBlock && before === SVC && x0 === EINTR) {
    const futex = CALLS.get(Number(x8)) === "futex" ? lostFutex(space, registers) : undefined;
    return { ...registers, syscallno: x8, ...(futex && { orig_x0: futex }) };
  }
  const isInCall = canBlock && (isEmulated ? before : here) === SVC;
  return isInCall ? { ...registers, syscallno: x8, orig_x0: x0 } : { ...registers, syscallno: NO_CALL };
}

export const systemCalls: SystemCallAbi = {
  number: "syscallno",
  arguments: ["orig_x0", "x1", "x2", "x3", "x4", "x5"],
  result: "x0",
  names: CALLS,
  // `mov x6, x7`, and `eor Wd, Wn, #0x80`.
  glibcCode: { anyCall: /e60307aa(010000d4)?$/, privateFlag: /^(.{8})*?..0[0-3]1952/ },
  recover,
};

/** In `struct rt_sigframe`, which starts with the `siginfo_t`: the general registers, and the first record after them. */
const FRAME = { registers: 312n, records: 592n };
const FPSIMD_MAGIC = 0x46508001;
export const GENERAL = [...series("x", 0, 30), "sp", "pc", "cpsr"];

export const signalFrame: SignalFrame = {
  siginfoOffset: 0n,
  registersAt(space, context) {
    const { bytes, fault } = space.read(context + FRAME.registers, GENERAL.length * 8);
    if (fault) return undefined;
    const saved = GENERAL.map((name, index) => [name, littleEndian(bytes.subarray(index * 8, index * 8 + 8))]);
    return { ...Object.fromEntries(saved), syscallno: NO_CALL };
  },
  asBlocked(space, { orig_x0: _, ...registers }) {
    const blocked = registers.syscallno === NO_CALL ? recover(space, registers) : undefined;
    return blocked?.syscallno === NO_CALL ? undefined : blocked;
  },
  followsSystemCall: (space, { pc = 0n }) => wordAt(space, pc - 4n) === SVC,
  isTrampoline(space, address, context) {
    const first = wordAt(space, address);
    // A minidump seldom has the vdso's code, but it has the stack.
    if (first === undefined) return wordAt(space, context + FRAME.records) === FPSIMD_MAGIC;
    return first === MOV_SIGRETURN && wordAt(space, address + 4n) === SVC;
  },
};
