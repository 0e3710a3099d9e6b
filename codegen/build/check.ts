// What the bundler would let through. This needs the dev dependencies, so the first run of an npm install skips it.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Model } from "../../runtime/specs/model";
import { pascalCase } from "../emit/source-file";
import { loadModel, SpecError } from "../load";
import { compare, emit } from "../output";

function staleFiles(root: string, model: Model): string[] {
  return compare(join(root, "generated"), emit(model)).map(
    ({ file, state }) => `generated/${file} is ${state}. Run \`npm run generate\`.`,
  );
}

/** Handlers are found by a glob, so only its annotation holds one to its spec. */
function unboundHandlers(root: string, { tools }: Model): string[] {
  return tools.flatMap(({ name, toolset, backend, file: spec }) => {
    if (backend.kind !== "handler") return [];
    const file = `runtime/handlers/${toolset}/${name}.ts`;
    const declaration = `export const handler: ${pascalCase(name)}Handler<Host>`;
    if (!existsSync(join(root, file)))
      return `${file} is missing, and ${spec} needs it. Start with \`${declaration}\`.`;
    const isBound = readFileSync(join(root, file), "utf8").includes(`\n${declaration} =`);
    return isBound ? [] : `${file} is not checked against its spec. Declare \`${declaration}\`.`;
  });
}

function typeErrors(root: string): string[] {
  const tsc = [process.execPath, join(root, "node_modules/.bin/tsc"), "--noEmit"];
  const { success, stdout, stderr } = Bun.spawnSync(tsc, { cwd: root });
  return success ? [] : [`The types do not check:\n${stdout}${stderr}`.trimEnd()];
}

function problemsIn(root: string): readonly string[] {
  try {
    const model = loadModel(root);
    const problems = [...staleFiles(root, model), ...unboundHandlers(root, model)];
    return problems.length > 0 ? problems : typeErrors(root);
  } catch (error) {
    if (error instanceof SpecError) return [error.message];
    throw error;
  }
}

/** Ends the process, with the reasons, unless the specs, generated/ and the handlers agree. */
export function checkSources(root: string): void {
  const problems = problemsIn(root);
  if (problems.length === 0) return;
  console.error([...problems, "Nothing was built."].join("\n"));
  process.exit(1);
}
