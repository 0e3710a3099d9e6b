// Runs a tool whose spec names plugins.
import type { Call, LazyRows, PluginBackend, SystemPlan, Tool } from "../contract";
import { checkChoices, ToolError } from "../support/errors";
import { redactFor } from "../support/secrets/redaction";
import { eachRow, mapRows } from "../support/spill-file";
import type { EngineName, Params, PluginRow } from "./engine";
import type { Forensics } from "./forensics";
import { mergeArgs } from "./plugins/params";
import { declaredRedactions, parametersOf, type Route, routesOfBackend } from "./plugins/specs";
import { type PluginResult, reportResult } from "./router/results";
import { secretCellsOf } from "./secrets";
import type { ImageSession } from "./sessions/session";

// Plugins give no rows for a pid that is not on the process list, just as for a process that has none.

/** From these, no row for a pid is itself the answer. */
const FINDS_PROCESSES = /(^|\.)(pslist|psscan|pstree)(\.|$)/i;

async function unlistedAmong(
  pids: readonly number[],
  session: ImageSession,
  forensics: Forensics,
  call: Call,
): Promise<Set<number>> {
  const listing = await forensics.run(session, { plugin: "pslist" }, call).catch(() => undefined);
  if (!listing) {
    call.warn("The process list could not be read, so the pid was not checked against it.");
    return new Set();
  }
  const unlisted = new Set(pids);
  for (const { pid } of eachRow(listing.rows)) unlisted.delete(Number(pid));
  listing.rows.release();
  return unlisted;
}

function markUnlisted(pids: ReadonlySet<number>, call: Call): void {
  if (pids.size === 0) return;
  call.markPartial(
    `No process on the image's list has pid ${[...pids].join(" or ")}, so having no rows for it proves nothing. The psscan plugin also finds processes that ended or were unlinked.`,
  );
}

/** Marks the call partial if the plugin was asked about a process that it could not have looked into. */
export async function doubtUnlistedPids(
  { plugin, pids, engine, rows }: PluginResult & { readonly pids: readonly number[] },
  session: ImageSession,
  forensics: Forensics,
  call: Call,
): Promise<void> {
  if (pids.length === 0 || FINDS_PROCESSES.test(plugin) || call.signal.aborted) return;
  const unlisted = await unlistedAmong(pids, session, forensics, call);
  // The builtin engine also looks a pid up in the pid table, and then reads that process like any other.
  for (const { pid } of engine === "builtin" && unlisted.size > 0 ? eachRow(rows) : []) {
    if (!unlisted.delete(Number(pid))) continue;
    call.warn(
      `Pid ${pid} is in the kernel's pid table but was not found on its task list, so it may have been hidden.`,
    );
  }
  markUnlisted(unlisted, call);
}

/** For an analysis that found nothing about a pid, which would otherwise read as a clean process. */
export async function doubtEmptyAnswer(
  pid: number,
  session: ImageSession,
  forensics: Forensics,
  call: Call,
): Promise<void> {
  markUnlisted(await unlistedAmong([pid], session, forensics, call), call);
}

/** For a tool that found nothing: throws unless the pid is on the list, or the list is not whole. */
async function requireListed(pid: unknown, session: ImageSession, forensics: Forensics, call: Call): Promise<void> {
  const { rows, gaps } = await forensics.run(session, { plugin: "pslist" }, call);
  const isListed = rows.slice(0, rows.length).some((row) => row.pid === pid);
  rows.release();
  if (isListed) return;
  const what = `No process on the image's list has pid ${pid}`;
  if (gaps.length > 0) call.markPartial(`${what}, but the list is not whole.`);
  else throw new ToolError("not_found", what, "The psscan plugin also finds processes that ended or were unlinked");
}

/** What every plugin tool takes besides its own arguments. */
interface PluginInput extends Params {
  readonly args?: readonly string[];
  readonly engine?: EngineName | "auto";
  readonly allow_fallback?: boolean;
}

/** The tool's own arguments, with those in `args` checked as strictly as the others. */
function ownArguments(tool: Tool, backend: PluginBackend, input: PluginInput): Params {
  const parameters = parametersOf(backend);
  const typed = Object.entries(input).filter(
    ([name, value]) => value !== undefined && parameters.some((parameter) => parameter.name === name),
  );
  const merged = mergeArgs({ name: tool.name, parameters }, Object.fromEntries(typed), input.args ?? []);
  const checked = Object.entries(merged).map(([name, value]) => {
    const parsed = tool.input.shape[name].safeParse(value);
    if (parsed.success) return [name, parsed.data];
    throw new ToolError("invalid_argument", `${name} in args ${parsed.error.issues[0]?.message}`, "Correct it");
  });
  checkChoices(tool.choices, { ...input, ...merged });
  return Object.fromEntries(checked);
}

/** A plugin's rows hold addresses as text; a tool's hold them as `bigint` until they leave. */
function withWideCells(rows: LazyRows<PluginRow>, { systems }: PluginBackend): LazyRows<PluginRow> {
  const columns = Object.values(systems).flatMap(({ routes }) => routes.flatMap((one) => Object.entries(one.columns)));
  const wide = new Set(columns.filter(([, { type }]) => type === "address" || type === "u64").map(([name]) => name));
  const widen = (row: PluginRow): PluginRow =>
    Object.fromEntries(Object.entries(row).map(([name, cell]) => [name, wide.has(name) ? BigInt(String(cell)) : cell]));
  return mapRows(rows, widen);
}

/** Before a user's spec sees the row, which could otherwise rename, cut or test a secret. */
function hidingSecrets({ converter, ...route }: Route, call: Call): Route {
  const { plugin } = route.request;
  const redactions = [...secretCellsOf(plugin), ...declaredRedactions(plugin)];
  return {
    ...route,
    converter() {
      const convert = converter?.();
      return (row) => convert?.(redactFor(call, row, redactions));
    },
  };
}

/** A checkout's columns are not known when the spec is loaded, so a wrong name shows only here. */
function warnOfEmptyColumns({ engine, plugin, rows }: PluginResult, { routes }: SystemPlan, call: Call): void {
  const unseen = new Map(Object.entries(routes.find((route) => route.engine === engine)?.columns ?? {}));
  for (const row of eachRow(rows)) {
    for (const name of Object.keys(row)) unseen.delete(name);
    if (unseen.size === 0) return;
  }
  for (const [name, { from }] of rows.length > 0 ? unseen : [])
    call.warn(`No row has ${name}: ${plugin} gave nothing of its type under ${from.join(" or ")}.`);
}

export async function runPluginTool(
  tool: Tool,
  backend: PluginBackend,
  input: PluginInput,
  { session, forensics, call }: { session: ImageSession; forensics: Forensics; call: Call },
): Promise<object> {
  const params = ownArguments(tool, backend, input);
  const os = await forensics.osOf(session, call);
  const gaps = new Set<string>();
  const declared = routesOfBackend(tool.name, backend, os, params, (gap) => gaps.add(gap));
  if (input.allow_sensitive === true) call.passGate("sensitive");
  const isGuarded = tool.userDigest !== undefined && input.allow_sensitive !== true;
  const routes = isGuarded ? declared.map((route) => hidingSecrets(route, call)) : declared;
  const choice = { engine: input.engine, allowFallback: input.allow_fallback };
  const result = await forensics.runRoutes(session, routes, choice, call);
  for (const gap of gaps) call.markPartial(gap);
  if (tool.userDigest && result.engine !== "builtin") warnOfEmptyColumns(result, backend.systems[os], call);
  const reply = reportResult(result, call);
  if (result.rows.length + result.files.length > 0) return { ...reply, rows: withWideCells(result.rows, backend) };
  result.rows.release();
  if (params.pid !== undefined) await requireListed(params.pid, session, forensics, call);
  const { ifEmpty } = backend.systems[os];
  if (ifEmpty) call.markPartial(ifEmpty);
  return { ...reply, rows: [] };
}
