// The matcher answers each request with replies, of which the last is `ready` or `refused`.
import type { Label } from "../hits";
import type { Window } from "../pieces";

export type MatcherQuery = { readonly kind: "regex"; readonly source: string; readonly ignoreCase: boolean };

export type Request =
  | { readonly kind: "start"; readonly query: MatcherQuery }
  // Unless the memory is zeroes, its raw bytes follow.
  | { readonly kind: "memory"; readonly address: bigint; readonly length: number; readonly isZeroes: boolean }
  | { readonly kind: "end_run" };

/** Why matches may be missing. */
export type Doubt = "gave_up" | "long_match" | "long_repeat";

/** The address is decimal and the preview hex; a YARA rule that matched without strings has no preview. */
export type WireHit = readonly [address: string, label: number, length: number, preview?: string];

export type Reply =
  // `labels` continues the list that earlier replies began.
  // `hits` is a `WireHit[]` in JSON, which is faster than its clone.
  | { readonly kind: "hits"; readonly labels: readonly Label[]; readonly hits: string }
  | { readonly kind: "doubt"; readonly doubt: Doubt; readonly where: string }
  | { readonly kind: "refused"; readonly what: string; readonly next: string }
  | { readonly kind: "ready" };

/** Where an engine, inside the matcher, reports. */
export interface Findings {
  hit(address: bigint, label: Label, bytes?: Uint8Array): void;
  doubt(doubt: Doubt, where: string): void;
}

export interface Engine {
  readonly windowBytes: number;
  readonly overlapBytes: number;
  search(window: Window, findings: Findings): void;
}
