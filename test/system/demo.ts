// `bun run demo`: builds the binary, then does over MCP what an agent would.
import { fixture } from "../support/fixtures";
import { startServer } from "../support/server";

console.log("Building dist/pagewalk…\n");
await using server = await startServer();

async function show(tool, input, summary) {
  const began = performance.now();
  const result = await server.call(tool, input);
  console.log(
    `> ${tool} ${JSON.stringify(input)}\n  ${summary(result)}  (${Math.round(performance.now() - began)} ms)`,
  );
  return result;
}

const printed = ({ stdout }) => `the program prints ${JSON.stringify(stdout)}`;
const { pid } = await show("run", { command: fixture("vault.c", ["-O2"]), args: ["1024"] }, ({ pid }) => `pid ${pid}`);
await show("child_io", { pid, wait_for: "ready\n", wait_seconds: 40 }, printed);
const { rows } = await show(
  "mem_search",
  { pid, type: "i64", value: "123456789012" },
  ({ total, rows, bytes_scanned }) => `${total} match in ${bytes_scanned >> 20} MiB, at ${rows[0].address}`,
);
await show(
  "mem_write",
  { pid, address: rows[0].address, type: "i64", value: "42" },
  ({ previous }) => `it held ${previous}`,
);
const { stdout } = await show("child_io", { pid, input: "\n", wait_for: "\n" }, printed);
if (stdout !== "balance 42\n") throw new Error("The program did not print the patched value.");
