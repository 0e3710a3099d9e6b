// The files that a minidump's module lacks, and where symbol servers keep them: NAME/ID/NAME.
import { symbolFileId } from "../formats/breakpad-symbols";
import { isWholePdb, pdbId } from "../formats/pe/pdb";
import { parsePeFile } from "../formats/pe/pe-file";
import type { ByteSource } from "../memory/stored-files";
import { serversIn, type WantedFile } from "./downloads";

const FIRST_LINE_BYTES = 256;

/** Of a Breakpad symbol file. */
export const breakpadIdIn = (source: ByteSource): string | undefined => symbolFileId(source(0, FIRST_LINE_BYTES));

export const symbolsKey = (debugId: string): string => `${debugId}.symbols`;

/** Two programs may have the same time and size. */
export const imageKey = (name: string, codeId: string): string => `${name.toLowerCase()}/${codeId}`;

/** _NT_SYMBOL_PATH has entries such as `srv*C:\cache*https://server`. */
function urlsOf(folder: string, id: string, name: string): string[] {
  const { PAGEWALK_SYMBOL_SERVERS = "", _NT_SYMBOL_PATH = "" } = process.env;
  // A dump chooses the names, which must not lead elsewhere on the server.
  if (/^\.*$/.test(folder)) return [];
  const path = [folder, id, name].map((part) => encodeURIComponent(part.toWellFormed())).join("/");
  const servers = serversIn(`${PAGEWALK_SYMBOL_SERVERS} ${_NT_SYMBOL_PATH.replace(/[;*]/g, " ")}`);
  return [...new Set(servers)].map((server) => `${server}/${path}`);
}

/** Breakpad's symbols, or else on Windows the PDB. `debugName` is the PDB's name, and elsewhere the module's. */
export function wantedSymbols(debugName: string, debugId: string): WantedFile {
  const isPdb = /\.pdb$/i.test(debugName);
  const id = debugId.toUpperCase();
  const breakpadName = `${debugName.replace(/\.pdb$/i, "")}.sym`;
  return {
    name: `${isPdb ? debugName : breakpadName} (id ${id})`,
    key: symbolsKey(debugId),
    urls: [...urlsOf(debugName, id, breakpadName), ...(isPdb ? urlsOf(debugName, id, debugName) : [])],
    isRight: (source, size) =>
      breakpadIdIn(source) === debugId
        ? source(size - 1, 1)[0] === 0x0a
        : pdbId(source) === debugId && isWholePdb(source, size),
  };
}

export const wantedImage = (name: string, codeId: string, isRight: WantedFile["isRight"]): WantedFile => ({
  name: `${name} (id ${codeId})`,
  key: imageKey(name, codeId),
  urls: urlsOf(name, codeId, name),
  isRight,
});

export const codeIdIn = (source: ByteSource): string | undefined => parsePeFile(source)?.codeId;
