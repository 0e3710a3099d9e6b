// `npm test`: runs test files on every core. Workers run no exit hook, so their scratch folders lie in this one's.
import { scratchRoot } from "./folders";

const args = process.argv.slice(2);
const timeout = args.some((arg) => arg.startsWith("--timeout")) ? [] : ["--timeout=120000"];
const run = Bun.spawn([process.execPath, "test", "--parallel", "--no-isolate", ...timeout, ...args], {
  env: { ...process.env, PAGEWALK_TEST_SCRATCH: scratchRoot },
  stdio: ["inherit", "inherit", "inherit"],
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => run.kill(signal));
process.exit(await run.exited);
