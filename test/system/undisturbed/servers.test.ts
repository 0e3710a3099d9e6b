// Debian's own servers, on loopback, under a workload whose every answer is checked.
import { afterAll, beforeAll, expect } from "bun:test";
import { chownSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RedisClient, SQL } from "bun";
import { eventually } from "../../support/fixtures";
import { scratchFolder } from "../../support/folders";
import { testIf, testWith } from "../../support/needs";
import { startServer } from "../../support/server";
import { look } from "./support";

const TOOLS = ["backtrace", "crash_report", "backtrace", "core_dump", "mem_search"];
const LOOKS_AT_EACH = 30;
const NOBODY = 65534;

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

function freePort() {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** `signal` is the one that makes it end its own children. */
function startDaemon(argv, signal) {
  const child = Bun.spawn(argv, { stdout: "ignore", stderr: "ignore" });
  const end = async () => void (await Promise.all([child.kill(signal), child.exited]));
  return { pid: child.pid, child, [Symbol.asyncDispose]: end };
}

const childrenOf = (pid) => (readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? []).map(Number);
const succeeds = (attempt) => attempt().then(Boolean, () => false);
const randomBytes = (length) => Buffer.from(crypto.getRandomValues(new Uint8Array(length)));

/** Runs `work` in two loops, and meanwhile looks at each process ten times a second, or as often as this machine can. */
async function whileLookingAt(pids, work) {
  let [isLooking, rounds] = [true, 0];
  async function looks(pid) {
    for (let count = 0; count < LOOKS_AT_EACH; count++) {
      const [answer] = await Promise.all([look(server, TOOLS[count % TOOLS.length], pid), Bun.sleep(100)]);
      if (TOOLS[count % TOOLS.length] === "backtrace") expect(answer.rows[0].frames.length).toBeGreaterThan(2);
    }
  }
  async function load() {
    while (isLooking) await work(rounds++);
  }
  const looking = Promise.all(pids.map(looks)).finally(() => {
    isLooking = false;
  });
  await Promise.all([looking, load(), load()]);
  expect(rounds).toBeGreaterThan(10);
  return rounds;
}

testWith("redis-server")("redis loses nothing", async () => {
  const [folder, port] = [scratchFolder("redis"), freePort()];
  const options = `--bind 127.0.0.1 --port ${port} --dir ${folder} --appendonly yes --logfile log --loglevel warning`;
  await using redis = startDaemon(["redis-server", ...options.split(" ")], "SIGKILL");
  const client = new RedisClient(`redis://127.0.0.1:${port}`);
  await eventually(() => succeeds(() => client.send("PING", [])));
  const logged = readFileSync(join(folder, "log"), "utf8");
  const rounds = await whileLookingAt([redis.pid], async (round) => {
    const [key, value] = [`key${round % 16}`, randomBytes(round % 20 === 0 ? 400_000 : 500).toHex()];
    await client.set(key, value);
    expect((await client.get(key)) === value).toBe(true);
    await client.incr("count");
  });
  expect(await client.get("count")).toBe(String(rounds));
  expect(readFileSync(join(folder, "log"), "utf8")).toBe(logged);
  client.close();
});

testWith("nginx")("nginx loses nothing", async () => {
  const [folder, port] = [scratchFolder("nginx"), freePort()];
  const content = randomBytes(3_000_000);
  writeFileSync(join(folder, "file"), content);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const places = `location /sent/ { alias ${folder}/; sendfile on; } location /copied/ { alias ${folder}/; }`;
  const http = `access_log off; ${paths.join(" ")} server { listen 127.0.0.1:${port}; ${places} }`;
  writeFileSync(join(folder, "conf"), `daemon off; pid pid; error_log log warn; events {} http { ${http} }`);
  await using nginx = startDaemon(["nginx", "-p", folder, "-c", "conf", "-e", "log"], "SIGTERM");
  const get = async (way) => (await fetch(`http://127.0.0.1:${port}/${way}/file`)).bytes();
  await eventually(() => succeeds(() => get("sent")));
  const workers = childrenOf(nginx.pid);
  await whileLookingAt([nginx.pid, ...workers], async (round) => {
    expect(content.equals(await get(round % 2 ? "sent" : "copied"))).toBe(true);
  });
  expect([childrenOf(nginx.pid), readFileSync(join(folder, "log"), "utf8")]).toEqual([workers, ""]);
});

const [postgres] = new Bun.Glob("lib/postgresql/*/bin/postgres").scanSync({ cwd: "/usr", absolute: true });

testIf(postgres, "PostgreSQL")(
  "PostgreSQL loses nothing",
  async () => {
    const [folder, port] = [scratchFolder("postgres"), freePort()];
    const isRoot = process.getuid() === 0;
    const asUser = isRoot ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
    if (isRoot) chownSync(folder, NOBODY, NOBODY);
    const initdb = [join(postgres, "../initdb"), "-D", folder, "-U", "test", "-A", "trust", "--no-sync", "--no-locale"];
    expect(Bun.spawnSync([...asUser, ...initdb], { cwd: folder }).exitCode).toBe(0);
    const settings = "listen_addresses=127.0.0.1 unix_socket_directories= shared_buffers=16MB autovacuum=off";
    const options = ["-D", folder, "-p", `${port}`, ...settings.split(" ").flatMap((setting) => ["-c", setting])];
    await using database = startDaemon([...asUser, postgres, ...options], "SIGQUIT");
    const open = () => new SQL(`postgres://test@127.0.0.1:${port}/postgres`, { max: 1 });
    await eventually(async () => {
      await using trial = open();
      return await succeeds(() => trial`create table notes (id int primary key, body text)`);
    }, 60_000);
    await using sql = open();
    const [{ pid: backend }] = await sql`select pg_backend_pid() as pid`;
    const { pid: walWriter } = await eventually(
      async () => (await sql`select pid from pg_stat_activity where backend_type = 'walwriter'`)[0],
    );
    expect(childrenOf(database.pid)).toEqual(expect.arrayContaining([backend, walWriter]));
    const rounds = await whileLookingAt([database.pid, backend, walWriter], async (round) => {
      const body = randomBytes(round % 50 === 0 ? 300_000 : 200).toHex();
      await sql`insert into notes values (${round}, ${body})`;
      expect((await sql`select body from notes where id = ${round}`)[0].body === body).toBe(true);
    });
    const [last] = await sql`select count(*)::int as count, pg_backend_pid() as pid from notes`;
    expect(last).toEqual({ count: rounds, pid: backend });
  },
  180_000,
);
