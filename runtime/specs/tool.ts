// Builds one tool's model from its spec, reporting keys that disagree with each other.
import { basename, dirname } from "node:path";
import type { Backend, Choice } from "../contract";
import { RESERVED_COMMANDS, RESERVED_FLAGS } from "../support/cli-names";
import { resolveFields, type SharedTypes } from "./fields";
import { effects, type GateDocs, quantityOf, type ToolSpec } from "./format";
import * as implied from "./implied";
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

function checkIdentity({ file, spec, site }: Source<ToolSpec>, { toolsets }: Surroundings): void {
  if (RESERVED_COMMANDS.includes(spec.name)) site.at("name").report("is a command of the CLI");
  if (!(spec.toolset in toolsets)) site.at("toolset").report(`must be one of ${Object.keys(toolsets).join(", ")}`);
  else if (basename(dirname(file)) !== spec.toolset) site.at("toolset").report("must match the file's folder");
  if (spec.base_effect && effects.indexOf(spec.base_effect) >= effects.indexOf(spec.effect)) {
    site.at("base_effect").report("must be less than effect");
  }
}

function resolveBackend({ spec, site }: Source<ToolSpec>, input: Fields): Backend {
  if (spec.backend.kind !== "command") return { kind: "handler" };
  if (spec.effect !== "exec") site.at("effect").report("must be exec, since the tool runs a command");
  for (const key of ["output", "rows", "base_effect", "optional_gates"]) {
    if (key in spec) site.at(key).report("does not apply to a command backend");
  }
  const argv = spec.backend.argv.map((word, index) => {
    const here = site.at("backend", "argv", index);
    const name = /^\$([a-z][a-z0-9_]*)$/.exec(word)?.[1];
    if (!name) {
      const embedded = Object.keys(input).find((known) => new RegExp(`\\$\\{?${known}\\b`).test(word));
      if (embedded) here.report(`$${embedded} must be a word of its own; specs have no templates`);
      return word;
    }
    const field = input[name];
    if (!field) here.report(`no argument is named ${name}`);
    else if (index === 0) here.report("the program must be literal text");
    else if (["map", "record", "list", "bytes"].includes((field.type === "list" && field.of ? field.of : field).type)) {
      here.report(`${name} cannot become a word`);
    }
    return { input: name };
  });
  return { kind: "command", argv };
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
  // Any page of an image may be missing, and so may any cell.
  const row = plugin ? mapValues(plugin.row, (field) => ({ ...field, optional: true })) : ownRow;
  const outputs = { handler: declaredOutput, command: implied.COMMAND_OUTPUT, plugin: implied.PLUGIN_OUTPUT };
  const output = outputs[spec.backend.kind];
  const timeoutMs = quantityOf(spec.timeout);
  const isLong = timeoutMs > jobAfterMs;

  const page = row ? implied.pageFields(row) : {};
  const redacts = walkFields({ ...output, ...page }).some(({ field }) => field.redact ?? field.redactBy);
  const target = implied.targetArguments(spec);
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
    toolset: spec.toolset,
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
    backend: plugin ? { kind: "plugin", ...plugin.backend } : resolveBackend(source, { ...target, ...declaredInput }),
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
