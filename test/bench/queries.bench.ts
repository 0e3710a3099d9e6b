// Regular expressions and lists of indicators, against a search for one pattern.
import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../support/folders";
import { serverImage } from "../support/images";
import { startServer } from "../support/server";
import { GIB, needles, startHeap } from "./heap";
import { medians, timed } from "./measure";
import { ms, times } from "./report";
import { ripgrep } from "./search-peers";

const ROUNDS = 5;
const digest = (i) => createHash("sha256").update(`indicator ${i}`).digest("hex");
const word = (i, length) =>
  Array.from(Buffer.from(digest(i), "hex").subarray(0, length), (byte) => "etaoinshrdlucmfwypvbg"[byte % 21]).join("");

/** Domains, hashes, paths with shared prefixes, and addresses: 8 to 64 characters. */
const indicators = (count) =>
  Array.from({ length: count }, (_, i) => {
    const name = word(i, 5 + ((i >> 2) % 10));
    return [
      `${name}.${["com", "net", "ru"][i % 3]}`,
      digest(i).slice(0, [32, 40, 64][i % 3]),
      `${["/usr/lib/x86_64-linux-gnu/lib", "/tmp/.", "C:\\Windows\\System32\\"][i % 3]}${name}`,
      `198.${18 + (i % 2)}.${i >> 8}.${i & 255}`,
    ][i % 4];
  });

const SETS = [256, 10_000].flatMap((count) => {
  const [texts, atMost] = [indicators(count), count === 256 ? 3 : 8];
  const name = count.toLocaleString("en-US");
  return [
    { name: `${name} patterns of 16 bytes`, query: { patterns: needles(count) }, atMost },
    { name: `${name} indicators`, query: { texts }, atMost },
    { name: `${name} indicators, UTF-16, any case`, query: { texts, encoding: "utf-16le", ignore_case: true }, atMost },
  ];
});
const WITH_LITERAL = ["AKIA[0-9A-Z]{16}", "-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----", "[a-z]+\\.onion"];
const WITHOUT = ["[0-9a-f]{32}", "[0-9]{1,3}(?:\\.[0-9]{1,3}){3}", "[a-z0-9._]+@[a-z0-9.]+\\.[a-z]{2,6}"];

async function compare(report, server, title, target, path) {
  const search = (query) => () => timed(() => server.call("mem_search", { ...target, ...query, max_matches: 1e7 }));
  const rows = [...SETS, ...WITH_LITERAL.map((regex) => ({ name: `\`${regex}\``, query: { regex }, atMost: 2 }))];
  // In an image, the first match has the owners of its pages worked out, which the warm-up round takes.
  const contenders = Object.fromEntries(rows.map(({ name, query }) => [name, search(query)]));
  const time = await medians({ one: search({ pattern: needles(1)[0] }), ...contenders }, ROUNDS);
  const shapes = [];
  for (const regex of WITHOUT)
    shapes.push({ regex, ...(await medians({ ours: search({ regex }), peer: () => ripgrep(regex, path) }, 1)) });

  report.heading(title);
  report.table(
    ["Search", "Time", "Against 1 pattern", "ripgrep"],
    [
      ["1 pattern", ms(time.one), times(1), ""],
      ...rows.map(({ name }) => [name, ms(time[name]), times(time[name] / time.one), ""]),
      ...shapes.map(({ regex, ours, peer }) => [`\`${regex}\``, ms(ours), times(ours / time.one), ms(peer)]),
    ],
  );
  report.targets([
    ...rows.map(({ name, atMost }) => ({ name: `${name} against 1 pattern`, value: time[name] / time.one, atMost })),
    ...shapes.map(({ regex, ours, peer }) => ({ name: `\`${regex}\` against ripgrep`, value: ours / peer, atMost: 1 })),
  ]);
}

/** The heap's bytes as a file, for ripgrep. */
function copyOf({ pid, address, size }) {
  const path = join(scratchFolder(), "heap");
  const [from, to, buffer] = [openSync(`/proc/${pid}/mem`, "r"), openSync(path, "w"), Buffer.alloc(1 << 20)];
  for (let at = 0; at < size; at += buffer.length)
    writeSync(to, buffer, 0, readSync(from, buffer, 0, buffer.length, address + BigInt(at)));
  closeSync(from);
  closeSync(to);
  return { path, [Symbol.dispose]: () => rmSync(path) };
}

export default async function (report) {
  await using server = await startServer();
  const image = serverImage("planted");
  await compare(
    report,
    server,
    "Lists and regular expressions in a 1 GiB server's image",
    { image_path: image },
    image,
  );
  await using heap = await startHeap("random", GIB, needles(256));
  using copy = copyOf(heap);
  await compare(report, server, "Lists and regular expressions in 1 GiB of random bytes", { pid: heap.pid }, copy.path);
}
