// What the examples of a spec expect, and the placeholders in them.

/** Specs are read as text, so scalars are compared as text. Each listed item must match some item of a list. */
export function contains(actual: unknown, expected: unknown): boolean {
  if (Array.isArray(expected))
    return Array.isArray(actual) && expected.every((item) => actual.some((one) => contains(one, item)));
  if (typeof expected !== "object" || expected === null)
    return actual !== undefined && String(actual) === String(expected);
  return Object.entries(expected).every(([name, member]) => contains(Object(actual)[name], member));
}

/** The words that start with `$`. */
export const placeholdersIn = (value: unknown): string[] =>
  JSON.stringify(value ?? {}).match(/(?<=")\$[a-z0-9_]+(?=")/g) ?? [];

export const filledIn = (value: object | undefined, made: ReadonlyMap<string, unknown>): Record<string, unknown> =>
  JSON.parse(JSON.stringify(value ?? {}), (_, member) => made.get(member) ?? member);
