// Compares every variable of every frame with gdb's, member by member.
import { join } from "node:path";

const STRING = /^(["'])((?:\\.|(?!\1).)*)\1(\.\.\.(?: \(\d+ long\))?|<[^>]*>)?/su;

/** Reads a value's `text` back into a tree. */
export function parseText(whole) {
  let rest = whole;
  const take = (pattern) => {
    const match = pattern.exec(rest);
    if (match) rest = rest.slice(match[0].length);
    return match;
  };
  /** From `<` to its partner. */
  const bracketed = () => {
    let [end, depth] = [0, 0];
    do depth += { "<": 1, ">": rest[end - 1] === "-" ? 0 : -1 }[rest[end]] ?? 0;
    while (++end < rest.length && depth > 0);
    return take(new RegExp(`^.{${end}}`, "s"))[0].slice(1, -1);
  };
  const string = () => {
    const match = take(STRING);
    return match && { string: unquote(match[2]), isCut: match[3] !== undefined };
  };
  function group(close) {
    const found = { items: [], isCut: false };
    while (!take(close)) {
      if (take(/^\.\.\./)) found.isCut = true;
      else {
        const before = rest;
        let name = rest[0] === "<" ? bracketed() : take(/^[\w$#]*/)[0];
        if (!take(/^ = /)) [name, rest] = ["", before];
        const item = { ...value(), name };
        const repeats = Number(take(/^ <repeats (\d+) times>/)?.[1] ?? 1);
        for (let count = 0; count < repeats; count++) found.items.push(item);
      }
      take(/^, /);
    }
    return found;
  }
  function value() {
    if (take(/^<no address> -> /)) return { target: value() };
    if (rest[0] === "<") return { missing: bracketed() };
    const flags = take(/^\((\w+(?: \| \w+)+)\)/);
    if (flags) return { word: flags[1] };
    const text = string();
    if (text) return text;
    const word = take(/^[\w.:+-]*/)[0];
    if (take(/^ ?\{/)) return { word, ...group(/^\}/) };
    if (take(/^\(/)) return { word, ...group(/^\)/) };
    if (take(/^\[/)) return { word, ...group(/^\]/) };
    if (!word) throw new SyntaxError(`at ${rest.slice(0, 40)}`);
    if (take(/^ (?=["'])/)) return { word, ...string() };
    if (take(/^ (?=<(?!repeats ))/)) bracketed();
    return { word, target: take(/^ -> /) ? value() : undefined };
  }
  return value();
}

function unquote(text) {
  const parts = text.split(/(\\x..|\\u\{\w+\}|\\.)/).map((part, at) => {
    if (at % 2 === 0) return Buffer.from(part);
    if (part[1] === "x") return Buffer.from(part.slice(2), "hex");
    if (part[1] === "u") return Buffer.from(String.fromCodePoint(Number.parseInt(part.slice(3), 16)));
    return Buffer.from({ 0: "\0", t: "\t", n: "\n", r: "\r" }[part[1]] ?? part[1]);
  });
  return Buffer.concat(parts);
}

const hasValue = (tree) =>
  tree.kind !== "missing" &&
  (tree.members?.length ? tree.members.some(([, one]) => hasValue(one)) : (tree.items?.some(hasValue) ?? true));

/** Yields `equal`, `wrong`, `withheld: why` or `extra` for each part that either side shows. */
function* verdicts(ours, theirs) {
  const judge = (isEqual) => (isEqual ? "equal" : "wrong");
  if (theirs.kind === "library" || theirs.kind === "deep" || theirs.kind === "flexible") return;
  if (ours.missing !== undefined)
    return yield* hasValue(theirs)
      ? [`withheld: ${ours.missing.replace(/0x\w+|\br\w\w?\b|a vector register/g, "…")}`]
      : [];
  switch (theirs.kind) {
    case "missing":
      return yield "extra";
    case "integer": {
      const word = { true: "1", false: "0" }[ours.word] ?? ours.word ?? String(ours.string?.toString().codePointAt(0));
      return yield judge(/^-?\d/.test(word) && BigInt(word) === BigInt(theirs.value));
    }
    case "float": {
      const read = (text) => (theirs.size === 4 ? Math.fround : Number)(Number(text?.replace("inf", "Infinity")));
      return yield judge(
        theirs.size > 8
          ? String(read(ours.word)) === String(read(theirs.value))
          : Object.is(read(ours.word), read(theirs.value)),
      );
    }
    case "enum": {
      const parts = (ours.word || ours.items?.[0]?.word || "?").split(" | ").map((name) => theirs.names[name] ?? name);
      return yield judge(
        parts.every((part) => /^-?\d/.test(part)) &&
          parts.reduce((all, part) => all | BigInt(part), 0n) === BigInt(theirs.value),
      );
    }
    case "pointer":
      // To gdb a Rust reference is a pointer, and pagewalk shows what it refers to.
      if (theirs.mayBeReference && !ours.target && ours.word !== `0x${BigInt(theirs.value).toString(16)}`)
        return yield* verdicts(ours, theirs.target);
      if (theirs.value !== undefined) yield judge(/^0x/.test(ours.word) && BigInt(ours.word) === BigInt(theirs.value));
      if (ours.string && theirs.text !== undefined) {
        const text = Buffer.from(theirs.text.replace(/^((..)*)00$/, "$1"), "hex");
        const length = ours.isCut || text.length >= 255 ? Math.min(ours.string.length - 3, text.length) : undefined;
        yield judge(ours.string.subarray(0, length).equals(text.subarray(0, length)));
      }
      if (ours.target && theirs.target && !ours.target.string) yield* verdicts(ours.target, theirs.target);
      return;
    case "array": {
      if (ours.string) {
        const units = theirs.items.map(({ value }) => Number(value));
        const isNarrow = units.every((unit) => unit >= -128 && unit < 256);
        const shown = ours.isCut
          ? ours.string.subarray(0, -3)
          : Buffer.concat([ours.string, Buffer.alloc(units.length)]);
        return yield* isNarrow
          ? [judge(units.every((unit, at) => at >= shown.length || (unit & 0xff) === shown[at]))]
          : [];
      }
      if (!ours.items || (!ours.isCut && ours.items.length !== theirs.length)) return yield "wrong";
      for (const [at, item] of theirs.items.slice(0, ours.items.length).entries())
        yield* verdicts(ours.items[at], item);
      return;
    }
    default: {
      if (!ours.items) return yield judge(theirs.members.length === 0 || theirs.members.at(-1)[0] === ours.word);
      // Bases without members are not shown, and gdb gives a Rust enum as a struct that holds its variant.
      const isEmpty = ({ members, bases }) => members?.length === bases && members.every(([, one]) => isEmpty(one));
      const members = theirs.members.filter(([, one], at) => at >= (theirs.bases ?? 0) || !isEmpty(one));
      if (ours.word && members.at(-1)?.[0] === ours.word)
        return yield* verdicts({ ...ours, word: "" }, members.at(-1)[1]);
      if (!ours.isCut && ours.items.length !== members.length) return yield "wrong";
      if (members.length === 0) yield "equal";
      for (const [at, item] of ours.items.entries()) {
        const [name, member] = members[at] ?? [];
        if (!member || (item.name && at >= (theirs.bases ?? 0) && item.name !== name)) yield "wrong";
        else yield* verdicts(item, member);
      }
    }
  }
}

export function gdbVariables(args, gdb = ["gdb"]) {
  const settings = ["set auto-load off", "set debuginfod enabled off"].flatMap((one) => ["-iex", one]);
  const { stdout, stderr } = Bun.spawnSync([
    ...gdb,
    "-nx",
    "-batch",
    ...settings,
    ...args,
    "-x",
    join(import.meta.dir, "gdb-values.py"),
  ]);
  const threads = stdout.toString().match(/^THREAD .*/gm);
  if (!threads || stderr.includes("Traceback")) throw new Error(`gdb failed: ${stderr}`);
  return threads.map((line) => JSON.parse(line.slice("THREAD ".length)));
}

/**
 * `target` has `pid`, or `core_path` beside `program`. Of the values that gdb shows, each is `equal`, `wrong`, or
 * `withheld` in whole or part, by reason. `extra` are those that only pagewalk shows, and `library` are containers,
 * which gdb is not asked to print.
 */
export async function compareWithGdb(server, { program, ...target }, gdb = undefined) {
  const counts = { frames: 0, equal: 0, parts: 0, wrong: [], withheld: {}, extra: [], neither: 0, library: 0 };
  const withhold = (why, where) => {
    counts.withheld[why] = [...(counts.withheld[why] ?? []), where];
  };
  for (const { tid, frames } of gdbVariables(
    target.pid ? ["-p", String(target.pid)] : [program, target.core_path],
    gdb,
  )) {
    const { rows } = await server.call("backtrace", { ...target, tid, max_frames: 1024 });
    const ourFrames = rows[0].frames.map((frame, index) => ({ ...frame, index }));
    for (const [at, frame] of frames.entries()) {
      // gdb hides an inlined call that has only just begun, so frames are paired from the outside.
      const isHere = (one) => BigInt(one.address) === BigInt(frame.address);
      const outer = frames.slice(at + 1).filter(isHere).length;
      const index = ourFrames.filter(isHere).at(-1 - outer)?.index;
      if (frame.variables.length === 0) continue;
      if (index === undefined) throw new Error(`No frame matches gdb's ${frame.function} at ${frame.address}`);
      counts.frames++;
      const ours = await server.callAll("variables", { ...target, tid, frame: index, allow_sensitive: true });
      const left = [...ours.rows];
      for (const { name, value } of frame.variables.toSorted((a, b) => b.isArgument - a.isArgument)) {
        const found = left.findIndex((row) => row.name === name);
        const row = found < 0 ? { missing: "not listed" } : left.splice(found, 1)[0];
        const where = `${frame.function} ${name}: ${row.text ?? row.missing} | ${JSON.stringify(value).slice(0, 300)}`;
        if (value.kind === "library") {
          counts.library++;
          continue;
        }
        let all: string[];
        try {
          all = [...verdicts(row.text === undefined ? row : parseText(row.text), value)];
        } catch (error) {
          all = error instanceof SyntaxError && /library/.test(JSON.stringify(value)) ? [] : ["wrong"];
        }
        const withheld = all.find((verdict) => verdict.startsWith("withheld"));
        counts.parts += all.filter((verdict) => verdict === "equal").length;
        if (all.includes("wrong")) counts.wrong.push(where);
        else if (withheld) withhold(withheld.slice("withheld: ".length), where);
        else if (all.includes("equal")) counts.equal++;
        else if (all.includes("extra")) counts.extra.push(where);
        else counts[hasValue(value) ? "library" : "neither"]++;
      }
      for (const row of left)
        if (row.text) counts.extra.push(`${frame.function} ${row.name}: ${row.text} | not listed`);
    }
  }
  return counts;
}
