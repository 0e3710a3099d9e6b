// The YARA filter against the plain engine, in which YARA-X scans every window and seam.
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { limits } from "../../../generated/limits";
import { modelSpace, searchModel } from "./yara-model";

const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 8);
const pick = (...values) => fc.constantFrom(...values);
const joined = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(""));
const several = (part, minLength, maxLength, between = "") =>
  fc.array(part, { minLength, maxLength }).map((all) => all.join(between));

// Rules and memory are made of the same few words, so that strings match often, and nearly match more often.
const word = pick("abc", "bca", "cab", "MZab", "abab", "xyz1", "Abc");
const wide = (text) => Buffer.from(text, "utf16le").toString("latin1");
const hexOf = (text) => Buffer.from(text).toString("hex");

const textString = joined(
  '"',
  word,
  pick("", "", "", "a", "\\x00", "\\n", "\\t\\\\"),
  '" ',
  pick(
    ...["", "", "nocase", "wide", "wide ascii", "fullword", "wide fullword", "nocase wide ascii fullword", "private"],
    ...["xor", "xor(1-3) wide ascii", "xor(0x02) fullword", "base64", "base64wide", "wide ascii base64"],
    'base64("BACDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")',
  ),
);
const hexPart = fc.oneof(
  word.map(hexOf),
  pick("??", "6?", "?1", "~61", "00", "(61|62 63)", "(?? 61|78 (79|7a))", "/* } */ 61"),
  joined(pick("[2]", "[0-3]", "[1-9]", "[0-300]", "[1-9]", "[0-40]", "[-]"), pick(" 61", " ??", " 61 62")),
);
const hexString = joined("{ ", word.map(hexOf), " ", several(hexPart, 0, 3, " "), " }");
const regexAtom = pick(
  "a",
  "b",
  ".",
  "\\w",
  "\\s",
  "\\D",
  "[a-c]",
  "[^a]",
  "\\x00",
  "(ab|c)",
  "(?:bca|xyz1?)",
  "(ab)",
  "([a-c]{1,3}b)",
  "[\\d\\n-]",
);
const regexTerm = fc.oneof(
  word,
  joined(regexAtom, pick("", "", "?", "{2}", "{1,3}", "{2,5}", "{,4}", "+", "*")),
  joined(regexAtom, pick("", "{0,9}")),
  pick("\\b", "\\B", "", "", "$", "|cab"),
);
const regexString = joined(
  pick("/", "/", "/", "/", "/^", "/\\b"),
  several(regexTerm, 0, 2),
  fc.oneof(word, word, pick("a", "[ab]")),
  several(regexTerm, 0, 2),
  pick("/ ", "/ ", "/i ", "/s "),
  pick("", "", "", "wide", "wide ascii", "fullword", "nocase"),
);
const lazyString = joined("/", word, regexAtom, pick("+?", "*?", "{1,5}?"), word, pick("/", "/s"));
const string = fc.oneof(textString, hexString, regexString, lazyString);

const name = pick("a", "b", "c1");
const small = pick("0", "0", "1", "2", "3", "4", "7", "0x10", "40", "1KB");
const quantity = pick("any", "all", "none", "1", "2", "3", "50%", "0");
const set = pick("them", "($a, $b)", "($c*, $a)", "($*)");
const { condition } = fc.letrec((tie) => ({
  integer: fc.oneof(
    { maxDepth: 2 },
    small,
    small,
    fc.constant("filesize"),
    joined(pick("#", "@", "!"), name),
    joined(pick("@", "!"), name, pick("[1]", "[2]", "[#a + 1]")),
    joined(
      pick("uint8", "int8", "uint16", "uint16be", "int32", "uint32be"),
      "(",
      pick("0", "1", "filesize - 2", "@a", "9000"),
      ")",
    ),
    joined(tie("integer"), pick(" + ", " - ", " * ", " & ", " | ", " ^ "), tie("integer")),
    joined("(", tie("integer"), pick(" \\ 2", " % 3", " << 2", " >> 1", " \\ #b", " % #a"), ")"),
    joined(pick("-", "~"), "(", tie("integer"), ")"),
    joined("(#", name, " in (2..", tie("integer"), "))"),
  ),
  place: fc.oneof(
    joined(" at ", small),
    joined(" at ", tie("integer")),
    joined(" in (", small, "..", pick("filesize", "2KB", "@b"), ")"),
  ),
  condition: fc.oneof(
    { maxDepth: 3 },
    joined("$", name),
    joined("$", name, tie("place")),
    joined(quantity, " of ", set),
    joined(quantity, " of ", set, tie("place")),
    joined(tie("integer"), pick(" == ", " != ", " < ", " <= ", " > ", " >= "), tie("integer")),
    pick("true", "false", "#a", "earlier", "uint16(0) == 0x5a4d", "uint8(9000) == 0"),
    joined("not ", tie("condition")),
    joined("not (", tie("condition"), ")"),
    joined(tie("condition"), pick(" and ", " or "), tie("condition")),
    joined("(", tie("condition"), pick(" and ", " or "), tie("condition"), ")"),
    joined("for ", quantity, " of ", set, " : (", pick("$", "# > 1", "@ < 9", "$ at 0", "! == 3", "$ in (1..20)"), ")"),
    joined("for ", quantity, " i in (1..#", name, ") : (", pick("@a[i] > 9", "$b at @a[i] + 3", "uint8(i) == 97"), ")"),
  ),
}));

const fragment = fc.oneof(
  word,
  word,
  word,
  word.map(wide),
  word.map((text) => text.toUpperCase()),
  pick("a", "b", "c", " ", "\n", "\0", "1", "\0\0\0", "\xff", "a\0", "=", "\t\\"),
  joined(word, pick("", "a")).map((text) => String.fromCharCode(...Buffer.from(text).map((byte) => byte ^ 2))),
  joined(pick("", "1", "12"), word, pick("", "a", "abc")).chain((text) => pick(btoa(text), wide(btoa(text)))),
  pick("-".repeat(150), "~".repeat(400)),
);
const bytes = several(fragment, 1, 30).map((text) => Buffer.from(text, "latin1"));
const rarely = (rare, usual) => fc.oneof({ weight: 1, arbitrary: rare }, { weight: 12, arbitrary: usual });
const part = rarely(
  pick({ zeroes: 16 }, { zeroes: 70_000 }, { missing: 8 }, Buffer.alloc(5000, "a"), Buffer.alloc(9000, "-")),
  bytes,
);
const layout = fc.array(fc.record({ gap: pick(0, 0, 4096), parts: fc.array(part, { minLength: 1, maxLength: 3 }) }), {
  minLength: 3,
  maxLength: 6,
});

/** The filter spares a warning about a string where it has shown that no row depends on it. */
const MAY_BE_SPARED = /yara_string_matches|yara_match_bytes/;

async function compare(regions, source, options) {
  const space = modelSpace(regions);
  const plain = await searchModel(space, source, { ...options, plain: true }).catch((error) => {
    if (!/does not compile/.test(error.message)) throw error;
  });
  if (!plain) return undefined;
  const fast = await searchModel(space, source, options);
  const essence = ({ scans, warnings, ...rest }) => ({
    ...rest,
    warnings: warnings.filter((text) => !MAY_BE_SPARED.test(text)),
  });
  expect(essence(fast)).toEqual(essence(plain));
  if (plain.warnings.length === 0) expect(fast.warnings).toEqual([]);
  return { fast, plain };
}

async function agree(source) {
  const total = { rows: 0, fast: 0, plain: 0 };
  const property = fc.asyncProperty(layout, source, async (regions, text) => {
    const both = await compare(regions, text);
    fc.pre(both !== undefined);
    total.rows += both.plain.rows.length;
    total.fast += both.fast.scans;
    total.plain += both.plain.scans;
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
  // Otherwise the plain engine was compared with itself, or nothing with nothing.
  expect(total.fast).toBeLessThan(total.plain / 2);
  expect(total.rows).toBeGreaterThan(RUNS);
}

const rule = (value, test = "$a", label = "r") => `rule ${label} { strings: $a = ${value} condition: ${test} }`;
const numbered = (make) => (all) => all.map((one, index) => make(one, `r${index}`)).join("\n");

test.each([
  ["text", textString],
  ["hex", hexString],
  ["regex", fc.oneof(regexString, regexString, lazyString)],
])("%s strings match as in the plain engine", (_, values) =>
  agree(fc.array(values, { minLength: 1, maxLength: 3 }).map(numbered((value, label) => rule(value, "$a", label)))),
);

test("conditions hold as in the plain engine", () => {
  const simple = joined('"', word, '"');
  const one = fc.tuple(
    rarely(pick("private ", "global "), fc.constant("")),
    rarely(string, simple),
    simple,
    simple,
    condition,
  );
  const write = ([kind, a, b, c, text], label) => {
    // A string that the condition does not use must be named with an underscore.
    const named = (id) =>
      new RegExp(`[$#@!]${id}\\b|them|\\$\\*`).test(text) || (id === "c1" && text.includes("$c*")) ? id : `_${id}`;
    return `${kind}rule ${label} : tag { meta: m = "}" strings: $${named("a")} = ${a} $${named("b")} = ${b} $${named("c1")} = ${c} condition: ${text} }`;
  };
  const rules = fc.array(one, { minLength: 1, maxLength: 3 }).map(numbered(write));
  return agree(joined(`private ${rule('"xyz1"', "$a", "earlier")}\n`, rules));
});

const region = (...parts) => ({
  gap: 4096,
  parts: parts.map((one) => (typeof one === "string" ? Buffer.from(one, "latin1") : one)),
});

test("a split region gives the same rows, wherever a match lies in the overlap", async () => {
  const size = limits.yara_region_bytes;
  const large = region(
    { zeroes: size - 65_539 },
    "needle needle",
    { zeroes: 65_516 },
    "needle needle",
    { zeroes: 9 },
    "needle",
  );
  const source = `${rule('"needle"', "#a > 2")} ${rule("/ne+dle ?/", "$a", "long")} rule bare { condition: filesize > 9 }`;
  const { fast } = await compare([large, { parts: [Buffer.from(" needle")] }], source);
  expect(fast.rows.filter((row) => row.includes(" r $a"))).toHaveLength(5);
  expect(fast.scans).toBeLessThan(2);
});

test("thousands of regions are decided without a scan of any, and a cut keeps the lowest matches", async () => {
  const regions = Array.from({ length: 4500 }, (_, at) => region(at % 2 ? "MZ needle" : "ZM needle"));
  const source = rule('"needle" fullword', "uint16(0) == 0x5a4d and $a in (1..filesize)");
  const all = await searchModel(modelSpace(regions), source);
  expect([all.rows.length, all.scans]).toEqual([2250, 0]);
  const { fast } = await compare(regions.slice(0, 9), source, { maxMatches: 2 });
  expect([fast.cut, fast.rows]).toEqual([true, all.rows.slice(0, 2)]);
});

test("modules give the same rows, and one for a format is not run where there is no executable", async () => {
  const regions = [
    region("plain text"),
    region("MZ not a program"),
    region(Buffer.from(await Bun.file("/bin/true").bytes())),
  ];
  const conditions = [
    "pe.is_pe",
    "not pe.is_pe",
    'not pe.exports("a")',
    "elf.type == elf.ET_DYN",
    "not (elf.type == 1)",
    'for any s in elf.sections : (s.name == ".text")',
  ];
  const imports = 'import "pe" import "elf"\n';
  const write = numbered((text, label) => `rule ${label} { condition: ${text} }`);
  const { fast } = await compare(regions, imports + write(conditions));
  expect(fast.scans).toBe(2);
  expect(fast.rows.join()).toContain("r5");
});

test("digests and entropy hold as in the plain engine", () => {
  const range = pick("0, filesize", "0, 3", "@a, 3", "@a[2], !a", "1, filesize - 1");
  const odd = pick("0, 0", "2, filesize", "-1, 3", "filesize, 1", "3, -1");
  const digest = fc
    .tuple(pick("md5", "sha1", "sha256"), rarely(odd, range), pick("==", "!="), pick("abc", "abc", "bca", ""))
    .map(([kind, over, is, text]) => `hash.${kind}(${over}) ${is} "${Bun.CryptoHasher.hash(kind, text, "hex")}"`);
  const bound = pick("0.5", "1.5", "1.6", "2.9", "3", "3.5");
  const entropy = joined("math.entropy(", rarely(odd, range), pick(") < ", ") >= ", ") > ", ") != "), bound);
  const one = joined(pick("$a and ", "not $a or not "), fc.oneof(digest, entropy));
  const rules = fc.array(one, { minLength: 1, maxLength: 3 });
  const write = numbered((text, label) => rule('"abc"', text, label));
  return agree(joined('import "math" import "hash"\n', rules.map(write)));
});

test.each([
  [rule('"aaaa"', "#a > 20000"), "yara_string_matches"],
  [rule("/BEGINa+END/"), "yara_match_bytes"],
  [rule("/[B-N]a{1,40000}[B-N]/"), "yara_match_bytes"],
  [rule("/a{3,}END/", "not $a"), "yara_match_bytes"],
])("a warning that bears on the rows is kept: %s", async (source, limit) => {
  const { fast, plain } = await compare([region(`BEGIN${"a".repeat(30_000)}END`)], source);
  expect(fast.warnings.join()).toContain(limit);
  expect(fast.warnings).toEqual(plain.warnings);
});

test.each([
  ["key=\\w?\\w{32}", "x".repeat(32)],
  ["key=[a-z]+[0-9a-f]{32}", "b".repeat(33)],
  ["key=.{0,9}[0-9a-f]{8,40};", `${"b".repeat(8)};`],
  ["key=\\w*?\\w{12,}?;", `${"b".repeat(20)};`],
  ["key=\\w{1,4}.{20};", `${"b".repeat(21)};`],
  ["key=(ab)*(a[b-d]){11}", "ab".repeat(11)],
])("a long repeat after a part of no fixed length is matched: %s", async (regex, value) => {
  const { fast } = await compare([region(`~key=${value}~ key=${value.slice(0, 7)}~`)], rule(`/${regex}/s`));
  expect(fast.rows).toEqual([`4097 r $a ${4 + value.length} key=${value}`]);
});

test.each(["key=.+", ".{0,9}key=", "b.{3}key=", ".{12,14}key=.?"])("a dot stops at a line feed: %s", async (regex) => {
  const text = "ab\nkey=1\nb1\n2key=345\nabcdefghijklkey=\n";
  const lengthAt = (at) => new RegExp(`^(?:${regex})`).exec(text.slice(at))?.[0].length;
  const expected = [...text].flatMap((_, at) => (lengthAt(at) ? [`${4096 + at} r $a ${lengthAt(at)}`] : []));
  const { fast } = await compare([region(text)], rule(`/${regex}/`));
  expect(fast.rows.map((row) => row.split(" ", 4).join(" "))).toEqual(expected);
});

const xs = (count) => "x".repeat(count);

test.each([
  ["/(a|ab)\\w{0,20}z/", `ab${xs(20)}z ab${xs(21)}z`, ["0 23"]],
  ["/a\\w??\\w{0,20}?z/", `a${xs(21)}z a${xs(22)}z`, ["0 23"]],
  ["/key.{0,3}-.{0,130}z/", `key--${xs(130)}z\nkey-${xs(131)}z`, ["0 136"]],
  ["{ 61 [0-3] /* } */ ~62 [20] 63 }", `a${xs(23)}c a${xs(25)}c`, ["0 25"]],
  ["// note\n{ 61 [0-3] 7? [2-25] 63 }", `a${xs(29)}c a${xs(30)}c`, ["0 31"]],
  ["/key.{20}.*/s", `key${xs(25)}`, ["0 28"]],
  ["/a{1,3}K/", "aaaaaaK", ["3 4", "4 3", "5 2"]],
  ["{ 61 62 [0-3] 63 [0-20] 64 65 [-] 66 67 }", `abcc${xs(20)}de${xs(300)}fg`, ["0 328"]],
  ["/https?:\\/\\/[a-z.]{5,40}/", `http://${xs(45)}`, ["0 47"]],
])("a repeat or jump is matched exactly, without a warning: %s", async (value, text, expected) => {
  const { fast } = await compare([region(text)], rule(value));
  const found = fast.rows.map((row) => row.split(" ")).map(([at, , , length]) => `${at - 4096} ${length}`);
  expect([found, fast.warnings]).toEqual([expected, []]);
});

test.each(["/key(a|aa|b){0,12}z/", "/(?s)key.{20}.*/", "/keya?\\w{0,9000}z/"])(
  "a string that cannot be rewritten is named: %s",
  async (value) => {
    const { fast } = await compare([region(`key${"a".repeat(24)}z`)], rule(value));
    expect(fast.warnings).toEqual([expect.stringMatching(/\$a of rule r.*by regex/)]);
  },
);

test("memory that vanishes between the two reads is counted as missed", async () => {
  const space = modelSpace([region("a needle")]);
  const extents = space.extents;
  let calls = 0;
  space.extents = (start, end) => (calls++ === 0 ? extents(start, end) : []);
  expect(await searchModel(space, rule('"needle"'))).toMatchObject({ rows: [], scanned: 0, missed: 8 });
});

test("a rule that the parser drops is an error, not a rule that never holds", async () => {
  const source = rule('"needle"', `${"(".repeat(2000)}$a${")".repeat(2000)}`);
  await expect(searchModel(modelSpace([region("a needle")]), source)).rejects.toThrow("too long or deep");
});

test.each(["uint16(0) == 0x5a4d and $a", "filesize < 3 and $a"])(
  "a string is still found where another rule with it fails %s",
  async (other) => {
    const { plain } = await compare([region("a needle")], `${rule('"needle"', other, "other")} ${rule('"needle"')}`);
    expect(plain.rows).toEqual(["4098 r $a 6 needle"]);
  },
);

test.each(["and false", "rule of thumb"])("a comment goes on past a Unicode line separator: %s", async (rest) => {
  const { fast } = await compare([region("a needle")], rule('"needle"', `$a // note\u2028${rest}\n`));
  expect(fast.rows).toEqual(["4098 r $a 6 needle"]);
});
