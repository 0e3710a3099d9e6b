// Runs YARA searches, with the matcher in this process, over an address space built in memory.

import { Coverage } from "../../../runtime/search/coverage";
import { Hits } from "../../../runtime/search/hits";
import { YaraMatcher } from "../../../runtime/search/matcher/yara-engine";
import { searchWith } from "../../../runtime/search/matcher/yara-search";
import { countLeading } from "../../../runtime/support/collections";

const BASE = 0xffff8000000fd000n;

/** Each region is a list of parts: bytes, `{ zeroes: length }` or `{ missing: length }`. `gap` lies before it. */
export function modelSpace(layout) {
  const extents = [];
  let address = BASE;
  const ranges = layout.map(({ gap = 0, parts }) => {
    address += BigInt(gap);
    const start = address;
    for (const part of parts) {
      const kind = part.zeroes ? "zeroes" : part.missing ? "missing" : "bytes";
      const length = part.zeroes ?? part.missing ?? part.length;
      if (length > 0) extents.push({ kind, address, length, bytes: part, reason: "unreadable" });
      address += BigInt(length);
    }
    return { start, end: address };
  });
  return {
    ranges: ranges.filter(({ start, end }) => end > start),
    read(from, length) {
      const [{ kind, bytes }] = this.extents(from, from + BigInt(length));
      if (kind !== "bytes") throw new Error(`${kind} memory must not be read`);
      return { bytes };
    },
    *extents(start, end) {
      const passed = countLeading(extents.length, (at) => extents[at].address + BigInt(extents[at].length) <= start);
      for (let at = passed; extents[at]?.address < end; at++) {
        const extent = extents[at];
        const from = Math.max(0, Number(start - extent.address));
        const to = Math.min(extent.length, Number(end - extent.address));
        const bytes = extent.kind === "bytes" ? extent.bytes.subarray(from, to) : undefined;
        yield { ...extent, address: extent.address + BigInt(from), length: to - from, bytes };
      }
    },
  };
}

const engine = new YaraMatcher();

/** `scans` counts the windows and seams that YARA-X scanned whole. */
export async function searchModel(space, source, options = {}) {
  const replies = [];
  const warnings = [];
  let scans = 0;
  const matcher = {
    send(request, bytes) {
      if (request.kind === "scan") scans++;
      const fill = (into) => {
        into.set(bytes);
        return into;
      };
      replies.push(...engine.answer(request, fill));
    },
    receive: async () => replies.shift(),
  };
  const call = { signal: new AbortController().signal, progress() {}, markPartial: (text) => warnings.push(text) };
  const coverage = new Coverage({ ranges: space.ranges, closedBytes: 0 });
  const hits = new Hits();
  const cut = await searchWith(matcher, { source, space, coverage, call, maxMatches: 1e6, ...options }, hits);
  const rows = hits
    .slice(0, hits.length)
    .map(
      ({ address, rule, string, length, text, hex }) =>
        `${address - BASE} ${rule} ${string} ${length} ${text ?? hex?.toHex()}`,
    );
  hits.release();
  return { rows, cut, warnings, scans, scanned: coverage.scanned, missed: coverage.missed };
}
