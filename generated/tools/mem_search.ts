// Generated from specs/live/mem_search.yaml by `bun run generate`. Do not edit.
import { z } from "zod";
import { argument, result } from "../../runtime/codecs";
import { once, type AnyHost, type Context, type Handler, type Rows, type Tool } from "../../runtime/contract";
import { argumentScalarType } from "../types";

const input = once(() => z.strictObject({
  /** A live process; with image_path, one in that Linux image. */
  pid: argument.pid().optional(),
  /** An ELF core or minidump, even compressed. */
  core_path: argument.path().optional(),
  /** The core's program, if it has moved. */
  exe_path: argument.path().optional(),
  /** Folder with its libraries and debug files. */
  sysroot: argument.path().optional(),
  /** A machine's image; without pid, its physical memory. */
  image_path: argument.path().optional(),
  /** Hex bytes, with ? for any digit: "48 8b ?? 4?". */
  pattern: argument.text({ max: 32768 }).optional(),
  /** Several hex patterns, found in one pass. */
  patterns: argument.list(argument.text({ max: 32768 }), { min: 1, max: 10000 }).optional(),
  /** Literal text. */
  text: argument.text({ max: 4096 }).optional(),
  /** Several in one pass. */
  texts: argument.list(argument.text({ max: 4096 }), { min: 1, max: 10000 }).optional(),
  /** Of text or texts; utf-8 by default. */
  encoding: argument.enum(["ascii", "utf-8", "utf-16le"]).optional(),
  /** For text, texts or regex. */
  ignore_case: argument.bool().optional(),
  /** Type of the value to find. */
  type: argumentScalarType().optional(),
  /** A float matches to the digits given: 87.09 finds 87.0867. */
  value: argument.value().optional(),
  /** A float must equal value. */
  exact: argument.bool().optional(),
  /** Instead of value, the least to find. */
  min: argument.value().optional(),
  /** The greatest. */
  max: argument.value().optional(),
  /** JavaScript regular expression; each byte is one character. */
  regex: argument.text({ max: 16384 }).optional(),
  /** Text of YARA rules, evaluated on each region. */
  yara: argument.text({ max: 2097152 }).optional(),
  /** A power of two. By default the size of type, else 1. */
  alignment: argument.integer({ min: 1, max: 4096 }).optional(),
  /** Only this module, or a named region such as [heap]. */
  module: argument.text({ max: 4096 }).optional(),
  /** Such as .text; of module, else of the program. */
  section: argument.text({ max: 128 }).optional(),
  /** Lowest address. */
  start: argument.address().optional(),
  /** Address after the last byte. */
  end: argument.address().optional(),
  /** Only regions with these permissions: "rw", or exactly "r-x". */
  perms: argument.text({ max: 8 }).optional(),
  /** Stop after this many; a search so cut cannot be refined. By default 16000000 for a value, else 100000. */
  max_matches: argument.integer({ min: 1, max: 1000000000 }).optional(),
  /** Also read skipped pages. This grows the process. */
  page_in: argument.bool().optional(),
  /** Keep rows holding this text, in any case. */
  filter: argument.text({ max: 1024 }).optional(),
  /** Rows on the first page. Default: about 8 KB. */
  limit: argument.integer({ min: 1 }).optional(),
  /** Return a job_id at once. */
  background: argument.bool().optional(),
}));
const output = once(() => z.object({
  /** For mem_refine. */
  search_id: result.text(),
  /** Bytes searched. */
  bytes_scanned: result.integer(),
  /** Bytes in scope that could not be read, such as guard or non-resident pages. */
  bytes_skipped: result.integer(),
}));
const row = once(() => z.object({
  /** Where the match starts. */
  address: result.address(),
  /** Module that holds it. */
  module: result.text().optional(),
  /** From the base of the module. */
  offset: result.offset().optional(),
  /** Symbol that holds it. */
  symbol: result.text().optional(),
  /** Name of the region, outside modules. */
  region: result.text().optional(),
  /** The value, for a search by type. */
  value: result.value().optional(),
  /** The start of the match as text. */
  text: result.text().optional(),
  /** The start of the match as bytes. */
  hex: result.bytes().optional(),
  /** Bytes in a regex or YARA match. */
  length: result.integer().optional(),
  /** Which of patterns or texts matched, from 0. */
  pattern_index: result.integer().optional(),
  /** YARA rule that matched. */
  rule: result.text().optional(),
  /** Its string; without one, address is the start of the region. */
  string: result.text().optional(),
  /** In a Linux image's physical memory. kernel: no process maps it, so also page cache and free pages. */
  owner: result.enum(["process", "kernel", "unknown"]).optional(),
  /** A process that maps it. */
  pid: result.pid().optional(),
  /** Its address there, or in the kernel's own image. */
  virtual_address: result.address().optional(),
  /** How often the page is mapped, if more than once. */
  mappings: result.integer().optional(),
  /** The first of those mappings. */
  shared_by: result.list(result.record({
    /** Process. */
    pid: result.pid(),
    /** Address in it. */
    virtual_address: result.address(),
  })).optional(),
}));

export type MemSearchInput = z.output<ReturnType<typeof input>>;
export type MemSearchRow = z.input<ReturnType<typeof row>>;
export type MemSearchOutput = z.input<ReturnType<typeof output>> & { rows: Rows<MemSearchRow> };
export type MemSearchHandler<Host extends AnyHost> = Handler<MemSearchInput, MemSearchOutput, Context<Host, "live" | "core" | "image_memory">>;

export const tool: Tool = {
  name: "mem_search",
  toolset: "live",
  effect: "read",
  baseEffect: "read",
  timeoutMs: 600000,
  gates: [],
  platforms: ["linux", "windows"],
  targets: ["live", "core", "image_memory"],
  needsSession: false,
  backend: { kind: "handler" },
  choices: [{ rule: "exactly one", noun: "query", among: [["pattern"], ["patterns"], ["text"], ["texts"], ["type"], ["regex"], ["yara"]] }],
  confinedPaths: [["core_path"], ["exe_path"], ["sysroot"], ["image_path"]],
  redactions: [],
  byteFields: [],
  get input() { return input(); },
  get output() { return output(); },
  get row() { return row(); },
};
