"""Runs inside the guest only. It uses the server and has it captured, then plants inert stand-ins and has it captured again.

It talks to capture-server on the second serial port, a line at a time.
"""
import json
import os
import pty
import select
import socket
import subprocess
import time
import traceback
import tty

from report import read, report

KIT = "/opt/kit"
GATEWAY, POD = "172.30.5.1", "172.30.5.20"
CONTAINER_ID = "9be04d71c3a85f26" * 4

port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY)
tty.setraw(port)
typed = {}
failures = []
# Sockets that must stay open until the capture.
held = []


def say(line):
    os.write(port, f"{line}\n".encode())


def run(*commands):
    for command in commands:
        result = subprocess.run(["bash", "-ec", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode:
            failures.append(command)
            say(f"FAILED {command!r}: {result.stdout[-600:]!r}")


def start(command, stream=subprocess.DEVNULL):
    return subprocess.Popen(["bash", "-c", command], stdin=stream, stdout=stream, stderr=stream, start_new_session=True).pid


def wait_for(what, condition):
    deadline = time.time() + 240
    while not condition():
        if time.time() > deadline:
            failures.append(what)
            return say(f"FAILED waiting for {what}")
        time.sleep(0.5)


def answers(host, number):
    with socket.socket() as probe:
        return probe.connect_ex((host, number)) == 0


def log_in(name, *lines):
    """Types lines into an ssh session of its own, each at a prompt."""
    typed[name] = lines
    pid, terminal = pty.fork()
    if not pid:
        os.execvp("ssh", "ssh -tt -o StrictHostKeyChecking=no -o KexAlgorithms=curve25519-sha256 deploy@127.0.0.1".split())

    def prompt():
        seen = b""
        while not seen.endswith((b"$ ", b"# ")) and select.select([terminal], [], [], 180)[0]:
            seen += os.read(terminal, 65536)

    try:
        prompt()
        for line in lines:
            os.write(terminal, f"{line}\n".encode())
            prompt()
    except OSError:
        os.waitpid(pid, 0)
    say(f"logged in as {name}")


def have_captured(state, planted, hooks):
    truth = {"planted": planted, "hooks": hooks, "typed": typed, "failures": failures, "container_id": CONTAINER_ID, **report()}
    # Straight to a disk, so that the report is not in the page cache under a name.
    with open("/dev/vdb", "r+b") as disk:
        disk.write(json.dumps(truth).encode() + b"\0")
        disk.flush()
        os.fsync(disk.fileno())
        os.posix_fadvise(disk.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    say(f"CAPTURE {state}")
    os.read(port, 16)


def use_server():
    run("ip netns add pod; ip link add br0 type bridge; ip link add veth-pod type veth peer name eth0 netns pod",
        f"ip link set veth-pod master br0 up; ip addr add {GATEWAY}/24 dev br0; ip link set br0 up",
        f"ip -n pod addr add {POD}/24 dev eth0; ip -n pod link set eth0 up; ip -n pod link set lo up",
        # The uplink leads to a DHCP server in the container's namespace.
        "ip link add uplink type veth peer name wan netns pod; ip -n pod addr add 192.0.2.1/24 dev wan; ip -n pod link set wan up",
        "systemd-run --unit dhcp-server -p NetworkNamespacePath=/run/netns/pod busybox udhcpd -f /etc/udhcpd.conf",
        "systemd-run --unit dhcp-client dhclient -d uplink",
        "cd /var/lib/pod; mount -t overlay overlay -o lowerdir=$PWD/lower,upperdir=$PWD/upper,workdir=$PWD/work merged")
    start(f"exec systemd-run --scope --slice machine --unit libpod-{CONTAINER_ID} nsenter --net=/run/netns/pod unshare -fpmuiC "
          "sh -c 'hostname shop-1; cd /var/lib/pod/merged; pivot_root . old; exec /bin/busybox sh /entry.sh'")
    for service in [(POD, 8000), ("127.0.0.1", 5432), ("127.0.0.1", 7000)]:
        wait_for(service, lambda: answers(*service))
    log_in("deploy", "id", "curl -s http://127.0.0.1/ | head -n 3", f"curl -s http://{POD}:8000/", "free -m",
           "export API_TOKEN=not-a-real-secret", "echo rotate logs > plan.txt", "sudo -i",
           "runuser -u postgres -- psql -P pager=off -c 'create table orders as select generate_series(1, 500) id'",
           "tail -n 2 /var/log/nginx/access.log")
    log_in("deploy, logged out", "echo typed-in-a-shell-that-exited", "exit")
    held.extend(socket.create_connection(address) for address in [(POD, 8000), ("::1", 80)])


def shell_on_socket(command, address):
    """The other end stays here, and never sends anything."""
    with socket.create_server(address) as server, socket.create_connection(address) as client:
        held.append(server.accept()[0])
        return start(command, client)


def plant_processes():
    copies = {"standin": ["/var/tmp/.font-unix/syncd", "/dev/shm/ks", "/usr/local/sbin/updater", "/usr/sbin/linkwatch",
                          "/usr/libexec/auditor", "/usr/local/bin/thumbnailer"],
              "libinert.so": ["/var/tmp/.font-unix/libfont.so.2", "/usr/local/lib/libacl2.so", "/usr/lib/x86_64-linux-gnu/libsysinfo.so.1"]}
    run("mkdir /var/tmp/.font-unix", *(f"cp {KIT}/{name} {path}" for name, paths in copies.items() for path in paths),
        r"printf '#!/bin/sh\n# MARKER-deleted-script\nsleep 70004\necho done\n' >/var/lib/misc/rotate; chmod +x /var/lib/misc/rotate")
    planted = {
        "LD_PRELOAD from a temporary folder": start("LD_PRELOAD=/var/tmp/.font-unix/libfont.so.2 exec tail -f /dev/null"),
        "LD_PRELOAD of a deleted library": start("LD_PRELOAD=/usr/local/lib/libacl2.so exec sleep 70002"),
        "deleted program": start("exec /usr/local/sbin/updater"),
        "kernel thread by argv only": start("exec -a '[rcu_sched]' sleep 70003"),
        "kernel thread by comm and argv": start("STANDIN=rename VALUE=ksoftirqd/3 exec -a '[ksoftirqd/3]' /dev/shm/ks"),
        "listener run from a temporary folder": start("STANDIN=listen VALUE=18443 exec /var/tmp/.font-unix/syncd"),
        "packet and raw sockets": start("STANDIN=filter exec /usr/sbin/linkwatch"),
        "eBPF raw tracepoint": start("STANDIN=raw-tracepoint VALUE=sched_process_exit exec /usr/libexec/auditor"),
        "anonymous r-x with an ELF header": start("STANDIN=elf-header exec /usr/local/bin/thumbnailer"),
        "deleted script": start("exec /var/lib/misc/rotate"),
        "dash on a loopback socket": shell_on_socket("exec dash -i", ("127.0.0.1", 5601)),
        "python on the bridge's address": shell_on_socket("exec python3 -Sqi", (GATEWAY, 5602)),
        "shell as postgres": start("exec setpriv --reuid=postgres --regid=postgres --clear-groups bash -c 'sleep 70006; :'"),
    }
    script = planted["deleted script"]
    wait_for("the script", lambda: read(f"/proc/{script}/task/{script}/children"))
    time.sleep(4)
    run("rm /var/lib/misc/rotate /usr/local/lib/libacl2.so /usr/local/sbin/updater",
        "echo '17 3 1 1 * /bin/true # MARKER-cron' | crontab -u www-data -",
        "echo 'sysbackup:x:0:0::/var/backups:/usr/sbin/nologin' >>/etc/passwd")
    return planted


def plant_tracing():
    run("cd /sys/kernel/tracing; echo 'p:watch __x64_sys_kill' >>kprobe_events; echo 1 >events/kprobes/watch/enable",
        "cd /sys/kernel/tracing; echo udp4_seq_show >set_ftrace_filter; echo function >current_tracer")
    return {"kprobe": "__x64_sys_kill", "ftrace": "udp4_seq_show"}


def plant_other_hooks():
    """One hook of every other kind. standin.bpf.c and standin_hooks.c name their own places."""
    pins = "/sys/fs/bpf/standin"
    run("cd /sys/kernel/tracing; echo 'r:leave __x64_sys_reboot' >>kprobe_events; echo 1 >events/kprobes/leave/enable",
        "cd /sys/kernel/tracing; echo 'p:user /usr/bin/tac:0x3000' >>uprobe_events; echo 1 >events/uprobes/user/enable",
        "ip link set veth-pod promisc on",
        f"bpftool prog loadall {KIT}/standin.bpf.o {pins} autoattach",
        f"ip link set uplink xdpgeneric pinned {pins}/on_xdp",
        f"tc qdisc add dev uplink clsact; tc filter add dev uplink egress bpf direct-action object-pinned {pins}/on_tc",
        f"bpftool net attach tcx_ingress pinned {pins}/on_tcx dev uplink",
        f"bpftool cgroup attach /sys/fs/cgroup/system.slice cgroup_inet4_connect pinned {pins}/on_connect multi",
        f"insmod {KIT}/standin_hooks.ko")
    return {
        "packet socket with an eBPF filter": start("STANDIN=ebpf-filter exec /usr/sbin/linkwatch"),
        "eBPF kprobe on a perf event": start("STANDIN=kprobe VALUE=__x64_sys_syslog exec /usr/libexec/auditor"),
        "kretprobe": "__x64_sys_reboot", "uprobe": "/usr/bin/tac", "promiscuous": "veth-pod", "pins": pins, "module": "standin_hooks",
    }


def acquire():
    # The limit keeps what they write from pushing everything else out of the page cache.
    limited = "systemd-run --scope -p MemoryMax=96M"
    run("mount /dev/vdc /mnt", f"{limited} {KIT}/avml acquire --compress /mnt/planted.avml")
    say("AVML has run")
    run(f"{limited} insmod {KIT}/lime.ko path=/mnt/planted.lime format=lime timeout=0", "umount /mnt")


try:
    say("booted")
    use_server()
    have_captured("clean", {}, {})
    log_in("intruder", "cat /etc/os-release", "curl -fsS http://127.0.0.1/true.sh | bash", "history -w /dev/null", "sudo -l")
    planted = plant_processes() | plant_tracing()
    hooks = plant_other_hooks()
    run("echo /usr/lib/x86_64-linux-gnu/libsysinfo.so.1 >/etc/ld.so.preload")
    planted["ld.so.preload"] = start("exec sleep 70005")
    time.sleep(3)
    have_captured("planted", planted, hooks)
    acquire()
except Exception:
    say(f"FAILED {traceback.format_exc()!r}")
say("END")
os.read(port, 16)
