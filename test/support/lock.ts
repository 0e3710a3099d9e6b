import { dlopen } from "bun:ffi";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";

const LOCK_EX = 2;
const { flock } = dlopen("libc.so.6", { flock: { args: ["i32", "i32"], returns: "i32" } }).symbols;

/** Runs `work` while no other test process holds the lock for this path. */
export function exclusively(path, work) {
  mkdirSync(dirname(path), { recursive: true });
  const lock = openSync(`${path}.lock`, "w");
  try {
    // A signal ends the wait early.
    while (flock(lock, LOCK_EX) !== 0);
    return work();
  } finally {
    closeSync(lock);
  }
}
