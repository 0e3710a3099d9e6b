import { expect } from "bun:test";
import { join } from "node:path";
import { engineEnv, testWithEngines } from "../../support/engines";
import { scratchFolder } from "../../support/folders";
import { linuxImage, serverImage } from "../../support/images";
import { cli, startServer } from "../../support/server";
import { testWithShared } from "../../support/shared";
import { fields, sql, writeSpecs } from "./support";

const EXAMPLES = ["listeners", "memory_by_file", "needed_libraries", "process_capabilities"];

testWithEngines("the example specs, one of each backend, install, pass their examples and serve a client", async () => {
  const env = engineEnv();
  for (const name of EXAMPLES) expect(await cli(["install-spec", name], { env })).toMatchObject({ exitCode: 0 });
  expect((await cli(["install-spec", "listeners"], { env })).stderr).toContain("--force");
  const images = ["--set", `linux_image=${linuxImage()}`, "--set", `server_image=${serverImage("clean")}`];
  const { checks } = JSON.parse((await cli(["check-specs", "--json", ...images], { env })).stdout);
  expect(checks.filter(({ status }) => status !== "ok")).toEqual([]);
  expect(checks).toHaveLength(9);

  await using server = await startServer([], { env });
  const { resources } = await server.client.listResources();
  expect(resources.map(({ name }) => name)).toContainValues(EXAMPLES.map((name) => `tools/${name}`));
  const image_path = linuxImage();
  const ours = await server.callAll("memory_run_plugin", { image_path, plugin: "credentials" });
  const theirs = await server.callAll("process_capabilities", { image_path });
  const summary = (rows, key) => rows.map((row) => [row.pid, row.euid, row[key] === "all"]);
  expect(summary(theirs.rows, "effective")).toEqual(summary(ours.rows, "capabilities"));
});

const plugin = (route, os = "linux", engine = "vol3") => ({
  target: ["image"],
  rows: fields({ cell: "text" }),
  backend: { kind: "plugin", [os]: { [engine]: route } },
});

testWithShared("linux-images")("a route's patterns do not backtrack", async () => {
  // On any name of a dozen characters, a backtracking engine spends seconds in the first branch.
  const pattern = String.raw`(?:.?.?.?.?.?)+[\x00\x01]|(.+)`;
  const route = (keys) => plugin({ plugin: "pslist", columns: { cell: "name" }, ...keys }, "linux", "builtin");
  const folder = writeSpecs({
    plain: route({}),
    by_when: route({ when: { name: pattern } }),
    by_match: route({ columns: { cell: { from: "name", match: pattern } } }),
  });
  await using server = await startServer(["--specs", folder]);
  const rows = async (tool) => (await server.callAll(tool, { image_path: linuxImage() })).rows;
  const all = await rows("plain");
  expect(all.length).toBeGreaterThan(20);
  expect([await rows("by_when"), await rows("by_match")]).toEqual([all, all]);
});

testWithEngines(
  "a spec sees a plugin's secrets only as memory_run_plugin shows them, and a case notices an edit",
  async () => {
    const folder = writeSpecs({
      by_volatility: plugin({ plugin: "linux.envars", columns: { cell: { from: "VALUE", match: "(.*)" } } }),
      by_builtin: plugin({ plugin: "envars", columns: { cell: "value" } }, "linux", "builtin"),
      by_query: sql("SELECT value AS cell FROM envars", { target: ["image"] }),
      by_gate: plugin({ plugin: "linux.keepass", columns: { cell: "Password" } }, "linux", "rust"),
    });
    const image_path = serverImage("clean");
    await using server = await startServer(["--specs", folder, "--deny", "sensitive"], { env: engineEnv() });
    const cells = async (tool, input, key = "cell") =>
      new Set((await server.callAll(tool, { image_path, ...input })).rows.map((row) => row[key] ?? ""));
    const shown = await cells("memory_run_plugin", { plugin: "envars" }, "value");
    expect([...shown].join()).toMatch(/redacted/i);
    for (const tool of ["by_volatility", "by_builtin", "by_query"]) {
      const got = await cells(tool);
      expect(got.size).toBeGreaterThan(5);
      expect([...got.difference(shown)], tool).toEqual([]);
      expect(await server.fail(tool, { image_path, allow_sensitive: true })).toContain("--deny sensitive");
    }
    expect(await server.fail("by_gate", { image_path })).toContain("--deny sensitive");

    await using kept = await startServer(["--specs", folder, "--case", join(scratchFolder(), "case")], {
      env: engineEnv(),
    });
    for (const [column, cell] of [
      ["name", "init"],
      ["pid", "1"],
    ]) {
      writeSpecs({ edited: plugin({ plugin: "pslist", columns: { cell: column } }, "linux", "builtin") }, folder);
      expect((await kept.call("edited", { image_path: linuxImage() })).rows[0]).toEqual({ cell });
    }
  },
);
