// Takes one route: from the cache, or else from its engine.

import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import type { Call, LazyRows } from "../../contract";
import { firstFew, ToolError } from "../../support/errors";
import { KeyedMutex, pacer } from "../../support/pacing";
import { eachRow, StoredRows } from "../../support/spill-file";
import type { Engine, PluginRequest, PluginRow } from "../engine";
import { returnsCredentials } from "../plugins/names";
import { checkParams } from "../plugins/params";
import type { Route } from "../plugins/specs";
import { readsFiles } from "../secrets";
import type { ImageSession } from "../sessions/session";
import { type ArtifactStore, discardRun, gatherRun, type PluginResult, type PluginRun } from "./results";

interface Entry {
  readonly subjectKey: string;
  readonly run: PluginRun;
}

/** Whole runs, bounded in bytes and in number. A result that is being paged outlives its entry. */
export class RunCache {
  private readonly entries: LRUCache<string, Entry>;

  constructor(
    private readonly artifacts: ArtifactStore,
    capacityBytes: number = limits.plugin_cache_bytes,
  ) {
    this.entries = new LRUCache({
      max: limits.plugin_cache_entries,
      maxSize: capacityBytes,
      sizeCalculation: ({ run }) => Math.max(1, run.rows.bytes),
      dispose: ({ run }) => run.rows.release(),
    });
  }

  get(key: string): PluginRun | undefined {
    const entry = this.entries.get(key);
    if (!entry) return undefined;
    if (!entry.run.files.every(({ uri }) => this.artifacts.has(uri))) {
      this.entries.delete(key);
      return undefined;
    }
    for (const { uri } of entry.run.files) this.artifacts.get(uri);
    return entry.run;
  }

  /** Takes over the run's rows, and lets them go at once if it will not keep them. */
  offer(key: string, subjectKey: string, run: PluginRun): void {
    if (run.gaps.length > 0 || run.rows.bytes > this.entries.maxSize) run.rows.release();
    else this.entries.set(key, { subjectKey, run });
  }

  usage(subjectKey: string): { readonly runs: number; readonly bytes: number } {
    const own = [...this.entries.values()].filter((entry) => entry.subjectKey === subjectKey);
    return { runs: own.length, bytes: own.reduce((sum, { run }) => sum + run.rows.bytes, 0) };
  }

  forget(subjectKey: string): void {
    for (const [key, entry] of [...this.entries]) if (entry.subjectKey === subjectKey) this.entries.delete(key);
  }
}

/** A route that has passed the gate, with its parameters checked. */
export interface Plan {
  readonly engine: Engine;
  readonly request: PluginRequest;
  readonly converter?: Route["converter"];
  readonly needsKernel: boolean;
  readonly key: string;
}

const NAMED_FILES = 10;
const LISTS_PROCESSES = /^((windows|linux|mac)\.)?(pslist|psscan|pstree|psaux|cmdline)(\.|$)/i;

const listsEveryProcess = ({ plugin, params }: PluginRequest): boolean =>
  LISTS_PROCESSES.test(plugin) && [params.pid, params.pids].flat().every((pid) => pid === undefined);

function noProcessesError({ image }: ImageSession, plugin: string): ToolError {
  const what = `${plugin} found no process in this ${image.format} image, though every running system has some`;
  const next =
    "Check that the image is whole, and its symbols_path and dtb; the engine may not read its kind of paging";
  return new ToolError("malformed", what, next);
}

async function converted(
  rows: LazyRows<PluginRow>,
  convert: (row: PluginRow) => PluginRow | undefined,
  call: Call,
): Promise<StoredRows> {
  const stored = new StoredRows();
  // Rows that came before a timeout are still given.
  const pause = pacer(call.signal.aborted ? new AbortController().signal : call.signal);
  try {
    for (const row of eachRow(rows)) {
      const made = convert(row);
      if (made) stored.add(made);
      await pause();
    }
    return stored;
  } catch (error) {
    stored.release();
    throw error;
  } finally {
    rows.release();
  }
}

export class Runner {
  readonly cache: RunCache;
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly artifacts: ArtifactStore,
    private readonly permits: (path: string) => boolean,
  ) {
    this.cache = new RunCache(artifacts);
  }

  /** Every route passes through here, so this is where credentials are gated. */
  async plan(session: ImageSession, engine: Engine, { request, converter }: Route, call: Call): Promise<Plan> {
    if (returnsCredentials(request.plugin)) call.passGate("sensitive");
    const plugins = await engine.plugins(call);
    const named = plugins.find(({ name }) => name === request.plugin);
    const plugin = plugins.find(({ name }) => name === named?.aliasOf) ?? named;
    if (!plugin || plugin.unavailable) {
      const what = `${engine.name} cannot run ${request.plugin}: ${plugin?.unavailable ?? "it has no such plugin"}`;
      throw new ToolError("unavailable", what, "Run pagewalk setup, or see memory_list_plugins");
    }
    if (returnsCredentials(plugin.name)) call.passGate("sensitive");
    const { params, identity } = checkParams(plugin, request.params, this.permits);
    const withholdsCredentials = readsFiles(plugin.name) && call.gateState("sensitive") !== "open";
    const key = JSON.stringify([session.key, engine.name, plugin.name, identity, withholdsCredentials]);
    return {
      engine,
      request: { plugin: plugin.name, params, withholdsCredentials },
      converter,
      needsKernel: plugin.os !== undefined,
      key,
    };
  }

  /** An engine that has answered once is not asked again. */
  async objection(session: ImageSession, { key, engine, request }: Plan, call: Call): Promise<string | undefined> {
    return this.cache.get(key) ? undefined : engine.objection(await session.subject(call), request, call);
  }

  /** The engine's own rows are what is cached, so a short name, a full name and a curated tool share one run. */
  async run(session: ImageSession, plan: Plan, call: Call): Promise<PluginResult> {
    const { run, rows, cached } = await this.mutex.take(plan.key, call.signal, async () => {
      const known = this.cache.get(plan.key);
      const run = known ?? (await this.runAnew(session, plan, call));
      const rows = run.rows.share();
      if (!known) this.cache.offer(plan.key, session.key, run);
      return { run, rows, cached: known !== undefined };
    });
    const files = run.files.filter(({ uri }) => this.artifacts.has(uri));
    const lost = files.length < run.files.length ? ["Other calls' artifacts pushed out some extracted files."] : [];
    if (run.failedFiles > 0) lost.push(`The plugin failed to extract ${run.failedFiles} of its files.`);
    if (run.paddedFiles.length > 0)
      lost.push(`Zeroes stand for pages that the image does not hold in ${firstFew(run.paddedFiles, NAMED_FILES)}.`);
    return {
      rows: plan.converter ? await converted(rows, plan.converter(), call) : rows,
      engine: plan.engine.name,
      engineVersion: run.engineVersion,
      plugin: plan.request.plugin,
      cached,
      gaps: [...session.image.gaps, ...run.gaps, ...lost],
      warnings: [...session.image.warnings, ...run.warnings],
      files,
    };
  }

  private async runAnew(session: ImageSession, plan: Plan, call: Call): Promise<PluginRun> {
    const { engine, request } = plan;
    const subject = await session.subject(call);
    const gather = (): Promise<PluginRun> => gatherRun(engine, subject, request, this.artifacts, call);
    const misses = new Set<string>();
    const run = await (session.image.watchMisses?.((why) => misses.add(why), gather) ?? gather());
    run.gaps.unshift(...[...misses].map((why) => `Pages that this needs are not in the image: ${why}.`));
    try {
      session.verify();
      if (run.rows.length > 0) return run;
      if (listsEveryProcess(request)) throw noProcessesError(session, request.plugin);
      if (plan.needsKernel) run.gaps.push(...(await this.doubtsOfEmptiness(session, engine, call)));
      return run;
    } catch (error) {
      discardRun(run, this.artifacts);
      throw error;
    }
  }

  /** An engine that cannot follow the kernel's pointers finds nothing, and does not say so. The process list shows it. */
  private async doubtsOfEmptiness(session: ImageSession, engine: Engine, call: Call): Promise<string[]> {
    const { os } = await session.subject(call);
    const names = ["pslist", `${os}.pslist.PsList`];
    const plugin = (await engine.plugins(call)).find(({ name }) => names.includes(name))?.name;
    if (!plugin) return [];
    try {
      const plan = await this.plan(session, engine, { engine: engine.name, request: { plugin, params: {} } }, call);
      if (await this.objection(session, plan, call)) return [];
      (await this.run(session, plan, call)).rows.release();
      return [];
    } catch (error) {
      call.signal.throwIfAborted();
      if (!(error instanceof ToolError)) throw error;
      return [`That there are no rows proves nothing, since the process list cannot be read either: ${error.what}`];
    }
  }
}
