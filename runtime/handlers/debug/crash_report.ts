import type { CrashReportHandler, CrashReportOutput } from "../../../generated/tools/crash_report";
import { reportCrash } from "../../crash/crashed";
import { peekChild } from "../../crash/exited";
import { reportWithGo } from "../../crash/go";
import { signatureOf } from "../../crash/signature";
import { reportWaits } from "../../crash/waiting";
import { whileHalted } from "../../debugger/client/halt";
import type { Host } from "../host";

export const handler: CrashReportHandler<Host> = (_input, { call, debugInfo, settings, target, tracer }) =>
  whileHalted(target, { tracer, call }, async (halt, halted): Promise<CrashReportOutput> => {
    const child = halted.kind === "live" ? await peekChild(halted.pid, tracer, call) : undefined;
    // One that has exited only had the same pid.
    const output = child?.status.state === "exited" ? undefined : child?.output;
    const examination = { target: halted, halt, debugInfo, tracer, call, output };
    // A core's debug information could name a source file outside --root.
    const showsSource = halted.kind === "live" || settings.roots.length === 0;
    const report = await reportWithGo(examination, showsSource, (seen) =>
      seen.halt.crash ? reportCrash(seen, seen.halt.crash, showsSource) : reportWaits(seen),
    );
    return { ...report, signature: await signatureOf(examination, report) };
  });
