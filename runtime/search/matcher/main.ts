// The matcher role. A regular expression or YARA rule cannot be interrupted, so it runs in a process that can be killed.

import { limits } from "../../../generated/limits";
import { ToolError } from "../../support/errors";
import { ServerLink } from "../../support/helper-process";
import type { Label } from "../hits";
import { PIECE_BYTES, SlidingWindows } from "../pieces";
import type { Doubt, Findings, Reply, Request, WireHit } from "./protocol";
import { RegexEngine } from "./regex-engine";

const HITS_PER_REPLY = 1024;

const server = new ServerLink<Request, Reply>();

class Reporter implements Findings {
  private readonly labelIndexes = new Map<string, number>();
  private labels: Label[] = [];
  private hits: WireHit[] = [];

  hit(address: bigint, label: Label, bytes?: Uint8Array): void {
    const key = `${label.rule} ${label.string}`;
    let index = this.labelIndexes.get(key);
    if (index === undefined) {
      index = this.labelIndexes.size;
      this.labelIndexes.set(key, index);
      this.labels.push(label);
    }
    const preview = bytes?.subarray(0, limits.match_preview_bytes).toHex();
    const start = address.toString();
    this.hits.push(preview === undefined ? [start, index, 0] : [start, index, bytes?.length ?? 0, preview]);
    if (this.hits.length === HITS_PER_REPLY) this.flush();
  }

  doubt(doubt: Doubt, where: string): void {
    server.send({ kind: "doubt", doubt, where });
  }

  flush(): void {
    if (this.hits.length > 0) server.send({ kind: "hits", labels: this.labels, hits: JSON.stringify(this.hits) });
    this.labels = [];
    this.hits = [];
  }
}

function serve(): void {
  const buffer = new Uint8Array(PIECE_BYTES);
  const start = server.receive();
  if (start.kind !== "start") throw new Error("The matcher's first request must be start");
  const engine = new RegexEngine(start.query.source, start.query.ignoreCase);
  const windows = new SlidingWindows(engine.windowBytes, engine.overlapBytes);
  const reporter = new Reporter();
  for (;;) {
    reporter.flush();
    server.send({ kind: "ready" });
    const request = server.receive();
    const completed =
      request.kind === "memory"
        ? windows.add(
            request.address,
            request.length,
            request.isZeroes ? undefined : server.receiveRaw(buffer.subarray(0, request.length)),
          )
        : windows.endRun();
    for (const window of completed) engine.search(window, reporter);
  }
}

export async function runMatcher(): Promise<void> {
  if (process.argv.at(-1) === "yara") return (await import("./yara-engine")).serveYara();
  try {
    serve();
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    server.send({ kind: "refused", what: error.what, next: error.next });
  }
}
