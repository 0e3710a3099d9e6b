import { limits } from "../../generated/limits";
import type { Call } from "../contract";
import type { Answer } from "../server/pipeline";
import type { Arguments } from "../server/policy";
import { currentTools } from "../specs/tool-list";
import { ToolError } from "../support/errors";
import { pacer } from "../support/pacing";
import { eachRow } from "../support/spill-file";
import type { TargetArguments, ToolResult } from "./plugins/interface";
import type { Plugins } from "./plugins/plugins";
import type { ScriptScope } from "./scope";
import { inheritedFlags, inheritedTarget, ScriptMemory, targetIn } from "./scope";
import type { ScriptHost } from "./scripting";

/** One script's way to the tools and its target. Everything passes the pipeline's checks. */
export class RunningScope implements ScriptScope, Disposable {
  targetArguments: TargetArguments;
  output = "";
  /** Ends the script's nested calls: with its own call, at its time limit, and when it is over. */
  readonly signal: AbortSignal;
  private readonly stopper = new AbortController();
  private memory: ScriptMemory | undefined;

  constructor(
    private readonly host: ScriptHost,
    readonly call: Call,
    private readonly input: Arguments,
  ) {
    this.targetArguments = targetIn(input);
    this.signal = AbortSignal.any([call.signal, this.stopper.signal]);
  }

  get toolNames(): string[] {
    return currentTools()
      .map(({ name }) => name)
      .filter((name) => this.host.pipeline().isOffered(name));
  }

  get plugins(): Plugins {
    return this.host.plugins();
  }

  /** Checks the target as the call that runs a script would. An empty one means none. */
  setTarget(given: Arguments): void {
    const { symbols_path, ...named } = given;
    const { input } = this.host.pipeline().admit("lua", { ...named, script: " " }, "lua");
    this.targetArguments = targetIn({ ...input, symbols_path });
    this.closeMemory();
  }

  /** Direct reads are allowed exactly where mem_read is. */
  async openMemory(): Promise<ScriptMemory> {
    if (this.memory) return this.memory;
    const { symbols_path: _, ...target } = this.targetArguments;
    if (Object.keys(target).length === 0) {
      const next = "Give the call pid, core_path or image_path, or use set_target{pid = …}";
      throw new ToolError("invalid_argument", "The script has no target", next);
    }
    const { tool, input } = this.host.pipeline().admit("mem_read", { ...target, address: "0" }, "lua");
    this.memory = new ScriptMemory(await this.host.holdMemory(tool, input, this.call));
    if (this.signal.aborted) this.closeMemory();
    return this.memory ?? Promise.reject(this.signal.reason);
  }

  async callTool(name: string, args: Arguments): Promise<ToolResult> {
    this.signal.throwIfAborted();
    const tool = currentTools().find((known) => known.name === name && this.host.pipeline().isOffered(name));
    const inherited = tool && {
      ...inheritedFlags(tool, args, this.input),
      ...inheritedTarget(tool, args, this.targetArguments),
    };
    const given = [...Object.entries(inherited ?? {}), ...Object.entries(args)];
    const admitted = this.host
      .pipeline()
      .admit(name, Object.fromEntries(given.filter(([, value]) => value !== undefined && value !== null)), "lua");
    // Any tool may let the process map, unmap or exec.
    if (this.memory?.isLive) this.closeMemory();
    const supervision = { signal: this.signal, effectLimit: this.call.effectLimit, onProgress: (): void => {} };
    return admitted.run(supervision, (answer) => this.deliver(answer));
  }

  print(line: string): void {
    const room = limits.lua_output_bytes - this.output.length;
    if (room > 0) this.output += `${line}\n`.slice(0, room).toWellFormed();
    if (line.length >= room)
      this.call.markPartial(`The output was cut at the lua_output_bytes limit of ${limits.lua_output_bytes}.`);
  }

  stop(reason: ToolError): void {
    this.stopper.abort(reason);
  }

  [Symbol.dispose](): void {
    this.stop(new ToolError("cancelled", "The script has ended", "Finish a call before the script returns"));
    this.closeMemory();
  }

  private closeMemory(): void {
    this.memory?.[Symbol.dispose]();
    this.memory = undefined;
  }

  private async deliver(answer: Answer): Promise<{ value: ToolResult; sha256: string }> {
    const { tool, fields, rows, complete, warnings } = answer;
    const hash = new Bun.SHA256().update(JSON.stringify(fields));
    const kept: unknown[] = [];
    try {
      const pause = pacer(this.signal);
      let size = 0;
      for (const row of rows ? eachRow(rows) : []) {
        const text = JSON.stringify(row);
        hash.update(text);
        size += text.length;
        if (size > limits.lua_rows_bytes) throw tooManyRows(tool.name);
        if (kept.push(row) === answer.input.limit) break;
        await pause();
      }
    } finally {
      rows?.release();
    }
    for (const warning of warnings ?? []) this.call.warn(`${tool.name}: ${warning}`);
    if (!complete) this.call.markPartial(`${tool.name} gave the script a partial answer.`);
    const value = {
      ...fields,
      ...(rows && { rows: kept, total: rows.length }),
      complete,
      ...(warnings && { warnings }),
    };
    return { value, sha256: hash.digest("hex") };
  }
}

function tooManyRows(name: string): ToolError {
  const what = `The rows of ${name} are over the lua_rows_bytes limit of ${limits.lua_rows_bytes}`;
  return new ToolError("limit_exceeded", what, "Narrow the call, or give it filter or limit");
}
