import type { DisassembleHandler } from "../../../generated/tools/disassemble";
import { decodeInstructions, type Instruction } from "../../arch/arch";
import { toHex } from "../../contract";
import { describeFault, faultError } from "../../memory/address-space";
import { pacer } from "../../support/pacing";
import { nameTarget } from "../../symbols/annotate";
import { symbolText } from "../../symbols/symbols";
import type { Host } from "../host";

export const handler: DisassembleHandler<Host> = async ({ address, count, syntax }, { call, target }) => {
  const start = target.symbols.resolve(address);
  const { instructions, fault } = await decodeInstructions(target, start, count, syntax);
  const pace = pacer(call.signal);
  const rows = [];
  for (const instruction of instructions) {
    await pace();
    rows.push({
      address: instruction.address,
      symbol: symbolText(target.symbols.describe(instruction.address)),
      hex: instruction.bytes,
      text: annotated(instruction, await nameTarget(target, instruction)),
    });
  }
  target.verify();
  if (fault && rows.length === 0) throw faultError(fault);
  if (fault) call.markPartial(`Decoding stopped after ${rows.length} instructions: ${describeFault(fault)}.`);
  return { rows, next_address: instructions.reduce((end, { length }) => end + BigInt(length), start) };
};

function annotated({ text, dataAddress }: Instruction, name: string | undefined): string {
  const isRelative = dataAddress !== undefined && !text.includes(toHex(dataAddress));
  return `${text}${isRelative ? ` # ${toHex(dataAddress)}` : ""}${name ? ` <${name}>` : ""}`;
}
