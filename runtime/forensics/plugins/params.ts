// Checks a caller's `params` and CLI-style `args` against a plugin's typed parameters.

import { statSync } from "node:fs";
import type { z } from "zod";
import { argument } from "../../codecs";
import { didYouMean, quoted, ToolError } from "../../support/errors";
import { checkPath, paths } from "../../support/paths";
import type { Params, PluginInfo, PluginParameter } from "../engine";

type Signature = Pick<PluginInfo, "name" | "parameters">;

const GLOBAL_OPTIONS = new Set(
  `c config e extend p plugin_dirs s symbol_dirs v verbosity l log o output_dir q quiet f file u remote_isf_url h help
  parallelism write_config save_config clear_cache cache_path offline filters hide_columns single_location stackers
  single_swap_locations`.split(/\s+/),
);

const plain = (name: string): string => name.replace(/^-+/, "").replaceAll("-", "_").toLowerCase();
const isOption = (word: string): boolean => /^--?[a-z]/i.test(word);

function refusal({ name, parameters }: Signature, what: string): ToolError {
  const takes = parameters.map((parameter) => parameter.name).join(", ") || "no parameters";
  const more = name.includes(".") ? "" : " (a plugin's full Volatility name gives all its options)";
  return new ToolError("invalid_argument", what, `${name} takes ${takes}${more}; see memory_describe_plugin`);
}

/** Plugins disagree on `pid` and `pids`, and Volatility's command line takes any unambiguous start of a name. */
function parameterNamed(plugin: Signature, typed: string): PluginParameter {
  const wanted = plain(typed);
  const exact = plugin.parameters.find(({ name }) => plain(name) === wanted);
  if (exact) return exact;
  if (GLOBAL_OPTIONS.has(wanted)) {
    const what = `${quoted(typed)} is a global option of Volatility, which pagewalk sets itself`;
    throw new ToolError(
      "denied",
      what,
      "Leave it out: give image_path and symbols_path, and take files from artifacts",
    );
  }
  const [only, another] = plugin.parameters.filter(
    ({ name }) => `${plain(name)}s` === wanted || (wanted.length > 2 && plain(name).startsWith(wanted)),
  );
  if (only && !another) return only;
  const hint = didYouMean(
    wanted,
    plugin.parameters.map(({ name }) => name),
  );
  throw refusal(plugin, `${quoted(typed)} is not a parameter${hint}`);
}

/** Joins `args` to `params`, under the plugin's own names. The values are not yet checked. */
export function mergeArgs(plugin: Signature, params: Params, args: readonly string[]): Params {
  const merged = new Map<string, unknown>();
  const set = ({ name }: PluginParameter, value: unknown): void => {
    if (merged.has(name)) throw refusal(plugin, `${name} is given twice`);
    merged.set(name, value);
  };
  for (const [name, value] of Object.entries(params)) set(parameterNamed(plugin, name), value);
  const lists = new Map<PluginParameter, string[]>();
  const words = [...args];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (!isOption(word)) throw refusal(plugin, `${quoted(word)} in args follows no option that takes it`);
    const [, option = word, attached] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
    const values = attached === undefined ? [] : [attached];
    const take = (most: number): string[] => {
      while (values.length < most && words[0] !== undefined && !isOption(words[0])) values.push(...words.splice(0, 1));
      if (values.length === 0) throw refusal(plugin, `${quoted(option)} needs a value`);
      return values;
    };
    if (option === "-r" || option === "--renderer") {
      take(1);
      continue;
    }
    const parameter = parameterNamed(plugin, option);
    if (parameter.isList) lists.set(parameter, [...(lists.get(parameter) ?? []), ...take(Infinity)]);
    else set(parameter, parameter.type === "bool" ? (attached ?? true) : take(1)[0]);
  }
  for (const [parameter, values] of lists) set(parameter, values);
  return Object.fromEntries(merged);
}

function codecOf({ type, choices = [] }: PluginParameter): z.ZodType<unknown, unknown> {
  if (type === "choice") return argument.enum(choices);
  return type === "integer" ? argument.offset() : argument[type]();
}

function itemsOf(value: unknown, { type }: Pick<PluginParameter, "type">): unknown[] {
  const items = Array.isArray(value) ? value : [value];
  return type === "integer"
    ? items.flatMap((item) => (typeof item === "string" ? item.trim().split(/[\s,]+/) : item))
    : items;
}

/** Of parameters that have passed `checkParams`, in any form that it accepts. */
export const pidsIn = ({ pid, pids }: Params): number[] => itemsOf(pid ?? pids ?? [], { type: "integer" }).map(Number);

interface CheckedParams {
  readonly params: Params;
  /** Equal for equal requests. It covers the state of any file that is named. */
  readonly identity: string;
}

export function checkParams(plugin: Signature, given: Params, permits: (path: string) => boolean): CheckedParams {
  const named = mergeArgs(plugin, Object.fromEntries(Object.entries(given).filter(([, one]) => one !== undefined)), []);
  const params: Record<string, unknown> = {};
  const fileStates: string[] = [];
  const checkFile = (path: string): string => {
    checkPath(path);
    if (!permits(path)) {
      const what = `${quoted(path)} does not resolve to a file inside the folders given by --root`;
      throw new ToolError("denied", what, "Use a file under one of them");
    }
    const state = statSync(path, { bigint: true, throwIfNoEntry: false });
    if (!state?.isFile()) throw new ToolError("not_found", `${quoted(path)} is not a file`, "Check the path");
    fileStates.push(`${state.ino}:${state.size}:${state.ctimeNs}`);
    return paths.real(path);
  };
  for (const parameter of plugin.parameters) {
    const { name, isList, type } = parameter;
    const convert = (value: unknown): unknown => {
      const parsed = codecOf(parameter).safeParse(value);
      if (!parsed.success) throw refusal(plugin, `${name} ${parsed.error.issues[0]?.message}`);
      return type === "path" ? checkFile(String(parsed.data)) : parsed.data;
    };
    if (Object.hasOwn(named, name))
      params[name] = isList ? itemsOf(named[name], parameter).map(convert) : convert(named[name]);
    else if (parameter.required && parameter.default === undefined) throw refusal(plugin, `${name} is required`);
  }
  const identity = JSON.stringify([params, fileStates], (_, value) => (typeof value === "bigint" ? `${value}` : value));
  return { params, identity };
}
