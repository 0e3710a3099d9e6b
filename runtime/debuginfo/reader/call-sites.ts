// The calls that a function makes, with their targets and arguments.

import { LRUCache } from "lru-cache";
import { Attribute } from "../../../native/libdw/libdw-attribute";
import type { Entry } from "../../../native/libdw/libdw-entry";
import type { DwarfFile } from "../../../native/libdw/libdw-file";
import { type CallRecord, OP } from "../records";
import { BLOCKS, MOST_NESTING } from "./blocks";
import { ATTRIBUTE, declarationOf, symbolOf, TAG } from "./entries";
import { LocationReader } from "./locations";
import type { Unit } from "./unit";

const CALLS = new Set<number>([...BLOCKS, TAG.callSite, TAG.oldCallSite]);
const CALL_PARAMETERS = new Set<number>([TAG.callParameter, TAG.oldCallParameter]);
const LISTS_TAIL_CALLS = [ATTRIBUTE.allCalls, ATTRIBUTE.allTailCalls, ATTRIBUTE.oldAllCalls, ATTRIBUTE.oldAllTailCalls];

const isTailCall = (site: Entry): boolean => site.has(ATTRIBUTE.tailCall) || site.has(ATTRIBUTE.oldTailCall);

export class CallSites {
  private readonly calls = new LRUCache<number, Entry[]>({ max: 256 });

  constructor(
    private readonly file: DwarfFile,
    private readonly unitAt: (address: number) => Unit | undefined,
  ) {}

  call(returnAddress: number): CallRecord | undefined {
    const code = this.unitAt(returnAddress - 1)?.functionAt(returnAddress - 1);
    const returnsHere = (site: Entry): boolean =>
      (Attribute.of(site, ATTRIBUTE.returnPc) ?? Attribute.of(site, ATTRIBUTE.lowPc))?.address() ===
      BigInt(returnAddress);
    const site = code && this.callsIn(code.entry).find((one) => returnsHere(one) && !isTailCall(one));
    return site && this.describeCall(site, returnAddress - 1);
  }

  tailCalls(entry: number): CallRecord[] | undefined {
    const code = this.unitAt(entry)?.functionAt(entry);
    if (code?.ranges[0]?.[0] !== entry || !LISTS_TAIL_CALLS.some((name) => code.entry.has(name))) return undefined;
    return this.callsIn(code.entry)
      .filter(isTailCall)
      .map((site) => this.describeCall(site, entry));
  }

  private callsIn(code: Entry): Entry[] {
    const within = (parent: Entry, depth: number): Entry[] =>
      parent
        .children(CALLS)
        .flatMap((one) => (!BLOCKS.has(one.tag) ? one : depth < MOST_NESTING ? within(one, depth + 1) : []));
    const calls = this.calls.get(code.key) ?? within(code, 0);
    this.calls.set(code.key, calls);
    return calls;
  }

  private describeCall(site: Entry, address: number): CallRecord {
    const locations = new LocationReader(this.file, address);
    const callee = site.reference(ATTRIBUTE.callOrigin) ?? site.reference(ATTRIBUTE.abstractOrigin);
    const computed = Attribute.of(site, ATTRIBUTE.callTarget) ?? Attribute.of(site, ATTRIBUTE.oldCallTarget);
    return {
      target: callee
        ? (callee.ranges()[0]?.[0] ?? symbolOf(callee) ?? callee.name)
        : computed && locations.expression(computed),
      arguments: site.children(CALL_PARAMETERS).map((one) => {
        const [place, more] = locations.expression(Attribute.of(one, ATTRIBUTE.location));
        const parameter = one.reference(ATTRIBUTE.callParameter) ?? one.reference(ATTRIBUTE.abstractOrigin);
        return {
          register: place?.code === OP.register && !more ? Number(place.first) : undefined,
          parameter: parameter && this.file.idOf(declarationOf(parameter)),
          value: locations.expression(
            Attribute.of(one, ATTRIBUTE.callValue) ?? Attribute.of(one, ATTRIBUTE.oldCallValue),
          ),
        };
      }),
    };
  }
}
