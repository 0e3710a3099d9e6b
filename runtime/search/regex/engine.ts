// The matcher's side of a search by regex. It knows parts of a text, and nothing of addresses.
import { bufferOf } from "../../memory/values";
import { invalidArgument, ToolError } from "../../support/errors";
import { ServerLink } from "../../support/helper-process";
import type { Refusal } from "../matcher/process";
import { flagsOf, type RegexQuery } from "../matcher/regex-syntax";

export type Request =
  | { readonly kind: "start"; readonly query: RegexQuery }
  | {
      readonly kind: "search";
      /** How many raw bytes follow. With none, the text is that of the request before. */
      readonly textBytes: number;
      /** For each part: its start and end in the text, and then from and before where in it a match may start. */
      readonly parts: Uint32Array;
      readonly most: number;
    };

export interface Reply {
  readonly kind: "matches";
  /** For each match: the number of its part, its start in that part, and its length or `GAVE_UP`. */
  readonly matches: Uint32Array;
}

export const GAVE_UP = 0xffffffff;

/** Finds leftmost matches that do not overlap, reading each byte as one Latin-1 character. */
export class RegexEngine {
  private regex = /$/g;
  private text = "";

  answer(request: Request, bytes?: Uint8Array): Reply {
    if (bytes) this.text = bufferOf(bytes).toString("latin1");
    if (request.kind === "start") this.compile(request.query);
    const found = request.kind === "search" ? this.search(request.parts, request.most) : [];
    return { kind: "matches", matches: Uint32Array.from(found) };
  }

  private compile(query: RegexQuery): void {
    if (new RegExp(query.source, flagsOf(query)).test(""))
      throw invalidArgument("regex matches empty text", "Make it need at least one byte, such as with + for *");
    // JavaScriptCore reports "no match" when it gives up backtracking. With `|$` a finished search always matches.
    this.regex = new RegExp(`(?:${query.source})|$`, `g${flagsOf(query)}`);
  }

  private search(parts: Uint32Array, most: number): number[] {
    const found: number[] = [];
    for (let part = 0; 4 * part < parts.length; part++) {
      const text = this.text.slice(parts[4 * part], parts[4 * part + 1]);
      const before = parts[4 * part + 3] ?? 0;
      for (let at = parts[4 * part + 2] ?? 0; at < before; ) {
        this.regex.lastIndex = at;
        const match = this.regex.exec(text);
        if (match && match.index >= before) break;
        found.push(part, match?.index ?? at, match?.[0].length ?? GAVE_UP);
        if (found.length === 3 * most) return found;
        at = match ? match.index + Math.max(1, match[0].length) : before;
      }
    }
    return found;
  }
}

export async function runRegexMatcher(): Promise<void> {
  const server = new ServerLink<Request, Reply | Refusal>();
  const engine = new RegexEngine();
  let buffer = new Uint8Array();
  try {
    for (;;) {
      const request = server.receive();
      const length = request.kind === "search" ? request.textBytes : 0;
      if (length > buffer.length) buffer = new Uint8Array(2 * length);
      server.send(engine.answer(request, length > 0 ? server.receiveRaw(buffer.subarray(0, length)) : undefined));
    }
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    server.send({ kind: "refused", what: error.what, next: error.next });
  }
}
