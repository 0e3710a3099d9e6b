// Where each table of the analyses comes from.
import { limits } from "../../../generated/limits";
import type { pluginRows } from "../../../generated/plugin-rows";
import type { Os } from "../../targets/image/image";
import type { PluginRow } from "../engine";
import { type Route, routesOfPlugin } from "../plugins/specs";
import { unlistedProcesses } from "./checks/hidden";
import { contentOf, runtimeAmong } from "./checks/region-content";
import type { Source, Tables } from "./checks/rows";

/** What the builtin engine tells of a region by itself, from the bytes and file names that Volatility gives. */
function examination({ Sample, Files }: PluginRow, { start, end }: PluginRow): PluginRow {
  const runtime = runtimeAmong(String(Files ?? "").split("\n"));
  if (runtime || !Sample) return { runtime };
  const base = BigInt(String(start));
  const size = Number(BigInt(String(end)) - base);
  const bytes = Buffer.alloc(Math.min(size, limits.triage_region_bytes));
  bytes.write(String(Sample), "hex");
  return { content: contentOf(bytes, base, size === bytes.length) };
}

function examiningRegions(route: Route): Route {
  const { engine, request, converter } = route;
  if (engine === "rust" || request.plugin.startsWith("mac.")) return route;
  const params = engine === "vol3" ? { "sample-bytes": limits.triage_region_bytes } : {};
  return {
    engine,
    request: { ...request, params: { ...request.params, ...params } },
    converter() {
      const convert = converter?.();
      return (given) => {
        const row = convert?.(given);
        return row && { ...row, examined: true, ...(engine === "vol3" && examination(given, row)) };
      };
    },
  };
}

export function routesOfSource(source: Source, os: Os): Route[] {
  const routesOf = (plugin: keyof typeof pluginRows): Route[] => routesOfPlugin(plugin, os, {});
  switch (source) {
    case "executables":
      return os === "linux" ? [...routesOf(source), ...routesOf("program_files")] : routesOf("pstree");
    case "psscan":
      return [...(os === "linux" ? routesOf("psxview") : []), ...routesOf(source)];
    case "malfind":
      return routesOf(source).map(examiningRegions);
    case "modules":
      return routesOf("modxview");
    case "lsmod":
      // Only this engine tells whether a module is signed.
      return routesOf(source).filter(({ engine }) => engine === "builtin");
    case "history":
      return routesOf("cmdscan");
    default:
      return routesOf(source);
  }
}

/** Every running machine has these, so an engine that gives none could not look. */
export const NEVER_EMPTY: readonly Source[] = ["pslist", "psscan", "cmdline", "executables"];

/** Volatility takes seconds to read bash's history, and there is none without a bash. `sh` may be one. */
export const mayHoldHistory = ({ os, pslist }: Tables): boolean =>
  os !== "linux" || pslist.some(({ name = "" }) => /^(r?bash|sh)$/.test(name));

/** The clock only dates a process that a scan of a Windows image found and the list lacks. */
export const needsClock = (tables: Tables): boolean => tables.os === "windows" && unlistedProcesses(tables).length > 0;
