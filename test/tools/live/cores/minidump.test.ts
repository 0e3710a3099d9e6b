import { afterAll, beforeAll, expect, test } from "bun:test";
import { describeAddressSpace } from "../../../support/conformance";
import { startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { openCore, saved } from "./support";
import { syntheticMinidump } from "./synthetic-minidump";

const withDumps = testWithShared("windows/minidumps");
let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

withDumps("a real x86 minidump", async () => {
  const core_path = shared("windows/minidumps/test.dmp");
  const info = await server.call("process_info", { core_path });
  expect(info).toMatchObject({ pointer_size: 4, name: "test_app.exe", threads: [{ tid: 3060 }, {}], complete: false });
  expect((await server.call("modules", { core_path })).total).toBe(13);
  const { halt, symbols } = openCore(core_path);
  expect(halt.crash).toEqual({ tid: 3060, exceptionCode: 0xc0000005, faultAddress: 0x45n, access: "write" });
  const { eip, esp } = halt.threads[0].registers;
  expect(symbols.describe(eip)).toEqual({ module: "test_app.exe", offset: 0x429en });
  expect(["TEST_APP.EXE+0x429e", "Test_App+0x429e"].map((name) => symbols.resolve(name))).toEqual([0x40429en, eip]);
  const { rows } = await server.call("mem_inspect", { core_path, address: String(esp), length: 64 });
  expect(rows.some(({ points_to }) => points_to?.includes("test_app.exe"))).toBe(true);
  expect(String(info.warnings)).toContain("r-x throughout, its globals too");
  // It lists no regions, so it cannot show an address to be unmapped.
  expect(await server.fail("mem_read", { core_path, address: "0x20000000" })).toContain("left out of the dump");
});

withDumps("a real x64 minidump", async () => {
  const core_path = shared("windows/minidumps/invalid-parameter.dmp");
  expect((await server.call("process_info", { core_path })).threads).toHaveLength(6);
  expect((await server.call("modules", { core_path })).total).toBe(31);
  const { halt, symbols, damage } = openCore(core_path);
  expect({ crash: halt.crash, damage }).toMatchObject({ crash: { tid: 5896, exceptionCode: 0xc000000d }, damage: [] });
  expect(symbols.describe(halt.threads[0].registers.rip).module).toBe("CrashTest.exe");
});

test.each([32, 64])("a synthetic %d-bit minidump with full memory", async (bits) => {
  const core_path = saved(syntheticMinidump(bits));
  expect(await server.call("process_info", { core_path, allow_sensitive: true })).toMatchObject({
    args: ["C:\\My Apps\\app.exe", "--token=hunter2", "two words", 'a"b'],
    environment: [{ name: "=C:" }, { name: "Path", value: "C:\\bin" }],
    cwd: "C:\\work\\",
    threads: [{ tid: 7, name: "worker" }],
    complete: true,
  });
  expect(JSON.stringify(await server.call("process_info", { core_path }))).not.toContain("hunter2");
  expect((await server.call("maps", { core_path })).rows.map(({ perms }) => perms)).toEqual([
    "rw-p",
    "---p",
    "r--p",
    "r-xp",
  ]);
  expect((await server.call("mem_read", { core_path, address: "app+0x10", length: 2 })).hex).toBe("9090");
  const search = await server.call("mem_search", { core_path, text: "the end." });
  expect(search).toMatchObject({ rows: [{ address: "0x10ff8" }], complete: false });
  // The guard page is not missing from the dump, as the readable page after it is.
  expect(await server.call("mem_search", { core_path, text: "the end.", end: "0x30000" })).toMatchObject({
    bytes_skipped: 4096,
    complete: true,
  });
  expect(await server.fail("mem_read", { core_path, address: "0x20000" })).not.toContain("left out");
  expect(openCore(core_path).halt.crash).toBeUndefined();
});

test("a 64-bit minidump of a 32-bit process warns of its pointers", async () => {
  const warnings = async (...shape) =>
    String((await server.call("maps", { core_path: saved(syntheticMinidump(...shape)) })).warnings);
  expect(await warnings(64, 9, "C:\\Windows\\System32\\wow64cpu.dll")).toContain("64-bit dump of a 32-bit process");
  expect(await warnings(64)).not.toContain("32-bit");
});

test("a minidump of another architecture is refused by name", async () => {
  expect(await server.fail("maps", { core_path: saved(syntheticMinidump(64, 6)) })).toMatch(/^unsupported: .*Itanium/);
});

describeAddressSpace("a minidump", () => ({
  space: openCore(saved(syntheticMinidump())).space,
  known: { address: 0x10ff8n, bytes: new TextEncoder().encode("the end.") },
  close() {},
}));
