import { IndentationText, Project, type SourceFile, VariableDeclarationKind, type WriterFunction } from "ts-morph";
import { generatedFrom } from "../../runtime/specs/reference";

const project = new Project({
  useInMemoryFileSystem: true,
  skipLoadingLibFiles: true,
  manipulationSettings: { indentationText: IndentationText.TwoSpaces },
});

/** The text of a TypeScript file that `fill` writes. */
export function sourceFile(source: string, fill: (file: SourceFile) => void): string {
  const file = project.createSourceFile("generated.ts", "", { overwrite: true });
  fill(file);
  file.formatText({ indentSize: 2 });
  return `// ${generatedFrom(source)}\n${file.getFullText()}`;
}

interface Constant {
  readonly name: string;
  readonly type?: string;
  readonly initializer: string | WriterFunction;
  readonly isExported?: boolean;
}

export function addConstant(file: SourceFile, { isExported = true, ...declaration }: Constant): void {
  file.addVariableStatement({
    isExported,
    declarationKind: VariableDeclarationKind.Const,
    declarations: [declaration],
  });
}

export interface Member {
  readonly doc?: string;
  readonly value: string | WriterFunction;
  readonly isGetter?: boolean;
}

/** An object literal with one commented member a line, between `before` and `after`. */
export function objectLiteral(members: Readonly<Record<string, Member>>, before = "", after = ""): WriterFunction {
  return (writer) => {
    if (Object.keys(members).length === 0) return void writer.write(`${before}{}${after}`);
    writer.write(`${before}{`).newLine();
    writer.setIndentationLevel(writer.getIndentationLevel() + 1);
    for (const [name, { doc, value, isGetter }] of Object.entries(members)) {
      if (doc) writer.writeLine(`/** ${doc.replaceAll("*/", "* /").replace(/\s+/g, " ")} */`);
      writer.write(isGetter ? `get ${name}() { return ` : `${name}: `);
      if (typeof value === "string") writer.write(value);
      else value(writer);
      writer.write(isGetter ? "; }," : ",").newLine();
    }
    writer.setIndentationLevel(writer.getIndentationLevel() - 1);
    writer.write(`}${after}`);
  };
}

/** A one-line literal of plain data. */
export function literal(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  const key = (name: string): string => (/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name));
  return `{ ${members.map(([name, member]) => `${key(name)}: ${literal(member)}`).join(", ")} }`;
}

export const pascalCase = (name: string): string => name.replace(/(?:^|_)+(.)/g, (_, first) => first.toUpperCase());
