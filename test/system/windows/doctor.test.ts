import { expect } from "bun:test";
import { testWithWine, windowsCli } from "../../support/wine";

testWithWine(
  "the doctor tries what Windows has on a real child, and warns of the missing engines",
  async () => {
    const { stdout, exitCode } = await windowsCli(["doctor", "--json"]);
    const { checks } = JSON.parse(stdout);
    const named = (wanted) => checks.filter(({ status }) => status === wanted).map(({ name }) => name);
    expect(named("ok"), stdout).toEqual([
      "home",
      "native",
      "run",
      "read",
      "write",
      "search",
      "yara",
      "plugins",
      "specs",
      "settings",
    ]);
    expect(named("warning")).toEqual(["pdb", "volatility", "memoxide"]);
    expect(exitCode).toBe(0);
  },
  120_000,
);
