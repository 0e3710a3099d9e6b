import type { MemoryGetStatusHandler } from "../../../generated/tools/memory_get_status";
import { userSpecs } from "../../specs/user-specs";
import { homeFolder } from "../../support/home";
import { PLATFORM } from "../../support/platform";
import { VERSION } from "../../support/self";
import { spillBytesInUse } from "../../support/spill-file";
import type { Host } from "../host";

export const handler: MemoryGetStatusHandler<Host> = async (_input, context) => {
  const { settings, results, artifacts, jobs, log, forensics, plugins, call } = context;
  const { toolsets, deny, readOnly, onlyChildren, roots, maxReply } = settings;
  if (log.failure) call.warn(log.failure);
  return {
    version: VERSION,
    platform: PLATFORM,
    pid: process.pid,
    home: homeFolder(),
    toolsets,
    policy: { deny, read_only: readOnly, only_children: onlyChildren, roots, max_reply: maxReply },
    engines: await Promise.all(forensics.engines.map((engine) => engine.status())),
    plugins: await plugins.status(),
    specs: userSpecs().files.map(({ file, tool, problems }) => ({
      file,
      loaded: tool !== undefined,
      name: tool?.model.name,
      error: problems.join("\n") || undefined,
    })),
    held: {
      results: results.size,
      artifacts: artifacts.size,
      running_jobs: jobs.runningIds(),
      spill_bytes: spillBytesInUse(),
    },
  };
};
