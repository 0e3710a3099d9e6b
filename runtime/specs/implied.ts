// The arguments and result fields that follow from a spec's other keys, and that the pipeline deals with.
import { type Gate, TARGET_KINDS } from "../contract";
import type { GateDocs, ToolSpec } from "./format";
import type { Field, Fields } from "./model";

export function targetArguments({ target = [] }: ToolSpec): Fields {
  const fields: Record<string, Field> = {};
  for (const [kind, { key, arguments: own }] of Object.entries(TARGET_KINDS)) {
    if (!target.some((one) => one === kind)) continue;
    for (const [name, field] of Object.entries(own))
      fields[name] = { ...field, optional: name !== key || target.length > 1 };
  }
  return fields;
}

export function gateArguments(spec: ToolSpec, redacts: boolean, docs: GateDocs): Fields {
  const gates = new Set<Gate | "write">([...(spec.gates ?? []), ...(spec.optional_gates ?? [])]);
  // A tool whose effect ranges up to exec may write on the way.
  const ranges = spec.base_effect !== undefined || spec.backend.kind === "lua";
  if (spec.effect === "write" || (spec.effect === "exec" && ranges)) gates.add("write");
  const fields: Record<string, Field> = {};
  if (redacts) fields.allow_sensitive = { type: "bool", optional: true, doc: "Show secrets unredacted." };
  for (const gate of gates) {
    const needed = spec.gates?.some((required) => required === gate) ? " Must be true." : "";
    fields[`allow_${gate}`] = { type: "bool", optional: true, doc: docs[gate] + needed };
  }
  return fields;
}

export const ROW_ARGUMENTS: Fields = {
  filter: { type: "text", optional: true, max: 1024, doc: "Keep rows holding this text, in any case." },
  limit: { type: "integer", optional: true, min: 1, doc: "Rows on the first page. Default: about 8 KB." },
};

export const JOB_ARGUMENTS: Fields = {
  background: { type: "bool", optional: true, doc: "Return a job_id at once." },
};

export const COMMAND_OUTPUT: Fields = {
  stdout: { type: "text", doc: "What the command printed." },
  stderr: { type: "text", doc: "What it printed as errors." },
  exit_code: { type: "integer", doc: "Its exit status; 128 plus the number of a signal that ended it." },
};

export const LINE_ROW: Fields = { line: { type: "text", doc: "A line that the command printed." } };

export const LUA_OUTPUT: Fields = {
  result: { type: "value", optional: true, doc: "What the script returns." },
  output: { type: "text", doc: "What it printed." },
};

export const PLUGIN_ARGUMENTS: Fields = {
  args: {
    type: "list",
    of: { type: "text", max: 4096 },
    optional: true,
    max: 64,
    doc: 'The arguments above as command-line words, such as ["--pid", "4"].',
  },
  engine: { type: "enum", values: ["auto", "builtin", "rust", "vol3"], default: "auto", doc: "rust is memoxide." },
  allow_fallback: { type: "bool", default: true, doc: "Let another engine answer if that one cannot." },
};

export const PLUGIN_OUTPUT: Fields = {
  engine: { type: "text", doc: "The engine that answered." },
  engine_version: { type: "text", optional: true, doc: "Its version." },
  plugin: { type: "text", doc: "The plugin that it ran." },
  cached: { type: "bool", doc: "True if an earlier run gave the rows." },
  fallback_reason: { type: "text", optional: true, doc: "Why a faster engine did not answer." },
  artifacts: {
    type: "list",
    optional: true,
    doc: "Extracted files, for memory_read_artifact.",
    of: {
      type: "record",
      fields: { name: { type: "text" }, uri: { type: "text" }, size: { type: "integer" }, sha256: { type: "text" } },
    },
  },
};

export const pageFields = (row: Fields): Fields => ({
  rows: { type: "list", of: { type: "record", fields: row }, doc: "One page of rows." },
  total: { type: "integer", doc: "Rows on all pages." },
  result_id: { type: "text", doc: "Names all the rows." },
  next_cursor: { type: "text", optional: true, doc: "For memory_get_result_page, when there are more rows." },
});

export const JOB_FIELDS: Fields = {
  job_id: { type: "text", optional: true, doc: "Given in place of the result when the call goes on as a job." },
  state: { type: "text", optional: true, doc: "The job's state." },
};

export const ENVELOPE_FIELDS: Fields = {
  complete: { type: "bool", doc: "False if the answer is partial." },
  warnings: { type: "list", of: { type: "text" }, optional: true, doc: "What is missing or doubtful." },
  overflow: {
    type: "list",
    optional: true,
    doc: "Fields cut to a preview, each whole in an artifact.",
    of: { type: "record", fields: { field: { type: "text" }, uri: { type: "text" }, size: { type: "integer" } } },
  },
};
