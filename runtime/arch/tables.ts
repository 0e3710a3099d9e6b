// Short ways to write an architecture's lists of registers and system calls.

export const words = (text: string): string[] => text.trim().split(/\s+/);

/** From `0:read 1:write`. */
export const byNumber = (table: string): Map<number, string> =>
  new Map(words(table).map((entry) => [Number.parseInt(entry, 10), entry.slice(entry.indexOf(":") + 1)]));

export const series = (prefix: string, first: number, last: number): string[] =>
  Array.from({ length: last - first + 1 }, (_, index) => `${prefix}${first + index}`);
