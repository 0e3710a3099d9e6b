import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tools } from "../../generated/registry";
import { root } from "../support/folders";

// Each imports only those before it. `native/` comes after `support`, and is for those that follow.
const ORDER = [
  ...["contract", "codecs", "support", "memory", "arch", "formats", "symbols", "targets", "search", "debuginfo"],
  ...[
    "kernel",
    "debugger",
    "heap",
    "crash",
    "valgrind",
    "forensics",
    "specs",
    "server",
    "query",
    "report",
    "script",
    "plugins",
    "backends",
    "handlers",
    "binding",
    "cli",
    "main",
  ],
];

const IMPORT = /(?:^(?:import|export)\s[^;]*?from |^import |\bimport\()"([^"]+)"/gm;
const sourceOf = (file) => readFileSync(join(root, file), "utf8");
const imports = [...new Bun.Glob("{runtime,generated,native}/**/*.ts").scanSync(root)].flatMap((file) =>
  [...sourceOf(file).matchAll(IMPORT)].map(([statement, path]) => ({
    file,
    isType: /^\w+ type /.test(statement),
    isLocal: path.startsWith(".") && !path.includes("/node_modules/"),
    path: path.startsWith(".") ? join(dirname(file), path) : path,
  })),
);
const local = imports.filter(({ isLocal }) => isLocal);
const importers = (pattern) => [
  ...new Set(imports.filter(({ path, isType }) => !isType && pattern.test(path)).map(({ file }) => file)),
];

function rankOf(path) {
  if (path.startsWith("generated/") || path === "package.json") return 1.5;
  if (path.startsWith("native/")) return 2.5;
  return ORDER.indexOf(/^runtime\/([^/.]+)/.exec(path)?.[1]);
}

test("each folder imports only those before it, types included", () => {
  expect(local.filter(({ isType }) => isType).length).toBeGreaterThan(100);
  expect(local.filter(({ file, path }) => rankOf(path) < 0 || rankOf(file) < rankOf(path))).toEqual([]);
});

/** The folders that import a sibling, and through it themselves. */
function circles(edges) {
  const siblings = new Map();
  for (const { file, path } of edges) {
    // An import of a folder means its index.
    const [from, to] = [dirname(file), existsSync(join(root, path, "index.ts")) ? path : dirname(path)].map((folder) =>
      folder.split("/"),
    );
    const depth = from.findIndex((name, at) => name !== to[at]);
    if (depth < 1 || depth >= to.length) continue;
    const [importer, imported] = [from, to].map((names) => names.slice(0, depth + 1).join("/"));
    siblings.getOrInsert(importer, new Set()).add(imported);
  }
  return [...siblings.keys()].filter((folder) => {
    const reached = new Set(siblings.get(folder));
    for (const next of reached) for (const further of siblings.get(next) ?? []) reached.add(further);
    return reached.has(folder);
  });
}

test("no sibling folders import each other in a circle", () => {
  expect(circles(local)).toEqual([]);
  const wrong = { file: "runtime/debugger/protocol/control.ts", path: "runtime/debugger/client/tracer" };
  expect(circles([...local, wrong])).toContain("runtime/debugger/client");
});

test("the server's side of the debugger leaves ptrace to the tracer", () => {
  const outside = importers(/^native\/linux\/ptrace$/).filter(
    (file) => !/^(native|runtime\/debugger\/tracer)\//.test(file),
  );
  expect(outside).toEqual([]);
});

test("libraries stay where they belong", () => {
  expect(importers(/^(ts-morph|codegen\/)/)).toEqual([]);
  expect(importers(/^yaml$/)).toEqual(["runtime/specs/source.ts"]);
  expect(importers(/^marked$/)).toEqual(["runtime/server/manual/render.ts"]);
  expect(
    importers(/^generated\/(registry|commands|manifest)/).filter((file) => !file.startsWith("runtime/specs/")),
  ).toEqual([]);
  expect(importers(/^@modelcontextprotocol\/sdk\/server/)).toEqual(["runtime/server/mcp/serve.ts"]);
  expect(importers(/^bun:ffi$/).filter((file) => !file.startsWith("native/"))).toEqual([]);
  expect(imports.filter(({ file }) => file === "runtime/contract.ts").map(({ path }) => path)).toEqual(["zod"]);
});

const SYSTEM_FOLDER = /^(native|runtime\/.+?)\/(linux|windows)\//;

test("a handler for both systems knows of neither", () => {
  const shared = tools.filter(({ backend, platforms }) => backend.kind === "handler" && platforms.length > 1);
  const files = shared.map(({ toolset, name }) => `runtime/handlers/${toolset}/${name}.ts`);
  expect(files).toContain("runtime/handlers/live/processes.ts");
  const isOfSystem = (path) => SYSTEM_FOLDER.test(path) || path === "runtime/support/platform";
  const wrong = imports.filter(({ file, path }) => files.includes(file) && isOfSystem(path)).map(({ file }) => file);
  // This one reports the system's name.
  expect(wrong).toEqual(["runtime/handlers/core/memory_get_status.ts"]);
});

test("one file asks the runtime which system this is, and neither system's code imports the other's", () => {
  const asks = (file) => /process\.platform|\bplatform\(\)/.test(readFileSync(join(root, file), "utf8"));
  const sources = [...new Bun.Glob("runtime/**/*.ts").scanSync(root)];
  expect(sources.filter(asks)).toEqual(["runtime/support/platform.ts"]);
  const systemOf = (path) => SYSTEM_FOLDER.exec(path)?.[2];
  expect(new Set(imports.map(({ file }) => systemOf(file)))).toEqual(new Set(["linux", "windows", undefined]));
  const crossings = imports.filter(
    ({ file, path }) => systemOf(file) && systemOf(path) && systemOf(file) !== systemOf(path),
  );
  expect(crossings).toEqual([]);
});

test("each handler file has a spec, and is checked against that spec's generated type", () => {
  const handled = tools.filter(({ backend }) => backend.kind === "handler");
  const files = readdirSync(join(root, "runtime/handlers"), { recursive: true }).filter((file) =>
    /^[^/]+\/[^/]+\.ts$/.test(file),
  );
  expect(files.sort()).toEqual(handled.map(({ toolset, name }) => `${toolset}/${name}.ts`).sort());
  for (const { toolset, name } of handled) {
    const type = name.replace(/(?:^|_)(.)/g, (_, first) => first.toUpperCase());
    expect(readFileSync(join(root, `runtime/handlers/${toolset}/${name}.ts`), "utf8")).toContain(
      `handler: ${type}Handler<Host>`,
    );
  }
});

// What may be written for x86 alone: arch/, the hooks, and the parts of the tracer that steer a thread by its registers.
const X86_PARTS = [
  "arch/",
  ...["debugger/hooks/", "debugger/client/hooks/", "debugger/tracer/linux/hooks/"],
  "plugins/netcap/linux/direct-calls.ts",
  ...["blocked/", "breakpoints/", "inferior-calls/", "registers.ts", "running.ts"].map(
    (part) => `debugger/tracer/linux/${part}`,
  ),
  "debugger/tracer/windows/remote-call.ts",
].map((part) => `runtime/${part}`);
const isWithin = (parts, file) => parts.some((part) => file.startsWith(part));
const portableLines = [...new Bun.Glob("runtime/**/*.ts").scanSync(root)]
  .filter((file) => !isWithin(X86_PARTS, file))
  .flatMap((file) =>
    sourceOf(file)
      .split("\n")
      .map((line) => ({ file, line: line.trim() })),
  );

test("only the x86 parts name an x86 register", () => {
  const register =
    /\b((orig_)?[re]([a-d]x|[sd]i|[sbi]p|flags)|r([89]|1[0-5])[dwb]?|[fg]s_base|cr[0-4]|[xyz]mm\d*|mxcsr)\b/i;
  expect(portableLines.filter(({ line }) => register.test(line))).toEqual([]);
  // None is on the list without need.
  const namers = [...new Bun.Glob("runtime/**/*.ts").scanSync(root)].filter((file) => register.test(sourceOf(file)));
  expect(X86_PARTS.filter((part) => !namers.some((file) => file.startsWith(part)))).toEqual([]);
});

test("only arch/ names an arm64 register", () => {
  const register = /["'.]([xw]([12]?\d|30)|cpsr|tpidr\w*|pauth_\w+)\b/;
  expect(portableLines.filter(({ line }) => register.test(line))).toEqual([]);
});

/** 4096 needs a name that says what else it is, and a shift by 12 must not be of an address. */
function assumesPageSize(line) {
  const code = line.replace(/^(\/?\*|\/\/).*|"[^"]*"|`[^`]*`/g, "");
  if (/(<<|>>|\*\*) 12n?\b/.test(code)) return /page|address|physical|frame|pfn/i.test(code);
  if (!/\b(409[56]|0x1000|0xfff|16384|0x4000)n?\b/.test(code)) return false;
  return /page/i.test(code) || !/^(export )?const \[?[A-Z]|\w: 4096\b/.test(code);
}

test("only the x86 parts assume a page size", () => {
  const wrong = ["const PAGE = 4096;", "at += 0x1000;", "return address & ~0xfffn;", "Number(physical >> 12n)"];
  expect([...wrong, "const PATH_MAX = 4096;"].filter(assumesPageSize)).toEqual(wrong);
  expect(portableLines.filter(({ line }) => assumesPageSize(line))).toEqual([]);
  // This machine's page size is right only for a live process.
  const live = ["runtime/targets/live/", "runtime/debugger/"];
  expect(portableLines.filter(({ file, line }) => line.includes("HOST_PAGE_SIZE") && !isWithin(live, file))).toEqual(
    [],
  );
});

test("what reads a core or a minidump knows x86 only through its Arch", () => {
  const x86Only = [
    // Live processes, and the conditions of their breakpoints.
    ...["debugger/", "debuginfo/expression/", "debuginfo/reader/arguments.ts"],
    // Machine images.
    ...["targets/image/", "kernel/", "forensics/"],
    "arch/",
  ].map((part) => `runtime/${part}`);
  expect(importers(/^runtime\/arch\/x86\//).filter((file) => !isWithin(x86Only, file))).toEqual([]);
});
