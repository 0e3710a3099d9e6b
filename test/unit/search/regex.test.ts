// A search by regex, with its prefilter and several matchers, against the plain engine over each whole run of memory.
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Coverage } from "../../../runtime/search/coverage";
import { Hits } from "../../../runtime/search/hits";
import { checkRegex, inJavaScript } from "../../../runtime/search/matcher/regex-syntax";
import { RegexEngine } from "../../../runtime/search/regex/engine";
import { prefilterFor } from "../../../runtime/search/regex/factors";
import { searchByMethod } from "../../../runtime/search/regex/search";

const SEED = Number(process.env.SEED ?? 1);
const PAGE = 4096;
const K = 64 << 10;
const BASE = 0xffff8000000fd000n;

function localMatcher() {
  const engine = new RegexEngine();
  let reply;
  return {
    send(request, bytes) {
      reply = engine.answer(request, bytes);
    },
    receive: () => new Promise((resolve) => setImmediate(resolve, reply)),
    [Symbol.dispose]() {},
  };
}

/** Each page is a region. Those in `holes` cannot be read, and those in `gaps` are out of scope. */
async function search(memory, query, { holes = [], gaps = [], isFiltered = true, maxMatches = 1e9 } = {}) {
  const pages = Array.from({ length: memory.length / PAGE }, (_, page) => page).filter((page) => !gaps.includes(page));
  const ranges = pages.map((page) => ({ start: BASE + BigInt(page * PAGE), end: BASE + BigInt((page + 1) * PAGE) }));
  const read = (address, length) => ({ bytes: memory.subarray(Number(address - BASE)).subarray(0, length) });
  function* extents(address) {
    const { bytes } = read(address, PAGE);
    const isHole = holes.includes(Number(address - BASE) / PAGE);
    const kind = isHole ? "missing" : bytes.equals(Buffer.alloc(PAGE)) ? "zeroes" : "bytes";
    yield { kind, address, length: PAGE, bytes, reason: "unreadable" };
  }
  const warnings = [];
  const call = { signal: new AbortController().signal, progress() {}, markPartial: (text) => warnings.push(text) };
  const coverage = new Coverage({ ranges, closedBytes: 0 });
  const prefilter = isFiltered ? prefilterFor(query) : undefined;
  const method = { prefilter, windowBytes: 4 * K, startMatcher: localMatcher, wantsMatcher: (running) => running < 3 };
  const hits = new Hits();
  const isCut = await searchByMethod({ query, space: { read, extents }, coverage, call, maxMatches }, method, hits);
  const found = hits.slice(0, hits.length).map(({ address, length }) => `${address - BASE}+${length}`);
  hits.release();
  return { found: found.join(), isCut, warnings: warnings.sort(), scanned: coverage.scanned, missed: coverage.missed };
}

function plainSearch(memory, { source, ignoreCase }, absent = []) {
  const edges = [-1, ...absent.toSorted((a, b) => a - b), memory.length / PAGE];
  return edges.slice(1).flatMap((page, i) => {
    const start = (edges[i] + 1) * PAGE;
    const text = memory.subarray(start, page * PAGE).toString("latin1");
    const matches = [...text.matchAll(new RegExp(source, ignoreCase ? "gsi" : "gs"))];
    return matches
      .filter(({ index }) => index < text.length)
      .map((match) => `${start + match.index}+${match[0].length}`);
  });
}

const upTo = (max, min = 0) => fc.noBias(fc.integer({ min, max }));
const oneOf = (words) => fc.constantFrom(...words.split(" "));
const { regex } = fc.letrec((tie) => ({
  atom: fc.oneof(
    { maxDepth: 2 },
    oneOf("a a b b c A 1 - \\xe9 \\0 . \\d \\w \\W [ab] [^a] [^\\0] [a-c1] [\\xc9b] [] ab abc \\1"),
    oneOf("a b c ab ba 1 \\w"),
    fc.tuple(oneOf("( (?: (?: (?i: (?-i: (?m:"), tie("regex")).map(([open, inner]) => `${open}${inner})`),
  ),
  term: fc.oneof(
    { maxDepth: 2 },
    { weight: 4, arbitrary: tie("atom") },
    { weight: 3, arbitrary: fc.tuple(tie("atom"), oneOf("? {2} {0,2} {1,6} {2,3}? {0}")).map((all) => all.join("")) },
    oneOf(
      "\\b \\B ^ $ a+ [ab]* \\w+? b{3,} [^\\0c]+ (?:a\\d*)? (?:b-?)+ (?:\\w+-)+ \\s{4} [a1]{0,2000} .{0,70} [ab]{60} [^b]{100}",
    ),
    fc.tuple(oneOf("(?= (?! (?<= (?<!"), tie("regex")).map(([open, inner]) => `${open}${inner})`),
  ),
  regex: fc
    .array(fc.array(tie("term"), { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 2 })
    .map((rows) => rows.map((terms) => terms.join("")).join("|")),
}));
const queryOf = (source, ignoreCase = false) => ({ kind: "regex", source, ignoreCase });

test("any regex finds with its prefilter what the plain engine finds", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."aaabbbcABC1-\n\xe9\xc9"), minLength: 1, maxLength: 12 });
  const text = fc.oneof(
    word,
    word,
    fc.tuple(word, upTo(20, 2)).map(([one, count]) => one.repeat(count)),
  );
  const place = fc.oneof(
    upTo(4 * PAGE),
    fc.tuple(upTo(4), upTo(14)).map(([page, back]) => page * PAGE - back),
  );
  const marks = fc.array(fc.tuple(place, text), { minLength: 20, maxLength: 40 });
  const pages = fc.uniqueArray(upTo(3), { maxLength: 2 });
  let matching = 0;
  const property = fc.asyncProperty(regex, fc.boolean(), marks, pages, async (source, ignoreCase, marks, absent) => {
    const query = queryOf(source, ignoreCase);
    fc.pre(!new RegExp(source, "s").test("") && prefilterFor(query) !== undefined);
    const memory = Buffer.alloc(4 * PAGE);
    for (const [at, text] of marks) memory.write(text, Math.max(0, at), "latin1");
    const result = await search(memory, query, { holes: absent.slice(0, 1), gaps: absent.slice(1) });
    fc.pre(result.warnings.length === 0);
    const found = plainSearch(memory, query, absent).join();
    const [scanned, missed] = [(4 - absent.length) * PAGE, Math.min(1, absent.length) * PAGE];
    expect(result).toEqual({ found, isCut: false, warnings: [], scanned, missed });
    if (found) matching++;
  });
  await fc.assert(property, { seed: SEED, numRuns: 400, endOnFailure: true });
  expect(matching).toBeGreaterThan(150);
});

test("across windows, a prefilter changes no match, and spares a warning only where none is missing", async () => {
  const mark = fc.tuple(upTo(20), upTo(6, -6), oneOf("ab aaaa b abab"));
  const bounded = "aa (?<=a)b ^a|b$ \\bab\\b a\\0{1,60000}b (?=a) \\0{1,50000} a.{0,60000}?b (?<!a\\0{0,99})b";
  const long = "a+b a[^b]* b.*a a\\0*b a\\0+a\\0+b [ab]+\\0{0,9}a";
  const holes = fc.uniqueArray(
    fc.oneof(
      upTo(319),
      upTo(19).map((block) => 16 * block),
    ),
    { maxLength: 2 },
  );
  const marks = fc.array(mark, { maxLength: 14, size: "max" });
  const property = fc.asyncProperty(marks, oneOf(`${bounded} ${long}`), holes, async (marks, source, holes) => {
    const memory = Buffer.alloc(20 * K);
    for (const [block, shift, text] of marks) memory.write(text, Math.min(20 * K, Math.max(0, block * K + shift)));
    const result = await search(memory, queryOf(source), { holes });
    const whole = await search(memory, queryOf(source), { holes, isFiltered: false });
    expect({ ...result, warnings: [] }).toEqual({ ...whole, warnings: [] });
    if (!long.split(" ").includes(source) || whole.warnings.length === 0) expect(result.warnings).toEqual([]);
    if (result.warnings.length === 0) expect(result.found).toBe(plainSearch(memory, queryOf(source), holes).join());
  });
  await fc.assert(property, { seed: SEED, numRuns: 60, endOnFailure: true });
});

test("an unbounded repeat makes the answer partial only near a long run of what it repeats", async () => {
  const memory = Buffer.alloc(20 * K);
  const query = queryOf("\\w+@[^\\n]{2}");
  memory.write("ann@ex", 2 * K);
  expect(await search(memory, query)).toMatchObject({ found: `${2 * K}+6`, warnings: [] });
  memory.fill("a", 5 * K, 19 * K).write("@ex", 19 * K);
  expect((await search(memory, query)).warnings.join()).toContain("may be missing");
});

test.each([
  ["(?:abc)+", "abc".repeat(30_000)],
  ["x(?:a{40000})+", `x${"a".repeat(80_000)}`],
  ["x.{60000}a{9999,}", `x${"a".repeat(70_000)}`],
])("a final repeat that a window's end cuts short makes the answer partial: %s", async (source, text) => {
  const memory = Buffer.alloc(8 * K);
  memory.write(text, 3 * K - 1);
  expect((await search(memory, queryOf(source))).warnings.join()).toContain("regex_match_bytes");
});

test.each([
  ["(?i)ab|c", "ab Ab aB AB c C"],
  ["a(?i)b|c", "ab aB c C"],
  ["(a(?i)b)c", "abc aBc"],
  ["\\Aab?\\zc?|a\\Ac", "a ab"],
  ["(?i)a(?-i)b", "ab Ab"],
  ["(?is)a(?-i:b|c)|(?P<n>c)", "ab Ab ac Ac c C"],
  ["[(?i)|]?a\\(?i?\\)?", "a"],
])("%s means what it does in RE2", (source, expected) => {
  const regex = new RegExp(`^(?:${inJavaScript(queryOf(source)).source})$`);
  const words = "a A ab Ab aB AB ac Ac aC c C abc aBc abC".split(" ").filter((word) => regex.test(word));
  expect(words.sort()).toEqual(expected.split(" ").sort());
});

test("POSIX classes hold the bytes that they do in Perl", () => {
  const names = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit".split(" ");
  const sources = names.flatMap((name) => [`[[:${name}:]]`, `[^-[:${name}:]\\xe9]`, `[\\][:${name}:]-~]`]);
  const ours = sources.map((source) => {
    const query = inJavaScript(queryOf(source));
    checkRegex(query);
    return [...Array(256).keys()].filter((byte) => new RegExp(query.source).test(String.fromCharCode(byte))).join();
  });
  const script = 'for $class (@ARGV) { print join ",", grep { chr =~ /$class/a } 0..255 }';
  const perl = Bun.spawnSync(["perl", "-le", script, ...sources]).stdout.toString();
  expect(ours).toEqual(perl.trim().split("\n"));
});

test.each(["[:alpha:]", "[[:^alpha:]]", "[[:letter:]]", "[+-[:digit:]]"])("%s is refused", (source) => {
  expect(() => checkRegex(inJavaScript(queryOf(source)))).toThrow("plain letters");
});

test.each([true, false])(
  "dense matches keep their step over windows and replies (filtered: %p)",
  async (isFiltered) => {
    const memory = Buffer.alloc(8 * K, "a");
    const all = plainSearch(memory, queryOf("a{7}"));
    for (const maxMatches of [16384, all.length - 1, all.length])
      expect(await search(memory, queryOf("a{7}"), { isFiltered, maxMatches })).toMatchObject({
        found: all.slice(0, maxMatches).join(),
        isCut: maxMatches < all.length,
      });
  },
);

test.each([
  ["AKIA[0-9A-Z]{16}", 1, 20],
  ["\\w+=(?:secret|password)\\d*", 2, 8],
  ["[0-9a-f]{32}", 1, 32],
  ["(?:\\w+\\.)+(?:io|ru)", 2, 5],
  [Array.from({ length: 1000 }, (_, i) => `h${i}\\.example`).join("|"), 1000, 10],
])("regex %# has long factors", (source, count, shortest) => {
  const { patterns } = prefilterFor(queryOf(source));
  expect(patterns).toHaveLength(count);
  expect(Math.min(...patterns.map(({ bytes }) => bytes.length))).toBeGreaterThanOrEqual(shortest - 1);
});
