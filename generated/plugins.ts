// Generated from specs/plugins/ by `bun run generate`. Do not edit.
import type { PluginDefinition } from "../runtime/contract";

const accounts: PluginDefinition = {
  name: "accounts",
  isShort: true,
  builtinParameters: [],
  summary: "The accounts in a Linux host's /etc/passwd, from the page cache.",
  columns: [
    { name: "user", type: "text", doc: "The account's name." },
    { name: "uid", type: "integer", doc: "Its user id." },
    { name: "gid", type: "integer", doc: "Its group id." },
    { name: "home", type: "text", doc: "Its folder." },
    { name: "shell", type: "text", doc: "Its login shell." },
    { name: "password", type: "text", doc: "shadow, locked, empty, or inline for a hash in this file. The hash is never given." },
    { name: "file_changed", type: "text", doc: "When the file last changed." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "accounts", options: {}, columns: { user: { from: ["user"], type: "text" }, uid: { from: ["uid"], type: "integer" }, gid: { from: ["gid"], type: "integer" }, home: { from: ["home"], type: "text" }, shell: { from: ["shell"], type: "text" }, password: { from: ["password"], type: "text" }, file_changed: { from: ["file_changed"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const bpf_programs: PluginDefinition = {
  name: "bpf_programs",
  isShort: true,
  builtinParameters: [],
  summary: "eBPF programs and who holds them; a row for each place where one is attached.",
  columns: [
    { name: "id", type: "integer", doc: "As bpftool shows it." },
    { name: "type", type: "text", doc: "Such as kprobe, xdp or cgroup_skb." },
    { name: "program", type: "text", doc: "The name that its loader gave it." },
    { name: "tag", type: "text", doc: "A hash of its instructions." },
    { name: "load_time", type: "text", doc: "When it was loaded." },
    { name: "uid", type: "integer", doc: "Who loaded it." },
    { name: "bytes", type: "integer", doc: "Of its instructions." },
    { name: "maps", type: "text", doc: "The ids of those that it uses." },
    { name: "helpers", type: "text", doc: "The kernel functions that it calls." },
    { name: "attach_type", type: "text", doc: "Such as kretprobe, fentry, tc_egress or cgroup_device. Absent if no place was found." },
    { name: "target", type: "text", doc: "The function, tracepoint, cgroup, interface or socket." },
    { name: "namespace", type: "integer", doc: "The network namespace, as /proc/pid/ns/net numbers it." },
    { name: "pid", type: "pid", doc: "A process that holds it, its link, perf event or socket: the one of the worst origin." },
    { name: "name", type: "text", doc: "That process's name." },
    { name: "path", type: "text", doc: "That process's program." },
    { name: "origin", type: "text", doc: "Of that program: package, interpreter, local, or temporary (in such a folder, or deleted)." },
    { name: "service", type: "text", doc: "The package's systemd unit that started it through packages' programs alone, unless one of those is new." },
    { name: "pids", type: "text", doc: "All that do." },
    { name: "links", type: "text", doc: "The ids of its links." },
    { name: "pinned", type: "text", doc: "The files of bpffs that hold it or a link to it." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "bpf_programs", options: {}, columns: { id: { from: ["id"], type: "integer" }, type: { from: ["type"], type: "text" }, program: { from: ["program"], type: "text" }, tag: { from: ["tag"], type: "text" }, load_time: { from: ["load_time"], type: "text" }, uid: { from: ["uid"], type: "integer" }, bytes: { from: ["bytes"], type: "integer" }, maps: { from: ["maps"], type: "text" }, helpers: { from: ["helpers"], type: "text" }, attach_type: { from: ["attach_type"], type: "text" }, target: { from: ["target"], type: "text" }, namespace: { from: ["namespace"], type: "integer" }, pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, path: { from: ["path"], type: "text" }, origin: { from: ["origin"], type: "text" }, service: { from: ["service"], type: "text" }, pids: { from: ["pids"], type: "text" }, links: { from: ["links"], type: "text" }, pinned: { from: ["pinned"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const cached_files: PluginDefinition = {
  name: "cached_files",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "Regular files that the kernel holds in memory, deleted ones too.",
  columns: [
    { name: "path", type: "text", doc: "The file's path." },
    { name: "virtual_address", type: "address", doc: "The kernel's file object or inode." },
    { name: "physical_address", type: "u64", doc: "Given instead, before Windows 10." },
    { name: "size", type: "integer", doc: "Linux: its length." },
    { name: "pages", type: "integer", doc: "Linux: the pages that it has." },
    { name: "cached_pages", type: "integer", doc: "Linux: those in memory." },
    { name: "uid", type: "integer", doc: "Linux: its owner." },
    { name: "gid", type: "integer", doc: "Linux: its group." },
    { name: "mode", type: "text", doc: "Linux: its permissions in octal, such as 4755." },
    { name: "modify_time", type: "text", doc: "Linux: when it was last written." },
    { name: "change_time", type: "text", doc: "Linux: when it or its inode last changed. touch cannot set this." },
    { name: "access_time", type: "text", doc: "Linux: when it was last read, as far as its mount records that." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only the files that this process has open.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.filescan.FileScan", options: {}, columns: { path: { from: ["Name"], type: "text" }, virtual_address: { from: ["Offset"], type: "address", match: "^(0x\\w{12,})$" }, physical_address: { from: ["Offset"], type: "u64", match: "^(0x(\\w{1,7}|[0-7]\\w{7}|\\w{9,11}))$" } } },
          { engine: "vol3", plugin: "windows.handles.Handles", options: { pid: { input: "pid" } }, columns: { path: { from: ["Name"], type: "text" }, virtual_address: { from: ["Offset"], type: "address" } }, when: { Type: "File" }, distinct: ["virtual_address"] },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "cached_files", options: { pid: { input: "pid" } }, columns: { path: { from: ["path"], type: "text" }, virtual_address: { from: ["virtual_address"], type: "address" }, physical_address: { from: ["physical_address"], type: "u64" }, size: { from: ["size"], type: "integer" }, pages: { from: ["pages"], type: "integer" }, cached_pages: { from: ["cached_pages"], type: "integer" }, uid: { from: ["uid"], type: "integer" }, gid: { from: ["gid"], type: "integer" }, mode: { from: ["mode"], type: "text" }, modify_time: { from: ["modify_time"], type: "text" }, change_time: { from: ["change_time"], type: "text" }, access_time: { from: ["access_time"], type: "text" } } },
          { engine: "vol3", plugin: "linux.pagecache.Files", options: { type: { value: "REG" } }, columns: { path: { from: ["FilePath"], type: "text" }, virtual_address: { from: ["InodeAddr"], type: "address" }, size: { from: ["InodeSize"], type: "integer" }, pages: { from: ["InodePages"], type: "integer" }, cached_pages: { from: ["CachedPages"], type: "integer" }, modify_time: { from: ["ModificationTime"], type: "text" } } },
          { engine: "vol3", plugin: "linux.lsof.Lsof", options: { pid: { input: "pid" } }, columns: { path: { from: ["Path"], type: "text", match: "^ ?(.*)" }, size: { from: ["Size"], type: "integer" }, modify_time: { from: ["Modified"], type: "text" } }, when: { Type: "REG" }, distinct: ["path"] },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.list_files.List_Files", options: {}, columns: { path: { from: ["File Path"], type: "text" }, virtual_address: { from: ["Address"], type: "address" } } },
        ],
      },
    },
  },
};
const clock: PluginDefinition = {
  name: "clock",
  isShort: false,
  summary: "When the image was captured.",
  columns: [
    { name: "time", type: "text", doc: "By the machine's own clock." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.info.Info", options: {}, columns: { time: { from: ["Value"], type: "text" } }, when: { Variable: "SystemTime" } },
        ],
      },
      linux: {
        routes: [],
        unsupported: "Only the checks of Windows images need it.",
      },
      mac: {
        routes: [],
        unsupported: "Only the checks of Windows images need it.",
      },
    },
  },
};
const cmdline: PluginDefinition = {
  name: "cmdline",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The command line of each process.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "command_line", type: "text", doc: "Its arguments as one text." },
    { name: "args", type: "list", doc: "Its arguments, where the engine keeps their boundaries." },
  ],
  redactions: [{ path: ["command_line"] }, { path: ["args"] }],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "cmdline", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, command_line: { from: ["command_line"], type: "text" } } },
          { engine: "vol3", plugin: "windows.cmdline.CmdLine", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, command_line: { from: ["Args"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "cmdline", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, command_line: { from: ["command_line"], type: "text" }, args: { from: ["args"], type: "list" } } },
          { engine: "vol3", plugin: "linux.psaux.PsAux", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["COMM"], type: "text" }, command_line: { from: ["ARGS"], type: "text" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.psaux.Psaux", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, command_line: { from: ["Arguments"], type: "text" } } },
        ],
      },
    },
  },
};
const cmdscan: PluginDefinition = {
  name: "cmdscan",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "Commands left in the history of Windows consoles and of bash.",
  columns: [
    { name: "pid", type: "pid", doc: "The shell or console host." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "command", type: "text", doc: "What was typed." },
    { name: "time", type: "text", doc: "When, if the shell recorded it." },
    { name: "number", type: "integer", doc: "builtin: its place in the history." },
    { name: "from_file", type: "bool", doc: "builtin: read from the history file, not typed in this shell." },
  ],
  redactions: [{ path: ["command"] }],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "cmdscan", options: {}, columns: { command: { from: ["context"], type: "text" } } },
          { engine: "vol3", plugin: "windows.cmdscan.CmdScan", options: {}, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, command: { from: ["Data"], type: "text" } }, when: { Property: ".*_Command_\\d+" } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "cmdscan", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, command: { from: ["command"], type: "text" }, time: { from: ["time"], type: "text" }, number: { from: ["number"], type: "integer" }, from_file: { from: ["from_file"], type: "bool" } } },
          { engine: "vol3", plugin: "linux.bash.Bash", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, command: { from: ["Command"], type: "text" }, time: { from: ["CommandTime"], type: "text" } }, partial: { when: { Command: ".*" }, why: "Volatility does not keep the order of one second's commands, and dates lines of the history file as typed at the shell's start." } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.bash.Bash", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, command: { from: ["Command"], type: "text" }, time: { from: ["CommandTime"], type: "text" } }, partial: { when: { Command: ".*" }, why: "Volatility does not keep the order of one second's commands, and dates lines of the history file as typed at the shell's start." } },
        ],
      },
    },
  },
};
const containers: PluginDefinition = {
  name: "containers",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "Linux processes in a container's cgroup, or in a pid namespace other than the host's.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id on the host." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "inner_pid", type: "pid", doc: "Its id in its own pid namespace." },
    { name: "inner_uid", type: "integer", doc: "Its user id in its own user namespace, unless that is the first." },
    { name: "container_id", type: "text", doc: "From the cgroup, as Docker, containerd, CRI-O, Podman, LXC and nspawn name it." },
    { name: "hostname", type: "text", doc: "The host name that it sees." },
    { name: "cgroup", type: "text", doc: "Its path in cgroup v2, or else the longest in v1." },
    { name: "pid_namespace", type: "integer", doc: "As /proc/pid/ns/pid numbers it." },
    { name: "net_namespace", type: "integer", doc: "Its network namespace." },
    { name: "mnt_namespace", type: "integer", doc: "Its mount namespace." },
    { name: "uts_namespace", type: "integer", doc: "Its host name namespace." },
    { name: "ipc_namespace", type: "integer", doc: "Its IPC namespace." },
    { name: "user_namespace", type: "integer", doc: "Its user namespace." },
    { name: "cgroup_namespace", type: "integer", doc: "Its cgroup namespace." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "containers", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, inner_pid: { from: ["inner_pid"], type: "pid" }, inner_uid: { from: ["inner_uid"], type: "integer" }, container_id: { from: ["container_id"], type: "text" }, hostname: { from: ["hostname"], type: "text" }, cgroup: { from: ["cgroup"], type: "text" }, pid_namespace: { from: ["pid_namespace"], type: "integer" }, net_namespace: { from: ["net_namespace"], type: "integer" }, mnt_namespace: { from: ["mnt_namespace"], type: "integer" }, uts_namespace: { from: ["uts_namespace"], type: "integer" }, ipc_namespace: { from: ["ipc_namespace"], type: "integer" }, user_namespace: { from: ["user_namespace"], type: "integer" }, cgroup_namespace: { from: ["cgroup_namespace"], type: "integer" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const credentials: PluginDefinition = {
  name: "credentials",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The user, groups, capabilities, login and terminal of each Linux process.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "user", type: "text", doc: "The real user's name in the host's /etc/passwd, if that is cached." },
    { name: "effective_user", type: "text", doc: "The effective user's." },
    { name: "uid", type: "integer", doc: "Real user id." },
    { name: "euid", type: "integer", doc: "Effective user id." },
    { name: "suid", type: "integer", doc: "Saved user id." },
    { name: "fsuid", type: "integer", doc: "User id for files." },
    { name: "gid", type: "integer", doc: "Real group id." },
    { name: "egid", type: "integer", doc: "Effective group id." },
    { name: "sgid", type: "integer", doc: "Saved group id." },
    { name: "fsgid", type: "integer", doc: "Group id for files." },
    { name: "groups", type: "text", doc: "Supplementary group ids, with commas." },
    { name: "login_uid", type: "integer", doc: "Who logged in; sudo and su keep it. Absent if nobody did." },
    { name: "login_user", type: "text", doc: "That user's name." },
    { name: "terminal", type: "text", doc: "The controlling terminal, such as pts/1." },
    { name: "capabilities", type: "text", doc: "The effective ones by name, or all." },
    { name: "cap_effective", type: "u64", doc: "As CapEff in /proc/pid/status." },
    { name: "cap_permitted", type: "u64", doc: "As CapPrm." },
    { name: "cap_inheritable", type: "u64", doc: "As CapInh." },
    { name: "cap_bounding", type: "u64", doc: "As CapBnd." },
    { name: "cap_ambient", type: "u64", doc: "As CapAmb." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "credentials", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, user: { from: ["user"], type: "text" }, effective_user: { from: ["effective_user"], type: "text" }, uid: { from: ["uid"], type: "integer" }, euid: { from: ["euid"], type: "integer" }, suid: { from: ["suid"], type: "integer" }, fsuid: { from: ["fsuid"], type: "integer" }, gid: { from: ["gid"], type: "integer" }, egid: { from: ["egid"], type: "integer" }, sgid: { from: ["sgid"], type: "integer" }, fsgid: { from: ["fsgid"], type: "integer" }, groups: { from: ["groups"], type: "text" }, login_uid: { from: ["login_uid"], type: "integer" }, login_user: { from: ["login_user"], type: "text" }, terminal: { from: ["terminal"], type: "text" }, capabilities: { from: ["capabilities"], type: "text" }, cap_effective: { from: ["cap_effective"], type: "u64" }, cap_permitted: { from: ["cap_permitted"], type: "u64" }, cap_inheritable: { from: ["cap_inheritable"], type: "u64" }, cap_bounding: { from: ["cap_bounding"], type: "u64" }, cap_ambient: { from: ["cap_ambient"], type: "u64" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const cron: PluginDefinition = {
  name: "cron",
  isShort: true,
  builtinParameters: [],
  summary: "The entries of a Linux host's crontabs, cron folders, anacrontab and at queue, from the page cache.",
  columns: [
    { name: "path", type: "text", doc: "The file." },
    { name: "line", type: "integer", doc: "The line in it." },
    { name: "schedule", type: "text", doc: "Five fields, anacron's days, or a word such as @daily; @once for a job of at." },
    { name: "user", type: "text", doc: "Who runs it." },
    { name: "command", type: "text", doc: "What is run. Absent if the file's text is not in memory." },
    { name: "change_time", type: "text", doc: "When the file last changed. Unlike its modification time, touch cannot set this." },
    { name: "from_package", type: "bool", doc: "It is root's and dated in whole seconds, as a package's files are." },
  ],
  redactions: [{ path: ["command"] }],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "cron", options: {}, columns: { path: { from: ["path"], type: "text" }, line: { from: ["line"], type: "integer" }, schedule: { from: ["schedule"], type: "text" }, user: { from: ["user"], type: "text" }, command: { from: ["command"], type: "text" }, change_time: { from: ["change_time"], type: "text" }, from_package: { from: ["from_package"], type: "bool" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const dlllist: PluginDefinition = {
  name: "dlllist",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The libraries that each process has loaded.",
  columns: [
    { name: "pid", type: "pid", doc: "Owning process." },
    { name: "name", type: "text", doc: "The library's file name." },
    { name: "base", type: "address", doc: "Where it is loaded." },
    { name: "size", type: "integer", doc: "Bytes that it takes." },
    { name: "path", type: "text", doc: "Its file." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "dlllist", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, base: { from: ["base"], type: "address" }, size: { from: ["size"], type: "integer" }, path: { from: ["path"], type: "text" } } },
          { engine: "vol3", plugin: "windows.dlllist.DllList", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Name"], type: "text" }, base: { from: ["Base"], type: "address" }, size: { from: ["Size"], type: "integer" }, path: { from: ["Path"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "dlllist", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, base: { from: ["base"], type: "address" }, size: { from: ["size"], type: "integer" }, path: { from: ["path"], type: "text" } } },
          { engine: "vol3", plugin: "linux.library_list.LibraryList", options: { pids: { input: "pid" } }, columns: { pid: { from: ["Pid"], type: "pid" }, name: { from: ["Path"], type: "text", match: "([^/]*)$" }, base: { from: ["LoadAddress"], type: "address" }, path: { from: ["Path"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "Volatility cannot read the loader's list on macOS; maps shows the mapped files.",
      },
    },
  },
};
const dmesg: PluginDefinition = {
  name: "dmesg",
  isShort: true,
  builtinParameters: [],
  summary: "The kernel's log, oldest line first.",
  columns: [
    { name: "time", type: "number", doc: "Seconds since boot." },
    { name: "timestamp", type: "text", doc: "builtin: the same in UTC, counted from the boot time." },
    { name: "level", type: "text", doc: "emerg, alert, crit, err, warn, notice, info or debug." },
    { name: "text", type: "text", doc: "One line." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "Windows keeps no such log in its kernel.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "dmesg", options: {}, columns: { time: { from: ["time"], type: "number" }, timestamp: { from: ["timestamp"], type: "text" }, level: { from: ["level"], type: "text" }, text: { from: ["text"], type: "text" } } },
          { engine: "vol3", plugin: "linux.kmsg.Kmsg", options: {}, columns: { time: { from: ["timestamp"], type: "number" }, level: { from: ["level"], type: "text" }, text: { from: ["line"], type: "text" } }, when: { line: "(?! (SUBSYSTEM|DEVICE)=).*" } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "Run Volatility's mac.dmesg.Dmesg by that name.",
      },
    },
  },
};
const envars: PluginDefinition = {
  name: "envars",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The environment variables of each process.",
  columns: [
    { name: "pid", type: "pid", doc: "Owning process." },
    { name: "name", type: "text", doc: "Variable name." },
    { name: "value", type: "text", doc: "Variable value." },
  ],
  redactions: [{ path: ["name"] }, { path: ["value"], by: "name", isEnvironment: true }],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.envars.Envars", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Variable"], type: "text" }, value: { from: ["Value"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "envars", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, value: { from: ["value"], type: "text" } } },
          { engine: "vol3", plugin: "linux.envars.Envars", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["KEY"], type: "text" }, value: { from: ["VALUE"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "Volatility has no environment plugin for macOS.",
      },
    },
  },
};
const executables: PluginDefinition = {
  name: "executables",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The program file of each Linux process, marked if it was deleted.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "path", type: "text", doc: "As /proc/pid/exe shows it. Kernel threads and zombies have no row." },
    { name: "upgraded", type: "bool", doc: "Of a deleted file: another took its place, or it came from a package." },
    { name: "shared_folder", type: "bool", doc: "It lies under a folder to which every account can write." },
    { name: "reads_memory", type: "bool", doc: "It has /proc/kcore or the like open, as an acquisition tool has." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [],
        unsupported: "The pstree plugin gives each program's path there.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "executables", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, path: { from: ["path"], type: "text" }, upgraded: { from: ["upgraded"], type: "bool" }, shared_folder: { from: ["shared_folder"], type: "bool" }, reads_memory: { from: ["reads_memory"], type: "bool" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "The maps plugin shows each program's file there.",
      },
    },
  },
};
const extract_files: PluginDefinition = {
  name: "extract_files",
  isShort: false,
  builtinParameters: ["path", "virtual_address"],
  summary: "Copies a file out of the page cache, or with no argument all of them as one tar archive.",
  columns: [
    { name: "file", type: "text", doc: "The artifact's name, or why there is none." },
    { name: "name", type: "text", doc: "The file's name in the image." },
    { name: "cache", type: "text", doc: "Windows: the cache that held it." },
    { name: "pages", type: "integer", doc: "Linux: the pages that the file has." },
    { name: "cached_pages", type: "integer", doc: "Those that were in memory." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "virtual_address", type: "u64", doc: "From memory_list_dumpable_files.", required: false }, { name: "physical_address", type: "u64", doc: "Windows: from memory_list_dumpable_files.", required: false }, { name: "path", type: "text", doc: "Linux: a file's whole path.", required: false }, { name: "pid", type: "pid", doc: "Windows: the files that this process has open or mapped.", required: false }, { name: "regex", type: "text", doc: "Windows: paths that match, in any letter case.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.dumpfiles.DumpFiles", options: { pid: { input: "pid" }, filter: { input: "regex" }, "ignore-case": { value: true } }, columns: { file: { from: ["Result"], type: "text" }, name: { from: ["FileName"], type: "text" }, cache: { from: ["Cache"], type: "text" } }, partial: { when: { Result: "Error.*" }, why: "Some files could not be extracted; see each row's file." } },
          { engine: "vol3", plugin: "windows.dumpfiles.DumpFiles", options: { virtaddr: { input: "virtual_address" }, physaddr: { input: "physical_address" } }, columns: { file: { from: ["Result"], type: "text" }, name: { from: ["FileName"], type: "text" }, cache: { from: ["Cache"], type: "text" } }, partial: { when: { Result: "Error.*" }, why: "Some files could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. No such file is known, or none of its pages is in memory.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "extract_files", options: { path: { input: "path" }, virtual_address: { input: "virtual_address" } }, columns: { file: { from: ["file"], type: "text" }, name: { from: ["name"], type: "text" }, cache: { from: ["cache"], type: "text" }, pages: { from: ["pages"], type: "integer" }, cached_pages: { from: ["cached_pages"], type: "integer" } } },
          { engine: "vol3", plugin: "linux.pagecache.RecoverFs", options: {}, columns: { name: { from: ["FilePath"], type: "text" }, pages: { from: ["InodePages"], type: "integer" }, cached_pages: { from: ["CachedPages"], type: "integer" } }, when: { FileType: "REG" } },
          { engine: "vol3", plugin: "linux.pagecache.InodePages", options: { find: { input: "path" }, inode: { input: "virtual_address" }, dump: { value: true } }, columns: { file: { from: ["Output File"], type: "text" } }, distinct: ["file"] },
        ],
        ifEmpty: "Nothing was extracted. No such file is known, or none of its pages is in memory.",
      },
      mac: {
        routes: [],
        unsupported: "Volatility cannot extract files on macOS.",
      },
    },
  },
};
const host: PluginDefinition = {
  name: "host",
  isShort: true,
  builtinParameters: [],
  summary: "A Linux machine's name, kernel, boot time and taint.",
  columns: [
    { name: "hostname", type: "text", doc: "As uname gives it." },
    { name: "release", type: "text", doc: "The kernel's release." },
    { name: "version", type: "text", doc: "Its build." },
    { name: "machine", type: "text", doc: "Its architecture." },
    { name: "boot_time", type: "text", doc: "When it started." },
    { name: "capture_time", type: "text", doc: "Its clock when it was captured." },
    { name: "uptime_seconds", type: "integer", doc: "From the one to the other." },
    { name: "packages_changed", type: "text", doc: "When the database of dpkg, RPM, pacman or apk last changed, if it is cached." },
    { name: "provisioned", type: "text", doc: "When cloud-init finished, if that is cached." },
    { name: "unpacked", type: "text", doc: "If it runs from an initramfs, by when that was unpacked." },
    { name: "taint", type: "integer", doc: "As /proc/sys/kernel/tainted." },
    { name: "taints", type: "text", doc: "The names of its bits." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "host", options: {}, columns: { hostname: { from: ["hostname"], type: "text" }, release: { from: ["release"], type: "text" }, version: { from: ["version"], type: "text" }, machine: { from: ["machine"], type: "text" }, boot_time: { from: ["boot_time"], type: "text" }, capture_time: { from: ["capture_time"], type: "text" }, uptime_seconds: { from: ["uptime_seconds"], type: "integer" }, packages_changed: { from: ["packages_changed"], type: "text" }, provisioned: { from: ["provisioned"], type: "text" }, unpacked: { from: ["unpacked"], type: "text" }, taint: { from: ["taint"], type: "integer" }, taints: { from: ["taints"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const interfaces: PluginDefinition = {
  name: "interfaces",
  isShort: true,
  builtinParameters: [],
  summary: "Network interfaces of every namespace, with their addresses.",
  columns: [
    { name: "namespace", type: "integer", doc: "The network namespace, as /proc/pid/ns/net numbers it." },
    { name: "index", type: "integer", doc: "Its number in that namespace." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "kind", type: "text", doc: "Of a virtual one, such as veth or bridge." },
    { name: "up", type: "bool", doc: "Whether it was set up." },
    { name: "state", type: "text", doc: "Its operational state." },
    { name: "mac", type: "text", doc: "Its hardware address." },
    { name: "mtu", type: "integer", doc: "Its largest packet." },
    { name: "addresses", type: "text", doc: "IPv4 and IPv6, with prefix lengths, between spaces." },
    { name: "master", type: "text", doc: "The bridge or bond that it is part of." },
    { name: "promiscuous", type: "bool", doc: "It takes packets for other machines, as a bridge's ports do." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "interfaces", options: {}, columns: { namespace: { from: ["namespace"], type: "integer" }, index: { from: ["index"], type: "integer" }, name: { from: ["name"], type: "text" }, kind: { from: ["kind"], type: "text" }, up: { from: ["up"], type: "bool" }, state: { from: ["state"], type: "text" }, mac: { from: ["mac"], type: "text" }, mtu: { from: ["mtu"], type: "integer" }, addresses: { from: ["addresses"], type: "text" }, master: { from: ["master"], type: "text" }, promiscuous: { from: ["promiscuous"], type: "bool" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const kernel_hooks: PluginDefinition = {
  name: "kernel_hooks",
  isShort: true,
  builtinParameters: [],
  summary: "kprobes, uprobes, and ftrace, tracepoint and netfilter hooks, each with its owner.",
  columns: [
    { name: "kind", type: "text", doc: "kprobe, kretprobe, uprobe, uretprobe, fprobe, ftrace, tracepoint or netfilter." },
    { name: "target", type: "text", doc: "What is hooked; * is every function." },
    { name: "enabled", type: "bool", doc: "False for a kprobe that is only defined." },
    { name: "owner", type: "text", doc: "tracefs, perf, ebpf, livepatch, module or kernel; kprobe or fprobe where ftrace serves one; unknown if the handler lies in no known code." },
    { name: "module", type: "text", doc: "The one that holds the handler, even if it is hidden." },
    { name: "symbol", type: "text", doc: "The handler's name." },
    { name: "handler", type: "u64", doc: "The function that is called." },
    { name: "module_address", type: "address", doc: "That module's virtual_address in lsmod." },
    { name: "namespace", type: "integer", doc: "The network namespace, as /proc/pid/ns/net numbers it." },
    { name: "priority", type: "integer", doc: "A netfilter hook's." },
    { name: "detail", type: "text", doc: "The trace event, or the nftables chain." },
    { name: "pid", type: "pid", doc: "A process that holds its perf event." },
    { name: "name", type: "text", doc: "That process's name." },
    { name: "path", type: "text", doc: "That process's program." },
    { name: "origin", type: "text", doc: "Of that program: package, interpreter, local, or temporary (in such a folder, or deleted)." },
    { name: "service", type: "text", doc: "The package's systemd unit that started it through packages' programs alone, unless one of those is new." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "kernel_hooks", options: {}, columns: { kind: { from: ["kind"], type: "text" }, target: { from: ["target"], type: "text" }, enabled: { from: ["enabled"], type: "bool" }, owner: { from: ["owner"], type: "text" }, module: { from: ["module"], type: "text" }, symbol: { from: ["symbol"], type: "text" }, handler: { from: ["handler"], type: "u64" }, module_address: { from: ["module_address"], type: "address" }, namespace: { from: ["namespace"], type: "integer" }, priority: { from: ["priority"], type: "integer" }, detail: { from: ["detail"], type: "text" }, pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, path: { from: ["path"], type: "text" }, origin: { from: ["origin"], type: "text" }, service: { from: ["service"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const library_origins: PluginDefinition = {
  name: "library_origins",
  isShort: false,
  builtinParameters: [],
  summary: "Linux libraries that were preloaded, were deleted, or lie in a temporary folder.",
  columns: [
    { name: "pid", type: "pid", doc: "The process. Absent for an entry of ld.so.preload that none has loaded." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "path", type: "text", doc: "The library's file." },
    { name: "base", type: "address", doc: "Where it is loaded, if it is." },
    { name: "preloaded_by", type: "text", doc: "LD_PRELOAD, LD_AUDIT or /etc/ld.so.preload." },
    { name: "upgraded", type: "bool", doc: "Of a deleted file: another took its place, or it came from a package." },
    { name: "uid", type: "integer", doc: "The file's owner." },
    { name: "from_package", type: "bool", doc: "It is root's, in a package's folder and dated in whole seconds." },
    { name: "change_time", type: "text", doc: "When the file last changed." },
    { name: "runtime", type: "text", doc: "A file of a JIT compiler that the process has loaded." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "library_origins", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, path: { from: ["path"], type: "text" }, base: { from: ["base"], type: "address" }, preloaded_by: { from: ["preloaded_by"], type: "text" }, upgraded: { from: ["upgraded"], type: "bool" }, uid: { from: ["uid"], type: "integer" }, from_package: { from: ["from_package"], type: "bool" }, change_time: { from: ["change_time"], type: "text" }, runtime: { from: ["runtime"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const lsmod: PluginDefinition = {
  name: "lsmod",
  isShort: true,
  builtinParameters: [],
  summary: "Modules on the kernel's list.",
  columns: [
    { name: "name", type: "text", doc: "Module name." },
    { name: "base", type: "address", doc: "Where it is loaded. Absent on macOS." },
    { name: "size", type: "integer", doc: "Bytes that it takes." },
    { name: "path", type: "text", doc: "Its file. builtin: only of an out-of-tree module that is installed in updates, extra or the like." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
    { name: "taints", type: "text", doc: "builtin: such as OOT_MODULE or UNSIGNED_MODULE." },
    { name: "signed", type: "bool", doc: "builtin: its signature was verified. Absent if the kernel checks none." },
    { name: "state", type: "text", doc: "builtin: Live, Loading or Unloading." },
    { name: "parameters", type: "text", doc: "builtin: the names of those that it takes." },
    { name: "change_time", type: "text", doc: "builtin: when that file last changed, or else depmod's index, which lists it." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.modules.Modules", options: {}, columns: { name: { from: ["Name"], type: "text" }, base: { from: ["Base"], type: "address" }, size: { from: ["Size"], type: "integer" }, path: { from: ["Path"], type: "text" }, virtual_address: { from: ["Offset"], type: "address" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "lsmod", options: {}, columns: { name: { from: ["name"], type: "text" }, base: { from: ["base"], type: "address" }, size: { from: ["size"], type: "integer" }, path: { from: ["path"], type: "text" }, virtual_address: { from: ["virtual_address"], type: "address" }, taints: { from: ["taints"], type: "text" }, signed: { from: ["signed"], type: "bool" }, state: { from: ["state"], type: "text" }, parameters: { from: ["parameters"], type: "text" }, change_time: { from: ["change_time"], type: "text" } } },
          { engine: "vol3", plugin: "linux.lsmod.Lsmod", options: {}, columns: { name: { from: ["Module Name"], type: "text" }, base: { from: ["Base"], type: "address" }, size: { from: ["Code Size"], type: "integer" }, virtual_address: { from: ["Offset"], type: "address" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.lsmod.Lsmod", options: {}, columns: { name: { from: ["Name"], type: "text" }, size: { from: ["Size"], type: "integer" }, virtual_address: { from: ["Offset"], type: "address" } } },
        ],
      },
    },
  },
};
const lsof: PluginDefinition = {
  name: "lsof",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "Open descriptors, or on Windows handles.",
  columns: [
    { name: "pid", type: "pid", doc: "Owning process." },
    { name: "fd", type: "integer", doc: "Descriptor or handle value." },
    { name: "path", type: "text", doc: "The file or object's name." },
    { name: "type", type: "text", doc: "What it is, such as File, Key, REG or SOCK." },
    { name: "tid", type: "pid", doc: "Linux: the thread, if it has descriptors of its own." },
    { name: "access", type: "u64", doc: "Windows: the granted access mask." },
    { name: "virtual_address", type: "address", doc: "Windows: the kernel's object." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.handles.Handles", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, fd: { from: ["HandleValue"], type: "integer" }, path: { from: ["Name"], type: "text" }, type: { from: ["Type"], type: "text" }, access: { from: ["GrantedAccess"], type: "u64" }, virtual_address: { from: ["Offset"], type: "address" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "lsof", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, fd: { from: ["fd"], type: "integer" }, path: { from: ["path"], type: "text" }, type: { from: ["type"], type: "text" }, tid: { from: ["tid"], type: "pid" }, access: { from: ["access"], type: "u64" }, virtual_address: { from: ["virtual_address"], type: "address" } } },
          { engine: "vol3", plugin: "linux.lsof.Lsof", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, fd: { from: ["FD"], type: "integer" }, path: { from: ["Path"], type: "text", match: "^ ?(.*)" }, type: { from: ["Type"], type: "text" } }, distinct: ["pid", "fd", "path"] },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.lsof.Lsof", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, fd: { from: ["File Descriptor"], type: "integer" }, path: { from: ["File Path"], type: "text" } } },
        ],
      },
    },
  },
};
const malfind: PluginDefinition = {
  name: "malfind",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "Executable regions that may hold injected code.",
  columns: [
    { name: "pid", type: "pid", doc: "Owning process." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "start", type: "address", doc: "First byte." },
    { name: "end", type: "address", doc: "One past the last byte." },
    { name: "perms", type: "text", doc: "Such as r-x; builtin adds p (private) or s (shared). On Windows, as first allocated." },
    { name: "protection", type: "text", doc: "Windows: the PAGE_ constant, which tells copy-on-write apart." },
    { name: "private", type: "bool", doc: "Windows: backed by no file or section." },
    { name: "path", type: "text", doc: "The mapped file, or a label such as [heap]." },
    { name: "hex", type: "text", doc: "The first bytes, in hex; absent if they were not resident." },
    { name: "content", type: "text", doc: "builtin, if recognised: empty, trampolines, regex_code, stack, or program (a header lies inside or just below)." },
    { name: "runtime", type: "text", doc: "builtin: a file of a JIT compiler that the process has loaded." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "malfind", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["process_name"], type: "text" }, start: { from: ["vad_start"], type: "address" }, end: { from: ["vad_end"], type: "address", add: 1 }, perms: { from: ["protection"], type: "text", match: "^PAGE_(EXECUTE(_READ|_READWRITE|_WRITECOPY)?)\\b", values: { EXECUTE: "--x", EXECUTE_READ: "r-x", EXECUTE_READWRITE: "rwx", EXECUTE_WRITECOPY: "rwx" } }, protection: { from: ["protection"], type: "text" }, private: { from: ["private_memory"], type: "bool" }, hex: { from: ["hex_preview"], type: "text" } } },
          { engine: "vol3", plugin: "windows.malware.malfind.Malfind", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start VPN"], type: "address" }, end: { from: ["End VPN"], type: "address", add: 1 }, perms: { from: ["Protection"], type: "text", match: "^(\\w+)", values: { PAGE_NOACCESS: "---", PAGE_READONLY: "r--", PAGE_READWRITE: "rw-", PAGE_WRITECOPY: "rw-", PAGE_EXECUTE: "--x", PAGE_EXECUTE_READ: "r-x", PAGE_EXECUTE_READWRITE: "rwx", PAGE_EXECUTE_WRITECOPY: "rwx" } }, protection: { from: ["Protection"], type: "text" }, private: { from: ["PrivateMemory"], type: "bool" }, hex: { from: ["Hexdump"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "malfind", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, start: { from: ["start"], type: "address" }, end: { from: ["end"], type: "address" }, perms: { from: ["perms"], type: "text" }, protection: { from: ["protection"], type: "text" }, private: { from: ["private"], type: "bool" }, path: { from: ["path"], type: "text" }, hex: { from: ["hex"], type: "text" }, content: { from: ["content"], type: "text" }, runtime: { from: ["runtime"], type: "text" } } },
          { engine: "vol3", plugin: "linux.malware.malfind.Malfind", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, perms: { from: ["Protection"], type: "text" }, path: { from: ["Path"], type: "text", match: "^ ?(.*?)(, dirty page address.*)?$", values: { "Anonymous Mapping": "" } }, hex: { from: ["Hexdump"], type: "text" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.malfind.Malfind", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, perms: { from: ["Protection"], type: "text" }, hex: { from: ["Hexdump"], type: "text" } } },
        ],
      },
    },
  },
};
const maps: PluginDefinition = {
  name: "maps",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The memory regions of each process.",
  columns: [
    { name: "pid", type: "pid", doc: "Owning process." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "start", type: "address", doc: "First byte." },
    { name: "end", type: "address", doc: "One past the last byte." },
    { name: "perms", type: "text", doc: "Such as r-x; builtin adds p (private) or s (shared). On Windows, as first allocated." },
    { name: "protection", type: "text", doc: "Windows: the PAGE_ constant, which tells copy-on-write apart." },
    { name: "private", type: "bool", doc: "Windows: backed by no file or section." },
    { name: "path", type: "text", doc: "The mapped file, or a label such as [heap]." },
    { name: "offset", type: "u64", doc: "Linux: where in the file it starts." },
    { name: "inode", type: "u64", doc: "Linux: the file's inode number, or 0." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.vadinfo.VadInfo", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start VPN"], type: "address" }, end: { from: ["End VPN"], type: "address", add: 1 }, perms: { from: ["Protection"], type: "text", match: "^(\\w+)", values: { PAGE_NOACCESS: "---", PAGE_READONLY: "r--", PAGE_READWRITE: "rw-", PAGE_WRITECOPY: "rw-", PAGE_EXECUTE: "--x", PAGE_EXECUTE_READ: "r-x", PAGE_EXECUTE_READWRITE: "rwx", PAGE_EXECUTE_WRITECOPY: "rwx" } }, protection: { from: ["Protection"], type: "text" }, private: { from: ["PrivateMemory"], type: "bool" }, path: { from: ["File"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "maps", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, start: { from: ["start"], type: "address" }, end: { from: ["end"], type: "address" }, perms: { from: ["perms"], type: "text" }, protection: { from: ["protection"], type: "text" }, private: { from: ["private"], type: "bool" }, path: { from: ["path"], type: "text" }, offset: { from: ["offset"], type: "u64" }, inode: { from: ["inode"], type: "u64" } } },
          { engine: "vol3", plugin: "linux.proc.Maps", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, perms: { from: ["Flags"], type: "text" }, offset: { from: ["PgOff"], type: "u64" }, path: { from: ["File Path"], type: "text", match: "^ ?(.*)", values: { "Anonymous Mapping": "" } } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.proc_maps.Maps", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Process"], type: "text" }, start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, perms: { from: ["Protection"], type: "text" }, path: { from: ["Map Name"], type: "text" } } },
        ],
      },
    },
  },
};
const memdump: PluginDefinition = {
  name: "memdump",
  isShort: false,
  builtinParameters: ["pid", "address"],
  summary: "Extracts a process's resident pages as one file, and lists where each range lies in it or why it is absent.",
  columns: [
    { name: "start", type: "address", doc: "First byte of a range." },
    { name: "end", type: "address", doc: "One past its last byte." },
    { name: "size", type: "integer", doc: "Its bytes, where the file holds many ranges." },
    { name: "file_offset", type: "integer", doc: "Where it then lies in the file." },
    { name: "file", type: "text", doc: "The artifact's name, or why there is none." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "The process.", required: true }, { name: "address", type: "u64", doc: "Only the region that holds this address.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.memmap.Memmap", options: { pid: { input: "pid" }, dump: { value: true } }, columns: { start: { from: ["Virtual"], type: "address" }, size: { from: ["Size"], type: "integer" }, file_offset: { from: ["Offset in File"], type: "integer" }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
          { engine: "vol3", plugin: "windows.vadinfo.VadInfo", options: { pid: { input: "pid" }, address: { input: "address" }, dump: { value: true } }, columns: { start: { from: ["Start VPN"], type: "address" }, end: { from: ["End VPN"], type: "address", add: 1 }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. A kernel thread has no memory of its own, and an address may lie in no region.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "memdump", options: { pid: { input: "pid" }, address: { input: "address" } }, columns: { start: { from: ["start"], type: "address" }, end: { from: ["end"], type: "address" }, size: { from: ["size"], type: "integer" }, file_offset: { from: ["file_offset"], type: "integer" }, file: { from: ["file"], type: "text" } } },
          { engine: "vol3", plugin: "linux.proc.Maps", options: { pid: { input: "pid" }, address: { input: "address" }, dump: { value: true } }, columns: { start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. A kernel thread has no memory of its own, and an address may lie in no region.",
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.proc_maps.Maps", options: { pid: { input: "pid" }, address: { input: "address" }, dump: { value: true } }, columns: { start: { from: ["Start"], type: "address" }, end: { from: ["End"], type: "address" }, file: { from: ["File output"], type: "text" } }, partial: { when: { "File output": "Error.*" }, why: "Some ranges could not be extracted; see each row's file." } },
        ],
        ifEmpty: "Nothing was extracted. A kernel thread has no memory of its own, and an address may lie in no region.",
      },
    },
  },
};
const modxview: PluginDefinition = {
  name: "modxview",
  isShort: false,
  builtinParameters: [],
  summary: "Kernel modules, and which of the module list, module_kset and mod_tree lack each. It does not scan.",
  columns: [
    { name: "name", type: "text", doc: "Module name." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
    { name: "found_in", type: "text", doc: "The structures that hold it." },
    { name: "missing_from", type: "text", doc: "Those that lack it, unless that is in order." },
    { name: "during_capture", type: "enum", doc: "A change that explains an absence." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "modxview", options: {}, columns: { name: { from: ["name"], type: "text" }, virtual_address: { from: ["virtual_address"], type: "address" }, found_in: { from: ["found_in"], type: "text" }, missing_from: { from: ["missing_from"], type: "text" }, during_capture: { from: ["during_capture"], type: "enum" } } },
          { engine: "vol3", plugin: "linux.malware.modxview.Modxview", options: {}, columns: { name: { from: ["Name"], type: "text" }, virtual_address: { from: ["Address"], type: "address" }, found_in: { from: ["In procfs"], type: "text", values: { true: "module list", false: "module_kset" } }, missing_from: { from: ["In procfs"], type: "text", values: { true: "module_kset", false: "module list" } } }, when: { "In procfs": "!$In sysfs" } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const mounts: PluginDefinition = {
  name: "mounts",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The mounts of each Linux mount namespace that has a process.",
  columns: [
    { name: "namespace", type: "integer", doc: "As /proc/pid/ns/mnt numbers it." },
    { name: "pid", type: "pid", doc: "Its first process." },
    { name: "id", type: "integer", doc: "As in /proc/pid/mountinfo." },
    { name: "parent_id", type: "integer", doc: "The mount that it lies on." },
    { name: "path", type: "text", doc: "Where it is mounted." },
    { name: "type", type: "text", doc: "The filesystem." },
    { name: "source", type: "text", doc: "The device or name that was mounted." },
    { name: "root", type: "text", doc: "The folder of the filesystem that shows there." },
    { name: "device", type: "text", doc: "major:minor." },
    { name: "options", type: "text", doc: "The mount's own, such as ro,nosuid." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only the namespace of this process.", required: false }],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "mounts", options: { pid: { input: "pid" } }, columns: { namespace: { from: ["namespace"], type: "integer" }, pid: { from: ["pid"], type: "pid" }, id: { from: ["id"], type: "integer" }, parent_id: { from: ["parent_id"], type: "integer" }, path: { from: ["path"], type: "text" }, type: { from: ["type"], type: "text" }, source: { from: ["source"], type: "text" }, root: { from: ["root"], type: "text" }, device: { from: ["device"], type: "text" }, options: { from: ["options"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const namespaces: PluginDefinition = {
  name: "namespaces",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The cgroup and namespaces of each Linux process.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id on the host." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "inner_pid", type: "pid", doc: "Its id in its own pid namespace." },
    { name: "inner_uid", type: "integer", doc: "Its user id in its own user namespace, unless that is the first." },
    { name: "container_id", type: "text", doc: "From the cgroup, as Docker, containerd, CRI-O, Podman, LXC and nspawn name it." },
    { name: "hostname", type: "text", doc: "The host name that it sees." },
    { name: "cgroup", type: "text", doc: "Its path in cgroup v2, or else the longest in v1." },
    { name: "pid_namespace", type: "integer", doc: "As /proc/pid/ns/pid numbers it." },
    { name: "net_namespace", type: "integer", doc: "Its network namespace." },
    { name: "mnt_namespace", type: "integer", doc: "Its mount namespace." },
    { name: "uts_namespace", type: "integer", doc: "Its host name namespace." },
    { name: "ipc_namespace", type: "integer", doc: "Its IPC namespace." },
    { name: "user_namespace", type: "integer", doc: "Its user namespace." },
    { name: "cgroup_namespace", type: "integer", doc: "Its cgroup namespace." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "namespaces", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, inner_pid: { from: ["inner_pid"], type: "pid" }, inner_uid: { from: ["inner_uid"], type: "integer" }, container_id: { from: ["container_id"], type: "text" }, hostname: { from: ["hostname"], type: "text" }, cgroup: { from: ["cgroup"], type: "text" }, pid_namespace: { from: ["pid_namespace"], type: "integer" }, net_namespace: { from: ["net_namespace"], type: "integer" }, mnt_namespace: { from: ["mnt_namespace"], type: "integer" }, uts_namespace: { from: ["uts_namespace"], type: "integer" }, ipc_namespace: { from: ["ipc_namespace"], type: "integer" }, user_namespace: { from: ["user_namespace"], type: "integer" }, cgroup_namespace: { from: ["cgroup_namespace"], type: "integer" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const netscan: PluginDefinition = {
  name: "netscan",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "Sockets and the processes that own them.",
  columns: [
    { name: "protocol", type: "text", doc: "tcp, udp or unix; any other keeps the kernel's name." },
    { name: "local_address", type: "text", doc: "Local IP address." },
    { name: "local_port", type: "integer", doc: "Local port." },
    { name: "remote_address", type: "text", doc: "The peer's IP address." },
    { name: "remote_port", type: "integer", doc: "The peer's port." },
    { name: "path", type: "text", doc: "Where a unix socket is bound. An abstract name starts with @." },
    { name: "state", type: "text", doc: "LISTEN, ESTABLISHED and so on." },
    { name: "pid", type: "pid", doc: "Owning process. Absent if no descriptor leads to the socket." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "fd", type: "integer", doc: "Linux: its descriptor." },
    { name: "namespace", type: "integer", doc: "Linux: its network namespace, as /proc/pid/ns/net numbers it." },
    { name: "inode", type: "integer", doc: "Linux: the n of socket:[n]." },
    { name: "create_time", type: "text", doc: "Windows: when the socket was made." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "netscan", options: {}, columns: { protocol: { from: ["protocol"], type: "text", match: "^(TCP|UDP)", values: { TCP: "tcp", UDP: "udp" } }, local_address: { from: ["local_addr"], type: "text" }, local_port: { from: ["local_port"], type: "integer" }, remote_address: { from: ["remote_addr"], type: "text", values: { "*": "" } }, remote_port: { from: ["remote_port"], type: "integer" }, state: { from: ["state"], type: "text", values: { LISTENING: "LISTEN" } }, pid: { from: ["pid"], type: "pid" }, name: { from: ["process_name"], type: "text" }, create_time: { from: ["create_time"], type: "text" } } },
          { engine: "vol3", plugin: "windows.netscan.NetScan", options: {}, columns: { protocol: { from: ["Proto"], type: "text", match: "^(TCP|UDP)", values: { TCP: "tcp", UDP: "udp" } }, local_address: { from: ["LocalAddr"], type: "text" }, local_port: { from: ["LocalPort"], type: "integer" }, remote_address: { from: ["ForeignAddr"], type: "text", values: { "*": "" } }, remote_port: { from: ["ForeignPort"], type: "integer" }, state: { from: ["State"], type: "text", values: { LISTENING: "LISTEN", "": "" } }, pid: { from: ["PID"], type: "pid" }, name: { from: ["Owner"], type: "text" }, create_time: { from: ["Created"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "netscan", options: { pid: { input: "pid" } }, columns: { protocol: { from: ["protocol"], type: "text" }, local_address: { from: ["local_address"], type: "text" }, local_port: { from: ["local_port"], type: "integer" }, remote_address: { from: ["remote_address"], type: "text" }, remote_port: { from: ["remote_port"], type: "integer" }, path: { from: ["path"], type: "text" }, state: { from: ["state"], type: "text" }, pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, fd: { from: ["fd"], type: "integer" }, namespace: { from: ["namespace"], type: "integer" }, inode: { from: ["inode"], type: "integer" }, create_time: { from: ["create_time"], type: "text" } } },
          { engine: "vol3", plugin: "linux.sockstat.Sockstat", options: { pids: { input: "pid" } }, columns: { protocol: { from: ["Proto", "Family"], type: "text", values: { TCP: "tcp", UDP: "udp", AF_UNIX: "unix" } }, local_address: { from: ["Source Addr"], type: "text", when: { Family: "AF_INET6?" } }, local_port: { from: ["Source Port"], type: "integer", when: { Family: "AF_INET6?" } }, remote_address: { from: ["Destination Addr"], type: "text", when: { Family: "AF_INET6?" } }, remote_port: { from: ["Destination Port"], type: "integer", when: { Family: "AF_INET6?" } }, path: { from: ["Source Addr"], type: "text", when: { Family: "AF_UNIX" } }, state: { from: ["State"], type: "text" }, pid: { from: ["PID"], type: "pid" }, name: { from: ["Process Name"], type: "text" }, fd: { from: ["FD"], type: "integer" } }, distinct: ["pid", "fd", "local_port", "remote_port"] },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.netstat.Netstat", options: { pid: { input: "pid" } }, columns: { protocol: { from: ["Proto"], type: "text", values: { TCP: "tcp", UDP: "udp", UNIX: "unix" } }, local_address: { from: ["Local IP"], type: "text", when: { Proto: "(?!UNIX).*" } }, local_port: { from: ["Local Port"], type: "integer", when: { Proto: "(?!UNIX).*" } }, remote_address: { from: ["Remote IP"], type: "text", when: { Proto: "(?!UNIX).*" } }, remote_port: { from: ["Remote Port"], type: "integer", when: { Proto: "(?!UNIX).*" } }, path: { from: ["Local IP"], type: "text", when: { Proto: "UNIX" } }, state: { from: ["State"], type: "text", values: { "": "" } }, pid: { from: ["Process"], type: "pid", match: "/(\\d+)$" }, name: { from: ["Process"], type: "text", match: "^(.*)/" } } },
        ],
      },
    },
  },
};
const persistence: PluginDefinition = {
  name: "persistence",
  isShort: true,
  builtinParameters: [],
  summary: "A Linux host's sudoers, SSH keys, systemd units, start-up scripts and PAM rules, from the page cache.",
  columns: [
    { name: "kind", type: "text", doc: "sudoers, group, ssh_key, unit, startup or pam." },
    { name: "path", type: "text", doc: "The file." },
    { name: "line", type: "integer", doc: "The line in it." },
    { name: "user", type: "text", doc: "The account in whose home it lies." },
    { name: "entry", type: "text", doc: "The line, with an SSH key as its fingerprint. Absent if the file has none in memory." },
    { name: "change_time", type: "text", doc: "When the file last changed. Unlike its modification time, touch cannot set this." },
    { name: "from_package", type: "bool", doc: "It is root's and dated in whole seconds, as a package's files are." },
  ],
  redactions: [{ path: ["entry"] }],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "persistence", options: {}, columns: { kind: { from: ["kind"], type: "text" }, path: { from: ["path"], type: "text" }, line: { from: ["line"], type: "integer" }, user: { from: ["user"], type: "text" }, entry: { from: ["entry"], type: "text" }, change_time: { from: ["change_time"], type: "text" }, from_package: { from: ["from_package"], type: "bool" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const program_files: PluginDefinition = {
  name: "program_files",
  isShort: false,
  summary: "What triage falls back on for executables. It cannot tell that a deleted file was upgraded.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "path", type: "text", doc: "Its program's file." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "The pstree plugin gives each program's path there.",
      },
      linux: {
        routes: [
          { engine: "vol3", plugin: "linux.malware.process_spoofing.ProcessSpoofing", options: {}, columns: { pid: { from: ["PID"], type: "pid" }, name: { from: ["Comm"], type: "text" }, path: { from: ["Exe_Path"], type: "text", match: "^ *(.*)", values: { "N/A": "" } } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "The maps plugin shows each program's file there.",
      },
    },
  },
};
const pslist: PluginDefinition = {
  name: "pslist",
  isShort: true,
  builtinParameters: [],
  summary: "Processes on the kernel's list.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "ppid", type: "pid", doc: "Its parent." },
    { name: "name", type: "text", doc: "The name that the kernel keeps, which may be cut short." },
    { name: "create_time", type: "text", doc: "When it started." },
    { name: "exit_time", type: "text", doc: "When it ended." },
    { name: "threads", type: "integer", doc: "Living threads." },
    { name: "session", type: "integer", doc: "Windows session." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
    { name: "uid", type: "integer", doc: "Real user id." },
    { name: "gid", type: "integer", doc: "Real group id." },
    { name: "state", type: "text", doc: "Linux: the main thread's letter, as in ps. Z with living threads: only that thread has exited." },
    { name: "kernel_thread", type: "bool", doc: "Linux: it runs in the kernel alone." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "pslist", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, ppid: { from: ["ppid"], type: "pid" }, name: { from: ["name"], type: "text" }, create_time: { from: ["create_time"], type: "text" }, exit_time: { from: ["exit_time"], type: "text" }, threads: { from: ["threads"], type: "integer" }, session: { from: ["session"], type: "integer" }, virtual_address: { from: ["virtual_address"], type: "address" } } },
          { engine: "vol3", plugin: "windows.pslist.PsList", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["ImageFileName"], type: "text" }, create_time: { from: ["CreateTime"], type: "text" }, exit_time: { from: ["ExitTime"], type: "text" }, threads: { from: ["Threads"], type: "integer" }, session: { from: ["SessionId"], type: "integer" }, virtual_address: { from: ["Offset(V)"], type: "address" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "pslist", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, ppid: { from: ["ppid"], type: "pid" }, name: { from: ["name"], type: "text" }, create_time: { from: ["create_time"], type: "text" }, exit_time: { from: ["exit_time"], type: "text" }, threads: { from: ["threads"], type: "integer" }, session: { from: ["session"], type: "integer" }, virtual_address: { from: ["virtual_address"], type: "address" }, uid: { from: ["uid"], type: "integer" }, gid: { from: ["gid"], type: "integer" }, state: { from: ["state"], type: "text" }, kernel_thread: { from: ["kernel_thread"], type: "bool" } } },
          { engine: "vol3", plugin: "linux.pslist.PsList", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["COMM"], type: "text" }, create_time: { from: ["CREATION TIME"], type: "text" }, uid: { from: ["UID"], type: "integer" }, virtual_address: { from: ["OFFSET (V)"], type: "address" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.pslist.PsList", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["NAME"], type: "text" }, create_time: { from: ["Start Time"], type: "text" }, uid: { from: ["UID"], type: "integer" }, virtual_address: { from: ["OFFSET"], type: "address" } } },
        ],
      },
    },
  },
};
const psscan: PluginDefinition = {
  name: "psscan",
  isShort: true,
  summary: "Processes found by scanning memory, with those that ended or were unlinked.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "ppid", type: "pid", doc: "Its parent." },
    { name: "name", type: "text", doc: "The name that the kernel keeps, which may be cut short." },
    { name: "create_time", type: "text", doc: "When it started." },
    { name: "exit_time", type: "text", doc: "When it ended." },
    { name: "threads", type: "integer", doc: "Living threads." },
    { name: "session", type: "integer", doc: "Windows session." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
    { name: "physical_address", type: "u64", doc: "Where that object lies in physical memory." },
    { name: "exited", type: "bool", doc: "Linux, which keeps no exit time: it has ended." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "rust", plugin: "psscan", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, ppid: { from: ["ppid"], type: "pid" }, name: { from: ["name"], type: "text" }, create_time: { from: ["create_time"], type: "text" }, exit_time: { from: ["exit_time"], type: "text" }, threads: { from: ["threads"], type: "integer" }, physical_address: { from: ["physical_address"], type: "u64" } } },
          { engine: "vol3", plugin: "windows.psscan.PsScan", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["ImageFileName"], type: "text" }, create_time: { from: ["CreateTime"], type: "text" }, exit_time: { from: ["ExitTime"], type: "text" }, threads: { from: ["Threads"], type: "integer" }, session: { from: ["SessionId"], type: "integer" }, virtual_address: { from: ["Offset(V)"], type: "address", match: "^(0x\\w{12,})$" }, physical_address: { from: ["Offset(V)"], type: "u64", match: "^(0x(\\w{1,7}|[0-7]\\w{7}|\\w{9,11}))$" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "vol3", plugin: "linux.psscan.PsScan", options: {}, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["COMM"], type: "text" }, physical_address: { from: ["OFFSET (P)"], type: "u64" }, exited: { from: ["EXIT_STATE"], type: "bool", values: { TASK_RUNNING: "false" } } }, when: { TID: "$PID" } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "Volatility has no process scanner for macOS.",
      },
    },
  },
};
const pstree: PluginDefinition = {
  name: "pstree",
  isShort: true,
  summary: "Listed processes with their parents; on Windows also their paths and command lines.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "ppid", type: "pid", doc: "Its parent." },
    { name: "name", type: "text", doc: "The name that the kernel keeps, which may be cut short." },
    { name: "create_time", type: "text", doc: "When it started." },
    { name: "exit_time", type: "text", doc: "When it ended." },
    { name: "threads", type: "integer", doc: "Living threads." },
    { name: "session", type: "integer", doc: "Windows session." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
    { name: "uid", type: "integer", doc: "Real user id." },
    { name: "gid", type: "integer", doc: "Real group id." },
    { name: "state", type: "text", doc: "Linux: the main thread's letter, as in ps. Z with living threads: only that thread has exited." },
    { name: "kernel_thread", type: "bool", doc: "Linux: it runs in the kernel alone." },
    { name: "path", type: "text", doc: "The program's file." },
    { name: "command_line", type: "text", doc: "How it was started." },
  ],
  redactions: [{ path: ["command_line"] }],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.pstree.PsTree", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["ImageFileName"], type: "text" }, create_time: { from: ["CreateTime"], type: "text" }, exit_time: { from: ["ExitTime"], type: "text" }, threads: { from: ["Threads"], type: "integer" }, session: { from: ["SessionId"], type: "integer" }, virtual_address: { from: ["Offset(V)"], type: "address" }, path: { from: ["Path", "Audit"], type: "text" }, command_line: { from: ["Cmd"], type: "text" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "pslist", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, ppid: { from: ["ppid"], type: "pid" }, name: { from: ["name"], type: "text" }, create_time: { from: ["create_time"], type: "text" }, exit_time: { from: ["exit_time"], type: "text" }, threads: { from: ["threads"], type: "integer" }, session: { from: ["session"], type: "integer" }, virtual_address: { from: ["virtual_address"], type: "address" }, uid: { from: ["uid"], type: "integer" }, gid: { from: ["gid"], type: "integer" }, state: { from: ["state"], type: "text" }, kernel_thread: { from: ["kernel_thread"], type: "bool" } } },
          { engine: "vol3", plugin: "linux.pslist.PsList", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["COMM"], type: "text" }, create_time: { from: ["CREATION TIME"], type: "text" }, uid: { from: ["UID"], type: "integer" }, virtual_address: { from: ["OFFSET (V)"], type: "address" } } },
        ],
      },
      mac: {
        routes: [
          { engine: "vol3", plugin: "mac.pslist.PsList", options: { pid: { input: "pid" } }, columns: { pid: { from: ["PID"], type: "pid" }, ppid: { from: ["PPID"], type: "pid" }, name: { from: ["NAME"], type: "text" }, create_time: { from: ["Start Time"], type: "text" }, uid: { from: ["UID"], type: "integer" }, virtual_address: { from: ["OFFSET"], type: "address" } } },
        ],
      },
    },
  },
};
const psxview: PluginDefinition = {
  name: "psxview",
  isShort: false,
  builtinParameters: [],
  summary: "Processes, and which of the task list, the pid table and the lists of children lack each. It does not scan.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "ppid", type: "pid", doc: "Its parent." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
    { name: "found_in", type: "text", doc: "The structures that hold it." },
    { name: "missing_from", type: "text", doc: "Those that lack it, unless that is in order." },
    { name: "during_capture", type: "enum", doc: "A change that explains an absence." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "psxview", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, ppid: { from: ["ppid"], type: "pid" }, name: { from: ["name"], type: "text" }, virtual_address: { from: ["virtual_address"], type: "address" }, found_in: { from: ["found_in"], type: "text" }, missing_from: { from: ["missing_from"], type: "text" }, during_capture: { from: ["during_capture"], type: "enum" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const raw_sockets: PluginDefinition = {
  name: "raw_sockets",
  isShort: true,
  builtinParameters: [],
  summary: "Packet, raw and netlink sockets, with their filters; a row for each process that holds one.",
  columns: [
    { name: "pid", type: "pid", doc: "Absent for the kernel's own." },
    { name: "name", type: "text", doc: "The process's name." },
    { name: "path", type: "text", doc: "That process's program." },
    { name: "origin", type: "text", doc: "Of that program: package, interpreter, local, or temporary (in such a folder, or deleted)." },
    { name: "service", type: "text", doc: "The package's systemd unit that started it through packages' programs alone, unless one of those is new. Not for netlink." },
    { name: "fd", type: "integer", doc: "Its descriptor." },
    { name: "family", type: "text", doc: "packet, raw, raw6 or netlink." },
    { name: "protocol", type: "text", doc: "Such as all, arp, icmp or uevent." },
    { name: "protocol_number", type: "integer", doc: "The same as a number." },
    { name: "type", type: "text", doc: "raw, dgram or packet." },
    { name: "interface", type: "text", doc: "The one that it is bound to." },
    { name: "address", type: "text", doc: "A raw socket's local address." },
    { name: "port_id", type: "integer", doc: "A netlink socket's." },
    { name: "groups", type: "integer", doc: "The first 32 netlink groups that it listens to, as bits." },
    { name: "namespace", type: "integer", doc: "The network namespace, as /proc/pid/ns/net numbers it." },
    { name: "inode", type: "integer", doc: "As /proc shows it." },
    { name: "uid", type: "integer", doc: "Who opened it." },
    { name: "filter", type: "text", doc: "classic or ebpf." },
    { name: "accepts", type: "text", doc: "What a packet socket's classic filter can pass: such as dhcp or arp, other, or nothing." },
    { name: "program_id", type: "integer", doc: "An eBPF filter's id in bpf_programs." },
    { name: "bytecode", type: "text", doc: "A classic filter, as bpf_dbg loads it." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "raw_sockets", options: {}, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, path: { from: ["path"], type: "text" }, origin: { from: ["origin"], type: "text" }, service: { from: ["service"], type: "text" }, fd: { from: ["fd"], type: "integer" }, family: { from: ["family"], type: "text" }, protocol: { from: ["protocol"], type: "text" }, protocol_number: { from: ["protocol_number"], type: "integer" }, type: { from: ["type"], type: "text" }, interface: { from: ["interface"], type: "text" }, address: { from: ["address"], type: "text" }, port_id: { from: ["port_id"], type: "integer" }, groups: { from: ["groups"], type: "integer" }, namespace: { from: ["namespace"], type: "integer" }, inode: { from: ["inode"], type: "integer" }, uid: { from: ["uid"], type: "integer" }, filter: { from: ["filter"], type: "text" }, accepts: { from: ["accepts"], type: "text" }, program_id: { from: ["program_id"], type: "integer" }, bytecode: { from: ["bytecode"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const scripts: PluginDefinition = {
  name: "scripts",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "What each Linux shell and interpreter runs, and whether its script still exists.",
  columns: [
    { name: "pid", type: "pid", doc: "Process id." },
    { name: "name", type: "text", doc: "Its name." },
    { name: "interpreter", type: "text", doc: "By its program's file, such as bash or python." },
    { name: "shell", type: "bool", doc: "It is a shell." },
    { name: "runs", type: "text", doc: "script, module, command (given as an argument) or input. Absent if it rewrote its arguments." },
    { name: "interactive", type: "bool", doc: "It was started with -i." },
    { name: "script", type: "text", doc: "The script's path." },
    { name: "deleted", type: "bool", doc: "Whether the script is gone. Absent if the kernel's cache does not say." },
    { name: "upgraded", type: "bool", doc: "Of a deleted script: another took its place, or it came from a package." },
    { name: "shared_folder", type: "bool", doc: "The script lies under a folder to which every account can write." },
    { name: "change_time", type: "text", doc: "When the script last changed." },
    { name: "from_package", type: "bool", doc: "It is root's and dated in whole seconds, as a package's files are." },
    { name: "unit_changed", type: "text", doc: "Of a shell's command or script: when its systemd service was defined, unless a package did that." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "scripts", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, name: { from: ["name"], type: "text" }, interpreter: { from: ["interpreter"], type: "text" }, shell: { from: ["shell"], type: "bool" }, runs: { from: ["runs"], type: "text" }, interactive: { from: ["interactive"], type: "bool" }, script: { from: ["script"], type: "text" }, deleted: { from: ["deleted"], type: "bool" }, upgraded: { from: ["upgraded"], type: "bool" }, shared_folder: { from: ["shared_folder"], type: "bool" }, change_time: { from: ["change_time"], type: "text" }, from_package: { from: ["from_package"], type: "bool" }, unit_changed: { from: ["unit_changed"], type: "text" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const syscalls: PluginDefinition = {
  name: "syscalls",
  isShort: false,
  builtinParameters: [],
  summary: "Each entry of the system-call tables, with the kernel function or the module that it points into.",
  columns: [
    { name: "table", type: "text", doc: "The table's symbol." },
    { name: "number", type: "integer", doc: "The system call." },
    { name: "handler", type: "u64", doc: "Where the entry points." },
    { name: "in_kernel", type: "bool", doc: "Whether that is in the kernel's text." },
    { name: "symbol", type: "text", doc: "builtin: the kernel function there." },
    { name: "module", type: "text", doc: "builtin: the module there." },
  ],
  redactions: [],
  backend: {
    parameters: [],
    systems: {
      windows: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "syscalls", options: {}, columns: { table: { from: ["table"], type: "text" }, number: { from: ["number"], type: "integer" }, handler: { from: ["handler"], type: "u64" }, in_kernel: { from: ["in_kernel"], type: "bool" }, symbol: { from: ["symbol"], type: "text" }, module: { from: ["module"], type: "text" } } },
          { engine: "vol3", plugin: "linux.malware.check_syscall.Check_syscall", options: {}, columns: { table: { from: ["Table Name"], type: "text", values: { "32bit": "ia32_sys_call_table", "64bit": "sys_call_table" } }, number: { from: ["Index"], type: "integer" }, handler: { from: ["Handler Address"], type: "u64" }, in_kernel: { from: ["Handler Symbol"], type: "bool", match: "^(UNKNOWN$|)", values: { UNKNOWN: "false", "": "true" } } }, when: { "Handler Address": "0xff\\w{14}|0x[89a-f]\\w{11}" } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "It reads Linux's own structures.",
      },
    },
  },
};
const threads: PluginDefinition = {
  name: "threads",
  isShort: true,
  builtinParameters: ["pid"],
  summary: "The threads of each process.",
  columns: [
    { name: "pid", type: "pid", doc: "Owning process." },
    { name: "tid", type: "pid", doc: "Thread id." },
    { name: "name", type: "text", doc: "Linux: the thread's name." },
    { name: "state", type: "text", doc: "Linux: its letter, as in ps." },
    { name: "create_time", type: "text", doc: "When it started." },
    { name: "virtual_address", type: "address", doc: "The kernel's object for it." },
  ],
  redactions: [],
  backend: {
    parameters: [{ name: "pid", type: "pid", doc: "Only this process.", required: false }],
    systems: {
      windows: {
        routes: [
          { engine: "vol3", plugin: "windows.threads.Threads", options: {}, columns: { pid: { from: ["PID"], type: "pid" }, tid: { from: ["TID"], type: "pid" }, create_time: { from: ["CreateTime"], type: "text" }, virtual_address: { from: ["Offset"], type: "address" } } },
        ],
      },
      linux: {
        routes: [
          { engine: "builtin", plugin: "threads", options: { pid: { input: "pid" } }, columns: { pid: { from: ["pid"], type: "pid" }, tid: { from: ["tid"], type: "pid" }, name: { from: ["name"], type: "text" }, state: { from: ["state"], type: "text" }, create_time: { from: ["create_time"], type: "text" }, virtual_address: { from: ["virtual_address"], type: "address" } } },
          { engine: "vol3", plugin: "linux.pslist.PsList", options: { pid: { input: "pid" }, threads: { value: true } }, columns: { pid: { from: ["PID"], type: "pid" }, tid: { from: ["TID"], type: "pid" }, name: { from: ["COMM"], type: "text" }, create_time: { from: ["CREATION TIME"], type: "text" }, virtual_address: { from: ["OFFSET (V)"], type: "address" } } },
        ],
      },
      mac: {
        routes: [],
        unsupported: "Volatility has no thread plugin for macOS.",
      },
    },
  },
};
export const pluginDefinitions: readonly PluginDefinition[] = [accounts, bpf_programs, cached_files, clock, cmdline, cmdscan, containers, credentials, cron, dlllist, dmesg, envars, executables, extract_files, host, interfaces, kernel_hooks, library_origins, lsmod, lsof, malfind, maps, memdump, modxview, mounts, namespaces, netscan, persistence, program_files, pslist, psscan, pstree, psxview, raw_sockets, scripts, syscalls, threads];
