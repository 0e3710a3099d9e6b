// What generated/ should hold, and how it differs from what it does.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Model } from "../runtime/specs/model";
import * as docs from "../runtime/specs/reference";
import { clientsPage } from "./emit/clients";
import * as json from "./emit/json";
import { pluginRowsModule } from "./emit/plugin-rows";
import { pluginsModule } from "./emit/plugins";
import * as tables from "./emit/tables";
import { toolModule, typesModule } from "./emit/tool-module";

/** Text by path under generated/. */
export type Output = ReadonlyMap<string, string>;

interface Difference {
  readonly file: string;
  readonly state: "missing" | "stale" | "orphaned";
}

export function emit(model: Model): Output {
  const output = new Map([
    ["registry.ts", tables.registryModule(model)],
    ["types.ts", typesModule(model)],
    ["toolsets.ts", tables.toolsetsModule(model)],
    ["plugins.ts", pluginsModule(model)],
    ["plugin-rows.ts", pluginRowsModule(model)],
    ["limits.ts", tables.limitsModule(model)],
    ["lua.ts", tables.luaModule(model)],
    ["prompts.ts", tables.promptsModule(model)],
    ["errors.ts", tables.errorsModule(model)],
    ["manifest.json", json.manifest(model)],
    ["commands.json", json.commands(model)],
    ["examples.json", json.examples(model)],
    ["surroundings.json", json.surroundings(model)],
    ["spec.schema.json", json.specSchema()],
    ["docs/README.md", docs.indexPage(model)],
    ["docs/clients.md", clientsPage()],
    ["docs/plugins.md", docs.pluginsPage(model)],
    ["docs/lua.md", docs.luaPage(model)],
    ["docs/prompts.md", docs.promptsPage(model)],
    ["docs/limits.md", docs.limitsPage(model)],
    ["docs/errors.md", docs.errorsPage(model)],
  ]);
  for (const tool of model.tools) {
    output.set(`tools/${tool.name}.ts`, toolModule(tool));
    output.set(`docs/tools/${tool.name}.md`, docs.toolPage(tool));
  }
  return output;
}

export function compare(folder: string, output: Output): Difference[] {
  const present = existsSync(folder) ? [...new Bun.Glob("**").scanSync({ cwd: folder, dot: true })] : [];
  const differences: Difference[] = present
    .filter((file) => !output.has(file))
    .map((file) => ({ file, state: "orphaned" }));
  for (const [file, text] of output) {
    if (!present.includes(file)) differences.push({ file, state: "missing" });
    else if (readFileSync(join(folder, file), "utf8") !== text) differences.push({ file, state: "stale" });
  }
  return differences;
}

export function write(folder: string, output: Output, differences: readonly Difference[]): void {
  for (const { file } of differences) {
    const path = join(folder, file);
    const text = output.get(file);
    mkdirSync(dirname(path), { recursive: true });
    if (text === undefined) rmSync(path);
    else writeFileSync(path, text);
  }
}
