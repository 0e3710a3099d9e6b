// The literals and parameters of a statement whose form may depend on what they meet.
import { withTokensReplaced } from "../support/sql-text";
import { addressToSql, isKernelAddress, isNonCanonical } from "./addresses";
import { toSql } from "./cells";
import type { Origin } from "./data-flow";
import type { Statement } from "./protocol";

export const HEX = /^0x0*[0-9a-f]{1,16}$/i;
const ADAPTABLE = /^(0x|\d{4}-\d\d-\d\d|true$|false$)/i;

export const integerLiteral = (value: bigint): string => `0x${BigInt.asUintN(64, value).toString(16)}`;

function unsigned(text: string, bits: bigint): Origin {
  const value = addressToSql(bits);
  if (isKernelAddress(value)) return { kind: "address", text, bits, hasKernelAddress: true };
  return { kind: "constant", text: String(value), bits, hasNonCanonical: isNonCanonical(value) };
}

function originOf(token: string, { parameters = {} }: Statement): Origin | undefined {
  const digits = token.replaceAll("_", "");
  if (HEX.test(digits)) return unsigned(token, BigInt(digits));
  if (token.startsWith("'")) {
    const text = token.slice(1, -1).replaceAll("''", "'");
    return ADAPTABLE.test(text) ? { kind: "string", text } : undefined;
  }
  const given = /^[:@$]/.test(token) ? parameters[token.slice(1)] : undefined;
  if (typeof given === "bigint" && given >= 2n ** 56n) return unsigned(token, given);
  const value = toSql(given, "mixed");
  return value === null ? undefined : { kind: typeof value === "string" ? "string" : "constant", text: String(value) };
}

/** A short hex number has one form, and SQLite must still see that two expressions with it are the same. */
const markOf = (token: string, index: number): string => `literal #${/^0x\w{1,15}$/.test(token) ? token : index}`;

export class Literals {
  /** The statement with a string in place of each, by which it is known again in the bytecode. */
  readonly marked: string;
  private readonly byMark = new Map<string, Origin>();
  /** The SQL to put in place of some. */
  readonly replacements = new Map<Origin, string>();

  constructor(private readonly statement: Statement) {
    this.marked = withTokensReplaced(statement.sql, (token, index) => {
      const origin = originOf(token, statement);
      if (!origin) return token;
      this.byMark.set(markOf(token, index), origin);
      if (origin.bits !== undefined) this.replacements.set(origin, integerLiteral(addressToSql(origin.bits)));
      return ` '${markOf(token, index)}' `;
    });
  }

  /** Of a string in the bytecode. */
  originOf(text: string): Origin {
    return this.byMark.get(text) ?? { kind: "string", text };
  }

  get rewritten(): string {
    return withTokensReplaced(this.statement.sql, (token, index) => {
      const replacement = this.replacements.get(this.originOf(markOf(token, index)));
      return replacement ? ` ${replacement} ` : token;
    });
  }
}
