// One run of one plugin on one engine, and what it gives a caller: rows, in bounded memory, and extracted files.
import { limits } from "../../../generated/limits";
import type { Call, LazyRows } from "../../contract";
import { asToolError, firstFew } from "../../support/errors";
import type { FileAttributes } from "../../support/file-attributes";
import { hashFile } from "../../support/file-hash";
import { SpillFile, StoredRows } from "../../support/spill-file";
import type { Engine, EngineName, ExtractedFile, PluginRequest, PluginRow, Subject } from "../engine";

export interface KeptFile {
  readonly name: string;
  readonly uri: string;
  readonly size: number;
  readonly sha256: string;
}

/** What the router needs of the server's artifacts. */
export interface ArtifactStore {
  add(content: { name: string; mimeType: string; sha256: string; file: SpillFile; attributes?: FileAttributes }): {
    readonly uri: string;
  };
  has(uri: string): boolean;
  /** Restarts the artifact's lifetime. */
  get(uri: string): unknown;
  release(uri: string): boolean;
}

export async function keepFile(
  { name, path, attributes }: ExtractedFile,
  store: ArtifactStore,
  signal: AbortSignal,
): Promise<KeptFile> {
  const file = new SpillFile();
  try {
    const sha256 = await hashFile(path, signal, (bytes) => file.append(bytes));
    const { uri } = store.add({ name, mimeType: "application/octet-stream", sha256, file, attributes });
    return { name, uri, size: file.size, sha256 };
  } catch (error) {
    file.close();
    throw error;
  }
}

export interface PluginResult {
  /** To be released, or handed to the pipeline. */
  readonly rows: LazyRows<PluginRow>;
  readonly engine: EngineName;
  readonly engineVersion?: string;
  readonly plugin: string;
  readonly cached: boolean;
  readonly fallbackReason?: string;
  /** The image's own gaps and warnings are among these. */
  readonly gaps: string[];
  readonly warnings: string[];
  readonly files: KeptFile[];
}

interface PluginReply {
  readonly rows: LazyRows<PluginRow>;
  readonly engine: EngineName;
  readonly engine_version?: string;
  readonly plugin: string;
  readonly cached: boolean;
  readonly fallback_reason?: string;
  readonly artifacts?: KeptFile[];
}

/** An absent end of a file leaves no trace in what Volatility writes. */
const PADDING_NOTICE =
  "Pages that the image does not hold come out as zeroes or are left out, so an artifact and its hash may differ from the original.";

/** Marks the call with what the result lacks, and gives the fields of a reply. */
export function reportResult(result: PluginResult, call: Call): PluginReply {
  const { rows, engine, engineVersion, plugin, cached, fallbackReason, files } = result;
  for (const gap of result.gaps) call.markPartial(gap);
  for (const warning of result.warnings) call.warn(warning);
  // The builtin memdump pads nothing, and its rows name every absent range.
  if (files.length > 0 && plugin !== "memdump") call.warn(PADDING_NOTICE);
  const artifacts = files.length > 0 ? files : undefined;
  return { rows, engine, engine_version: engineVersion, plugin, cached, fallback_reason: fallbackReason, artifacts };
}

const NAMED_WITHHELD = 10;

/** In the engine's own columns. */
export interface PluginRun {
  readonly rows: StoredRows;
  readonly engineVersion?: string;
  readonly gaps: string[];
  readonly warnings: string[];
  readonly files: KeptFile[];
  /** Files that the plugin could not make. A repeat would fail alike, so they do not keep the run out of the cache. */
  failedFiles: number;
  /** The names of those with zeroes for absent pages, which a repeat would have too. */
  readonly paddedFiles: string[];
}

function note(messages: string[], message: string): void {
  if (messages.length < limits.warnings && !messages.includes(message)) messages.push(message);
}

export function discardRun({ rows, files }: PluginRun, artifacts: ArtifactStore): void {
  rows.release();
  for (const { uri } of files) artifacts.release(uri);
}

/** A failure after some rows or files, a timeout included, is a gap. */
export async function gatherRun(
  engine: Engine,
  subject: Subject,
  request: PluginRequest,
  artifacts: ArtifactStore,
  call: Call,
): Promise<PluginRun> {
  const { version } = await engine.status();
  const run: PluginRun = {
    rows: new StoredRows(),
    engineVersion: version,
    gaps: [],
    warnings: [],
    files: [],
    failedFiles: 0,
    paddedFiles: [],
  };
  const { rows, gaps, warnings, files } = run;
  let unkept = 0;
  const withheld = new Set<string>();
  const add = (row: PluginRow): void => {
    rows.add(row);
    // Volatility tells of a failed extraction only in this cell.
    if (String(row["File output"]).startsWith("Error")) run.failedFiles++;
  };
  try {
    for await (const event of engine.run(subject, request, call)) {
      if (event.kind === "rows") for (const row of event.rows) add(row);
      else if (event.kind === "withheld") withheld.add(event.name);
      else if (event.kind !== "file") note(event.kind === "gap" ? gaps : warnings, event.message);
      else if (files.length < limits.extracted_files) files.push(await keepFile(event.file, artifacts, call.signal));
      else unkept++;
      if (event.kind === "file" && event.file.isPadded) run.paddedFiles.push(event.file.name);
    }
    // Nothing else was asked for, so there is no partial answer to give.
    if (withheld.size > 0 && files.length === 0 && !request.plugin.endsWith(".ResidentData"))
      call.passGate("sensitive", `The credential file ${firstFew([...withheld], 1)}`);
  } catch (thrown) {
    const error = asToolError(thrown);
    if (error.code === "cancelled" || error.code === "denied" || rows.length + files.length === 0) {
      discardRun(run, artifacts);
      throw error;
    }
    gaps.unshift(`${request.plugin} stopped after ${rows.length} rows: ${error.message}`);
  }
  if (withheld.size > 0) {
    const why = call.gateState("sensitive") === "denied" ? "under --deny sensitive" : "without allow_sensitive: true";
    gaps.unshift(`Credential files are withheld ${why}: ${firstFew([...withheld], NAMED_WITHHELD)}.`);
  }
  if (unkept > 0) {
    const limit = `the extracted_files limit of ${limits.extracted_files}`;
    gaps.unshift(`${unkept} more files were not kept, being past ${limit}. Narrow the request.`);
  }
  return run;
}
