// Turns the systems of a plugin backend into routes, reporting names that the spec or an engine lacks.
import type { CellSource, Conditions, PluginBackend, RouteOption, RoutePlan, SystemPlan } from "../contract";
import { attempt, didYouMean, messageOf } from "../support/errors";
import { LinearRegex } from "../support/linear-regex";
import type { CellSpec, RouteSpec, SystemSpec, SystemsSpec } from "./format";
import { type Catalogue, type CatalogueEntry, type Fields, mapValues } from "./model";
import type { Site } from "./source";

export interface RouteSurroundings {
  readonly catalogue: Catalogue;
  /** The spec is a user's, not one of specs/. */
  readonly isUsers?: boolean;
  /** A checkout of Volatility is in use, which may have plugins, options and columns that the catalogue lacks. */
  readonly hasCheckout?: boolean;
}

interface PluginScope extends RouteSurroundings {
  readonly input: Fields;
  readonly row: Fields;
}

interface RouteScope extends PluginScope {
  /** memoxide has no catalogue. */
  readonly known?: CatalogueEntry;
  /** The plugin may have more than is known. */
  readonly isOpen?: boolean;
}

const SYSTEMS = ["windows", "linux", "mac"] as const;
/** Fastest first, which is the order that the router tries them in. */
const ENGINES = ["builtin", "rust", "vol3"] as const;

const referenceIn = (word: string): string | undefined => /^\$(.+)$/.exec(word)?.[1];

function checkName(name: string, names: readonly string[] | undefined, kind: string, site: Site): void {
  if (names && !names.includes(name)) site.report(`no ${kind} is named "${name}"${didYouMean(name, names)}`);
}

const checkColumn = (name: string, site: Site, { known, isOpen }: RouteScope): void =>
  checkName(
    name,
    isOpen || known?.columns.length === 0 ? undefined : known?.columns,
    `column of ${known?.plugin}`,
    site,
  );

export function checkUsersPattern(pattern: string, site: Site): LinearRegex | undefined {
  try {
    return new LinearRegex(pattern);
  } catch (error) {
    const why = messageOf(error).replace("error parsing regexp: ", "");
    site.report(`is no regular expression in RE2's syntax, which has no lookaround or backreferences (${why})`);
    return undefined;
  }
}

function checkPattern(pattern: string, site: Site, { isUsers }: RouteScope): void {
  if (isUsers) checkUsersPattern(pattern, site);
  else if (!attempt(() => new RegExp(pattern))) site.report("is no regular expression");
}

function checkConditions(when: Conditions | undefined, site: Site, scope: RouteScope): void {
  for (const [column, pattern] of Object.entries(when ?? {})) {
    checkColumn(column, site.at(column), scope);
    const other = referenceIn(pattern.replace(/^!/, ""));
    if (other) checkColumn(other, site.at(column), scope);
    else checkPattern(pattern, site.at(column), scope);
  }
}

function resolveCell(name: string, spec: CellSpec, site: Site, scope: RouteScope): CellSource {
  const { from, ...rest } = typeof spec === "string" ? { from: spec } : spec;
  const cell: CellSource = { from: [from].flat(), type: scope.row[name]?.type ?? "any", ...rest };
  checkName(name, Object.keys(scope.row), "field of rows", site);
  for (const column of cell.from) checkColumn(column, site.at("from"), scope);
  checkConditions(cell.when, site.at("when"), scope);
  if (cell.match) checkPattern(cell.match, site.at("match"), scope);
  if (cell.add && !["address", "u64", "integer"].includes(cell.type)) site.at("add").report("needs a number");
  return cell;
}

function resolveOptions(
  spec: RouteSpec,
  site: Site,
  { input, known, isOpen }: RouteScope,
): Record<string, RouteOption> {
  const namesakes = Object.keys(input).filter((name) => known?.options.includes(name));
  const options = spec.options ?? Object.fromEntries(namesakes.map((name) => [name, `$${name}`]));
  return mapValues(options, (word, option): RouteOption => {
    checkName(option, isOpen ? undefined : known?.options, `option of ${known?.plugin}`, site.at(option));
    const name = referenceIn(word);
    if (!name) return { value: word === "true" || (word === "false" ? false : word) };
    checkName(name, Object.keys(input), "argument", site.at(option));
    return { input: name };
  });
}

function resolveRoute(engine: RoutePlan["engine"], spec: RouteSpec, site: Site, scope: RouteScope): RoutePlan {
  const { plugin, when, distinct, partial } = spec;
  checkConditions(when, site.at("when"), scope);
  checkConditions(partial?.when, site.at("partial", "when"), scope);
  const options = resolveOptions(spec, site.at("options"), scope);
  if (!spec.columns && engine !== "builtin") site.at("columns").report("is required");
  const namesakes = Object.keys(scope.row).filter((name) => scope.known?.columns.includes(name));
  const written = spec.columns ?? Object.fromEntries(namesakes.map((name) => [name, name]));
  const columns = mapValues(written, (cell, name) => resolveCell(name, cell, site.at("columns", name), scope));
  for (const name of distinct ?? []) checkName(name, Object.keys(columns), "column", site.at("distinct"));
  return { engine, plugin, options, columns, when, distinct, partial, isUsers: scope.isUsers };
}

/** `linux.capabilities` stands for the one plugin of that module. */
function fullName(written: string, plugins: readonly string[]): string {
  const [only, second] = plugins.filter(
    (name) => name.slice(0, name.lastIndexOf(".")) === written && name.includes("."),
  );
  return only && !second ? only : written;
}

function resolveSystem(os: string, spec: SystemSpec, site: Site, scope: PluginScope): SystemPlan {
  const isForeign = (name: string): boolean => SYSTEMS.some((other) => other !== os && name.startsWith(`${other}.`));
  const routes = ENGINES.flatMap((engine) =>
    [spec[engine] ?? []].flat().map((route, index) => {
      const here = Array.isArray(spec[engine]) ? site.at(engine, index) : site.at(engine);
      if (engine === "rust") return resolveRoute(engine, route, here, scope);
      const entries = scope.catalogue[engine];
      const plugins = [...entries.keys()].filter((name) => !isForeign(name));
      const kind = engine === "vol3" ? `${os} plugin of Volatility` : "builtin plugin in specs/plugins/";
      const plugin = fullName(route.plugin, plugins);
      const isOpen = engine === "vol3" && scope.hasCheckout;
      if (!isOpen) checkName(plugin, plugins, kind, here.at("plugin"));
      return resolveRoute(engine, { ...route, plugin }, here, { ...scope, known: entries.get(plugin), isOpen });
    }),
  );
  if (Boolean(spec.unsupported) === routes.length > 0) site.report('needs either an engine or "unsupported"');
  return { routes, unsupported: spec.unsupported, ifEmpty: spec.if_empty };
}

export function resolveSystems(spec: SystemsSpec, site: Site, scope: PluginScope): PluginBackend {
  // Ours must say why they leave a system out.
  const absent =
    scope.isUsers && SYSTEMS.some((os) => spec[os]) ? { unsupported: "its spec has no route for them" } : {};
  const system = (os: (typeof SYSTEMS)[number]): SystemPlan =>
    resolveSystem(os, spec[os] ?? absent, site.at(os), scope);
  const systems = { windows: system("windows"), linux: system("linux"), mac: system("mac") };
  const parameters = Object.entries(scope.input).map(([name, { type, doc = "", optional }]) => {
    if (!["text", "path", "bool", "integer", "pid", "u64"].includes(type)) {
      site.report(`${name} must be text, path, bool, integer, pid or u64 to reach a plugin`);
    }
    const isUsed = ({ options, columns }: RoutePlan): boolean =>
      name in columns || Object.values(options).some((option) => option.input === name);
    if (!Object.values(systems).some(({ routes }) => routes.some(isUsed))) site.report(`no route uses ${name}`);
    return { name, type, doc, required: !optional };
  });
  return { parameters, systems };
}
