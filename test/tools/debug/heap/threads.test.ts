// The kernel answers a wait for any thread by going through all of them, so one such wait per thread is quadratic.
import { expect } from "bun:test";
import { fixture, startProcess } from "../../../support/fixtures";
import { testWith } from "../../../support/needs";
import { cli } from "../../../support/server";

const THREADS = 400;

testWith("strace")("a look at many threads waits for any of them far less than once for each", async () => {
  await using program = startProcess([fixture("heap/crowd.c", ["-pthread"]), String(THREADS)]);
  await program.readLine();
  const prefix = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=wait4", "-e", "signal=none"];
  const { stdout, stderr } = await cli(["heap", "--pid", program.pid], { prefix });
  expect(stdout).toMatch(new RegExp(`^1000-byte .* ${THREADS} `, "m"));
  expect(stderr.match(/wait4\(-1/g).length).toBeLessThan(THREADS / 2);
});
