// What the server asks of the matcher that runs YARA-X. Offsets count from the start of the bytes in question.

/** The most bytes in one `strings` request. */
export const EXCERPT_BYTES = 8 << 20;
/** The most matches in its reply. */
export const EXCERPT_MATCHES = 250_000;

export type Request =
  | { readonly kind: "compile"; readonly source: string }
  | { readonly kind: "probe"; readonly imports: readonly string[]; readonly terms: readonly string[] }
  // The raw bytes of these two follow them.
  | { readonly kind: "strings"; readonly definitions: readonly string[]; readonly length: number }
  | { readonly kind: "memory"; readonly offset: number; readonly length: number }
  | { readonly kind: "forget" }
  // Runs the rules on the memory given since the last `scan` or `forget`; the rest of `length` is zeroes.
  // With `seam`, only matches that span that offset are wanted.
  | { readonly kind: "scan"; readonly length: number; readonly seam?: number; readonly checksLengths: boolean };

/** A rule that holds without a public string has only a name. A match that its condition did not count has no preview. */
export type Found = readonly [rule: string, string?: string, offset?: number, length?: number, latin1?: string];

export type Reply =
  | {
      readonly kind: "compiled";
      readonly satisfiedByAny: ReadonlySet<string>;
      readonly unsureStrings: readonly string[];
    }
  | { readonly kind: "probed"; readonly values: readonly (boolean | undefined)[] }
  // For each definition, offsets and lengths in turn. Nothing for one with too many.
  | { readonly kind: "matched"; readonly matches: readonly (Uint32Array | undefined)[] }
  // `found` is a `Found[]` in JSON, which is faster than its clone.
  | { readonly kind: "found"; readonly found: string }
  | { readonly kind: "doubt"; readonly doubt: "capped_string" | "long_string"; readonly string: string }
  | { readonly kind: "done" };
