// A tool's arguments, from its flags, its operands and the files that they name.
import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { limits } from "../../generated/limits";
import { isRecord, type Tool } from "../contract";
import { isWithinRoots, type Settings } from "../server/policy";
import { attempt, invalidArgument, messageOf, quoted, systemCode } from "../support/errors";
import { checkPath } from "../support/paths";
import { decodeText } from "../support/text-file";
import { type CommandLine, fileFlagOf, type ToolCommand, type ToolFlag, usageError } from "./command-line";
import { absolutePath, assignOperands } from "./operands";

const parsedJson = (text: string, opener: string): unknown =>
  text.trimStart().startsWith(opener) ? attempt((): unknown => JSON.parse(text)) : undefined;

function flagValue({ flag, type, label }: ToolFlag, given: readonly string[], command: ToolCommand): unknown {
  const [first = ""] = given;
  if (type === "list") {
    if (given.length === 1 && parsedJson(first, "[")) return first;
    return /^list of (offset|integer|pid|u64|\()/.test(label) ? given.flatMap((value) => value.split(",")) : given;
  }
  if (type === "map" && !(given.length === 1 && parsedJson(first, "{"))) {
    const pairs = given.map((pair) => /^([^=]+)=(.*)$/s.exec(pair)?.slice(1));
    if (pairs.includes(undefined)) throw usageError(`${flag} takes NAME=VALUE, repeated, or one JSON object`, command);
    return Object.fromEntries(pairs.filter((pair) => pair !== undefined));
  }
  if (given.length > 1) throw usageError(`${flag} is given more than once`, command);
  return type === "path" ? absolutePath(first) : first;
}

const sourceName = (path: string): string => (path === "-" ? "Standard input" : quoted(path));

async function readText(path: string, { flag, argument }: ToolFlag): Promise<string> {
  const source = sourceName(path);
  const next = `Name a file that holds the ${argument}, or give its text with ${flag}`;
  checkPath(path);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > limits.request_bytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw invalidArgument(`${source} cannot be read (${systemCode(error) ?? messageOf(error)})`, next);
  }
  if (size > limits.request_bytes)
    throw invalidArgument(`${source} is over the request_bytes limit of ${limits.request_bytes}`, "Shorten it");
  const bytes = Buffer.concat(chunks);
  // A program's input must reach it byte for byte.
  if (argument === "input") {
    if (isUtf8(bytes)) return bytes.toString();
    throw invalidArgument(`${source} is not UTF-8`, "Have the program open the file itself");
  }
  const text = decodeText(bytes);
  if (typeof text !== "string") throw invalidArgument(`${source} ${text.what}`, "Save it as UTF-8");
  if (text === "") throw invalidArgument(`${source} is empty`, next);
  return text.replace(/\n$/, "");
}

/** Spaces that nobody sees, or the quotes of broken JSON, would become part of an item, which a search then misses. */
function itemsOn(text: string, path: string): string[] {
  if (/^[ \t]*\[\s*["{]/m.test(text)) {
    const next = "Make it one JSON list, with no comment, code fence or comma after the last item";
    throw invalidArgument(`${sourceName(path)} holds the start of a JSON list, but is not valid JSON`, next);
  }
  return text.split("\n").flatMap((line) => line.trim() || []);
}

/** A list or map is JSON or has an item on each line. What `--json` printed stands for its rows. */
async function fileValue(flag: ToolFlag, path: string, command: ToolCommand, gaps: string[]): Promise<unknown> {
  const text = await readText(path, flag);
  if (flag.type !== "list" && flag.type !== "map") return text;
  const json = parsedJson(text, "{") ?? parsedJson(text, "[");
  const rows = isRecord(json) && flag.type === "list" && "complete" in json && (json.rows ?? json.findings);
  if (isRecord(json) && Array.isArray(rows)) {
    if (json.complete === false || Number(json.total) > rows.length)
      gaps.push(`${sourceName(path)} holds only part of an answer.`);
    return rows;
  }
  return flagValue(flag, json ? [text] : itemsOn(text, path), command);
}

export interface ToolInput {
  /** As an MCP client would send them. */
  readonly input: Record<string, unknown>;
  /** What the files lacked, which makes the answer partial. */
  readonly gaps: readonly string[];
}

export async function toolInput(
  command: ToolCommand,
  tool: Tool,
  line: CommandLine,
  { roots }: Settings,
  canReadInput: boolean,
): Promise<ToolInput> {
  const permits = (path: string): boolean => isWithinRoots(roots, path);
  const { input, files } = await assignOperands(command, tool, line, { permits, canReadInput });
  for (const flag of command.flags) {
    const given = line.values.get(flag.flag);
    const paths = line.values.get(fileFlagOf(flag, command) ?? "") ?? [];
    if (paths.length + Number(given !== undefined) + Number(flag.argument in input) > 1)
      throw usageError(`${flag.argument} is given more than once`, command);
    if (given) input[flag.argument] = flagValue(flag, given, command);
    if (paths[0] !== undefined) files.set(flag, paths[0]);
  }
  const readers = [...files.values()].filter((path) => path === "-").length;
  if (readers > 1) throw usageError("Only one argument can come from standard input", command);
  if (readers > 0 && !canReadInput)
    throw invalidArgument("The shell's standard input holds its commands", "Name a file");
  const gaps: string[] = [];
  for (const [flag, path] of files) input[flag.argument] = await fileValue(flag, path, command, gaps);
  return { input, gaps };
}
