// Volatility as an engine.
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { limits } from "../../../generated/limits";
import { descriptorPath } from "../../../native/descriptor-path";
import type { Call } from "../../contract";
import { NoSymbolsError } from "../../kernel/isf/find";
import type { KernelImage } from "../../kernel/kernel";
import { findKernelImage } from "../../kernel/open-kernel";
import type { Span } from "../../memory/address-space";
import { messageOf, quoted, ToolError } from "../../support/errors";
import { byPlatform } from "../../support/platform";
import { decodeText, plainText } from "../../support/text-file";
import type { KernelSign } from "../../targets/image/image";
import type { Engine, EngineStatus, Params, PluginEvent, PluginInfo, PluginRequest, Subject } from "../engine";
import { locateVolatility, symbolFolders } from "../install/locate";
import { setting } from "../install/settings";
import { CREDENTIAL_FILES } from "../secrets";
import { WorkerPool } from "./pool";
import { askOnce, type CatalogEntry, WorkerProcess, type WorkerSubject } from "./worker-process";

/** On Windows no path leads to a file that has no name. Its memory is served there, so any file will do. */
const unpackedPath = byPlatform({ linux: descriptorPath, windows: () => process.execPath });

/** The same parameters, with the text of `yara_file` as `yara_rules`: YARA itself refuses a byte-order mark and UTF-16. */
async function withRuleText(plugin: PluginInfo, params: Params): Promise<Params> {
  if (typeof params.yara_rules === "string") return { ...params, yara_rules: plainText(params.yara_rules) };
  const { yara_file: path, ...others } = params;
  const takesText = plugin.parameters.some(({ name }) => name === "yara_rules");
  if (typeof path !== "string" || !takesText || "yara_string" in others) return params;
  // The worker refuses a URL, a pipe or a missing file, as it does for every path.
  const stat = isAbsolute(path) ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (!stat?.isFile()) return params;
  const refusal = (what: string, next: string): ToolError =>
    new ToolError("invalid_argument", `yara_file ${quoted(path)} ${what}`, next);
  if (stat.size > limits.yara_file_bytes)
    throw refusal(`is over the yara_file_bytes limit of ${limits.yara_file_bytes}`, "Split the rules among files");
  const bytes = await readFile(path).catch((error: unknown) => {
    throw refusal(`cannot be read (${messageOf(error)})`, "Check its permissions");
  });
  const text = decodeText(bytes);
  if (typeof text !== "string")
    throw refusal(text.what, "Save the rules' source as UTF-8, with \\xNN for any other byte that a string must match");
  // With no rule, YARA would scan and find nothing.
  if (!/\b(condition|include)\b/.test(text)) throw refusal("holds no rule", "Name a file of YARA rules");
  return { ...others, yara_rules: text };
}

export class VolatilityEngine implements Engine {
  readonly name = "vol3";
  private readonly pool = new WorkerPool();
  private readonly answers = new Map<string, Promise<unknown>>();
  private readonly ending = new AbortController();

  async status(): Promise<EngineStatus> {
    try {
      const { detail } = await locateVolatility();
      return { name: this.name, available: true, version: String(await this.ask("version")), detail };
    } catch (error) {
      return { name: this.name, available: false, detail: messageOf(error) };
    }
  }

  async plugins(call: Call): Promise<readonly CatalogEntry[]> {
    const plugins = await this.ask("plugins");
    call.signal.throwIfAborted();
    return plugins as CatalogEntry[];
  }

  async objection(subject: Subject, request: PluginRequest, call: Call): Promise<string | undefined> {
    const plugin = (await this.plugins(call)).find(({ name }) => name === request.plugin);
    if (!plugin) return `Volatility has no plugin ${quoted(request.plugin)}`;
    if (plugin.unavailable) return `${plugin.name} ${plugin.unavailable}`;
    const isForeign = plugin.needs === "kernel" && plugin.os && subject.os && plugin.os !== subject.os;
    return isForeign ? `${plugin.name} is for ${plugin.os}, and the image is of ${subject.os}` : undefined;
  }

  async *run(subject: Subject, request: PluginRequest, call: Call): AsyncGenerator<PluginEvent> {
    const plugin = (await this.plugins(call)).find(({ name }) => name === request.plugin);
    if (!plugin)
      throw new ToolError("not_found", `Volatility has no plugin ${quoted(request.plugin)}`, "See memory_list_plugins");
    if (plugin.unavailable)
      throw new ToolError("unavailable", `${plugin.name} ${plugin.unavailable}`, "Install it, or run `pagewalk setup`");
    const params = await withRuleText(plugin, request.params);
    const { image, dtb, kernelBase } = subject;
    const kernel = plugin.needs === "nothing" ? undefined : await linuxKernelOf(subject, call);
    const served = image.isServed ? (kernel ?? image).physical : undefined;
    const described: WorkerSubject = {
      path: image.unpacked ? unpackedPath(image.unpacked.descriptor()) : image.path,
      format: image.format,
      os: subject.os ?? plugin.os,
      ...(await symbolsFor(plugin, subject, call)),
      dtb,
      kernelBase,
      ranges: served && rangesOf(image.omitted?.held() ?? served.regions()),
      linux: kernel?.pagingLevels === 4 ? guideTo(kernel) : undefined,
    };
    const installation = await locateVolatility();
    const signal = AbortSignal.any([call.signal, this.ending.signal]);
    using lease = await this.pool.lease(subject.key, () => new WorkerProcess(installation), signal);
    yield* lease.worker.exchange(
      {
        do: "run",
        subject: described,
        plugin: plugin.name,
        params,
        remarks: limits.volatility_remarks,
        withheld: request.withholdsCredentials ? CREDENTIAL_FILES : undefined,
      },
      call,
      served,
    );
    if (image.omitted && plugin.needs !== "nothing")
      yield { kind: "gap", message: `Volatility passes over absent pages in silence, and ${image.omitted.why}.` };
  }

  forget(key: string): void {
    this.pool.forget(key);
  }

  async shutdown(): Promise<void> {
    this.ending.abort(new ToolError("cancelled", "The server is ending", "Call again when it has restarted"));
    await Promise.allSettled([this.pool.shutdown(), ...this.answers.values()]);
  }

  /** Asked once for each installation, on behalf of all callers, so no one caller's abort ends it. */
  private async ask(question: "version" | "plugins"): Promise<unknown> {
    const installation = await locateVolatility();
    const key = JSON.stringify([question, installation]);
    let answer = this.answers.get(key);
    if (!answer) {
      const signal = AbortSignal.any([this.ending.signal, AbortSignal.timeout(limits.volatility_start_seconds * 1000)]);
      answer = askOnce(new WorkerProcess(installation), { do: question }, { signal, progress: () => undefined }).catch(
        (error) => {
          this.answers.delete(key);
          if (error instanceof ToolError) throw error;
          throw new ToolError(
            "unavailable",
            `Volatility did not answer within volatility_start_seconds (${messageOf(error)})`,
            "Run `pagewalk doctor`",
          );
        },
      );
      this.answers.set(key, answer);
    }
    return answer;
  }
}

/** Undefined for one that only Volatility can find. */
async function linuxKernelOf({ os, image }: Subject, call: Call): Promise<KernelImage | undefined> {
  if (os !== "linux") return undefined;
  return findKernelImage(image, call).catch(() => void call.signal.throwIfAborted());
}

const guideTo = ({ banner, root, slide, directMap }: KernelImage): WorkerSubject["linux"] => ({
  banner,
  root,
  slide,
  directMap,
});

function rangesOf(spans: Iterable<Span>): [number, number][] {
  const ranges: [number, number][] = [];
  for (const { start, end } of spans) {
    const last = ranges.at(-1);
    if (last?.[1] === Number(start)) last[1] = Number(end);
    else ranges.push([Number(start), Number(end)]);
  }
  return ranges;
}

type SymbolSources = Pick<WorkerSubject, "symbols" | "symbolFolders">;

async function symbolsFor(plugin: CatalogEntry, subject: Subject, call: Call): Promise<SymbolSources> {
  const folders = symbolFolders();
  if (plugin.needs === "nothing" || plugin.needs === "memory") return { symbolFolders: folders };
  const { symbolsPath } = subject;
  if (symbolsPath && statSync(symbolsPath, { throwIfNoEntry: false })?.isDirectory()) folders.unshift(symbolsPath);
  try {
    return { symbols: (await subject.symbols(call)).path, symbolFolders: folders };
  } catch (error) {
    const canDoWithout = !subject.image.physical || (plugin.needs === "paging" && subject.os === "windows");
    if (!canDoWithout || !(error instanceof NoSymbolsError)) throw error;
    const isOnlyGuide = !subject.image.physical && symbolsPath && !folders.includes(symbolsPath);
    return { symbols: isOnlyGuide ? symbolsPath : undefined, symbolFolders: folders };
  }
}

const MICROSOFT = "https://msdl.microsoft.com/download/symbols";
const NETWORK_SETTING = /^((https?|no)_proxy|ssl_cert_(file|dir))$/i;

/** Makes a Windows kernel's symbol file under `folder`, from the symbol server's PDB, and gives its path. */
export async function downloadSymbols(kernel: KernelSign, folder: string, call: Call): Promise<string> {
  call.passGate("network");
  if (kernel.os !== "windows")
    throw new ToolError("unsupported", "Only Windows symbols can be downloaded", "Make a symbol file with dwarf2json");
  const { pdbName, age } = kernel;
  const guid = kernel.guid.toUpperCase();
  // These come from the image, and go into a URL and a path.
  if (!/^\w[\w.-]*\.pdb$/i.test(pdbName) || !/^[0-9A-F]{32}$/.test(guid))
    throw new ToolError("malformed", `${quoted(`${pdbName} ${guid}`)} does not name a PDB`, "Give symbols_path");
  const server = (setting("PAGEWALK_SYMBOL_SERVER")?.value ?? MICROSOFT).replace(/\/+$/, "");
  if (!/^https?:\/\//.test(server))
    throw new ToolError("invalid_argument", "PAGEWALK_SYMBOL_SERVER is not an http or https URL", "Correct it");
  const url = `${server}/${pdbName}/${guid}${age.toString(16).toUpperCase()}/${pdbName}`;
  const path = join(folder, "windows", pdbName, `${guid}-${age}.json.xz`);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => NETWORK_SETTING.test(name)));
  const worker = new WorkerProcess(await locateVolatility(), env);
  await askOnce(worker, { do: "download", url, kernel, path, limit: limits.pdb_bytes }, call);
  return path;
}
