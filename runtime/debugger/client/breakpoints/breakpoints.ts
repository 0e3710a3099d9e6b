// Adds breakpoints, and keeps them right as modules come and go, whether or not a call is in progress.
import { REGISTER_PARTS } from "../../../arch/x86/x86";
import type { Call } from "../../../contract";
import type { DebugInfo } from "../../../debuginfo/debug-info";
import { ARGUMENTS, namesIn, parseScript } from "../../../debuginfo/expression/script";
import { asToolError, quoted, ToolError } from "../../../support/errors";
import type { HookedCode } from "../../../targets/live/patches";
import type { LiveProcesses } from "../../../targets/live/processes";
import type { ProcessIdentity } from "../../../targets/target";
import type { ActionSetter, BreakpointSpec, BreakpointState, Placement, Site } from "../../protocol/control";
import { identityOf, refuseClient, Tracer } from "../tracer";
import { describeSites } from "./function-sites";
import {
  findActionSetters,
  findLoaderHook,
  findPlacement,
  isFixedAddress,
  type Lookup,
  requestedLine,
} from "./placement";

interface Services {
  readonly tracer: Tracer;
  readonly processes: LiveProcesses;
  readonly debugInfo: DebugInfo;
}

const ignore = (): void => undefined;

/** Nobody waits for this work. What goes wrong shows as the `problem` of a breakpoint. */
const UNATTENDED: Call = {
  signal: new AbortController().signal,
  progress: ignore,
  authorize: ignore,
  passGate: ignore,
  gateState: () => "closed",
  warn: ignore,
  markPartial: ignore,
  continueAsJob: ignore,
  extendGrace: ignore,
  pauseDeadline: () => new DisposableStack(),
};

async function placeAgain(breakpoint: BreakpointState, lookup: Lookup): Promise<Placement> {
  const isFixed = breakpoint.pinned !== undefined || isFixedAddress(breakpoint.location);
  // Whatever is mapped at that address next is other code.
  if (isFixed && breakpoint.addresses.length === 0) return { problem: "Its memory has been unmapped or replaced" };
  try {
    const { failure: _, ...placement } = await findPlacement(breakpoint, lookup);
    return isFixed ? { ...placement, addresses: undefined } : placement;
  } catch (error) {
    return { problem: asToolError(error).what };
  }
}

/** Looks for the breakpoints in the modules that the process has now. */
async function placeAll(
  identity: ProcessIdentity,
  breakpoints: readonly BreakpointState[],
  { tracer, processes, debugInfo }: Services,
  { answersNotice }: { readonly answersNotice: boolean },
): Promise<void> {
  const placements = new Map<number, Placement>();
  let loader: bigint | undefined;
  let setters: ActionSetter[] | undefined;
  try {
    const target = processes.openExactly(identity);
    for (const breakpoint of breakpoints) {
      placements.set(breakpoint.id, await placeAgain(breakpoint, { target, debugInfo, call: UNATTENDED }));
    }
    loader = findLoaderHook(target);
    setters = findActionSetters(target);
  } finally {
    await tracer.request("placeBreakpoints", { ...identityOf(identity), placements, loader, setters, answersNotice });
  }
}

/** A hook's five bytes and debug registers can be changed only while no thread runs, which takes another tracer. */
async function undoRemains(hooked: HookedCode, watched: readonly ProcessIdentity[]): Promise<void> {
  const tracer = new Tracer();
  await Promise.allSettled([
    ...watched.map((identity) => tracer.request("clearDebugRegisters", identity)),
    ...hooked.takeAll().map((left) => tracer.request("undoHookPatches", left)),
  ]);
  await tracer.shutdown();
}

export function followModules(services: Services): void {
  const { tracer, processes } = services;
  // These requests fail only once the process or the tracer has gone, which the next call reports.
  processes.patches.onRewrite = (identity, originals): void => {
    tracer.request("rewriteCode", { ...identityOf(identity), originals }).catch(ignore);
  };
  const watched = new Map<number, ProcessIdentity>();
  tracer.listener = {
    onNotice(notice): void {
      if (notice.kind === "patches") processes.patches.set(notice.identity, notice.originals);
      else if (notice.kind === "hooks") processes.patches.hooked.set(notice.identity, notice.patches);
      else if (notice.kind === "debug_registers") {
        if (notice.areUsed) watched.set(notice.identity.pid, notice.identity);
        else watched.delete(notice.identity.pid);
      } else placeAll(notice.identity, notice.breakpoints, services, { answersNotice: true }).catch(ignore);
    },
    onEnd(): void {
      processes.patches.restoreAll();
      void undoRemains(processes.patches.hooked, [...watched.values()]);
      watched.clear();
    },
  };
}

type Context = Lookup & { readonly tracer: Tracer; readonly processes: LiveProcesses };

/** The widest of 4, 2 and 1 bytes that one slot can watch there. */
const defaultSize = (address = 0n): number => [4, 2].find((size) => address % BigInt(size) === 0n) ?? 1;

export async function addBreakpoint(
  wanted: Omit<BreakpointSpec, "size"> & { readonly size?: number },
  context: Context,
): Promise<BreakpointState> {
  const { target, tracer, call } = context;
  refuseClient(target.pid);
  if (wanted.kind === "exec" && wanted.size !== undefined) {
    throw new ToolError(
      "invalid_argument",
      "size is for watchpoints",
      "Set kind to write or access, or leave size out",
    );
  }
  const { failure, warnings: doubts = [], ...placement } = await findPlacement({ ...wanted, size: 1 }, context);
  const [address] = placement.addresses ?? [];
  if (failure) throw failure;
  for (const doubt of doubts) call.warn(doubt);
  const spec = { ...wanted, size: wanted.size ?? defaultSize(address) };
  const [identity, loader] = [identityOf(target), findLoaderHook(target)];
  const { added, wasAttached, warnings, forked } = await tracer.request(
    "addBreakpoint",
    { ...identity, spec, placement, loader, setters: findActionSetters(target) },
    call,
  );
  for (const warning of warnings) call.markPartial(warning);
  if (forked) call.warn(forked);
  if (!wasAttached) call.warn("The process is now attached and stopped. Call resume to let it run.");
  if (address !== undefined) {
    warnOfMovedArguments(spec, placement.sites ?? [], context);
    await warnOfSurprises(spec, address, context);
    return added;
  }

  // A process that runs may have loaded the module in the meantime.
  await placeAll(identity, [added], context, { answersNotice: false });
  const { breakpoints } = await tracer.request("listBreakpoints", { ...identity, count: 0 }, call);
  const now = breakpoints.find(({ id }) => id === added.id) ?? added;
  if (now.addresses.length > 0) return now;
  const hope = loader === undefined ? "the process calls exec" : "a library or program that has it is loaded";
  call.warn(
    `${placement.problem}. Breakpoint ${now.id} is pending, and is never hit unless ${hope}. Check the spelling, and write a C++ or Rust name with its whole path.`,
  );
  return now;
}

function warnOfMovedArguments(spec: BreakpointSpec, sites: readonly Site[], { call }: Lookup): void {
  const moved = sites.filter(({ kind }) => kind !== "function");
  const variables = namesIn(parseScript(spec)).reserved;
  const lacking = moved.filter((site) => ARGUMENTS.some((name, at) => variables.has(name) && !site.arguments?.[at]));
  if (lacking.length > 0) call.warn(`An argument that it uses is not known in ${describeSites(lacking)}.`);
  const usesRegister = variables.values().some((name) => REGISTER_PARTS.has(name) && !ARGUMENTS.includes(name));
  if (usesRegister && moved.length > 0) {
    call.warn(`In ${describeSites(moved)} the registers are not as at a call. Use arg1 to arg6.`);
  }
}

async function warnOfSurprises(
  { location, kind, size }: BreakpointSpec,
  address: bigint,
  { target, debugInfo, call }: Lookup,
): Promise<void> {
  if (kind !== "exec" && target.space.read(address, size).fault) {
    call.warn(`Nothing can be read at ${quoted(location)} now. The watchpoint acts if memory is mapped there.`);
  }
  const asked = requestedLine(location);
  if (asked === undefined) return;
  const [place] = await debugInfo.locate(target, [address], call);
  const lines = place?.scopes.flatMap(({ line }) => line ?? []) ?? [];
  if (lines.length > 0 && !lines.includes(asked))
    call.warn(`The nearest code to line ${asked} is of line ${lines[0]}.`);
}
