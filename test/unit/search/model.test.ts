// Snapshots, refinement and ranges, against plain loops over an address space built in memory.
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { refineSearch, Searches } from "../../../runtime/search/refine";
import { searchMemory } from "../../../runtime/search/search";
import { spillBytesInUse } from "../../../runtime/support/spill-file";

const PAGE = 4096;
const PAGES = 6;
// High, and astride a boundary of candidate blocks.
const BASE = 0xffff8000000fd000n;

function newCall(signal = new AbortController().signal) {
  const partial = [];
  return { signal, partial, progress() {}, warn() {}, markPartial: (message) => partial.push(message) };
}

/** Pages that hold only zeroes count as untouched, and reading one fails the test. */
function modelTarget(memory, lost = new Set()) {
  const end = BASE + BigInt(memory.length);
  const kindOf = (page) => {
    if (lost.has(page)) return "missing";
    return memory.subarray(page * PAGE, (page + 1) * PAGE).some(Boolean) ? "bytes" : "zeroes";
  };
  const space = {
    regions: () => [{ start: BASE, end, perms: "rw-p", offset: 0n, path: "" }],
    read(address, length) {
      const at = Number(address - BASE);
      if (kindOf(Math.floor(at / PAGE)) !== "bytes") throw new Error(`Page ${at / PAGE} must not be read`);
      return { bytes: memory.slice(at, at + length) };
    },
    *extents(start, stop) {
      for (let at = Number(start - BASE), last = Number(stop - BASE); at < last; ) {
        const length = Math.min(PAGE - (at % PAGE), last - at);
        const [kind, bytes] = [kindOf(Math.floor(at / PAGE)), memory.slice(at, at + length)];
        yield { kind, address: BASE + BigInt(at), length, bytes, reason: "unreadable" };
        at += length;
      }
    },
  };
  const symbols = { describe: () => ({}), resolve: BigInt };
  const target = { pointerSize: 8, space, symbols, verify() {}, reopen: () => target };
  return target;
}

const TYPES = {
  i8: [1, "getInt8"],
  u8: [1, "getUint8"],
  i16: [2, "getInt16"],
  u16: [2, "getUint16"],
  i32: [4, "getInt32"],
  u32: [4, "getUint32"],
  i64: [8, "getBigInt64"],
  u64: [8, "getBigUint64"],
  f32: [4, "getFloat32"],
  f64: [8, "getFloat64"],
};
const same = (a, b) => a === b || Object.is(a, b);
const TESTS = {
  changed: (now, was) => !same(now, was),
  unchanged: same,
  increased: (now, was) => now > was,
  decreased: (now, was) => now < was,
  equals: (now) => Number(now) === 0,
};

const place = fc.tuple(fc.nat(PAGES - 1), fc.integer({ min: -9, max: 9 })).map(([p, d]) => Math.max(0, p * PAGE + d));
const edits = fc.array(fc.tuple(place, fc.constantFrom(1, 2, 9, 5000), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff)), {
  maxLength: 5,
});
const step = fc.record({
  edits,
  test: fc.constantFrom(...Object.keys(TESTS)),
  lose: fc.option(fc.nat(PAGES - 1), { freq: 2 }),
});
const plan = fc.record({
  type: fc.constantFrom(...Object.keys(TYPES)),
  alignment: fc.constantFrom(undefined, 1, 2, 16),
  value: fc.constantFrom(undefined, 0),
  skip: fc.nat(9),
  first: edits,
  steps: fc.array(step, { minLength: 1, maxLength: 3 }),
});

test("any chain of refinements keeps what a plain loop keeps, and frees its files", async () => {
  const before = spillBytesInUse();
  const property = fc.asyncProperty(plan, async ({ type, alignment, value, skip, first, steps }) => {
    const [width, getter] = TYPES[type];
    const memory = new Uint8Array(PAGES * PAGE);
    const apply = (list) => list.map(([at, length, byte]) => memory.fill(byte, at, at + length));
    const view = new DataView(memory.buffer);
    const valueAt = (at) => view[getter](at, true);
    const lost = new Set();
    apply(first);
    let expected = [];
    for (let at = skip; at + width <= memory.length; at++)
      if (at % (alignment ?? width) === 0 && (value === undefined || TESTS.equals(valueAt(at))))
        expected.push([at, valueAt(at)]);
    const request = { type, alignment, value, start: String(BASE + BigInt(skip)) };
    let outcome = await searchMemory(modelTarget(memory, lost), request, newCall());
    for (const { edits, test, lose } of steps) {
      expect(outcome.rows.length).toBe(expected.length);
      apply(edits);
      if (lose !== null) lost.add(lose);
      const readable = expected.filter(([at]) => ![at, at + width - 1].some((x) => lost.has(Math.floor(x / PAGE))));
      const next = await refineSearch(outcome.search, { test, value: test === "equals" ? 0 : undefined }, newCall());
      outcome.rows.release();
      outcome = next;
      expect(next.dropped).toBe(expected.length - readable.length);
      expected = readable.filter(([at, was]) => TESTS[test](valueAt(at), was)).map(([at]) => [at, valueAt(at)]);
      const third = Math.floor(next.rows.length / 3);
      const rows = [...next.rows.slice(0, third), ...next.rows.slice(third, next.rows.length + 5)];
      expect(rows.map(({ address }) => address - BASE).join()).toBe(expected.map(([at]) => at).join());
      if (type[0] !== "f") expect(rows.map((row) => row.value).join()).toBe(expected.map(([, now]) => now).join());
    }
    outcome.rows.release();
  });
  await fc.assert(property, { seed: 2, numRuns: 120 });
  expect(spillBytesInUse()).toBe(before);
});

test("rows and a running refinement outlive their search, and a cancelled one leaves nothing", async () => {
  const before = spillBytesInUse();
  const searches = new Searches();
  const first = await searchMemory(modelTarget(new Uint8Array(3 << 20).fill(7)), { type: "u8" }, newCall());
  const id = searches.add(first.search);
  expect(spillBytesInUse() - before).toBe(3 << 20);

  const cancel = new AbortController();
  const cancelled = { ...newCall(cancel.signal), progress: () => cancel.abort(new Error("stop")) };
  await expect(refineSearch(searches.get(id), { test: "equals", value: 7 }, cancelled)).rejects.toThrow("stop");
  expect(spillBytesInUse() - before).toBe(3 << 20);

  const refining = refineSearch(searches.get(id), { test: "unchanged" }, newCall());
  searches.release(id);
  first.rows.release();
  const { rows } = await refining;
  expect(searches.has(id)).toBe(false);
  expect(rows.slice(rows.length - 1, rows.length)).toEqual([{ address: BASE + (3n << 20n) - 1n, value: 7 }]);
  expect(spillBytesInUse() - before).toBe(3 << 20);
  rows.release();
  expect(spillBytesInUse()).toBe(before);
});

test("a range finds what a plain loop does, for every type and alignment", async () => {
  const spot = fc.option(fc.nat(PAGE - 8), { nil: undefined });
  const alignments = fc.constantFrom(1, 2, 4, 8, 16, 256);
  const bytes = fc.array(fc.constantFrom(0, 0, 1, 0x7f, 0x80, 0xf0, 0xff), { minLength: 61, maxLength: 61 });
  const types = fc.constantFrom(...Object.keys(TYPES));
  const property = fc.asyncProperty(types, alignments, bytes, spot, spot, async (type, alignment, noise, a, b) => {
    const memory = new Uint8Array(PAGES * PAGE).map((_, at) => (at >> 12 === 2 ? 0 : noise[at % noise.length]));
    const [width, getter] = TYPES[type];
    const view = new DataView(memory.buffer);
    const valueAt = (at) => (at === undefined ? undefined : view[getter](at, true));
    const [min, max] = valueAt(a) > valueAt(b) ? [valueAt(b), valueAt(a)] : [valueAt(a), valueAt(b)];
    fc.pre((min ?? max) !== undefined && !Number.isNaN(min) && !Number.isNaN(max));
    const expected = [];
    for (let at = 0; at + width <= memory.length; at += alignment)
      if (valueAt(at) >= (min ?? -Infinity) && valueAt(at) <= (max ?? Infinity)) expected.push(at);
    const request = { type, alignment, min: min?.toString(), max: max?.toString() };
    const { rows } = await searchMemory(modelTarget(memory), request, newCall());
    expect(rows.slice(0, rows.length).map(({ address }) => Number(address - BASE))).toEqual(expected);
    rows.release();
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
