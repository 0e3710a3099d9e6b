import type { HookSymbols } from "../debugger/client/hooks/names";
import type { Stepper } from "../debugger/client/stepping/stepper";
import type { Tracer } from "../debugger/client/tracer";
import type { DebugInfo } from "../debuginfo/debug-info";
import type { Forensics } from "../forensics/forensics";
import type { ImageSession } from "../forensics/sessions/session";
import type { Plugins } from "../script/plugins/plugins";
import type { Scripting } from "../script/scripting";
import type { Searches } from "../search/refine";
import type { InnerCalls } from "../server/pipeline";
import type { ServerState } from "../server/state";
import type { Cores } from "../targets/core/cores";
import type { LiveProcesses } from "../targets/live/processes";
import type { CoreTarget, LiveTarget, Target } from "../targets/target";

/** What lasts from one call to the next. `runtime/binding.ts` builds it. */
export interface Services extends ServerState {
  readonly cores: Cores;
  readonly forensics: Forensics;
  readonly inner: InnerCalls;
  readonly plugins: Plugins;
  readonly processes: LiveProcesses;
  readonly scripting: Scripting;
  readonly searches: Searches;
  readonly tracer: Tracer;
  readonly debugInfo: DebugInfo;
  readonly hookSymbols: HookSymbols;
  readonly stepper: Stepper;
}

/** Fills in the generated handler types: `const handler: MemReadHandler<Host>`. */
export interface Host {
  services: Services;
  none: undefined;
  live: LiveTarget;
  core: CoreTarget;
  image: ImageSession;
  image_memory: Target;
}
