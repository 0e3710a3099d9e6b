import { scan } from "../../../native/scan/scan";

/** A pattern from hex in which any digit may be `?`. */
export function hex(text) {
  const digits = text.replaceAll(" ", "");
  return {
    bytes: Buffer.from(digits.replaceAll("?", "0"), "hex"),
    mask: Buffer.from(digits.replace(/[^?]/g, "f").replaceAll("?", "0"), "hex"),
  };
}

export const exact = (bytes) => ({ bytes: Buffer.from(bytes), mask: Buffer.from(bytes).fill(0xff) });
export const bytesAt = (address, bytes) => ({ kind: "bytes", address, length: bytes.length, bytes });

/** The summary, with every match as `[address, pattern]` in `found`. */
export async function search(extents, patterns, options = {}) {
  const found = [];
  const summary = await scan({
    extents,
    patterns,
    alignment: 1,
    maxMatches: 1e6,
    signal: new AbortController().signal,
    onMatches: (addresses, indexes) => addresses.forEach((address, i) => void found.push([address, indexes[i]])),
    ...options,
  });
  return { ...summary, found };
}

/** The same answer the slow way, from ascending `{ address, length, bytes }`, where a hole has no bytes. */
export function plainSearch(parts, patterns, { alignment = 1, maxMatches = 1e6 } = {}) {
  const runs = [];
  for (const { address, length, bytes } of parts.filter((part) => part.length > 0)) {
    const last = runs.at(-1);
    if (last && !last.bytes === !bytes && last.address + BigInt(last.length) === address) {
      last.length += length;
      last.bytes &&= Buffer.concat([last.bytes, bytes]);
    } else runs.push({ address, length, bytes });
  }
  const result = { matches: 0, cut: false, bytesScanned: 0, bytesSkipped: 0, skipped: [], found: [] };
  for (const { address, length, bytes: data } of runs) {
    if (!data) {
      result.bytesSkipped += length;
      if (result.skipped.length < 16) result.skipped.push({ address, length });
      continue;
    }
    for (let at = Number(-address & BigInt(alignment - 1)); at < length; at += alignment) {
      for (let index = 0; index < patterns.length; index++) {
        const { bytes, mask, sets } = patterns[index];
        let i = 0;
        while (i < bytes.length && at + i < length && ((data[at + i] ^ bytes[i]) & mask[i]) === 0) i++;
        if (i < bytes.length || sets?.some((set, k) => !set[data[at + k]])) continue;
        if (result.matches === maxMatches) return { ...result, cut: true, bytesScanned: result.bytesScanned + at };
        result.matches = result.found.push([address + BigInt(at), index]);
      }
    }
    result.bytesScanned += length;
  }
  return result;
}
