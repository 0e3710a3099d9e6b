import { windowsFixture, windowsPath } from "../../support/wine";

export const INSTRUMENT = ["--toolsets", "live,instrument"];
export const callable = () => windowsFixture("windows/callable.c");
export const runnable = () => windowsFixture("windows/runnable.c", ["-municode", "-D__USE_MINGW_ANSI_STDIO=0"]);

/** Tools bound to one process of callable.c. */
export function toolsFor(server, pid, more = {}) {
  const call = (name, input) => server.call(name, { pid, ...more, ...input });
  const fail = (name, input) => server.fail(name, { pid, ...more, ...input });
  const rows = async () => (await server.callAll("maps", { pid, limit: 1000 })).rows;
  return {
    pid,
    call,
    fail,
    rows,
    invoke: (address, args, input) => call("call_function", { address, args, returns: "i32", ...input }),
    refuse: (address, args, input) => fail("call_function", { address, args, ...input }),
    /** Executable memory that is no file's. */
    stubs: async () => (await rows()).filter(({ perms, path }) => perms[2] === "x" && !path).length,
    variable: async (address) => (await server.call("mem_read", { pid, address, type: "i32" })).values[0],
  };
}

export async function runCallable(server) {
  const { pid } = await server.call("run", { command: windowsPath(callable()) });
  const io = (input) => server.call("child_io", { pid, ...input });
  // Its pid and its tid, which come a character at a time.
  let stdout = "";
  await eventually(async () => {
    stdout += (await io({ wait_for: "\n" })).stdout;
    return stdout.split("\n").length;
  }, 3);
  const end = () => io({ signal: "KILL", wait_seconds: 20 });
  return { ...toolsFor(server, pid), io, mainTid: Number(stdout.split("\n")[1]), [Symbol.asyncDispose]: end };
}

export async function eventually(look, wanted) {
  for (let tries = 0; ; tries++) {
    const seen = await look();
    if (seen === wanted || tries === 400) return seen;
    await Bun.sleep(25);
  }
}
