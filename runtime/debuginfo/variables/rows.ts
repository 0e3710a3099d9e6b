// Variables as the rows that tools give.
import { limits } from "../../../generated/limits";
import { SIGNAL_FRAME } from "../../arch/arch";
import type { Call } from "../../contract";
import type { TypedObject } from "../../memory/object";
import { firstFew, ToolError } from "../../support/errors";
import { redactionNotice } from "../../support/secrets/redaction";
import type { Symbols } from "../../symbols/symbols";
import type { ThreadState } from "../../targets/target";
import type { Frame, Stack } from "../debug-info";
import { DEFAULT_DEPTH, Formatter, whyMissing } from "./format";
import { type DebugProgram, eachLoaded } from "./program";
import type { FrameScope, Variable } from "./scope";

export interface VariableRow {
  readonly name: string;
  readonly type: string;
  readonly text?: string;
  readonly address?: bigint;
  readonly missing?: string;
  readonly note?: string;
}

const LONGEST_TYPE = 160;
const DEFAULT_ARGUMENT =
  /, (?:std::(?:allocator|char_traits|default_delete|less|hash|equal_to)<|alloc::alloc::Global\b|std::hash::random::RandomState\b)/g;
/** What compilers add for a range-based loop or a variable-length array. */
const COMPILERS_OWN = /^__(for_(range|begin|end)|(range|begin|end|vla_expr)\d+)\b/;

/** Without the template arguments that the standard libraries supply, as a programmer would write it. */
export function shortTypeName(name: string): string {
  let [short, copied] = ["", 0];
  for (const { 0: opening, index } of name.matchAll(DEFAULT_ARGUMENT)) {
    if (index < copied) continue;
    let end = index + opening.length;
    for (let depth = Number(opening.endsWith("<")); depth > 0 && end < name.length; end++)
      depth += name[end] === "<" ? 1 : name[end] === ">" ? -1 : 0;
    // An argument that one of the programmer's own follows was written too.
    const next = name.slice(end, end + 64);
    if (!/^ ?>/.test(next) && next.search(DEFAULT_ARGUMENT) !== 0) continue;
    short += name.slice(copied, index);
    copied = end;
  }
  short = (short + name.slice(copied))
    .replaceAll("__cxx11::", "")
    .replaceAll(" >", ">")
    .replace(/basic_(string|string_view)<char>/g, "$1");
  return short.length > LONGEST_TYPE ? `${short.slice(0, LONGEST_TYPE)}...` : short;
}

const charactersAt = (depth: number): number =>
  Math.min(limits.variable_characters * 2 ** Math.max(0, depth - DEFAULT_DEPTH), limits.expression_characters);

/** Makes one call's rows, and remembers whether it hid a secret. Use it inside `settle`, and call `warn` after. */
export class RowMaker {
  private hasHidden = false;

  constructor(
    private readonly symbols: Symbols,
    private readonly call: Pick<Call, "gateState" | "warn">,
    private readonly depth = DEFAULT_DEPTH,
    private readonly characters = charactersAt(depth),
  ) {}

  /** For an expression, `secretName` is the last name in it. */
  row({ name, typeName, object }: Pick<Variable, "name" | "typeName" | "object">, secretName = name): VariableRow {
    const { symbols, depth, characters } = this;
    const out = new Formatter({
      depth,
      characters,
      symbols,
      showsSecrets: this.call.gateState("sensitive") === "open",
    });
    const type = shortTypeName(typeName);
    let found: TypedObject | undefined;
    const address = (): bigint | undefined => (found?.contents || found?.bits ? undefined : found?.address);
    try {
      found = object();
      if (found.contents?.absence) return { name, type, missing: found.contents.absence };
      const text = out.strict(found, secretName);
      this.hasHidden ||= out.hasHidden;
      return { name, type, text, address: address() };
    } catch (error) {
      return { name, type, address: address(), missing: whyMissing(error) };
    }
  }

  /** A frame's arguments and locals. */
  frame(scope: FrameScope): VariableRow[] {
    const variables = scope.variables();
    const { line = Number.POSITIVE_INFINITY } = scope.frame;
    const ordered = variables.toSorted(
      (a, b) => Number(COMPILERS_OWN.test(a.name)) - Number(COMPILERS_OWN.test(b.name)),
    );
    return eachLoaded(ordered, (variable) => {
      const row = this.row(variable);
      if (row.text === undefined) return row;
      const { name, kind, record } = variable;
      if (kind === "local" && record?.isFixed && (record.line ?? 0) > line)
        return { ...row, note: `declared later, at line ${record.line}` };
      const inner = variables.find((other) => other.name === name && other.kind !== "argument");
      return inner && inner !== variable ? { ...row, note: "hidden by an inner variable" } : row;
    });
  }

  warn(): void {
    if (this.hasHidden) this.call.warn(redactionNotice(this.call));
  }
}

/** Enough for a struct's members and theirs, but no pointer is followed. */
const BACKTRACE_DEPTH = 2;
const FRAMES_AT_ONCE = 512;

/** Adds to each frame that has any its variables, briefly and without their addresses. One stack for each thread. */
export async function withVariables(
  debug: DebugProgram,
  threads: readonly ThreadState[],
  stacks: readonly Stack[],
  call: Call,
): Promise<Stack[]> {
  const maker = new RowMaker(debug.target.symbols, call, BACKTRACE_DEPTH, limits.backtrace_variable_characters);
  const places = threads.flatMap((thread, at) =>
    (stacks[at]?.frames ?? []).map((_, index, frames) => ({ thread, frames, index })),
  );
  const found = new Map<Frame, VariableRow[]>();
  const lacks = new Map<string | undefined, ToolError>();
  let count = 0;
  for (let start = 0; start < places.length; start += FRAMES_AT_ONCE) {
    if (count > limits.backtrace_variables) {
      call.markPartial("Later frames show no variables, as the backtrace_variables limit was reached. Choose a tid.");
      break;
    }
    const scopes = places
      .slice(start, start + FRAMES_AT_ONCE)
      .map(({ thread, frames, index }) => debug.scope(thread, frames, index));
    for (const { frame, result } of await debug.settleEach(scopes, (scope) => ({
      frame: scope.frame,
      result: rowsOrLack(scope, maker),
    }))) {
      if (result instanceof ToolError) {
        // Every program has a little start-up code that nothing describes.
        if (frame.module && frame.function !== SIGNAL_FRAME && frame.function !== "_start")
          lacks.set(frame.module, lacks.get(frame.module) ?? result);
      } else {
        found.set(
          frame,
          result.map(({ address: _, ...row }) => row),
        );
        count += result.length;
      }
    }
  }
  maker.warn();
  const [lack] = lacks.values();
  const failure = lacks.values().find((one) => one.code === "malformed") ?? (found.size === 0 ? lack : undefined);
  if (failure) call.markPartial(`${failure.what.replace(/\.$/, "")}. ${failure.next}.`);
  else if (lack)
    call.warn(
      `The frames that have no variables field lack the debug information for it, in ${firstFew([...lacks.keys()].map(String), 5)}.`,
    );
  return stacks.map((stack) => ({
    ...stack,
    frames: stack.frames.map((frame) => ({ ...frame, variables: found.get(frame) })),
  }));
}

function rowsOrLack(scope: FrameScope, maker: RowMaker): VariableRow[] | ToolError {
  try {
    return scope.lack() ?? maker.frame(scope);
  } catch (error) {
    if (error instanceof ToolError) return error;
    throw error;
  }
}
