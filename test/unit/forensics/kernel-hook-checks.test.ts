import { expect, test } from "bun:test";
import {
  bpfPrograms,
  kernelHooks,
  sniffers,
  unsignedModules,
} from "../../../runtime/forensics/triage/checks/kernel-hooks";
import { emptyTables } from "../../../runtime/forensics/triage/checks/rows";
import { acceptedTraffic } from "../../../runtime/kernel/hooks/classic-filter";

const severities = (check, tables) =>
  check({ ...emptyTables("linux"), ...tables })
    .map(({ severity }) => severity)
    .join();

test.each([
  [
    "ISC dhclient's",
    "40 0 0 12,21 0 8 2048,48 0 0 23,21 0 6 17,40 0 0 20,69 4 0 8191,177 0 0 14,72 0 0 16,21 0 1 68,6 0 0 4294967295,6 0 0 0",
    "dhcp",
  ],
  ["ARP or LLDP", "40 0 0 12,21 1 0 2054,21 0 1 35020,6 0 0 99,6 0 0 0", "arp,lldp"],
  ["port 68 or 53", "177 0 0 14,72 0 0 16,21 1 0 68,21 0 1 53,6 0 0 99,6 0 0 0", "dhcp,other"],
  ["all but port 68", "177 0 0 14,72 0 0 16,21 0 1 68,6 0 0 0,6 0 0 99", "other"],
  ["a port that is changed before the test", "177 0 0 14,72 0 0 16,84 0 0 255,21 0 1 68,6 0 0 99,6 0 0 0", "other"],
  ["a jump over the test", "5 0 0 2,40 0 0 12,21 0 1 2054,22 0 0 0,6 0 0 0", "other"],
  ["one that drops all", "6 0 0 0", ""],
])("what a filter passes: %s", (_, text, traffic) => {
  const code = text
    .split(",")
    .map((one) => one.split(" ").map(Number))
    .map(([code, jt, jf, k]) => ({ code, jt, jf, k }));
  expect(acceptedTraffic(code, true).join()).toBe(traffic);
});

test.each([
  [{ accepts: "dhcp" }, ""],
  [{ accepts: "dhcp", origin: "local" }, "low"],
  [{ accepts: "dhcp", origin: "temporary" }, "high"],
  [{ accepts: "dhcp,other" }, "medium"],
  [{ accepts: "nothing" }, "medium"],
  [{ filter: "ebpf" }, "medium"],
  [{ filter: "ebpf", service: "ids.service" }, "low"],
  [{ filter: "ebpf", protocol: "arp" }, ""],
  [{ filter: undefined }, "low"],
  [{ filter: undefined, origin: "interpreter" }, "medium"],
  [{ family: "raw", protocol: "icmp" }, ""],
  [{ family: "raw", protocol: "icmp", origin: "local" }, "medium"],
  [{ family: "netlink", protocol: "uevent" }, ""],
])("a socket of a process called dhclient: %j", (row, severity) => {
  const socket = { pid: 9, name: "dhclient", origin: "package", family: "packet", protocol: "all", filter: "classic" };
  expect(severities(sniffers, { raw_sockets: [{ ...socket, ...row }] })).toBe(severity);
});

test.each([
  [{}, ""],
  [{ type: "lsm", target: "bpf_lsm_file_open" }, ""],
  [{ type: "lsm", target: "bpf_lsm_task_kill" }, "medium"],
  [{ type: "kprobe" }, "medium"],
  [{ helpers: "bpf_probe_read,bpf_probe_write_user" }, "high"],
  [{ pid: 70, origin: "local" }, "medium"],
  [{ type: "kprobe", service: "agent.service" }, "low"],
  [{ type: "kprobe", service: "agent.service", helpers: "bpf_send_signal" }, "medium"],
  [{ type: "kprobe", service: "agent.service", helpers: "bpf_override_return,bpf_probe_write_user" }, "high"],
  [{ pid: 70, path: "/usr/bin/systemd" }, "medium"],
  [{ pid: 70, path: "/tmp/systemd", origin: "temporary" }, "high"],
  [{ pid: undefined, path: undefined, origin: undefined }, "medium"],
  [{ pid: undefined, path: undefined, origin: undefined, type: "cgroup_device" }, ""],
])("a program with the names of systemd's: %j", (row, severity) => {
  const program = {
    id: 4,
    program: "sd_fw_ingress",
    type: "cgroup_skb",
    pid: 1,
    name: "systemd",
    path: "/usr/lib/systemd/systemd",
    origin: "package",
  };
  expect(severities(bpfPrograms, { bpf_programs: [{ ...program, ...row }] })).toBe(severity);
});

const STOCK = { name: "ext4", signed: true, virtual_address: "0x1" };
const FOREIGN = {
  name: "lime",
  signed: false,
  taints: "OOT_MODULE,UNSIGNED_MODULE",
  state: "Live",
  virtual_address: "0x2",
};
const HOOK = { kind: "kprobe", target: "f", enabled: true, owner: "module", module_address: "0x2" };

test("LiME is told by what it does, not by its name", () => {
  const judge = (more, kernel_hooks = []) =>
    severities(unsignedModules, { lsmod: [STOCK, { ...FOREIGN, ...more }], kernel_hooks });
  const parameters = "timeout,digest,format,localhostonly,dio,path";
  expect(judge({ state: "Loading" })).toBe("medium");
  expect(judge({ name: "other", state: "Loading", parameters })).toBe("info");
  expect(judge({ parameters })).toBe("low");
  expect(judge({ state: "Loading", parameters }, [HOOK])).toBe("medium");
});

test("an unsigned driver is no alarm if it was installed, not lately, and hooks nothing", () => {
  const at = (day, minute = 0) => new Date(Date.UTC(2024, 0, day, 0, minute)).toISOString();
  const host = [{ boot_time: at(2), capture_time: at(30), packages_changed: at(29, 3) }];
  const judge = (change_time, more = {}) => {
    const lsmod = [STOCK, { ...FOREIGN, path: "/lib/modules/6.1/updates/dkms/lime.ko", change_time }];
    return severities(unsignedModules, { lsmod, host, ...more });
  };
  expect([at(1), at(3), at(29)].map((time) => judge(time))).toEqual(["low", "low", "low"]);
  expect([at(28), at(29, 4)].map((time) => judge(time))).toEqual(["medium", "medium"]);
  expect(judge(at(1), { kernel_hooks: [HOOK] })).toBe("medium");
  expect(judge(at(1), { syscalls: [{ in_kernel: false, module: "lime" }] })).toBe("medium");
});

test("where no module of the kernel is signed, only those from elsewhere are reported", () => {
  const own = Array.from("abcde", (name) => ({ name, signed: false, taints: "UNSIGNED_MODULE" }));
  expect(severities(unsignedModules, { lsmod: [...own, FOREIGN] })).toBe("medium");
  expect(severities(unsignedModules, { lsmod: own.slice(0, 1) })).toBe("medium");
});

test("a hook is rated by its module, and a thousand make one finding", () => {
  const judge = (module, ...kernel_hooks) =>
    severities(kernelHooks, { lsmod: [STOCK, { ...FOREIGN, ...module }], kernel_hooks });
  expect(judge({}, ...Array.from({ length: 1000 }, (_, index) => ({ ...HOOK, target: `f${index}` })))).toBe("high");
  expect(judge({ signed: true, taints: "OOT_MODULE" }, HOOK)).toBe("medium");
  expect(judge({ signed: true, taints: "OOT_MODULE,LIVEPATCH" }, { ...HOOK, kind: "ftrace", owner: "livepatch" })).toBe(
    "low",
  );
  expect(judge({}, { ...HOOK, kind: "netfilter", module_address: "0x1" })).toBe("");
  expect(judge({}, { ...HOOK, kind: "netfilter", module: "ext4", module_address: "0x3" })).toBe("high");
});
