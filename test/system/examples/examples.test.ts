import { expect, test } from "bun:test";
import examples from "../../../generated/examples.json";
import { tools } from "../../../generated/registry";
import { contains, filledIn, placeholdersIn } from "../../../runtime/specs/expectations";
import { engineEnv } from "../../support/engines";
import { testIf } from "../../support/needs";
import { startServer } from "../../support/server";

const placeholder = (word) => import(`./placeholders/${word.slice(1)}.ts`);

for (const [index, example] of examples.entries()) {
  const words = [...placeholdersIn(example.call), ...placeholdersIn(example.expect)];
  // A placeholder exports `missing` when this machine lacks something that it needs.
  const modules = await Promise.all(words.map(placeholder));
  const missing = modules.map((module) => module.missing).find(Boolean);
  const needsEngines = modules.some((module) => module.needsEngines);
  testIf(!missing, missing)(
    `example ${index + 1}: ${example.tool}`,
    async () => {
      const env = needsEngines ? engineEnv() : {};
      await using server = await startServer(["--toolsets", "all"], { env });
      const made = new Map();
      async function resolve(name) {
        const word = name.startsWith("$") ? name : `$${name}`;
        if (!made.has(word)) made.set(word, await (await placeholder(word)).default(server, resolve));
        return made.get(word);
      }
      for (const word of words) await resolve(word);
      const fill = (value) => filledIn(value, made);

      if (example.fails) return expect(await server.fail(example.tool, fill(example.call))).toStartWith(example.fails);
      const result = await server.call(example.tool, fill(example.call));
      expect(result.complete).toBeBoolean();
      expect(contains(result, fill(example.expect)), JSON.stringify(result)).toBe(true);
    },
    180_000,
  );
}

test("every tool has an example", () => {
  expect(tools.map(({ name }) => name).filter((name) => !examples.some(({ tool }) => tool === name))).toEqual([]);
});
