// Every value that can name a process, a file or code. A word that starts with $ is made by world.ts.
export const PATHS = ["$junk_file", "$empty_file", "$missing_file", "$folder", "$core", "$game"];

/** No separator, scheme or dot, so none can be a path, an address on a network or an option. */
export const INERT_WORDS = [
  "",
  " ",
  "pagewalk",
  "é€😀",
  "\ud83d",
  "a\0b",
  "two\nlines",
  "%s%n",
  "__proto__",
  "constructor",
  "{",
  "(",
  "*",
];

const NOWHERE = ["0", "0xffffffffffffffff", "0x7ffffffff000", "no_such_symbol", "nolib!x", "gold+", "!"];
export const DATA = ["gold", "title", "title+3", "player", ...NOWHERE];
export const FUNCTIONS = ["atoi", "libc!strlen", "libc!abs", ...NOWHERE];
export const ANYWHERE = [...DATA, ...FUNCTIONS, "main", "main+1", "libc", "game.c:27", "game+0x1000", "gold-8"];

export const TARGETS = {
  live: [{ pid: "$program" }, { pid: "$attached_program" }, { pid: "$program_at_entry" }],
  core: [{ core_path: "$core" }, { core_path: "$minidump" }],
  image: [{ image_path: "$windows_image" }],
  image_memory: [{ image_path: "$windows_image" }, { image_path: "$linux_image", pid: 1 }],
};

const EXPRESSIONS = [
  "arg1",
  "arg2",
  "return",
  "cstring",
  "8",
  "-1",
  "u32(arg1)",
  "ptr(rsp+8)",
  "1/0",
  "arg1 >",
  "hits > 2",
];
const TIMES = ["2024-05-01T00:00:00Z", "2024-05-01", "1970", "9999-99-99"];
const RULES = ['rule a { strings: $a = "pagewalk" condition: $a }', "rule b { condition: false }", "rule {"];
const RESULTS = ["$cursor"];

/** Text that means something to an argument of this name. */
export const TEXT = {
  job_id: ["$job"],
  sql: ["SELECT * FROM pslist", "SELECT 1", "SELECT", "DROP TABLE pslist", "SELECT 0x8000000000000000"],
  cursor: RESULTS,
  result_id: RESULTS,
  before_result_id: RESULTS,
  after_result_id: RESULTS,
  uri: ["$artifact"],
  search_id: ["$search"],
  signal: ["SIGTERM", "SIGSTOP", "SIGCONT", "segv", "9", "0", "99"],
  pattern: ["70 61 ?? 65", "7? 61", "??", "0"],
  regex: ["page[a-z]+", "(?<=e)w", "^$", "\\1"],
  yara: RULES,
  yara_rules: RULES,
  module: ["game", "libc", "[heap]", "[stack]"],
  section: [".text", ".data", ".bss"],
  perms: ["r--", "rw-", "rw", "rwx", "---"],
  plugin: ["pslist", "pstree", "cmdline", "windows.info", "list"],
  script: [
    "return 1",
    "print(args)",
    "return args",
    "return read_i32('gold')",
    "error({})",
    "return (",
    "return 0/0",
    "local t = {} t.t = t return t",
  ],
  args: ["1", "1.5", "cstring:7", "out:8", "hex:0", "--pid", "--pid=4"],
  flags: ["--track-origins=yes", "--num-callers=0"],
  identity_fields: ["name", "pid"],
  since: TIMES,
  until: TIMES,
  log: ["true", "{arg1:x}", "{str(arg1)}", "{arg1"],
  ...Object.fromEntries(
    ["condition", "buffer", "buffer2", "length", "length2", "count", "entry_values"].map((name) => [name, EXPRESSIONS]),
  ),
};

/** Keys of a map, by the argument's name. No register that steers the program is among them. */
export const KEYS = { set: ["r11", "xmm7"], params: ["pid"], env: ["SETTING", "A=B"] };
export const ROW_KEYS = ["name", "pid", "kind", "severity", "create_time", "remote_address", "symbol"];
