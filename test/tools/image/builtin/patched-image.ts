import { closeSync, copyFileSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { openLinuxKernel } from "../../../../runtime/kernel/open-kernel";
import { openImage } from "../../../../runtime/targets/image/open";
import { scratchFolder } from "../../../support/folders";

const call = { signal: new AbortController().signal, progress() {}, warn() {}, markPartial() {} };

export const noGap = (message) => {
  throw new Error(message);
};

/** A copy of an image to write into, and the original's kernel to aim by. Hold it with `using`. */
export async function patchableCopy(original) {
  const image = openImage(original, () => true);
  const kernel = await openLinuxKernel(image, call);
  const path = join(scratchFolder("patched"), "memory.elf");
  copyFileSync(original, path);
  const file = openSync(path, "r+");
  const undo = [];

  function writeFile(offset, bytes) {
    const before = Buffer.alloc(bytes.length);
    readSync(file, before, 0, before.length, offset);
    undo.push([offset, before]);
    writeSync(file, bytes, 0, bytes.length, offset);
  }
  const offsetOfPhysical = (address) => [...kernel.physical.extents(address, address + 1n)][0].offset;
  const offsetOf = (address) => offsetOfPhysical(kernel.translate(address));
  const setWord = (address, value) => writeFile(offsetOf(address), Buffer.from(BigUint64Array.of(value).buffer));

  return {
    path,
    kernel,
    offsetOf,
    offsetOfPhysical,
    writeFile,
    setWord,
    /** Sets an integer or pointer member. */
    set: ({ address, size }, value) =>
      writeFile(offsetOf(address), Buffer.from(BigUint64Array.of(value).buffer, 0, size)),
    /** As `list_del`, which mends both neighbours. */
    unlink(link) {
      setWord(link.integer("prev"), link.integer("next"));
      setWord(link.integer("next") + 8n, link.integer("prev"));
    },
    restore() {
      for (const [offset, bytes] of undo.splice(0).reverse()) writeSync(file, bytes, 0, bytes.length, offset);
    },
    [Symbol.dispose]() {
      closeSync(file);
      rmSync(path);
      image[Symbol.dispose]();
    },
  };
}

export function seeded(seed) {
  let count = 0;
  const word = () => Bun.hash.wyhash(`${seed} ${count++}`);
  const below = (bound) => Number(word() % BigInt(bound));
  const bytes = (length) => Buffer.from(Array.from({ length }, () => below(256)));
  return { word, below, bytes, pick: (items) => items[below(items.length)] };
}
