// Evidence that no fixture on this machine can produce.
import { expect, test } from "bun:test";
import { X86_64 } from "../../../runtime/arch/x86/x86";
import { explainCrash } from "../../../runtime/crash/analysis/cause";
import { ownFrame, recursionIn } from "../../../runtime/crash/analysis/evidence";
import { deadlockIn } from "../../../runtime/crash/analysis/waits";

const stack = { start: 0x7000_0000n, end: 0x7010_0000n, perms: "rw-p", offset: 0n, path: "[stack]" };
const causeOf = (crash, rest = {}) =>
  explainCrash({
    arch: X86_64,
    crash: { tid: 1, ...crash },
    frames: [],
    lastWords: {},
    knowsLayout: true,
    pageSize: 4096n,
    regionAt: (address) => (address >= stack.start && address < stack.end ? stack : undefined),
    ...rest,
  }).cause;

test.each([
  [{ exceptionCode: 0xc00000fd }, "stack_overflow"],
  [{ exceptionCode: 0xc0000094 }, "division_by_zero"],
  [{ exceptionCode: 0xc0000374 }, "heap_corruption"],
  [{ exceptionCode: 0xe06d7363 }, "uncaught_exception"],
  [{ exceptionCode: 0xc0000005, faultAddress: 0x500000n, access: "execute" }, "bad_jump"],
  [{ exceptionCode: 0xc0000005, faultAddress: 2n ** 64n - 1n, access: "read" }, "unknown"],
  [{ exceptionCode: 0xe0001234 }, "unknown"],
  [{ signal: "SIGSEGV", signalCode: 0x80, faultAddress: 0n }, "unknown"],
  [{ signal: "SIGSEGV" }, "unknown"],
  [{ signal: "SIGABRT", signalCode: 0, senderPid: 7 }, "signal_sent"],
])("%o is %s", (crash, cause) => expect(causeOf(crash)).toBe(cause));

test("a fault below the stack is an overflow only if the stack pointer is there too", () => {
  const crash = { signal: "SIGSEGV", signalCode: 1, faultAddress: stack.start - 8n };
  const at = (stackPointer) => ({ stackPointer, frames: [{ address: 1n, stackPointer }] });
  expect(causeOf(crash, at(stack.start))).toBe("stack_overflow");
  expect(causeOf(crash, at(stack.start + 0x8000n))).toBe("invalid_access");
});

test("mutual recursion is found under other calls, and a plain stack has none", () => {
  const frames = (names) => [...names].map((name) => ({ address: 0n, function: name }));
  expect(recursionIn(frames(`xyz${"ab".repeat(20)}`))).toEqual(["b", "a"]);
  expect(recursionIn(frames("abcdefgh"))).toBeUndefined();
});

test("a cycle leaves out those who only wait on it, and a timeout breaks it", () => {
  const waits = (last) =>
    new Map([
      [1, { ownerTid: 2 }],
      [2, { ownerTid: 3 }],
      [3, { ownerTid: 2, ...last }],
    ]);
  expect(deadlockIn(waits({}))).toEqual([2, 3]);
  expect(deadlockIn(waits({ isTimed: true }))).toBeUndefined();
});

test.each([
  ["C:\\src\\shop\\windows\\Release\\shop.exe", {}, true],
  ["D:\\windows\\Release\\shop.exe", {}, true],
  ["C:\\Windows\\Temp\\shop.exe", {}, true],
  ["C:\\WINDOWS\\System32\\user32.dll", {}, false],
  ["\\\\?\\D:\\Windows\\SysWOW64\\user32.dll", {}, false],
  ["C:\\shop\\vcruntime140.dll", {}, false],
  ["/home/me/usr/lib/libshop.so", { file: "/home/me/usr/include/shop.h" }, true],
  ["/library/libshop.so", { file: "/src/library/core/price.c" }, true],
  ["/usr/libexec/shop.socket", { file: "/usr/lib/shop/main.c" }, true],
  ["/rust/shop", { file: "/rust/src/main.rs" }, true],
  ["/app/shop", { file: "core/price.cpp", function: "core::price" }, true],
  ["/app/shop", { function: "core::panicking::panic" }, false],
  ["/app/shop", { file: "library/core/src/option.rs" }, false],
  ["/usr/lib/x86_64-linux-gnu/libz.so.1", {}, false],
])("a frame of %s with %o is the program's own: %p", (path, frame, isOwn) => {
  const own = ownFrame([{ address: 1n, module: "it", ...frame }], [{ name: "it", path }]);
  expect(own !== undefined).toBe(isOwn);
});
