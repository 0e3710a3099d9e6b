// Tells whether a build step's outputs were made from its sources as they are now.
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

interface Step {
  /** Globs under the root. */
  readonly sources: readonly string[];
  /** Whatever else decides the result, such as the compiler. */
  readonly tools: readonly string[];
  /** Absolute paths. The stamp lies beside the first. */
  readonly outputs: readonly string[];
}

interface Stamp {
  readonly isCurrent: boolean;
  /** Call it once the outputs are written. */
  record(): void;
}

/** Sources are compared by content, since a checkout changes their times. */
export function digestOf(root: string, sources: readonly string[], tools: readonly string[] = []): string {
  const hash = new Bun.CryptoHasher("sha256").update(tools.join("\0"));
  for (const file of sources.flatMap((glob) => [...new Bun.Glob(glob).scanSync(root)].sort()))
    hash.update(`\0${file}\0`).update(readFileSync(join(root, file)));
  return hash.digest("hex");
}

/** The sources are read now, before the step runs. */
export function stampOf(root: string, { sources, tools, outputs }: Step): Stamp {
  const digest = digestOf(root, sources, tools);
  // The outputs' times show that one was deleted, or written by something else.
  const state = (): string =>
    [digest, ...outputs.map((output) => statSync(output, { throwIfNoEntry: false })?.mtimeMs)].join(" ");
  const path = `${outputs[0]}.stamp`;
  return {
    isCurrent: existsSync(path) && readFileSync(path, "utf8") === state(),
    record: () => writeFileSync(path, state()),
  };
}
