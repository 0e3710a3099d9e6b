// The part of the contract that comes from the specs, and the spec format itself.
import { z } from "zod";
import { argument } from "../../../runtime/codecs";
import { fieldFormat, pluginFormat, promptFormat, toolFormat } from "../../../runtime/specs/format";
import { isRequired } from "../../../runtime/specs/model";

/** Lowering one of these would refuse a file or a request that worked. */
const LIMITS_ON_USERS_FILES = [
  "env_file_bytes",
  "file_name_bytes",
  "plugin_file_bytes",
  "plugin_functions",
  "plugin_value_depth",
  "plugins",
  "request_bytes",
  "saved_script_bytes",
];

function argumentFacts(field) {
  const { type, values, max } = field;
  const min = field.min ?? (["integer", "number"].includes(type) ? 0 : undefined);
  return { type, required: isRequired(field) || undefined, default: field.default, min, max, values };
}

const resultFacts = ({ type, optional, values }) => ({ type, always: !optional || undefined, values });

function* fieldItems(prefix, fields, factsOf) {
  for (const [name, field] of Object.entries(fields ?? {})) {
    yield [prefix + name, factsOf(field)];
    yield* fieldItems(`${prefix}${name} > `, field.of ? { "*": field.of } : field.fields, factsOf);
  }
}

/** An effect is a gate too: --read-only refuses any but `read`, and --deny names `write` and `exec`. */
function gatesOf({ gates, effect, baseEffect, needsSession }) {
  const refusedBy = (one, when) =>
    one === "read" ? [] : [`--read-only${when}`, ...(one === "control" ? [] : [`--deny ${one}${when}`])];
  const session = needsSession ? ["session"] : [];
  return [...gates, ...refusedBy(baseEffect, ""), ...refusedBy(effect, " (some calls)"), ...session];
}

/** The systems of the images that it reads. */
const systemsOf = ({ systems }) => systems && Object.keys(systems).filter((os) => systems[os].routes.length > 0);

export function* modelItems({ tools, shortPlugins, toolsets, errors, limits, lua }) {
  for (const tool of tools) {
    const { toolset, platforms, timeoutMs, backend } = tool;
    const item = `tool ${tool.name}`;
    const targets = [...tool.targets, ...(systemsOf(backend) ?? []).map((os) => `${os} image`)];
    yield [item, { toolset, platforms, targets, gates: gatesOf(tool), timeout_ms: timeoutMs }];
    yield* fieldItems(`${item} > argument `, tool.input, argumentFacts);
    yield* fieldItems(`${item} > result `, tool.reply, resultFacts);
  }
  for (const { name, input, row, backend } of shortPlugins) {
    yield [`image plugin ${name}`, { targets: systemsOf(backend) }];
    yield* fieldItems(`image plugin ${name} > argument `, input, argumentFacts);
    yield* fieldItems(`image plugin ${name} > column `, row, resultFacts);
  }
  const states = ["optional", "default", "always"];
  for (const [name, { enabled }] of Object.entries(toolsets))
    yield [`toolset ${name}`, { enabled: states.slice(0, states.indexOf(enabled) + 1) }];
  for (const code of Object.keys(errors)) yield [`error ${code}`, {}];
  for (const name of LIMITS_ON_USERS_FILES) if (limits[name]) yield [`limit ${name}`, { max: limits[name].value }];
  for (const { names, takes } of lua) {
    const count = (text) => text.match(/\w+/g)?.length ?? 0;
    const arity = takes === undefined || takes === "…" ? {} : { min: count(takes.split("[")[0]), max: count(takes) };
    for (const name of names) yield [`lua ${name}`, { type: takes === undefined ? "table" : "function", ...arity }];
  }
}

/** A key may have several forms. It is required only if each form that is a map requires it. */
export function* keyItems(outer, forms) {
  const flat = (schema) =>
    (schema.anyOf ?? schema.oneOf ?? (schema.items && [schema.items]))?.flatMap(flat) ?? [schema];
  const all = forms.flatMap(flat);
  const maps = all.filter(({ properties }) => properties);
  for (const key of new Set(maps.flatMap(({ properties }) => Object.keys(properties)))) {
    const inner = maps.flatMap(({ properties }) => properties[key] ?? []);
    const choices = inner.flatMap(flat).map((one) => one.enum ?? (one.const && [one.const]));
    const required = maps.every((map) => map.required?.includes(key)) || undefined;
    yield [`${outer} > ${key}`, { required, values: choices.every(Boolean) ? choices.flat() : undefined }];
    yield* keyItems(`${outer} > ${key}`, inner);
  }
  const members = all.flatMap(({ additionalProperties: member }) => (member && !member.$ref ? [member] : []));
  if (members.length > 0) yield* keyItems(outer, members);
}

export function* specKeyItems(sharedTypes) {
  const formats = { tool: toolFormat, plugin: pluginFormat, field: fieldFormat, prompt: promptFormat };
  for (const [name, format] of Object.entries(formats)) {
    yield [`spec of a ${name}`, {}];
    yield* keyItems(`spec of a ${name}`, [z.toJSONSchema(format, { io: "input" })]);
  }
  for (const type of [...Object.keys(argument), ...sharedTypes]) yield [`spec type ${type}`, {}];
}
