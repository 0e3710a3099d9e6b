import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fixture, startProcess } from "../../support/fixtures";
import { root, scratchFolder } from "../../support/folders";
import { testIf, testWith } from "../../support/needs";
import { binary, cli, startServer } from "../../support/server";

// An empty folder is mounted over the checkout, so neither node_modules nor the sources can be read.
const HIDE_CHECKOUT = [
  "unshare",
  "--map-root-user",
  "--mount",
  "sh",
  "-c",
  'mount -t tmpfs none "$0" && exec "$@"',
  root,
];
const canHide =
  Bun.which("unshare") && Bun.spawnSync([...HIDE_CHECKOUT, "test", "!", "-e", join(root, "node_modules")]).success;

testIf(canHide, "mount namespaces")("the binary alone finds and patches a value in a gigabyte", async () => {
  await using server = await startServer([], { prefix: HIDE_CHECKOUT });
  const { pid } = await server.call("run", { command: fixture("vault.c", ["-O2"]), args: ["1024"] });
  await server.call("child_io", { pid, wait_for: "ready\n", wait_seconds: 40 });

  const { rows: maps } = await server.callAll("maps", { pid });
  const heap = maps.find(({ start, end }) => BigInt(end) - BigInt(start) >= 2n ** 30n);
  const found = await server.call("mem_search", { pid, type: "i64", value: "123456789012" });
  expect(found).toMatchObject({ total: 1, complete: true });
  const { address } = found.rows[0];
  expect(BigInt(address) >= BigInt(heap.start) && BigInt(address) < BigInt(heap.end)).toBe(true);
  expect((await server.call("mem_read", { pid, address, type: "i64" })).values).toEqual(["123456789012"]);
  const yara = 'rule vault { strings: $a = "balance %ld" condition: $a }';
  expect((await server.call("mem_search", { pid, yara, module: "vault" })).total).toBeGreaterThan(0);

  await server.call("attach", { pid });
  const { registers } = await server.call("registers", { pid });
  const code = maps.find(
    ({ start, end }) => BigInt(registers.rip) >= BigInt(start) && BigInt(registers.rip) < BigInt(end),
  );
  expect(code.perms).toBe("r-xp");
  expect((await server.call("disassemble", { pid, address: registers.rip, count: 3 })).total).toBe(3);
  expect((await server.call("mem_write", { pid, address, type: "i64", value: "-42" })).previous).toBe(
    "141a99be1c000000",
  );
  await server.call("detach", { pid });
  expect((await server.call("child_io", { pid, input: "\n", wait_for: "\n" })).stdout).toBe("balance -42\n");
});

const INTERPRETERS = {
  python3: ["-uc", "b = bytearray(b'seal' + b'-1357'); print('ready'); input(); print(b.decode())"],
  node: [
    "-e",
    "const b = Buffer.from(['seal', '1357'].join('-')); console.log('ready'); process.stdin.on('data', () => console.log(String(b)))",
  ],
};

for (const [command, args] of Object.entries(INTERPRETERS)) {
  testWith(command)(`a value inside ${command} is found and patched`, async () => {
    await using server = await startServer([], { env: process.env });
    const { pid } = await server.call("run", { command, args });
    await server.call("child_io", { pid, wait_for: "ready\n" });
    await server.call("attach", { pid });
    const { rows } = await server.callAll("mem_search", { pid, text: "seal-1357", perms: "rw" });
    for (const { address } of rows) await server.call("mem_write", { pid, address: `${address}+5`, hex: "32343638" });
    await server.call("detach", { pid });
    expect((await server.call("child_io", { pid, input: "\n", wait_for: "\n" })).stdout).toBe("seal-2468\n");
  });
}

test("the MCP Inspector's CLI lists and calls tools", async () => {
  await using target = startProcess([fixture("vault.c", ["-O2"])]);
  await target.readLine();
  async function inspect(...args) {
    const home = scratchFolder();
    const inspector = join(root, "node_modules/.bin/mcp-inspector");
    const argv = [process.execPath, inspector, "--cli", binary(), "-e", `PAGEWALK_HOME=${home}`, "--method", ...args];
    return Bun.spawn(argv, { env: { PATH: process.env.PATH, HOME: home }, stderr: "inherit" }).stdout.json();
  }
  expect((await inspect("tools/list")).tools.map(({ name }) => name)).toContain("mem_search");
  const reply = await inspect(
    "tools/call",
    "--tool-name",
    "mem_read",
    "--tool-arg",
    `pid=${target.pid}`,
    "address=vault",
    "length=4",
  );
  expect(reply.structuredContent.hex).toBe("7f454c46");
});

test("the binary loads nothing from its working folder", async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, ".env"), "PAGEWALK_HOME=/planted\n");
  writeFileSync(join(cwd, "bunfig.toml"), 'preload = ["./planted.ts"]\n');
  writeFileSync(join(cwd, "planted.ts"), 'console.log("planted");\n');
  const { stdout } = await cli(["paths", "--json"], { cwd, env: { HOME: cwd, PAGEWALK_HOME: undefined } });
  expect(JSON.parse(stdout).home).toBe(join(cwd, ".pagewalk"));
});
