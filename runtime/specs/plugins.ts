// specs/plugins/: the plugins whose columns are the same on every engine and system.
import type { PluginBackend } from "../contract";
import { didYouMean } from "../support/errors";
import { resolveFields, type SharedTypes } from "./fields";
import type { PluginSpec, ToolSpec } from "./format";
import type { Catalogue, Fields, PluginModel } from "./model";
import { type RouteSurroundings, resolveSystems } from "./routes";
import { checkFileName, type Source } from "./source";

export interface PluginSurroundings extends RouteSurroundings {
  readonly plugins: readonly PluginModel[];
}

interface PluginParts {
  readonly input: Fields;
  readonly row: Fields;
  readonly backend: PluginBackend;
}

export function resolvePlugin(source: Source<PluginSpec>, types: SharedTypes, catalogue: Catalogue): PluginModel {
  const { spec, site } = source;
  checkFileName(source);
  const input = resolveFields(spec.input ?? {}, site.at("input"), { side: "input", types });
  const row = resolveFields(spec.rows, site.at("rows"), { side: "output", types });
  const backend = resolveSystems(spec, site, { input, row, catalogue });
  const options = catalogue.builtin.get(spec.name)?.options;
  for (const name of options ?? []) {
    if (!(name in input)) site.at("linux", "builtin", "options").report(`${name} must be named as its argument is`);
  }
  const builtinInput =
    options && Object.fromEntries(options.flatMap((name) => (input[name] ? [[name, input[name]]] : [])));
  return { name: spec.name, isShort: spec.short ?? true, summary: spec.summary, input, builtinInput, row, backend };
}

/** A plugin tool's arguments, rows and routes: its own, or those of the plugin that it runs. */
export function resolvePluginTool(
  { spec, site }: Source<ToolSpec>,
  declared: { readonly input: Fields; readonly row?: Fields },
  { plugins, ...surroundings }: PluginSurroundings,
): PluginParts | undefined {
  if (spec.backend.kind !== "plugin") return undefined;
  if (spec.target?.join() !== "image") site.at("target").report("must be [image], since the tool runs a plugin");
  if (spec.output) site.at("output").report("does not apply to a plugin backend");
  const { kind: _kind, plugin: name, one_of: oneOf, ...systems } = spec.backend;
  if (name === undefined) {
    if (!declared.row) site.at("rows").report("is required by a plugin backend");
    const { input, row = {} } = declared;
    const backend = resolveSystems(systems, site.at("backend"), { ...surroundings, input, row });
    return { input, row, backend };
  }
  const here = site.at("backend", "plugin");
  if (spec.input ?? spec.rows ?? oneOf ?? Object.keys(systems)[0])
    here.report("brings its own input, rows and systems");
  const names = plugins.map((plugin) => plugin.name);
  if (!names.includes(name)) here.report(`specs/plugins/ has no ${name}${didYouMean(name, names)}`);
  return plugins.find((plugin) => plugin.name === name);
}
