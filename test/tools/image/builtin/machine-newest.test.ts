// A server with other names, paths and workloads, on the newest kernel. It is made only when PAGEWALK_TEST_CAPTURES names it.
import { afterAll, beforeAll, expect } from "bun:test";
import { CAPTURE_PROGRAMS, CHOSEN_CAPTURES, NEWEST_SERVER, newestServer } from "../../../support/captures";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { machineChecks } from "./machine-checks";

const test = testWith(...CAPTURE_PROGRAMS);
const CAPTURE_TIME = 3_600_000;

if (CHOSEN_CAPTURES.includes(NEWEST_SERVER)) {
  const server = await startServer(["--toolsets", "image,triage"]);
  beforeAll(() => void newestServer(), CAPTURE_TIME);
  afterAll(() => server.close());

  const whole = async (tool, input) => {
    const { rows, complete } = await server.callAll(tool, { image_path: newestServer().planted.elf, ...input });
    expect(complete).toBe(true);
    return rows;
  };

  for (const name of Object.keys(machineChecks(undefined, undefined))) {
    test(`${name}: as the server reported`, () =>
      machineChecks(newestServer().planted.truth, (plugin) => whole("memory_run_plugin", { plugin }))[name]());
  }

  test("accounts, history and files: as the server reported", async () => {
    const { commands, typed, files } = newestServer().planted.truth;
    const accounts = await whole("memory_run_plugin", { plugin: "accounts" });
    const said = commands["cat /etc/passwd"]
      .trim()
      .split("\n")
      .map((line) => line.split(":"));
    expect(accounts.map(({ user, uid, gid, home, shell }) => [user, uid, gid, home, shell].join())).toEqual(
      said.map(([user, , uid, gid, , home, shell]) => [user, uid, gid, home, shell].join()),
    );
    const history = (await whole("memory_run_plugin", { plugin: "cmdscan" })).filter(({ from_file }) => !from_file);
    expect(
      Array.from(Map.groupBy(history, ({ pid }) => pid).values(), (own) => own.map(({ command }) => command)),
    ).toContainEqual(typed.intruder);

    const rows = new Map((await whole("memory_list_dumpable_files", {})).map((row) => [row.path, row]));
    // The logs went on growing after the report.
    const settled = Object.entries(files).filter(([path]) => !path.endsWith(".log"));
    expect(settled.length).toBeGreaterThan(8);
    for (const [path, { uid, gid, mode, size, mtime, ctime }] of settled) {
      const row = rows.get(path);
      expect(row).toMatchObject({ uid, gid, size, mode: (mode & 0o7777).toString(8).padStart(4, "0") });
      expect(Date.parse(row.modify_time) / 1000).toBeCloseTo(mtime, 2);
      expect(Date.parse(row.change_time) / 1000).toBeCloseTo(ctime, 2);
    }
  });
}
