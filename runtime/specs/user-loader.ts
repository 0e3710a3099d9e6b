// Loads the user's specs as the generator loads ours, and refuses what would get round the operator's policy.
import { dirname, resolve } from "node:path";
import { errorCodes } from "../../generated/errors";
import { limits } from "../../generated/limits";
import { tools } from "../../generated/registry";
import generated from "../../generated/surroundings.json";
import { toolsets } from "../../generated/toolsets";
import type { Backend } from "../contract";
import { volatilitySettings } from "../forensics/install/settings";
import { attempt, messageOf } from "../support/errors";
import { toolOf } from "./definition";
import { commandOf, listingOf } from "./entries";
import { type ToolSpec, toolFormat } from "./format";
import { type CatalogueEntry, type Model, type PluginModel, type ToolModel, walkFields } from "./model";
import { readSource, type Source } from "./source";
import { checkForClients, resolveTool, type Surroundings } from "./tool";
import type { FoundFile, SpecFile, UserTool } from "./user-specs";

const { types, gateDocs, plugins, builtin, vol3 } = generated as unknown as Omit<Model["shared"], "catalogue"> & {
  readonly plugins: readonly PluginModel[];
} & Record<"builtin" | "vol3", readonly CatalogueEntry[]>;

const byName = (entries: readonly CatalogueEntry[]): Map<string, CatalogueEntry> =>
  new Map(entries.map((entry) => [entry.plugin, entry]));
const catalogue = { builtin: byName(builtin), vol3: byName(vol3) };

function surroundingsOf(source: Source<ToolSpec>): Surroundings {
  const volatility = source.spec.backend.kind === "plugin" ? attempt(volatilitySettings) : undefined;
  return {
    // A shared type that does not fit its use is a problem of the file that uses it.
    types: new Map(types.map(([name, spec]) => [name, { ...source, spec }])),
    ...{ toolsets, gateDocs, catalogue, plugins },
    errors: errorCodes,
    jobAfterMs: limits.job_after,
    isUsers: true,
    hasCheckout: Boolean(volatility?.repository ?? volatility?.localRepos[0]),
  };
}

/** The server and the case act on results that have these. */
const RESERVED_RESULTS = ["result_id", "next_cursor", "job_id", "cached"];

function checkPolicy({ spec, site }: Source<ToolSpec>, { name, toolset, input, backend }: ToolModel): void {
  if (tools.some((tool) => tool.name === name)) site.at("name").report("is a built-in tool; choose another name");
  if (Object.entries(toolsets).some(([key, { enabled }]) => key === toolset && enabled === "always"))
    site.at("toolset").report(`${toolset} cannot be turned off, so it takes no tool of yours`);
  if (backend.kind === "handler")
    site.at("backend", "kind").report("a handler is compiled into pagewalk; use command, lua, sql or plugin");
  for (const { path, field } of walkFields(input)) {
    const [argument = ""] = path;
    if (!field.outsideRoot) continue;
    if (Object.hasOwn(spec.input ?? {}, argument))
      site.at("input", argument, "outside_root").report("would get round --root, so only pagewalk's own specs take it");
    else if (backend.kind === "command" && backend.argv.some((word) => word.input === argument))
      site.at("backend", "argv").report(`${argument} may lie outside --root, so no command gets it`);
  }
  for (const key of RESERVED_RESULTS.filter((one) => one in (spec.output ?? {})))
    site.at("output", key).report("is a name that pagewalk adds or reserves; choose another");
}

/** A program, and any script or module that it loads by a relative name, lies beside its spec, never in the working folder. */
function anchored(backend: Backend, file: string): Backend {
  if (backend.kind !== "command") return backend;
  const argv = backend.argv.map((word, at) =>
    at === 0 && /[\\/]/.test(word.text) ? { text: resolve(dirname(file), word.text) } : word,
  );
  return { ...backend, argv, folder: dirname(file) };
}

function loadTool(file: string, earlier: readonly SpecFile[], problems: string[]): UserTool | undefined {
  const source = readSource("", file, toolFormat, problems, limits.spec_entries);
  if (!source) return undefined;
  const resolved = resolveTool(source, surroundingsOf(source));
  const model = { ...resolved, backend: anchored(resolved.backend, file) };
  checkPolicy(source, model);
  const twin = earlier.find(({ tool }) => tool?.model.name === model.name);
  if (twin) source.site.at("name").report(`${twin.file} has this name too`);
  if (problems.length === 0) checkForClients(model, source.site);
  if (problems.length > 0) return undefined;
  const { text } = source;
  const tool = { ...toolOf(model), userDigest: Bun.SHA256.hash(`${file}\n${text}`, "hex") };
  return { model, tool, listing: listingOf(model), command: commandOf(model), text };
}

const PROBLEMS_IN_A_FILE = 20;

/** Never throws: whatever a file holds harms only that file. */
export function loadUserSpecs(found: readonly FoundFile[]): SpecFile[] {
  const files: SpecFile[] = [];
  for (const { file, refusal } of found.slice(0, limits.user_specs)) {
    const problems = refusal ? [`${file}:1: ${refusal}`] : [];
    let tool: UserTool | undefined;
    try {
      if (!refusal) tool = loadTool(file, files, problems);
    } catch (error) {
      problems.push(`${file}:1: cannot be loaded: ${messageOf(error)}`);
    }
    files.push({ file, tool, problems: [...new Set(problems)].slice(0, PROBLEMS_IN_A_FILE) });
  }
  const [first, ...others] = found.slice(limits.user_specs);
  if (!first) return files;
  const what = `this and ${others.length} more are over the user_specs limit of ${limits.user_specs}`;
  return [...files, { file: first.file, problems: [`${first.file}:1: ${what}`] }];
}
