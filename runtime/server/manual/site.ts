// Serves the manual to a browser on this machine, or writes it into a folder.

import { lstatSync, mkdirSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname, extname, join } from "node:path";
import { attempt, messageOf, quoted, systemCode, ToolError } from "../../support/errors";
import { writeWhole } from "../../support/whole-file";
import type { SiteFiles } from "./site-files";
import { NOT_FOUND_PAGE, SITE_TITLE } from "./uri";

const LOOPBACK = "127.0.0.1";
// A browser remembers the theme per port, so the same one is tried first each time.
const USUAL_PORT = 7243;
// Any other name is a web page's own, pointed at this machine. The port may differ behind a tunnel.
const OWN_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
};

const HEADERS = {
  "Content-Security-Policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "X-DNS-Prefetch-Control": "off",
  "Referrer-Policy": "no-referrer",
  "Cache-Control": "no-cache",
  Allow: "GET, HEAD",
};

const reply = (status: number, text: string, type = "text/plain"): Response =>
  new Response(text, { status, headers: { ...HEADERS, "Content-Type": `${type}; charset=utf-8` } });

function respond(files: SiteFiles, { method, headers, url }: Request): Response {
  if (!OWN_HOST.test(headers.get("Host") ?? "")) return reply(403, `Open the manual as ${LOOPBACK} or localhost.\n`);
  if (method !== "GET" && method !== "HEAD") return reply(405, "The manual can only be read.\n");
  const path = URL.parse(url)?.pathname.slice(1) || "index.html";
  const text = files.get(unescaped(path));
  if (text !== undefined) return reply(200, text, MEDIA_TYPES[extname(path)]);
  // It stands in for a page at any depth, so its links must start from the root.
  const notFound = files.get(`${NOT_FOUND_PAGE}.html`)?.replace(/ (href|src)="(?!#)/g, ' $1="/');
  return reply(404, notFound ?? "", "text/html");
}

function unescaped(path: string): string {
  return attempt(() => decodeURIComponent(path)) ?? path;
}

/** Without a port, takes the usual one or else any that is free. */
export function serveSite(files: () => Promise<SiteFiles>, port?: number): Bun.Server<undefined> {
  try {
    return Bun.serve({
      hostname: LOOPBACK,
      port: port ?? USUAL_PORT,
      development: false,
      reusePort: false,
      fetch: async (request) => respond(await files(), request),
    });
  } catch (error) {
    if (port === undefined) return serveSite(files, 0);
    const why = systemCode(error) === "EADDRINUSE" ? "is in use" : `cannot be opened: ${messageOf(error)}`;
    throw new ToolError("unavailable", `Port ${port} ${why}`, "Give another --port, or none to take a free one");
  }
}

// Writes the manual into a folder. It replaces a file only when forced, and only in a folder that holds a manual.

const entryAt = (path: string) => lstatSync(path, { throwIfNoEntry: false });

function holdsManual(folder: string): boolean {
  const index = join(folder, "index.html");
  return entryAt(index)?.isFile() === true && readFileSync(index, "utf8").includes(`<title>${SITE_TITLE}</title>`);
}

function needsWriting(path: string, text: string, folder: string, force: boolean): boolean {
  const found = entryAt(path);
  if (!found) return true;
  if (found.isFile() && found.size === Buffer.byteLength(text) && readFileSync(path, "utf8") === text) return false;
  const isReplaceable = found.isFile() && holdsManual(folder);
  if (isReplaceable && force) return true;
  const what = `${quoted(path)} exists and is not this manual's, so nothing was written`;
  const next = isReplaceable ? "Add --force to replace the manual that is there" : "Give --out a new or empty folder";
  throw new ToolError("invalid_state", what, next);
}

export async function writeSite(files: SiteFiles, folder: string, force: boolean): Promise<void> {
  try {
    const due = [...files].filter(([path, text]) => needsWriting(join(folder, path), text, folder, force));
    for (const [path, text] of due) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      await writeWhole(join(folder, path), (draft) => writeFile(draft, text, { flag: "wx" }));
    }
  } catch (error) {
    if (error instanceof ToolError) throw error;
    const what = `The manual cannot be written to ${quoted(folder)}: ${messageOf(error)}`;
    throw new ToolError("unavailable", what, "Give --out a folder that you can write to, with room to spare");
  }
}
