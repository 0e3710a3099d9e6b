// Turns what a command printed into rows and fields, as `backend.parse` says.
import { type Call, type CommandBackend, isRecord } from "../contract";
import { firstFew, messageOf, ToolError } from "../support/errors";
import { LinearRegex } from "../support/linear-regex";
import { pacer } from "../support/pacing";
import { type Producer, typedRecord, typedRows } from "./typed-result";

/** An integer that a double would round stays exact. */
const exactly = (_key: string, value: unknown, context?: { source?: string }): unknown =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
    ? BigInt(context?.source ?? "")
    : value;

function parseJson(text: string, where: string, { noun, code }: Producer): unknown {
  try {
    // A reviver is slow, so it runs only where it may matter.
    return JSON.parse(text, /\d{16}/.test(text) ? exactly : undefined);
  } catch (error) {
    const what = `${noun} printed no JSON${where} (${messageOf(error).slice(0, 200)})`;
    throw new ToolError(code, what, "Mend argv or backend.parse in the spec");
  }
}

function selected(document: unknown, path: string | undefined, { noun, code }: Producer): unknown {
  let value = document;
  for (const key of path?.split(".") ?? []) {
    const holder: Record<string, unknown> = isRecord(value) || Array.isArray(value) ? Object(value) : {};
    if (!Object.hasOwn(holder, key)) {
      const what = `${noun} printed JSON that has no ${path}; at ${key} it has ${firstFew(Object.keys(holder), 8) || "nothing"}`;
      throw new ToolError(code, what, "Mend backend.select in the spec");
    }
    value = holder[key];
  }
  return value;
}

/** As a shell's `read` does it: the last column takes the rest of the line. A lone one takes it whole. */
function columnSplitter(names: readonly string[]): (line: string) => object {
  const columns = names.slice(0, -1).map(() => String.raw`(?:\s*(\S+))?`);
  const pattern = new RegExp(String.raw`^${columns.join("")}\s*(\S.*)?$`, "s");
  return (line) => {
    const cells = names.length === 1 ? [line] : (pattern.exec(line.trim())?.slice(1) ?? []);
    return Object.fromEntries(names.map((name, at) => [name, cells[at]]));
  };
}

async function rowsOfLines(
  lines: readonly string[],
  { match, row = {} }: CommandBackend,
  call: Call,
): Promise<object[]> {
  const filled = lines.filter((line) => line.trim() !== "");
  if (match === undefined) return filled.map(columnSplitter(Object.keys(row)));
  const pattern = new LinearRegex(match);
  const rows: object[] = [];
  const pause = pacer(call.signal);
  for (const line of filled) {
    const found = pattern.exec(line);
    if (found) rows.push({ ...(found.groups ?? { line }) });
    await pause();
  }
  if (rows.length === 0 && filled.length > 0)
    call.warn(`None of the ${filled.length} lines that the command printed fits the spec's backend.match.`);
  return rows;
}

export async function parsedOutput(
  backend: CommandBackend,
  program: string,
  stdout: string,
  call: Call,
): Promise<object> {
  const { parse, select, output, row } = backend;
  const producer: Producer = { noun: program, code: "malformed", hasBareHex: parse === "lines" };
  // A list of plain values has one column.
  const [column = "value", second] = Object.keys(row ?? {});
  const finished = (items: readonly unknown[]): object[] =>
    typedRows(
      items.map((item) => (isRecord(item) || second ? item : { [column]: item })),
      row ?? {},
      producer,
    );
  if (parse === "json") {
    const document = parseJson(stdout, "", producer);
    const chosen = selected(document, select, producer);
    const fields = output && typedRecord(row ? document : chosen, output, "", producer);
    return {
      ...fields,
      ...(row && { rows: finished(Array.isArray(chosen) ? chosen : chosen === null ? [] : [chosen]) }),
    };
  }
  const lines = stdout.split(/\r?\n/);
  if (parse === "lines") return { rows: finished(await rowsOfLines(lines, backend, call)) };
  return {
    rows: finished(lines.flatMap((line, at) => (line.trim() ? [parseJson(line, ` in line ${at + 1}`, producer)] : []))),
  };
}
