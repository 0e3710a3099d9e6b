// Pages that an image lacks although no gap foretells it: a dump level left them out, or their packed form is damaged.

import type { AddressSpace, Extent } from "../../memory/address-space";

/** Runs `work`, and tells the cause whenever it reads such a page. */
export type WatchMisses = <Result>(onMiss: (why: string) => void, work: () => Result) => Result;

/** The same memory, and a way to watch it. */
export function watched(space: AddressSpace): { physical: AddressSpace; watchMisses: WatchMisses } {
  const { AsyncLocalStorage } = process.getBuiltinModule("node:async_hooks");
  // Plugins run at the same time, and each must hear only of its own reads.
  const listener = new AsyncLocalStorage<(why: string) => void>();
  const physical: AddressSpace = {
    regions: () => space.regions(),
    read(address, length) {
      const result = space.read(address, length);
      if (result.fault?.detail) listener.getStore()?.(result.fault.detail);
      return result;
    },
    *extents(start, end): Generator<Extent> {
      for (const extent of space.extents(start, end)) {
        // Only a read gives the cause.
        if (extent.kind === "missing" && listener.getStore()) physical.read(extent.address, 1);
        yield extent;
      }
    },
  };
  return { physical, watchMisses: (onMiss, work) => listener.run(onMiss, work) };
}
