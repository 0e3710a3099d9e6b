// One machine, acquired by several real tools, must give the same answers from each file.
import { afterAll, describe, expect } from "bun:test";
import { pluginDefinitions } from "../../../../generated/plugins";
import { CAPTURE_PROGRAMS, CHOSEN_CAPTURES, capture, NEWEST_SERVER, newestServer } from "../../../support/captures";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";

const test = testWith(...CAPTURE_PROGRAMS);
const CAPTURE_TIME = 3_600_000;
const PLUGINS = pluginDefinitions.filter((one) => one.isShort && one.builtinParameters).map(({ name }) => name);
/** Cells that a running machine changes, and plugins to which the acquisition itself adds rows. */
const CHANGING = {
  pslist: ["state"],
  threads: ["state"],
  host: ["capture_time", "uptime_seconds"],
  cached_files: ["modify_time", "change_time", "access_time", "size", "pages", "cached_pages"],
};
const GROWING = ["cached_files", "dmesg", "lsmod", "lsof", "mounts"];
/** udev was looking at the disk to which the guest had just written its report, and autovacuum replaces the last. */
const PASSING_FILE = /^\/dev\/vdb$|^\/run\/udev\/data\/b254:16$|\/pg_internal\.init$/;
/** A closed socket that no process holds is gone within a minute. */
const CLOSED = ["TIME_WAIT", "FIN_WAIT2"];

const server = await startServer(["--toolsets", "image,triage,live"]);
afterAll(() => server.close());

/** Every short plugin's rows and triage's findings, and what each says that it lacks. */
async function ask(image_path) {
  const [rows, lacks] = [{}, {}];
  for (const plugin of PLUGINS) {
    const reply = await server.callAll("memory_run_plugin", { image_path, plugin, engine: "builtin", limit: 1000 });
    rows[plugin] = reply.rows;
    if (!reply.complete) lacks[plugin] = reply.warnings;
  }
  const { findings, complete, checks } = await server.call("memory_full_triage", { image_path, limit: 200 });
  if (!complete) lacks.triage = checks.filter(({ status }) => status !== "run");
  return { rows, findings, lacks };
}

const asked = new Map();
const answers = (path) => asked.get(path) ?? asked.set(path, ask(path)).get(path);

async function expectKdumpsToAgree({ elf, kdumps }) {
  expect(kdumps).not.toBeEmpty();
  for (const path of kdumps) {
    expect(await server.call("memory_analyze_image", { image_path: path })).toMatchObject({ format: "kdump" });
    expect(await answers(path)).toEqual(await answers(elf));
  }
}

test(
  "QEMU's kdump of a paused guest answers exactly as its ELF, and is searched whole",
  async () => {
    const { elf, kdumps, truth } = capture("6.12-la57");
    await expectKdumpsToAgree({ elf, kdumps });
    const [{ text, pid, physical }] = truth.markers;
    const { complete, rows } = await server.callAll("mem_search", { image_path: kdumps[0], text });
    expect({ complete, rows }).toEqual({
      complete: true,
      rows: expect.arrayContaining([expect.objectContaining({ address: physical, pid })]),
    });
  },
  CAPTURE_TIME,
);

if (CHOSEN_CAPTURES.includes(NEWEST_SERVER))
  describe(NEWEST_SERVER, () => {
    const alarms = (findings) => findings.filter(({ severity }) => !["low", "info"].includes(severity));

    test(
      "the clean server raises no alarm",
      async () => {
        const { findings, lacks } = await answers(newestServer().clean.elf);
        expect({ alarms: alarms(findings), lacks }).toEqual({ alarms: [], lacks: {} });
      },
      CAPTURE_TIME,
    );

    test(
      "each stand-in raises one",
      async () => {
        const { elf, truth } = newestServer().planted;
        const raised = alarms((await answers(elf)).findings);
        const isFound = (place) =>
          raised.some(({ pid, summary }) => pid === place || summary.includes(` on ${place}.`));
        expect(Object.keys(truth.planted)).toHaveLength(16);
        expect(Object.entries(truth.planted).filter(([, place]) => !isFound(place))).toEqual([]);
      },
      CAPTURE_TIME,
    );

    test("QEMU's kdump answers exactly as the ELF", () => expectKdumpsToAgree(newestServer().planted), CAPTURE_TIME);

    for (const tool of ["lime", "avml"]) {
      test(
        `${tool} answers as the ELF, but for what changed while it ran`,
        async () => {
          const { elf, truth, [tool]: path } = newestServer().planted;
          const [paused, live] = [await answers(elf), await answers(path)];
          const lasting = new Set(truth.processes.filter(({ exe }) => exe).map(({ pid }) => pid));
          const isLasting = ({ pid, path, state }) =>
            (pid === undefined ? !CLOSED.includes(state) : lasting.has(pid)) && !PASSING_FILE.test(path);
          const steady = (plugin, rows) =>
            rows
              .filter(isLasting)
              .map((row) => JSON.stringify(row, (key, value) => (CHANGING[plugin]?.includes(key) ? undefined : value)));
          for (const plugin of PLUGINS) {
            const [before, after] = [paused, live].map(({ rows }) => new Set(steady(plugin, rows[plugin])));
            const [lost, gained] = [
              [...before.difference(after)],
              GROWING.includes(plugin) ? [] : [...after.difference(before)],
            ];
            expect({ plugin, lost, gained }).toEqual({ plugin, lost: [], gained: [] });
          }
          expect(alarms(live.findings).filter(isLasting)).toEqual(alarms(paused.findings));
          expect(Object.keys(live.lacks).filter((name) => name !== "triage")).toEqual([]);
        },
        CAPTURE_TIME,
      );
    }
  });
