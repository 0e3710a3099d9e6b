// What a builtin plugin is given, and how it gives rows for each process.
import type { BuiltinParams, BuiltinRows } from "../../../generated/plugin-rows";
import { type Call, toHex } from "../../contract";
import { isDamage, type LinuxKernel, type OnGap, orGap } from "../../kernel/kernel";
import { unlistedProcesses } from "../../kernel/task-views";
import { findTask, forEachProcess } from "../../kernel/tasks";
import type { TypedObject } from "../../memory/object";
import type { FileAttributes } from "../../support/file-attributes";
import type { PluginRow } from "../engine";

type BuiltinName = keyof BuiltinParams;

export type RowOf<Name extends BuiltinName> = BuiltinRows[Name];

export interface PluginContext<Params = { readonly pid?: bigint }> {
  readonly kernel: LinuxKernel;
  readonly params: Params;
  readonly onGap: OnGap;
  readonly call: Call;
  readonly withholdsCredentials?: boolean;
}

/** Yielded among a plugin's rows, it becomes an artifact. The file may go once the plugin is resumed. */
export class FileOutput {
  /** Without a private member, a row with the same cells would pass for one. */
  declare private readonly brand: never;

  constructor(
    readonly name: string,
    readonly path: string,
    readonly attributes?: FileAttributes,
  ) {}
}

/** Yielded in place of a credential file. */
export class Withheld {
  declare private readonly brand: never;

  constructor(readonly name: string) {}
}

/**
 * The engine pauses after each item, so a long search yields `undefined` now and then.
 * It writes `bigint` cells as `0x…`, and leaves out those that are undefined.
 */
export type PluginItem<Row> = Row | FileOutput | Withheld | undefined;

type Producer<Params, Item> = (context: PluginContext<Params>) => Iterable<Item> | AsyncIterable<Item>;
type ColumnsIn<Item> = Item extends PluginItem<never> ? never : keyof Item;

export interface BuiltinPlugin {
  readonly name: BuiltinName;
  readonly rows: Producer<object, PluginItem<PluginRow>>;
}

/**
 * What plugins/NAME.ts exports as `plugin`, typed by specs/plugins/NAME.yaml.
 * tsc allows extra properties in what a function yields, so `rows` is made to "lack" each column that the spec lacks.
 */
export function builtinPlugin<Name extends BuiltinName, Item extends PluginItem<RowOf<Name>>>(
  name: Name,
  rows: Producer<BuiltinParams[Name], Item> &
    NoInfer<Record<Exclude<ColumnsIn<Item>, keyof RowOf<Name>>, "is not a column in the spec">>,
): BuiltinPlugin {
  // The router has checked the parameters against the same spec.
  return { name, rows: rows as BuiltinPlugin["rows"] };
}

/** A process that was hidden from the task list is the one whose memory and sockets matter most. */
function* allTasks({ kernel, onGap }: PluginContext): Generator<TypedObject> {
  const listed = new Set<bigint>();
  for (const task of forEachProcess(kernel, onGap)) {
    listed.add(task.address);
    yield task;
  }
  yield* unlistedProcesses(kernel, listed, onGap);
}

function chosenTasks(context: PluginContext): Iterable<TypedObject> {
  const { kernel, params, onGap } = context;
  if (params.pid === undefined) return allTasks(context);
  const task = findTask(kernel, Number(params.pid), onGap);
  return task ? [task] : [];
}

/** The rows of every process, or of the one that `pid` names. Damage to one is a gap, and the others go on. */
export function* perProcess<Row>(
  context: PluginContext,
  rowsOf: (task: TypedObject, owner: { pid: number; name: string }) => Iterable<Row>,
  tasks: Iterable<TypedObject> = chosenTasks(context),
): Generator<Row | undefined> {
  for (const task of tasks) {
    const owner = orGap(`The task at ${toHex(task.address)}`, context.onGap, () => ({
      pid: task.number("tgid"),
      name: task.text("comm"),
    }));
    try {
      if (owner) yield* rowsOf(task, owner);
    } catch (error) {
      if (!isDamage(error)) throw error;
      context.onGap(`Pid ${owner?.pid} could not be read to the end: ${error.what}.`);
    }
    yield undefined;
  }
}
