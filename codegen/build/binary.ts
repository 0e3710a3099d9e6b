import { mkdirSync, renameSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Platform } from "../../runtime/contract";
import { collectManual } from "../manual/collect";
import { siteAssets } from "../manual/site";
import { bundledPlugins } from "./plugins";
import { digestOf } from "./stamp";
import { windowsBun } from "./windows-bun";

const ICED_WASM_PATH = "require('path').join(__dirname, 'iced_x86_bg.wasm')";

// iced-x86 looks for its WebAssembly in node_modules at run time. Requiring the file embeds it instead.
const embedIcedWasm: Bun.BunPlugin = {
  name: "embed-iced-wasm",
  setup(build): void {
    build.onLoad({ filter: /iced_x86\.js$/ }, async ({ path }) => {
      const source = await Bun.file(path).text();
      if (!source.includes(ICED_WASM_PATH)) throw new Error("iced-x86 has changed how it loads its WebAssembly");
      return { contents: source.replace(ICED_WASM_PATH, "require('./iced_x86_bg.wasm')"), loader: "js" };
    });
  },
};

export const binaryPath = (root: string, platform: Platform): string =>
  join(root, platform === "windows" ? "dist/pagewalk.exe" : "dist/pagewalk");

/** lru-cache's build for Node differs only in loading `node:diagnostics_channel`, which slows every start. */
const plainLruCache: Bun.BunPlugin = {
  name: "plain-lru-cache",
  setup(build) {
    const path = join(import.meta.dir, "../../node_modules/lru-cache/dist/esm/browser/index.js");
    build.onResolve({ filter: /^lru-cache$/ }, () => ({ path }));
  },
};

/** Bundles the runtime into `dist/pagewalk` or `dist/pagewalk.exe`, and returns that path and the files that went in. */
export async function buildBinary(root: string, platform: Platform): Promise<{ path: string; inputs: string[] }> {
  const isWindows = platform === "windows";
  const suffix = isWindows ? ".exe" : "";
  const binary = binaryPath(root, platform);
  const draft = join(root, `dist/pagewalk-${process.pid}${suffix}`);
  const cross = isWindows ? ({ target: "bun-windows-x64", executablePath: windowsBun(root) } as const) : {};
  mkdirSync(join(root, "dist"), { recursive: true });
  const { problems, ...manual } = collectManual(root);
  for (const problem of problems) console.error(problem);
  const { metafile } = await Bun.build({
    entrypoints: [join(root, "runtime/main.ts")],
    // The working folder may be evidence: nothing in it is loaded or run. No import of a plugin fetches a package.
    compile: { ...cross, outfile: draft, autoloadDotenv: false, autoloadBunfig: false, execArgv: ["--no-install"] },
    define: {
      BUNDLED_PLUGINS: JSON.stringify(await bundledPlugins()),
      MANUAL: JSON.stringify(manual),
      SITE_ASSETS: JSON.stringify(await siteAssets()),
      SOURCE_DIGEST: JSON.stringify(digestOf(root, ["{generated,runtime}/**", "package.json"])),
      "process.platform": JSON.stringify(isWindows ? "win32" : "linux"),
    },
    format: "esm",
    metafile: true,
    bytecode: true,
    splitting: true,
    plugins: [embedIcedWasm, plainLruCache],
  });
  renameSync(draft, binary);
  return { path: binary, inputs: Object.keys(metafile?.inputs ?? {}).map((input) => resolve(input)) };
}
