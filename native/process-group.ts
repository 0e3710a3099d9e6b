// Runs another program so that whatever it starts can be ended with it.
import { byPlatform } from "../runtime/support/platform";
import { nativeFunctions } from "./library";
import { Handle } from "./windows/process-handle";

interface SpawnOptions {
  readonly env?: Record<string, string | undefined>;
  readonly cwd?: string;
}

/** Hold it with `using`. */
export interface ProcessGroup extends Disposable {
  readonly child: Bun.Subprocess<"ignore", "pipe", "pipe">;
  end(): void;
}

const OUTPUT_ONLY = { stdin: "ignore", stdout: "pipe", stderr: "pipe" } as const;

const native = nativeFunctions({ pw_group_open: { args: ["u32"], returns: "u64" } });

function inSession(argv: string[], options?: SpawnOptions): ProcessGroup {
  const child = Bun.spawn(argv, { ...OUTPUT_ONLY, ...options, detached: true });
  const end = (): void => {
    try {
      process.kill(-child.pid, "SIGKILL");
    } catch {
      child.kill("SIGKILL");
    }
  };
  return { child, end, [Symbol.dispose]: () => undefined };
}

function inJob([name = "", ...args]: string[], options?: SpawnOptions): ProcessGroup {
  const program = Bun.which(name, { PATH: process.env.PATH });
  if (!program) throw new Error(`${name} was not found`);
  if (!/\.(exe|com)$/i.test(program))
    throw new Error(`${program} is a script, whose arguments a shell would interpret`);
  const { pw_group_open } = native();
  // Not detached: without a hidden console to inherit, each program that it starts would open a window.
  const child = Bun.spawn([program, ...args], { ...OUTPUT_ONLY, ...options, windowsHide: true });
  const value = BigInt(pw_group_open(child.pid));
  const job = value === 0n ? undefined : new Handle(value);
  const end = (): void => {
    job?.[Symbol.dispose]();
    child.kill("SIGKILL");
  };
  return { child, end, [Symbol.dispose]: end };
}

/** Throws if the program cannot be started. */
export const startGroup: (argv: string[], options?: SpawnOptions) => ProcessGroup = byPlatform({
  linux: inSession,
  windows: inJob,
});
