// With allow_network, gets the files that the modules on a target's stacks lack.
import { limits } from "../../../generated/limits";
import type { Call } from "../../contract";
import type { DebugInfo } from "../../debuginfo/debug-info";
import { missingFilesOf } from "../../debuginfo/missing-files";
import { firstFew } from "../../support/errors";
import { Downloads, type WantedFile } from "../../symbols/downloads";
import type { CoreTarget, LiveTarget } from "../../targets/target";
import { whileHalted } from "./halt";
import type { Tracer } from "./tracer";

/** Each round may unwind into modules that the last could not reach. */
const MOST_ROUNDS = 8;
const FILES_NAMED = 3;

interface Means {
  readonly call: Call;
  readonly tracer: Tracer;
  readonly debugInfo: DebugInfo;
  readonly settings: { readonly toolsets: readonly string[] };
}

function wantedByStacks(target: LiveTarget | CoreTarget, { call, tracer, debugInfo }: Means): Promise<WantedFile[]> {
  return whileHalted(target, { tracer, call }, async ({ threads }, halted) => {
    const onStacks = await debugInfo.modulesOnStacks(halted, threads, limits.crash_frames, call.signal);
    const modules = new Set([halted.symbols.program(), ...onStacks]);
    return [...modules].flatMap((module) => (module ? missingFilesOf(halted, module) : []));
  });
}

/** Gives the target as it is with those files. A live process runs on while they arrive. */
export async function downloadSymbols<Kind extends LiveTarget | CoreTarget>(target: Kind, means: Means): Promise<Kind> {
  const { call, settings } = means;
  // `report` gets here whichever toolsets are on, and must not pause a process that it is about to refuse.
  if (!settings.toolsets.includes("debug")) return target;
  const downloads = new Downloads(call);
  let wanted: WantedFile[] = [];
  for (let round = 0, isNew = true; isNew && round < MOST_ROUNDS; round++) {
    const now = target.reopen() as LiveTarget | CoreTarget;
    using _hold = now.kind === "core" ? now.hold() : undefined;
    wanted = await wantedByStacks(now, means);
    isNew = false;
    using _pause = call.pauseDeadline();
    for (const file of wanted) isNew = (await downloads.get(file)) || isNew;
  }
  const names = wanted.flatMap(({ name, urls }) => (urls.length > 0 ? [name] : []));
  if (names.length > 0) call.warn(`No server gave ${firstFew(names, FILES_NAMED)}.`);
  else if (wanted.length > 0)
    call.warn("Nothing was downloaded, since no server is set: see DEBUGINFOD_URLS in the manual.");
  return target.reopen() as Kind;
}
