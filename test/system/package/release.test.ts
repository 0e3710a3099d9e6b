import { expect, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packageSection, thirdPartyLicences } from "../../../codegen/release/licences";
import { version } from "../../../package.json";
import { root, scratchFolder } from "../../support/folders";
import { testWith } from "../../support/needs";
import { cli } from "../../support/server";

// By package: a holder named in its licence. ajv is only the SDK's dependency, and YARA-X ships no licence file.
const HOLDERS = {
  zod: "Colin McDonnell",
  wasmoon: "PUC-Rio",
  "@virustotal/yara-x": "YARA-X Authors",
  ajv: "Poberezkin",
  minisearch: "Ongaro",
};

testWith(
  "x86_64-w64-mingw32-gcc",
  "xz",
  "zip",
  "unzip",
  "dpkg",
)(
  "a release is two archives with their licences, and checksums",
  async () => {
    const folder = scratchFolder("release");
    // xz's default level would take minutes.
    const env = { ...process.env, XZ_OPT: "-0 -T0" };
    await Bun.$`${process.execPath} run release ${folder}`.cwd(root).env(env).quiet();
    const [linux, windows] = ["linux", "windows"].map((system) => `pagewalk-${version}-${system}-x64`);
    expect(await Bun.$`sha256sum -c SHA256SUMS`.cwd(folder).text()).toBe(`${linux}.tar.xz: OK\n${windows}.zip: OK\n`);
    await Bun.$`tar -xJf ${linux}.tar.xz && unzip -q ${windows}.zip`.cwd(folder);

    for (const [name, program] of [
      [linux, "pagewalk"],
      [windows, "pagewalk.exe"],
    ]) {
      expect(readdirSync(join(folder, name)).sort()).toEqual([
        "LICENSE",
        "NOTICE",
        "THIRD-PARTY-LICENSES.txt",
        program,
      ]);
      const text = readFileSync(join(folder, name, "THIRD-PARTY-LICENSES.txt"), "utf8");
      const sections = text.split(/\n\n={100}\n/);
      const sectionOf = (title) => sections.find((section) => section.startsWith(`${title} `));
      for (const [library, holder] of Object.entries(HOLDERS)) expect(sectionOf(library)).toContain(holder);
      expect(sectionOf("Bun")).toContain("JavaScriptCore");
      expect(sectionOf("ts-morph")).toBeUndefined();
      expect(text.includes("The mingw-w64 runtime")).toBe(name === windows);
    }
    expect((await cli(["--version"], { program: join(folder, linux, "pagewalk") })).stdout).toContain(version);
    expect(
      await Bun.file(join(folder, windows, "pagewalk.exe"))
        .slice(0, 2)
        .text(),
    ).toBe("MZ");
  },
  240_000,
);

test("a bundled package with no licence text stops the release", () => {
  const folder = join(scratchFolder(), "node_modules/outer/node_modules/@scope/bare");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "name": "@scope/bare" }');
  expect(() => thirdPartyLicences(root, "linux", [join(folder, "lib/a.js")])).toThrow("@scope/bare has no licence");
});

test("the crates inside a package's WebAssembly are named, with the place of their licences", () => {
  const text = packageSection(join(root, "node_modules/gecko-profiler-demangle"));
  expect(text).toMatch(/^https:\/\/docs\.rs\/crate\/cpp_demangle\/[\d.]+\/source\/$/m);
  expect(packageSection(join(root, "node_modules/wasmoon"))).not.toContain("crates");
});
