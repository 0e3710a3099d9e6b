// generated/tools/<name>.ts: a tool's zod schemas, handler type and definition. generated/types.ts: what they share.
import type { SourceFile, WriterFunction } from "ts-morph";
import { factsOf } from "../../runtime/specs/definition";
import { type Field, type Fields, type Model, mapValues, membersOf, type ToolModel } from "../../runtime/specs/model";
import { pluginBackend } from "./plugins";
import { addConstant, literal, objectLiteral, pascalCase, sourceFile } from "./source-file";

type Side = "argument" | "result";

/** A shared type has a codec for each side that uses it. */
const sharedName = (name: string, side: Side): string => `${side}${pascalCase(name)}`;

function codec(field: Field, side: Side): WriterFunction {
  const { min, max } = field;
  const bounds = side === "argument" && (min ?? max) !== undefined ? literal({ min, max }) : "";
  return (writer) => {
    if (field.shared) writer.write(`${sharedName(field.shared, side)}()`);
    else {
      writer.write(`${side}.${field.type}(`);
      if (field.values) writer.write(literal(field.values));
      if (field.fields) shape(field.fields, side)(writer);
      if (field.of) codec(field.of, side)(writer);
      writer.write(`${field.of && bounds ? ", " : ""}${bounds})`);
    }
    if (field.default !== undefined) writer.write(`.prefault(${literal(field.default)})`);
    else if (field.optional) writer.write(".optional()");
  };
}

export const shape = (fields: Fields, side: Side, before = "", after = ""): WriterFunction =>
  objectLiteral(
    mapValues(fields, (field) => ({ doc: field.doc, value: codec(field, side) })),
    before,
    after,
  );

const deferred =
  (value: WriterFunction): WriterFunction =>
  (writer) => {
    writer.write("once(() => ");
    value(writer);
    writer.write(")");
  };

const isEmpty = (fields: Fields): boolean => Object.keys(fields).length === 0;

const hasOwnCodec = (fields: Fields): boolean => Object.values(fields).some(({ shared }) => !shared);

const sidesOf = ({ input, output, row = {} }: ToolModel): [Fields, Side][] => [
  [input, "argument"],
  [output, "result"],
  [row, "result"],
];

const sharedIn = (fields: Fields, side: Side): string[] =>
  Object.values(fields).flatMap((field) =>
    field.shared ? sharedName(field.shared, side) : sharedIn(membersOf(field), side),
  );

function definition(tool: ToolModel): WriterFunction {
  const { backend } = tool;
  return objectLiteral({
    ...mapValues(factsOf(tool), (fact) => ({ value: literal(fact) })),
    ...(backend.kind === "plugin" && { backend: { value: pluginBackend(backend, true) } }),
    input: { value: "input()", isGetter: true },
    output: { value: "output()", isGetter: true },
    ...(tool.row && { row: { value: "row()", isGetter: true } }),
  });
}

function addHandlerTypes(file: SourceFile, tool: ToolModel): void {
  const name = pascalCase(tool.name);
  const fields = isEmpty(tool.output) && tool.row ? [] : ["z.input<ReturnType<typeof output>>"];
  const rows = tool.row ? [`{ rows: Rows<${name}Row> }`] : [];
  const context = `Context<Host, ${tool.targets.map(literal).join(" | ")}>`;
  file.addTypeAliases([
    { isExported: true, name: `${name}Input`, type: "z.output<ReturnType<typeof input>>" },
    ...(tool.row ? [{ isExported: true, name: `${name}Row`, type: "z.input<ReturnType<typeof row>>" }] : []),
    { isExported: true, name: `${name}Output`, type: [...fields, ...rows].join(" & ") },
    {
      isExported: true,
      name: `${name}Handler`,
      typeParameters: ["Host extends AnyHost"],
      type: `Handler<${name}Input, ${name}Output, ${context}>`,
    },
  ]);
}

export function toolModule(tool: ToolModel): string {
  const hasHandler = tool.backend.kind === "handler";
  return sourceFile(tool.file, (file) => {
    const types = hasHandler ? ["AnyHost", "Context", "Handler", ...(tool.row ? ["Rows"] : []), "Tool"] : ["Tool"];
    const namedImports = ["once", ...types.map((type) => `type ${type}`)];
    file.addImportDeclaration({ moduleSpecifier: "zod", namedImports: ["z"] });
    const codecs = [
      hasOwnCodec(tool.input) && "argument",
      [tool.output, tool.row ?? {}].some(hasOwnCodec) && "result",
    ].filter((used) => typeof used === "string");
    if (codecs.length > 0) file.addImportDeclaration({ moduleSpecifier: "../../runtime/codecs", namedImports: codecs });
    file.addImportDeclaration({ moduleSpecifier: "../../runtime/contract", namedImports });
    const shared = new Set(sidesOf(tool).flatMap(([fields, side]) => sharedIn(fields, side)));
    if (shared.size > 0) file.addImportDeclaration({ moduleSpecifier: "../types", namedImports: [...shared] });

    const addSchema = (name: string, fields: Fields, side: Side): void => {
      const isFreeForm = name === "row" && isEmpty(fields);
      const maker = side === "argument" ? "z.strictObject(" : isFreeForm ? "z.looseObject(" : "z.object(";
      addConstant(file, { name, isExported: false, initializer: deferred(shape(fields, side, maker, ")")) });
    };
    addSchema("input", tool.input, "argument");
    addSchema("output", tool.output, "result");
    if (tool.row) addSchema("row", tool.row, "result");
    if (hasHandler) addHandlerTypes(file, tool);
    addConstant(file, { name: "tool", type: "Tool", initializer: definition(tool) });
  });
}

export function typesModule({ tools }: Model): string {
  const types = new Map<string, { field: Field; side: Side }>();
  const collect = (fields: Fields, side: Side): void => {
    for (const field of Object.values(fields)) {
      collect(membersOf(field), side);
      if (field.shared) types.set(sharedName(field.shared, side), { field, side });
    }
  };
  for (const [fields, side] of tools.flatMap(sidesOf)) collect(fields, side);
  return sourceFile("specs/types/", (file) => {
    const sides = new Set(types.values().map(({ side }) => side));
    file.addImportDeclaration({ moduleSpecifier: "zod", isTypeOnly: true, namedImports: ["z"] });
    file.addImportDeclaration({ moduleSpecifier: "../runtime/codecs", namedImports: [...sides].sort() });
    file.addImportDeclaration({ moduleSpecifier: "../runtime/contract", namedImports: ["once"] });
    for (const [name, { field, side }] of types) {
      addConstant(file, {
        name,
        initializer: deferred(codec({ ...field, shared: undefined, optional: false, default: undefined }, side)),
      });
      // The form that a handler gets or returns.
      const type = `z.${side === "argument" ? "output" : "input"}<ReturnType<typeof ${name}>>`;
      file.addTypeAlias({ isExported: true, name: pascalCase(name), type });
    }
  });
}
