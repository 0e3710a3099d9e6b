// The entry point. Each branch loads only what it needs, since helper processes and the first reply wait for it.
import { byPlatform } from "./support/platform";
import { ROLE_FLAG, type Role } from "./support/self";

const ROLES: Readonly<Record<Role, () => Promise<unknown>>> = {
  lua: async () => (await import("./script/lua/child/main")).runLuaChild(),
  tracer: byPlatform({
    linux: async () => (await import("./debugger/tracer/linux/main")).runTracer(),
    windows: async () => (await import("./debugger/tracer/windows/main")).runWindowsHelper(),
  }),
  plugins: async () => (await import("./script/plugins/main")).runPlugins(),
  "plugin-thread": async () => (await import("./script/plugins/thread")).runPluginThread(),
  matcher: async () =>
    process.argv.includes("regex")
      ? (await import("./search/regex/engine")).runRegexMatcher()
      : (await import("./search/matcher/yara-engine")).serveYara(),
  sql: async () => (await import("./query/main")).runSql(),
  "debug-reader": async () => (await import("./debuginfo/reader/main")).runDebugReader(),
  "dump-writer": async () => (await import("./debugger/client/core-dump/minidump")).runDumpWriter(),
  memoxide: async () => (await import("./forensics/memoxide/system")).launchMemoxide(),
  "symbol-reader": async () => (await import("./kernel/isf/reader")).runSymbolReader(),
};

/** The first two must let their targets go after the server's death, and the third is no process. */
const UNBOUND_ROLES: readonly string[] = ["tracer", "dump-writer", "plugin-thread"] satisfies Role[];

async function runRole(run: () => Promise<unknown>, [, name = "", serverPid]: string[]): Promise<void> {
  if (!UNBOUND_ROLES.includes(name)) (await import("../native/parent-death")).dieWithParent(Number(serverPid));
  await run();
}

const argv = process.argv.slice(2);
const role = Object.entries(ROLES).find(([name]) => argv[0] === ROLE_FLAG && argv[1] === name)?.[1];
// The server reports a helper's death. A stack on their shared stderr would only hide that.
const fail = (error: unknown): never => {
  console.error(
    `pagewalk: ${argv[1]}: ${error instanceof Error ? ("what" in error ? error.what : error.message) : error}`,
  );
  process.exit(1);
};
if (role) await runRole(role, argv).catch(fail);
else process.exit(await (await import("./cli/dispatch")).dispatch(argv));
