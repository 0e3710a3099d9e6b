// Loadable modules, by each structure that the kernel keeps them in.

import type { TypedObject } from "../memory/object";
import type { Pause } from "../support/pacing";
import { listEntries, rbtreeEntries } from "./containers";
import {
  type Change,
  CrossView,
  capturingProcess,
  changeByOrder,
  neighbours,
  type Sighting,
  unlessStale,
  wasTakenOff,
} from "./cross-view";
import type { LinuxKernel, OnGap } from "./kernel";
import { orGap } from "./kernel";
import { listedModules } from "./modules";

const MODULE_LIST = "module list";
const SYSFS = "module_kset";

/** Built-in code with parameters is in /sys/module too, with no `mod`. */
function* sysfsModules(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject | undefined> {
  const kset = kernel.global("module_kset", "kset*").follow();
  if (!kset) return onGap("module_kset is null.");
  for (const kobject of listEntries(kset.member("list"), "kobject", "entry", onGap)) {
    yield kobject.containerOf("module_kobject", "kobj").follow("mod");
  }
}

/** A latch tree is two copies of one tree. The low bit of its count names the one that is not being changed. */
function* treeModules(kernel: LinuxKernel, onGap: OnGap): Generator<TypedObject | undefined> {
  const latch = kernel.global("mod_tree", "mod_tree_root").member("root");
  const copy = (latch.bytes("seq")[0] ?? 0) & 1;
  const skew = BigInt(copy * kernel.object("rb_node", 0n).size);
  for (const node of rbtreeEntries(latch.member("tree").item(copy), "mod_tree_node", "node.node", onGap)) {
    yield kernel.object("mod_tree_node", node.address - skew).follow("mod");
  }
}

/** In a capture of a running machine, whether loading or unloading explains what lacks a module. */
function changeOf(kernel: LinuxKernel, { object: module, missingFrom }: Sighting): Change | undefined {
  const isIntact = unlessStale(() => module.integer("mkobj.mod") === module.address);
  if (!isIntact || module.integer("state") === kernel.constant("MODULE_STATE_GOING")) return "went";
  const links = [
    [MODULE_LIST, module.member("list")],
    [SYSFS, module.member("mkobj.kobj.entry")],
  ] as const;
  if (links.some(([, link]) => wasTakenOff(link))) return undefined;
  const [having, lacking] = [[module.address], [] as bigint[]];
  for (const [view, link] of links) {
    const sides = neighbours(link);
    if (missingFrom.includes(view)) lacking.push(...sides.lacking);
    else having.push(...sides.having);
  }
  return changeByOrder(kernel, having, lacking);
}

export async function moduleSightings(kernel: LinuxKernel, onGap: OnGap, pause: Pause): Promise<Sighting[]> {
  const views = new CrossView(pause);
  await views.walk(MODULE_LIST, (onGap) => listedModules(kernel, onGap));
  if (kernel.hasType("module_kobject")) await views.walk(SYSFS, (onGap) => sysfsModules(kernel, onGap));
  if (kernel.hasType("mod_tree_root")) await views.walk("mod_tree", (onGap) => treeModules(kernel, onGap));
  for (const gap of views.gapsOutside([])) onGap(gap);
  const isLive = (module: TypedObject): boolean => module.integer("state") === kernel.constant("MODULE_STATE_LIVE");
  // A module joins the list first and leaves sysfs first, so no state excuses one that is off the list.
  const isInPassage = ({ object, foundIn }: Sighting): boolean =>
    foundIn.includes(MODULE_LIST) && orGap("A module's state", onGap, () => isLive(object)) === false;
  const judged = (sighting: Sighting): Sighting => {
    if (sighting.missingFrom.length === 0) return sighting;
    if (isInPassage(sighting)) return { ...sighting, missingFrom: [] };
    const change = capturingProcess(kernel) && changeOf(kernel, sighting);
    return change ? { ...sighting, missingFrom: [], change } : sighting;
  };
  return Array.from(views.sightings(), judged);
}
