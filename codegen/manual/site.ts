// The scripts, styles and icon of the manual's web site. The binary renders the pages.
import { join } from "node:path";
import type { SiteAssets } from "../../runtime/server/manual/site-files";

const clientFile = (name: string): string => join(import.meta.dir, "client", name);

/** Scripts are classic ones, since a browser loads no module from file://. */
async function bundle(entry: string): Promise<string> {
  const { outputs } = await Bun.build({ entrypoints: [clientFile(entry)], format: "iife", minify: true });
  return (await Promise.all(outputs.map((output) => output.text()))).join("");
}

export async function siteAssets(): Promise<SiteAssets> {
  const styles = await Promise.all(["frame.css", "content.css"].map((name) => Bun.file(clientFile(name)).text()));
  return {
    search: await bundle("search-index.ts"),
    files: [
      ["assets/site.js", await bundle("main.ts")],
      ["assets/site.css", styles.join("\n")],
      ["assets/icon.svg", await Bun.file(clientFile("icon.svg")).text()],
    ],
  };
}
