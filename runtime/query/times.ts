// Times are compared as text, and SQLite writes them with a space and no fraction, which sorts before every row of that day.
import { namesIn, placedTokensOf } from "../support/sql-text";

export const FULL_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3,9}Z$/;
const QUOTED_TIME = /^'\d{4}-\d\d-\d\d[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?'$/;
const IN_FULL = "strftime('%Y-%m-%dT%H:%M:%fZ', ";

export const isShortTime = (token: string): boolean => QUOTED_TIME.test(token) && !FULL_TIME.test(token.slice(1, -1));

/** Gives the form of the rows to each time or `datetime(…)` that is compared with one of `columns`, in lower case. */
export function withTimesInFull(sql: string, columns: ReadonlySet<string>): string {
  const matches = placedTokensOf(sql);
  const word = (at: number): string => matches[at]?.[0].toLowerCase() ?? "";
  const isColumn = (at: number): boolean => word(at + 1) !== "(" && columns.has([...namesIn(word(at))].at(-1) ?? "");
  const isOperator = (at: number): boolean => /^[<>=!]$/.test(word(at));
  const past = (at: number, step: number): number => (isOperator(at + step) ? at + 2 * step : at + step);
  const closers = new Map<number | undefined, number>();
  const opened: number[] = [];
  for (const at of matches.keys()) {
    if (word(at) === "(") opened.push(at);
    if (word(at) === ")") closers.set(opened.pop(), at);
  }
  const isBetween = (at: number): boolean => word(at) === "between" && isColumn(at - (word(at - 1) === "not" ? 2 : 1));
  let text = "";
  let [copied, upperBound, isInRange] = [0, -1, false];
  for (const [at, { 0: token, index }] of matches.entries()) {
    if (isInRange && word(at) === "and") [upperBound, isInRange] = [at + 1, false];
    isInRange ||= isBetween(at);
    const last = word(at) === "datetime" ? closers.get(at + 1) : isShortTime(token) ? at : undefined;
    if (last === undefined || index < copied || word(last + 1) === "|") continue;
    const isCompared =
      isBetween(at - 1) ||
      at === upperBound ||
      (isOperator(at - 1) && isColumn(past(at - 1, -1))) ||
      (isOperator(last + 1) && isColumn(past(last + 1, 1)));
    if (!isCompared) continue;
    const end = (matches[last]?.index ?? 0) + word(last).length;
    text += `${sql.slice(copied, index)} ${IN_FULL}${sql.slice(index, end)})`;
    copied = end;
  }
  return text + sql.slice(copied);
}
