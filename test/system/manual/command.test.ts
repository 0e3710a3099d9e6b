import { expect, test } from "bun:test";
import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../support/folders";
import { cli } from "../../support/server";
import { lua, writeSpecs } from "../../tools/specs/support";
import { filesIn, serveManual, writeManual } from "./support";

test("the server gives the files that --out writes, under a strict policy", async () => {
  await using site = await serveManual();
  const folder = await writeManual();
  expect(filesIn(folder).length).toBeGreaterThan(100);
  for (const file of filesIn(folder))
    expect(await (await fetch(site.url + file)).text()).toBe(readFileSync(join(folder, file), "utf8"));
  const head = await fetch(site.url, { method: "HEAD" });
  expect([head.status, head.headers.get("content-type"), await head.text()]).toEqual([
    200,
    "text/html; charset=utf-8",
    "",
  ]);
  expect(head.headers.get("content-security-policy")).toStartWith("default-src 'none'; script-src 'self';");
});

test("it listens on loopback, answers only to its own names, and only reads", async () => {
  await using site = await serveManual();
  const hexPort = site.port.toString(16).toUpperCase().padStart(4, "0");
  const listeners = readFileSync(`/proc/${site.pid}/net/tcp`, "utf8").match(
    new RegExp(`\\w+(?=:${hexPort} \\S+ 0A)`, "g"),
  );
  expect(listeners).toEqual(["0100007F"]);
  const status = async (path, options = {}) => (await fetch(site.url + path, options)).status;
  expect(await status("", { headers: { Host: `localhost:${site.port}` } })).toBe(200);
  for (const Host of ["other.example", `localhost.example:${site.port}`, "127.0.0.1.example"])
    expect(await status("", { headers: { Host } })).toBe(403);
  for (const method of ["POST", "PUT", "DELETE", "OPTIONS"]) expect(await status("", { method })).toBe(405);
  for (const path of ["nothing.html", "..%2fpagewalk", "%zz", "constructor"]) expect(await status(path)).toBe(404);
});

test("a busy port is refused if it was asked for, and passed over if not; Ctrl-C ends the server", async () => {
  await using first = await serveManual([]);
  await using second = await serveManual([]);
  expect(second.port).not.toBe(first.port);
  expect(await cli(["docs", "--port", first.port])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`Port ${first.port} is in use`),
  });
  expect((await fetch(first.url)).ok).toBe(true);
  first.child.kill("SIGINT");
  expect(await first.child.exited).toBe(0);
});

test.each([
  [["--port", "65536"], "from 0 to 65535"],
  [["--port", "-1"], "from 0 to 65535"],
  [["--port="], "from 0 to 65535"],
  [["--port", "1", "--out", "x"], "do not go together"],
  [["--out="], "needs a folder"],
  [["--force"], "only with --out"],
  [["crashes"], "follows no flag"],
])("docs %j is refused", async (args, reason) => {
  expect(await cli(["docs", ...args])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(reason) });
});

test("--out fills in what is missing, and replaces nothing", async () => {
  const folder = await writeManual();
  const [mine, index, page] = ["notes.txt", "index.html", "tools/run.html"].map((file) => join(folder, file));
  writeFileSync(mine, "notes");
  rmSync(index);
  expect(JSON.parse((await cli(["docs", "--out", folder, "--json"])).stdout)).toEqual({ index });
  expect(existsSync(index)).toBe(true);

  rmSync(index);
  writeFileSync(page, "edited");
  const refused = { exitCode: 1, stderr: expect.stringMatching(/run\.html" exists .* nothing was written/) };
  expect(await cli(["docs", "--out", folder])).toMatchObject(refused);
  expect([readFileSync(page, "utf8"), existsSync(index)]).toEqual(["edited", false]);

  const outside = join(scratchFolder(), "not yet there");
  rmSync(page);
  symlinkSync(outside, page);
  expect(await cli(["docs", "--out", folder])).toMatchObject(refused);
  expect(existsSync(outside)).toBe(false);

  expect((await cli(["docs", "--out", mine])).stderr).toStartWith("unavailable: The manual cannot be written");
  expect(readFileSync(mine, "utf8")).toBe("notes");
});

test("--force renews an older manual, and touches nothing else", async () => {
  const folder = await writeManual();
  const [mine, index, page] = ["notes.txt", "index.html", "tools/run.html"].map((file) => join(folder, file));
  const read = (path) => readFileSync(path, "utf8");
  const current = read(page);
  writeFileSync(mine, "notes");
  writeFileSync(page, "older");
  expect((await cli(["docs", "--out", folder])).stderr).toContain("Add --force");
  const force = () => cli(["docs", "--out", folder, "--force"]);
  expect((await force()).exitCode).toBe(0);
  expect([read(page), read(mine)]).toEqual([current, "notes"]);

  const refused = { exitCode: 1, stderr: expect.stringContaining("nothing was written") };
  rmSync(page);
  symlinkSync(mine, page);
  expect(await force()).toMatchObject(refused);
  rmSync(page);
  writeFileSync(index, "<title>My site</title>");
  expect(await force()).toMatchObject(refused);
  expect([read(index), read(mine), existsSync(page)]).toEqual(["<title>My site</title>", "notes", false]);
});

test("the served manual follows a spec that is added, changed and removed", async () => {
  const folder = scratchFolder();
  await using site = await serveManual(["--port", "0", "--specs", folder]);
  const page = () => fetch(`${site.url}tools/answer.html`);
  expect((await page()).status).toBe(404);
  for (const summary of ["Its first wording.", "Another wording."]) {
    writeSpecs({ answer: lua("return 1", { summary }) }, folder);
    expect(await (await page()).text()).toContain(summary);
  }
  rmSync(join(folder, "answer.yaml"));
  expect((await page()).status).toBe(404);
});
