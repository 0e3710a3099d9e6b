// Two versions of Go, the programs of test/fixtures/go, and the runtime's own tracebacks as the oracle.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { condaPackage } from "./conda";
import { root, scratchFolder } from "./folders";

const OFFICIAL = "/usr/local/go/bin/go";
export const DEBIAN_GO = () => "/usr/bin/go";
export const NEWEST_GO = () => (existsSync(OFFICIAL) ? OFFICIAL : join(condaPackage("go-nocgo=1.26"), "bin/go"));
export const STRIPPED = "-ldflags=-s -w";

const sourceOf = (name) => join(root, "test/fixtures/go", `${name}.go`);
const built = new Map();

export function goProgram(go, name, flags = [], env = {}) {
  return built.getOrInsertComputed(JSON.stringify([go(), name, flags, env]), () => {
    const program = join(scratchFolder("go"), name);
    const { success, stderr } = Bun.spawnSync([go(), "build", "-o", program, ...flags, sourceOf(name)], {
      env: { ...process.env, GOROOT: "", CC: "gcc", CGO_ENABLED: "1", ...env },
    });
    if (!success) throw new Error(`${name}.go did not compile:\n${stderr}`);
    return program;
  });
}

export const lineOf = (name, mark) =>
  readFileSync(sourceOf(name), "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith(`// @${mark}`)) + 1;

export const spell = ({ function: name, file, line }) => `${name} ${file}:${line}`;

/** By id, each goroutine's state, frames and creator in a traceback that was printed with GOTRACEBACK=system. */
export function parseTraceback(text) {
  const blocks = text.matchAll(/^goroutine (\d+) .*?\[([^,\]]+).*\]:\n((?:.+\n)+)/gm);
  return new Map(
    blocks.map(([, id, state, body]) => {
      const calls = [...body.matchAll(/^(created by )?(\S+?)(?:\([^()]*\)| in goroutine \d+)?\n\t(\S+)/gm)];
      const frames = calls.flatMap(([, isCreator, name, place]) =>
        isCreator ? [] : `${name === "panic" ? "runtime.gopanic" : name} ${place}`,
      );
      const creator = calls.find(([, isCreator]) => isCreator);
      return [Number(id), { state, frames, createdBy: creator && `${creator[2]} at ${creator[3]}` }];
    }),
  );
}
