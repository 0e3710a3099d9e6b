// Debian's debuginfod and servers that misbehave, all on loopback.
import { afterAll, beforeAll, expect } from "bun:test";
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { limits } from "../../../../generated/limits";
import { hasKernelCores, kernelCore } from "../../../support/cores";
import { eventually, fixture, startProcess } from "../../../support/fixtures";
import { scratchFolder } from "../../../support/folders";
import { startServer } from "../../../support/server";
import { framesOf, parcel, TOP, testWithCoresAnd, topOf } from "./parcel";

const test = testWithCoresAnd("debuginfod", "unshare", "ip");
let [core_path, debug, id] = ["", "", ""];
const served = scratchFolder("served");

beforeAll(async () => {
  if (!hasKernelCores) return;
  const exe = parcel();
  debug = join(served, "a");
  await Bun.$`objcopy --only-keep-debug ${exe} ${debug} && strip ${exe}`;
  copyFileSync(exe, join(served, "b"));
  [, id] = /Build ID: (\w+)/.exec(await Bun.$`readelf -n ${exe}`.text());
  core_path = kernelCore([exe]);
  rmSync(exe);
});

const mocks = [];
afterAll(() => Promise.all(mocks.map((mock) => mock.stop(true))));

/** `answer` is asked only for the program's debug file. */
function mock(answer) {
  const asked = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      asked.push(request.url);
      return request.url.endsWith(`/buildid/${id}/debuginfo`) ? answer() : new Response("", { status: 404 });
    },
  });
  mocks.push(server);
  return { url: server.url.origin, asked };
}

function cached(home) {
  const folder = join(home, "debug-files");
  return existsSync(folder) ? readdirSync(folder).sort() : [];
}

test("debuginfod gives a lost program and its debug file, which are then read with no network", async () => {
  // It listens on every interface, so it gets a network that has only loopback.
  const script = 'ip link set lo up && exec debuginfod -d :memory: -p 8002 -c 1 -F "$0"';
  await using daemon = startProcess(["unshare", "-n", "sh", "-c", script, served], {
    env: { PATH: process.env.PATH },
    stderr: "ignore",
  });
  const prefix = [Bun.which("nsenter"), "-n", "-t", String(daemon.pid)];
  await eventually(() => readFileSync(`/proc/${daemon.pid}/comm`, "utf8") === "debuginfod\n");
  const has = async (kind) =>
    (await Bun.$`${prefix} curl -sf --noproxy 127.0.0.1 http://127.0.0.1:8002/buildid/${id}/${kind}`.quiet().nothrow())
      .exitCode === 0;
  await eventually(async () => (await has("debuginfo")) && (await has("executable")), 60_000);

  await using server = await startServer([], { prefix, env: { DEBUGINFOD_URLS: "ima:ignore http://127.0.0.1:8002/" } });
  expect(framesOf(await server.call("backtrace", { core_path }))[0].needs).toContain(id);
  expect(cached(server.home)).toEqual([]);
  const report = await server.call("crash_report", { core_path, allow_network: true });
  expect(report).toMatchObject({ complete: true, own_frame: { function: "weigh", line: 18 } });
  expect(cached(server.home)).toEqual([`${id}.debuginfo`, `${id}.executable`]);

  await using offline = await startServer(["--root", join(core_path, ".."), "--root", "/usr/lib"], {
    env: { PAGEWALK_HOME: server.home },
  });
  const answer = await offline.call("backtrace", { core_path });
  expect([topOf(answer), answer.warnings]).toEqual([TOP, undefined]);
});

test("nothing is asked without allow_network, or under --deny network", async () => {
  const { url, asked } = mock(() => new Response(Bun.file(debug)));
  await using server = await startServer(["--deny", "network"], { env: { DEBUGINFOD_URLS: url } });
  await server.call("crash_report", { core_path });
  expect(await server.fail("crash_report", { core_path, allow_network: true })).toMatch(/^denied: .*--deny network/);
  expect(asked).toEqual([]);
});

test("a wrong, cut, huge or failed answer is not kept, and the next server is tried", async () => {
  const huge = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: {
      data: (socket) => void socket.write(`HTTP/1.1 200 OK\r\nContent-Length: ${limits.download_bytes + 1}\r\n\r\nx`),
    },
  });
  mocks.push(huge);
  const bad = [
    mock(() => new Response(Bun.file(fixture("crash/parcel.c", ["-DSHIFTED"])))).url,
    mock(() => new Response(readFileSync(debug).subarray(0, 3000))).url,
    mock(() => new Response("", { status: 503 })).url.replace("//", "//user:hunter2@"),
    `http://127.0.0.1:${huge.port}`,
  ].join(" ");
  await using server = await startServer([], { env: { DEBUGINFOD_URLS: bad } });
  const { complete, warnings } = await server.call("backtrace", { core_path, allow_network: true });
  expect([complete, cached(server.home)]).toEqual([false, []]);
  expect(warnings[0]).toMatch(/another file.*another file.*status 503.*download_bytes/);
  expect(warnings.join()).not.toContain("hunter2");

  const good = mock(() => new Response(Bun.file(debug)));
  await using second = await startServer([], { env: { DEBUGINFOD_URLS: `${bad} ${good.url}` } });
  expect(topOf(await second.call("backtrace", { core_path, allow_network: true }))).toEqual(TOP);
});

test("downloads go through the user's proxy", async () => {
  const [origin, proxy] = [mock(() => new Response("", { status: 500 })), mock(() => new Response(Bun.file(debug)))];
  await using server = await startServer([], { env: { DEBUGINFOD_URLS: origin.url, http_proxy: proxy.url } });
  expect(topOf(await server.call("backtrace", { core_path, allow_network: true }))).toEqual(TOP);
  expect([origin.asked, proxy.asked[0]]).toEqual([[], `${origin.url}/buildid/${id}/debuginfo`]);
});

test("a live process gets its debug file too", async () => {
  const exe = join(scratchFolder(), "game");
  await Bun.$`strip -o ${exe} ${fixture("game.c")}`;
  const files = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(Bun.file(fixture("game.c"))) });
  mocks.push(files);
  await using program = startProcess([exe]);
  await program.readLine();
  await using server = await startServer([], { env: { DEBUGINFOD_URLS: files.url.origin } });
  const names = async (input) =>
    framesOf(await server.call("backtrace", { pid: program.pid, ...input })).map((frame) => frame.function);
  expect(await names({})).not.toContain("main");
  expect(await names({ allow_network: true })).toContain("main");
});
