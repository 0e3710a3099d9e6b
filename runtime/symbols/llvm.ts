// PDBs, and the DWARF of PE files, as LLVM reads them: llvm-symbolizer for lines, and llvm-pdbutil for tables.
import { mkdtempDisposableSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { limits } from "../../generated/limits";
import { descriptorPath } from "../../native/descriptor-path";
import { BreakpadSymbols, type Scope } from "../formats/breakpad-symbols";
import { withoutParameters } from "../formats/demangle";
import { imageNaming, isWholePdb } from "../formats/pe/pdb";
import type { StoredFile } from "../memory/stored-files";
import { attempt, messageOf, quoted } from "../support/errors";
import { HelperProcess } from "../support/helper-process";
import { byPlatform } from "../support/platform";
import type { SymbolFile } from "./symbol-file";

export const INSTALL_LLVM =
  "Install LLVM (`apt install llvm`, `dnf install llvm`, `winget install LLVM.LLVM`), or set PAGEWALK_LLVM to its bin folder";

const TOO_SLOW = "reading it took longer than the debug_reader_seconds limit";
const LONGEST_ANSWER = 2 ** 20;
/** Without DEBUGINFOD_URLS and LLVM's own settings, it reads only the file that it is given. */
const environment = (): Record<string, string | undefined> => ({
  LLVM_DISABLE_SYMBOLIZATION: "1",
  SystemRoot: process.env.SystemRoot,
  LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH,
});

/** A damaged file can make LLVM allocate without end, or crash. */
const confined = byPlatform<(argv: string[]) => string[]>({
  linux: (argv) => [
    "/bin/sh",
    "-c",
    `ulimit -c 0; ulimit -d ${limits.debug_reader_bytes / 1024} 2>&-; exec "$@"`,
    "sh",
    ...argv,
  ],
  windows: (argv) => argv,
});

/** Debian's llvm-N packages put only names with that number on the PATH. */
export function findLlvm(tool: "llvm-symbolizer" | "llvm-pdbutil"): string | undefined {
  const { PAGEWALK_LLVM, PATH = "" } = process.env;
  if (PAGEWALK_LLVM) return Bun.which(tool, { PATH: PAGEWALK_LLVM }) ?? undefined;
  const numbered = (attempt(() => readdirSync("/usr/lib")) ?? [])
    .filter((name) => /^llvm-\d+$/.test(name))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  const folders = [PATH, ...numbered.map((name) => join("/usr/lib", name, "bin"))];
  return Bun.which(tool, { PATH: folders.join(delimiter) }) ?? undefined;
}

interface Answer {
  readonly Symbol?: readonly { readonly FunctionName: string; readonly FileName: string; readonly Line: number }[];
  readonly Error?: { readonly Message: string };
}

async function symbolize(
  flags: readonly string[],
  addresses: readonly number[],
  signal: AbortSignal,
): Promise<Scope[][]> {
  const program = findLlvm("llvm-symbolizer");
  if (!program) throw new Error(`llvm-symbolizer is not installed. ${INSTALL_LLVM}`);
  const deadline = AbortSignal.timeout(limits.debug_reader_seconds * 1000);
  using helper = new HelperProcess<never, Answer>(
    confined([program, "--output-style=JSON", "--relative-address", ...flags]),
    {
      env: environment(),
      signal: AbortSignal.any([signal, deadline]),
    },
  );
  helper.write(addresses.map((address) => `0x${address.toString(16)}\n`).join(""));
  helper.closeInput();
  const answers: Answer[] = [];
  for await (const batch of helper.jsonLines({ limit: LONGEST_ANSWER, overLimit: "a name is too long" }))
    for (const answer of batch) answers.push(answer);
  if (deadline.aborted) throw new Error(TOO_SLOW);
  if (answers.length < addresses.length) throw new Error(`llvm-symbolizer ${await helper.death()}`);
  return answers.map(({ Symbol: scopes = [], Error: error }) => {
    if (error) throw new Error(error.Message.replace(/^'[^']*': |\.$/g, ""));
    return scopes.map(({ FunctionName, FileName, Line }) => ({
      // A label in assembly, such as `.l_start`, is no function.
      function: withoutParameters(FunctionName.replace(/^\..*/s, "")) || undefined,
      ...(FileName && Line > 0 && { file: FileName, line: Line }),
    }));
  });
}

/** LLVM may spin on a damaged file, so one that has run out of time is not waited for again. */
function orPartial(
  { path }: StoredFile,
  read: (addresses: readonly number[], signal: AbortSignal) => Promise<Scope[][]>,
): SymbolFile["scopesAt"] {
  let failure: string | undefined;
  return async (addresses, call) => {
    try {
      if (failure !== TOO_SLOW) return await read(addresses, call.signal);
    } catch (error) {
      call.signal.throwIfAborted();
      failure = messageOf(error);
    }
    call.markPartial(`The symbols in ${quoted(path)} could not be read: ${failure}.`);
    return [];
  };
}

/** A program from MinGW, which holds its own symbols. */
export const coffFile = (file: StoredFile): SymbolFile => ({
  table: () => undefined,
  listsFunctions: false,
  scopesAt: orPartial(file, (addresses, signal) =>
    symbolize([`--obj=${descriptorPath(file.descriptor())}`], addresses, signal),
  ),
});

/** `?put@Box@geo@@QEAAXH@Z` is `geo::Box::put`, and on x86 `_put@4` is `put`. Templates and operators stay as they are. */
function plainName(decorated: string, wordSize: 4 | 8): string {
  const path = /^\?((?:[A-Za-z_]\w*@)+)@/.exec(decorated)?.[1];
  if (path) return path.split("@").slice(0, -1).reverse().join("::");
  return wordSize === 4 ? decorated.replace(/^[_@](\w+)(@\d+)?$/, "$1") : decorated;
}

/** The tables that llvm-pdbutil prints, as Breakpad's records. */
function toRecords(dump: string, wordSize: 4 | 8): string[] {
  const hex = (decimal = "0"): string => Number(decimal).toString(16);
  const sections = [...dump.matchAll(/^ +([\dA-F]+) virtual address/gm)].map(([, start]) => Number(`0x${start}`));
  const publics = dump.matchAll(/S_PUB32 \[size = \d+\] `(.*)`\s+flags = [^,]*, addr = (\d+):(\d+)/g);
  const records = [...publics].flatMap(([, name = "", section, offset]) => {
    const start = sections[Number(section) - 1];
    return start === undefined ? [] : `PUBLIC ${(start + Number(offset)).toString(16)} 0 ${plainName(name, wordSize)}`;
  });
  for (const [row] of dump.matchAll(/^[\dA-F]{8} \|.*/gm)) {
    const cells = row.split("|").map((cell) => cell.trim());
    const [start, size, locals, parameters] = cells;
    // The old table counts in words, and has no programs.
    const words = (count = "0"): string => hex(String(4 * Number(count)));
    if (cells.length > 10)
      records.push(
        `STACK WIN 4 ${start} ${hex(size)} 0 0 ${hex(parameters)} ${hex(cells[6])} ${hex(locals)} 0 1 ${cells[10]}`,
      );
    else if (cells[8] === "FPO")
      records.push(
        `STACK WIN 0 ${start} ${hex(size)} 0 0 ${words(parameters)} ${words(cells[5])} ${words(locals)} 0 0 ${Number(cells[6] === "true")}`,
      );
  }
  return records;
}

/** Nothing if llvm-pdbutil fails, or runs out of time or room. */
async function listTables(
  program: string,
  file: StoredFile,
  wordSize: 4 | 8,
  signal: AbortSignal,
): Promise<string | undefined> {
  const tables = ["-publics", "-section-headers", ...(wordSize === 4 ? ["-fpo"] : [])];
  using helper = new HelperProcess(confined([program, "dump", ...tables, descriptorPath(file.descriptor())]), {
    env: environment(),
    stdio: ["ignore", "pipe", "ignore"],
    signal: AbortSignal.any([signal, AbortSignal.timeout(limits.debug_reader_seconds * 1000)]),
  });
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of helper.stdout) {
    size += part.length;
    if (size > limits.breakpad_file_bytes) return undefined;
    parts.push(part);
  }
  const status = await helper.child.exited;
  signal.throwIfAborted();
  return status === 0 ? Buffer.concat(parts).toString() : undefined;
}

/** `functionStartAt` tells, where the program's unwind table is at hand, that a function has no public name. */
export function pdbFile(
  file: StoredFile,
  wordSize: 4 | 8,
  functionStartAt: (address: number) => number | undefined,
): SymbolFile {
  let symbols: BreakpadSymbols | undefined;
  let failure: string | undefined;
  let isRead = false;
  async function readTable(signal: AbortSignal): Promise<void> {
    if (isRead) return;
    const program = findLlvm("llvm-pdbutil");
    const dump = program && (await listTables(program, file, wordSize, signal));
    if (dump) symbols = new BreakpadSymbols(Buffer.from(`${toRecords(dump, wordSize).join("\n")}\n`));
    else if (program) failure = "llvm-pdbutil could not list its tables";
    isRead = true;
  }
  return {
    table: () => symbols,
    get readTable(): SymbolFile["readTable"] {
      return isRead ? undefined : readTable;
    },
    listsFunctions: false,
    scopesAt: orPartial(file, async (addresses, signal) => {
      if (!isWholePdb(file.source, file.size)) throw new Error("it is cut short");
      if (failure) throw new Error(failure);
      using folder = mkdtempDisposableSync(join(tmpdir(), "pagewalk-"));
      const image = join(folder.path, "image.exe");
      writeFileSync(image, imageNaming(descriptorPath(file.descriptor())));
      const found = await symbolize([`--obj=${image}`, "--functions=short"], addresses, signal);
      // A PDB that was stripped for the public, as Microsoft's are, has only public symbols.
      if (found.some((scopes) => !scopes.at(-1)?.function)) await readTable(signal);
      const named = addresses.map((address, index): Scope[] => {
        const scopes = found[index] ?? [];
        if (scopes.at(-1)?.function) return scopes;
        const nearest = symbols?.functionAt(address);
        return nearest && nearest.start >= (functionStartAt(address) ?? 0) ? [{ function: nearest.name }] : [];
      });
      if (failure) throw new Error(failure);
      return named;
    }),
  };
}
