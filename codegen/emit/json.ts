// The generated JSON: the tools/list manifest, the CLI's commands, the examples, and the schema of a spec.
import { z } from "zod";
import { commandOf, listingOf } from "../../runtime/specs/entries";
import { toolFormat } from "../../runtime/specs/format";
import type { Model } from "../../runtime/specs/model";

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export const manifest = ({ tools }: Model): string => json({ tools: tools.map(listingOf) });

export const commands = ({ tools }: Model): string => json(tools.map(commandOf));

export const examples = ({ tools }: Model): string =>
  json(tools.flatMap(({ name, examples }) => examples.map((example) => ({ tool: name, ...example }))));

/** One entry a line: it is large, and nobody reads it. */
export function surroundings({ shared: { types, gateDocs, catalogue }, plugins }: Model): string {
  const lists = { types, plugins, builtin: [...catalogue.builtin.values()], vol3: [...catalogue.vol3.values()] };
  const members = Object.entries(lists).map(
    ([name, items]) => `"${name}": [\n${items.map((item) => JSON.stringify(item)).join(",\n")}\n]`,
  );
  return `{\n"gateDocs": ${JSON.stringify(gateDocs)},\n${members.join(",\n")}\n}\n`;
}

export const specSchema = (): string =>
  json({ title: "pagewalk tool spec", ...z.toJSONSchema(toolFormat, { io: "input" }) });
