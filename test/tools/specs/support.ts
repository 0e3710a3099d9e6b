import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../support/folders";

export const field = (type, more = {}) => ({ type, doc: "A field.", ...more });
export const fields = (types) => Object.fromEntries(Object.entries(types).map(([name, type]) => [name, field(type)]));

/** A spec may be given as its text, or as the keys that differ from the usual. */
export function writeSpecs(specs, folder = scratchFolder("specs")) {
  mkdirSync(folder, { recursive: true });
  for (const [name, keys] of Object.entries(specs)) {
    const effect = keys.backend?.kind === "command" ? "exec" : "read";
    const usual = { name, summary: `The tool ${name}.`, effect, timeout: "40s" };
    writeFileSync(
      join(folder, `${name}.yaml`),
      typeof keys === "string" ? keys : JSON.stringify({ ...usual, ...keys }, null, 2),
    );
  }
  return folder;
}

export const command = (argv, keys = {}, backend = {}) => ({ ...keys, backend: { kind: "command", argv, ...backend } });
export const lua = (script, keys = {}) => ({ ...keys, backend: { kind: "lua", script } });
export const sql = (query, keys = {}, backend = {}) => ({ ...keys, backend: { kind: "sql", query, ...backend } });
