import type { MemInspectHandler } from "../../../generated/tools/mem_inspect";
import { describeFault, faultError } from "../../memory/address-space";
import { decodePointer } from "../../memory/values";
import { pacer } from "../../support/pacing";
import { inlineText, pointeeOf } from "../../symbols/annotate";
import { symbolText } from "../../symbols/symbols";
import type { Host } from "../host";

export const handler: MemInspectHandler<Host> = async (input, { call, target }) => {
  const { space, symbols, pointerSize } = target;
  const start = symbols.resolve(input.address);
  const { bytes, fault } = space.read(start, Math.ceil(input.length / pointerSize) * pointerSize);
  const pause = pacer(call.signal);
  const rows = [];
  for (let offset = 0; offset + pointerSize <= bytes.length; offset += pointerSize) {
    await pause();
    const word = bytes.subarray(offset, offset + pointerSize);
    const address = start + BigInt(offset);
    const value = decodePointer(word, pointerSize);
    const pointee = pointeeOf(space, symbols, target.arch.untagged?.(value) ?? value);
    rows.push({
      address,
      offset: BigInt(offset),
      symbol: symbolText(symbols.describe(address)),
      value,
      text: pointee ? undefined : inlineText(word),
      points_to: pointee?.label,
      perms: pointee?.perms,
      string: pointee?.string,
    });
  }
  target.verify();
  if (fault && rows.length === 0) throw faultError(fault);
  if (fault) call.markPartial(`The read stopped after ${bytes.length} bytes: ${describeFault(fault)}.`);
  return { rows };
};
