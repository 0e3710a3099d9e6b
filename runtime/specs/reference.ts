// The Markdown reference: generated/docs/, and the page of each tool of the user's.
import { type PluginBackend, TARGET_KINDS } from "../contract";
import { describeChoice } from "../support/errors";
import { commandOf } from "./entries";
import { exampleCommand } from "./example-command";
import { type Field, type Fields, isRequired, type Model, type ToolModel, walkFields } from "./model";
import { operandUsage } from "./operand-plan";
import { typeLabel } from "./type-label";

export const generatedFrom = (source: string): string =>
  `Generated from ${source} by \`bun run generate\`. Do not edit.`;

const code = (text: string): string => `\`${text}\``;
const fenced = (value: unknown): string => `\`\`\`json\n${JSON.stringify(value)}\n\`\`\``;
const escapeHtml = (text: string): string => text.replace(/(`[^`]*`)|</g, (_, span) => span ?? "&lt;");
const cell = (text: string): string => escapeHtml(text).replaceAll("|", "\\|").replace(/\s+/g, " ").trim();
const fieldName = (path: readonly string[]): string => code(path.join(".").replaceAll(".*", "[]"));

function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return "None.";
  const line = (cells: readonly string[]): string => `| ${cells.map(cell).join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

const page = (source: string, blocks: readonly (string | undefined)[]): string =>
  `<!-- ${generatedFrom(source)} -->\n\n${blocks.filter(Boolean).join("\n\n")}\n`;

const UNITS: Partial<Record<Field["type"], string>> = {
  text: " characters",
  bytes: " bytes",
  list: " items",
  map: " entries",
};

const upperBound = ({ max, type }: Field): string => `${max?.toLocaleString("en-US")}${UNITS[type] ?? ""}`;

function argumentNotes(field: Field): string {
  const presence = isRequired(field) ? "required" : "";
  const fallback = field.default === undefined ? "" : `default ${code(JSON.stringify(field.default))}`;
  const bounds = [
    field.min ? `at least ${field.min}` : "",
    field.max === undefined ? "" : `at most ${upperBound(field)}`,
  ];
  const root = field.outsideRoot && `may lie outside ${code("--root")} (${field.outsideRoot})`;
  return [presence, fallback, ...bounds, root].filter(Boolean).join(", ");
}

const resultNotes = (field: Field): string =>
  [field.optional && "optional", (field.redact ?? field.redactBy) && "secrets redacted"].filter(Boolean).join(", ");

const fieldTable = (fields: Fields, notes: (field: Field) => string): string =>
  table(
    ["Name", "Type", "Notes", "Meaning"],
    [...walkFields(fields)]
      .filter(({ field }) => field.doc)
      .map(({ path, field }) => [fieldName(path), typeLabel(field), notes(field), field.doc ?? ""]),
  );

function backendLabel({ backend }: ToolModel): string {
  if (backend.kind !== "command") return backend.kind;
  const words = backend.argv.map(({ text, input, after = "" }) => (input ? `${text}$${input}${after}` : text));
  return `command: ${code(words.join(" "))}`;
}

const routeTable = ({ systems }: PluginBackend): string =>
  table(
    ["System", "Engine", "Plugin", "Columns"],
    Object.entries(systems).flatMap(([os, { routes, unsupported }]) =>
      unsupported
        ? [[os, "none", unsupported, ""]]
        : routes.map((route) => [os, route.engine, code(route.plugin), Object.keys(route.columns).join(", ")]),
    ),
  );

export function pluginsPage({ shortPlugins }: Model): string {
  const sections = shortPlugins.flatMap(({ name, summary, input, row, backend }) => [
    `## ${name}`,
    `${escapeHtml(summary)} Parameters: ${Object.keys(input).map(code).join(", ") || "none"}.`,
    fieldTable(row, () => ""),
    routeTable(backend),
  ]);
  const intro = "`memory_run_plugin` takes these names. A cell that the engine or the image lacks is left out.";
  return page("specs/plugins/", ["# Short plugins", intro, ...sections]);
}

/** With the arguments that a script must give; its target supplies the rest. */
function luaForm({ name, input }: ToolModel): string {
  const fromTarget = Object.values(TARGET_KINDS).map(({ key }) => key);
  const needed = Object.entries(input).filter(([key, field]) => isRequired(field) && !fromTarget.includes(key));
  return code(`tools.${name}{${needed.map(([key]) => `${key} = …`).join(", ")}}`);
}

export function luaPage({ lua, tools }: Model): string {
  const globals = lua.map(({ names: [first, ...others], takes, doc }) => [
    [takes === undefined ? `${first}` : `${first}(${takes})`, ...others].map(code).join(", "),
    doc,
  ]);
  return page("specs/lua.yaml", [
    "# Lua reference",
    "[Lua scripts](../../docs/lua.md) explains targets, values, errors and limits. An `address` is an integer or a symbol.",
    "## Functions and tables",
    table(["Name", "Meaning"], globals),
    "## Tools",
    table(
      ["Tool", "Toolset", "Call"],
      tools.map((tool) => [`[${tool.name}](tools/${tool.name}.md)`, tool.toolset, luaForm(tool)]),
    ),
  ]);
}

export function toolPage(tool: ToolModel): string {
  const gates = Object.keys(tool.input).filter((name) => name.startsWith("allow_"));
  const usage = `${tool.name} ${operandUsage(commandOf(tool), tool)}`.trim();
  const facts = [
    tool.toolset,
    tool.baseEffect === tool.effect ? tool.effect : `${tool.baseEffect} to ${tool.effect}`,
    gates.map(code).join(", ") || "none",
    tool.timeout,
    tool.platforms.join(", "),
    backendLabel(tool),
    tool.needsSession ? `${code(usage)} in ${code("pagewalk shell")}` : code(`pagewalk ${usage}`),
    luaForm(tool),
  ];
  const examples = tool.examples.flatMap(({ doc, call, expect, fails }) => [
    doc && escapeHtml(doc),
    `\`\`\`console\n${exampleCommand(tool, call)}\n\`\`\``,
    fenced(call),
    fails && `The call fails with ${code(fails)}.`,
    expect && `The result includes ${code(JSON.stringify(expect).replace(/"(-?\d{1,15}|true|false)"/g, "$1"))}.`,
  ]);
  return page(tool.file, [
    `# ${tool.name}`,
    escapeHtml(tool.summary),
    tool.description && escapeHtml(tool.description),
    table(["Toolset", "Effect", "Gates", "Timeout", "Platforms", "Backend", "CLI", "Lua"], [facts]),
    "## Arguments",
    fieldTable(tool.input, argumentNotes),
    tool.choices.map((choice) => `Give ${describeChoice(choice, code)}.`).join(" "),
    "## Result",
    fieldTable(tool.reply, resultNotes),
    ...(tool.backend.kind === "plugin" ? ["## Plugins", routeTable(tool.backend)] : []),
    ...(examples.length > 0 ? ["## Examples", ...examples] : []),
  ]);
}

const supportCells = ({ platforms }: ToolModel): string[] =>
  (["linux", "windows"] as const).map((platform) => (platforms.includes(platform) ? "yes" : "no"));

export function indexPage({ tools, toolsets }: Model): string {
  const sections = Object.entries(toolsets).flatMap(([name, { enabled, summary }]) => {
    const members = tools.filter((tool) => tool.toolset === name);
    if (members.length === 0) return [];
    const state = { always: "Always on.", default: "On by default.", optional: "Off unless `--toolsets` names it." };
    const rows = members.map((tool) => [
      `[${tool.name}](tools/${tool.name}.md)`,
      tool.effect,
      ...supportCells(tool),
      tool.summary,
    ]);
    return [
      `## ${name}`,
      `${summary} ${state[enabled]}`,
      table(["Tool", "Effect", "Linux", "Windows", "Summary"], rows),
    ];
  });
  return page("specs/", [
    "# Tools",
    "See also the [short plugins](plugins.md), the [Lua reference](lua.md), the [prompts](prompts.md), the [limits](limits.md) and the [error codes](errors.md).",
    "A tool marked for Windows may still do less there: see [Windows](../../docs/windows.md).",
    ...sections,
  ]);
}

export function limitsPage({ limits, tools }: Model): string {
  const serverRows = Object.entries(limits).map(([name, { text, doc }]) => [code(name), text, doc]);
  const argumentRows = tools.flatMap((tool) =>
    [...walkFields(tool.input)]
      .filter(({ path, field }) => field.max !== undefined && path[0] !== "filter")
      .map(({ path, field }) => [`[${tool.name}](tools/${tool.name}.md)`, fieldName(path), upperBound(field)]),
  );
  return page("specs/", [
    "# Limits",
    "Input past a limit is refused with a message that names it.",
    "## Server",
    table(["Limit", "Value", "Meaning"], serverRows),
    "## Arguments",
    "A `filter` holds at most 1,024 characters, and a path or an address expression 4,096.",
    table(["Tool", "Argument", "At most"], argumentRows),
  ]);
}

export function promptsPage({ prompts }: Model): string {
  const sections = prompts.flatMap(({ name, summary, oneOf, arguments: declared, steps }) => [
    `## ${name}`,
    escapeHtml(summary),
    table(
      ["Argument", "Notes", "Meaning"],
      declared.map((argument) => {
        const choice = oneOf.includes(argument.name) && `one of ${oneOf.map(code).join(", ")}`;
        const notes = [argument.required && "required", argument.with && `with ${code(argument.with)}`, choice];
        return [code(argument.name), notes.filter(Boolean).join(", "), argument.doc];
      }),
    ),
    steps.map(({ when, text }) => `1. ${when ? `With ${code(when)}: ` : ""}${escapeHtml(text)}`).join("\n"),
  ]);
  const intro = "An MCP client offers these workflows. A prompt or an argument is left out where its tools are.";
  return page("specs/prompts/", ["# Prompts", intro, ...sections]);
}

export function errorsPage({ errors }: Model): string {
  const rows = Object.entries(errors).map(([name, doc]) => [code(name), doc]);
  const intro = "A failure reads `code: what happened. What to do next.`";
  return page("specs/errors.yaml", ["# Error codes", intro, table(["Code", "Meaning"], rows)]);
}
