import { expect } from "bun:test";
import * as fc from "fast-check";
import { ModuleSymbols } from "../../../runtime/symbols/module-symbols";
import { peModules } from "../../../runtime/symbols/pe-module";
import { symbolText } from "../../../runtime/symbols/symbols";
import { testWithWine, windowsFixture, wineLibrary } from "../../support/wine";
import { exporter, loadedImage, objdump } from "./pe-support";

function symbolsOf({ base, image }, path = "C:\\exporter.dll") {
  const read = (address, length) => ({ bytes: image.slice(Number(address - base), Number(address - base) + length) });
  const images = [{ base, size: image.length, path, role: "program" }];
  return new ModuleSymbols(() => peModules({ read }, images), { ignoresCase: true });
}

testWithWine("sections, imports, functions and the build id agree with objdump", async () => {
  const loaded = await loadedImage(exporter());
  const symbols = symbolsOf(loaded);
  for (const section of loaded.sections.filter(({ name }) => name.length <= 8))
    expect(symbols.section(section.name)).toEqual([section]);
  const [, guid, age] = /signature (\w+) age (\d+)/.exec(loaded.headers);
  expect(symbols.modules()[0].buildId).toBe(guid + age);
  const slots = [...objdump("-t", exporter()).matchAll(/\(sec +(\d+)\).* (0x\w+) __imp_(Get\w+)$/gm)];
  expect(slots.length).toBeGreaterThan(2);
  for (const [, section, offset, name] of slots)
    expect(symbols.importAt(loaded.sections[section - 1].start + BigInt(offset))).toBe(name);

  const kernel = await loadedImage(wineLibrary("kernelbase.dll"));
  const map = symbolsOf(kernel).modules()[0].codeMap();
  const entries = [...kernel.headers.matchAll(/^ \w{16}:\t(\w{16}) (\w{16}) \w{16}$/gm)];
  expect(entries.length).toBeGreaterThan(1000);
  for (const [, start, end] of entries) expect(map.functionAt(BigInt(`0x${start}`)).end).toBe(BigInt(`0x${end}`));
});

testWithWine("an address is named only after the function that holds it", async () => {
  const symbols = symbolsOf(await loadedImage(exporter()));
  const [first, leaf, split] = ["first", "leaf", "split"].map((name) => symbols.resolve(name));
  const map = symbols.codeMapAt(first);
  const { end } = map.functionAt(first);
  const names = [first + 4n, end, symbols.resolve("exporter!#7"), leaf, leaf + 3n, split + 5n, symbols.resolve("#4")];
  expect(names.map((address) => symbolText(symbols.describe(address)))).toEqual([
    "first+0x4",
    undefined,
    "#7",
    "leaf",
    undefined,
    "split+0x5",
    "exported_value",
  ]);
  expect(map.functionAt(end)).toMatchObject({ start: end, names: [], kind: "function" });
  expect(map.functionAt(leaf)).toEqual({ start: leaf, end: split, names: ["leaf"], kind: "function" });
  expect(map.functionAt(split)).toEqual({ start: split, end: split + 10n, names: ["split"], kind: "function" });
  expect(map.functionAt(split + 5n)).toMatchObject({ start: split + 4n, kind: "fragment" });
  expect(map.functionAt(symbols.resolve("exported_value"))).toBeUndefined();
});

testWithWine("a forwarder that leads nowhere is an error", async () => {
  const symbols = symbolsOf(await loadedImage(exporter()));
  expect(symbols.resolve("chained")).toBe(symbols.resolve("EXPORTER.DLL!#7"));
  expect(() => symbols.resolve("ping")).toThrow("form a cycle");
  expect(() => symbols.resolve("to_unloaded")).toThrow('"nowhere.dll" is not loaded');
  expect(() => symbols.resolve("exporter!to_api_set")).toThrow("behind that API set is not known");
  for (const name of ["#60", "#99999", "FIRST"]) expect(() => symbols.resolve(`exporter!${name}`)).toThrow("no symbol");
});

testWithWine("a 32-bit image has exports and imports", async () => {
  const file = windowsFixture("windows/importer.c", ["-Wl,--export-all-symbols"], "i686-w64-mingw32-gcc");
  const loaded = await loadedImage(file);
  const symbols = symbolsOf(loaded);
  const table = objdump("-t", file);
  function addressOf(name) {
    const [, section, offset] = new RegExp(`\\(sec +(\\d+)\\).* (0x\\w+) ${name}$`, "m").exec(table);
    return loaded.sections[section - 1].start + BigInt(offset);
  }
  expect(symbols.resolve("variable")).toBe(addressOf("_variable"));
  expect(symbols.importAt(addressOf("__imp__LoadLibraryA@4"))).toBe("LoadLibraryA");
  expect(symbolText(symbols.describe(addressOf("_main") + 8n))).toBeUndefined();
});

testWithWine("damaged tables give an error or an address inside the module", async () => {
  const { base, image, sections } = await loadedImage(exporter());
  const tables = sections.filter(({ name }) => /^\.([eipx]data|buildid)/.test(name));
  const spans = [{ start: base, end: base + 1024n }, ...tables];
  const place = fc.oneof(...spans.map(({ start, end }) => fc.bigInt({ min: start - base, max: end - base })));
  const word = fc.oneof(fc.constantFrom(0, 1, 0x7fffffff, 0xffffffff), fc.nat(image.length));
  const property = fc.property(fc.array(fc.tuple(place, word), { minLength: 8, maxLength: 40 }), (changes) => {
    const damaged = Buffer.from(image);
    for (const [at, value] of changes) damaged.writeUInt32LE(value, Number(at & -4n));
    const [module] = symbolsOf({ base, image: damaged }).modules();
    const found = ["first", "chained", "ping", "#7"].flatMap((name) => module.definitions(name));
    for (const { address, refusal } of found) expect(refusal !== undefined || module.contains(address)).toBe(true);
    expect(module.buildId ?? "").toMatch(/^[0-9a-f]*$/);
    for (const { start, end } of module.sections().slice(0, 20)) {
      expect(module.contains(start) && module.contains(end - 1n)).toBe(true);
      for (let address = start; address < start + 1024n; address += 64n) {
        expect(module.symbolAt(address)?.offset ?? 0n).toBeGreaterThanOrEqual(0n);
        module.importAt(address);
        module.codeMap().functionAt(address);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
