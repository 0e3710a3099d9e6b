// What the server asks the debug reader. Every address is as linked, so an answer serves any process or core.
import type { DwarfSources, UnwindRule } from "../../native/libdw/libdw-file";
import type { Expression } from "./expression/parse";
import type { Facts, Query } from "./records";

export interface SourceScope {
  readonly function?: string;
  readonly file?: string;
  readonly line?: number;
  /** Where the function is declared. */
  readonly functionLine?: number;
}

export interface LinkedPlace {
  /** Innermost first: each but the last was inlined into the next. Never empty. */
  readonly scopes: readonly SourceScope[];
  readonly row?: { readonly start: number; readonly end: number; readonly isStatement: boolean };
  /** Of several rows at one address, the last, where the last statement is in another file. */
  readonly lastRow?: SourceScope;
  readonly entry?: number;
  readonly prologueEnd?: number;
}

/** The first line with code at or after the one asked for, in one source file. */
export interface LineMatch {
  readonly file: string;
  /** Absent if the file has no code that late. */
  readonly line?: number;
  /** `line` differs from the above where the address was moved past a prologue. */
  readonly places: readonly { readonly address: number; readonly line: number }[];
}

/** The values of `arg1` and those after it, as far as they are known. */
export type Arguments = readonly (Expression | undefined)[];

export interface Start {
  readonly address: number;
  readonly arguments: Arguments;
}

/** One place where a function starts to run. */
export interface Instance extends Start {
  readonly kind: "function" | "clone" | "inlined";
  /** Set if some of the caller's instructions come between its start and its own code. */
  readonly firstInstruction?: Start;
  /** The next aligned address, to which padding may lead. */
  readonly aligned?: Start;
}

export interface Instances {
  readonly instances: readonly Instance[];
  /** False if some functions are described in .dwo files, which are not read. */
  readonly isWhole: boolean;
}

export interface Questions {
  /** Several at once, since the wait for an answer costs more than most answers. */
  facts(queries: readonly Query[]): Facts;
  /** The same, for queries that may read the whole file. */
  search(queries: readonly Query[]): Facts;
  instances(name: string): Instances;
  rule(address: number): UnwindRule | undefined;
  places(addresses: readonly number[]): LinkedPlace[];
  line(wanted: { readonly file: string; readonly line: number }): LineMatch[];
}

export type Topic = keyof Questions;
export type Question<About extends Topic> = Parameters<Questions[About]>[0];
export type Answer<About extends Topic> = ReturnType<Questions[About]>;

export interface Subject {
  /** Changes whenever one of the sources does. */
  readonly key: string;
  readonly sources: DwarfSources;
}

export interface Request<About extends Topic = Topic> extends Subject {
  readonly topic: About;
  readonly question: Question<About>;
}

export type Reply<About extends Topic = Topic> =
  | { readonly kind: "answer"; readonly answer: Answer<About> }
  | { readonly kind: "no_library" | "failed"; readonly why: string };
