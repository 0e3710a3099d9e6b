import { expect, test } from "bun:test";
import {
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { NamedFiles } from "../../../runtime/support/named-files";
import { nameFault } from "../../../runtime/support/paths";
import { scratchFolder } from "../../support/folders";

const KIND = { noun: "note", suffix: "", limit: { name: "note_bytes", bytes: 1 << 20 }, overwriteHint: "overwrite" };
const fresh = (...below) => new NamedFiles([crypto.randomUUID(), ...below], KIND);
const bytes = (text) => Buffer.from(text);
const text = async (files, name) => Buffer.from(await files.load(name)).toString();
const everyUse = (files, name) => [
  () => files.load(name),
  () => files.save(name, bytes("new"), { overwrite: true }),
  () => files.remove(name),
];

function outsideFile() {
  const path = join(scratchFolder("outside"), "secret");
  writeFileSync(path, "secret");
  return path;
}

test("a file is private, and is replaced only on request", async () => {
  const files = fresh("inner");
  expect(await files.list()).toEqual([]);
  const path = await files.save("größe 1.txt", bytes("one"));
  expect([statSync(path).mode & 0o777, statSync(dirname(path)).mode & 0o777]).toEqual([0o600, 0o700]);
  await expect(files.save("größe 1.txt", bytes("two"))).rejects.toThrow(/^invalid_state: .*overwrite/);
  expect(await text(files, "größe 1.txt")).toBe("one");
  await files.save("größe 1.txt", bytes("three"), { overwrite: true });
  expect(await files.list()).toMatchObject([{ name: "größe 1.txt", size: 5 }]);
  await expect(files.save("big", new Uint8Array(2 << 20))).rejects.toThrow("note_bytes");
  await files.remove("größe 1.txt");
  expect(readdirSync(files.folder)).toEqual([]);
  await expect(files.load("größe 1.txt")).rejects.toThrow(/^not_found/);
});

const ESCAPES = ["", ".", "..", "../a", "a/b", "/a", "a\\b", "..\\a", "C:a", "a\0", "a\nb", "\ud800", "x".repeat(201)];
const NOT_ON_WINDOWS = ["a:stream", "a.", "a ", "NUL", "con.txt", "COM1", "lpt¹", "aux .x", "a*", "LONGNA~1.TXT"];

test.each([...ESCAPES, ...NOT_ON_WINDOWS])("the name %j is refused", async (name) => {
  const files = fresh();
  for (const use of everyUse(files, name)) await expect(use()).rejects.toThrow(/^invalid_argument: The note name/);
  expect(() => fresh(name)).toThrow(/^invalid_argument/);
  expect(existsSync(files.folder)).toBe(false);
});

test("every name that is accepted is a file directly in the folder", async () => {
  const names = fc.string({ unit: fc.constantFrom(..."./\\: aA~1é\0%"), maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(names, async (name) => {
      fc.pre(!nameFault(name));
      const files = fresh();
      await files.save(name, bytes(name));
      expect(readdirSync(files.folder)).toEqual([name]);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a spelling that differs only in case is refused, for files and folders", async () => {
  const top = crypto.randomUUID();
  const files = new NamedFiles([top, "Game"], KIND);
  await files.save("Café", bytes("kept"));
  for (const name of ["CAFÉ", "Cafe\u0301"])
    for (const use of everyUse(files, name)) await expect(use()).rejects.toThrow("letter case");
  await expect(new NamedFiles([top, "game"], KIND).save("a", bytes(""))).rejects.toThrow("letter case");
  expect(await text(files, "Café")).toBe("kept");
});

test.each([
  ["link", symlinkSync],
  ["dangling link", (outside, path) => symlinkSync(`${outside}.new`, path)],
  ["hard link", linkSync],
  ["FIFO", (_, path) => Bun.spawnSync(["mkfifo", path])],
  ["folder", (_, path) => mkdirSync(path)],
])("a %s is neither read, written nor listed", async (_, plant) => {
  const [files, outside] = [fresh(), outsideFile()];
  await files.save("plain", bytes(""));
  plant(outside, files.pathOf("odd"));
  for (const use of everyUse(files, "odd")) await expect(use()).rejects.toThrow(/^denied: /);
  const skipped = [];
  expect((await files.list((path) => skipped.push(path))).map(({ name }) => name)).toEqual(["plain"]);
  expect(skipped).toEqual([files.pathOf("odd")]);
  expect([readdirSync(dirname(outside)), readFileSync(outside, "utf8")]).toEqual([["secret"], "secret"]);
});

test("a linked folder is refused at every level", async () => {
  for (const below of [[], ["inner"]]) {
    const [files, outside] = [fresh(...below), dirname(outsideFile())];
    symlinkSync(outside, below.length > 0 ? dirname(files.folder) : files.folder);
    for (const use of [...everyUse(files, "secret"), () => files.list()])
      await expect(use()).rejects.toThrow(/^denied: /);
    expect(readdirSync(outside)).toEqual(["secret"]);
  }
});

test("of simultaneous saves one wins, and a reader never sees a part", async () => {
  const files = fresh();
  const versions = [..."abcdefgh"].map((letter) => letter.repeat(200_000));
  const outcomes = await Promise.allSettled(versions.map((version) => files.save("note", bytes(version))));
  const winners = versions.filter((_, index) => outcomes[index].status === "fulfilled");
  expect(winners).toEqual([await text(files, "note")]);
  await Promise.all(
    versions.map(async (version) => {
      for (let round = 0; round < 10; round++) {
        await files.save("note", bytes(version), { overwrite: true });
        expect(versions.includes(await text(files, "note"))).toBe(true);
      }
    }),
  );
  expect(readdirSync(files.folder)).toEqual(["note"]);
});

test("a server killed before it removed its draft leaves a file that loads", async () => {
  const files = fresh();
  linkSync(await files.save("note", bytes("whole")), join(files.folder, ".draft-1"));
  expect(await text(files, "note")).toBe("whole");
  expect(await files.list()).toMatchObject([{ name: "note" }]);
});
