// What a terminal allows: its width, colour, and no control characters from a target.
import { writeOut } from "../support/self";

// Control and direction characters from a target could rewrite the terminal or disguise a name.
const UNSAFE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

export const inert = (text: string): string => text.replace(UNSAFE, escaped);

/** Leaves tabs and line ends as they are. */
export const inertBlock = (text: string): string => text.replace(/[^\n\t]+/g, inert);

/** A closed stderr must not change the exit status. */
export const tell = (text: string): Promise<void> => writeOut(`${inert(text)}\n`, process.stderr).catch(() => {});

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Colour = keyof typeof COLOURS;

const NARROWEST_TEXT = 20;

/** Where one answer's text goes. A pipe has no width and no colour. */
export class Screen {
  /** Set once a cell has been cut. */
  hasCut = false;

  constructor(
    readonly columns = Infinity,
    private readonly hasColour = false,
  ) {}

  static of({ isTTY, columns }: NodeJS.WriteStream): Screen {
    if (!isTTY) return new Screen();
    return new Screen(columns || Infinity, !process.env.NO_COLOR && process.env.TERM !== "dumb");
  }

  paint(colour: Colour | undefined, text: string): string {
    return this.hasColour && colour && text ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text;
  }

  /** Breaks a line between words, and starts what follows with `indent`. A longer word stays whole, to be copied. */
  wrap(line: string, indent: string): string[] {
    if (this.columns - indent.length < NARROWEST_TEXT || Bun.stringWidth(line) <= this.columns) return [line];
    const lines: string[] = [];
    let [current, width] = ["", 0];
    for (const [piece] of line.matchAll(/ *[^ ]+/g)) {
      const size = Bun.stringWidth(piece);
      if (current && width + size > this.columns) {
        lines.push(current);
        current = indent + piece.trimStart();
        width = Bun.stringWidth(current);
      } else [current, width] = [current + piece, width + size];
    }
    return [...lines, current];
  }

  /** A path loses its start, and other text its end. */
  cut(text: string, width: number): string {
    if (Bun.stringWidth(text) <= width) return text;
    this.hasCut = true;
    const isPath = /^(\/|[a-z]:\\)\S*$/i.test(text);
    // A wide character on the edge may take one column too many.
    for (let room = width; ; room--) {
      const kept = isPath ? `…${Bun.sliceAnsi(text, 1 - room)}` : `${Bun.sliceAnsi(text, 0, room - 1)}…`;
      if (Bun.stringWidth(kept) <= width || room <= 2) return kept;
    }
  }
}
