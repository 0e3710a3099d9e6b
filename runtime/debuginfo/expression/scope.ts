import type { Program, TypedObject } from "../../memory/object";
import { pointerTo, type Type } from "../../memory/types";
import { invalidArgument, quoted, ToolError } from "../../support/errors";
import type { Language } from "../records";
import { baseType } from "./arithmetic";
import { arrayOf } from "./objects";
import type { Expression, TypeName } from "./parse";

/** What the names in an expression mean at one place. */
export interface Scope {
  readonly program: Program;
  readonly language?: Language;
  /** An argument or a variable of the function. */
  local(name: string): TypedObject | undefined;
  /** Any other variable, or an enumerator. */
  global(name: string): TypedObject | undefined;
  type(name: string): Type | undefined;
  /** Of a name that may be both a type's and a global's, whether the type is nearer. */
  namesType?(name: string): boolean;
  register(name: string): bigint | undefined;
  symbol(name: string): bigint | undefined;
  /** Names that mean a register even where a variable has them. */
  readonly reserved?: ReadonlySet<string>;
  /** Why there may be variables that it does not know, and what to do about that. */
  blindSpot?(): ToolError | undefined;
  /** A name that it knows and that is like this one, as `didYouMean` words it. */
  hint?(name: string): string;
}

export function resolveType(
  { name, pointers, lengths = [], outerPointers = 0 }: TypeName,
  scope: Pick<Scope, "program" | "type" | "language" | "blindSpot">,
): Type {
  const pointerSize = scope.program.addressBits / 8;
  // Rust's char has four bytes.
  const base = name === "char" && scope.language === "rust" ? "char32_t" : name;
  let type = baseType(base, pointerSize) ?? scope.type(name);
  if (!type) {
    const blind = scope.blindSpot?.();
    const what = `No type is named ${quoted(name)}${blind ? `. ${blind.what}` : ""}`;
    throw new ToolError("not_found", what, blind?.next ?? "Write it as variables shows it, with its namespaces");
  }
  const pointing = (target: Type, count: number): Type =>
    count === 0
      ? target
      : pointing(
          pointerTo(() => target, pointerSize),
          count - 1,
        );
  type = lengths.reduceRight(arrayOf, pointing(type, pointers));
  return pointing(type, outerPointers);
}

/** A symbol's name may have dots, as gcc's `count.0` has. */
export function dottedName(expression: Expression): string | undefined {
  if (expression.kind === "name") return expression.name;
  const start = expression.kind === "member" && !expression.isArrow && dottedName(expression.operand);
  return start ? `${start}.${expression.name}` : undefined;
}

export function refuseName(name: string, scope: Scope): never {
  const blind = scope.blindSpot?.();
  if (scope.symbol(name) !== undefined) {
    // Taken for its address, `count == 5` would quietly never hold.
    const what = `${name} is a symbol whose type is not known${blind ? `. ${blind.what}` : ""}`;
    throw invalidArgument(what, `Write i32(${name}) or *(int *)&${name} for its value, or &${name} for its address`);
  }
  const what = `Nothing here is named ${quoted(name)}${blind ? `. ${blind.what}` : (scope.hint?.(name) ?? "")}`;
  throw new ToolError(
    blind?.code === "unavailable" ? blind.code : "not_found",
    what,
    blind?.next ?? "Check the spelling and the scope: variables lists a frame's names",
  );
}

export const isTypeIn =
  (scope: Scope) =>
  (name: string): boolean =>
    !scope.reserved?.has(name) &&
    !scope.local(name) &&
    (baseType(name, scope.program.addressBits / 8) !== undefined || scope.namesType?.(name) === true);
