// Finds Go's tables in a loaded ELF module, through the `moduledata` that the linker writes for the runtime.
import { goNoteOf, type NamedSection, PF_W, type Segment } from "../formats/elf/elf";
import { GoDamage, type GoLayout, GoTables, type Range, unlessDamaged } from "../formats/go/tables";
import { viewOf } from "../memory/values";
import type { ElfLoad } from "./elf-loads";

/** Has either its tables, or the reason for having none. */
export interface GoModule {
  readonly bias: bigint;
  readonly tables?: GoTables;
  readonly problem?: string;
}

const [MAGIC_1_18, MAGIC_1_20] = [0xfffffff0, 0xfffffff1];
/** By the word. From `types` on they are those of Go 1.18; Go 1.20 put two words before them. */
const AT = { names: 1, units: 4, files: 7, values: 10, functions: 13, index: 16, text: 22, data: 26, bss: 28 };
const LATE = { types: 35, functionData: 38, textSections: 39 };
const RECORD_BYTES = 64 * 8;
const CHUNK_BYTES = 1 << 18;
const VERSION_AT = 32;
const SLICES = [AT.names, AT.units, AT.files, AT.values, AT.functions, AT.index];

/** It starts with a pointer and six slices that are full. */
const looksRight = (view: DataView, at: number): boolean =>
  SLICES.every((slice) => {
    const length = view.getUint32(at + 8 * slice + 8, true);
    return length > 0 && length === view.getUint32(at + 8 * slice + 16, true);
  });

const endOf = ({ address, fileSize }: Segment): bigint => address + BigInt(fileSize);

function layoutAt({ image, bias, segments }: ElfLoad, view: DataView, at: number): GoLayout | undefined {
  const word = (index: number): number => Number(view.getBigUint64(at + 8 * index, true));
  const header = viewOf(image(word(0), 16));
  const magic = header.byteLength === 16 ? header.getUint32(0, true) : 0;
  if (magic !== MAGIC_1_18 && magic !== MAGIC_1_20) return undefined;
  // A library that is being loaded has not been relocated yet.
  const shift = word(0) >= bias ? Number(bias) : 0;
  const span = (index: number): Range => ({ start: word(index) - shift, end: word(index + 1) - shift });
  const slice = (index: number, itemBytes = 1): Range => ({
    start: word(index) - shift,
    end: word(index) - shift + word(index + 1) * itemBytes,
  });
  const added = magic === MAGIC_1_20 ? 2 : 0;
  const types = span(LATE.types + added);
  const functionData = span(LATE.functionData + added);
  // Go 1.26 moved the functions' data to the end of the tables, and records that end before the next slice.
  const isSlice = (index: number): boolean => word(index + 1) > 0 && word(index + 1) === word(index + 2);
  const hasEnd = !isSlice(LATE.textSections + added);
  const sections = LATE.textSections + added + Number(hasEnd);
  const home = segments.findLast(({ address }) => address <= functionData.start);
  const functionCount = Number(header.getBigUint64(8, true));
  if (!isSlice(sections) || functionCount + 1 !== word(AT.index + 1)) throw new GoDamage("their layout is not known");
  return {
    hasStartLines: magic === MAGIC_1_20,
    quantum: header.getUint8(6),
    names: slice(AT.names),
    units: slice(AT.units, 4),
    files: slice(AT.files),
    values: slice(AT.values),
    functions: slice(AT.functions),
    functionCount,
    text: span(AT.text),
    data: span(AT.data),
    bss: span(AT.bss),
    types,
    typeLinks: slice(sections + 3, 4),
    functionData: hasEnd ? functionData : { ...functionData, end: Number(home ? endOf(home) : 0) },
  };
}

function findLayout(load: ElfLoad, sections: readonly NamedSection[]): GoLayout | undefined {
  const named = [".go.module", ".noptrdata"].flatMap((name) => sections.filter((section) => section.name === name));
  const writable = load.segments
    .filter(({ flags }) => flags & PF_W)
    .map(({ address, fileSize }) => ({ address: Number(address), size: fileSize }));
  for (const { address, size } of named.length > 0 ? named : writable.reverse()) {
    for (let done = 0; done < Math.min(size, load.size); done += CHUNK_BYTES) {
      const view = viewOf(load.image(address + done, Math.min(CHUNK_BYTES, size - done) + RECORD_BYTES));
      if (view.byteLength === 0) break;
      for (let at = -address & 7; at + RECORD_BYTES <= view.byteLength; at += 8) {
        const layout = looksRight(view, at) && layoutAt(load, view, at);
        if (layout) return layout;
      }
    }
  }
  return undefined;
}

/** Since Go 1.18 the build information holds it as a counted string. */
function versionOf({ image }: ElfLoad, info: NamedSection | undefined): string | undefined {
  const text = info && Buffer.from(image(info.address + VERSION_AT + 1, 16)).toString("latin1");
  return text?.match(/^go1\.\d+(\.\d+)?/)?.[0];
}

/** Undefined for a module without Go. A program may be built with no note; a library's sections are not read for that. */
export function findGo(
  load: ElfLoad,
  isProgram: boolean,
  readSections: () => readonly NamedSection[],
): GoModule | undefined {
  const { elf, image, bias } = load;
  const hasNote = goNoteOf(elf, image, ({ address }) => Number(address)) !== undefined;
  const sections = hasNote || isProgram ? readSections() : [];
  const info = sections.find(({ name }) => name === ".go.buildinfo");
  if (!hasNote && !info) return undefined;
  let why = "none of a known layout were found";
  const tables = unlessDamaged(
    () => {
      const layout = elf.wordSize === 8 ? findLayout(load, sections) : undefined;
      return layout && new GoTables(image, layout);
    },
    (damage) => {
      why = damage;
    },
  );
  if (tables) return { bias, tables };
  const version = versionOf(load, info) ?? "Go";
  return {
    bias,
    problem: `the tables of its ${version} runtime cannot be read: ${why} (64-bit Go 1.18 to 1.26 is known)`,
  };
}
