// The tables of a code object, as CPython's InternalDocs describe them. An instruction is counted in 2-byte units.

const NO_LINE_310 = -128;

/** 3.10: pairs of a length in bytes and a change of line. Null for code of no line; undefined past the end. */
export function lineInPairs(table: Buffer, firstLine: number, instruction: number): number | null | undefined {
  if (instruction < 0) return firstLine;
  for (let at = 0, end = 0, line = firstLine; at + 1 < table.length; at += 2) {
    const change = table.readInt8(at + 1);
    end += table.readUInt8(at);
    if (change !== NO_LINE_310) line += change;
    if (instruction * 2 < end) return change === NO_LINE_310 ? null : line;
  }
  return undefined;
}

const FORM = { oneLine: 10, noColumns: 13, long: 14, none: 15 };
const [ENTRY_START, MORE, DIGIT] = [0x80, 0x40, 0x3f];
const MOST_DIGITS = 5;

function signedAt(table: Buffer, start: number): number {
  let value = 0;
  for (let digit = 0; digit < MOST_DIGITS; digit++) {
    const byte = table[start + digit] ?? 0;
    value += (byte & DIGIT) * 64 ** digit;
    if (!(byte & MORE)) break;
  }
  return (value % 2 ? -1 : 1) * Math.floor(value / 2);
}

/** From 3.11: each entry starts with a byte that has its top bit set, and gives the entry's form and length. */
export function lineInLocations(table: Buffer, firstLine: number, instruction: number): number | null | undefined {
  for (let at = 0, end = 0, line = firstLine; at < table.length; at++) {
    const byte = table[at] ?? 0;
    if (!(byte & ENTRY_START)) continue;
    const form = (byte >> 3) & 0xf;
    if (form === FORM.noColumns || form === FORM.long) line += signedAt(table, at + 1);
    else if (form >= FORM.oneLine && form !== FORM.none) line += form - FORM.oneLine;
    end += (byte & 7) + 1;
    if (instruction < end) return form === FORM.none ? null : line;
  }
  return undefined;
}

/** From 3.11: how many values the innermost handler around an instruction keeps on the frame's stack. */
export function handlerDepth(table: Buffer, instruction: number): number {
  let at = 0;
  const next = (): number => {
    let value = 0;
    for (let byte = MORE; byte & MORE; value = value * 64 + (byte & DIGIT)) byte = table[at++] ?? 0;
    return value;
  };
  while (at < table.length) {
    const [start, length, _handler, depthAndFlag] = [next(), next(), next(), next()];
    if (start <= instruction && instruction < start + length) return Math.floor(depthAndFlag / 2);
  }
  return 0;
}
