// A command line can be read only once the tools are known, and it may itself say where some of them are.
import { resolve } from "node:path";
import { existingFolder } from "../server/policy";
import { useSpecFolders } from "../specs/user-specs";
import type { CommandLine } from "./command-line";

const FLAG = "--specs";

function foldersNamedIn(words: readonly string[]): string[] {
  return words.flatMap((word, at) => {
    if (word === FLAG) return words[at + 1] ?? [];
    return word.startsWith(`${FLAG}=`) ? word.slice(FLAG.length + 1) : [];
  });
}

/** Loads the user's specs, and then parses. */
export async function parseWithSpecs(argv: readonly string[], parse: () => CommandLine): Promise<CommandLine> {
  const words = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
  const guessed = foldersNamedIn(words);
  // An empty name would be the working folder.
  await useSpecFolders(guessed.filter(Boolean).map((folder) => resolve(folder)));
  let line: CommandLine;
  try {
    line = parse();
  } catch (error) {
    for (const folder of guessed) existingFolder(FLAG, folder);
    throw error;
  }
  if (guessed.length === 0) return line;
  // What looked like the flag may have been another flag's value.
  await useSpecFolders((line.values.get(FLAG) ?? []).map((folder) => existingFolder(FLAG, folder)));
  return parse();
}
