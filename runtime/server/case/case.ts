// What `--case` keeps of a call, and when a kept answer may stand for a new one.
import { limits } from "../../../generated/limits";
import { toWire } from "../../codecs";
import type { Call, Tool } from "../../contract";
import { newId } from "../../support/collections";
import { asToolError, messageOf, quoted, ToolError } from "../../support/errors";
import { hashWithProgress } from "../../support/file-hash";
import { KeyedMutex } from "../../support/pacing";
import { BUILD_ID, VERSION } from "../../support/self";
import type { Arguments } from "../policy";
import { ARTIFACT_PREFIX, type Results, type RowSet, type StoredResult } from "../results";
import { type CallRecord, CaseFile, type Digest, type HashedImage } from "./case-file";

/** The image that a call reads. */
export interface Evidence extends Pick<HashedImage, "path" | "fingerprint"> {
  /** What earlier calls have said of it. */
  readonly settings: object;
  /** Throws if the file has changed. */
  verify(): void;
}

export interface CaseCall {
  readonly tool: Tool;
  readonly input: Arguments;
  readonly front: string;
  readonly call: Call & { envelope(): { warnings?: string[] } };
  readonly results: Results;
  evidence?(call: Call): Promise<Evidence & Disposable>;
  run(): Promise<KeptAnswer>;
}

/** What is known of a call before it runs. */
type Start = Pick<
  CallRecord,
  "time" | "version" | "front" | "tool" | "arguments" | "sensitive" | "image_sha256" | "columns"
>;

export interface KeptAnswer {
  readonly fields: Record<string, unknown>;
  readonly rows?: RowSet;
  readonly resultId?: string;
  readonly complete: boolean;
  readonly warnings?: readonly string[];
}

/** These do not change the answer, or enter the key in another form. */
const INCIDENTAL = ["image_path", "background", "allow_sensitive"];
/** Its hash says nothing of the .vmsn beside it, which decides how it is read. */
const HAS_COMPANION = /\.vmem(\.\w+)?$/;
const NO_ROWS = { result_id: null, reuse_key: null };
const RESULT_ID = /result-[0-9a-f]{16}/g;

const json = (value: unknown): string => JSON.stringify(toWire(value));

/** A file that an argument names, such as one of rules, may have changed. Symbols are checked against the image. */
const namesFile = ({ image_path, symbols_path, ...rest }: Arguments): boolean =>
  /["=]([a-z]:)?(\/|\\\\)/i.test(json(rest));

/** Turning pages is no step of an investigation, and a script's own call stands for its reads of a live process. */
function isKept({ tool, front, evidence }: CaseCall): boolean {
  if (tool.toolset === "core" && tool.targets.every((kind) => kind === "none")) return false;
  return front !== "lua" || evidence !== undefined;
}

/** Only tools that say whether they were `cached` answer from the image alone. Another build may answer better. */
function reuseKey({ tool, input, call }: CaseCall, image: Evidence, sha256: string | null): string | undefined {
  if (!("cached" in tool.output.shape) || namesFile(input)) return undefined;
  // Rows are kept whole, whatever page was asked for.
  const incidental = tool.row ? [...INCIDENTAL, "limit"] : INCIDENTAL;
  const decisive = Object.entries(input).filter(([name, value]) => !incidental.includes(name) && value !== undefined);
  return Bun.SHA256.hash(
    json([
      BUILD_ID,
      sha256,
      image.settings,
      HAS_COMPANION.test(image.path) && image.fingerprint,
      tool.name,
      tool.userDigest,
      decisive,
      input.allow_sensitive === true,
      call.gateState("sensitive"),
    ]),
    "hex",
  );
}

function withWarnings(answer: KeptAnswer, ...more: (string | undefined)[]): KeptAnswer {
  const warnings = new Set([...(answer.warnings ?? []), ...more.filter((warning) => warning !== undefined)]);
  return warnings.size > 0 ? { ...answer, warnings: [...warnings] } : answer;
}

export class Case {
  private readonly file: CaseFile;
  private readonly hashing = new KeyedMutex();
  /** For as long as the file cannot take them. */
  private readonly hashes = new Map<string, Digest>();

  constructor(
    folder: string,
    private readonly deniesSensitive: boolean,
  ) {
    this.file = new CaseFile(folder);
  }

  get path(): string {
    return this.file.path;
  }

  /** The kept answer to the same call, or else a new one. Either way the call goes on record. */
  async answer(asked: CaseCall): Promise<KeptAnswer> {
    if (!isKept(asked)) return asked.run();
    const { tool, call } = asked;
    const start = this.startOf(asked);
    let answer: KeptAnswer | undefined;
    try {
      using image = await asked.evidence?.(call);
      start.image_sha256 = image ? (await this.hashOf(image, call)).sha256 : null;
      const key = image && reuseKey(asked, image, start.image_sha256);
      const earlier = key === undefined ? undefined : this.orWarn(call, () => this.earlierAnswer(tool, key));
      answer = earlier ?? (await asked.run());
      image?.verify();
      if (!earlier) return await this.keep(start, answer, key, asked.results);
      const reply = JSON.stringify({ ...earlier.fields, result_id: earlier.resultId, complete: true });
      const failure = await this.add({ ...start, ...NO_ROWS, outcome: "ok", reply });
      return withWarnings(earlier, ...(call.envelope().warnings ?? []), failure);
    } catch (error) {
      answer?.rows?.release();
      await this.add({
        ...start,
        ...NO_ROWS,
        outcome: "error",
        reply: JSON.stringify({ error: asToolError(error).message }),
      });
      throw error;
    }
  }

  result(id: string): StoredResult | undefined {
    const stored = this.file.find("result_id", id);
    if (!stored) return undefined;
    if (stored.sensitive && this.deniesSensitive) {
      const what = `The result ${id} was made with allow_sensitive, and pagewalk was started with --deny sensitive`;
      throw new ToolError("denied", what, "Repeat the call that made it");
    }
    return {
      rows: this.file.rowsOf(stored),
      complete: stored.outcome === "ok",
      columns: JSON.parse(stored.columns ?? "[]"),
    };
  }

  /** A result's id is enough to read it, so those of sensitive calls need the gate. */
  calls(showsSecrets: boolean): Record<string, unknown>[] {
    return this.file.calls().map(({ sensitive, result_id, row_count, ...call }) => ({
      ...call,
      result_id: showsSecrets || !sensitive ? result_id : null,
      rows: row_count,
    }));
  }

  private startOf({ tool, input, front, call }: CaseCall): { -readonly [Key in keyof Start]: Start[Key] } {
    const text = json(input);
    const readsSensitive = (id: string): boolean =>
      this.orWarn(call, () => this.file.find("result_id", id)?.sensitive === 1) ?? true;
    return {
      time: new Date().toISOString(),
      version: VERSION,
      front,
      tool: tool.name,
      arguments: text,
      sensitive: input.allow_sensitive === true || text.match(RESULT_ID)?.some(readsSensitive) ? 1 : 0,
      image_sha256: null,
      columns: tool.row ? JSON.stringify(Object.keys(tool.row.shape)) : null,
    };
  }

  /** Hashes the image, once for each version of its file. */
  async hashOf(image: Omit<Evidence, "settings">, call: Call): Promise<Digest> {
    using _pause = call.pauseDeadline();
    const key = JSON.stringify([image.path, image.fingerprint]);
    return await this.hashing.take(key, call.signal, async () => {
      const known = this.hashes.get(key) ?? this.orWarn(call, () => this.file.hashOf(image));
      if (known) return known;
      const { sha256, size } = await hashWithProgress(image.path, call, "Hashing the image for the case");
      image.verify();
      this.orWarn(call, () => {
        const earlier = this.file.earlierHashes(image.path);
        if (earlier.length > 0 && !earlier.includes(sha256))
          call.warn(`${quoted(image.path)} is not the file that the case saw there before: its SHA-256 differs.`);
        this.hashes.set(key, { sha256, size });
        this.file.addImage({ ...image, size, sha256 });
        this.hashes.delete(key);
      });
      return { sha256, size };
    });
  }

  private earlierAnswer(tool: Tool, key: string): KeptAnswer | undefined {
    const stored = this.file.find("reuse_key", key);
    if (!stored) return undefined;
    const { complete, warnings, ...fields } = JSON.parse(stored.reply);
    const rows = tool.row && this.file.rowsOf(stored);
    return { fields: { ...fields, cached: true }, rows, resultId: stored.result_id ?? undefined, complete, warnings };
  }

  private async keep(start: Start, answer: KeptAnswer, key: string | undefined, results: Results): Promise<KeptAnswer> {
    const { fields, complete, warnings } = answer;
    // Triage stores its findings itself.
    const ownId = typeof fields.result_id === "string" ? fields.result_id : undefined;
    const rows = ownId ? results.get(ownId).rows : answer.rows;
    const resultId = rows && (ownId ?? newId("result"));
    const reply = JSON.stringify({ ...fields, complete, warnings });
    const record = { ...start, ...NO_ROWS, outcome: complete ? "ok" : "partial", reply } as const;
    if (rows && rows.length > limits.case_rows) {
      const tooMany = `The case holds this call without its rows, which are over the case_rows limit of ${limits.case_rows}.`;
      return withWarnings(answer, (await this.add(record)) ?? tooMany);
    }
    // Files are not kept, and a partial answer may be whole next time.
    const isReusable = complete && !reply.includes(ARTIFACT_PREFIX);
    const failure = await this.add(
      { ...record, result_id: resultId ?? null, reuse_key: (isReusable && key) || null },
      rows,
    );
    return withWarnings({ ...answer, resultId }, failure);
  }

  /** Gives a warning if the call could not be kept. */
  private add(record: CallRecord, rows?: RowSet): Promise<string | undefined> {
    return this.file.addCall(record, rows).then(
      () => undefined,
      (error) => this.notKept(error),
    );
  }

  private notKept(error: unknown): string {
    return `This call is not in the case ${quoted(this.path)} (${messageOf(error)}). Make room there, and repeat it.`;
  }

  private orWarn<Value>(call: Call, work: () => Value): Value | undefined {
    try {
      return work();
    } catch (error) {
      call.warn(this.notKept(error));
      return undefined;
    }
  }
}
