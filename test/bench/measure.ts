import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../support/folders";

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Milliseconds that `work` took. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/**
 * The median of what each contender returns. They take turns, so that a change in the machine's load falls on all
 * alike. The first round is a warm-up, and is not counted.
 */
export async function medians(contenders, rounds) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++)
    for (const [name, measure] of Object.entries(contenders)) samples[name].push(await measure());
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values.slice(1))]));
}

/** The output of a program that must succeed. */
export async function output(argv) {
  const child = Bun.spawn(argv.map(String), { stdout: "pipe", stderr: "pipe" });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  if (code !== 0) throw new Error(`${argv[0]} exited with ${code}: ${stderr.slice(-500)}`);
  return stdout + stderr;
}

/** A command's JSON answer, and the peak of its largest process in MiB. It gets a new home folder. */
export async function answerAndPeak(argv) {
  const home = scratchFolder("home");
  const peakFile = join(scratchFolder("time"), "peak");
  // A child of this process would inherit its peak.
  const command = ["/usr/bin/time", "-f", "%M", "-o", peakFile, ...argv];
  const child = Bun.spawn(command, { env: { PAGEWALK_HOME: home }, stdout: "pipe", stderr: "inherit" });
  const [text] = await Promise.all([child.stdout.text(), child.exited]);
  return { answer: JSON.parse(text), peak: Number(readFileSync(peakFile, "utf8")) / 1024 };
}

/** The most that a process has had resident, in MiB. */
export const peakMib = (pid) => Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1]) / 1024;

export const childrenOf = (pid) =>
  readdirSync(`/proc/${pid}/task`).flatMap((tid) =>
    readFileSync(`/proc/${pid}/task/${tid}/children`, "utf8").split(" ").filter(Boolean).map(Number),
  );
