// Builds one tool's model from its spec, reporting keys that disagree with each other.
import { basename, dirname } from "node:path";
import { type Choice, EFFECTS } from "../contract";
import { RESERVED_COMMANDS, RESERVED_FLAGS } from "../support/cli-names";
import { type BackendParts, resolveBackend } from "./backends";
import { clientObjections } from "./client-subset";
import { resolveFields, type SharedTypes } from "./fields";
import { type GateDocs, quantityOf, type ToolSpec } from "./format";
import * as implied from "./implied";
import { inputSchema, outputSchema } from "./json-schema";
import { typedArguments } from "./literals";
import { type Fields, mapValues, type ToolModel, type Toolset, walkFields } from "./model";
import { type PluginSurroundings, resolvePluginTool } from "./plugins";
import { checkFileName, type Site, type Source } from "./source";

export interface Surroundings extends PluginSurroundings {
  readonly errors: Readonly<Record<string, string>>;
  readonly types: SharedTypes;
  readonly toolsets: Readonly<Record<string, Toolset>>;
  readonly gateDocs: GateDocs;
  readonly jobAfterMs: number;
}

/** That of a user's spec which names none. */
const DEFAULT_TOOLSET = "script";

function checkIdentity({ file, spec, site }: Source<ToolSpec>, { toolsets, isUsers }: Surroundings): void {
  const { name, toolset = DEFAULT_TOOLSET } = spec;
  if (RESERVED_COMMANDS.includes(name) || name === "constructor") site.at("name").report("is a command of the CLI");
  if (!Object.hasOwn(toolsets, toolset))
    site.at("toolset").report(`must be one of ${Object.keys(toolsets).join(", ")}`);
  else if (!isUsers && basename(dirname(file)) !== spec.toolset)
    site.at("toolset").report("must match the file's folder");
  if (spec.base_effect && EFFECTS.indexOf(spec.base_effect) >= EFFECTS.indexOf(spec.effect)) {
    site.at("base_effect").report("must be less than effect");
  }
}

const RULES = { one_of: "exactly one", at_most_one_of: "at most one", at_least_one_of: "at least one" } as const;

function resolveChoices({ spec, site }: Source<ToolSpec>, input: Fields): Choice[] {
  const choice = (rule: Choice["rule"], noun: string, written: (string | string[])[], here: Site): Choice => {
    const among = written.map((names) => [names].flat());
    for (const [index, name] of among.flat().entries()) {
      const field = input[name];
      if (!field) here.report(`no argument is named ${name}`);
      else if (!field.optional || field.default !== undefined) here.report(`${name} must be optional, with no default`);
      else if (among.flat().indexOf(name) < index) here.report(`names ${name} twice`);
    }
    return { rule, noun, among };
  };
  const choices = (["one_of", "at_most_one_of", "at_least_one_of"] as const).flatMap((key) =>
    Object.entries(spec[key] ?? {}).map(([noun, written]) => choice(RULES[key], noun, written, site.at(key, noun))),
  );
  const ofPlugin = spec.backend.kind === "plugin" && spec.backend.one_of;
  return ofPlugin ? [...choices, choice("exactly one", "input", ofPlugin, site.at("backend", "one_of"))] : choices;
}

function refuseClashes(declared: Fields, taken: readonly string[], site: Site): void {
  for (const name of Object.keys(declared)) {
    if (taken.includes(name)) site.at(name).report("is a name that pagewalk adds or reserves; choose another");
  }
}

/** An empty list or record is found in any result, so it expects nothing. */
const namesAValue = (expected: unknown): boolean =>
  typeof expected === "object" ? Object.values(expected ?? {}).some(namesAValue) : expected !== undefined;

export function resolveTool(source: Source<ToolSpec>, surroundings: Surroundings): ToolModel {
  const { file, spec, site } = source;
  const { types, gateDocs, jobAfterMs } = surroundings;
  checkFileName(source);
  checkIdentity(source, surroundings);
  const ownInput = resolveFields(spec.input ?? {}, site.at("input"), { side: "input", types });
  const declaredOutput = resolveFields(spec.output ?? {}, site.at("output"), { side: "output", types });
  const ownRow = spec.rows && resolveFields(spec.rows, site.at("rows"), { side: "output", types });
  const plugin = resolvePluginTool(source, { input: ownInput, row: ownRow }, surroundings);
  const declaredInput = plugin?.input ?? ownInput;
  const target = implied.targetArguments(spec);
  const { backend, output, row }: BackendParts = plugin
    ? {
        backend: { kind: "plugin", ...plugin.backend },
        output: implied.PLUGIN_OUTPUT,
        // Any page of an image may be missing, and so may any cell.
        row: mapValues(plugin.row, (field) => ({ ...field, optional: true })),
      }
    : resolveBackend(source, {
        input: { ...target, ...declaredInput },
        output: spec.output && declaredOutput,
        row: ownRow,
      });
  const timeoutMs = quantityOf(spec.timeout);
  const isLong = timeoutMs > jobAfterMs;

  const page = row ? implied.pageFields(row) : {};
  // These read the cells of plugins, in which pagewalk hides secrets whatever the spec declares.
  const readsSecrets = backend.kind === "sql" || (backend.kind === "plugin" && surroundings.isUsers === true);
  const redacts =
    readsSecrets || walkFields({ ...output, ...page }).some(({ field }) => field.redact ?? field.redactBy);
  const trailing = {
    ...(plugin && implied.PLUGIN_ARGUMENTS),
    ...(row && implied.ROW_ARGUMENTS),
    ...(isLong && implied.JOB_ARGUMENTS),
    ...implied.gateArguments(spec, redacts, gateDocs),
  };
  const input = { ...target, ...declaredInput, ...trailing };
  // Every object inherits `constructor`, so an argument of that name could never be left out.
  const reservedArguments = [
    ...RESERVED_FLAGS,
    "constructor",
    "background",
    "allow_write",
    "allow_sensitive",
    "allow_network",
  ];
  refuseClashes(declaredInput, [...Object.keys({ ...target, ...trailing }), ...reservedArguments], site.at("input"));
  refuseClashes(declaredOutput, Object.keys({ ...page, ...implied.ENVELOPE_FIELDS }), site.at("output"));

  const reply: Record<string, Fields[string]> = { ...output, ...page, ...implied.ENVELOPE_FIELDS };
  for (const [name, field] of Object.entries(isLong ? implied.JOB_FIELDS : {})) reply[name] ??= field;

  return {
    file,
    name: spec.name,
    toolset: spec.toolset ?? DEFAULT_TOOLSET,
    summary: spec.summary,
    description: spec.description,
    effect: spec.effect,
    baseEffect: spec.base_effect ?? spec.effect,
    timeout: spec.timeout,
    timeoutMs,
    gates: spec.gates ?? [],
    platforms: spec.platforms ?? ["linux", "windows"],
    targets: spec.target ?? ["none"],
    needsSession: spec.session ?? false,
    input,
    choices: resolveChoices(source, input),
    output,
    row,
    reply,
    backend,
    examples: (spec.examples ?? []).map((example, index) => {
      const here = site.at("examples", index);
      if (example.fails && !(example.fails in surroundings.errors)) here.at("fails").report("no such error code");
      if (!example.fails && !namesAValue(example.expect)) here.report('needs "fails", or a value under "expect"');
      for (const name of Object.keys(example.expect ?? {})) {
        if (!(name in reply)) here.at("expect", name).report("no such result field");
      }
      return { ...example, call: typedArguments(input, example.call, here.at("call")) };
    }),
  };
}

/** For a tool that has no other problem. */
export function checkForClients(tool: ToolModel, site: Site): void {
  for (const objection of [inputSchema(tool), outputSchema(tool)].flatMap(clientObjections)) site.report(objection);
}
