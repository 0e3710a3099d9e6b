// Files that are nearly a format that is read: each is named, and read or given a step that works.
import { afterAll, expect, test } from "bun:test";
import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { engineEnv, testWithEngines } from "../../../support/engines";
import { crashDump, lime, PAGE, saved } from "../../../support/image-containers";
import { testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { windowsImage } from "../../../support/windows-image";

const server = await startServer([], { env: engineEnv() });
afterAll(() => server.close());
const refusalOf = (image_path) => server.fail("memory_analyze_image", { image_path });

testWithEngines("a kernel bitmap dump (type 6) is named and read, as partial", async () => {
  const { path } = windowsImage("clean");
  const pslist = (image_path) => server.callAll("memory_run_plugin", { image_path, plugin: "pslist", engine: "vol3" });
  const dump = await pslist(saved(crashDump([{ start: 0, bytes: readFileSync(path) }], { type: 6 })));
  expect(dump).toMatchObject({ complete: false, rows: (await pslist(path)).rows });
  expect(dump.warnings).toContainEqual(expect.stringContaining("kernel bitmap dump (type 6)"));
});

testWith("zip")("an AFF4 volume is told from other zip files", async () => {
  const folder = dirname(saved("aff4://5f0c1f0e", "container.description"));
  writeFileSync(join(folder, "memory.raw"), Buffer.alloc(PAGE));
  for (const member of ["container.description", "memory.raw"])
    Bun.spawnSync(["zip", `${member}.zip`, member], { cwd: folder });
  expect(await refusalOf(join(folder, "container.description.zip"))).toMatch(/AFF4.*winpmem -e \*\/PhysicalMemory/);
  expect(await refusalOf(join(folder, "memory.raw.zip"))).toContain("unzip FILE");
});

const startingWith = (text) => Buffer.from(text.padEnd(2 * PAGE, "\0"), "latin1");

test.each([
  ["compress=1", deflateSync(lime()), "pigz -dz"],
  ["virsh save", startingWith("LibvirtQemudSave"), "virsh dump"],
  ["tar archive", startingWith(`${"a".padEnd(257, "\0")}ustar`), "tar -xf"],
])("%s is named", async (name, bytes, step) => {
  expect(await refusalOf(saved(bytes))).toMatch(new RegExp(`${name}.*${step}`));
});

test("a large .vmem without its .vmsn is read around the usual hole, as partial", async () => {
  const image_path = saved("", "a.vmem");
  truncateSync(image_path, 3 * 2 ** 30);
  writeFileSync(image_path, startingWith("above the hole"), { flag: "a" });
  const read = await server.call("mem_read", { image_path, address: 2 ** 32, type: "cstring" });
  expect(read).toMatchObject({ values: ["above the hole"], complete: false });
});
