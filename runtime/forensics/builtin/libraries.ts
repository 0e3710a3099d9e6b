// The libraries among a process's mappings.
import type { OnGap } from "../../kernel/kernel";
import type { Mapping } from "../../kernel/process-memory";
import { memoryOf } from "../../kernel/tasks";
import type { TypedObject } from "../../memory/object";

/** Its first mapping, with the end of its last. */
export interface Library extends Mapping {
  readonly mappings: number;
  readonly hasCode: boolean;
}

/** Some libraries, such as ICU's data, have no code. */
const LIBRARY_NAME = /\.so(\.[\d.]+)?( \(deleted\))?$/;

/** The mappings of each load of a file. A loader maps the file's start first, and privately. */
function loadsIn(mappings: readonly Mapping[]): Mapping[][] {
  const loads: Mapping[][] = [];
  const latest = new Map<bigint, Mapping[]>();
  for (const mapping of mappings) {
    if (!mapping.file || mapping.perms.endsWith("s")) continue;
    const load = latest.get(mapping.file.address);
    // Some linkers start several segments within the file's first page.
    if (
      load &&
      (mapping.offset > 0n || load.at(-1)?.end === mapping.start || load.every(({ offset }) => offset === 0n))
    )
      load.push(mapping);
    else latest.set(mapping.file.address, loads[loads.push([mapping]) - 1] ?? []);
  }
  return loads;
}

export function librariesAmong(mappings: readonly Mapping[], task: TypedObject, onGap: OnGap): Library[] {
  // Under overlayfs the program's file is not the one that is mapped, so it is known by its code.
  const code = memoryOf(task, onGap)?.integer("start_code") ?? 0n;
  return loadsIn(mappings).flatMap((load) => {
    const [first, last] = [load[0], load.at(-1)];
    if (!first || !last || (first.start <= code && code < last.end)) return [];
    const hasCode = load.some(({ perms }) => perms.includes("x"));
    return hasCode || LIBRARY_NAME.test(first.path) ? { ...first, end: last.end, mappings: load.length, hasCode } : [];
  });
}
