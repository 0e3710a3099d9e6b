// Whether a file was written lately, and by what.
import type { BuiltinRows } from "../../../../generated/plugin-rows";

export type HostTimes = Pick<
  BuiltinRows["host"],
  "boot_time" | "capture_time" | "uptime_seconds" | "packages_changed" | "provisioned" | "unpacked"
>;

export interface DatedFile {
  readonly change_time?: string;
  readonly from_package?: boolean;
}

/** On a machine that has been up for months, most settings were edited since it started. */
const RECENT_MS = 7 * 24 * 3600 * 1000;

/** NaN if unknown, so that every comparison with it is false. */
export const timeOf = (time: string | undefined): number => Date.parse(time ?? "");

/** `old` is from before the machine was up, or undated. `earlier` and `new` came since, the latter in the last days. */
export function ageOf(
  { change_time, from_package }: DatedFile,
  host: HostTimes = {},
): "old" | "installed" | "earlier" | "new" {
  const changed = timeOf(change_time);
  if (!(changed > timeOf(host.boot_time)) || changed <= timeOf(host.provisioned)) return "old";
  if (from_package && changed <= timeOf(host.unpacked)) return "old";
  // touch can date a file as a package would, but an installation ends by writing the package database.
  if (from_package && changed <= timeOf(host.packages_changed)) return "installed";
  return timeOf(host.capture_time) - changed < RECENT_MS ? "new" : "earlier";
}
