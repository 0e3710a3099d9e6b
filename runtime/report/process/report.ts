// The report on a live process, a core or a minidump.
import { basename } from "node:path";
import { limits } from "../../../generated/limits";
import type { BacktraceRow } from "../../../generated/tools/backtrace";
import type { CrashReportOutput } from "../../../generated/tools/crash_report";
import type { HeapRow } from "../../../generated/tools/heap";
import type { MapsRow } from "../../../generated/tools/maps";
import type { ModulesRow } from "../../../generated/tools/modules";
import type { ProcessInfoOutput } from "../../../generated/tools/process_info";
import type { ReportInput } from "../../../generated/tools/report";
import { sizeText } from "../../heap/resident";
import { hashWithProgress } from "../../support/file-hash";
import type { CoreTarget, LiveTarget } from "../../targets/target";
import { ask, type ReportContext, replyOf, showsSecrets, type Wire, whyOff } from "../calls";
import { type Content, code, type Facts, facts, folded, leftOut, list, note, numeral, plural, table } from "../html";
import { provenanceSection, type Report } from "../page";
import { addressSpaceHtml } from "./address-space";
import { type HeapFields, heapHtml } from "./heap";
import { causeHtml, guiltyFirst, stacksHtml, summarize, waitsHtml } from "./threads";

async function fileFacts(path: string, { call }: ReportContext): Promise<Facts> {
  const { sha256, size } = await hashWithProgress(path, call, "Hashing the file");
  return { File: code(path), "Its SHA-256": code(sha256), Size: `${numeral(size)} bytes` };
}

function modulesHtml(modules: readonly Wire<ModulesRow>[]): Content {
  const shown = modules.slice(0, limits.report_rows);
  return folded(plural(modules.length, "module"), [
    table(shown, {
      Module: ({ path, name, unloaded }) => [code(path || name), unloaded && " (unloaded)"],
      Base: ({ base }) => code(base),
      "Build id": ({ build_id }) => code(build_id),
    }),
    leftOut(shown.length, modules.length, "modules", "modules gives all."),
  ]);
}

export async function reportOnProcess(
  { pid, core_path, exe_path, sysroot }: ReportInput,
  target: LiveTarget | CoreTarget,
  context: ReportContext,
): Promise<Report> {
  const where = { pid, core_path, exe_path, sysroot };
  const gated = { ...where, allow_sensitive: showsSecrets(context) };
  const off = whyOff("live", context);
  const info = off ?? (await ask<ProcessInfoOutput>("process_info", gated, context));
  const maps = off ?? (await ask<unknown, MapsRow>("maps", where, context));
  const modules = off ?? (await ask<unknown, ModulesRow>("modules", where, context));
  const cause = await ask<CrashReportOutput>("crash_report", gated, context);
  const backtrace = await ask<unknown, BacktraceRow>("backtrace", gated, context);
  const usage = await ask<HeapFields, HeapRow>("heap", where, context);
  const heap = replyOf(usage);
  const seeksLeaks = target.kind === "core" && heap?.fields.used_blocks !== undefined;
  const leaks = seeksLeaks ? await ask<HeapFields, HeapRow>("heap", { ...where, view: "leaks" }, context) : undefined;

  const [process, crash, regions] = [replyOf(info)?.fields, replyOf(cause)?.fields, replyOf(maps)?.rows];
  if (!crash && !regions && !process) throw cause;
  // Such as that a minidump's permissions are guesses. A partial answer's are told anyway.
  const caveats = replyOf(maps)?.complete ? (replyOf(maps)?.warnings ?? []) : [];
  const traced = replyOf(backtrace)?.rows;
  const stacks = traced && guiltyFirst(traced, crash);
  const loaded = replyOf(modules)?.rows;
  const kind = target.kind === "live" ? "Live process" : target.format === "elf" ? "Core file" : "Minidump";
  const marks = {
    fault: crash?.fault_address,
    "stopped at": crash?.frames?.find(({ language }) => !language)?.address,
  };
  const origin = core_path === undefined ? { Process: pid } : await fileFacts(core_path, context);

  return {
    kind,
    subject: process?.name || (core_path === undefined ? `process ${pid}` : basename(core_path)),
    summary: crash ? summarize(crash) : "It was not examined for a crash or a hang.",
    overview: facts(
      {
        File: core_path !== undefined && code(basename(core_path)),
        Pid: process?.pid,
        State: process?.state,
        Threads: process && numeral(process.threads.length),
        Resident: process?.resident_bytes !== undefined && sizeText(process.resident_bytes),
        Command: code(process?.args?.join(" ")),
      },
      "inline",
    ),
    sections: [
      { id: "cause", title: "Cause", outcomes: [cause], body: crash && causeHtml(crash) },
      {
        id: "threads",
        title: "Threads",
        outcomes: [backtrace],
        body: (crash?.threads || stacks) && [
          crash && waitsHtml(crash, stacks ?? []),
          stacks && stacksHtml(stacks, crash),
        ],
      },
      {
        id: "address-space",
        title: "Address space",
        outcomes: [maps, modules],
        body: regions && [caveats.map(note), addressSpaceHtml(regions, marks), loaded && modulesHtml(loaded)],
      },
      { id: "heap", title: "Heap", outcomes: [usage, leaks], body: heap && heapHtml(heap, replyOf(leaks)) },
    ],
    notChecked: list([
      ...(target.kind === "live"
        ? [
            "Each section was read at a moment of its own, and a running process went on in between.",
            "Leaks were not looked for, which would pause the process again: heap does that with view leaks.",
          ]
        : []),
      "Damage to the heap was not listed: heap does that with view damage.",
      "The environment is left out, and so are the variables of frames other than the guilty one.",
    ]),
    provenance: provenanceSection({ ...origin, Format: kind, Program: code(process?.exe) }, [info], context),
  };
}
