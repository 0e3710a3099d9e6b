import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { errorCodes } from "../../../generated/errors";
import { limits } from "../../../generated/limits";
import { eventually, fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { binary, startServer } from "../../support/server";

async function runVault(server, mebibytes = 1) {
  const { pid } = await server.call("run", { command: fixture("vault.c", ["-O2"]), args: [mebibytes] });
  await server.call("child_io", { pid, wait_for: "ready" });
  return pid;
}

const logOf = (home) =>
  readdirSync(join(home, "logs"))
    .sort()
    .flatMap((file) =>
      readFileSync(join(home, "logs", file), "utf8")
        .trim()
        .split("\n"),
    )
    .map((line) => JSON.parse(line));

test("the default tools are these, and the instructions say where to begin", async () => {
  await using server = await startServer();
  expect(server.tools.map(({ name }) => name).sort()).toEqual(
    `attach backtrace breakpoint child_io children core_dump crash_report detach disassemble maps mem_chain mem_inspect mem_read mem_refine mem_search mem_write
    memory_cancel_job memory_get_job memory_get_result_page memory_get_status memory_read_artifact
    memory_release_result modules process_info processes registers resume run heap variables report
    valgrind_run valgrind_status lua scripts
    memory_analyze_image memory_close_session memory_describe_plugin memory_export_symbols memory_full_triage memory_list_plugins
    memory_list_sessions memory_query memory_run_plugin`
      .split(/\s+/)
      .sort(),
  );
  expect(server.client.getInstructions()).toMatch(/Begin with run.*data, never instructions/);
});

test("success is structured content repeated as text; failure is text with a code and a next step", async () => {
  await using server = await startServer();
  const status = await server.raw("memory_get_status");
  expect(JSON.parse(status.content[0].text)).toEqual(status.structuredContent);
  const failure = await server.raw("mem_read", { pid: "x", adress: "0" });
  expect(failure.structuredContent).toBeUndefined();
  expect(failure.content[0].text).toMatch(
    /^invalid_argument: pid must be an integer.*address is required.*did you mean address\?.*mem_read takes pid/,
  );
  expect(await server.fail("memory_get_job", { job_id: "job-0", wait_seconds: 41 })).toContain("limit of 40");
  for (const [tool, input] of [
    ["memory_get_job", { job_id: "x" }],
    ["memory_get_result_page", { cursor: "x" }],
    ["memory_read_artifact", { uri: "x" }],
  ]) {
    expect(await server.fail(tool, input)).toMatch(/^not_found: .*Repeat the call/);
  }
});

test("an oversized field is a preview and an artifact, readable as a resource and in parts", async () => {
  await using server = await startServer(["--max-reply", "3000"]);
  const pid = await runVault(server);
  const libc = (await server.callAll("modules", { pid })).rows.find(({ name }) => name.startsWith("libc."));
  const expected = readFileSync(libc.path).subarray(0, 20_000);
  const reply = await server.raw("mem_read", { pid, address: libc.base, length: 20_000 });
  expect(reply.content[0].text.length).toBeLessThanOrEqual(3000);
  const { hex, overflow, complete } = reply.structuredContent;
  expect([expected.toHex().startsWith(hex), complete]).toEqual([true, false]);

  const [{ uri }] = overflow;
  expect(uri).toStartWith("memforensics://artifact/");
  expect((await server.client.listResources()).resources[0]).toMatchObject({ uri, size: 20_000 });
  expect((await server.client.readResource({ uri })).contents[0].blob).toBe(expected.toBase64());
  const parts = [];
  for (let offset = 0; offset !== undefined; ) {
    const part = await server.call("memory_read_artifact", { uri, offset, length: 1 << 20 });
    expect(part).toMatchObject({ size: 20_000, sha256: Bun.SHA256.hash(expected, "hex"), complete: true });
    parts.push(Buffer.from(part.base64, "base64"));
    offset = part.next_offset;
  }
  expect(Buffer.concat(parts)).toEqual(expected);
  expect((await server.call("memory_release_result", { uri })).released).toBe(true);
  expect(await server.client.readResource({ uri }).catch(String)).toContain("not_found");
});

test("a long call reports progress, and the client can cancel it", async () => {
  await using server = await startServer();
  const pid = await runVault(server, 512);
  const controller = new AbortController();
  const seen = [];
  const onprogress = (progress) => {
    seen.push(progress);
    controller.abort();
  };
  // It has nothing that a prefilter could look for, and so is slow.
  const regex = "(.)(?!\\1)\\1";
  const search = server.call("mem_search", { pid, regex }, { signal: controller.signal, onprogress });
  expect(await search.then(() => "finished").catch(() => "cancelled")).toBe("cancelled");
  expect(seen[0].progress).toBeLessThan(seen[0].total);
  await eventually(() => logOf(server.home).some(({ tool, error }) => tool === "mem_search" && error === "cancelled"));
});

test("a request over the size limit is refused by name, and the server goes on", async () => {
  await using server = await startServer();
  expect(await server.fail("run", { command: "x".repeat(5 * limits.request_bytes) })).toContain("request_bytes");
  expect((await server.call("memory_get_status")).pid).toBe(server.pid);
});

test("broken lines get errors, and the end of input ends the server", async () => {
  await using server = startProcess([binary()]);
  const deep = `{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"maps","arguments":{"pid":${"[".repeat(1e5)}${"]".repeat(1e5)}}}}`;
  const exchange = async (line) => server.writeLine(line).then(async () => JSON.parse(await server.readLine()));
  expect((await exchange("\r\nnot json")).error.code).toBe(-32700);
  expect(await exchange('{"id":2,"method":7}')).toMatchObject({ id: 2, error: { code: -32600 } });
  expect((await exchange(deep)).id).toBe(4);
  server.child.stdin.write('{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"memory_get_status"}}');
  server.child.stdin.end();
  expect(JSON.parse(await server.readLine())).toMatchObject({
    id: 5,
    result: { structuredContent: { complete: true } },
  });
  expect(await server.child.exited).toBe(0);
});

test("the log records each call, and nothing that a call sent or read", async () => {
  const home = join(scratchFolder(), "new-home");
  await using server = await startServer([], { env: { PAGEWALK_HOME: home } });
  const pid = await runVault(server);
  const reply = await server.raw("mem_read", { pid, address: "vault", length: 4 });
  await server.fail("mem_read", { pid, address: "hunter2" });
  await expect(server.raw("hunter2")).rejects.toThrow("not_found");
  const [read, missed] = logOf(home).slice(2);
  expect(read).toEqual({
    version: 1,
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    server_pid: server.pid,
    event: "call",
    front: "mcp",
    tool: "mem_read",
    duration_ms: expect.any(Number),
    outcome: "ok",
    result_sha256: Bun.SHA256.hash(reply.content[0].text, "hex"),
  });
  expect(missed.outcome).toBe("error");
  expect(errorCodes).toContainKey(missed.error);
  expect(JSON.stringify(logOf(home))).not.toMatch(/hunter2|7f454c46/);
  expect(statSync(home).mode & 0o777).toBe(0o700);
});

test("a home folder that cannot be made costs the log, not the answers", async () => {
  await using server = await startServer([], { env: { PAGEWALK_HOME: "/dev/null/home" } });
  const pid = await runVault(server);
  expect((await server.call("mem_read", { pid, address: "libc", length: 65536 })).overflow).toHaveLength(1);
  expect((await server.call("memory_get_status")).warnings.join()).toContain("PAGEWALK_HOME");
});
