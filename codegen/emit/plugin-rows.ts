// generated/plugin-rows.ts: each plugin's row on the wire, and what a builtin plugin takes and yields.
import type { FieldType } from "../../runtime/contract";
import { type Field, type Fields, type Model, mapValues } from "../../runtime/specs/model";
import { addConstant, literal, objectLiteral, sourceFile } from "./source-file";
import { shape } from "./tool-module";

const WIDE: readonly FieldType[] = ["address", "u64", "offset"];
const PLAIN_TYPES: Partial<Record<FieldType, string>> = { text: "string", path: "string", bool: "boolean" };
const NUMBERS: readonly FieldType[] = ["integer", "pid", "number"];

const parameterType = ({ type }: Field): string => PLAIN_TYPES[type] ?? "bigint";

function cellType({ type, values, of }: Field): string {
  if (values) return values.map(literal).join(" | ");
  if (of && type === "list") return `ReadonlyArray<${cellType(of)}>`;
  return PLAIN_TYPES[type] ?? (WIDE.includes(type) ? "bigint" : NUMBERS.includes(type) ? "number" : "unknown");
}

function objectType(fields: Fields, typeOf: (field: Field) => string): string {
  const members = Object.entries(fields).map(
    ([name, field]) => `${name}${field.optional ? "?" : ""}: ${typeOf(field)}`,
  );
  return members.length > 0 ? `{ ${members.join("; ")} }` : "object";
}

/** An engine or an image may lack any cell. */
const allOptional = (row: Fields): Fields => mapValues(row, (field) => ({ ...field, optional: true }));

const onWire = (field: Field): Field => (WIDE.includes(field.type) ? { ...field, type: "text" } : field);

export const pluginRowsModule = ({ plugins }: Model): string =>
  sourceFile("specs/plugins/", (file) => {
    file.addImportDeclaration({ moduleSpecifier: "zod", namedImports: ["z"] });
    file.addImportDeclaration({ moduleSpecifier: "../runtime/codecs", namedImports: ["result"] });
    const rows = plugins.map(({ name, row }) => [
      name,
      { value: shape(mapValues(allOptional(row), onWire), "result", "z.object(", ")") },
    ]);
    addConstant(file, { name: "pluginRows", initializer: objectLiteral(Object.fromEntries(rows)) });
    const builtins = plugins.filter(({ builtinInput }) => builtinInput);
    file.addInterfaces([
      {
        isExported: true,
        name: "BuiltinParams",
        properties: builtins.map(({ name, builtinInput = {} }) => ({
          name,
          type: objectType(builtinInput, parameterType),
        })),
      },
      {
        isExported: true,
        name: "BuiltinRows",
        properties: builtins.map(({ name, row }) => ({ name, type: objectType(allOptional(row), cellType) })),
      },
    ]);
  });
