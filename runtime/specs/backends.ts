// The command, lua and sql backends of a spec, and what each gives back.
import { basename } from "node:path";
import type { Backend, CommandWord, FieldType, Returns } from "../contract";
import { didYouMean } from "../support/errors";
import { tokensOf } from "../support/sql-text";
import type { ToolSpec } from "./format";
import { COMMAND_OUTPUT, LINE_ROW, LUA_OUTPUT } from "./implied";
import { type Field, type Fields, mapValues, walkFields } from "./model";
import { checkUsersPattern } from "./routes";
import type { Site, Source } from "./source";

type SpecOf<Kind> = Extract<ToolSpec["backend"], { kind: Kind }>;

interface Declared {
  /** With the target's arguments. */
  readonly input: Fields;
  readonly output?: Fields;
  readonly row?: Fields;
}

export interface BackendParts {
  readonly backend: Backend;
  readonly output: Fields;
  readonly row?: Fields;
}

function refuseKeys({ spec, site }: Source<ToolSpec>, keys: readonly string[], where: string): void {
  for (const key of keys) if (key in spec) site.at(key).report(`does not apply to ${where}`);
}

function argumentNamed(name: string, input: Fields, site: Site): Field | undefined {
  if (Object.hasOwn(input, name)) return input[name];
  site.report(`no argument is named ${name}${didYouMean(name, Object.keys(input))}`);
  return undefined;
}

const itemType = (field: Field): FieldType => (field.type === "list" && field.of ? field.of : field).type;

const REFERENCE = /\$(?:([a-z][a-z0-9_]*)|\{([a-z][a-z0-9_]*)\})/g;
const OPTION = /^(-{0,2}\w[\w.-]*=)?$/;
/** The caller cannot make code of these, even inside a word that is a shell's script. */
const INERT: readonly FieldType[] = ["pid", "integer", "number", "u64", "offset", "enum", "bool"];

function resolveWord(word: string, input: Fields, site: Site): CommandWord {
  const references = [...word.matchAll(REFERENCE)].map((found) => ({
    text: word.slice(0, found.index),
    input: found[1] ?? found[2] ?? "",
    after: word.slice(found.index + found[0].length),
  }));
  const standsApart = ({ text, after }: CommandWord): boolean => OPTION.test(text) && after === "";
  // Any other `$word` is the program's own, as in a script for awk.
  const [first, second] = references.filter((one) => standsApart(one) || Object.hasOwn(input, one.input));
  if (!first) return { text: word };
  const field = argumentNamed(first.input, input, site);
  if (!field) return first;
  if (second) site.report("names more than one argument; give each a word of its own");
  else if (["map", "record", "list", "bytes"].includes(itemType(field)))
    site.report(`${first.input} cannot become a word`);
  else if (!standsApart(first) && !INERT.includes(itemType(field)))
    site.report(`$${first.input} must be a word of its own, or follow --flag=; specs have no templates`);
  return first;
}

function checkParsing({ parse, select, match }: SpecOf<"command">, { output, row }: Declared, site: Site): void {
  const here = site.at("backend");
  if (select && parse !== "json") here.at("select").report("needs parse: json");
  if (match && parse !== "lines") here.at("match").report("needs parse: lines");
  if (output && parse !== "json") site.at("output").report("does not apply to a command without parse: json");
  if (row && !parse) site.at("rows").report("does not apply to a command without backend.parse");
  if (output && row && !select) here.report('needs "select", to say where the rows are beside the output');
  if (!match) return;
  const groups = checkUsersPattern(match, here.at("match"))?.groupNames;
  const columns = Object.keys(row ?? {});
  if (!groups || columns.length === 0) return;
  for (const name of groups.filter((one) => !columns.includes(one))) here.at("match").report(`rows has no ${name}`);
  for (const name of columns.filter((one) => !groups.includes(one)))
    site.at("rows", name).report(`backend.match has no group (?<${name}>…)`);
}

function commandRow({ parse, match }: SpecOf<"command">, { output, row }: Declared): Fields | undefined {
  if (parse === "lines" && Object.keys(row ?? {}).length === 0) return match?.match(/\(\?P?<\w/) ? {} : LINE_ROW;
  return parse && !output ? (row ?? {}) : row;
}

function resolveCommand(source: Source<ToolSpec>, written: SpecOf<"command">, declared: Declared): BackendParts {
  const { spec, site } = source;
  const { input, output } = declared;
  if (spec.effect !== "exec") site.at("effect").report("must be exec, since the tool runs a command");
  refuseKeys(source, ["base_effect", "optional_gates"], "a command backend");
  checkParsing(written, declared, site);
  const argv = written.argv.flatMap((item, index): CommandWord[] => {
    const here = site.at("backend", "argv", index);
    if (index === 0 && (typeof item !== "string" || resolveWord(item, input, here).input))
      here.report("the program must be literal text");
    if (typeof item === "string") return [resolveWord(item, input, here)];
    argumentNamed(item.when, input, here.at("when"));
    return item.add.map((word, at) => ({ ...resolveWord(word, input, here.at("add", at)), when: item.when }));
  });
  const { parse, select, match, exit_codes: exitCodes = ["0"] } = written;
  const row = commandRow(written, declared);
  const pids = Object.entries(input).flatMap(([name, field]) => (itemType(field) === "pid" ? [name] : []));
  return {
    backend: { kind: "command", argv, exitCodes: exitCodes.map(Number), pids, parse, select, match, output, row },
    output: parse ? (output ?? {}) : COMMAND_OUTPUT,
    row,
  };
}

function resolveLua(
  { file, site }: Source<ToolSpec>,
  { script }: SpecOf<"lua">,
  { output, row }: Declared,
): BackendParts {
  for (const [key, fields] of Object.entries({ output, rows: row })) {
    for (const { path, field } of walkFields(fields ?? {})) {
      if (field.type === "bytes") site.at(key, ...path).report("a Lua string may be bytes or their hex; use type text");
    }
  }
  const line = site.at("backend", "script").checkCode();
  const returns: Returns = { output, row };
  return {
    backend: { kind: "lua", script, file: basename(file), line, ...returns },
    output: output ?? (row ? {} : LUA_OUTPUT),
    row,
  };
}

/** The names in `:name`, `@name` and `$name`, outside strings and comments. */
const parametersIn = (tokens: readonly string[]): string[] =>
  tokens.flatMap((token) => (/^[:@$]./.test(token) ? token.slice(1) : []));

function resolveSql(
  source: Source<ToolSpec>,
  written: SpecOf<"sql">,
  { input, row: own = {} }: Declared,
): BackendParts {
  const { spec, site } = source;
  const here = site.at("backend", "query");
  refuseKeys(source, ["output", "base_effect"], "an sql backend");
  if (spec.target?.some((kind) => kind !== "image" && kind !== "none"))
    site.at("target").report("must be [image], or be left out, since the tool runs a query");
  here.checkCode();
  const tokens = tokensOf(written.query);
  if (tokens.includes("?")) here.report("has a ?; name the argument, as in :pid");
  const parameters = Object.fromEntries(
    parametersIn(tokens).map((name) => [name, argumentNamed(name, input, here)?.type ?? "text"]),
  );
  const results = mapValues(written.results ?? {}, (word, table) => {
    const at = site.at("backend", "results", table);
    const name = word.replace(/^\$/, "");
    const field = argumentNamed(name, input, at);
    if (field && field.type !== "text") at.report(`${name} must be text, to hold a result_id`);
    return name;
  });
  for (const name of Object.keys(spec.input ?? {})) {
    if (!Object.hasOwn(parameters, name) && !Object.values(results).includes(name))
      site.at("input", name).report(`the query does not use :${name}`);
  }
  // Any page of an image may be missing, and so may any cell.
  const row = mapValues(own, (field) => ({ ...field, optional: true }));
  return { backend: { kind: "sql", query: written.query, parameters, results, row }, output: {}, row };
}

/** For every kind but `plugin`. */
export function resolveBackend(source: Source<ToolSpec>, declared: Declared): BackendParts {
  const { backend } = source.spec;
  if (backend.kind === "command") return resolveCommand(source, backend, declared);
  if (backend.kind === "lua") return resolveLua(source, backend, declared);
  if (backend.kind === "sql") return resolveSql(source, backend, declared);
  return { backend: { kind: "handler" }, output: declared.output ?? {}, row: declared.row };
}
