import type { ModulesHandler } from "../../../generated/tools/modules";
import type { Host } from "../host";

export const handler: ModulesHandler<Host> = (_input, { target: { symbols } }) => ({
  rows: [
    ...symbols.modules().map(({ name, base, size, path, buildId, isUnlisted }) => ({
      name,
      base,
      size,
      path,
      build_id: buildId,
      unlisted: isUnlisted,
    })),
    ...(symbols.unloadedModules?.() ?? []).map(({ name, base, size, path }) => ({
      name,
      base,
      size,
      path,
      unloaded: true,
    })),
  ],
});
