// The routes that a spec gives for one system and one set of arguments, and how they turn an engine's rows into its own.
import { pluginDefinitions } from "../../../generated/plugins";
import {
  type CellSource,
  type Conditions,
  type PluginBackend,
  type PluginDefinition,
  parseInteger,
  type Redaction,
  type RoutePlan,
  toHex,
} from "../../contract";
import { didYouMean, quoted, ToolError } from "../../support/errors";
import { LinearRegex, type Pattern } from "../../support/linear-regex";
import type { Os } from "../../targets/image/image";
import type { EngineName, Params, PluginParameter, PluginRequest, PluginRow } from "../engine";

/** One way to get a set of rows. The router takes the first whose engine has no objection. */
export interface Route {
  readonly engine: EngineName;
  /** Its `params` are as a caller gave them; the router checks and converts them. */
  readonly request: PluginRequest;
  /** Makes a converter for one run, from the engine's rows to the caller's. It drops a row by giving nothing. */
  readonly converter?: () => (row: PluginRow) => PluginRow | undefined;
}

/** Volatility cuts an address to the bits that paging uses, and the top one repeats in the rest. */
function canonical(address: bigint): bigint {
  const width = [48, 57].find((bits) => address >> BigInt(bits - 1) === 1n);
  return width ? BigInt.asUintN(64, BigInt.asIntN(width, address)) : address;
}

function converted(value: unknown, { type, add = 0 }: CellSource): unknown {
  if (type === "text" || type === "path") return String(value);
  if (type === "number") return Number(value);
  if (type === "bool") return value !== false && value !== "false" && parseInteger(value) !== 0n;
  if (type !== "address" && type !== "u64" && type !== "integer" && type !== "pid") return value;
  const integer = parseInteger(value);
  if (integer === undefined) return undefined;
  const sum = (type === "address" ? canonical(integer) : integer) + BigInt(add);
  if (type === "address" || type === "u64") return toHex(sum);
  return Number.isSafeInteger(Number(sum)) ? Number(sum) : undefined;
}

/** Our own patterns are known not to backtrack badly, so they get the faster engine. */
const compile = (source: string, { isUsers }: RoutePlan): Pattern =>
  isUsers ? new LinearRegex(source) : new RegExp(source, "s");

function conditionTest(plan: RoutePlan, when: Conditions = {}): (row: PluginRow) => boolean {
  const tests = Object.entries(when).map(([column, pattern]): ((row: PluginRow) => boolean) => {
    if (pattern.startsWith("$")) return (row) => row[column] === row[pattern.slice(1)];
    if (pattern.startsWith("!$")) return (row) => row[column] !== row[pattern.slice(2)];
    const whole = compile(`^(?:${pattern})$`, plan);
    return (row) => whole.exec(String(row[column] ?? "")) !== null;
  });
  return (row) => tests.every((test) => test(row));
}

function cellReader(plan: RoutePlan, source: CellSource): (row: PluginRow) => unknown {
  const applies = conditionTest(plan, source.when);
  const pattern = source.match === undefined ? undefined : compile(source.match, plan);
  const values = new Map(Object.entries(source.values ?? {}));
  return (row) => {
    const column = source.from.find((name) => row[name] !== undefined && row[name] !== null);
    if (column === undefined || !applies(row)) return undefined;
    const value = pattern ? pattern.exec(String(row[column]))?.[1] : row[column];
    if (value === undefined) return undefined;
    const replacement = values.get(String(value));
    return replacement === "" ? undefined : converted(replacement ?? value, source);
  };
}

export type GapListener = (why: string) => void;

/** `wanted` holds the cells that a row must have. The converter serves one run, since it remembers rows. */
function rowConverter(
  plan: RoutePlan,
  wanted: PluginRow,
  onGap?: GapListener,
): (row: PluginRow) => PluginRow | undefined {
  const applies = conditionTest(plan, plan.when);
  const isGap = conditionTest(plan, plan.partial?.when);
  const readers = Object.entries(plan.columns).map(([name, source]) => ({ name, read: cellReader(plan, source) }));
  const filters = Object.entries(wanted).map(([name, value]) => {
    const source = plan.columns[name];
    return { name, value: source && converted(value, { ...source, add: 0 }) };
  });
  const seen = new Set<string>();
  return (engineRow) => {
    if (plan.partial && isGap(engineRow)) onGap?.(plan.partial.why);
    if (!applies(engineRow)) return undefined;
    const row: PluginRow = {};
    for (const { name, read } of readers) {
      const value = read(engineRow);
      if (value !== undefined) row[name] = value;
    }
    if (filters.some(({ name, value }) => row[name] !== value)) return undefined;
    if (!plan.distinct) return row;
    const key = JSON.stringify(plan.distinct.map((name) => row[name]));
    if (seen.has(key)) return undefined;
    seen.add(key);
    return row;
  };
}

export interface ShortPlugin extends PluginDefinition {
  readonly parameters: readonly PluginParameter[];
}

export const parametersOf = ({ parameters }: PluginBackend): PluginParameter[] =>
  parameters.map(({ type, ...rest }) => ({
    ...rest,
    type: type === "text" || type === "path" || type === "bool" ? type : "integer",
    isList: false,
  }));

export const shortPlugins: readonly ShortPlugin[] = pluginDefinitions
  .filter(({ isShort }) => isShort)
  .map((definition) => ({ ...definition, parameters: parametersOf(definition.backend) }));

/** The secrets that our own specs know of in an engine's plugin, by that plugin's columns. */
export const declaredRedactions = (plugin: string): Redaction[] =>
  pluginDefinitions.flatMap(({ backend, redactions }) =>
    Object.values(backend.systems)
      .flatMap(({ routes }) => routes.filter((route) => route.plugin === plugin))
      .flatMap(({ columns }) =>
        redactions.flatMap(({ path: [name = "", ...inner], by, ...rest }) =>
          (columns[name]?.from ?? []).map((from) => ({
            ...rest,
            path: [from, ...inner],
            by: by && (columns[by]?.from[0] ?? by),
          })),
        ),
      ),
  );

const hasOptionFor = ({ options }: RoutePlan, name: string): boolean =>
  Object.values(options).some(({ input }) => input === name);

const takes = (plan: RoutePlan, name: string): boolean => hasOptionFor(plan, name) || Object.hasOwn(plan.columns, name);

function routeOf(plan: RoutePlan, given: Params, onGap?: GapListener): Route {
  const options = Object.entries(plan.options).flatMap(([name, { input, value }]) => {
    const setting = input === undefined ? value : given[input];
    return setting === undefined ? [] : [[name, setting]];
  });
  // Engines differ in what their own pid option keeps, such as ancestors or threads, so it is applied again.
  const wanted = Object.fromEntries(
    Object.entries(given).filter(([name]) => name in plan.columns && (name === "pid" || !hasOptionFor(plan, name))),
  );
  return {
    engine: plan.engine,
    request: { plugin: plan.plugin, params: Object.fromEntries(options) },
    converter: () => rowConverter(plan, wanted, onGap),
  };
}

/** For each engine, the first of its plugins that honours every argument. None is ever ignored. */
export function routesOfBackend(
  name: string,
  backend: PluginBackend,
  os: Os,
  params: Params,
  onGap?: GapListener,
): Route[] {
  const given = Object.fromEntries(Object.entries(params).filter(([, value]) => value !== undefined));
  const names = Object.keys(given);
  const known = backend.parameters.map((parameter) => parameter.name);
  const stranger = names.find((one) => !known.includes(one));
  if (stranger !== undefined) {
    const what = `${name} has no parameter ${quoted(stranger)}${didYouMean(stranger, known)}`;
    throw new ToolError("invalid_argument", what, `It takes ${known.join(", ") || "none"}`);
  }
  const { routes, unsupported } = backend.systems[os];
  if (unsupported) {
    const what = `${name} does not work on ${os} images: ${unsupported}`;
    throw new ToolError("unsupported", what, "memory_list_plugins shows what this image allows");
  }
  const fitting = routes.filter((plan) => names.every((one) => takes(plan, one)));
  if (fitting.length === 0) {
    const choices = new Set(routes.map((plan) => known.filter((one) => takes(plan, one)).join(", ") || "no argument"));
    const what = `On ${os} images, ${name} cannot go by ${names.join(" and ")}`;
    throw new ToolError("unsupported", what, `There it takes: ${[...choices].join("; or ")}`);
  }
  return fitting
    .filter((plan) => fitting.find(({ engine }) => engine === plan.engine) === plan)
    .map((plan) => routeOf(plan, given, onGap));
}

export function routesOfPlugin(name: string, os: Os, params: Params): Route[] {
  const plugin = pluginDefinitions.find((known) => known.name === name);
  if (!plugin) throw new Error(`specs/plugins/ has no ${name}`);
  return routesOfBackend(name, plugin.backend, os, params);
}
