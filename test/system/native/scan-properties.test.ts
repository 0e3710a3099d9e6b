import { describe, expect, test } from "bun:test";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { fillTables } from "../../../native/scan/scan-keys";
import { patternOfSets } from "../../../native/scan/scan-pattern";
import { fixture, startProcess } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { plainSearch, search } from "./scan-support";

const PAGE = 4096;
const SIZE = 10 * 1024 * 1024;
const BAD_PAGES = [3, 7, 8, 40, 1024, 1500];
const SEED = Number(process.env.SEED ?? 1);

// Stretches of few distinct bytes, so that matches and near misses abound, between random ones.
const content = Buffer.alloc(SIZE);
for (let i = 0, state = 1; i < SIZE; i++) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  content[i] = i % 3000 < 1000 ? [0, 0, 0x01, 0x10][state >>> 30] : state >>> 24;
}
const path = join(scratchFolder(), "content");
writeFileSync(path, content);

/** Lays extents one after another, and says what each byte of them should read as. */
function layOut(steps, { base, pid, fd }) {
  const extents = [];
  const parts = [];
  let offset = 0;
  for (const { kind, gap, length: wanted } of steps) {
    offset = Math.min(offset + gap, SIZE);
    const length = Math.min(wanted, SIZE - offset);
    const address = base + BigInt(offset);
    const bytes = content.subarray(offset, offset + length);
    extents.push({ kind, address, length, pid, fd, offset, bytes, reason: "not_captured" });
    if (kind === "process") {
      for (let at = 0; at < length; ) {
        const size = Math.min(length - at, PAGE - ((offset + at) % PAGE));
        const bad = BAD_PAGES.includes(Math.floor((offset + at) / PAGE));
        const last = at > 0 && !bad && parts.at(-1).bytes ? parts.pop().length : 0;
        const good = bad ? undefined : bytes.subarray(at - last, at + size);
        parts.push({ address: address + BigInt(at - last), length: last + size, bytes: good });
        at += size;
      }
    } else parts.push({ address, length, bytes: { zeroes: Buffer.alloc(length), file: bytes, bytes }[kind] });
    offset += length;
  }
  return { extents, parts, edges: extents.map((extent) => extent.offset + extent.length) };
}

const bytesNear = (middle, distance) => new Uint8Array(256).map((_, byte) => Math.abs(byte - middle) <= distance);

/** Cuts a pattern from memory as the search should see it, across an extent, block or task boundary. */
function cutPattern({ edge, back, length, masks, deep = 0, spread }, { parts, edges }, base) {
  const boundaries = [...edges, ...[16, 256, 4096, 8192].map((kib) => kib * 1024)];
  const start = Math.min(
    SIZE - length,
    Math.max(0, boundaries[edge % boundaries.length] - (back % (length + 1)) - deep),
  );
  const bytes = Buffer.from(content.subarray(start, start + length));
  for (const part of parts) {
    const at = Number(part.address - base) - start;
    if (part.bytes && at < length && -at < part.length) part.bytes.copy(bytes, Math.max(0, at), Math.max(0, -at));
  }
  if (spread) return patternOfSets(Array.from(bytes, (byte, i) => bytesNear(byte, spread[i % spread.length])));
  return { bytes, mask: bytes.map((_, i) => masks[i % masks.length]) };
}

const upTo = (max, min = 0) => fc.noBias(fc.integer({ min, max }));
const kind = fc.constantFrom("process", "process", "file", "bytes", "zeroes", "missing");
const step = (length) => fc.record({ kind, gap: fc.constantFrom(0, 0, 0, 0, 1, 5, 4096), length });
const mask = fc.oneof({ weight: 5, arbitrary: fc.constant(0xff) }, fc.constantFrom(0, 0, 0x0f, 0xf0), upTo(255));
const shape = (length) =>
  fc.record({ edge: upTo(9999), back: upTo(9999), length, masks: fc.array(mask, { minLength: 1, maxLength: 9 }) });
const indicator = (length) =>
  fc.record({
    edge: upTo(9999),
    back: upTo(9999),
    length,
    deep: upTo(2000),
    masks: fc.constantFrom([0xff], [0xff], [0xff], [0xdf, 0xff], [0xff, 0xff, 0xf0]),
  });
const list = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength, size: "max" });
const anyLength = fc.oneof(upTo(4, 1), upTo(40, 1), upTo(40, 5), upTo(4096, 1), fc.constant(4096));

const CASES = {
  "a few patterns": [300, list(step(fc.oneof(upTo(9), upTo(9000))), 0, 12), list(shape(anyLength), 1, 6)],
  "up to 256 patterns": [25, list(step(upTo(6000)), 1, 8), list(shape(fc.oneof(upTo(12, 1), upTo(300, 4))), 4, 256)],
  "classes of bytes": [
    40,
    list(step(upTo(6000)), 1, 6),
    list(
      fc.record({
        edge: upTo(9999),
        back: upTo(9999),
        length: upTo(30, 1),
        spread: list(fc.constantFrom(0, 0, 0, 1, 20, 255), 1, 7),
      }),
      1,
      60,
    ),
  ],
  "thousands of patterns": [
    4,
    list(step(upTo(2000)), 2, 6),
    fc.constantFrom(1, 4, 7, 11).chain((least) => list(indicator(upTo(24, least)), 1000, 3500)),
  ],
  "thousands of tiny extents": [12, list(step(upTo(9)), 5000, 7000), list(shape(upTo(10, 1)), 1, 6)],
  "megabytes, over many tasks": [
    8,
    list(step(upTo(5_000_000)), 3, 5),
    list(shape(fc.oneof(upTo(40, 12), upTo(4096, 12))), 1, 5),
  ],
};

describe.each([false, true])("with portable: %p, the kernel agrees with a plain search", (portable) => {
  test.each(Object.keys(CASES))("on %s", async (name) => {
    const [numRuns, steps, shapes] = CASES[name];
    const holes = BAD_PAGES.flatMap((page) => [page % 2 ? "none" : "unmap", page * PAGE, PAGE]);
    await using child = startProcess([fixture("scan-target.c"), path, SIZE, ...holes].map(String));
    const target = { base: BigInt(await child.readLine()), pid: child.pid, fd: openSync(path, "r") };
    const options = fc.record({
      alignment: fc.constantFrom(1, 1, 1, 2, 4, 8, 64, 4096),
      maxMatches: fc.oneof(upTo(20), upTo(5000), fc.constant(50_000)),
    });
    let matches = 0;
    const agrees = fc.asyncProperty(steps, shapes, options, async (steps, shapes, options) => {
      const layout = layOut(steps, target);
      const patterns = shapes.map((shape) => cutPattern(shape, layout, target.base));
      const result = await search(layout.extents, patterns, { ...options, portable });
      expect(result).toEqual(plainSearch(layout.parts, patterns, options));
      matches += result.matches;
    });
    await fc.assert(agrees, { seed: SEED, numRuns, endOnFailure: true }).finally(() => closeSync(target.fd));
    expect(matches).toBeGreaterThan(numRuns);
  });
});

test("indicators of 8 bytes and more share one table, which agrees with a plain search", async () => {
  const bytes = content.subarray(0, 60_000);
  const extents = [{ kind: "bytes", address: 4097n, length: bytes.length, bytes }];
  const options = { alignment: 1, maxMatches: 1000 };
  const cuts = list(fc.tuple(upTo(19), upTo(2980, 1000), upTo(12)), 13, 200);
  const agrees = fc.asyncProperty(upTo(10, 8), cuts, async (least, cuts) => {
    const patterns = cuts.map(([stretch, at, more], index) => {
      const length = least + (index && more);
      return { bytes: bytes.subarray(3000 * stretch + at).subarray(0, length), mask: Buffer.alloc(length, 0xff) };
    });
    expect(fillTables(patterns, true)).toMatchObject({ tables: [{ stride: 4 }], rest: new Map() });
    const result = await search(extents, patterns, options);
    expect(result).toEqual(plainSearch(extents, patterns, options));
    expect(result.matches).toBeGreaterThanOrEqual(patterns.length);
  });
  await fc.assert(agrees, { seed: SEED, numRuns: 10, endOnFailure: true });
});
