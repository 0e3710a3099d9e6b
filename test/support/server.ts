import { copyFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { root, scratchFolder } from "./folders";
import { exclusively } from "./lock";

let copy = "";

/** The compiled binary, rebuilt if a source has changed, and copied alone to an empty folder. */
export function binary() {
  if (copy) return copy;
  const build = exclusively(join(root, "dist/pagewalk"), () =>
    Bun.spawnSync([process.execPath, join(root, "codegen/build/main.ts")]),
  );
  if (!build.success) throw new Error(`The binary did not build:\n${build.stderr}`);
  copy = join(scratchFolder("bin"), "pagewalk");
  copyFileSync(join(root, "dist/pagewalk"), copy);
  return copy;
}

/** Starts the binary under the official SDK client. Hold it with `await using`. `prefix` is a launcher's argv. */
export async function startServer(flags = [], { env = {}, prefix = [], program = binary() } = {}) {
  const home = env.PAGEWALK_HOME ?? scratchFolder("home");
  const [command, ...args] = [...prefix, program, ...flags];
  const transport = new StdioClientTransport({
    command,
    args,
    cwd: dirname(program),
    env: { ...env, PAGEWALK_HOME: home },
  });
  const client = new Client({ name: "pagewalk-test", version: "0" });
  await client.connect(transport);
  // Listing makes the client check every later result against the advertised schema.
  const { tools } = await client.listTools();
  const raw = (name, input = {}, options = {}) => client.callTool({ name, arguments: input }, undefined, options);

  /** The result object. A failure throws with the error's text. */
  async function call(name, input, options) {
    const reply = await raw(name, input, options);
    if (reply.isError) throw new Error(reply.content[0].text);
    return reply.structuredContent;
  }

  /** The error's text. A success throws. */
  async function fail(name, input) {
    const reply = await raw(name, input);
    if (!reply.isError) throw new Error(`${name} should have failed, but gave ${reply.content[0].text.slice(0, 500)}`);
    return reply.content[0].text;
  }

  /** As `call`, with the rows of every page. */
  async function callAll(name, input, options) {
    const { next_cursor, ...first } = await call(name, input, options);
    for (let cursor = next_cursor; cursor; ) {
      const page = await call("memory_get_result_page", { cursor, limit: 10_000 });
      first.rows.push(...page.rows);
      cursor = page.next_cursor;
    }
    return first;
  }

  const close = () => client.close();
  return { pid: transport.pid, home, client, tools, raw, call, fail, callAll, close, [Symbol.asyncDispose]: close };
}

/** Runs the binary as a person would, to its end. `stderrFile` stands in for that pipe. */
export async function cli(
  args,
  { env = {}, prefix = [], program = binary(), cwd = dirname(program), input, stderrFile } = {},
) {
  const child = Bun.spawn([...prefix, program, ...args.map(String)], {
    cwd,
    env: { PATH: process.env.PATH, PAGEWALK_HOME: scratchFolder("home"), ...env },
    stdin: input === undefined ? "ignore" : Buffer.from(input),
    stdout: "pipe",
    stderr: stderrFile ? Bun.file(stderrFile) : "pipe",
  });
  const piped = stderrFile ? undefined : child.stderr.text();
  const [stdout, exitCode] = await Promise.all([child.stdout.text(), child.exited]);
  return { stdout, stderr: await (piped ?? Bun.file(stderrFile).text()), exitCode };
}
