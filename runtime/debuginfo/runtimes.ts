// How a language's runtime enters the stack walk.

import type { ThreadState } from "../targets/target";
import type { Stack } from "./debug-info";
import { findPythonStacks } from "./python/stacks";
import type { DebugInfoSession } from "./session";

/** What a runtime in one target knows of its stacks. It lasts for one call. */
export interface LanguageRuntime {
  /**
   * A thread's stack with the runtime's own frames among the native ones. `isTruncated`: the native stack goes on past
   * the frames that were asked for. A frame's index must not depend on how many those were.
   */
  weave(thread: ThreadState, stack: Stack, isTruncated: boolean): Stack | Promise<Stack>;
}

/** Called for every target, before any thread is unwound, so it must cost little where the runtime is absent. */
type RuntimeFinder = (
  session: DebugInfoSession,
  threads: readonly ThreadState[],
) => LanguageRuntime | undefined | Promise<LanguageRuntime | undefined>;

const FINDERS: readonly RuntimeFinder[] = [findPythonStacks];

export async function findRuntimes(
  session: DebugInfoSession,
  threads: readonly ThreadState[],
): Promise<LanguageRuntime[]> {
  const runtimes: LanguageRuntime[] = [];
  for (const find of FINDERS) {
    const runtime = await find(session, threads);
    if (runtime) runtimes.push(runtime);
  }
  return runtimes;
}
