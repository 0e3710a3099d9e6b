import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { hasKernelCores } from "../../../support/cores";
import { fixture } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { testIf } from "../../../support/needs";
import { saved } from "./support";

export const TOP = ["weigh", "ship", "main"];

export const testWithCoresAnd = (...programs) =>
  testIf(hasKernelCores && programs.every((program) => Bun.which(program)), ["kernel cores", ...programs].join(", "));

/** A copy of the fixture, which a test may strip, move or remove. */
export function parcel(flags = []) {
  const exe = join(scratchFolder("program"), "parcel");
  copyFileSync(fixture("crash/parcel.c", flags), exe);
  return exe;
}

export const framesOf = ({ rows }) => rows[0].frames;

export const topOf = (answer) =>
  framesOf(answer)
    .slice(0, TOP.length)
    .map((frame) => frame.function);

/** A copy of a core whose NT_FILE note has a type that means nothing. */
export function withoutFileNote(core) {
  const bytes = readFileSync(core);
  bytes.write("XXXX", bytes.indexOf("ELIFCORE"));
  return saved(bytes);
}

/** Strips a program as Fedora does, leaving its functions' names in .gnu_debugdata. */
export async function stripToMiniDebugInfo(exe) {
  await Bun.$`objcopy --only-keep-debug ${exe} ${exe}.mini && objcopy --strip-debug ${exe}.mini && xz ${exe}.mini`;
  await Bun.$`strip ${exe} && objcopy --add-section .gnu_debugdata=${exe}.mini.xz ${exe}`;
}
