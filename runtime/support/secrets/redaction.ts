// Hides secrets in command lines and variables, where a spec says that a field may hold them.
import type { Call, FieldPath, Redaction } from "../../contract";
import { shellQuote } from "../shell-words";
import { secretsInArguments, secretsInLine } from "./arguments";
import { isHarmlessVariable, isSecretValue, REFERENCE } from "./names";
import { type Span, secretsInText } from "./shapes";

export const HIDDEN = "[redacted]";

/** In order, and joined where they touch. */
function merged(text: string, spans: readonly Span[]): Span[] {
  const result: [number, number][] = [];
  for (const [start, end] of spans.toSorted(([one], [other]) => one - other)) {
    const last = result.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else if (start < end && !REFERENCE.test(text.slice(start, end))) result.push([start, end]);
  }
  return result;
}

function hide(text: string, spans: readonly Span[]): string {
  let [result, copied] = ["", 0];
  for (const [start, end] of merged(text, spans)) {
    result += text.slice(copied, start) + HIDDEN;
    copied = end;
  }
  return result + text.slice(copied);
}

/** A name in lower case is known for a variable's only where it starts a line or is exported. The exceptions are sudo's and sshd's. */
const ASSIGNMENT =
  /(?!ALL=|command=|from=)((?<![^\s"'(;&|=])[A-Z_][A-Z\d_]{0,99}|(?<=^|\bexport )[a-z_]\w{0,99})=((?:"[^"]*"?|'[^']*'?|[^\s"';&|]+)+)/dg;

const unknownVariables = (line: string): Span[] =>
  [...line.matchAll(ASSIGNMENT)].flatMap(({ 1: name = "", indices }) =>
    indices?.[2] && !isHarmlessVariable(name) ? [indices[2]] : [],
  );

const redactArguments = (words: readonly string[]): string[] =>
  secretsInArguments(words).map((spans, index) => hide(words[index] ?? "", spans));

/** Guesses the arguments that were joined with spaces. It never parts a secret from what shows it to be one. */
export function splitArguments(line: string): string[] {
  const spans = merged(line, secretsInLine(line, true));
  const words: string[] = [];
  let [start, next] = [0, 0];
  for (const { 0: spaces, index } of line.matchAll(/ +/g)) {
    while ((spans[next]?.[1] ?? Infinity) <= index) next++;
    if ((spans[next]?.[0] ?? Infinity) <= index) continue;
    words.push(line.slice(start, index));
    start = index + spaces.length;
  }
  words.push(line.slice(start));
  return redactArguments(words).join(" ") === hide(line, spans).replace(/ +/g, " ") ? words : [line];
}

/** Joins arguments with spaces, and quotes only those in which the end of a secret would be lost. */
export function joinArguments(words: readonly string[]): string {
  const secrets = secretsInArguments(words);
  return words
    .map((word, index) => (secrets[index]?.length && /[\s"']/.test(word) ? shellQuote([word]) : word))
    .join(" ");
}

function redactedValue(value: unknown, name: unknown, redaction: Redaction, isStrict: boolean): unknown {
  if (Array.isArray(value)) return redactArguments(value.map(String));
  if (typeof value !== "string" || value === "") return value;
  const label = typeof name === "string" ? name : "";
  if (isStrict && redaction.isEnvironment && !isHarmlessVariable(label)) return HIDDEN;
  if (isSecretValue(label, value)) return HIDDEN;
  const isNamed = redaction.by !== undefined;
  const variables = isStrict && !isNamed ? unknownVariables(value) : [];
  return hide(value, [...secretsInLine(value, redaction.isJoined ?? isNamed), ...variables]);
}

function redactAt(holder: unknown, [step, ...rest]: FieldPath, redaction: Redaction, isStrict: boolean): unknown {
  if (typeof holder !== "object" || holder === null || step === undefined) return holder;
  const record: Record<string, unknown> = { ...holder };
  for (const key of step === "*" ? Object.keys(record) : [step]) {
    if (!(key in record)) continue;
    record[key] =
      rest.length > 0
        ? redactAt(record[key], rest, redaction, isStrict)
        : redactedValue(record[key], redaction.by && record[redaction.by], redaction, isStrict);
  }
  return Array.isArray(holder) ? Object.values(record) : record;
}

/** Returns a copy with secrets hidden, and calls `onHidden` if there were any. `isStrict` hides unknown variables too. */
export function redact<Value>(
  value: Value,
  redactions: readonly Redaction[],
  onHidden: () => void,
  isStrict = false,
): Value {
  const safe = redactions.reduce<unknown>((holder, one) => redactAt(holder, one.path, one, isStrict), value) as Value;
  if (redactions.length > 0 && !Bun.deepEquals(safe, value)) onHidden();
  return safe;
}

/** Hides the secrets that are known by their shape, such as the password in a URL. */
export const redactText = (text: string): string => hide(text, secretsInText(text));

export const redactionNotice = (call: Pick<Call, "gateState">, what = "Secrets"): string =>
  call.gateState("sensitive") === "denied"
    ? `${what} are redacted under --deny sensitive.`
    : "Secrets are redacted; allow_sensitive: true shows them.";

/** Redacts as strictly as the operator asks, and tells the caller when something was hidden. */
export function redactFor<Value>(call: Call, value: Value, redactions: readonly Redaction[]): Value {
  const isStrict = call.gateState("sensitive") === "denied";
  const what = redactions.some(({ isEnvironment }) => isEnvironment)
    ? "Variables not known to be harmless, and secrets,"
    : "Secrets";
  return redact(value, redactions, () => call.warn(redactionNotice(call, what)), isStrict);
}
