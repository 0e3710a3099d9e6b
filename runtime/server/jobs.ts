// Calls that outlive their request.
import { addAbortListener } from "node:events";
import { limits } from "../../generated/limits";
import type { MemoryGetJobOutput } from "../../generated/tools/memory_get_job";
import type { EffectLimit } from "../contract";
import { ExpiringStore, newId } from "../support/collections";
import { asToolError, ToolError } from "../support/errors";

export interface Progress {
  readonly done: number;
  readonly total?: number;
  readonly message?: string;
}

export interface Supervision {
  readonly signal: AbortSignal;
  /** Present where another call makes this one. */
  readonly effectLimit?: EffectLimit;
  onProgress(progress: Progress): void;
  /** The call asks to go on as a job. Absent where the caller waits for the end. */
  onDetach?(subject: object): void;
}

export type Reply = Record<string, unknown>;
type JobState = "running" | "done" | "failed" | "cancelled";

export class Job {
  readonly id = newId("job");
  readonly ended: Promise<void>;
  state: JobState = "running";
  result?: Reply;
  error?: ToolError;
  /** Whoever is waiting for the job's progress. */
  listener?: (progress: Progress) => void;
  /** What the call works on, once it has asked to go on as a job. */
  subject?: object;
  private progress?: Progress;
  private readonly detaching = new AbortController();
  private readonly controller = new AbortController();

  constructor(
    readonly tool: string,
    work: (supervision: Supervision) => Promise<Reply>,
  ) {
    const { signal } = this.controller;
    const onProgress = (progress: Progress): void => {
      this.progress = progress;
      this.listener?.(progress);
    };
    const onDetach = (subject: object): void => {
      this.subject = subject;
      this.detaching.abort();
    };
    this.ended = work({ signal, onProgress, onDetach }).then(
      (result) => {
        this.result = result;
        this.state = signal.aborted && result.complete === false ? "cancelled" : "done";
      },
      (error) => {
        this.error = asToolError(error);
        this.state = this.error.code === "cancelled" ? "cancelled" : "failed";
      },
    );
  }

  /** Aborted when the call asks to go on as a job. */
  get detached(): AbortSignal {
    return this.detaching.signal;
  }

  cancel(): void {
    this.controller.abort(
      new ToolError("cancelled", `The ${this.tool} call was cancelled`, "Repeat it if it is still wanted"),
    );
  }

  /** Resolves when the job ends, the time is up or the signal aborts. */
  async wait(milliseconds: number, signal?: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, milliseconds);
    using _ = signal && addAbortListener(signal, () => resolve());
    await Promise.race([this.ended, promise]);
    clearTimeout(timer);
  }

  report(): MemoryGetJobOutput {
    const { id, tool, state, result, error } = this;
    return {
      job_id: id,
      tool,
      state,
      progress: state === "running" ? this.progress : undefined,
      result,
      error: error?.message,
    };
  }
}

export class Jobs {
  private readonly running = new Map<string, Job>();
  private readonly finished = new ExpiringStore<Job>({
    noun: "job",
    capacity: limits.stored_jobs,
    remedy: "Repeat the call that started it",
  });

  /** Makes a job reachable by its id. */
  keep(job: Job): void {
    this.running.set(job.id, job);
    void job.ended.then(() => {
      this.running.delete(job.id);
      this.finished.add(job, job.id);
    });
  }

  get(id: string): Job {
    return this.running.get(id) ?? this.finished.get(id);
  }

  runningIds(): string[] {
    return [...this.running.keys()];
  }
}
