// What the server and the SQL process say to each other.
import type { ErrorCode } from "../../generated/errors";
import type { Scalar } from "../contract";
import type { Column, Row } from "./cells";

export interface Statement {
  readonly sql: string;
  /** By name, for `:name`, `$name` or `@name`. One that is left out is NULL. */
  readonly parameters?: Readonly<Record<string, Scalar | undefined>>;
}

export interface TableShape {
  readonly name: string;
  readonly columns: readonly Column[];
}

/** `start` is answered by `reads`, each `rows` by `ready`, and `run` by `rows` until `done`. */
export type Request =
  | { readonly kind: "start"; readonly statement: Statement; readonly tables: readonly TableShape[] }
  | { readonly kind: "rows"; readonly table: string; readonly rows: readonly Row[] }
  | { readonly kind: "run" };

export type Reply =
  | { readonly kind: "reads"; readonly tables: readonly string[] }
  | { readonly kind: "ready" }
  | { readonly kind: "rows"; readonly rows: readonly Row[] }
  | { readonly kind: "done"; readonly warnings: readonly string[] }
  | { readonly kind: "refused"; readonly code: ErrorCode; readonly what: string; readonly next: string };

/** The last words of a SQL process that has outgrown its memory. */
export const OUT_OF_MEMORY = "over query_bytes";
