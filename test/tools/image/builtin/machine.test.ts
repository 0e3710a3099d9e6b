import { afterAll, expect } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { cachedLines, cachedNames, folderOf, hostRoot, PathWalker } from "../../../../runtime/kernel/dentries";
import { cachedPages } from "../../../../runtime/kernel/inodes";
import { listedModules } from "../../../../runtime/kernel/modules";
import { mappingsOf } from "../../../../runtime/kernel/process-memory";
import { findTask } from "../../../../runtime/kernel/tasks";
import { peakMib } from "../../../bench/measure";
import { scratchFolder } from "../../../support/folders";
import { linuxImage, linuxTruth, serverImage, serverTruth } from "../../../support/images";
import { binary, startServer } from "../../../support/server";
import { testWithShared } from "../../../support/shared";
import { machineChecks } from "./machine-checks";
import { noGap, patchableCopy, seeded } from "./patched-image";

const test = testWithShared("linux-images");
const ROUNDS = Number(process.env.CORRUPTION_ROUNDS ?? 4);
const PLUGINS = [
  "host",
  "credentials",
  "namespaces",
  "containers",
  "mounts",
  "accounts",
  "cron",
  "persistence",
  "scripts",
];

const server = await startServer(["--toolsets", "image,triage"]);
let patched: ReturnType<typeof patchableCopy> | undefined;
afterAll(async () => {
  await server.close();
  (await patched)?.[Symbol.dispose]();
});

/** One copy of the planted server serves all tests, each of which gets it undamaged. */
async function plantedCopy() {
  patched ??= patchableCopy(serverImage("planted"));
  const copy = await patched;
  copy.restore();
  return copy;
}

const run = (image_path, plugin) => server.callAll("memory_run_plugin", { image_path, plugin });
async function wholeRows(image_path, plugin) {
  const { rows, complete, engine } = await run(image_path, plugin);
  expect([complete, engine]).toEqual([true, "builtin"]);
  return rows;
}
const command = (...args) =>
  Bun.spawnSync([binary(), ...args, "--toolsets", "all"], {
    env: { PAGEWALK_HOME: scratchFolder("home") },
  }).stdout.toString();
const inodeAt = ({ kernel }, path) => new PathWalker(noGap).inode(hostRoot(kernel, noGap), path);

for (const name of Object.keys(machineChecks(undefined, undefined))) {
  test(`${name}: as the server reported`, () =>
    machineChecks(serverTruth("planted"), (plugin) => wholeRows(serverImage("planted"), plugin))[name]());
}

test("every plugin reads 5.10, whose guest has no accounts, cron or container", async () => {
  const counts = {};
  for (const plugin of PLUGINS) counts[plugin] = (await wholeRows(linuxImage("5.10"), plugin)).length;
  const { length } = await wholeRows(linuxImage("5.10"), "pslist");
  expect(counts).toMatchObject({
    host: 1,
    credentials: length,
    namespaces: length,
    containers: 0,
    accounts: 0,
    cron: 0,
  });
  expect((await wholeRows(linuxImage("5.10"), "host"))[0].release).toBe(linuxTruth("5.10").kernel.release);
});

test("accounts, cron entries and scripts are those that the guest wrote", async () => {
  const image = serverImage("planted");
  expect((await wholeRows(image, "accounts")).at(-1)).toMatchObject({
    user: "support",
    uid: 0,
    shell: "/usr/sbin/nologin",
  });
  expect(
    (await wholeRows(image, "cron")).map(({ path, schedule, user, command }) => [path, schedule, user, command]),
  ).toEqual(
    expect.arrayContaining([
      ["/etc/crontab", "17 * * * *", "root", "cd / && run-parts --report /etc/cron.hourly"],
      ["/etc/cron.d/backup", "@reboot", "root", "sleep 80000; true"],
    ]),
  );
  const scripts = (await wholeRows(image, "scripts")).filter(({ script }) => script);
  expect(Object.fromEntries(scripts.map(({ script, deleted }) => [script, deleted]))).toEqual({
    "/opt/app/api.js": false,
    "/opt/app/worker.py": false,
    "/opt/kit/guest.py": false,
    "/tmp/.job.sh": true,
  });
});

test("a container's file is read through overlayfs, from either layer", async () => {
  const { kernel } = await plantedCopy();
  const { pid } = serverTruth("planted").processes.find(({ comm }) => comm === "busybox\n");
  const root = folderOf(findTask(kernel, pid), "root", noGap);
  const linesOf = (path) => cachedLines(kernel, new PathWalker(noGap).inode(root, path), path, noGap);
  expect([linesOf("/www/index.html")[0], linesOf("/www/written.txt")[0]]).toEqual(["hello", "MARKER-box"]);
});

test("a closed script that was deleted is found, and a file that is not cached is no clean one", async () => {
  const copy = await plantedCopy();
  const { dentry } = new PathWalker(noGap).find(hostRoot(copy.kernel, noGap), "/opt/app/worker.py");
  copy.set(dentry.member("d_inode"), 0n);
  for (const path of ["/etc/passwd", "/etc/cron.d/zz-update", "/etc/ld.so.preload"]) {
    copy.set(inodeAt(copy, path).follow("i_mapping").member("i_pages.xa_head"), 0n);
  }
  const { findings, checks, complete } = await server.call("memory_full_triage", { image_path: copy.path });
  const found = findings.map(({ kind, severity, evidence }) => `${kind} ${severity} ${evidence.path}`);
  expect(found).toContain("deleted_script medium /opt/app/worker.py");
  expect(found).toContain("cron_entry medium /etc/cron.d/zz-update");
  const partial = checks.filter(({ status }) => status === "partial").map(({ check }) => check);
  expect(partial).toEqual(expect.arrayContaining(["accounts", "cron", "preloaded_libraries"]));
  expect(complete).toBe(false);
});

const locate = ({ kernel }, path) => new PathWalker(noGap).find(hostRoot(kernel, noGap), path);
const overwrite = (copy, address, text) => copy.writeFile(copy.offsetOf(address), Buffer.from(text));
/** The new name must fit in the dentry. */
const rename = (copy, path, name) => overwrite(copy, locate(copy, path).dentry.integer("d_name.name"), `${name}\0`);
const triaged = async (copy) => (await server.call("memory_full_triage", { image_path: copy.path })).findings;
function rewrite(copy, path, text) {
  const inode = inodeAt(copy, path);
  const [{ physical }] = cachedPages(copy.kernel, inode, noGap);
  copy.writeFile(copy.offsetOfPhysical(physical), Buffer.from(text));
  copy.set(inode.member("i_size"), BigInt(text.length));
}

test("a folder that anyone can write to is known by its mode, whatever its name", async () => {
  const copy = await plantedCopy();
  const listener = serverTruth("planted").planted["listener run from /tmp"];
  rename(copy, "/tmp", "pub");
  copy.set(inodeAt(copy, "/opt/app").member("i_mode"), 0o40777n);
  const found = (await triaged(copy)).map(({ kind, pid, evidence }) => `${kind} ${pid === listener} ${evidence.path}`);
  expect(found).toContain("suspicious_listener true /pub/.cache/agent");
  expect(found).toContain("temporary_program false /opt/app/worker.py");
});

test("a service's shell is an alarm if its unit was defined since the boot", async () => {
  const copy = await plantedCopy();
  const pid = serverTruth("planted").planted["shell as www-data"];
  const [service] = (await wholeRows(copy.path, "scripts")).filter(({ script }) => script === "/opt/app/worker.py");
  const [shell, founder] = [pid, service.pid].map((one) => findTask(copy.kernel, one));
  for (const member of ["cgroups", "start_boottime"]) copy.set(shell.member(member), founder.integer(member));
  for (const member of ["cred", "real_cred"]) copy.set(founder.member(member), shell.integer(member));
  const rating = async () => (await triaged(copy)).find((one) => one.pid === pid);
  expect(await rating()).toMatchObject({ kind: "service_shell", severity: "low" });
  const { cgroup } = (await wholeRows(copy.path, "namespaces")).find((one) => one.pid === pid);
  const unit = inodeAt(copy, `/etc/systemd/system/${cgroup.split("/").at(-1)}`);
  copy.set(unit.member("i_ctime.tv_sec"), inodeAt(copy, "/etc/passwd").integer("i_ctime.tv_sec"));
  expect(await rating()).toMatchObject({ severity: "medium", summary: expect.stringContaining("systemd unit") });
});

test("a container is found where only a cgroup of v1 names it", async () => {
  const copy = await plantedCopy();
  const before = await wholeRows(copy.path, "containers");
  const { pid, container_id } = before.find((row) => row.container_id);
  const set = findTask(copy.kernel, pid).follow("cgroups");
  // The root where there is only v1, and the runtime's own group where both are mounted.
  for (const outside of [2, 1]) {
    copy.set(set.member("dfl_cgrp"), findTask(copy.kernel, outside).follow("cgroups").integer("dfl_cgrp"));
    expect((await wholeRows(copy.path, "containers")).find((row) => row.pid === pid)).toMatchObject({ container_id });
  }
});

test("anacrontab and the queue of at are read, and a secret there reaches no answer", async () => {
  const copy = await plantedCopy();
  rewrite(copy, "/etc/crontab", "7 5 weekly API_TOKEN=inert-secret /tmp/a; /tmp/b --password inert-secret\n");
  rename(copy, "/etc/crontab", "anacrontab");
  const image_path = copy.path;
  const answers = [
    await wholeRows(image_path, "cron"),
    await triaged(copy),
    await server.callAll("memory_query", { image_path, sql: "SELECT replace(command, '/', '') FROM cron" }),
  ];
  expect(answers[0]).toContainEqual(expect.objectContaining({ path: "/etc/anacrontab", schedule: "7", user: "root" }));
  expect(answers[1].find(({ evidence }) => evidence.path === "/etc/anacrontab").severity).toBe("high");
  expect(JSON.stringify(answers)).not.toContain("inert-secret");

  rename(copy, "/etc/cron.d/zz-update", "a0000101c9a3f2");
  const spool = locate(copy, "/var/spool/cron/crontabs").dentry;
  const job = locate(copy, "/etc/cron.d/zz-update").dentry.member("d_child");
  copy.set(spool.member("d_subdirs.next"), job.address);
  copy.set(spool.member("d_subdirs.prev"), job.address);
  copy.unlink(job);
  for (const link of ["next", "prev"]) copy.set(job.member(link), spool.member("d_subdirs").address);
  rename(copy, "/var/spool/cron/crontabs", "atjobs");
  const queued = (await triaged(copy)).find(({ evidence }) => evidence.schedule === "@once");
  expect(queued).toMatchObject({ severity: "medium", evidence: { path: "/var/spool/cron/atjobs/a0000101c9a3f2" } });
});

/** As if it had been written when the planted cron file was. */
const touch = (copy, path) =>
  copy.set(
    inodeAt(copy, path).member("i_ctime.tv_sec"),
    inodeAt(copy, "/etc/cron.d/zz-update").integer("i_ctime.tv_sec"),
  );

test("sudoers, keys and units are those that the guest has, and a key is shown as ssh-keygen shows it", async () => {
  const rows = await wholeRows(serverImage("planted"), "persistence");
  const entries = (path) => rows.filter((row) => row.path === path).map(({ entry }) => entry);
  expect(entries("/etc/sudoers.d/alice")).toEqual(["alice ALL=(ALL) NOPASSWD: ALL"]);
  expect(entries("/etc/systemd/system/api.service")).toEqual(["ExecStart=/usr/bin/node /opt/app/api.js"]);
  expect(entries("/home/alice/.ssh/authorized_keys")).toEqual([
    "ssh-ed25519 SHA256:Com7PYcwhisiQunC7VCFFdPO6WmTdSr7We1W/fja4S4 guest",
  ]);
});

test("changes to sudoers, keys, units and start-up scripts are found, and a secret there reaches no answer", async () => {
  const copy = await plantedCopy();
  rewrite(copy, "/etc/sudoers.d/alice", "# a comment\nwww-data ALL=(ALL) \\\n  NOPASSWD: ALL\n");
  rewrite(copy, "/etc/systemd/system/api.service", "[Service]\nExecStart=/dev/shm/a --password inert-secret\n");
  rewrite(copy, "/root/.bashrc", "export API_TOKEN=inert-secret\n# /tmp/a\n/var/tmp/a &\n");
  rewrite(copy, "/root/.ssh/id_ed25519.pub", "ssh-ed25519 AAAA inert\n");
  for (const path of ["/etc/sudoers", "/root/.ssh/id_ed25519.pub", "/home/alice/.ssh/authorized_keys"])
    touch(copy, path);
  rename(copy, "/root/.ssh/id_ed25519.pub", "authorized_keys");
  const findings = (await triaged(copy)).filter(({ kind }) => /sudo|ssh|unit|startup|pam/.test(kind));
  expect(findings.map(({ kind, severity, evidence }) => `${kind} ${severity} ${evidence.path}`).sort()).toEqual([
    "ssh_key low /home/alice/.ssh/authorized_keys",
    "ssh_key medium /root/.ssh/authorized_keys",
    "startup_script high /root/.bashrc",
    "sudo_rule medium /etc/sudoers",
    "sudo_rule medium /etc/sudoers.d/alice",
    "systemd_unit high /etc/systemd/system/api.service",
  ]);
  const sql = "SELECT replace(entry, '=', ' ') FROM persistence";
  const queried = await server.callAll("memory_query", { image_path: copy.path, sql });
  expect(JSON.stringify([findings, await wholeRows(copy.path, "persistence"), queried])).not.toContain("inert-secret");
});

test("no secret of a start-up file is shown, and under --deny sensitive no unknown variable", async () => {
  const copy = await plantedCopy();
  const script = [
    "cat >k <<E\n-----BEGIN OPENSSH PRIVATE KEY-----\ninert-secret\n-----END OPENSSH PRIVATE KEY-----\nE",
    'export API_TOKEN="a\ninert-secret"',
    "DB_PASS=a\\\ninert-secret",
    "cat >~/.pgpass <<'E'\nh:1:d:u:inert-secret\nE",
    "grep -- '-----BEGIN ' a",
    'export other="an inert-value"',
    "1InertSecret".repeat(6),
    "STRIPE='inert-value' LANG=C /var/tmp/a",
  ];
  rewrite(copy, "/root/.bashrc", script.join("\n"));
  rewrite(copy, "/etc/systemd/system/api.service", 'Environment="A=an inert-secret" LD_PRELOAD=/tmp/a.so\n');
  rewrite(copy, "/etc/group", "sudo:inert-secret:27:www-data\n");
  // A link among the start-up files leads to a file of credentials.
  rewrite(copy, "/usr/lib/os-release", "inert-secret\n");
  touch(copy, "/usr/lib/os-release");
  const link = cachedNames(locate(copy, "/etc").dentry, noGap).get("os-release");
  overwrite(copy, link.follow("d_inode").integer("i_link"), "../usr/lib/.env\0");
  overwrite(copy, link.integer("d_name.name"), "bashrc\0");
  rename(copy, "/usr/lib/os-release", ".env");
  const answers = async (asked) => {
    const image_path = copy.path;
    const { findings, next_cursor } = await asked.call("memory_full_triage", { image_path, limit: 1 });
    return JSON.stringify([
      findings,
      await asked.call("memory_get_result_page", { cursor: next_cursor, limit: 100 }),
      await asked.callAll("memory_run_plugin", { image_path, plugin: "persistence" }),
      await asked.callAll("memory_query", { image_path, sql: "SELECT replace(entry, '=', ' ') FROM persistence" }),
    ]);
  };
  const usual = await answers(server);
  expect(usual).toContain("STRIPE='inert-value' LANG=C /var/tmp/a");
  expect(usual).toContain("/etc/bashrc");
  expect(usual).not.toMatch(/inert-?secret/i);
  const strict = await startServer(["--toolsets", "image,triage", "--deny", "sensitive"]);
  const denied = await answers(strict).finally(() => strict.close());
  expect(denied).toContain("STRIPE=[redacted] LANG=C /var/tmp/a");
  expect(denied).toContain("alice ALL=(ALL) NOPASSWD: ALL");
  expect(denied).not.toMatch(/inert-?(secret|value)/i);
});

test("an unsigned module is excused by its installed file, or by depmod's index", async () => {
  const copy = await plantedCopy();
  const top = "/lib/modules/6.1.0-59-amd64";
  const module = [...listedModules(copy.kernel, noGap)].find((one) => one.text("name") === "dm_mod");
  copy.set(module.member("taints"), 0x3000n);
  const judged = async () =>
    (await triaged(copy)).flatMap(({ kind, severity, evidence }) =>
      kind === "unsigned_module" ? [severity, evidence.path] : [],
    );
  expect(await judged()).toEqual(["medium", undefined]);
  rewrite(copy, `${top}/modules.dep.bin`, "\0\0\0aupdates/dkms/dm-current-mod.ko.xz:\0\0\0\0bkernel/misc/dm-mod.ko:\0");
  expect(await judged()).toEqual(["low", `${top}/updates/dkms/dm-current-mod.ko.xz`]);
  // Another file's name becomes a folder that holds the module's.
  const mounted = locate(copy, `${top}/loop.ko`).dentry;
  overwrite(copy, mounted.integer("d_name.name"), "extra\0");
  copy.set(mounted.member("d_inode"), inodeAt(copy, "/opt/app").address);
  const file = locate(copy, `${top}/dm-mod.ko`).dentry.member("d_child");
  copy.unlink(file);
  for (const link of ["next", "prev"]) {
    copy.set(mounted.member(`d_subdirs.${link}`), file.address);
    copy.set(file.member(link), mounted.member("d_subdirs").address);
  }
  expect(await judged()).toEqual(["low", `${top}/extra/dm-mod.ko`]);
  touch(copy, `${top}/dm-mod.ko`);
  expect(await judged()).toEqual(["medium", `${top}/extra/dm-mod.ko`]);
});

test("an eBPF program is excused only while a package's service holds it", async () => {
  const copy = await plantedCopy();
  const { processes, planted } = serverTruth("planted");
  const taskOf = (name) => findTask(copy.kernel, processes.find(({ comm }) => comm === `${name}\n`).pid);
  const [holder, daemon] = [findTask(copy.kernel, planted["eBPF raw tracepoint"]), taskOf("rsyslogd")];
  const judged = async () => (await triaged(copy)).find(({ kind }) => kind === "ebpf_program").severity;
  copy.set(holder.follow("mm").member("exe_file"), daemon.follow("mm").integer("exe_file"));
  expect(await judged()).toBe("medium");
  copy.set(holder.member("cgroups"), daemon.integer("cgroups"));
  copy.set(holder.member("real_parent"), findTask(copy.kernel, 1).address);
  expect(await judged()).toBe("medium");
  copy.set(holder.member("real_parent"), daemon.address);
  expect(await judged()).toBe("low");
  touch(copy, "/lib/systemd/system/rsyslog.service");
  expect(await judged()).toBe("medium");
  // The first process of an old unit in /etc, whose program is dated as a package's.
  const own = findTask(copy.kernel, processes.find(({ cmdline }) => cmdline.includes("worker.py")).pid);
  copy.set(own.follow("mm").member("exe_file"), daemon.follow("mm").integer("exe_file"));
  copy.set(holder.member("cgroups"), own.integer("cgroups"));
  copy.set(holder.member("real_parent"), own.address);
  expect(await judged()).toBe("medium");
});

test("a program that is dated as a package's was not upgraded if no package manager ran", async () => {
  const copy = await plantedCopy();
  copy.set(locate(copy, "/usr/sbin/rsyslogd").dentry.member("d_hash.pprev"), 0n);
  touch(copy, "/usr/sbin/rsyslogd");
  const deleted = (await triaged(copy)).find(({ name }) => name === "rsyslogd");
  expect(deleted).toMatchObject({ kind: "deleted_executable", severity: "medium" });
});

test("a program's header is found in a memfd that was mapped and never touched", async () => {
  const copy = await plantedCopy();
  const { planted } = serverTruth("planted");
  const pid = planted["anonymous r-x with an ELF header"];
  const mappings = mappingsOf(copy.kernel, findTask(copy.kernel, pid), noGap);
  const { vma } = mappings.find(({ path }) => path === "[vvar]");
  const donor = findTask(copy.kernel, planted["deleted program"]).follow("mm").follow("exe_file");
  const dentry = donor.follow("f_path.dentry");
  overwrite(copy, dentry.integer("d_name.name"), "memfd:a\0");
  copy.set(dentry.member("d_parent"), hostRoot(copy.kernel, noGap).dentry.address);
  copy.set(vma.member("vm_file"), donor.address);
  copy.set(vma.member("vm_flags"), 5n);
  const found = (await triaged(copy)).filter(({ kind }) => kind === "injected_code");
  expect(found.find(({ evidence }) => evidence.path === "/memfd:a (deleted)")).toMatchObject({ pid, severity: "high" });
});

test("an extracted file keeps its name, times and mode, but is never setuid", async () => {
  const copy = await plantedCopy();
  copy.set(inodeAt(copy, "/etc/passwd").member("i_mode"), 0o106751n);
  const listed = await server.callAll("memory_list_dumpable_files", { image_path: copy.path, filter: "/etc/passwd" });
  const row = listed.rows.find(({ path }) => path === "/etc/passwd");
  expect(row).toMatchObject({ uid: 0, gid: 0, mode: "6751" });
  const out = scratchFolder("out");
  command("memory_extract_files", "--image-path", copy.path, "--path", "/etc/passwd", "--out", out);
  expect(readdirSync(out)).toEqual(["passwd"]);
  const { mode, mtime, atime } = statSync(join(out, "passwd"));
  expect([mode, mtime.toISOString(), atime.toISOString()]).toEqual([0o100751, row.modify_time, row.access_time]);
  const sums = Object.values(serverTruth("planted").commands).join("\n");
  expect(sums).toContain(`${Bun.SHA256.hash(readFileSync(join(out, "passwd")), "hex")}  /etc/passwd`);
});

test("a file of the archive keeps its time and mode, but is never setuid", async () => {
  using copy = await patchableCopy(linuxImage());
  const [kept] = (await server.callAll("memory_list_dumpable_files", { image_path: copy.path, filter: "/tmp/kept" }))
    .rows;
  copy.set(inodeAt(copy, kept.path).member("i_mode"), 0o104750n);
  const out = scratchFolder("out");
  command("memory_extract_files", "--image-path", copy.path, "--out", out);
  expect(Bun.spawnSync(["tar", "-xpf", "files.tar", kept.path.slice(1)], { cwd: out }).exitCode).toBe(0);
  const { mode, mtime } = statSync(join(out, kept.path));
  expect([mode, mtime.toISOString()]).toEqual([0o100750, kept.modify_time]);
});

test("the command line draws trees", () => {
  for (const tool of [["memory_get_process_tree"], ["memory_run_plugin", "--plugin", "pstree"]]) {
    const text = command(...tool, "--image-path", serverImage("planted"));
    expect(text).toMatch(/^165 +1 +├─ cron .*\n171 +165 +│ {2}└─ cron .*\n175 +171 +│ {5}└─ sh /m);
  }
});

/** Members that these plugins follow or count by. A slash follows a pointer. */
const TASK_FIELDS = `real_cred real_cred/group_info real_cred/group_info/ngroups real_cred/user_ns signal/tty thread_pid
  thread_pid/level nsproxy nsproxy/uts_ns nsproxy/mnt_ns nsproxy/mnt_ns/root nsproxy/mnt_ns/root/mnt_mounts.next cgroups
  cgroups/dfl_cgrp cgroups/dfl_cgrp/kn cgroups/dfl_cgrp/kn/parent cgroups/dfl_cgrp/kn/name cgroups/cgrp_links.next fs
  fs/root.dentry fs/pwd.mnt fs/pwd.dentry mm/env_end mm/arg_start`.split(/\s+/);
const DENTRY_FIELDS =
  `d_parent d_inode d_name.name d_subdirs.next d_child.next d_inode/i_size d_inode/i_mode d_inode/i_sb
  d_inode/i_mapping d_inode/i_data.i_pages.xa_head d_inode/i_ctime.tv_sec d_inode/i_link`.split(/\s+/);
const MOUNT_FIELDS = "mnt_parent mnt_mountpoint mnt.mnt_root mnt.mnt_sb mnt_child.next mnt_devname".split(" ");
const FILES = `/etc /etc/passwd /etc/cron.d /etc/cron.d/zz-update /etc/ld.so.preload /opt/app/api.js /dev/shm
  /etc/sudoers.d/alice /etc/pam.d /etc/systemd/system /home /home/alice/.ssh/authorized_keys /root/.bashrc
  /lib/modules/6.1.0-59-amd64 /lib/modules/6.1.0-59-amd64/modules.dep.bin`.split(/\s+/);

function addressOf(object, path) {
  const steps = path.split("/");
  const last = steps.pop();
  return steps.reduce((at, step) => at?.follow(step), object)?.member(last).address ?? [];
}

test(
  "seeded damage to these structures gives an answer or an error, in bounded time and memory",
  async () => {
    const copy = await plantedCopy();
    const { kernel } = copy;
    const walker = new PathWalker(noGap);
    const places = FILES.map((path) => walker.find(hostRoot(kernel, noGap), path));
    const tasks = serverTruth("planted")
      .processes.filter(({ exe }) => exe)
      .flatMap(({ pid }) => findTask(kernel, pid) ?? []);
    const pools = [
      tasks.flatMap((task) => TASK_FIELDS.flatMap((path) => addressOf(task, path))),
      places.flatMap(({ dentry }) => DENTRY_FIELDS.flatMap((path) => addressOf(dentry, path))),
      places.flatMap(({ mount }) => MOUNT_FIELDS.flatMap((path) => addressOf(mount, path))),
    ];
    const input = { image_path: copy.path, engine: "builtin", allow_fallback: false };
    const calls = [
      ["memory_full_triage", input],
      ...PLUGINS.map((plugin) => ["memory_run_plugin", { ...input, plugin, limit: 1 }]),
    ];
    const faults = [];
    let partial = 0;
    for (let round = 0; round < ROUNDS; round++) {
      const { pick, word } = seeded(`machine ${round}`);
      // Only an out-of-tree module's file is looked for.
      copy.set([...listedModules(kernel, noGap)][0].member("taints"), 0x3000n);
      for (const [index, count] of [12, 6, round % 2].entries()) {
        for (let left = count; left > 0; left--) {
          const field = pick(pools[index]) & ~7n;
          const other = kernel.object("u64", pick(pools[index]) & ~7n).integer();
          copy.setWord(field, pick([0n, 2n ** 64n - 1n, word(), field, other, other]));
        }
      }
      for (const [tool, args] of calls) {
        const { isError, content, structuredContent } = await server.raw(tool, args, { timeout: 30_000 });
        const isFault = isError ? /^(internal|timeout|invalid_arg)/.test(content[0].text) : structuredContent.job_id;
        if (isFault || /internal:/.test(content[0].text))
          faults.push(`${round} ${args.plugin ?? tool}: ${content[0].text.slice(0, 300)}`);
        if (structuredContent?.complete === false) partial++;
      }
      copy.restore();
    }
    expect(faults).toEqual([]);
    expect(partial).toBePositive();
    expect(peakMib(server.pid)).toBeLessThan(600);
  },
  60_000 * ROUNDS,
);
