import { expect, test } from "bun:test";
import { eventually } from "../../support/fixtures";
import { startServer } from "../../support/server";
import { signalDescendant } from "../../support/signals";
import { hasEnded, startCounters, statusOf, tracedThreads } from "./observe";

/** Runs a shell that starts `sleep` through each launcher, and returns its pid and theirs. */
async function startFamily(server, launchers) {
  const text = `${launchers.map((launcher) => `${launcher} sleep 60 & echo $!;`).join(" ")} echo end; wait`;
  const { pid } = await server.call("run", { command: "sh", args: ["-c", `trap '' TERM HUP; ${text}`] });
  const { stdout } = await server.call("child_io", { pid, wait_for: "end" });
  return [pid, ...stdout.match(/\d+/g).map(Number)];
}

test.each([
  ["closes stdin", (server) => void server.close()],
  ["sends SIGTERM", (server) => process.kill(server.pid, "SIGTERM")],
  ["sends SIGKILL", (server) => process.kill(server.pid, "SIGKILL")],
  ["kills the server's process group", (server) => process.kill(-server.pid, "SIGKILL")],
])("when the client %s, targets run on and programs end", async (_how, end) => {
  await using target = await startCounters();
  await using server = await startServer([], { prefix: ["setsid"] });
  const family = await startFamily(server, ["", "setsid"]);
  const held = await server.call("run", { command: "cat", stop_at_entry: true });
  const tracer = Number(statusOf(held.pid, "PPid"));
  await server.call("attach", { pid: target.pid });
  end(server);
  await eventually(() => [server.pid, tracer, held.pid, ...family].every(hasEnded));
  expect(tracedThreads(target.pid)).toEqual([]);
  await target.allAdvance();
});

test.each(["SIGKILL", "SIGTERM"])(
  "when the tracer gets %s, nothing stays stopped and a new one starts",
  async (signal) => {
    await using target = await startCounters();
    await using server = await startServer();
    const family = await startFamily(server, [""]);
    const waiting = server.fail("child_io", { pid: family[0], wait_for: "never" });
    await server.call("attach", { pid: target.pid });
    signalDescendant(Number(statusOf(family[0], "PPid")), signal);
    expect(await waiting).toMatch(/^unavailable: The tracer process ended/);
    await eventually(() => family.every(hasEnded));
    await target.allAdvance();
    const { warnings, threads } = await server.call("attach", { pid: target.pid });
    expect(warnings.join()).toContain("The tracer process ended");
    expect(threads.length).toBeGreaterThan(8);
  },
);
