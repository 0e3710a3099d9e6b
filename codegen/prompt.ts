// Lints a prompt's spec against the tools, and finds which of them each step needs.
import type { Workflow } from "../runtime/contract";
import type { PromptSpec } from "../runtime/specs/format";
import { type ToolModel, walkFields } from "../runtime/specs/model";
import { checkFileName, type Source } from "../runtime/specs/source";
import { didYouMean } from "../runtime/support/errors";

const codeWords = (text: string): string[] => [...text.matchAll(/`([^`]*)`/g)].map(([, word = ""]) => word);

/** The names of a tool's arguments and results, and the values of its enums. */
const vocabulary = ({ input, reply }: ToolModel): string[] =>
  [...walkFields(input), ...walkFields(reply)].flatMap(({ path, field }) => [...path, ...(field.values ?? [])]);

export function resolvePrompt(source: Source<PromptSpec>, tools: ReadonlyMap<string, ToolModel>): Workflow {
  const { spec, site } = source;
  const { name, title, summary, one_of: oneOf = [] } = spec;
  checkFileName(source);
  const checkArgument = (argument: string | undefined, ...path: PropertyKey[]): void => {
    if (argument === undefined || Object.hasOwn(spec.arguments, argument)) return;
    site.at(...path).report(`no argument is named ${argument}`);
  };
  for (const [index, argument] of oneOf.entries()) checkArgument(argument, "one_of", index);

  const toolsIn = (text: string): ToolModel[] => [...new Set(codeWords(text))].flatMap((word) => tools.get(word) ?? []);
  const fieldWords = spec.steps.flatMap(({ text }) => toolsIn(text)).flatMap(vocabulary);
  const known = new Set([...tools.keys(), ...Object.keys(spec.arguments), ...fieldWords]);
  const steps = spec.steps.map(({ text, when }, index) => {
    checkArgument(when, "steps", index, "when");
    for (const word of codeWords(text).filter((word) => !known.has(word))) {
      const reason = `${word} is not a tool, nor a field or value of one that is named${didYouMean(word, known)}`;
      site.at("steps", index, "text").report(reason);
    }
    return { text, when, tools: toolsIn(text).map((tool) => tool.name) };
  });
  const declared = Object.entries(spec.arguments).map(([key, argument]) => {
    checkArgument(argument.with, "arguments", key, "with");
    const required = !argument.optional && !argument.with && !oneOf.includes(key);
    return { name: key, doc: argument.doc, required, with: argument.with };
  });
  return { name, title, summary, arguments: declared, oneOf, steps };
}
