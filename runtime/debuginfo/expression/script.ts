// A breakpoint's condition and log message. docs/debugging.md describes them.
import { limits } from "../../../generated/limits";
import { SYSTEM_V } from "../../arch/x86/calling-conventions";
import { REGISTER_PARTS } from "../../arch/x86/x86";
import { toHex } from "../../contract";
import { MissingValue, TypedObject, UnreadableMemory } from "../../memory/object";
import { ToolError } from "../../support/errors";
import { isSecretName, isSecretValue } from "../../support/secrets/names";
import { HIDDEN } from "../../support/secrets/redaction";
import { integerOf } from "./arithmetic";
import { Evaluator, type Options } from "./evaluate";
import { isRecord, textOf } from "./objects";
import { type Expression, type IsType, parseExpression, partsOf } from "./parse";
import { dottedName, type Scope } from "./scope";

export const ARGUMENTS: readonly string[] = SYSTEM_V.integerRegisters.map((_, at) => `arg${at + 1}`);

export const RESERVED: ReadonlySet<string> = new Set([...REGISTER_PARTS.keys(), "hits", "tid"]);

/** The compiler has kept no trace of an argument in this copy of its function. */
export class UnknownArgument extends MissingValue {}

export interface Formula {
  readonly expression: Expression;
  readonly countsBytes: boolean;
  /** The names of what it shows, which may tell of a secret. */
  readonly shown: readonly string[];
}

export type MessagePart = string | (Formula & { readonly format: "plain" | "hex" | "string" });

export interface Script {
  readonly condition?: Formula;
  readonly log?: "arguments" | readonly MessagePart[];
}

/** As the symbol `count.0` is. */
const isNumbered = (expression: Expression): boolean =>
  expression.kind === "member" && /^\d/.test(expression.name) && dottedName(expression) !== undefined;

/** Whether it has only integers, registers, reads and addresses of symbols. */
function isUntyped(expression: Expression, isInRead: boolean): boolean {
  switch (expression.kind) {
    case "integer":
      return expression.type === undefined;
    case "register":
      return true;
    case "name":
      return isInRead || (!expression.isQuoted && RESERVED.has(expression.name));
    case "member":
      return isInRead && isNumbered(expression);
    case "read":
      return isUntyped(expression.operand, true);
    case "unary":
      if (expression.operator === "&") return expression.operand.kind === "name" || isNumbered(expression.operand);
      return expression.operator !== "*" && isUntyped(expression.operand, isInRead);
    case "binary":
      return isUntyped(expression.left, isInRead) && isUntyped(expression.right, isInRead);
    default:
      return false;
  }
}

/** The variables, members and keys whose values pass into an expression's. */
export function shownNames(expression: Expression): string[] {
  switch (expression.kind) {
    case "name":
      return [expression.name];
    case "member":
      // A part of a secret is one too, as it is when the whole is shown.
      return [expression.name, ...shownNames(expression.operand)];
    case "index": {
      const { operand, index } = expression;
      return [...shownNames(operand), ...(index.kind === "text" ? [Buffer.from(index.bytes).toString()] : [])];
    }
    case "binary":
      if (/^([=!<>]=|[<>]|&&|\|\|)$/.test(expression.operator)) return [];
      return [expression.left, expression.right].flatMap(shownNames);
    case "choice":
      return [expression.left, expression.right].flatMap(shownNames);
    case "unary":
      return expression.operator === "!" ? [] : shownNames(expression.operand);
    case "read":
    case "slice":
    case "cast":
      return shownNames(expression.operand);
    default:
      return [];
  }
}

const formulaOf = (expression: Expression, isInRead = false): Formula => ({
  expression,
  countsBytes: isUntyped(expression, isInRead),
  shown: shownNames(expression),
});

function parseMessage(text: string, isType?: IsType): MessagePart[] {
  return text.split(/(\{\{|\}\}|\{[^{}]*\})/).map((piece, at): MessagePart => {
    if (at % 2 === 0) {
      if (!/[{}]/.test(piece)) return piece;
      throw new ToolError("invalid_argument", "A brace in log has no partner", "Write {{ or }} for a plain brace");
    }
    if (piece === "{{" || piece === "}}") return piece.slice(1);
    const inner = piece.slice(1, -1).trim();
    const string = /^str(\(.*\))$/s.exec(inner)?.[1];
    const read = string && parseExpression(`u8${string}`, isType);
    if (read && read.kind === "read") return { format: "string", ...formulaOf(read.operand, true) };
    const format = /[^:]:x$/.test(inner) ? "hex" : "plain";
    return { format, ...formulaOf(parseExpression(format === "hex" ? inner.slice(0, -2) : inner, isType)) };
  });
}

export function parseScript(
  { condition, log }: { readonly condition?: string; readonly log?: string },
  isType?: IsType,
): Script {
  return {
    condition: condition === undefined ? undefined : formulaOf(parseExpression(condition, isType)),
    log: log === undefined ? undefined : log === "true" ? "arguments" : parseMessage(log, isType),
  };
}

export const shownBy = ({ log }: Script): Exclude<MessagePart, string>[] =>
  typeof log === "object" ? log.filter((part) => typeof part !== "string") : [];

export const formulasOf = (script: Script): Formula[] => [script.condition ?? [], shownBy(script)].flat();

export const partsIn = (script: Script): Expression[] =>
  formulasOf(script).flatMap(({ expression }) => partsOf(expression));

/** The registers, arguments and counts that it names, and its other names. */
export function namesIn(script: Script): { reserved: Set<string>; others: Set<string> } {
  const names = { reserved: new Set<string>(), others: new Set<string>() };
  for (const part of partsIn(script)) {
    if (part.kind === "register") names.reserved.add(part.name);
    if (part.kind === "name") names[!part.isQuoted && RESERVED.has(part.name) ? "reserved" : "others"].add(part.name);
  }
  return names;
}

export const holds = ({ expression, countsBytes }: Formula, scope: Scope, options?: Options): boolean =>
  new Evaluator(scope, { countsBytes, ...options }).holds(expression);

function readString(address: bigint, { program }: Scope): string {
  const bytes: number[] = [];
  try {
    while (bytes.length < limits.log_string_bytes) {
      const [byte = 0] = program.read(BigInt.asUintN(64, address + BigInt(bytes.length)), 1);
      if (byte === 0) return Buffer.from(bytes).toString();
      bytes.push(byte);
    }
  } catch (error) {
    if (!(error instanceof UnreadableMemory) || bytes.length === 0) throw error;
  }
  return `${Buffer.from(bytes)}…`;
}

export interface MessageStyle {
  readonly showsSecrets?: boolean;
  /** A value of the program on one line. */
  describe(object: TypedObject, name: string): string;
}

/** What a part shows: an object of the program, or text. In a check, undefined if only the data can tell. */
export function partValue(
  { expression, format, countsBytes }: Exclude<MessagePart, string>,
  scope: Scope,
  options?: Options,
): TypedObject | string | undefined {
  const evaluator = new Evaluator(scope, { countsBytes, ...options });
  return evaluator.attempt(() => {
    const isLocal = expression.kind === "name" && scope.local(expression.name) !== undefined;
    if (format === "string") {
      const value = isLocal || !countsBytes ? evaluator.value(expression) : undefined;
      if (!(value instanceof TypedObject && isRecord(value.type))) {
        const address = evaluator.address(expression);
        return options?.onContainer ? "" : readString(address, scope);
      }
      if (options?.onContainer) return value;
      const text = Buffer.from(textOf(value, limits.log_string_bytes + 1) ?? []);
      return text.length > limits.log_string_bytes ? `${text.subarray(0, limits.log_string_bytes)}…` : `${text}`;
    }
    const value = evaluator.value(expression);
    if (format === "hex") {
      const scalar = evaluator.scalar(value);
      return toHex(BigInt.asUintN(scalar.untyped ? 64 : scalar.type.size * 8, integerOf(scalar)));
    }
    return "untyped" in value && value.untyped
      ? String(BigInt.asIntN(64, integerOf(value)))
      : evaluator.objectOf(value);
  });
}

export function formatMessage(parts: readonly MessagePart[], scope: Scope, style: MessageStyle): string {
  const format = (part: MessagePart): string => {
    if (typeof part === "string") return part;
    try {
      const value = partValue(part, scope) ?? "";
      if (typeof value !== "string") return style.describe(value, part.shown.find(isSecretName) ?? "");
      return !style.showsSecrets && part.shown.some((name) => isSecretValue(name, value)) ? HIDDEN : value;
    } catch (error) {
      if (error instanceof UnknownArgument) return "?";
      if (error instanceof MissingValue) return `<${error.reason}>`;
      throw error;
    }
  };
  return parts.map(format).join("");
}
