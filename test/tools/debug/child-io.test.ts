import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { limits } from "../../../generated/limits";
import { eventually } from "../../support/fixtures";
import { testWith } from "../../support/needs";
import { startServer } from "../../support/server";
import { hasEnded } from "./observe";

let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const shell = async (text, more = {}) => (await server.call("run", { command: "sh", args: ["-c", text], ...more })).pid;
const io = (pid, input = {}) => server.call("child_io", { pid, ...input });

async function readToEnd(pid, first = {}) {
  const all = { stdout: "", stderr: "", dropped: 0 };
  for (let input = first; ; input = {}) {
    const reply = await io(pid, { wait_seconds: 20, ...input });
    expect(JSON.stringify(reply).length).toBeLessThan(limits.child_reply_characters + 500);
    all.stdout += reply.stdout;
    all.stderr += reply.stderr;
    all.dropped += reply.dropped_bytes ?? 0;
    if (reply.state === "exited" && !reply.more) return all;
  }
}

test.each([true, false])("1 MB of JSON-RPC look-alikes passes through intact (terminal: %p)", async (terminal) => {
  const errors = [];
  server.client.onerror = (error) => errors.push(error);
  const input = '{"jsonrpc":"2.0","id":1,"result":{}}\r\n\x03\x13'.repeat(25_000);
  const pid = await shell("exec cat", { terminal });
  expect(await readToEnd(pid, { input, close_stdin: true })).toEqual({ stdout: input, stderr: "", dropped: 0 });
  expect(errors).toEqual([]);
});

test("replies stay bounded and split no character, on both streams at once", async () => {
  const input = "é€😀\0\x01".repeat(20_000);
  const pid = await shell("exec tee /dev/stderr");
  expect(await readToEnd(pid, { input, close_stdin: true })).toEqual({ stdout: input, stderr: input, dropped: 0 });
});

test("half a character waits for its other half", async () => {
  const pid = await shell("printf 'a\\342\\202'; read x; printf '\\254\\342'");
  expect(await io(pid, { wait_for: "a" })).toMatchObject({ stdout: "a", more: false });
  expect((await readToEnd(pid, { input: "\n" })).stdout).toBe("€\ufffd");
});

test("unread output never blocks the program, and what is dropped is counted", async () => {
  const pid = await shell("seq 1000000", { terminal: false });
  await eventually(() => hasEnded(pid));
  const whole = Array.from({ length: 1_000_000 }, (_, at) => `${at + 1}\n`).join("");
  const first = await io(pid, { wait_for: "\n1000000\n" });
  expect(first).toMatchObject({ complete: false, more: true, dropped_bytes: whole.length - limits.child_output_bytes });
  expect(first.stdout + (await readToEnd(pid)).stdout).toBe(whole.slice(-limits.child_output_bytes));
});

test("a program that prints without end leaves other calls answered", async () => {
  const flood = await shell("exec yes", { terminal: false });
  expect((await readToEnd(await shell("echo heard"))).stdout).toBe("heard\n");
  expect(await io(flood, { signal: "KILL", wait_for: "never" })).toMatchObject({ signal: "SIGKILL", matched: false });
});

testWith("sed")("a C program's lines arrive as it prints them, unless stdout is a pipe", async () => {
  const ask = { input: "one\n", wait_for: "one\n" };
  expect((await io(await shell("exec sed s/x/y/"), ask)).stdout).toBe("one\n");
  const piped = await shell("exec sed s/x/y/", { terminal: false });
  expect(await io(piped, { ...ask, wait_seconds: 0.2 })).toMatchObject({ stdout: "", matched: false });
});

test("wait_for finds text that spans writes and calls, but not text already returned", async () => {
  const pid = await shell("exec cat >&2");
  expect(await io(pid, { input: "the go", wait_for: "go" })).toMatchObject({ stderr: "the go", matched: true });
  expect(await io(pid, { input: "ld", wait_for: "gold" })).toMatchObject({ stderr: "ld", matched: true });
  expect(await io(pid, { wait_for: "gold", wait_seconds: 0.1 })).toMatchObject({ matched: false, state: "running" });
  expect(await server.fail("child_io", { pid, wait_seconds: 41 })).toMatch(/^invalid_argument: .*40/);
});

test("a cancelled wait loses no output", async () => {
  const pid = await shell("exec cat");
  const cancel = new AbortController();
  const input = { pid, input: "kept", wait_for: "never", wait_seconds: 40 };
  const call = server.raw("child_io", input, { signal: cancel.signal });
  await eventually(() => readFileSync(`/proc/${pid}/io`, "utf8").includes("wchar: 4\n"));
  cancel.abort();
  await expect(call).rejects.toThrow();
  expect((await io(pid, { wait_for: "kept" })).stdout).toBe("kept");
});

test("input to a program that does not read is queued up to a limit", async () => {
  const pid = await shell("exec sleep 60");
  const input = "x".repeat(limits.child_input_bytes);
  expect((await io(pid, { input, wait_seconds: 0 })).pending_input_bytes).toBeGreaterThan(0);
  expect(await server.fail("child_io", { pid, input })).toMatch(/^limit_exceeded: .*child_input_bytes/);
});

test("input that cannot be delivered is an error", async () => {
  const pid = await shell("exec <&-; echo closed; exec sleep 60");
  await io(pid, { wait_for: "closed" });
  expect(await server.fail("child_io", { pid, input: "x" })).toMatch(/^invalid_state: .*closed/);
  await io(pid, { signal: 9, wait_seconds: 20 });
  expect(await server.fail("child_io", { pid, input: "x" })).toMatch(/^target_gone/);
});

test("signals go by name or number, and only to programs started by run", async () => {
  const pid = await shell("exec sleep 60");
  await io(pid, { signal: "stop" });
  await eventually(async () => (await io(pid)).state === "stopped");
  await io(pid, { signal: "SIGCONT" });
  for (const signal of ["SIGNOPE", 0, 65])
    expect(await server.fail("child_io", { pid, signal })).toMatch(/not a signal/);
  expect(await io(pid, { signal: 15, wait_seconds: 20 })).toMatchObject({ state: "exited", signal: "SIGTERM" });
  expect(await server.fail("child_io", { pid: server.pid, signal: "CONT" })).toMatch(/^not_found/);
});
