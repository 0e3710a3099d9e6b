// Reads the specs folder into the model.
import { join, parse } from "node:path";
import type { z } from "zod";
import { isBuiltinType } from "../runtime/specs/fields";
import * as format from "../runtime/specs/format";
import type { Limit, Model, ToolModel } from "../runtime/specs/model";
import { resolvePlugin } from "../runtime/specs/plugins";
import { readSource, type Source } from "../runtime/specs/source";
import { checkForClients, resolveTool } from "../runtime/specs/tool";
import { readCatalogue } from "./plugins/catalogue";
import { resolvePrompt } from "./prompt";

/** Each problem reads `file:line: reason`. */
export class SpecError extends Error {
  constructor(readonly problems: readonly string[]) {
    super([...new Set(problems)].join("\n"));
  }
}

function collectLimits(sources: readonly Source<z.output<typeof format.limitsFormat>>[]): Record<string, Limit> {
  const limits: Record<string, Limit> = {};
  for (const { spec, site } of sources) {
    for (const [name, { value, doc }] of Object.entries(spec)) {
      if (name in limits) site.at(name).report("another file defines this limit");
      limits[name] = { text: value, value: format.quantityOf(value), doc };
    }
  }
  return limits;
}

export function loadModel(root: string): Model {
  const problems: string[] = [];
  const files = [...new Bun.Glob("**/*.{yaml,yml}").scanSync(join(root, "specs"))]
    .map((file) => `specs/${file}`)
    .sort();
  const readAll = <Format extends z.ZodType>(wanted: RegExp, shape: Format): Source<z.output<Format>>[] =>
    files.filter((file) => wanted.test(file)).flatMap((file) => readSource(root, file, shape, problems) ?? []);

  const toolsets = readSource(root, "specs/toolsets.yaml", format.toolsetsFormat, problems)?.spec;
  const gateDocs = readSource(root, "specs/gates.yaml", format.gatesFormat, problems)?.spec;
  const errors = readSource(root, "specs/errors.yaml", format.errorsFormat, problems)?.spec;
  const limits = collectLimits(readAll(/^specs\/limits\//, format.limitsFormat));
  const types = new Map(readAll(/^specs\/types\//, format.fieldFormat).map((type) => [parse(type.file).name, type]));
  for (const [name, { site }] of types) if (isBuiltinType(name)) site.report(`${name} is a built-in type`);
  const lua = readAll(/^specs\/lua\.yaml$/, format.luaFormat).flatMap(({ spec }) => spec);
  const toolSources = readAll(
    /^specs\/(?!limits\/|plugins\/|prompts\/|types\/|(toolsets|gates|errors|lua)\.yaml$)/,
    format.toolFormat,
  );
  if (!toolsets || !gateDocs || !errors) throw new SpecError(problems);

  const pluginSources = readAll(/^specs\/plugins\//, format.pluginFormat);
  const pluginSpecs = pluginSources.map(({ spec }) => spec);
  const catalogue = readCatalogue(root, pluginSpecs, problems);
  const plugins = pluginSources.map((source) => resolvePlugin(source, types, catalogue));
  const shortPlugins = plugins.filter(({ isShort }) => isShort);
  const jobAfterMs = limits.job_after?.value ?? Infinity;
  const tools = new Map<string, ToolModel>();
  for (const source of toolSources) {
    const tool = resolveTool(source, { types, toolsets, gateDocs, errors, jobAfterMs, catalogue, plugins });
    const twin = tools.get(tool.name);
    if (twin) source.site.at("name").report(`${twin.file} has this name too`);
    tools.set(tool.name, tool);
    if (problems.length === 0) checkForClients(tool, source.site);
  }
  // A broken tool would otherwise be reported again by each prompt that names it.
  if (problems.length > 0) throw new SpecError(problems);
  const prompts = readAll(/^specs\/prompts\//, format.promptFormat).map((source) => resolvePrompt(source, tools));
  if (problems.length > 0) throw new SpecError(problems);

  const order = Object.keys(toolsets);
  const byToolset = (left: ToolModel, right: ToolModel): number =>
    order.indexOf(left.toolset) - order.indexOf(right.toolset);
  const shared = { types: [...types].map(([name, { spec }]) => [name, spec] as const), gateDocs, catalogue };
  return {
    shared,
    tools: [...tools.values()].sort(byToolset),
    plugins,
    shortPlugins,
    toolsets,
    errors,
    limits,
    lua,
    prompts,
  };
}
