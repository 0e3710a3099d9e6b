// memoxide as an engine, with one worker for each image.

import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import { toWire } from "../../codecs";
import type { Call } from "../../contract";
import { messageOf, quoted, ToolError } from "../../support/errors";
import { KeyedMutex } from "../../support/pacing";
import type { Engine, EngineStatus, PluginEvent, PluginInfo, PluginRequest, PluginRow, Subject } from "../engine";
import { locateMemoxide } from "../install/locate";
import { MemoxideClient, memoxideFailure } from "./client";
import { INEXACT_PLUGINS } from "./inexact-plugins";
import { imageObjection, type OpenImage, openInMemoxide, prepare } from "./opening";
import { PHYSICAL_PLUGINS } from "./physical-plugins";
import { type Plugin, PROCESS_PLUGINS, type Session } from "./plugin";

/** The memoxide of one subject. Calls take turns, so that cancelling one, which kills the process, spares the rest. */
export class Worker {
  private client: MemoxideClient | undefined;
  /** Text says why memoxide is not right for this subject. */
  private opened: OpenImage | string | undefined;
  private readonly mutex = new KeyedMutex();
  private callers = 0;
  private idleTimer: Timer | undefined;
  private isEnded = false;

  constructor(private readonly onIdle: () => void) {}

  get isBusy(): boolean {
    return this.callers > 0;
  }

  /** Gives the objection instead, if there is one. */
  async use<Result>(
    subject: Subject,
    call: Call,
    work: (session: Session) => Promise<Result>,
  ): Promise<Result | string> {
    call.signal.throwIfAborted();
    this.callers++;
    clearTimeout(this.idleTimer);
    try {
      return await this.mutex.take(subject.key, call.signal, async () => {
        if (typeof this.opened !== "string" && !this.client?.isRunning) this.opened = await this.open(subject, call);
        const opened = this.opened ?? "memoxide did not open the image";
        return typeof opened === "string" ? opened : work(opened(call.signal));
      });
    } finally {
      if (--this.callers === 0 && !this.isEnded)
        this.idleTimer = setTimeout(this.onIdle, limits.memoxide_idle_seconds * 1000).unref();
    }
  }

  async end(): Promise<void> {
    this.isEnded = true;
    clearTimeout(this.idleTimer);
    await this.client?.end();
  }

  private async open(subject: Subject, call: Call): Promise<OpenImage | string> {
    const { path } = locateMemoxide();
    const preparation = await prepare(subject, call);
    if (typeof preparation === "string") return preparation;
    if (this.isEnded) throw memoxideFailure("was stopped, as its session was closed");
    const client = new MemoxideClient(path);
    this.client = client;
    try {
      const opened = await openInMemoxide(client, subject, preparation, call.signal);
      if (typeof opened === "string") await client.end();
      return opened;
    } catch (error) {
      await client.end();
      throw error;
    }
  }
}

const PLUGINS = [...PROCESS_PLUGINS, ...INEXACT_PLUGINS, ...PHYSICAL_PLUGINS];

export class MemoxideEngine implements Engine {
  readonly name = "rust";
  /** `workerFor` makes room itself, since a busy worker must stay. */
  private readonly workers = new LRUCache<string, Worker>({ max: limits.memoxide_processes });

  async status(): Promise<EngineStatus> {
    try {
      const { version, detail } = locateMemoxide();
      return { name: this.name, available: true, version, detail };
    } catch (error) {
      return { name: this.name, available: false, detail: messageOf(error) };
    }
  }

  async plugins(): Promise<readonly PluginInfo[]> {
    locateMemoxide();
    return PLUGINS.map(({ name, summary, parameters }) => ({ name, os: "windows", summary, parameters }));
  }

  isInexact(plugin: string): boolean {
    return INEXACT_PLUGINS.some(({ name }) => name === plugin);
  }

  objection(subject: Subject, request: PluginRequest, call: Call): Promise<string | undefined> {
    return this.unlessObjected(subject, request, call, async () => undefined);
  }

  async *run(subject: Subject, request: PluginRequest, call: Call): AsyncIterable<PluginEvent> {
    const answer = await this.unlessObjected(subject, request, call, (plugin, session) =>
      plugin.answer(session, request.params),
    );
    if (typeof answer === "string") throw new ToolError("unsupported", answer, "Pass engine: vol3");
    for (const message of answer.gaps ?? []) yield { kind: "gap", message };
    yield { kind: "rows", rows: toWire(answer.rows) as PluginRow[] };
  }

  forget(key: string): void {
    void this.workers.peek(key)?.end();
    this.workers.delete(key);
  }

  async shutdown(): Promise<void> {
    const workers = [...this.workers.values()];
    this.workers.clear();
    await Promise.all(workers.map((worker) => worker.end()));
  }

  private async unlessObjected<Result>(
    subject: Subject,
    request: PluginRequest,
    call: Call,
    work: (plugin: Plugin, session: Session) => Promise<Result>,
  ): Promise<Result | string> {
    const plugin = PLUGINS.find(({ name }) => name === request.plugin);
    if (!plugin) return `memoxide has no plugin ${quoted(request.plugin)}`;
    const worker = imageObjection(subject) ?? this.workerFor(subject.key);
    if (typeof worker === "string") return worker;
    return worker.use(subject, call, async (session) => {
      if (session.kernelFault && !plugin.isPhysical) return session.kernelFault;
      return (await plugin.objection?.(session, request.params)) ?? work(plugin, session);
    });
  }

  /** Text is an objection. */
  private workerFor(key: string): Worker | string {
    const known = this.workers.get(key);
    if (known) return known;
    if (this.workers.size >= limits.memoxide_processes) {
      const idle = [...this.workers].findLast(([, other]) => !other.isBusy);
      if (!idle) return `memoxide is busy with ${this.workers.size} images, the memoxide_processes limit`;
      this.forget(idle[0]);
    }
    const worker = new Worker(() => this.forget(key));
    this.workers.set(key, worker);
    return worker;
  }
}
