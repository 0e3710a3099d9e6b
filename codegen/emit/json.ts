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

export const specSchema = (): string =>
  json({ title: "pagewalk tool spec", ...z.toJSONSchema(toolFormat, { io: "input" }) });
