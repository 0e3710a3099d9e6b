declare module "@alexaltea/capstone-js" {
  interface Disassembler {
    /** Stops before a word that is no instruction, and throws a string if that is the first. */
    disasm(code: Uint8Array, address: bigint): { readonly mnemonic: string; readonly op_str: string }[];
  }
  interface Capstone {
    readonly ARCH_ARM64: number;
    readonly MODE_ARM: number;
    readonly Capstone: new (arch: number, mode: number) => Disassembler;
  }
  export default function load(options: { wasmBinary: Uint8Array }): Promise<Capstone>;
}
