import type { Field } from "./model";

/** A field's type as people read it, in docs and help. */
export function typeLabel({ type, of, values }: Field): string {
  if (values) return values.join(", ");
  if (!of) return type;
  return of.values ? `${type} of (${typeLabel(of)})` : `${type} of ${typeLabel(of)}`;
}
