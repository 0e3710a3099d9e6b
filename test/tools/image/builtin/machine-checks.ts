// Holds the plugins that describe a machine to what a server guest said of itself.
import { expect } from "bun:test";

const NO_LOGIN = 0xffffffff;
const ids = (text) => text.trim().split(/\s+/).filter(Boolean).map(Number);
const namespaceNumber = (link) => Number(/\d+/.exec(link)[0]);

/** `rowsOf(plugin)` gives the rows of a whole answer. The guest ran on after its report, so a few processes had gone. */
export function machineChecks(truth, rowsOf) {
  async function pairs(plugin) {
    const rows = new Map((await rowsOf(plugin)).map((row) => [row.pid, row]));
    const programs = truth.processes.filter(({ exe }) => exe);
    expect(programs.filter(({ pid }) => !rows.has(pid)).length).toBeLessThan(3);
    return truth.processes.filter(({ pid }) => rows.has(pid)).map((process) => [rows.get(process.pid), process]);
  }

  return {
    async host() {
      const [host] = await rowsOf("host");
      const { commands } = truth;
      expect(commands["uname -a"]).toStartWith(
        `Linux ${host.hostname} ${host.release} ${host.version} ${host.machine}`,
      );
      expect(`btime ${Math.floor(Date.parse(host.boot_time) / 1000)}\n`).toBe(commands["grep btime /proc/stat"]);
      expect(host.taint).toBe(Number(commands["cat /proc/sys/kernel/tainted"]));
      expect(Math.abs(Date.parse(host.capture_time) / 1000 - truth.time)).toBeLessThan(120);
    },

    async credentials() {
      const all = await pairs("credentials");
      for (const [row, { status, loginuid, stat }] of all) {
        const device = Number(stat.slice(stat.lastIndexOf(")")).split(" ")[5]);
        const [major, minor] = [device >> 8, device & 0xff];
        const terminal = { 0: undefined, 4: minor < 64 ? `tty${minor}` : `ttyS${minor - 64}`, 136: `pts/${minor}` }[
          major
        ];
        const sets = ["effective", "permitted", "inheritable", "bounding", "ambient"];
        expect({
          uids: [row.uid, row.euid, row.suid, row.fsuid],
          gids: [row.gid, row.egid, row.sgid, row.fsgid],
          groups: row.groups ?? "",
          login: row.login_uid ?? NO_LOGIN,
          terminal: row.terminal,
          sets: sets.map((name) => BigInt(row[`cap_${name}`])),
        }).toEqual({
          uids: ids(status.Uid),
          gids: ids(status.Gid),
          groups: ids(status.Groups).join(),
          login: Number(loginuid),
          terminal,
          sets: ["Eff", "Prm", "Inh", "Bnd", "Amb"].map((name) => BigInt(`0x${status[`Cap${name}`]}`)),
        });
      }
      const logins = all.map(([row]) => `${row.login_user} ${row.terminal}`);
      const sessions = Array.from(
        truth.commands.who.matchAll(/^(\S+) .*?(pts\/\d+)/gm),
        ([, user, line]) => `${user} ${line}`,
      );
      expect(logins).toEqual(expect.arrayContaining(sessions));
      const people = truth.commands.who.match(/^\S+/gm);
      expect(all.map(([row]) => row.login_user)).toEqual(expect.arrayContaining(people));
    },

    async "namespaces and containers"() {
      const all = await pairs("namespaces");
      for (const [row, { status, cgroup, ns }] of all) {
        expect([row.inner_pid, `0::${row.cgroup}\n`]).toEqual([ids(status.NSpid).at(-1), cgroup]);
        for (const [kind, link] of Object.entries(ns)) {
          if (link && kind !== "time") expect(row[`${kind}_namespace`]).toBe(namespaceNumber(link));
        }
        expect(row.container_id).toBe(/[0-9a-f]{64}/.exec(cgroup)?.[0]);
      }
      const inside = all.filter(([row, { status }]) => row.container_id || ids(status.NSpid).length > 1);
      expect(inside.length).toBePositive();
      expect(await rowsOf("containers")).toEqual(inside.map(([row]) => row));
    },

    async mounts() {
      const rows = Map.groupBy(await rowsOf("mounts"), ({ namespace }) => namespace);
      const seen = Map.groupBy(
        truth.processes.filter(({ mountinfo }) => mountinfo),
        ({ ns }) => namespaceNumber(ns.mnt),
      );
      expect(seen.size).toBeGreaterThan(2);
      for (const [namespace, [{ mountinfo }]] of seen) {
        const said = mountinfo
          .trim()
          .split("\n")
          .map((line) => {
            const [own, filesystem] = line.replace("//deleted", "\\040(deleted)").split(" - ");
            const fields = [...own.split(" ", 6), ...filesystem.split(" ", 2)];
            return fields
              .join(" ")
              .replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
          });
        const read = rows
          .get(namespace)
          .map((row) =>
            [row.id, row.parent_id, row.device, row.root, row.path, row.options, row.type, row.source].join(" "),
          );
        expect(read.sort()).toEqual(said.sort());
      }
    },

    async libraries() {
      const rows = Map.groupBy(await rowsOf("dlllist"), ({ pid }) => pid);
      for (const { pid, exe, maps } of truth.processes.filter(({ pid }) => rows.has(pid))) {
        const code = Array.from(maps.matchAll(/^\S+ r-xp \S+ \S+ \d+ +(\/.*)$/gm), ([, path]) => path);
        expect(rows.get(pid).map(({ path }) => path)).toEqual(
          expect.arrayContaining(code.filter((path) => path !== exe)),
        );
      }
      expect(rows.size).toBeGreaterThan(20);
    },
  };
}
