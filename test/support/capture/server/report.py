"""What the guest says of itself, for tests to compare with what is read from its memory."""
import glob
import os
import socket
import subprocess
import time

COMMANDS = [
    "uname -a", "who", "lsns", "ip -br a", "ip -j -d addr", "ip -n pod -j -d addr", "ss -anp", "ss -0 -b -p",
    "bpftool prog", "bpftool link", "bpftool -j prog", "bpftool -j link", "bpftool -j cgroup tree", "bpftool -j net",
    "bpftool -j perf", "nft -j list ruleset", "nft list hooks", "grep btime /proc/stat",
    "sha256sum /etc/passwd /etc/shadow /usr/sbin/nginx /var/log/auth.log /var/log/nginx/access.log",
]
# These are reported under "cat PATH".
FILES = [
    "/proc/modules", "/proc/iomem", "/proc/sys/kernel/tainted", "/sys/kernel/security/lsm", "/etc/passwd", "/etc/group",
    "/sys/kernel/debug/kprobes/list",
    *(f"/sys/kernel/tracing/{name}" for name in ("enabled_functions", "set_event", "kprobe_events", "uprobe_events")),
]
# Patterns of the files whose owners, modes and times are reported.
WATCHED = ["/etc/passwd", "/etc/shadow", "/etc/crontab", "/etc/cron.d/*", "/etc/ld.so.preload", "/usr/bin/sudo",
           "/usr/sbin/nginx", "/home/*/*", "/var/log/*.log", "/var/spool/cron/crontabs/*", "/var/tmp/.font-unix/*"]
NAMESPACES = ("pid", "net", "mnt", "uts", "ipc", "user", "cgroup", "time")


def read(path):
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return None


def link(path):
    try:
        return os.readlink(path)
    except OSError:
        return None


def output(command):
    return subprocess.run(command.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def process(pid, status):
    folder = f"/proc/{pid}"
    exe = link(f"{folder}/exe")
    names = ["comm", "cmdline", "environ", "maps", "cgroup", "stat", "loginuid", "sessionid"] + (["mountinfo"] if exe else [])
    return {
        "pid": pid,
        "status": dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line),
        "exe": exe,
        "cwd": link(f"{folder}/cwd"),
        "fds": {os.path.basename(fd): link(fd) for fd in glob.glob(f"{folder}/fd/*")},
        "ns": {name: link(f"{folder}/ns/{name}") for name in NAMESPACES},
        **{name: read(f"{folder}/{name}") for name in names},
    }


def sockets(pid):
    return {name: read(f"/proc/{pid}/net/{name}") for name in "tcp tcp6 udp udp6 unix raw raw6 packet netlink".split()}


def file_facts(path):
    facts = os.stat(path)
    times = {name: getattr(facts, f"st_{name}_ns") // 1000 / 1e6 for name in ("atime", "mtime", "ctime")}
    return {"inode": facts.st_ino, "uid": facts.st_uid, "gid": facts.st_gid, "mode": facts.st_mode, "size": facts.st_size, **times}


def report():
    commands = {command: output(command) for command in COMMANDS} | {f"cat {path}": read(path) for path in FILES}
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    processes = [process(pid, status) for pid in pids if (status := read(f"/proc/{pid}/status"))]
    members = {entry["ns"]["net"]: entry["pid"] for entry in reversed(processes) if entry["ns"]["net"]}
    return {
        "time": time.time(),
        "hostname": socket.gethostname(),
        "commands": commands,
        "processes": processes,
        "net": {namespace: sockets(pid) for namespace, pid in members.items()},
        "files": {path: file_facts(path) for pattern in WATCHED for path in glob.glob(pattern)},
    }
