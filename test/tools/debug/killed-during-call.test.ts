import { expect, test } from "bun:test";
import { eventually, fixture, startProcess } from "../../support/fixtures";
import { startServer } from "../../support/server";
import { signalDescendant } from "../../support/signals";
import { descendants } from "../../system/soak/census";
import { kill } from "../../system/soak/chaos";
import { startSubject } from "./subject";

const KILLS = 100;
const hasNodes = (rows) => rows.some(({ label, count }) => label === "node" && count === 100);
const mainOf = (frames) => frames.find((frame) => frame.function === "main");

/** Each call, and what is true of a whole answer. */
const CASES = [
  ["heap", {}, ({ rows, resident }) => hasNodes(rows) && resident.files > 0],
  ["maps", {}, ({ rows }) => rows.some(({ path, resident_bytes }) => path === "[stack]" && resident_bytes > 0)],
  ["mem_search", { text: "soak-7-end" }, ({ rows }) => rows.some(({ symbol }) => symbol === "title")],
  ["backtrace", {}, ({ rows }) => rows.some(({ frames }) => mainOf(frames)?.line > 0)],
  ["variables", { expression: "head->next->value" }, ({ rows }) => rows[0].text === "8"],
  ["crash_report", {}, (answer) => JSON.stringify(answer).includes("soak.c")],
];

async function subject() {
  const program = startProcess([fixture("soak.c"), "7"]);
  await program.readLine();
  return program;
}

// The instant of a kill cannot be chosen, so kills are spread over the length of a call.
test.each(CASES)(
  "%s %j on a process that is killed meanwhile is right, partial or refused",
  async (tool, input, isRight) => {
    await using server = await startServer();
    let duration = 0;
    for (let round = 0; round < 3; round++) {
      await using program = await subject();
      const began = performance.now();
      expect(await server.call(tool, { pid: program.pid, ...input })).toSatisfy(isRight);
      duration = performance.now() - began;
    }
    for (let turn = 0; turn < KILLS; turn++) {
      await using program = await subject();
      const pending = server.raw(tool, { pid: program.pid, ...input });
      await Bun.sleep((duration * turn) / KILLS);
      program.child.kill("SIGKILL");
      const { isError, content, structuredContent: answer } = await pending;
      if (isError) expect(content[0].text).toMatch(/^(target_gone|invalid_state: .*has exited)/);
      else if (answer.complete !== false) expect(answer).toSatisfy(isRight);
    }
  },
  120_000,
);

test("heap is partial when its debug reader is killed, and so is a comparison with that snapshot", async () => {
  await using server = await startServer();
  await using program = await subject();
  const { pid } = program;
  const killer = setInterval(() => {
    for (const helper of descendants(server.pid)) if (helper.role === "debug-reader") kill(helper.pid);
  }, 1);
  // A reader may answer before it is killed.
  const untyped = await eventually(async () => {
    const answer = await server.call("heap", { pid });
    return !hasNodes(answer.rows) && answer;
  }, 60_000).finally(() => clearInterval(killer));
  expect(untyped).toMatchObject({
    complete: false,
    warnings: expect.arrayContaining([expect.stringContaining("ended with SIGKILL")]),
  });
  const compared = await server.call("heap", { pid, since: untyped.snapshot_id });
  expect(compared.complete).toBe(false);
  expect(compared.warnings).toContain("The snapshot was partial, so the differences may be wrong.");
}, 120_000);

test("resume reports the exit of a process that dies as the call begins", async () => {
  await using server = await startServer();
  for (let turn = 0; turn < KILLS; turn++) {
    const { pid, resume } = await startSubject(server, "endless");
    await resume({ wait_seconds: 0.01 });
    signalDescendant(pid, "SIGKILL");
    expect(await resume()).toMatchObject({ state: "exited", signal: "SIGKILL" });
  }
}, 120_000);
