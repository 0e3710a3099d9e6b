// generated/plugins.ts, and the routes of a plugin tool.
import type { WriterFunction } from "ts-morph";
import type { PluginBackend } from "../../runtime/contract";
import { redactionsOf } from "../../runtime/specs/definition";
import { type Model, mapValues } from "../../runtime/specs/model";
import { addConstant, literal, type Member, objectLiteral, sourceFile } from "./source-file";

const oneALine = (items: readonly unknown[]): string => `[\n${items.map((item) => `${literal(item)},\n`).join("")}]`;

const notes = (texts: Readonly<Record<string, string | undefined>>): Record<string, Member> =>
  Object.fromEntries(Object.entries(texts).flatMap(([name, text]) => (text ? [[name, { value: literal(text) }]] : [])));

export function pluginBackend({ parameters, systems }: PluginBackend, isTool: boolean): WriterFunction {
  const plans = mapValues(systems, ({ routes, ...rest }) => ({
    value: objectLiteral({ routes: { value: routes.length ? oneALine(routes) : "[]" }, ...notes(rest) }),
  }));
  return objectLiteral({
    ...(isTool && { kind: { value: literal("plugin") } }),
    parameters: { value: literal(parameters) },
    systems: { value: objectLiteral(plans) },
  });
}

export const pluginsModule = ({ plugins }: Model): string =>
  sourceFile("specs/plugins/", (file) => {
    file.addImportDeclaration({
      moduleSpecifier: "../runtime/contract",
      isTypeOnly: true,
      namedImports: ["PluginDefinition"],
    });
    for (const { name, isShort, summary, builtinInput, row, backend } of plugins) {
      const columns = Object.entries(row).map(([column, { type, doc }]) => ({ name: column, type, doc }));
      const initializer = objectLiteral({
        name: { value: literal(name) },
        isShort: { value: literal(isShort) },
        ...(builtinInput && { builtinParameters: { value: literal(Object.keys(builtinInput)) } }),
        summary: { value: literal(summary) },
        columns: { value: oneALine(columns) },
        redactions: { value: literal(redactionsOf(row)) },
        backend: { value: pluginBackend(backend, false) },
      });
      addConstant(file, { name, type: "PluginDefinition", isExported: false, initializer });
    }
    const initializer = `[${plugins.map(({ name }) => name).join(", ")}]`;
    addConstant(file, { name: "pluginDefinitions", type: "readonly PluginDefinition[]", initializer });
  });
