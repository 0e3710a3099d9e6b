// The server's end of a matcher process.
import { limits } from "../../../generated/limits";
import { ToolError } from "../../support/errors";
import { type HelperProcess, startRole } from "../../support/helper-process";

/** A matcher's last reply, to a query that it cannot run. */
export interface Refusal {
  readonly kind: "refused";
  readonly what: string;
  readonly next: string;
}

let running = 0;

/** Counts a search against the matchers limit, however many processes it starts. */
export function matcherSlot(): Disposable {
  if (running >= limits.matchers) {
    const what = `${running} regex or YARA searches are running, which is the matchers limit`;
    throw new ToolError("limit_exceeded", what, "Wait for one to end, or cancel one with memory_cancel_job");
  }
  running++;
  return { [Symbol.dispose]: () => void running-- };
}

const isRefusal = (reply: { readonly kind: string }): reply is Refusal => reply.kind === "refused";

/** Aborting the signal, or disposing of this, kills it. */
export class MatcherProcess<Request extends object, Reply extends { readonly kind: string }> implements Disposable {
  private readonly helper: HelperProcess<Request, Reply | Refusal>;

  constructor(
    private readonly signal: AbortSignal,
    args: readonly string[] = [],
  ) {
    signal.throwIfAborted();
    this.helper = startRole("matcher", { signal, args });
  }

  send(request: Request, bytes?: Uint8Array): void {
    this.helper.send(request, bytes);
  }

  /** Throws if the matcher refuses the query, or has ended. */
  async receive(): Promise<Reply> {
    const reply = await this.helper.receive();
    this.signal.throwIfAborted();
    if (!reply) {
      const what = `The process that runs the query ${await this.helper.death()}`;
      throw new ToolError("unavailable", what, "Call again; if it ends again, simplify the query or narrow the scope");
    }
    if (isRefusal(reply)) throw new ToolError("invalid_argument", reply.what, reply.next);
    return reply;
  }

  [Symbol.dispose](): void {
    this.helper[Symbol.dispose]();
  }
}
