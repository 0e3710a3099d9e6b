import { LRUCache } from "lru-cache";
import { limits } from "../../../generated/limits";
import { ToolError } from "../../support/errors";
import type { LiveTarget, ProcessIdentity } from "../target";
import { Patches } from "./patches";
import { goneError } from "./refusals";
import { liveSystem } from "./system";

/** Opens running processes, and remembers which process each pid meant, so that a reused pid is noticed. */
export class LiveProcesses {
  readonly patches = new Patches();
  /** Bounded by size, since `max` would allocate every slot at start-up. */
  private readonly startTimes = new LRUCache<number, string>({
    maxSize: limits.remembered_pids,
    sizeCalculation: () => 1,
  });
  private readonly openTarget = liveSystem.opener(this.patches);

  /** Cheap: regions and symbols load on first use. Throws `target_gone`. */
  open(pid: number): LiveTarget {
    const startTime = this.startTimes.get(pid) ?? firstSight(pid);
    this.startTimes.set(pid, startTime);
    return this.openExactly({ pid, startTime });
  }

  openExactly(identity: ProcessIdentity): LiveTarget {
    return this.openTarget(identity);
  }

  /** Nothing if the pid is free or its process is a zombie. A reused pid still throws. */
  openUnlessExited(pid: number): LiveTarget | undefined {
    const isAlive = (): boolean => liveSystem.find(pid)?.hasExited === false;
    try {
      return isAlive() ? this.open(pid) : undefined;
    } catch (error) {
      // It may have exited between the two looks.
      if (isAlive()) throw error;
      return undefined;
    }
  }

  /** As `openUnlessExited`, but never a process that has taken the pid since that was called. */
  reopenUnlessExited(pid: number): LiveTarget | undefined {
    return this.startTimes.has(pid) ? this.openUnlessExited(pid) : undefined;
  }

  /** Accepts whichever process has this pid now. */
  adopt(pid: number): void {
    const found = liveSystem.find(pid);
    if (!found) return;
    if (liveSystem.processOf(pid) === pid) this.startTimes.set(pid, found.startTime);
    else this.startTimes.delete(pid);
  }
}

export function refuseThreadId(id: number): void {
  const pid = liveSystem.processOf(id);
  if (pid !== id) throw new ToolError("invalid_argument", `${id} is a thread of process ${pid}`, `Use pid ${pid}`);
}

function firstSight(pid: number): string {
  refuseThreadId(pid);
  const found = liveSystem.find(pid);
  if (!found) throw goneError(`No process has pid ${pid}`);
  return found.startTime;
}
