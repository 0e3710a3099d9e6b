// A tool as tools/list and the CLI describe it.
import { inputSchema, type JsonSchema, outputSchema } from "./json-schema";
import { isRequired, type ToolModel } from "./model";
import { typeLabel } from "./type-label";

export interface Listing {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JsonSchema;
  readonly outputSchema: JsonSchema;
  readonly annotations: Readonly<Record<string, boolean>>;
}

export interface ToolFlag {
  readonly flag: string;
  readonly argument: string;
  readonly type: string;
  readonly label: string;
  readonly required: boolean;
  readonly doc: string;
}

export interface ToolCommand {
  readonly name: string;
  readonly summary: string;
  readonly description: string;
  readonly flags: readonly ToolFlag[];
}

const descriptionOf = ({ summary, description }: ToolModel): string =>
  description ? `${summary} ${description}` : summary;

export const listingOf = (tool: ToolModel): Listing => ({
  name: tool.name,
  description: descriptionOf(tool),
  inputSchema: inputSchema(tool),
  outputSchema: outputSchema(tool),
  annotations: {
    readOnlyHint: tool.effect === "read",
    destructiveHint: tool.effect === "write" || tool.effect === "exec",
    openWorldHint: tool.effect === "exec" || "allow_network" in tool.input,
  },
});

export const commandOf = (tool: ToolModel): ToolCommand => ({
  name: tool.name,
  summary: tool.summary,
  description: descriptionOf(tool),
  flags: Object.entries(tool.input)
    // The CLI runs every call to its end.
    .filter(([name]) => name !== "background")
    .map(([name, { doc = "", ...field }]) => ({
      flag: `--${name.replaceAll("_", "-")}`,
      argument: name,
      type: field.type,
      label: typeLabel(field),
      required: isRequired(field),
      doc: field.default === undefined ? doc : `${doc} Default: ${JSON.stringify(field.default)}.`,
    })),
});
