import type { ReportHandler } from "../../../generated/tools/report";
import { ImageSession } from "../../forensics/sessions/session";
import { whyOff } from "../../report/calls";
import { reportOnImage } from "../../report/image/report";
import { gapsIn, pageOf } from "../../report/page";
import { reportOnProcess } from "../../report/process/report";
import { invalidArgument } from "../../support/errors";
import type { Host } from "../host";

const NAME_CHARACTERS = 60;

export const handler: ReportHandler<Host> = async (input, context) => {
  const { artifacts, call, forensics, target } = context;
  const isImage = target instanceof ImageSession;
  const refusal = whyOff(isImage ? "image" : "debug", context);
  if (refusal) throw refusal;
  if (isImage && input.pid !== undefined)
    throw invalidArgument("The report on an image covers all its processes", "Leave out pid");
  if (input.allow_sensitive) call.passGate("sensitive");
  if (input.allow_network) call.passGate("network");
  const report = isImage
    ? await reportOnImage(target.image.path, await forensics.osOf(target, call), context)
    : await reportOnProcess(input, target, context);
  for (const { sections, reason } of gapsIn(report))
    call.markPartial(`${sections.map(({ title }) => title).join(", ")}: ${reason}`);
  const name = `${report.subject.replace(/[^\w.-]+/g, "_").slice(0, NAME_CHARACTERS)}-report.html`;
  const { uri, sha256, file } = artifacts.addBytes(name, "text/html", Buffer.from(pageOf(report)));
  return { summary: report.summary, uri, size: file.size, sha256 };
};
