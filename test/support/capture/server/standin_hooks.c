// An unsigned module with one hook of each kind. Each does nothing. It is loaded only in the guest.
#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/netfilter.h>
#include <linux/netfilter_ipv4.h>
#include <linux/tracepoint.h>
#include <net/net_namespace.h>

static unsigned int on_packet(void *data, struct sk_buff *packet, const struct nf_hook_state *state) { return NF_ACCEPT; }
static int on_entry(struct kprobe *probe, struct pt_regs *registers) { return 0; }
static int on_return(struct kretprobe_instance *call, struct pt_regs *registers) { return 0; }
static void notrace on_call(unsigned long at, unsigned long from, struct ftrace_ops *ops, struct ftrace_regs *registers) {}
static void on_free(void *data, struct module *module) {}

static struct nf_hook_ops filter = {.hook = on_packet, .pf = NFPROTO_IPV4, .hooknum = NF_INET_PRE_ROUTING, .priority = NF_IP_PRI_FIRST};
static struct kprobe entry = {.symbol_name = "__x64_sys_sethostname", .pre_handler = on_entry};
static struct kretprobe leave = {.kp.symbol_name = "__x64_sys_setdomainname", .handler = on_return};
static struct ftrace_ops calls = {.func = on_call};

static void probe_tracepoint(struct tracepoint *point, void *error) {
  if (!strcmp(point->name, "module_free")) *(int *)error = tracepoint_probe_register(point, on_free, NULL);
}

static int __init start(void) {
  char traced[] = "__x64_sys_acct";
  int error = -ENOENT;
  for_each_kernel_tracepoint(probe_tracepoint, &error);
  // With no exit function and no failure, the module stays for as long as any of its hooks.
  if (error ?: nf_register_net_hook(&init_net, &filter) ?: register_kprobe(&entry) ?: register_kretprobe(&leave)
            ?: ftrace_set_filter(&calls, traced, strlen(traced), 1) ?: register_ftrace_function(&calls))
    pr_err("standin_hooks: a hook was refused\n");
  return 0;
}

module_init(start);
MODULE_DESCRIPTION("Inert hooks for tests");
MODULE_LICENSE("GPL");
