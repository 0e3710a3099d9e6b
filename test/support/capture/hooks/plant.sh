# Runs in the guest. Sets up inert hooks of every kind, and prints what the kernel says of them.
mkdir -p /sys /run /var/run
mount -t sysfs sysfs /sys
mount -t debugfs debugfs /sys/kernel/debug
mount -t tracefs tracefs /sys/kernel/tracing
mount -t bpf bpf /sys/fs/bpf
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for name in $(cat /stock/order); do insmod /stock/$name.ko; done
ip=/usr/bin/ip

$ip netns add box
$ip link add veth0 type veth peer name inner netns box
$ip link add br0 type bridge
$ip link add veth1 type veth peer name port
$ip link set port master br0 up
$ip address add 10.9.0.1/24 dev veth0
$ip address add 10.9.1.1/28 dev veth0
$ip address add fd00::1/64 dev veth0 nodad
$ip link set veth0 promisc on up
$ip -n box address add 10.9.0.2/24 dev inner
nft -f - <<RULES
table inet wall { chain entry { type filter hook input priority 5; ct state established accept; }; }
table ip masks { chain leaving { type nat hook postrouting priority 100; masquerade; }; }
table netdev edge { chain early { type filter hook ingress device veth0 priority -7; }; }
RULES

mkdir /sys/fs/cgroup/web
ulimit -l unlimited
standin
$ip link set veth1 xdpgeneric pinned /sys/fs/bpf/generic_xdp
/usr/bin/tc qdisc add dev veth0 clsact
/usr/bin/tc filter add dev veth0 egress bpf object-pinned /sys/fs/bpf/classifier direct-action
/usr/bin/tc filter add dev veth0 ingress matchall action bpf object-pinned /sys/fs/bpf/action
rm /sys/fs/bpf/generic_xdp /sys/fs/bpf/classifier /sys/fs/bpf/action

cd /sys/kernel/tracing
echo 'p:entered __x64_sys_getdents64' >>kprobe_events
echo 'r:returned __x64_sys_kill' >>kprobe_events
echo 'p:dormant __x64_sys_mkdir' >>kprobe_events
for event in kprobes/entered kprobes/returned module/module_free syscalls/sys_exit_swapon; do echo 1 >events/$event/enable; done
echo udp4_seq_show br_dev_xmit >set_ftrace_filter
echo function >current_tracer

report() { echo "### $*"; "$@"; }
report bpftool -j prog
report bpftool -j link
report bpftool -j cgroup tree
report bpftool -j net
report bpftool -j perf
report $ip -j -d address
report $ip -n box -j -d address
report nft list hooks
for file in /sys/kernel/debug/kprobes/list enabled_functions set_event /proc/modules /proc/net/packet /proc/net/raw /proc/net/netlink; do
  report cat $file
done
