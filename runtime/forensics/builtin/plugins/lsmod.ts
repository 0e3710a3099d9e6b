import { toHex } from "../../../contract";
import { type OnGap, orGap } from "../../../kernel/kernel";
import {
  isSigned,
  listedModules,
  moduleRanges,
  moduleState,
  moduleTaints,
  parameterNames,
} from "../../../kernel/modules";
import type { TypedObject } from "../../../memory/object";
import { addedModuleFiles, type ModuleFile } from "../module-files";
import { builtinPlugin, type RowOf } from "../plugin";

function moduleRow(module: TypedObject, onGap: OnGap): RowOf<"lsmod"> {
  const ranges = moduleRanges(module);
  return {
    name: module.text("name"),
    base: ranges[0]?.start,
    size: ranges.reduce((total, { start, end }) => total + Number(end - start), 0),
    taints: moduleTaints(module).join(",") || undefined,
    signed: isSigned(module),
    state: moduleState(module),
    parameters: orGap("A module's parameters", onGap, () => parameterNames(module).join(",")) || undefined,
    virtual_address: module.address,
  };
}

export const plugin = builtinPlugin("lsmod", function* ({ kernel, onGap }) {
  let files: Map<string, ModuleFile> | undefined;
  for (const module of listedModules(kernel, onGap)) {
    const row = orGap(`The module at ${toHex(module.address)}`, onGap, () => moduleRow(module, onGap));
    const isAdded = row?.taints?.includes("OOT_MODULE");
    if (isAdded) files ??= addedModuleFiles(kernel);
    yield row && { ...row, ...(isAdded && files?.get(row.name ?? "")) };
  }
});
