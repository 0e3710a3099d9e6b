// Seeded damage to what the builtin engine reads. CORRUPTION_ROUNDS=50 runs more seeds.
import { expect } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { listedModules } from "../../../../runtime/kernel/modules";
import { forEachProcess } from "../../../../runtime/kernel/tasks";
import { peakMib } from "../../../bench/measure";
import { LINUX_SYMBOLS, linuxImage } from "../../../support/images";
import { testIf } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { noGap, patchableCopy, seeded } from "./patched-image";

const testWithImages = testIf(existsSync(LINUX_SYMBOLS), "../shared/linux-images");
const ROUNDS = Number(process.env.CORRUPTION_ROUNDS ?? 2);
const PARAMS = { memdump: { pid: 1 } };
const FRAME = 0xffffffffff000n;
const DIGIT_TOKENS = [..."0123456789"].map((digit) => `${digit}\0`).join("");

const symbol = (kernel, name) => kernel.symbols.named(name)[0].address;
const wordAt = (space, address) => Buffer.from(space.read(address, 8).bytes).readBigUInt64LE();
const userTasks = (kernel) => [...forEachProcess(kernel, noGap)].filter((task) => task.follow("mm"));

/** The physical addresses of the entries that translate an address. */
function entriesFor(kernel, root, address) {
  const entries = [];
  for (let table = kernel.translate(root), shift = 39n; shift >= 12n; shift -= 9n) {
    entries.push(table + ((address >> shift) & 511n) * 8n);
    const entry = wordAt(kernel.physical, entries.at(-1));
    if ((entry & 0x81n) !== 1n) break;
    table = entry & FRAME;
  }
  return entries;
}

/** Members that the walkers follow or count by. A slash follows a pointer. */
const TASK_FIELDS = `tasks.next children.next sibling.next real_parent signal signal/thread_head.next mm cred real_cred
  start_boottime mm/pgd mm/arg_end mm/env_start mm/exe_file mm/mmap mm/mmap/vm_next mm/mmap/vm_end mm/mm_mt.ma_root
  mm/exe_file/f_path.dentry/d_parent mm/exe_file/f_path.dentry/d_name.hash_len mm/exe_file/f_path.mnt fs/root.mnt
  files/fdt files/fdt/max_fds files/fdt/fd thread_pid/tasks nsproxy/net_ns/list.next`.split(/\s+/);

function fieldOf(object, path) {
  const steps = path.split("/");
  const last = steps.pop();
  const holder = steps.reduce((at, step) => (at?.has(step) ? at.follow(step) : undefined), object);
  return holder?.has(last) ? [holder.member(last).address] : [];
}

/** Each looks at the image once, and gives a function that does one round of damage. */
const DAMAGE = {
  "page tables"(copy) {
    const { kernel } = copy;
    const top = symbol(kernel, "init_top_pgt");
    const objects = [...userTasks(kernel), ...listedModules(kernel, noGap)];
    const entries = [
      ...[symbol(kernel, "init_task"), ...objects.map(({ address }) => address)].map((at) => [top, at]),
      ...userTasks(kernel).map((task) => ["pgd", "arg_start"].map((name) => task.follow("mm").integer(name))),
    ].flatMap(([root, address]) => entriesFor(kernel, root, address));
    return ({ pick, word }) => {
      for (let count = 0; count < 3; count++) {
        const entry = pick(entries);
        const value = pick([0n, word(), (entry & FRAME) | 0x67n, wordAt(kernel.physical, entry) ^ 0x80n]);
        copy.writeFile(copy.offsetOfPhysical(entry), Buffer.from(BigUint64Array.of(value).buffer));
      }
    };
  },
  VMCOREINFO(copy) {
    const file = readFileSync(copy.path);
    const starts = [];
    for (let at = file.indexOf("OSRELEASE="); at >= 0; at = file.indexOf("OSRELEASE=", at + 1)) starts.push(at);
    const text = starts.map((at) => file.toString("latin1", at, at + 4096)).find((one) => /^OSRELEASE=\d/.test(one));
    const values = [...text.matchAll(/(?<=(kallsyms\w+|_stext|_pgt|_pg_dir|phys_base|l5_enabled|OFFSET)\)?=)[-\w]+/g)];
    return ({ pick, below }) => {
      const value = pick(values);
      const [place, digit] = [value.index + below(value[0].length), pick([..."0179f-\n"])];
      for (const start of starts) copy.writeFile(start + place, Buffer.from(digit));
    };
  },
  BTF(copy) {
    const start = symbol(copy.kernel, "__start_BTF");
    // The types that every walk uses come first.
    return ({ pick, below, bytes }) => {
      const reach = pick([24, 100_000, 100_000, copy.kernel.btf.length]);
      for (let count = pick([1, 10, 100]); count > 0; count--) {
        copy.writeFile(copy.offsetOf(start + BigInt(below(reach))), bytes(1));
      }
    };
  },
  kallsyms(copy) {
    const [start, end] = ["__start_rodata", "__start_BTF"].map((name) => symbol(copy.kernel, name));
    const digits = Buffer.from(copy.kernel.space.read(start, Number(end - start)).bytes).indexOf(DIGIT_TOKENS);
    expect(digits).toBePositive();
    // The index follows the tokens; the markers, names and offsets come before.
    return ({ pick, below, bytes }) => {
      const reach = pick([2500, 1_500_000]);
      for (let count = pick([1, 10, 100]); count > 0; count--) {
        copy.writeFile(copy.offsetOf(start + BigInt(digits + 1000 - below(reach))), bytes(1));
      }
    };
  },
  lists(copy) {
    const { kernel } = copy;
    const words = (address, count) => Array.from({ length: count }, (_, index) => address + BigInt(8 * index));
    const fields = [
      ...userTasks(kernel).flatMap((task) => TASK_FIELDS.flatMap((path) => fieldOf(task, path))),
      ...userTasks(kernel)
        .flatMap((task) => fieldOf(task, "mm/mm_mt.ma_root"))
        .flatMap((root) => words(wordAt(kernel.space, root) & ~255n, 32).filter((_, index) => index % 3 === 0)),
      ...[...listedModules(kernel, noGap)].flatMap((module) =>
        ["list.next", "mkobj.kobj.entry.next", "mkobj.mod"].flatMap((path) => fieldOf(module, path)),
      ),
      ...["mod_tree", "init_pid_ns", "tcp_hashinfo", "udp_table"].flatMap((name) => words(symbol(kernel, name), 5)),
      ...words(wordAt(kernel.space, symbol(kernel, "prb")), 10),
    ].map((address) => address & ~7n);
    return ({ pick, word }) => {
      for (let count = 0; count < 25; count++) {
        const field = pick(fields);
        copy.setWord(
          field,
          pick([0n, 2n ** 64n - 1n, word(), field, pick(fields), wordAt(kernel.space, pick(fields))]),
        );
      }
    };
  },
};

for (const version of ["6.1", "5.10"]) {
  testWithImages(
    `${version}: damage gives an error or an answer, in bounded time and memory`,
    async () => {
      await using server = await startServer();
      using copy = await patchableCopy(linuxImage(version));
      const input = { image_path: copy.path, engine: "builtin", allow_fallback: false };
      const { rows } = await server.callAll("memory_list_plugins", { image_path: copy.path });
      const plugins = rows.filter(({ engines }) => engines.includes("builtin")).map(({ name }) => name);
      expect(plugins).toContain("pslist");
      const faults = [];
      const ask = async (label, tool, more) => {
        const reply = await server.raw(tool, { ...input, ...more }, { timeout: 30_000 }).catch((cause) => {
          throw new Error(`${label} gave no answer`, { cause });
        });
        const isFault = reply.isError
          ? /^(internal|timeout|invalid_arg)/.test(reply.content[0].text)
          : reply.structuredContent.job_id;
        if (isFault) faults.push(`${label}: ${reply.content[0].text.slice(0, 300)}`);
        return reply.structuredContent;
      };
      const { total } = await ask("whole", "memory_run_plugin", { plugin: "pslist" });
      for (const [kind, prepare] of Object.entries(DAMAGE)) {
        const damage = prepare(copy);
        for (let round = 0; round < ROUNDS; round++) {
          const seed = `${version} ${kind} ${round}`;
          damage(seeded(seed));
          for (const plugin of plugins) {
            const result = await ask(`${seed} ${plugin}`, "memory_run_plugin", {
              plugin,
              params: PARAMS[plugin],
              limit: 1,
            });
            if (plugin === "pslist" && result?.complete && result.total !== total) faults.push(`${seed}: lost tasks`);
          }
          await ask(`${seed} triage`, "memory_full_triage");
          copy.restore();
        }
      }
      expect(faults).toEqual([]);
      expect(peakMib(server.pid)).toBeLessThan(600);
    },
    60_000 * ROUNDS,
  );
}
