import { afterAll, expect } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { listEntries } from "../../../runtime/kernel/containers";
import { listedModules } from "../../../runtime/kernel/modules";
import { mappingsOf } from "../../../runtime/kernel/process-memory";
import { findTask } from "../../../runtime/kernel/tasks";
import { linuxImage, linuxTruth, serverImage, serverTruth } from "../../support/images";
import { testIf } from "../../support/needs";
import { startServer } from "../../support/server";
import { shared } from "../../support/shared";
import { noGap, patchableCopy } from "../image/builtin/patched-image";

const test = testIf(existsSync(shared("linux-images/server")), "../shared/linux-images");
const HUNTS = ["memory_hunt_process_anomalies", "memory_find_injected_code", "memory_find_c2_connections"];
const INTRUDER = 321;
const LIBFFI_USER = 174;
const CONNECTED_CLIENT = 202;
const LIST_POISON = 0xdead000000000122n;

let started: ReturnType<typeof startServer> | undefined;
const call = async (tool, input) => {
  started ??= startServer(["--toolsets", "image,triage"]);
  return (await started).callAll(tool, input);
};
const triage = async (image_path) => {
  started ??= startServer(["--toolsets", "image,triage"]);
  return (await started).call("memory_full_triage", { image_path });
};
afterAll(async () => (await started)?.close());

const grave = (findings) => findings.filter(({ severity }) => !["low", "info"].includes(severity));
const brief = (findings) => findings.map(({ kind, severity, pid }) => `${kind} ${severity} ${pid}`);
const plugin = (image_path, name, params) => call("memory_run_plugin", { image_path, plugin: name, params });
const hidden = async (image_path) =>
  (await triage(image_path)).findings.filter(({ kind }) => kind.startsWith("hidden"));

test("with no engine, every check runs on the clean server and none is an alarm", async () => {
  const image_path = serverImage("clean");
  const { findings, complete } = await triage(image_path);
  expect({ alarms: grave(findings), complete }).toEqual({ alarms: [], complete: true });
  for (const tool of HUNTS) expect(grave((await call(tool, { image_path })).rows)).toEqual([]);
  expect((await call("memory_get_command_history", { image_path })).rows.filter((row) => row.severity)).toEqual([]);
});

test("a connection makes no alarm of libffi's closures, and no high one of unknown bytes", async () => {
  using copy = await patchableCopy(serverImage("clean"));
  const { kernel } = copy;
  const [task, client] = [LIBFFI_USER, CONNECTED_CLIENT].map((pid) => findTask(kernel, pid));
  copy.set(task.member("files"), client.integer("files"));
  const own = async () => (await triage(copy.path)).findings.filter(({ pid }) => pid === LIBFFI_USER);
  const ordinary = await own();
  expect(ordinary).toMatchObject([{ severity: "low", summary: expect.stringContaining("has a connection") }]);

  const image = readFileSync(copy.path);
  const [{ hex }] = (await plugin(copy.path, "malfind", { pid: LIBFFI_USER })).rows;
  copy.writeFile(image.indexOf(hex, 0, "hex") + 0x800, Buffer.from("an inert marker"));
  expect(brief(await own()).sort()).toEqual([
    `injected_code medium ${LIBFFI_USER}`,
    `suspicious_connection medium ${LIBFFI_USER}`,
  ]);
});

test("a title in brackets is no kernel thread's name", async () => {
  using copy = await patchableCopy(serverImage("clean"));
  const name = copy.offsetOf(findTask(copy.kernel, CONNECTED_CLIENT).member("comm").address);
  const alarmsAs = async (title) => {
    copy.writeFile(name, Buffer.from(`${title}\0`));
    return brief(grave((await triage(copy.path)).findings));
  };
  expect(await alarmsAs("[celeryd: celer")).toEqual([]);
  expect(await alarmsAs("[kworker/0:7]")).toEqual([`fake_kernel_thread high ${CONNECTED_CLIENT}`]);
});

test("the planted server's 16 stand-ins are found, and nothing else is an alarm", async () => {
  const { planted } = serverTruth("planted");
  const {
    findings,
    processes_with_several_findings: processes,
    not_seen,
    complete,
  } = await triage(serverImage("planted"));
  const standIns = new Map(Object.entries(planted).map(([what, pid]) => [pid, what]));
  const labelOf = ({ pid, evidence }) =>
    standIns.get(pid ?? evidence.target) ?? (pid === INTRUDER ? "history" : evidence.path);
  const kinds = Object.entries(Object.groupBy(grave(findings), labelOf)).map(([label, own]) => [
    label,
    own.map(({ kind, severity }) => `${kind} ${severity}`).join(", "),
  ]);
  expect(Object.fromEntries(kinds)).toEqual({
    "LD_PRELOAD from /dev/shm": "preloaded_library high",
    "LD_PRELOAD of a deleted library": "preloaded_library high, deleted_library high",
    "ld.so.preload": "preloaded_library high",
    "deleted program": "deleted_executable medium",
    "deleted script": "deleted_script high",
    "kworker by argv only": "fake_kernel_thread high",
    "kworker by comm and argv": "fake_kernel_thread high, temporary_program high",
    "listener run from /tmp": "temporary_program high, suspicious_listener high",
    "anonymous r-x with an ELF header": "injected_code high",
    "bash on a loopback socket": "socket_shell high",
    "sh on the guest's veth address": "socket_shell high",
    "shell as www-data": "service_shell medium",
    "packet and raw sockets": "packet_socket medium",
    "eBPF raw tracepoint": "ebpf_program medium",
    kprobe: "kernel_hook medium",
    ftrace: "kernel_hook medium",
    history: "suspicious_command medium, suspicious_command medium",
    "/etc/passwd": "root_account high",
    "/etc/cron.d/zz-update": "cron_entry medium",
  });
  expect(processes.find(({ pid }) => pid === planted["listener run from /tmp"])).toMatchObject({
    kinds: ["temporary_program", "suspicious_listener"],
    summary: expect.stringMatching(/hidden in a temporary folder.*port 8081/),
  });
  expect(not_seen).toContainEqual(expect.stringContaining("only on disk"));
  expect(complete).toBe(true);
});

test("history is in the order typed, after the undated lines of the history file", async () => {
  const image_path = serverImage("planted");
  const { typed } = serverTruth("planted");
  const expected = [
    ...typed["alice, logged out"].map((command) => [command, true, false]),
    ...typed.intruder.map((command) => [command, false, true]),
  ];
  const { rows, complete } = await plugin(image_path, "cmdscan", { pid: INTRUDER });
  expect(rows.map(({ command, from_file, time }) => [command, from_file, time !== undefined])).toEqual(expected);
  expect(complete).toBe(true);
  const listed = (await call("memory_get_command_history", { image_path, pid: INTRUDER })).rows;
  const history = listed.filter(({ source }) => source === "history");
  expect(history.map(({ command_line, from_file, time }) => [command_line, from_file, time !== undefined])).toEqual(
    expected,
  );
});

test("a timeline keeps the commands in order, and dates the kernel's log from the boot", async () => {
  const image_path = serverImage("planted");
  const { typed, commands } = serverTruth("planted");
  const [history, log] = [await plugin(image_path, "cmdscan"), await plugin(image_path, "dmesg")];
  const results = [history, log].map(({ result_id }) => ({ result_id }));
  const { rows, complete, warnings } = await call("memory_build_timeline", { results });
  expect(complete).toBe(true);
  expect(rows.filter(({ pid }) => pid === INTRUDER).map(({ detail }) => detail)).toEqual(typed.intruder);
  expect(warnings).toContainEqual(expect.stringContaining(`2 of ${history.total} in ${history.result_id}`));
  expect(JSON.stringify(rows)).not.toContain("not-a-real-secret");
  const lines = rows.filter(({ source }) => source === log.result_id);
  expect(lines).toHaveLength(log.total);
  expect(lines[0].detail).toStartWith("Linux version");
  const boot = Date.parse(lines[0].time);
  expect(`btime ${Math.floor(boot / 1000)}\n`).toBe(commands["grep btime /proc/stat"]);
  expect(Math.abs(Date.parse(lines.at(-1).time) - boot - log.rows.at(-1).time * 1000)).toBeLessThan(2);
});

test("a timeline says what it cannot date, and describes rows of any shape", async () => {
  const time = "2024-05-01T10:00:00Z";
  const results = [{ time: 1.5, level: "info", text: "up" }];
  expect(await call("memory_build_timeline", { results })).toMatchObject({
    complete: false,
    warnings: expect.arrayContaining([expect.stringContaining("boot_time")]),
  });
  const others = [
    { change: "added", after: { pid: 7, name: "bash", command: "id", time } },
    { create_time: time, local_address: "10.0.0.5", local_port: 1, remote_address: "203.0.113.1", remote_port: 2 },
    { time, user: "alice", password: "hunter2" },
  ];
  expect(
    (await call("memory_build_timeline", { results: [...results, ...others], boot_time: time })).rows,
  ).toMatchObject([
    { pid: 7, name: "bash", detail: "id" },
    { detail: "10.0.0.5 port 1 to 203.0.113.1 port 2" },
    { detail: "user: alice" },
    { time: "2024-05-01T10:00:01.500Z", detail: "up" },
  ]);
});

// The two captures are of one boot. One's low pages and the other's high pages are what a slow capture would hold.
test("no process is hidden by where the clean server's pages give way to the planted one's", async () => {
  using copy = await patchableCopy(serverImage("planted"));
  const earlier = Bun.file(serverImage("clean"));
  const [first, step] = [copy.offsetOfPhysical(1n << 20n), 16 << 20];
  const summaries = new Set();
  for (let at = first; at < first + 7 * step; at += step) {
    copy.writeFile(at, await earlier.slice(at, at + step).bytes());
    const found = await hidden(copy.path);
    expect(grave(found)).toEqual([]);
    for (const { summary } of found) summaries.add(summary);
  }
  expect([...summaries]).toContainEqual(expect.stringContaining("started during the capture"));
});

test("a process that ended during a capture is told from one that was unlinked", async () => {
  using copy = await patchableCopy(linuxImage());
  const { kernel } = copy;
  const pidOf = (role) => linuxTruth().processes.find((process) => process.role === role).pid;
  const [client, heap] = ["client", "heap"].map((role) => findTask(kernel, pidOf(role)));
  const after = async (change) => {
    copy.unlink(client.member("tasks"));
    change();
    const found = brief(await hidden(copy.path));
    copy.restore();
    return found;
  };
  const [passing, unlinked] = ["info", "high"].map((severity) => [`hidden_process ${severity} ${pidOf("client")}`]);
  expect(await after(() => copy.set(client.follow("signal").member("live"), 0n))).toEqual(passing);
  expect(await after(() => copy.set(client.follow("mm").member("mm_users"), 0n))).toEqual(passing);
  expect(await after(() => copy.set(client.follow("files").member("count"), 0n))).toEqual(passing);
  expect(await after(() => copy.set(client.member("start_time"), 10n ** 15n))).toEqual(passing);
  expect(await after(() => {})).toEqual(unlinked);

  const last = kernel.global("init_task", "task_struct").follow("tasks.prev");
  const likeLime = (taker) => {
    copy.set(taker.member("on_cpu"), 1n);
    copy.set([...listedModules(kernel, noGap)][0].member("state"), kernel.constant("MODULE_STATE_COMING"));
  };
  expect(await after(() => likeLime(findTask(kernel, 1)))).toEqual(passing);
  const poisonedInLiveCapture = () => {
    likeLime(last.containerOf("task_struct", "tasks"));
    copy.set(client.member("tasks.prev"), LIST_POISON);
  };
  expect(await after(poisonedInLiveCapture)).toEqual(unlinked);
  const brokenElsewhere = () => copy.set(findTask(kernel, 2).member("tasks.next"), heap.address);
  expect(await after(brokenElsewhere)).toEqual(unlinked);
});

test("lists that a live capture broke at their ends leave the search whole, unless an older process is lost", async () => {
  using copy = await patchableCopy(linuxImage());
  const { kernel } = copy;
  const last = kernel.global("init_task", "task_struct").follow("tasks.prev").containerOf("task_struct", "tasks");
  const statuses = async () =>
    (await triage(copy.path)).checks
      .filter(({ check }) => ["hidden_processes", "connections"].includes(check))
      .map(({ status }) => status);
  for (const link of ["tasks.next", "sibling.next"]) copy.set(last.member(link), LIST_POISON);
  expect(await statuses()).toEqual(["partial", "partial"]);
  copy.set(last.member("on_cpu"), 1n);
  copy.set([...listedModules(kernel, noGap)][0].member("state"), kernel.constant("MODULE_STATE_COMING"));
  expect(await statuses()).toEqual(["run", "run"]);
  // The newest process now lies past the break, and the one before it takes the capture.
  const taker = last.follow("tasks.prev").containerOf("task_struct", "tasks");
  copy.set(last.member("on_cpu"), 0n);
  copy.set(taker.member("on_cpu"), 1n);
  copy.set(taker.member("tasks.next"), LIST_POISON);
  const { rows, complete } = await plugin(copy.path, "pslist");
  expect([complete, rows.at(-1).pid]).toEqual([true, last.number("tgid")]);
  const { pid } = linuxTruth().processes.find(({ role }) => role === "client");
  copy.unlink(findTask(kernel, pid).member("tasks"));
  expect(brief(await hidden(copy.path))).toEqual([`hidden_process high ${pid}`]);
  expect(await statuses()).toEqual(["partial", "partial"]);
});

test("an upgraded program is no alarm, a dropped one is, and written code of a file is listed", async () => {
  using copy = await patchableCopy(serverImage("clean"));
  const { kernel } = copy;
  const { pid } = serverTruth("clean").processes.find(({ comm }) => comm === "rsyslogd\n");
  const task = findTask(kernel, pid);
  const file = task.follow("mm").follow("exe_file");
  const dentry = file.follow("f_path.dentry");
  const severities = async () => brief((await triage(copy.path)).findings.filter((finding) => finding.pid === pid));
  copy.set(dentry.member("d_hash.pprev"), 0n);
  expect(await severities()).toEqual([`deleted_executable low ${pid}`]);
  copy.set(file.follow("f_inode").member("i_mtime.tv_nsec"), 123n);
  expect(await severities()).toEqual([`deleted_executable medium ${pid}`]);
  const other = listEntries(dentry.follow("d_parent").member("d_subdirs"), "dentry", "d_child", noGap).find(
    (one) => one.text("d_name.name") === "cron",
  );
  copy.set(other.member("d_name.name"), dentry.integer("d_name.name"));
  expect(await severities()).toEqual([`deleted_executable low ${pid}`]);

  copy.restore();
  const code = mappingsOf(kernel, task, noGap).find(({ perms }) => perms === "r-xp");
  copy.set(code.vma.member("anon_vma"), task.address);
  expect((await plugin(copy.path, "malfind", { pid })).rows).toMatchObject([{ path: code.path, perms: "r-xp" }]);
});
