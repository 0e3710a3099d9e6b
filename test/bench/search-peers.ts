// Each peer must find the needle at the end of the heap. Each returns milliseconds, or NaN if it is not installed.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../support/folders";
import { output, timed } from "./measure";

const bytesOf = (needle) => needle.match(/../g);
const placeOf = (heap, needle) => (heap.address + BigInt(heap.size - needle.length / 2)).toString(16);

function gdbArgv(heap, needle, around = []) {
  const find = `find /b ${heap.address}, +${heap.size}, ${bytesOf(needle).map((byte) => `0x${byte}`)}`;
  const options = ["-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", heap.pid];
  return ["gdb", ...options, ...around, "-ex", find, ...around];
}

export const gdbCommand = (heap, needle) => timedCommand(gdbArgv(heap, needle), placeOf(heap, needle));

/** Only the `find` command is timed: starting and attaching are left out. */
export async function gdbFind(heap, needle) {
  if (!Bun.which("gdb")) return Number.NaN;
  const text = await output(gdbArgv(heap, needle, ["-ex", "shell date +clock=%s%N"]));
  assert(text.includes(placeOf(heap, needle)), `gdb did not find the needle: ${text}`);
  const [start, end] = [...text.matchAll(/clock=(\d+)/g)].map((match) => BigInt(match[1]));
  return Number(end - start) / 1e6;
}

async function timedCommand(argv, expected) {
  if (!Bun.which(argv[0])) return Number.NaN;
  return timed(async () => {
    const text = await output(argv);
    assert(text.includes(expected), `${argv[0]} did not find the needle: ${text.slice(-500)}`);
  });
}

export function scanmem(heap, needle) {
  const commands = `option scan_data_type bytearray;${bytesOf(needle).join(" ")};list;exit`;
  return timedCommand(["scanmem", "--pid", heap.pid, "--command", commands], placeOf(heap, needle));
}

export function yara(heap, needle) {
  const rules = join(scratchFolder(), "needle.yar");
  writeFileSync(rules, `rule needle { strings: $a = { ${needle} } condition: $a }`);
  return timedCommand(["yara", "--print-strings", rules, heap.pid], placeOf(heap, needle));
}

/** Lists every match in a file, as pagewalk does. Its exit code is 1 if there is none. */
export async function ripgrep(regex, path) {
  if (!Bun.which("rg")) return Number.NaN;
  const options = ["--no-config", "--text", "--no-unicode", "--encoding=none", "--only-matching", "--byte-offset"];
  const argv = ["rg", ...options, "--no-line-number", "-e", regex, path];
  return timed(async () => assert((await Bun.spawn(argv, { stdout: "ignore" }).exited) <= 1, "ripgrep failed"));
}
