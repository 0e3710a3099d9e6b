// The one reader of the text files that people write: specs, settings, scripts, plugins and YARA rules.
import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** Why some bytes are not text. `what` follows the file's name in a message. */
export interface TextFault {
  readonly what: string;
  readonly line: number;
}

const lineOf = (text: string, character: string): number => text.slice(0, text.indexOf(character)).split("\n").length;

/**
 * Also for a file's text that arrives as an argument. Joining files leaves a byte-order mark at the start of a line,
 * and `copy` on Windows a Ctrl-Z at the end.
 */
export const plainText = (text: string): string =>
  (text.endsWith("\x1a") ? text.slice(0, -1) : text).replace(/\r\n?/g, "\n").replace(/^\uFEFF+/gm, "");

/** The WHATWG rule: a byte-order mark decides, or else UTF-8. Every line then ends in `\n`. */
export function decodeText(bytes: Uint8Array): string | TextFault {
  const text = plainText(legacyHookDecode(bytes));
  if (text.includes("\0")) {
    const line = lineOf(text, "\0");
    const causes = "it is UTF-16 with no byte-order mark, UTF-32 or binary, or mixes UTF-8 and UTF-16";
    return { what: `has a NUL in line ${line}: ${causes}`, line };
  }
  // The decoder puts U+FFFD for what it cannot read, but sound UTF-8 may hold that character too.
  if (!text.includes("\uFFFD") || isUtf8(bytes)) return text;
  const line = lineOf(text, "\uFFFD");
  const causes =
    "has a character in another encoding, such as Latin-1 or Windows-1252, or one that is cut short or lost";
  return { what: `is not UTF-8 or UTF-16: line ${line} ${causes}`, line };
}

/** Names the first character that passes for a space or for nothing, as text pasted from a page often has. */
export function oddSpace(text: string): string | undefined {
  const code = /[\u00a0\u2000-\u200b\u202f\u3000]/.exec(text)?.[0].charCodeAt(0);
  if (code === undefined) return undefined;
  return code === 0xa0 ? "a no-break space" : `the special space U+${code.toString(16).toUpperCase()}`;
}
