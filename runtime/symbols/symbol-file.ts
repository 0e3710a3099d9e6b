// Names, lines and unwind records that lie beside a minidump's module: in a Breakpad file, a PDB or MinGW's DWARF.
import { limits } from "../../generated/limits";
import type { Call } from "../contract";
import { BreakpadSymbols, type Scope } from "../formats/breakpad-symbols";
import type { StoredFile } from "../memory/stored-files";
import { bufferOf } from "../memory/values";
import { quoted } from "../support/errors";

/** Every address counts from the module's base. */
export interface SymbolFile {
  /** Its names and unwind records, read on first use, or else by `readTable`. */
  table(): BreakpadSymbols | undefined;
  /** Set for as long as the table has yet to be read, where that takes another program. */
  readonly readTable?: (signal: AbortSignal) => Promise<void>;
  /** Whether the table has every function, so that it can name any address. */
  readonly listsFunctions: boolean;
  /** For each address, innermost first. What cannot be read marks the call partial. */
  scopesAt(addresses: readonly number[], call: Pick<Call, "signal" | "markPartial">): Promise<Scope[][]>;
}

export function breakpadFile({ path, source, size }: StoredFile): SymbolFile {
  const isTooLarge = size > limits.breakpad_file_bytes;
  let symbols: BreakpadSymbols | undefined;
  function table(): BreakpadSymbols | undefined {
    if (!isTooLarge) symbols ??= new BreakpadSymbols(bufferOf(source(0, size)));
    return symbols;
  }
  return {
    table,
    listsFunctions: true,
    async scopesAt(addresses, call) {
      const gap = isTooLarge ? "it is over the breakpad_file_bytes limit" : table()?.gap;
      if (gap) call.markPartial(`Symbols in ${quoted(path)} are missing: ${gap}.`);
      return addresses.map((address) => table()?.scopesAt(address) ?? []);
    },
  };
}
