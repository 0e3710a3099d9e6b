// A program in a real pseudo-terminal, and the screen that a person would see.
import { Terminal } from "@xterm/headless";
import { eventually } from "./fixtures";
import { scratchFolder } from "./folders";

export function inTerminal(argv, { columns = 80, env = {}, cwd = scratchFolder() } = {}) {
  const screen = new Terminal({ cols: columns, rows: 24, scrollback: 100_000, allowProposedApi: true });
  const home = env.PAGEWALK_HOME ?? scratchFolder("home");
  const closed = Promise.withResolvers();
  let raw = "";
  const decoder = new TextDecoder();
  const child = Bun.spawn(argv.map(String), {
    cwd,
    env: { PATH: process.env.PATH, TERM: "xterm-256color", LANG: "C.UTF-8", PAGEWALK_HOME: home, ...env },
    terminal: {
      cols: columns,
      rows: 24,
      data(_, bytes) {
        raw += decoder.decode(bytes, { stream: true });
        screen.write(bytes);
      },
      exit: closed.resolve,
    },
  });
  screen.onData((reply) => child.terminal.write(reply));
  const lines = () => Array.from({ length: screen.buffer.active.length }, (_, at) => screen.buffer.active.getLine(at));
  const text = () =>
    lines()
      .map((line) => line.translateToString(true))
      .join("\n")
      .trimEnd();
  return {
    child,
    home,
    text,
    raw: () => raw,
    /** Whether the terminal had to break a line that was too long. */
    overflowed: () => lines().some(({ isWrapped }) => isWrapped),
    type: (keys) => child.terminal.write(keys),
    async sees(pattern) {
      await eventually(() => pattern.test(text()), 30_000).catch(() => {
        throw new Error(`The screen does not show ${pattern}:\n${text()}`);
      });
      return pattern.exec(text());
    },
    async ended() {
      await Promise.all([child.exited, closed.promise]);
      await new Promise((resolve) => screen.write("", resolve));
      return child.exitCode;
    },
    async [Symbol.asyncDispose]() {
      child.kill("SIGHUP");
      await child.exited;
      child.terminal.close();
    },
  };
}
