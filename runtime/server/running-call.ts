import { addAbortListener } from "node:events";
import { limits } from "../../generated/limits";
import { type Call, EFFECTS, type Effect, type EffectLimit, type Gate, type GateState, type Tool } from "../contract";
import { ToolError } from "../support/errors";
import type { Supervision } from "./jobs";
import type { Ownership, Policy } from "./policy";

// An aborted handler gets this long to clean up, or to return what it has.
const GRACE_MS = 1000;

const exceeds = (effect: Effect, limit: EffectLimit): boolean =>
  EFFECTS.indexOf(effect) > EFFECTS.indexOf(limit.effect);

/** One call between its start and its answer: its deadline, its permissions and its warnings. */
export class RunningCall implements Call {
  readonly signal: AbortSignal;
  readonly effectLimit?: EffectLimit;
  private readonly controller = new AbortController();
  private readonly onCallerAbort: Disposable;
  private deadline: Timer | undefined;
  private dueAt = 0;
  private readonly warnings = new Set<string>();
  private unshownWarnings = 0;
  private complete = true;
  private graceMs = GRACE_MS;
  private readonly followCaller = (): void => this.abort(this.supervision.signal.reason);

  constructor(
    private readonly tool: Tool,
    private readonly policy: Policy,
    private readonly ownership: Ownership | undefined,
    private readonly supervision: Supervision,
  ) {
    this.signal = this.controller.signal;
    const outer = supervision.effectLimit;
    // Clients approve a tool by its declared effect, so a spec's script must keep to it.
    this.effectLimit = tool.backend.kind === "lua" && !(outer && exceeds(tool.effect, outer)) ? tool : outer;
    this.endAfter(tool.timeoutMs);
    if (supervision.signal.aborted) this.followCaller();
    this.onCallerAbort = addAbortListener(supervision.signal, this.followCaller);
  }

  progress(done: number, total?: number, message?: string): void {
    this.supervision.onProgress({ done, total, message });
  }

  authorize(effect: Effect): void {
    this.policy.authorize(effect, this.ownership);
    const limit = this.effectLimit;
    if (!limit || !exceeds(effect, limit)) return;
    const what = `This ${this.tool.name} call has the effect ${effect}, and ${limit.name} declares only ${limit.effect}`;
    throw new ToolError("denied", what, `Write effect: ${effect} in the spec of ${limit.name}`);
  }

  passGate(gate: Gate, subject?: string): void {
    this.policy.passGate(gate, subject);
  }

  gateState(gate: Gate): GateState {
    return this.policy.gateState(gate);
  }

  warn(message: string): void {
    if (this.warnings.size < limits.warnings) this.warnings.add(message);
    else if (!this.warnings.has(message)) this.unshownWarnings++;
  }

  markPartial(message: string): void {
    this.complete = false;
    this.warn(message);
  }

  continueAsJob(subject: object): void {
    this.supervision.onDetach?.(subject);
  }

  extendGrace(milliseconds: number): void {
    this.graceMs = milliseconds;
  }

  pauseDeadline(): Disposable {
    const left = this.dueAt - performance.now();
    clearTimeout(this.deadline);
    return { [Symbol.dispose]: (): void => this.endAfter(left) };
  }

  private endAfter(milliseconds: number): void {
    if (this.signal.aborted) return;
    const { name, timeoutMs } = this.tool;
    const what = `${name} did not finish within its limit of ${timeoutMs / 1000} s`;
    const expire = (): void => this.abort(new ToolError("timeout", what, "Narrow the request and try again"));
    clearTimeout(this.deadline);
    this.dueAt = performance.now() + milliseconds;
    this.deadline = setTimeout(expire, Math.max(milliseconds, 1));
  }

  abort(reason: unknown): void {
    this.controller.abort(reason);
  }

  /** The work's outcome, unless it ignores an abort: then the abort's reason, and `discard` gets any late value. */
  supervise<Value>(work: Promise<Value>, discard: (late: Value) => void): Promise<Value> {
    return new Promise((resolve, reject) => {
      let timer: Timer | undefined;
      const giveUp = (): void => {
        reject(this.signal.reason);
        work.then(discard, () => {});
      };
      addAbortListener(this.signal, () => {
        timer = setTimeout(giveUp, this.graceMs);
      });
      work.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }

  envelope(): { complete: boolean; warnings?: string[] } {
    const warnings = [
      ...this.warnings,
      ...(this.unshownWarnings > 0 ? [`${this.unshownWarnings} more warnings.`] : []),
    ];
    return { complete: this.complete, ...(warnings.length > 0 && { warnings }) };
  }

  end(): void {
    clearTimeout(this.deadline);
    this.onCallerAbort[Symbol.dispose]();
  }
}
