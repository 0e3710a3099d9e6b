// The plugins, options and columns that a route may name.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { PluginSpec } from "../../runtime/specs/format";
import type { Catalogue, CatalogueEntry } from "../../runtime/specs/model";
import { messageOf } from "../../runtime/support/errors";

/** catalogue.py extracts it from the pinned Volatility, so that generating needs no Python. */
const FILE = "specs/volatility.jsonl";

const names = z.array(z.string());
const entryFormat = z.object({ plugin: z.string(), options: names, columns: names });

function readVolatility(root: string, problems: string[]): Catalogue["vol3"] {
  try {
    const lines = readFileSync(join(root, FILE), "utf8").trim().split("\n");
    return new Map(lines.map((line) => entryFormat.parse(JSON.parse(line))).map((entry) => [entry.plugin, entry]));
  } catch (error) {
    problems.push(`${FILE}:1: cannot be read: ${messageOf(error)}; docs/specs.md says how to make it`);
    return new Map();
  }
}

/** A spec whose builtin route has the spec's own name declares that builtin plugin. */
function declaredBuiltin({ name, linux, rows }: PluginSpec): CatalogueEntry[] {
  const route = [linux?.builtin ?? []].flat().find(({ plugin }) => plugin === name);
  return route ? [{ plugin: name, options: Object.keys(route.options ?? {}), columns: Object.keys(rows) }] : [];
}

export const readCatalogue = (root: string, specs: readonly PluginSpec[], problems: string[]): Catalogue => ({
  builtin: new Map(specs.flatMap(declaredBuiltin).map((entry) => [entry.plugin, entry])),
  vol3: readVolatility(root, problems),
});
