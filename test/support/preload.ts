import { afterAll, setDefaultTimeout } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildNative } from "../../codegen/build/native";
import { removeScratch, root, scratchFolder } from "./folders";
import { exclusively } from "./lock";

const TIMEOUT_MS = 60_000;

// bunfig.toml has no setting for the timeout, and setDefaultTimeout lasts for one file: so set it as each file loads.
// It would override --timeout, which Bun leaves out of process.argv.
if (!readFileSync("/proc/self/cmdline", "utf8").includes("\0--timeout")) {
  Bun.plugin({
    name: "default-timeout",
    setup(build) {
      build.onLoad({ filter: /\.test\.ts$/ }, ({ path }) => {
        setDefaultTimeout(TIMEOUT_MS);
        return { contents: readFileSync(path, "utf8"), loader: "ts" };
      });
    },
  });
}
process.env.PAGEWALK_HOME = scratchFolder("home");
exclusively(join(root, "native/build/linux"), () => buildNative(root, "linux"));
// In a worker this hook would run after each file.
if (!process.env.PAGEWALK_TEST_SCRATCH) afterAll(removeScratch, TIMEOUT_MS);
