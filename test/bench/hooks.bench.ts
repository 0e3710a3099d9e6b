import { existsSync } from "node:fs";
import { join } from "node:path";
import { fixture, startProcess } from "../support/fixtures";
import { root } from "../support/folders";
import { startServer } from "../support/server";
import { medians, output } from "./measure";

const FRIDA = "frida==17.26.2";
const ROUNDS = 5;
const CALLS = { pagewalk: 50_000, gdb: 2000, frida: 50_000 };
const CASES = [
  { name: "Entry", exit: false, bytes: 0 },
  { name: "Entry and exit", exit: true, bytes: 0 },
  { name: "Entry, with a buffer", exit: false, bytes: 64 },
  { name: "Entry and exit, with a buffer", exit: true, bytes: 64 },
];

const program = () => fixture("timed-calls.c", ["-O2"]);

/** A Python that has Frida, or nothing if it cannot be installed. */
async function fridaPython() {
  const folder = join(root, "test/.cache/frida");
  const python = join(folder, "bin/python");
  try {
    if (!existsSync(python)) await output(["python3", "-m", "venv", folder]);
    await output([python, "-m", "pip", "install", "--quiet", FRIDA]);
    return python;
  } catch (error) {
    console.error(error.message);
  }
}

/** The fixture, which times its own calls. `prefix` is a debugger's command line. */
async function startSubject(prefix = []) {
  const subject = startProcess([...prefix, program()]);
  const hits = [];
  async function wordAfter(word) {
    for (;;) {
      const [first, value] = (await subject.readLine()).split(" ");
      if (first === word) return value;
      if (first === "hit") hits.push(value);
    }
  }
  async function nanosecondsEach(calls) {
    await subject.writeLine(calls);
    return Number(await wordAfter("took")) / calls;
  }
  return { ...subject, address: await wordAfter("ready"), nanosecondsEach, takeHits: () => hits.splice(0).length };
}

/** A round counts only if every call in it was recorded. */
const checked = (name, subject, calls, recorded) => async () => {
  const each = await subject.nanosecondsEach(calls);
  const count = await recorded();
  if (count !== calls) throw new Error(`${name} recorded ${count} of ${calls} calls`);
  return each;
};

async function ours(stack, server, { exit, bytes }) {
  const subject = stack.use(await startSubject());
  const { pid, address } = subject;
  // The peers do not read the string argument.
  const capture = { names: false, on: exit ? "exit" : "entry", ...(bytes && { buffer: "arg2", length: "arg3" }) };
  await server.call("hook_add", { pid, address, ...capture, ring_bytes: 16 << 20, allow_write: true });
  return checked("pagewalk", subject, CALLS.pagewalk, async () => {
    let rows = 0;
    for (let unread = 1; unread > 0; ) {
      const read = await server.call("hook_read", { pid, max_rows: CALLS.pagewalk, limit: 1 });
      rows += read.total;
      unread = read.unread;
    }
    return rows;
  });
}

async function gdb(stack) {
  const commands = ["-ex", 'dprintf *visit,"hit %ld\\n",$rdi', "-ex", "run"];
  const subject = stack.use(await startSubject(["gdb", "-nx", "-batch", ...commands]));
  return checked("gdb", subject, CALLS.gdb, subject.takeHits);
}

async function frida(stack, python, language, { exit, bytes }) {
  const subject = stack.use(await startSubject());
  const settings = [subject.pid, subject.address, language, Number(exit), bytes, CALLS.frida];
  const peer = stack.use(startProcess([python, join(import.meta.dir, "frida-peer.py"), ...settings.map(String)]));
  await peer.readLine();
  return checked("Frida", subject, CALLS.frida, async () => {
    await peer.writeLine();
    return Number(await peer.readLine());
  });
}

/** Nanoseconds that each tool adds to a call. */
async function addedCosts(server, python, one) {
  await using stack = new AsyncDisposableStack();
  const plain = stack.use(await startSubject());
  const contenders = { bare: () => plain.nanosecondsEach(CALLS.pagewalk), pagewalk: await ours(stack, server, one) };
  if (Bun.which("gdb")) contenders.gdb = await gdb(stack);
  for (const language of python ? ["js", "c"] : []) contenders[language] = await frida(stack, python, language, one);
  const { bare, ...costs } = await medians(contenders, ROUNDS);
  return Object.fromEntries(Object.entries(costs).map(([name, cost]) => [name, cost - bare]));
}

export default async function (report) {
  await using server = await startServer(["--toolsets", "all"]);
  const python = await fridaPython();
  const results = [];
  for (const one of CASES)
    results.push({ name: one.name, hasBuffer: one.bytes > 0, ...(await addedCosts(server, python, one)) });

  const shown = (value) => (value === undefined ? "not measured" : `${Math.round(value).toLocaleString("en-US")} ns`);
  report.heading("Inline hooks");
  report.text(
    "Time added to a call, measured inside the program, with every call recorded. pagewalk and Frida store six " +
      "arguments, the thread, the caller and the time; the buffer is 64 bytes. Reading the records is left out. " +
      "gdb's `dprintf` prints one register on entry in every row.",
  );
  report.table(
    ["Hook", "pagewalk", "gdb", "Frida, JavaScript", "Frida, CModule"],
    results.map(({ name, pagewalk, gdb, js, c }) => [name, ...[pagewalk, gdb, js, c].map(shown)]),
  );
  report.targets(
    results.flatMap(({ name, hasBuffer, pagewalk, gdb, c }) => [
      // gdb copies no buffer, so it is no measure for a hook that does.
      ...(hasBuffer ? [] : [{ name: `${name}: gdb's cost over ours`, value: gdb / pagewalk, atLeast: 500 }]),
      { name: `${name}: Frida's CModule's cost over ours`, value: c / pagewalk, atLeast: 1, goal: !hasBuffer },
    ]),
  );
}
