import { describe, expect, test } from "bun:test";
import { appendFileSync, closeSync, openSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scanCapabilities } from "../../../native/scan/scan";
import { eventually, fixture, startProcess } from "../../support/fixtures";
import { root, scratchFolder } from "../../support/folders";
import { testWith } from "../../support/needs";
import { bytesAt, exact, hex, search } from "./scan-support";

const PAGE = 4096;
const MIB = 2 ** 20;
const TIB = 2 ** 40;
const zeroes = (address, length) => ({ kind: "zeroes", address, length });

function fileOf(bytes) {
  const path = join(scratchFolder(), "content");
  writeFileSync(path, bytes);
  return path;
}

async function startTarget(path, length, ...holes) {
  const child = startProcess([fixture("scan-target.c"), path, length, ...holes].map(String));
  const address = BigInt(await child.readLine());
  return { ...child, address, extent: { kind: "process", pid: child.pid, address, length } };
}

describe.each([false, true])("with portable: %p", (portable) => {
  test.each([1, 5])("a run of overlapping matches crosses every boundary, with %d patterns", async (count) => {
    const length = 9 * MIB;
    const patterns = [hex("61 ?? 6?"), ...Array(count - 1).fill(hex("62"))];
    let next = 7n;
    const onMatches = (addresses) => {
      if (addresses[0] === next && addresses.at(-1) === next + BigInt(addresses.length - 1))
        next = addresses.at(-1) + 1n;
    };
    const extents = [bytesAt(7n, Buffer.alloc(length, "a"))];
    const result = await search(extents, patterns, { portable, onMatches, maxMatches: length - 2 });
    expect(result).toMatchObject({ matches: length - 2, cut: false, bytesScanned: length });
    expect(next).toBe(BigInt(7 + length - 2));
  });

  test.each([1, 2, 2048, 4095])("the longest pattern is found %d bytes before a block or task ends", async (before) => {
    const needle = Buffer.from(Array.from({ length: PAGE }, (_, i) => 1 + ((i * i) % 251)));
    const data = Buffer.alloc(9 * MIB);
    const starts = [0.5, 1, 4, 8].map((mib) => mib * MIB - before);
    for (const start of starts) needle.copy(data, start);
    const { found } = await search([bytesAt(0n, data)], [exact(needle)], { portable });
    expect(found).toEqual(starts.map((start) => [BigInt(start), 0]));
  });
});

test("the last byte of the address space is searched", async () => {
  const { found, bytesScanned } = await search([bytesAt(2n ** 64n - 3n, Buffer.from("aba"))], [hex("61")]);
  expect(found.map(([address]) => address)).toEqual([2n ** 64n - 3n, 2n ** 64n - 1n]);
  expect(bytesScanned).toBe(3);
});

test("terabytes of zeroes count as scanned, and their edges complete matches", async () => {
  const end = BigInt(1 + 100 * TIB);
  const extents = [bytesAt(0n, Buffer.of(100)), zeroes(1n, 100 * TIB), bytesAt(end, Buffer.of(7))];
  const result = await search(extents, [hex("64000000"), hex("000007")]);
  expect(result).toMatchObject({ cut: false, bytesScanned: 100 * TIB + 2, bytesSkipped: 0 });
  expect(result.found).toEqual([
    [0n, 0],
    [end - 2n, 1],
  ]);
});

test("a pattern that matches zeroes is cut at the lowest matches", async () => {
  const result = await search([zeroes(2n, 100 * TIB)], [hex("00000000")], { alignment: 4, maxMatches: 2 });
  expect(result).toMatchObject({
    cut: true,
    bytesScanned: 10,
    found: [
      [4n, 0],
      [8n, 0],
    ],
  });
});

test.each(["none", "unmap"])("the page after a terabyte hole (%s) is found", async (how) => {
  const path = fileOf(Buffer.alloc(PAGE));
  truncateSync(path, TIB);
  appendFileSync(path, "needle");
  await using target = await startTarget(path, TIB + PAGE, how, PAGE, TIB - PAGE);
  const { found, skipped } = await search([target.extent], [exact("needle")]);
  expect(found).toEqual([[target.address + BigInt(TIB), 0]]);
  expect(skipped).toEqual([{ address: target.address + BigInt(PAGE), length: TIB - PAGE }]);
});

test("a file mapped a terabyte past its end is skipped from where it ends", async () => {
  await using target = await startTarget(fileOf("needle"), TIB);
  const result = await search([target.extent], [exact("needle")]);
  expect(result).toMatchObject({ matches: 1, bytesScanned: PAGE, bytesSkipped: TIB - PAGE });
});

test("a process that has ended is all skipped", async () => {
  await using target = await startTarget(fileOf("needle"), TIB);
  target.child.kill("SIGKILL");
  await target.child.exited;
  const result = await search([target.extent], [hex("??")]);
  expect(result).toMatchObject({ matches: 0, bytesScanned: 0, skipped: [{ address: target.address, length: TIB }] });
});

test("a short file is skipped from its last byte, and the search goes on", async () => {
  const fd = openSync(fileOf("..ab.a"), "r");
  const end = BigInt(TIB);
  const extents = [{ kind: "file", fd, offset: 2, address: 0n, length: TIB }, bytesAt(end, Buffer.from("bab"))];
  const result = await search(extents, [exact("ab")]).finally(() => closeSync(fd));
  expect(result.found).toEqual([
    [0n, 0],
    [end + 1n, 0],
  ]);
  expect(result).toMatchObject({ bytesScanned: 7, skipped: [{ address: 4n, length: TIB - 4 }] });
});

test("extents are taken only as they are needed, and their source is closed", async () => {
  let closed = false;
  function* endless() {
    try {
      for (let address = 0n; ; address += 16n) yield bytesAt(address, Buffer.from("needle"));
    } finally {
      closed = true;
    }
  }
  expect(await search(endless(), [exact("needle")], { maxMatches: 5000 })).toMatchObject({ matches: 5000, cut: true });
  expect(closed).toBe(true);
});

test("progress rises to the total", async () => {
  const steps = [];
  const extents = [bytesAt(0n, Buffer.alloc(9 * MIB)), { kind: "missing", address: 1n << 32n, length: 5 }];
  await search(extents, [hex("01")], { onProgress: (done) => steps.push(done) });
  expect(steps).toEqual([4 * MIB, 8 * MIB, 9 * MIB + 5]);
});

describe("a search that ends early leaves no thread", () => {
  const threads = () =>
    readdirSync("/proc/self/task").filter((tid) => {
      try {
        return readFileSync(`/proc/self/task/${tid}/comm`, "utf8") === "pagewalk-scan\n";
      } catch {
        return false;
      }
    }).length;
  const endless = (options) => search([zeroes(0n, 100 * TIB)], [hex("00")], { maxMatches: 1e15, ...options });

  test("when it is cancelled from the event loop", async () => {
    const controller = new AbortController();
    const outcome = endless({ signal: controller.signal, onMatches() {} }).catch((error) => error);
    await eventually(() => threads() >= scanCapabilities().threads);
    controller.abort("enough");
    expect(await outcome).toBe("enough");
    await eventually(() => threads() === 0);
  });

  test("when the receiver throws", async () => {
    const onMatches = () => {
      throw new Error("disk full");
    };
    await expect(endless({ onMatches })).rejects.toThrow("disk full");
    await eventually(() => threads() === 0);
  });
});

test.each([
  [[], 1, "1 to 10000 patterns"],
  [Array(10_001).fill(hex("00")), 1, "1 to 10000 patterns"],
  [[hex("")], 1, "1 to 4096 bytes"],
  [[exact(Buffer.alloc(4097))], 1, "1 to 4096 bytes"],
  [[hex("00")], 3, "power of two"],
])("a request that the kernel cannot hold is refused (%#)", async (patterns, alignment, message) => {
  await expect(search([], patterns, { alignment })).rejects.toThrow(message);
});

testWith("taskset")("threads follow the cores that the process may use", () => {
  const core = readFileSync("/proc/self/status", "utf8").match(/Cpus_allowed_list:\s*(\d+)/)[1];
  const script = 'console.log(JSON.stringify((await import("./native/scan/scan")).scanCapabilities()))';
  const { stdout } = Bun.spawnSync(["taskset", "-c", core, process.execPath, "-e", script], { cwd: root });
  expect(JSON.parse(stdout)).toEqual({ threads: 1, avx2: /\bavx2\b/.test(readFileSync("/proc/cpuinfo", "utf8")) });
});
