// The small generated modules: the tool registry, toolsets, limits and error codes.
import { type Model, mapValues } from "../../runtime/specs/model";
import { addConstant, literal, objectLiteral, pascalCase, sourceFile } from "./source-file";

export const registryModule = ({ tools }: Model): string =>
  sourceFile("specs/", (file) => {
    const alias = (name: string): string => `tool${pascalCase(name)}`;
    file.addImportDeclarations([
      { moduleSpecifier: "../runtime/contract", isTypeOnly: true, namedImports: ["Tool"] },
      ...tools.map(({ name }) => ({
        moduleSpecifier: `./tools/${name}`,
        namedImports: [{ name: "tool", alias: alias(name) }],
      })),
    ]);
    const entries = tools.map(({ name }) => `  ${alias(name)},\n`).join("");
    addConstant(file, { name: "tools", type: "readonly Tool[]", initializer: `[\n${entries}]` });
  });

export const toolsetsModule = ({ toolsets }: Model): string =>
  sourceFile("specs/toolsets.yaml", (file) => {
    const members = mapValues(toolsets, (toolset) => ({ value: literal(toolset) }));
    addConstant(file, { name: "toolsets", initializer: objectLiteral(members, "", " as const") });
  });

export const limitsModule = ({ limits }: Model): string =>
  sourceFile("specs/limits/", (file) => {
    const members = mapValues(limits, ({ value, text, doc }) => ({ doc: `${text}. ${doc}`, value: literal(value) }));
    addConstant(file, { name: "limits", initializer: objectLiteral(members) });
  });

export const errorsModule = ({ errors }: Model): string =>
  sourceFile("specs/errors.yaml", (file) => {
    const members = mapValues(errors, (doc) => ({ value: literal(doc) }));
    addConstant(file, { name: "errorCodes", initializer: objectLiteral(members) });
    file.addTypeAlias({ isExported: true, name: "ErrorCode", type: "keyof typeof errorCodes" });
  });

export const luaModule = ({ lua }: Model): string =>
  sourceFile("specs/lua.yaml", (file) => {
    const initializer = literal(lua.flatMap(({ names }) => names));
    addConstant(file, { name: "luaGlobals", type: "readonly string[]", initializer });
  });

export const promptsModule = ({ prompts }: Model): string =>
  sourceFile("specs/prompts/", (file) => {
    file.addImportDeclaration({ moduleSpecifier: "../runtime/contract", isTypeOnly: true, namedImports: ["Workflow"] });
    addConstant(file, { name: "prompts", type: "readonly Workflow[]", initializer: JSON.stringify(prompts, null, 2) });
  });
