import type { MemoryBuildTimelineHandler } from "../../../generated/tools/memory_build_timeline";
import { feedCells, sourcesOf } from "../../forensics/evidence/sources";
import { parseTime, type Time, Timeline } from "../../forensics/evidence/timeline";
import { imageSources } from "../../query/image-timeline";
import { quoted, ToolError } from "../../support/errors";
import type { Host } from "../host";

const SOURCES_NAMED = 20;

function bound(name: string, text: string | undefined): Time | undefined {
  if (text === undefined) return undefined;
  const time = parseTime(text);
  if (time) return time;
  throw new ToolError("invalid_argument", `${name} is ${quoted(text)}`, "Give a time such as 2024-05-01T00:00:00Z");
}

export const handler: MemoryBuildTimelineHandler<Host> = async (input, context) => {
  const { results, target, call } = context;
  if (input.plugins && !target)
    throw new ToolError("invalid_argument", "plugins needs image_path", "Give both, or neither");
  const [since, until] = [bound("since", input.since)?.order, bound("until", input.until)?.order];
  if (since && until && since > until) throw new ToolError("invalid_argument", "since is after until", "Swap them");
  const timeline = new Timeline(since, until, bound("boot_time", input.boot_time));
  const sources = sourcesOf({ inline: input.results, id: input.result_id }, results, call);
  using resources = new DisposableStack();
  if (target) sources.push(...(await imageSources(target, input.plugins, context, resources)));
  const rows_read = await feedCells(sources, timeline, call);
  const { events, gaps, undated } = timeline.finish();
  for (const gap of gaps) call.markPartial(gap);
  if (undated.length > 0) call.warn(`Rows with no time give no event: ${undated.slice(0, SOURCES_NAMED).join(", ")}.`);
  if (events.some((event) => event.zone_assumed)) call.warn("Times that name no zone were read as UTC.");
  return { rows_read, rows: events };
};
