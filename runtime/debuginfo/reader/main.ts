// The debug reader's role. libdw may crash or spin on a damaged file, so it runs in a process that can be killed.

import { fstatSync } from "node:fs";
import { normalize } from "node:path";
import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import { libdw } from "../../../native/libdw/libdw";
import type { Entry, Range } from "../../../native/libdw/libdw-entry";
import { DwarfFile, type DwarfSources, type UnwindRule } from "../../../native/libdw/libdw-file";
import { confineMemory } from "../../../native/resource-limits";
import { inflateSections } from "../../formats/elf/inflate-sections";
import { fileSource } from "../../memory/stored-files";
import { attempt, messageOf } from "../../support/errors";
import { ServerLink } from "../../support/helper-process";
import type { Instances, LineMatch, LinkedPlace, Question, Questions, Reply, Request, Subject } from "../protocol";
import type { Facts, Query } from "../records";
import { ATTRIBUTE, covers, TAG } from "./entries";
import { InstanceIndex } from "./instances";
import { Unit } from "./unit";
import { VariableReader } from "./variables";

/** A larger file stays mapped, which takes less memory. */
const LARGEST_INFLATED = 64 << 20;

/** A damaged file is left to libdw, which uses what is sound of it. */
function inflate(fd: number): Promise<Uint8Array | undefined> {
  const { size } = fstatSync(fd);
  return inflateSections(fileSource(fd, size), size, LARGEST_INFLATED).catch(() => undefined);
}

/** Answers questions about one module. */
class ModuleInfo implements Questions, Disposable {
  /** The debug file is inflated while the stack is unwound, which seldom needs it. Every other question does. */
  readonly inflated: Promise<void>;
  private readonly file: DwarfFile;
  private readonly units = new Map<number, Unit>();
  private readonly knownPlaces = new LRUCache<number, LinkedPlace>({
    max: 1024,
    memoMethod: (address) => this.unitAt(address)?.place(address) ?? { scopes: [{}] },
  });
  private listed: { entry: Entry; ranges: Range[] }[] | undefined;
  private variables: VariableReader | undefined;
  private index: InstanceIndex | undefined;

  constructor(sources: DwarfSources) {
    this.file = new DwarfFile(sources);
    this.inflated = this.file.inflateWith(inflate);
  }

  rule(address: number): UnwindRule | undefined {
    return this.file.unwindRule(address);
  }

  places(addresses: readonly number[]): LinkedPlace[] {
    return addresses.map((address) => this.knownPlaces.memo(address));
  }

  facts(queries: readonly Query[]): Facts {
    this.variables ??= new VariableReader(this.file, (address) => this.unitAt(address));
    return this.variables.answer(queries);
  }

  search(queries: readonly Query[]): Facts {
    return this.facts(queries);
  }

  line({ file, line }: Question<"line">): LineMatch[] {
    const wanted = normalize(file);
    const isWanted = (path: string): boolean => path === wanted || path.endsWith(`/${wanted}`);
    return this.codeUnits().flatMap(({ entry }) => this.unitOf(entry).findLine(isWanted, line));
  }

  instances(name: string): Instances {
    const units = this.codeUnits().map(({ entry }) => entry);
    this.index ??= new InstanceIndex(this.file, units);
    const isWhole = !units.some((unit) => unit.tag === TAG.skeletonUnit || unit.has(ATTRIBUTE.oldSplitFile));
    return { instances: this.index.find(name), isWhole };
  }

  [Symbol.dispose](): void {
    this.file[Symbol.dispose]();
  }

  private codeUnits(): { entry: Entry; ranges: Range[] }[] {
    this.listed ??= [...this.file.units()]
      .filter(({ tag }) => tag === TAG.compileUnit || tag === TAG.skeletonUnit)
      .map((entry) => ({ entry, ranges: entry.ranges() }))
      .filter(({ ranges }) => ranges.length > 0);
    return this.listed;
  }

  private unitAt(address: number): Unit | undefined {
    const entry =
      this.file.indexedUnitAt(address) ?? this.codeUnits().find(({ ranges }) => covers(ranges, address))?.entry;
    return entry && this.unitOf(entry);
  }

  private unitOf(entry: Entry): Unit {
    const unit = this.units.get(entry.offset) ?? new Unit(entry);
    this.units.set(entry.offset, unit);
    return unit;
  }
}

const modules = new LRUCache<string, ModuleInfo, DwarfSources>({
  max: limits.debug_reader_files,
  memoMethod: (_key, _stale, { context }) => new ModuleInfo(context),
  dispose: (module) => module[Symbol.dispose](),
});

const moduleOf = ({ key, sources }: Subject): ModuleInfo => modules.memo(key, { context: sources });

async function replyTo(request: Request): Promise<Reply> {
  try {
    libdw();
  } catch (error) {
    return { kind: "no_library", why: messageOf(error) };
  }
  try {
    const module = moduleOf(request);
    if (request.topic !== "rule") await module.inflated;
    return { kind: "answer", answer: module[request.topic](request.question as never) };
  } catch (error) {
    return { kind: "failed", why: messageOf(error) };
  }
}

export async function runDebugReader(): Promise<void> {
  confineMemory(limits.debug_reader_bytes);
  const server = new ServerLink<Request, Reply>();
  // It may have been started ahead of its first question.
  attempt(libdw);
  for (;;) server.send(await replyTo(server.receive()));
}
