import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fixture, startProcess } from "../support/fixtures";
import { scratchFolder } from "../support/folders";
import { serverImage } from "../support/images";
import { startServer } from "../support/server";
import { shared } from "../support/shared";
import { GIB, needles, startHeap } from "./heap";
import { medians, output, peakMib, timed } from "./measure";
import { mib, ms, times } from "./report";

const ROUNDS = 5;
const KEY = "AKIAIOSFODNN7EXAMPLE";
const [needle] = needles(1);

const ORDINARY = `rule ordinary {
  strings:
    $text = "BEGIN OPENSSH PRIVATE KEY"
    $nocase = "authorized_keys" nocase
    $wide = "powershell" ascii wide
    $word = "xmrig" fullword
    $hex = { 48 31 d2 ?? 48 bb [2-8] 2f 73 68 }
    $regex = /AKIA[0-9A-Z]{16}/
  condition:
    any of them
}`;

// Real sets are mostly text, with some common words and code in it, under conditions that want several strings.
const COMMON = ["/etc/passwd", "User-Agent", "/bin/sh", "socket", "Content-Length", "password", "http://", "chmod"];
const CONDITIONS = [
  "3 of them",
  "uint16(0) == 0x5a4d and filesize < 900KB and 2 of them",
  "uint32(0) == 0x464c457f and all of ($s*)",
  "$s0 or ($common and 2 of ($s*)) or $code",
  "#s1 > 2 and $code or all of them",
];

function generatedRule(index) {
  const digest = (salt) => createHash("sha256").update(`${index} ${salt}`).digest();
  const name = (salt) =>
    digest(salt)
      .toString("base64url")
      .replace(/\W/g, "")
      .slice(0, 7 + (digest(salt)[0] % 14));
  const code = digest("code").toHex();
  const rare = [`/${name("r")}[0-9a-f]{4,12}\\.(php|exe)/`, `"${name("b")}" base64`, `"%s\\\\${name("p")}.dll" wide`];
  const last = index % 100 === 0 ? `"${name("x")}" xor` : rare[index % rare.length];
  return `rule generated${index} {
    strings:
      $s0 = "${name(0)}" fullword ascii
      $s1 = "${name(1)} failed" ascii wide
      $s2 = "${name(2)}" nocase
      $s3 = ${last}
      $common = "${COMMON[index % COMMON.length]}"
      $code = { 48 8b ${code.slice(0, 8)} ?? ?? e8 [4] ${code.slice(8, 14)} [0-6] c3 }
    condition: (${CONDITIONS[index % CONDITIONS.length]}) or all of them
  }`;
}

/** YARA_RULES names a file of rules to measure in place of the generated ones. */
const manyRules = process.env.YARA_RULES
  ? `${ORDINARY}\n${readFileSync(process.env.YARA_RULES, "utf8")}`
  : [ORDINARY, ...Array.from({ length: 499 }, (_, index) => generatedRule(index))].join("\n");

const search = (server, target, query, matches) => () =>
  timed(async () => {
    const { total } = await server.call("mem_search", { ...target, ...query });
    assert(total >= matches, `Only ${total} of ${matches} matches were found`);
  });

async function command(source, target) {
  if (!Bun.which("yara")) return Number.NaN;
  const rules = join(scratchFolder(), "rules.yar");
  writeFileSync(rules, source);
  return timed(async () => assert.match(await output(["yara", "--no-warnings", rules, target]), /^ordinary /m));
}

async function compare(report, server, title, target) {
  const contenders = {
    one: search(server, target, { pattern: needle }, 0),
    rule: search(server, target, { yara: ORDINARY }, 1),
  };
  const { one, rule } = await medians(contenders, ROUNDS);
  const { many } = await medians({ many: search(server, target, { yara: manyRules }, 1) }, 1);
  const rows = [
    ["pagewalk, 1 pattern", one],
    ["pagewalk, a rule of 6 strings", rule],
    ["`yara`, that rule", await command(ORDINARY, target.pid ?? target.image_path)],
    ["pagewalk, 500 rules", many],
    ["`yara`, those rules", await command(manyRules, target.pid ?? target.image_path)],
  ];
  report.heading(`YARA on ${title}`);
  report.table(
    ["Search", "Time", "Against 1 pattern"],
    rows.map(([name, time]) => [name, ms(time), times(time / one)]),
  );
  report.targets([{ name: "An ordinary rule against 1 pattern", value: rule / one, atMost: 6 }]);
}

async function startRegions(layout, parts) {
  const child = startProcess([fixture("bench-regions.c", ["-O2", "-pthread"]), layout, String(parts), KEY]);
  await child.readLine();
  return child;
}

async function regions(report, server) {
  await using one = await startRegions("one", 10_000);
  await using apart = await startRegions("apart", 10_000);
  await using adjacent = await startRegions("adjacent", 10_000);
  await using threads = await startRegions("threads", 5000);
  const run = ({ pid }, matches) => search(server, { pid }, { yara: ORDINARY }, matches);
  const contenders = {
    one: run(one, 10_000),
    apart: run(apart, 10_000),
    adjacent: run(adjacent, 10_000),
    threads: run(threads, 5000),
  };
  const time = await medians(contenders, 3);
  report.heading("YARA on many regions");
  report.text("The same rule, with a match in every 16 KiB or on every stack.");
  report.table(
    ["Process", "Time"],
    [
      ["156 MiB in one region", ms(time.one)],
      ["In 10,000 regions, with gaps", ms(time.apart)],
      ["In 10,000 adjacent regions", ms(time.adjacent)],
      ["5,000 threads", ms(time.threads)],
    ],
  );
  report.targets([
    { name: "10,000 regions with gaps against one", value: time.apart / time.one, atMost: 2 },
    { name: "10,000 adjacent regions against one", value: time.adjacent / time.one, atMost: 2 },
  ]);
}

async function footprint(report) {
  const available = 1024 * Number(readFileSync("/proc/meminfo", "utf8").match(/MemAvailable:\s*(\d+)/)[1]);
  let peak = Number.NaN;
  if (available > 11 * GIB) {
    await using server = await startServer();
    await using heap = await startHeap("random", 10 * GIB, [Buffer.from(KEY).toHex()]);
    await search(server, { pid: heap.pid }, { yara: manyRules }, 1)();
    peak = peakMib(server.pid);
  }
  report.targets([{ name: "The server's peak, after 500 rules on 10 GiB", value: peak, atMost: 250, format: mib }]);
}

export default async function (report) {
  await using server = await startServer();
  {
    await using heap = await startHeap("random", GIB, [Buffer.from(KEY).toHex()]);
    await compare(report, server, "1 GiB of random bytes", { pid: heap.pid });
  }
  if (existsSync(shared("linux-images/server")))
    await compare(report, server, "the 1 GiB server image", { image_path: serverImage("planted") });
  await regions(report, server);
  await footprint(report);
}
