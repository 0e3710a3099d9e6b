// Builds what handlers share, and ties each call to its target and backend.

import { type Call, parseInteger, TARGET_KINDS, type TargetKind, type Tool } from "./contract";
import { failAsExited } from "./crash/exited";
import { followModules } from "./debugger/client/breakpoints/breakpoints";
import { downloadSymbols } from "./debugger/client/download-symbols";
import { HookSymbols } from "./debugger/client/hooks/names";
import { Stepper } from "./debugger/client/stepping/stepper";
import { Tracer } from "./debugger/client/tracer";
import { DebugInfo } from "./debuginfo/debug-info";
import { Forensics } from "./forensics/forensics";
import { explainedByImage, openImageMemory } from "./forensics/image-memory";
import { runPluginTool } from "./forensics/plugin-backend";
import { ImageSession, type SessionSettings } from "./forensics/sessions/session";
import type { Host, Services } from "./handlers/host";
import { loadHandler } from "./handlers/load";
import { Plugins } from "./script/plugins/plugins";
import type { HeldMemory } from "./script/scope";
import { Scripting } from "./script/scripting";
import { Searches } from "./search/refine";
import type { Evidence } from "./server/case/case";
import { type BoundTool, Pipeline, type Returned } from "./server/pipeline";
import { type Arguments, isWithinRoots, type Ownership, type Settings } from "./server/policy";
import { releaseRows } from "./server/results";
import { newServerState } from "./server/state";
import { currentTools } from "./specs/tool-list";
import { ToolError, unlessRefused } from "./support/errors";
import { Cores } from "./targets/core/cores";
import { LiveProcesses } from "./targets/live/processes";
import type { LiveTarget } from "./targets/target";

function ownershipOf(target: LiveTarget, { tracer }: Services): Ownership {
  const { pid } = target;
  if (pid === process.pid || pid === tracer.pid) return { pid, owner: "server" };
  return { pid, owner: tracer.started(target) ? "child" : "other" };
}

/** A command may do anything to a process whose pid it is given, be that its target or not, and even beside an image. */
function processesNamed({ backend }: Tool, input: Arguments, isOfImage: boolean, services: Services): Ownership[] {
  const pids = backend.kind === "command" ? backend.pids.flatMap((name) => input[name] ?? []).map(Number) : [];
  return pids.map((pid) => {
    const target = isOfImage ? undefined : unlessRefused(() => services.processes.open(pid));
    return target ? ownershipOf(target, services) : { pid, owner: "other" };
  });
}

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

/** Which of its kinds of target a call names. */
function targetKind({ name, targets }: Tool, input: Arguments): TargetKind {
  const isGiven = (argument?: string): boolean => argument !== undefined && input[argument] !== undefined;
  const named = targets.filter((kind) => isGiven(TARGET_KINDS[kind].key));
  const isInside = named.some((kind) => TARGET_KINDS[kind].isMachine);
  const [kind = "none", second] = named.filter((one) => one !== "live" || !isInside);
  if (second || !targets.includes(kind)) {
    const what = second ? `${name} takes only one target` : `${name} needs a target`;
    const keys = targets.flatMap((one) => TARGET_KINDS[one].key ?? []);
    const next = `Give exactly one of ${keys.join(" and ").replace(/ and (?=.* and )/g, ", ")}`;
    throw new ToolError("invalid_argument", what, next);
  }
  for (const { key, isMachine, arguments: own } of targets.map((one) => TARGET_KINDS[one])) {
    const extras = Object.keys(own).filter((one) => one !== key);
    // A tool that can do without an image ignores a lone symbols_path.
    if (!isMachine && !isGiven(key) && extras.some(isGiven))
      throw new ToolError("invalid_argument", `${extras.join(" and ")} go with ${key}`, "Leave them out");
  }
  return kind;
}

function sessionSettings({ symbols_path, os_hint, dtb, kernel_base }: Arguments): SessionSettings {
  return {
    symbolsPath: textOf(symbols_path),
    osHint: (["windows", "linux", "mac"] as const).find((os) => os === os_hint),
    dtb: parseInteger(dtb),
    kernelBase: parseInteger(kernel_base),
  };
}

/** A target in use by one call or script. */
interface Held<Value> {
  readonly target: Value;
  readonly hold?: Disposable;
  /** The image that it lies in, which may change under the call. */
  readonly session?: ImageSession;
}

/** Opening is done at admission, for what the policy must know; `enter` does the rest once the call runs. */
type Opener<Value> = (
  input: Arguments,
  services: Services,
) => { readonly live?: LiveTarget; enter(call: Call): Held<Value> | Promise<Held<Value>> };

async function holdImage(input: Arguments, { forensics }: Services, call: Call): Promise<Required<Held<ImageSession>>> {
  using _copy = await forensics.sessions.unpack(String(input.image_path), call);
  const session = forensics.sessions.open(String(input.image_path), sessionSettings(input), call);
  for (const gap of session.image.gaps) call.markPartial(gap);
  for (const warning of session.image.warnings) call.warn(warning);
  return { target: session, session, hold: session.hold() };
}

async function evidenceOf(input: Arguments, services: Services, call: Call): Promise<Evidence & Disposable> {
  const { session, hold } = await holdImage(input, services, call);
  const { image, settings } = session;
  return {
    path: image.path,
    fingerprint: image.fingerprint,
    settings,
    verify: () => session.verify(),
    [Symbol.dispose]: () => hold[Symbol.dispose](),
  };
}

const OPENERS: { readonly [Kind in TargetKind]: Opener<Host[Kind]> } = {
  none: () => ({ enter: () => ({ target: undefined }) }),
  live(input, services) {
    const target = services.processes.open(Number(input.pid));
    return {
      live: target,
      enter(call) {
        const caveat = target.caveat?.();
        if (caveat) call.warn(caveat);
        if (input.allow_network !== true) return { target };
        return downloadSymbols(target, { ...services, call }).then((renewed) => ({ target: renewed }));
      },
    };
  },
  core: ({ core_path, exe_path, sysroot, allow_network }, services) => ({
    async enter(call) {
      const paths = { core: String(core_path), exe: textOf(exe_path), sysroot: textOf(sysroot) };
      using _copy = await services.cores.unpack(paths.core, call);
      const opened = services.cores.open(paths);
      const target = allow_network === true ? await downloadSymbols(opened, { ...services, call }) : opened;
      for (const damage of target.damage) call.markPartial(damage);
      const warn = (): void => {
        for (const notice of target.notices) call.warn(notice);
      };
      warn();
      const hold = new DisposableStack();
      hold.use(target.hold());
      // Looking for a module's files may add notices.
      hold.defer(warn);
      return { target, hold };
    },
  }),
  image: (input, services) => ({ enter: (call) => holdImage(input, services, call) }),
  image_memory: (input, services) => ({
    async enter(call) {
      const { session, hold } = await holdImage(input, services, call);
      try {
        const pid = typeof input.pid === "number" ? input.pid : undefined;
        return { target: await openImageMemory(session, pid, call), session, hold };
      } catch (error) {
        using _hold = hold;
        session.verify();
        throw explainedByImage(error, session.image);
      }
    },
  }),
};

/** Opens the target of a read that the pipeline has admitted, for a script to make many more. */
async function holdMemory(tool: Tool, input: Arguments, services: Services, call: Call): Promise<HeldMemory> {
  const kind = targetKind(tool, input);
  if (kind === "none" || kind === "image") throw new Error(`${tool.name} reads no address space`);
  return OPENERS[kind](input, services).enter(call);
}

export function bind(tool: Tool, input: Arguments, services: Services): BoundTool {
  async function runBackend(call: Call, target: Host[TargetKind]): Promise<object> {
    if (tool.backend.kind === "command")
      return (await import("./backends/command")).runCommand(tool.backend, input, call);
    if (tool.backend.kind === "lua")
      return (await import("./backends/lua")).runLuaTool(tool, tool.backend, input, { ...services, call });
    if (tool.backend.kind === "sql") {
      const session = target instanceof ImageSession ? target : undefined;
      return (await import("./backends/sql")).runSqlTool(tool.backend, input, { ...services, call, target: session });
    }
    if (tool.backend.kind === "plugin" && target instanceof ImageSession) {
      return runPluginTool(tool, tool.backend, input, { session: target, forensics: services.forensics, call });
    }
    return (await loadHandler(tool))(input, { ...services, call, target });
  }
  async function run(call: Call, { target, hold, session }: Held<Host[TargetKind]>): Promise<Returned> {
    using _hold = hold;
    if (!session) return await runBackend(call, target);
    let returned: Returned | undefined;
    try {
      returned = await runBackend(call, target);
      session.verify();
      return returned;
    } catch (error) {
      releaseRows(returned?.rows);
      session.verify();
      throw explainedByImage(error, session.image);
    }
  }
  const kind = targetKind(tool, input);
  // A debug tool also answers for a process that has exited. A living one is under the policy.
  const debuggee = tool.toolset === "debug" && typeof input.pid === "number" ? input.pid : undefined;
  try {
    const { live, enter } = OPENERS[kind](input, services);
    const subject = kind === "none" && debuggee ? services.processes.openUnlessExited(debuggee) : live;
    return {
      ownership: subject && ownershipOf(subject, services),
      others: processesNamed(tool, input, Boolean(TARGET_KINDS[kind].isMachine), services),
      evidence: TARGET_KINDS[kind].isMachine ? (call) => evidenceOf(input, services, call) : undefined,
      run: async (call) => run(call, await enter(call)),
    };
  } catch (error) {
    const isGone = kind === "live" && error instanceof ToolError && error.code === "target_gone";
    if (!isGone || !debuggee || !tool.targets.includes("core")) throw error;
    return { run: (call) => failAsExited(debuggee, error, services.tracer, call) };
  }
}

interface Runtime {
  readonly pipeline: Pipeline;
  /** Ends the server's children and lets every other target go. */
  shutdown(): Promise<void>;
}

export function startRuntime(settings: Settings): Runtime {
  const state = newServerState(settings);
  const permits = (path: string): boolean => isWithinRoots(settings.roots, path);
  const processes = new LiveProcesses();
  const services: Services = {
    ...state,
    cores: new Cores(permits),
    forensics: new Forensics(state.artifacts, permits, settings.roots),
    inner: { call: (name, input, outer) => pipeline.call(name, input, outer) },
    plugins: new Plugins(state),
    processes,
    scripting: new Scripting({
      pipeline: () => pipeline,
      plugins: () => services.plugins,
      holdMemory: (tool, input, call) => holdMemory(tool, input, services, call),
    }),
    searches: new Searches(),
    tracer: new Tracer(),
    debugInfo: new DebugInfo(),
    hookSymbols: new HookSymbols(processes),
    stepper: new Stepper(),
  };
  followModules(services);
  const pipeline: Pipeline = new Pipeline(currentTools, services, (tool, input) => bind(tool, input, services));
  return {
    pipeline,
    async shutdown() {
      pipeline.abortAll();
      services.plugins.shutdown();
      await Promise.all([services.tracer.shutdown(), services.forensics.shutdown()]);
    },
  };
}
