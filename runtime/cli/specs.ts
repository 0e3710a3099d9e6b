// `pagewalk check-specs` and `pagewalk install-spec`.
import { basename, dirname, sep } from "node:path";
import { limits } from "../../generated/limits";
import { startRuntime } from "../binding";
import type { Pipeline } from "../server/pipeline";
import { type Arguments, existingFolder, parseSettings } from "../server/policy";
import { EXAMPLE_SPECS } from "../specs/examples";
import { contains, filledIn, placeholdersIn } from "../specs/expectations";
import type { ToolModel } from "../specs/model";
import { specsFolder, userSpecs, useSpecFolders } from "../specs/user-specs";
import { asToolError, didYouMean, invalidArgument, quoted, ToolError } from "../support/errors";
import { NamedFiles } from "../support/named-files";
import { byPlatform, ENDING_SIGNALS, PLATFORM } from "../support/platform";
import { eachRow } from "../support/spill-file";
import { type CommandOptions, type CommandReport, failedOutcome, type Outcome, renderOutcomes } from "./command";
import { linuxDoctor, windowsDoctor } from "./doctor/system-checks";

type Checked = Outcome<"ok" | "failed" | "skipped">;

const SHOWN_CHARACTERS = 600;

function givenValues(pairs: readonly string[]): Map<string, unknown> {
  return new Map(
    pairs.map((pair) => {
      const [, name, value] = /^\$?([a-z0-9_]+)=(.*)$/s.exec(pair) ?? [];
      if (!name)
        throw invalidArgument(`--set does not take ${quoted(pair)}`, "Give NAME=VALUE, as in --set core=/tmp/core");
      return [`$${name}`, value];
    }),
  );
}

/** Runs examples through the pipeline, as a client's calls would be. */
class Examiner {
  constructor(
    private readonly pipeline: Pipeline,
    private readonly given: ReadonlyMap<string, unknown>,
    private readonly signal: AbortSignal,
  ) {}

  async *examine({ name: tool, file, examples, platforms }: ToolModel): AsyncGenerator<Checked> {
    yield { name: tool, status: "ok", detail: examples.length > 0 ? file : `${file}, which has no example to run` };
    for (const [index, example] of examples.entries()) {
      const name = `${tool} example ${index + 1}`;
      if (!platforms.includes(PLATFORM)) yield { name, status: "skipped", detail: `it does not run on ${PLATFORM}` };
      else yield await this.run(tool, file, example, name).catch((thrown) => failedOutcome(name, thrown));
    }
  }

  private async run(
    tool: string,
    file: string,
    example: ToolModel["examples"][number],
    name: string,
  ): Promise<Checked> {
    const { call, expect, fails } = example;
    const made = new Map([["$spec", file], ["$folder", dirname(file)], ...this.given]);
    const words = new Set(placeholdersIn([call, expect]));
    const missing = [...words].find((word) => !made.has(word) && word !== "$program");
    if (missing) return { name, status: "skipped", detail: `it needs --set ${missing.slice(1)}=VALUE` };
    if (words.has("$program") && !made.has("$program")) made.set("$program", await this.startProgram());
    let result: Arguments;
    try {
      result = await this.call(tool, filledIn(call, made));
    } catch (thrown) {
      if (asToolError(thrown).code !== fails) throw thrown;
      return { name, status: "ok", detail: `fails with ${fails}` };
    }
    const wanted = filledIn(expect, made);
    if (!fails && contains(result, wanted)) return { name, status: "ok", detail: `gives ${JSON.stringify(wanted)}` };
    const detail = fails ? `should fail with ${fails}` : `should give ${JSON.stringify(wanted)}`;
    return { name, status: "failed", detail, remedy: `It gave ${JSON.stringify(result).slice(0, SHOWN_CHARACTERS)}` };
  }

  /** A shell that waits for input. It ends with the command. */
  private async startProgram(): Promise<unknown> {
    const { pid } = await this.call("run", byPlatform({ linux: linuxDoctor, windows: windowsDoctor }).child("example"));
    await this.call("child_io", { pid, wait_for: "ready", wait_seconds: 10 });
    return pid;
  }

  private call(tool: string, input: Arguments): Promise<Arguments> {
    const supervision = { signal: this.signal, onProgress: (): void => undefined };
    return this.pipeline.admit(tool, input, "doctor").run(supervision, async ({ fields, rows, complete, warnings }) => {
      const value = { ...fields, ...(rows && { total: rows.length, rows: [...eachRow(rows)] }), complete, warnings };
      rows?.release();
      return { value };
    });
  }
}

/** Without a folder, it checks all that would be loaded. */
export async function checkSpecs({ json, operands, values }: CommandOptions): Promise<CommandReport> {
  const settings = parseSettings(new Map([["--toolsets", ["all"]], ...values]));
  const given = givenValues(values.get("--set") ?? []);
  const folders = operands.map((folder) => existingFolder("check-specs", folder));
  await useSpecFolders([...folders, ...settings.specFolders]);
  const files = userSpecs().files.filter(
    ({ file }) => folders.length === 0 || folders.some((folder) => `${file}${sep}`.startsWith(folder + sep)),
  );
  if (files.length === 0) {
    const what = `There is no NAME.yaml in ${(folders.length > 0 ? folders : [...settings.specFolders, specsFolder()]).join(" or ")}`;
    throw new ToolError(
      "not_found",
      what,
      "Name a folder of specs, or get one to start from with pagewalk install-spec",
    );
  }
  const interruption = new AbortController();
  const interrupted = new ToolError("cancelled", "The check was interrupted", "Run it again");
  for (const name of ENDING_SIGNALS) process.on(name, () => interruption.abort(interrupted));
  const { pipeline, shutdown } = startRuntime(settings);
  const examiner = new Examiner(pipeline, given, interruption.signal);
  const checks: Checked[] = [];
  try {
    for (const { file, tool, problems } of files) {
      for (const detail of problems) checks.push({ name: basename(file), status: "failed", detail });
      if (tool) checks.push(...(await Array.fromAsync(examiner.examine(tool.model))));
    }
  } finally {
    await shutdown();
  }
  const ok = checks.every(({ status }) => status !== "failed");
  return { ok, text: json ? JSON.stringify({ ok, checks }) : renderOutcomes(checks) };
}

export async function installSpec({ json, force, operands }: CommandOptions): Promise<CommandReport> {
  const next = `The example specs are: ${[...EXAMPLE_SPECS.keys()].join(", ")}`;
  const [name] = operands;
  if (name === undefined || operands.length > 1) throw invalidArgument("install-spec takes one example's name", next);
  const text = EXAMPLE_SPECS.get(name);
  if (text === undefined)
    throw new ToolError(
      "not_found",
      `No example spec is ${quoted(name)}${didYouMean(name, EXAMPLE_SPECS.keys())}`,
      next,
    );
  const limit = { name: "spec_bytes", bytes: limits.spec_bytes };
  const folder = new NamedFiles(["specs"], { noun: "spec", suffix: ".yaml", limit, overwriteHint: "--force" });
  const path = await folder.save(name, Buffer.from(text), { overwrite: force });
  return { ok: true, text: json ? JSON.stringify({ name, path }) : `Installed ${path}. See pagewalk ${name} --help.` };
}
