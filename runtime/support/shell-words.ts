const PLAIN_WORD = /^[\p{L}\p{N}_@%+=:,./-]+$/u;

/** Joins words so that a POSIX shell, or `shellSplit`, reads the same words back. */
export const shellQuote = (words: readonly string[]): string =>
  words.map((word) => (PLAIN_WORD.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

export interface ShellWord {
  /** Without its quotes. */
  readonly text: string;
  readonly start: number;
  readonly end: number;
  /** Where a character of `text` is in the line. */
  placeOf(index: number): number;
}

/** A space or continued line; an escaped character; text in either kind of quotes; plain text. */
const PIECE = /(\s+|\\\n)|\\(['" ])|'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|[^\s'"\\]+|./gs;

export const hasOpenQuote = (line: string): boolean =>
  line.matchAll(PIECE).some(([piece]) => piece === "'" || piece === '"');

/** Finds the words of a POSIX or Windows command line. A backslash escapes only quotes and spaces, so paths survive. */
export function shellSplit(line: string): ShellWord[] {
  const words: ShellWord[] = [];
  let [text, start] = ["", 0];
  let places: number[] = [];
  function append(part: string, place: number): void {
    for (let at = 0; at < part.length; at++) places.push(place + at);
    text += part;
  }
  function endWord(end: number, next: number): void {
    const own = places;
    if (end > start) words.push({ text, start, end, placeOf: (index) => own[index] ?? end });
    [text, start, places] = ["", next, []];
  }
  for (const { 0: piece, 1: space, 2: escaped, 3: single, 4: double, index } of line.matchAll(PIECE)) {
    if (space) {
      endWord(index, index + piece.length);
      continue;
    }
    const inner = escaped ?? single ?? double;
    const [content, from] = inner === undefined ? [piece, index] : [inner, index + 1];
    let copied = 0;
    // In double quotes, every other backslash before a quote is an escape.
    for (const { 0: run, 1: isEscape, index: at } of double?.matchAll(/\\+(")?/g) ?? [])
      for (let pair = 0; isEscape && pair < run.length; pair += 2) {
        append(content.slice(copied, at + pair), from + copied);
        copied = at + pair + 1;
      }
    append(content.slice(copied), from + copied);
  }
  endWord(line.length, line.length);
  return words;
}
