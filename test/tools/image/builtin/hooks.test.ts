// Sniffers, eBPF and kernel hooks, against the guest's own report. HOOK_KERNELS=5.10,6.1,newest captures more kernels.
import { afterAll, expect, spyOn } from "bun:test";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { listedModules } from "../../../../runtime/kernel/modules";
import { TypedObject } from "../../../../runtime/memory/object";
import { peakMib } from "../../../bench/measure";
import { CAPTURE_PROGRAMS } from "../../../support/captures";
import { root } from "../../../support/folders";
import { cached, serverImage, serverTruth } from "../../../support/images";
import { testIf, testWith } from "../../../support/needs";
import { startServer } from "../../../support/server";
import { shared } from "../../../support/shared";
import { noGap, patchableCopy, seeded } from "./patched-image";

const withGuest = testWith(...CAPTURE_PROGRAMS, "bpftool", "nft", "tc", "modinfo");
const test = (name, body) => withGuest(name, body, 600_000);
const KERNELS = new Set(["6.12", ...(process.env.HOOK_KERNELS?.split(",") ?? [])]);
const SUITES = { "5.10": "bullseye", newest: "sid" };
const ROUNDS = 6 * Number(process.env.CORRUPTION_ROUNDS ?? 2);
const PLUGINS = ["interfaces", "raw_sockets", "bpf_programs", "kernel_hooks", "lsmod"];
const KINDS = ["packet_socket", "ebpf_program", "kernel_hook", "unsigned_module"];

let started: ReturnType<typeof startServer> | undefined;
const server = () => (started ??= startServer());
afterAll(async () => (await started)?.close());

async function rowsOf(image_path, plugin) {
  const { rows, complete, warnings } = await (await server()).callAll("memory_run_plugin", { image_path, plugin });
  expect({ complete, warnings }).toEqual({ complete: true, warnings: undefined });
  return rows;
}

async function alarmsIn(image_path) {
  const { findings } = await (await server()).call("memory_full_triage", { image_path, limit: 200 });
  return findings.filter(({ kind, severity }) => KINDS.includes(kind) && ["medium", "high"].includes(severity));
}

function guestOn(kernel) {
  const folder = cached(`capture-hooks-${kernel}`, (out) => {
    const suite = SUITES[kernel] ? ["--suite", SUITES[kernel]] : [];
    const pattern = kernel === "newest" ? "*-cloud-amd64" : `${kernel}.*-cloud-amd64`;
    const flags = ["--kernel", pattern, ...suite, "--seed", "hooks", "--plant", "hooks", "--out", out];
    execFileSync(join(root, "test/support/capture/capture-linux-image"), flags);
  });
  const parts = readFileSync(join(folder, "planted.txt"), "utf8").replaceAll("\r", "").split(/^### /m);
  const text = (command) => parts.find((part) => part.split("\n")[0].endsWith(command)).replace(/.*\n/, "");
  return {
    elf: join(folder, "memory.elf"),
    refused: parts[0],
    pid: Number(text("pid")),
    text,
    json: (command) => JSON.parse(text(command)),
    table: (command) =>
      text(command)
        .split("\n")
        .filter(Boolean)
        .map((line) => line.trim().split(/\s+/)),
  };
}

const expectSame = (found, told) => expect(found.toSorted()).toEqual(told.toSorted());

/** Where standin.c and plant.sh put what bpftool does not describe. */
const PLACES = {
  on_packet: [/^socket packet socket:\[\d+\]$/],
  on_udp: [/^socket udp socket:\[\d+\]$/],
  on_clock: [/^perf_event /],
  on_fentry: [/^fentry tcp6_seq_show$/],
  on_lsm: [/^lsm_mac bpf_lsm_task_kill$/],
  on_multi: [/^kprobe_multi __x64_sys_reboot$/, /^kprobe_multi __x64_sys_swapoff$/],
  on_uprobes: [/^uprobe_multi \/bin\/busybox\+0x1000$/],
  on_tcx: [/^tcx_ingress veth0$/],
  on_netfilter: [/^netfilter ip input$/],
  on_lookup: [/^sk_lookup /],
  in_map: [/^tail_call map \d+ slot 2$/],
};

for (const kernel of KERNELS) {
  test(`${kernel}: interfaces are those of ip, in each namespace`, async () => {
    const { elf, json } = guestOn(kernel);
    const namespaces = Map.groupBy(await rowsOf(elf, "interfaces"), ({ namespace }) => namespace).values();
    for (const command of ["ip -j -d address", "box -j -d address"]) {
      const told = json(command).map((link) => ({
        namespace: expect.any(Number),
        index: link.ifindex,
        name: link.ifname,
        kind: link.linkinfo?.info_kind,
        up: link.flags.includes("UP"),
        // ip shows any interface that is not up as DOWN.
        state: link.flags.includes("UP") ? link.operstate : expect.any(String),
        mac: link.address,
        mtu: link.mtu,
        addresses: link.addr_info.map(({ local, prefixlen }) => `${local}/${prefixlen}`).join(" ") || undefined,
        master: link.master,
        promiscuous: link.promiscuity > 0,
      }));
      expect(namespaces.next().value).toEqual(told);
    }
  });

  test(`${kernel}: sockets are those of /proc/net, with their filters`, async () => {
    const { elf, table, pid } = guestOn(kernel);
    const all = await rowsOf(elf, "raw_sockets");
    const of = (family) => all.filter((row) => row.family === family && row.namespace === all[0].namespace);
    const told = (family, cells) => table(`/proc/net/${family}`).slice(1).map(cells);
    expectSame(
      of("packet").map(({ inode, protocol_number }) => `${inode} ${protocol_number}`),
      told("packet", (cells) => `${cells[8]} ${Number.parseInt(cells[3], 16)}`),
    );
    expectSame(
      of("raw").map(({ inode }) => `${inode}`),
      told("raw", (cells) => cells[9]),
    );
    expectSame(
      of("netlink").map(
        ({ inode, protocol_number, port_id, groups }) => `${inode} ${protocol_number} ${port_id} ${groups}`,
      ),
      told("netlink", (cells) => `${cells[9]} ${cells[1]} ${cells[2]} ${Number.parseInt(cells[3], 16)}`),
    );
    expect(all.filter((row) => row.pid === pid)).toMatchObject([
      { protocol: "ip", type: "dgram", interface: "veth0", filter: "classic", accepts: "dhcp" },
      { protocol: "all", accepts: "nothing", bytecode: "1,6 0 0 0" },
      { protocol: "tcp", filter: "classic" },
      { protocol: "uevent", filter: "classic" },
      { protocol: "ipv6", filter: "ebpf", program_id: expect.any(Number) },
    ]);
  });

  test(`${kernel}: eBPF programs and their places are bpftool's`, async () => {
    const { elf, json, pid, refused } = guestOn(kernel);
    const rows = await rowsOf(elf, "bpf_programs");
    const [of, named] = ["id", "program"].map((column) => (value) => rows.filter((row) => row[column] === value));
    const places = (some) => some.map(({ attach_type, target }) => `${attach_type} ${target}`);
    const programs = json("prog");
    expect([...new Set(rows.map(({ id }) => id))]).toEqual(programs.map(({ id }) => id));
    for (const { id, type, name, tag, uid, bytes_xlated, loaded_at } of programs) {
      // This bpftool has only a number for the newest types.
      expect(of(id)[0]).toMatchObject({
        program: name,
        tag,
        uid,
        bytes: bytes_xlated,
        ...(typeof type === "string" && { type }),
      });
      expect(Math.abs(Date.parse(of(id)[0].load_time) / 1000 - loaded_at)).toBeLessThan(2);
    }
    for (const { id, prog_id } of json("link")) expect(of(prog_id)[0]).toMatchObject({ links: `${id}`, pid });
    for (const { prog_id, fd_type, func, tracepoint, filename, offset } of json("perf")) {
      expect(of(prog_id)).toMatchObject([
        { attach_type: fd_type, target: func ?? tracepoint ?? `${filename}+0x${offset.toString(16)}`, pid },
      ]);
    }
    for (const { id, attach_type } of json("cgroup tree")[0].programs)
      expect(places(of(id))).toEqual([`${attach_type} /web`]);
    const [{ xdp, tc }] = json("net");
    for (const { id, mode, devname } of xdp) expect(places(of(id))).toEqual([`xdp_${mode} ${devname}`]);
    expect(places(of(tc[0].id))).toEqual(["tc_egress veth0"]);
    for (const [name, patterns] of Object.entries(PLACES).filter(([name]) => !refused.includes(`refused ${name}:`))) {
      expect(places(named(name))).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)));
    }
    if (kernel !== "5.10") expect(places(named("action"))).toEqual(["tc_action index 1"]);
    expect(named("in_map")).toMatchObject([{ helpers: "bpf_send_signal" }]);
    expect(named("only_pinned").map((row) => [row.pinned, row.pid, row.attach_type])).toEqual([
      ["/sys/fs/bpf/only_pinned", undefined, undefined],
    ]);
  });

  test(`${kernel}: hooks are those of tracefs and nft, and modules have their signatures`, async () => {
    const { elf, table, text, pid } = guestOn(kernel);
    const rows = await rowsOf(elf, "kernel_hooks");
    const of = (...kinds) => rows.filter(({ kind }) => kinds.includes(kind));
    expectSame(
      of("kprobe", "kretprobe").map(
        ({ kind, target, enabled }) => `${kind === "kprobe" ? "k" : "r"} ${target} ${enabled}`,
      ),
      table("kprobes/list").map(
        ([, kind, place, flags = ""]) => `${kind} ${place.split("+")[0]} ${!flags.includes("DISABLED")}`,
      ),
    );
    expectSame(
      of("ftrace").map(({ target }) => target),
      text("enabled_functions").match(/^\w+/gm),
    );
    const traced = rows.filter(({ owner, kind, enabled }) => owner === "tracefs" && kind !== "ftrace" && enabled);
    expectSame(
      traced.map(({ target, detail }) => detail?.split("/")[1] ?? target),
      table("set_event").map(([event]) => event.split(":")[1]),
    );
    expect(rows.filter(({ owner }) => owner === "unknown")).toEqual([]);
    expect(of("kprobe").find(({ target }) => target === "__x64_sys_chroot")).toMatchObject({ owner: "ebpf", pid });
    expect(of("uprobe").find(({ target }) => target === "/sbin/standin+0x1000")).toMatchObject({ owner: "ebpf", pid });

    const told = [];
    let [family, hook] = [];
    for (const cells of table("nft list hooks")) {
      if (cells[0] === "family") family = cells[1];
      else if (cells[0] === "hook") hook = cells[1];
      else if (/^[-+]?\d/.test(cells[0]))
        told.push(
          `${family} ${hook} ${Number(cells[0])} ${cells[1] === "chain" ? `table ${cells[3]} chain ${cells[4]}` : cells[1]}`,
        );
    }
    // Kernels differ in how they list NAT, and nft leaves out a device's hooks. Debian's 5.10 and 6.1 cannot list any.
    const netfilter = of("netfilter").filter(({ namespace }) => namespace === of("netfilter")[0].namespace);
    const found = netfilter.map(({ target, priority, detail, symbol }) => `${target} ${priority} ${detail ?? symbol}`);
    const isListed = (line) => !/nf_nat_|table masks|^netdev/.test(line);
    if (!["5.10", "6.1"].includes(kernel)) expectSame(found.filter(isListed), told.filter(isListed));
    expect(netfilter.filter(({ symbol }) => /^nft_(nat_do_chain|do_chain_netdev)$/.test(symbol))).toMatchObject([
      { target: "ip postrouting", module: "nft_chain_nat", priority: 100 },
      { target: "netdev ingress veth0", module: "nf_tables", priority: -7 },
    ]);
    expect((await rowsOf(elf, "lsmod")).map(({ name, state, signed }) => [name, state, signed])).toEqual(
      table("/proc/modules").map((cells) => [cells[0], cells[4], !cells[6]?.includes("E")]),
    );
  });

  test(`${kernel}: triage tells of the stand-ins, and not of the firewall, the device filter or DHCP`, async () => {
    const alarms = await alarmsIn(guestOn(kernel).elf);
    const of = (kind, member) =>
      alarms.filter((one) => one.kind === kind).flatMap(({ evidence }) => evidence[member]?.split(", ") ?? []);
    expectSame(of("packet_socket", "protocol"), ["all", "tcp", "ipv6"]);
    expect(of("unsigned_module", "module")).toEqual(["br_netfilter"]);
    expect(of("kernel_hook", "module")).toEqual(["br_netfilter"]);
    expectSame(
      of("kernel_hook", "target").filter((target) => !target.includes(" ")),
      ["__x64_sys_getdents64", "__x64_sys_kill", "udp4_seq_show", "br_dev_xmit", "module_free", "sys_exit_swapon"],
    );
    const programs = guestOn(kernel)
      .json("prog")
      .map(({ name }) => name);
    expectSame(
      programs.filter((name) => !of("ebpf_program", "programs").includes(name)),
      ["on_device", "on_packet", "on_udp"],
    );
  });
}

test("a hook is grave when its module is hidden, or its handler lies in no code", async () => {
  using copy = await patchableCopy(guestOn("6.12").elf);
  const { kernel } = copy;
  copy.unlink([...listedModules(kernel, noGap)].find((one) => one.text("name") === "nf_defrag_ipv6").member("list"));
  const entries = kernel.global("init_net", "net").member("nf.hooks_ipv4").item(3).follow();
  copy.set(entries.member("hooks").item(0).member("hook"), entries.address);
  const high = (await alarmsIn(copy.path)).filter(
    ({ kind, severity }) => kind === "kernel_hook" && severity === "high",
  );
  expectSame(
    high.map(({ evidence }) => `${evidence.module}: ${evidence.target}`),
    ["nf_defrag_ipv6: ip6 prerouting, ip6 output", "undefined: ip output"],
  );
});

/** The addresses of the members that the plugins read, by type and name. */
async function membersRead(kernel) {
  const places = new Map();
  const { member } = TypedObject.prototype;
  using _spy = spyOn(TypedObject.prototype, "member").mockImplementation(function (path) {
    const found = member.call(this, path);
    if (kernel.translate(found.address) !== undefined)
      places.getOrInsert(`${this.type.name}.${path}`, []).push(found.address & ~7n);
    return found;
  });
  for (const name of PLUGINS) {
    const { plugin } = await import(`../../../../runtime/forensics/builtin/plugins/${name}`);
    await Array.fromAsync(
      plugin.rows({ kernel, params: {}, onGap: noGap, call: { signal: new AbortController().signal } }),
    );
  }
  return [...places.values()];
}

test("damage to any member that is read gives an answer, in bounded time and memory", async () => {
  using copy = await patchableCopy(guestOn("6.12").elf);
  await using own = await startServer();
  const members = await membersRead(copy.kernel);
  const wordAt = (address) => copy.kernel.object("u64", address).integer();
  for (let round = 0; round < ROUNDS; round++) {
    const { pick, word } = seeded(`hooks ${round}`);
    const place = () => pick(pick(members));
    for (let count = pick([5, 20, 60]); count > 0; count--) {
      const at = place();
      copy.setWord(at, pick([0n, 2n ** 64n - 1n, word(), word() & 0x3ffffn, at, place(), wordAt(place())]));
    }
    for (const plugin of PLUGINS) {
      const reply = await own.raw(
        "memory_run_plugin",
        { image_path: copy.path, plugin, engine: "builtin", allow_fallback: false, limit: 1 },
        { timeout: 30_000 },
      );
      expect(
        reply.isError ? `${round} ${plugin}: ${reply.content[0].text}` : reply.structuredContent.job_id,
      ).toBeUndefined();
    }
    expect(await own.call("memory_full_triage", { image_path: copy.path })).toHaveProperty("findings");
    copy.restore();
  }
  expect(peakMib(own.pid)).toBeLessThan(600);
});

testIf(existsSync(shared("linux-images/server")), "../shared/linux-images")(
  "on the server, only the stand-ins are alarms",
  async () => {
    expect(await alarmsIn(serverImage("clean"))).toEqual([]);
    const { planted } = serverTruth("planted");
    expectSame(
      (await alarmsIn(serverImage("planted"))).map(({ kind, pid, evidence }) => `${kind} ${pid ?? evidence.target}`),
      [
        `packet_socket ${planted["packet and raw sockets"]}`,
        `ebpf_program ${planted["eBPF raw tracepoint"]}`,
        `kernel_hook ${planted.kprobe}`,
        `kernel_hook ${planted.ftrace}`,
      ],
    );
  },
);
