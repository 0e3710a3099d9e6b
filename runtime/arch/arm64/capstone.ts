// Capstone's WebAssembly build. Only instructions.ts imports this, on first use.
import { readFileSync } from "node:fs";
import load from "@alexaltea/capstone-js";
import wasmPath from "@alexaltea/capstone-js/dist/capstone.wasm" with { type: "file" };

const capstone = await load({ wasmBinary: readFileSync(wasmPath) });
const disassembler = new capstone.Capstone(capstone.ARCH_ARM64, capstone.MODE_ARM);

/** The mnemonic and operands of one word, unless it is no instruction. */
export function spell(word: Uint8Array, address: bigint): readonly [mnemonic: string, operands: string] | undefined {
  try {
    const [found] = disassembler.disasm(word, address);
    return found && [found.mnemonic, found.op_str];
  } catch (error) {
    if (typeof error === "string") return undefined;
    throw error;
  }
}
