import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, fixture } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { startNetcap } from "./session";

const secret = join(scratchFolder(), "secret");
writeFileSync(secret, "SECRET contents of a file");
// A scene's sockets are numbered as it makes them.
const [NEAR, FAR] = [2, 3];

let netcap;
beforeAll(async () => {
  netcap = await startNetcap();
}, 120_000);
afterAll(() => netcap.close());

/** Starts a scene under netcap. It waits for `go`. */
async function scene(name, options = "{}") {
  const flags = name === "reuse" ? ["-w", "-DDIRECT_CALLS"] : ["-w"];
  const { pid } = await netcap.call("run", { command: fixture("netcap/calls.c", flags), args: [name, secret] });
  await netcap.call("child_io", { pid, wait_for: "ready\n", wait_seconds: 30 });
  await netcap.value(`netcap.start(${options})`, { pid });
  async function go(wait_for) {
    const { stdout } = await netcap.call("child_io", { pid, input: "\n", wait_for, wait_seconds: 30 });
    if (!wait_for) await netcap.exited(pid);
    return stdout;
  }
  return { pid, go, [Symbol.asyncDispose]: () => netcap.value(`netcap.discard{pid = ${pid}}`) };
}

test("every function records what it moved, once; peeks and failures record nothing", async () => {
  await using program = await scene("every_call");
  await program.go();
  const sent = "abcdefghefgh0123456789";
  expect(await netcap.script("return netcap.status()")).toMatchObject({ complete: true, result: { state: "ended" } });
  expect([await netcap.text(NEAR, "send"), await netcap.text(FAR, "recv")]).toEqual([sent, sent]);
  expect(await netcap.text(NEAR, "recv")).toBe("");
  const received = await netcap.value(`netcap.packets{connection = ${FAR}}`);
  expect(received.map(({ call, length }) => `${call} ${length}`).join()).toBe(
    "recv 2,read 2,readv 4,recvmsg 4,recvfrom 1,read 1,recv 1,recvfrom 7,read 0",
  );
  const [listener, near, far] = await netcap.value("netcap.connections()");
  expect(near).toMatchObject({ role: "client", remote_port: listener.local_port, closed: expect.any(String) });
  expect(far).toMatchObject({ role: "server", protocol: "tcp", local_port: listener.local_port });
  expect(Math.abs(Date.parse(near.opened) - Date.now())).toBeLessThan(3_600_000);
  expect(await netcap.value('netcap.search("62 63 64 65", {hex = true, direction = "recv"})')).toMatchObject([
    { connection: FAR, offset: 1, packet: received[0].number },
  ]);
});

test("after stop, save means the stopped recording and not one that was loaded meanwhile", async () => {
  await using program = await scene("every_call");
  await netcap.script('netcap.save("empty") netcap.load("empty")');
  await program.go();
  await netcap.script('netcap.stop() netcap.save("whole")');
  expect(await netcap.value('netcap.load("whole").sent')).toBe(22);
  expect(await netcap.fail("lua", { script: 'netcap.export{file = ".pcapng"}' })).toContain("starts with a dot");
});

test("bytes that never reach the program's memory are gaps", async () => {
  await using program = await scene("unseen_bytes");
  await program.go();
  expect([await netcap.text(NEAR, "send"), await netcap.text(FAR, "recv")]).toEqual(["head<6>tail", "<10>tail"]);
  expect((await netcap.script("netcap.status()")).complete).toBe(false);
});

test("datagrams have their peers", async () => {
  await using program = await scene("datagrams");
  await program.go();
  const [one, other] = (await netcap.value("netcap.connections()")).map(({ local_port }) => `127.0.0.1:${local_port}`);
  expect(await netcap.value("netcap.packets()")).toMatchObject([
    { call: "sendto", data: "ping", peer: other },
    { call: "recvfrom", data: "ping", peer: one },
    { call: "sendmmsg", data: "long", peer: other },
    { call: "sendmmsg", gap: true },
    { call: "recv", data: "lo", length: 4, gap: true },
  ]);
});

test("a short send records only what was taken", async () => {
  await using program = await scene("short_send");
  const taken = Number(await program.go("\n"));
  expect(taken).toBeLessThan(65_536);
  expect(await netcap.text(1, "send")).toBe("x".repeat(taken));
  expect(await netcap.value("netcap.connections()[1].protocol")).toBe("unix_stream");
});

test("a file that takes over a socket's descriptor is never recorded", async () => {
  await using program = await scene("reuse");
  await program.go("reused");
  // Nothing shows when the seventh was closed, so its write is withheld too.
  expect(await netcap.value('#netcap.search("socket")')).toBe(6);
  expect(await netcap.value("netcap.status().received")).toBe(0);
  expect(readFileSync(await netcap.value('netcap.save("reuse").path'), "latin1")).not.toContain("SECRET");
});

test("copies of a descriptor are one connection, whatever a child closes", async () => {
  await using program = await scene("copies");
  await program.go();
  expect(await netcap.text(NEAR, "send")).toBe("123");
  expect(await netcap.value("netcap.status()")).toMatchObject({
    connections: 3,
    gaps: 0,
    warnings: [expect.stringContaining("child")],
  });
});

test("sockets older than the recording have their real addresses", async () => {
  await using program = await scene("earlier");
  await program.go();
  const [near, far] = await netcap.value("netcap.connections()");
  expect(near).toMatchObject({ protocol: "tcp", remote_address: "127.0.0.1", remote_port: far.local_port, sent: 3 });
  expect(far).toMatchObject({ remote_port: near.local_port, received: 3, gaps: 0 });
});

test("an overflow leaves a gap, and no two bytes are joined across it", async () => {
  await using program = await scene("flood", "{ring_bytes = 65536}");
  await program.go("flooded");
  const { complete, warnings } = await netcap.script("netcap.status()");
  expect([complete, warnings.join()]).toEqual([false, expect.stringContaining("send found the ring full")]);
  await program.go();
  const text = await netcap.text(NEAR, "send");
  const lines = Array.from({ length: 2000 }, (_, number) => `${String(number).padStart(99, "0")}\n`).join("");
  const pieces = text.split("<?>");
  expect(pieces.pop()).toBe("after");
  expect(pieces[0].length).toBeGreaterThan(10_000);
  expect(pieces.join("")).toBe(lines.slice(0, pieces.join("").length));
});

test("past max_call_bytes and max_bytes, lengths are still exact", async () => {
  await using program = await scene("every_call", "{max_call_bytes = 3, max_bytes = 11}");
  await program.go();
  expect(await netcap.text(NEAR, "send")).toBe("abcdefg<1>efg<1>0<9>");
  expect(await netcap.value("netcap.status()")).toMatchObject({ sent: 22, received: 22, complete: false });
});

test("rows that another reader takes are a gap", async () => {
  await using program = await scene("flood");
  await program.go("flooded");
  await netcap.value("netcap.status()");
  await program.go();
  await netcap.call("hook_read", { pid: program.pid });
  expect((await netcap.script("netcap.status()")).complete).toBe(false);
  expect(await netcap.value(`netcap.stream{connection = ${NEAR}, direction = "send", offset = 199995}`)).toEqual([
    { offset: 199_995, data: "1999\n" },
    { offset: 200_000, gap: true },
  ]);
});

test("detach ends a recording, which keeps what came before and says so", async () => {
  await using program = await scene("flood");
  await program.go("flooded");
  await netcap.call("attach", { pid: program.pid });
  await netcap.call("detach", { pid: program.pid });
  expect(await netcap.value("netcap.status()")).toMatchObject({
    state: "ended",
    sent: 200_000,
    gaps: 0,
    complete: false,
  });
});

test("stop restores libc, and leaves the user's own hook and its rows", async () => {
  const { pid } = await netcap.call("run", { command: fixture("netcap/calls.c", ["-w"]), args: ["flood"] });
  await netcap.call("child_io", { pid, wait_for: "ready\n", wait_seconds: 30 });
  const code = async () => (await netcap.call("mem_read", { pid, address: "libc!send", length: 32 })).hex;
  const original = await code();
  const { hook_id } = await netcap.call("hook_add", { pid, address: "libc!listen" });
  await netcap.value("netcap.start()", { pid });
  expect(await code()).not.toBe(original);
  expect(await netcap.fail("lua", { pid, script: "netcap.start()" })).toContain("netcap.discard");
  await netcap.call("child_io", { pid, input: "\n", wait_for: "flooded", wait_seconds: 30 });
  expect(await netcap.value("netcap.stop()")).toMatchObject({ sent: 200_000, received: 200_000, complete: true });
  expect(await code()).toBe(original);
  expect((await netcap.call("hook_read", { pid })).rows).toMatchObject([{ hook_id }]);
  await netcap.value("netcap.discard()");
});

test("a receive that was already waiting at the start is a gap", async () => {
  const { pid } = await netcap.call("run", { command: fixture("netcap/calls.c", ["-w"]), args: ["waiting"] });
  await eventually(() => readFileSync(`/proc/${pid}/syscall`, "utf8").startsWith("45 "));
  expect((await netcap.script("netcap.start()", { pid })).warnings.join()).toContain("waiting to recv");
  expect(await netcap.value("netcap.packets()")).toMatchObject([{ direction: "recv", gap: true }]);
  await netcap.value("netcap.discard()");
});
