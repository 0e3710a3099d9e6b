// The one path of every call: coerce, validate, check gates, open the target, run under the deadline,
// validate the output, deliver, log.
import { z } from "zod";
import { limits } from "../../generated/limits";
import { argument } from "../codecs";
import type { Call, Rows, Tool } from "../contract";
import { refuseBrokenSpec } from "../specs/user-specs";
import { asToolError, checkChoices, didYouMean, quoted, ToolError } from "../support/errors";
import { PLATFORM } from "../support/platform";
import { namingLimits } from "../support/process-limits";
import { redactFor } from "../support/secrets/redaction";
import type { Evidence } from "./case/case";
import type { Supervision } from "./jobs";
import { type Arguments, type Ownership, Policy } from "./policy";
import { collectRows, type RowSet, releaseRows, type WireRow } from "./results";
import { RunningCall } from "./running-call";
import type { Front, ServerState } from "./state";

export type Returned = { readonly rows?: Rows<unknown> };

export interface Content {
  readonly fields: Record<string, unknown>;
  readonly rows?: RowSet;
}

function checked(schema: z.ZodObject, value: unknown, tool: Tool): WireRow {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Error(
    `${tool.name} gave a result that does not fit its spec: ${z.prettifyError(parsed.error).slice(0, 500)}`,
  );
}

/** Turns what a backend returned into checked, redacted JSON. */
async function contentOf(returned: Returned, tool: Tool, input: Arguments, call: Call): Promise<Content> {
  const redactions = input.allow_sensitive === true ? [] : tool.redactions;
  const inRows = redactions
    .filter(({ path }) => path[0] === "rows")
    .map((redaction) => ({ ...redaction, path: redaction.path.slice(2) }));
  const { row } = tool;
  let fields: WireRow;
  try {
    fields = redactFor(call, checked(tool.output, returned, tool), redactions);
  } catch (error) {
    if (row) releaseRows(returned.rows);
    throw error;
  }
  if (!row) return { fields };
  // Redaction comes before the filter, which could otherwise test guesses at a secret.
  const toWire = (given: unknown): WireRow => redactFor(call, checked(row, given, tool), inRows);
  const filter = typeof input.filter === "string" ? input.filter : undefined;
  // A backend that returned after an abort has chosen to give what it has.
  const signal = call.signal.aborted ? new AbortController().signal : call.signal;
  return { fields, rows: await collectRows(returned.rows ?? [], toWire, filter, signal) };
}

const SHOWN_ISSUES = 5;

function describe(issue: z.core.$ZodIssue, known: readonly string[]): string[] {
  const name = issue.path
    .map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key).slice(0, 80)}`))
    .join("")
    .slice(1);
  if (issue.code !== "unrecognized_keys") {
    return [`${name || "The arguments"} ${issue.code === "custom" ? issue.message : "is required"}`];
  }
  const unknown = issue.keys.slice(0, SHOWN_ISSUES);
  if (name) return unknown.map((key) => `${name} has no member ${quoted(key)}`);
  return unknown.map((key) => `${quoted(key)} is not an argument${didYouMean(key, known)}`);
}

function parseArguments(tool: Tool, given: unknown): Arguments {
  const parsed = argument.record(tool.input.shape).safeParse(given ?? {});
  if (parsed.success) return parsed.data;
  const known = Object.keys(tool.input.shape);
  const problems = parsed.error.issues.slice(0, SHOWN_ISSUES).flatMap((issue) => describe(issue, known));
  const next = known.length > 0 ? `${tool.name} takes ${known.join(", ")}` : `${tool.name} takes no arguments`;
  throw new ToolError("invalid_argument", problems.join("; "), next);
}

/** A tool's backend, tied to its opened target. */
export interface BoundTool {
  /** Present for a live target. */
  readonly ownership?: Ownership;
  /** Of any further processes that the call names. */
  readonly others?: readonly Ownership[];
  /** Present for an image, which it opens. */
  evidence?(call: Call): Promise<Evidence & Disposable>;
  run(call: Call): Promise<Returned>;
}

type Binder = (tool: Tool, input: Arguments) => BoundTool;

export interface Answer extends Content {
  readonly tool: Tool;
  readonly input: Arguments;
  /** The id under which the case holds its rows. */
  readonly resultId?: string;
  readonly complete: boolean;
  readonly warnings?: readonly string[];
}

/** Hands an answer to the caller in the front end's own form, and takes over its rows. The hash goes in the log. */
export type Delivery<Value> = (answer: Answer) => Promise<{ value: Value; sha256?: string }>;

/** A call that has passed every check. */
interface AdmittedCall {
  readonly tool: Tool;
  readonly input: Arguments;
  run<Value>(supervision: Supervision, deliver: Delivery<Value>): Promise<Value>;
}

/** For a tool that is made of others. The caller takes over the rows. */
export interface InnerCalls {
  call(name: string, input: Arguments, outer: Call): Promise<Answer>;
}

export class Pipeline implements InnerCalls {
  private readonly running = new Set<RunningCall>();

  constructor(
    private readonly tools: () => readonly Tool[],
    readonly state: ServerState,
    private readonly bind: Binder,
  ) {}

  get busy(): boolean {
    return this.running.size > 0;
  }

  knows(name: string): boolean {
    return this.named(name) !== undefined;
  }

  isOffered(name: string): boolean {
    const tool = this.named(name);
    return tool !== undefined && this.whyNotOffered(tool) === undefined;
  }

  /** Throws at once for a call that may not run. */
  admit(name: string, given: unknown, front: Front): AdmittedCall {
    const began = performance.now();
    const tool = this.named(name);
    // An unknown name is the caller's text, which stays out of the log.
    const logged = (): { front: Front; tool: string; duration_ms: number } => ({
      front,
      tool: tool?.name ?? "",
      duration_ms: Math.round((performance.now() - began) * 10) / 10,
    });
    const fail = (thrown: unknown): never => {
      const error = namingLimits(asToolError(thrown));
      this.state.log.record({ ...logged(), outcome: "error", error: error.code });
      throw error;
    };
    try {
      if (!tool) return this.unknownTool(name);
      const { input, answer } = this.check(tool, given, front);
      const run: AdmittedCall["run"] = async (supervision, deliver) => {
        const answered = await answer(supervision);
        const { value, sha256 } = await deliver(answered);
        this.state.log.record({ ...logged(), outcome: answered.complete ? "ok" : "partial", result_sha256: sha256 });
        return value;
      };
      return { tool, input, run: (supervision, deliver) => run(supervision, deliver).catch(fail) };
    } catch (error) {
      return fail(error);
    }
  }

  call(name: string, input: Arguments, outer: Call): Promise<Answer> {
    const supervision: Supervision = {
      signal: outer.signal,
      effectLimit: outer.effectLimit,
      onProgress: ({ done, total, message }) => outer.progress(done, total, message),
    };
    return this.admit(name, input, "tool").run(supervision, async (answer) => ({ value: answer }));
  }

  abortAll(): void {
    for (const call of this.running) call.abort(new ToolError("cancelled", "pagewalk is ending", "Start it again"));
  }

  private named(name: string): Tool | undefined {
    return this.tools().find((tool) => tool.name === name);
  }

  private check(
    tool: Tool,
    given: unknown,
    front: Front,
  ): { input: Arguments; answer(by: Supervision): Promise<Answer> } {
    // The outer tool's toolset is the one that the operator chose.
    const unoffered = front === "tool" ? undefined : this.whyNotOffered(tool);
    const refusal = unoffered ?? (front === "cli" ? sessionRefusal(tool) : undefined);
    if (refusal) throw refusal;
    // The core tools stay open, since they are how a caller cancels the rest.
    if (this.running.size >= limits.concurrent_calls && tool.toolset !== "core") {
      const what = `The concurrent_calls limit of ${limits.concurrent_calls} is reached`;
      throw new ToolError("limit_exceeded", what, "Wait for some calls, or cancel jobs with memory_cancel_job");
    }
    const input = parseArguments(tool, given);
    const policy = new Policy(this.state.settings, tool.name, input);
    policy.permitEffect(tool.baseEffect);
    for (const gate of tool.gates) policy.passGate(gate);
    if (tool.redactions.length > 0 && input.allow_sensitive === true) policy.passGate("sensitive");
    for (const path of tool.confinedPaths) policy.confine(input, path);
    const bound = this.bind(tool, input);
    for (const ownership of [bound.ownership, ...(bound.others ?? [])]) policy.authorize(tool.baseEffect, ownership);
    // A plugin's arguments may also come as words in `args`, so its backend checks once it has read those.
    if (tool.backend.kind !== "plugin") checkChoices(tool.choices, input);
    return { input, answer: (supervision) => this.answer({ tool, input, front }, bound, policy, supervision) };
  }

  private async answer(
    { tool, input, front }: { tool: Tool; input: Arguments; front: Front },
    bound: BoundTool,
    policy: Policy,
    by: Supervision,
  ): Promise<Answer> {
    const call = new RunningCall(tool, policy, bound.ownership, by);
    this.running.add(call);
    const run = async (): Promise<Answer> => {
      const work = bound.run(call).then((returned) => contentOf(returned, tool, input, call));
      const content = await call.supervise(work, (late) => late.rows?.release());
      return { tool, input, ...content, ...call.envelope() };
    };
    try {
      call.signal.throwIfAborted();
      call.authorize(tool.baseEffect);
      const { case: kept, results } = this.state;
      if (!kept) return await run();
      return {
        tool,
        input,
        ...(await kept.answer({ tool, input, front, call, results, run, evidence: bound.evidence })),
      };
    } finally {
      call.end();
      this.running.delete(call);
    }
  }

  private whyNotOffered({ name, toolset, platforms }: Tool): ToolError | undefined {
    if (!platforms.includes(PLATFORM)) {
      return new ToolError("unsupported", `${name} does not run on ${PLATFORM}`, `Use it on ${platforms.join(" or ")}`);
    }
    if (this.state.settings.toolsets.includes(toolset)) return undefined;
    const next = `Start pagewalk with ${toolset} among its --toolsets, or with --toolsets all`;
    return new ToolError("denied", `${name} is in the ${toolset} toolset, which is off`, next);
  }

  private unknownTool(name: string): never {
    refuseBrokenSpec(name);
    const hint = didYouMean(
      name,
      this.tools().map((tool) => tool.name),
    );
    throw new ToolError("not_found", `There is no tool ${quoted(name)}${hint}`, "See tools/list, or pagewalk --help");
  }
}

function sessionRefusal({ name, needsSession }: Tool): ToolError | undefined {
  if (!needsSession) return undefined;
  const next = `Run it in pagewalk shell, call tools.${name}{…} in a script for pagewalk lua, or use an MCP client`;
  return new ToolError("unsupported", `${name} needs a lasting session, and a CLI command ends after one call`, next);
}
