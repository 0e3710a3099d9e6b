import { expect } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { engineEnv, testWithEngines as test } from "../../../support/engines";
import { eventually } from "../../../support/fixtures";
import { startServer } from "../../../support/server";
import { checkoutWithTrialPlugins } from "../../../support/volatility";
import { windowsImage } from "../../../support/windows-image";

let shared;
function start() {
  if (!shared) {
    const env = engineEnv();
    shared = { ...env, VOLATILITY3_LOCAL_REPOS: checkoutWithTrialPlugins(env) };
  }
  return startServer([], { env: shared });
}

const trial = (act) => ({ image_path: windowsImage("clean").path, plugin: "trial.Trial", params: { act } });

/** An orphan may stay a zombie where nothing reaps it. */
function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("a plugin that fails after three rows gives three rows, marked incomplete and not cached", async () => {
  await using server = await start();
  for (let round = 0; round < 2; round++) {
    const result = await server.call("memory_run_plugin", trial("fails"));
    expect(result).toMatchObject({ complete: false, cached: false, engine: "vol3" });
    expect(result.rows).toHaveLength(3);
  }
});

for (const ending of ["SIGKILL", "SIGTERM", "closed input"])
  test(`after ${ending} no worker is left, nor the file that it was writing`, async () => {
    await using server = await start();
    const pid = (await server.call("memory_run_plugin", trial("pid"))).rows[0].Number;
    const work = join(server.home, "cache/volatility/work");
    const isWriting = () => Bun.spawnSync(["ls", "-l", `/proc/${pid}/fd`]).stdout.includes(work);
    server.raw("memory_run_plugin", trial("hangs")).catch(() => {});
    while (!isWriting()) await Bun.sleep(20);
    if (ending === "closed input") server.close();
    else process.kill(server.pid, ending);
    await eventually(() => !isRunning(pid));
    expect(readdirSync(work)).toEqual([]);
  });
