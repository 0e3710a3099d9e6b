// The functions that netfilter passes each packet to.
import type { TypedObject } from "../../memory/object";
import { required } from "../kernel";
import { withTypesOf } from "../modules";
import type { Hook, HookContext } from "./tracing";
import { counted, eachDevice, eachNamespace, followIfBuilt, guarded, isSymbol, items } from "./walks";

const IP_HOOKS = ["prerouting", "input", "forward", "output", "postrouting"];
/** nft's names for the families and their hooks, by the member of `netns_nf` and by NFPROTO_*. */
const FAMILIES = [
  { member: "nf.hooks_ipv4", number: 2, family: "ip", hooks: IP_HOOKS },
  { member: "nf.hooks_ipv6", number: 10, family: "ip6", hooks: IP_HOOKS },
  { member: "nf.hooks_arp", number: 3, family: "arp", hooks: ["input", "output", "forward"] },
  { member: "nf.hooks_bridge", number: 7, family: "bridge", hooks: IP_HOOKS },
];
const MAX_HOOK_COUNT = 1024;
/** NAT registers these once, and keeps its users' hooks in a second array. */
const NAT_DISPATCHER = /^nf_nat_ipv[46]_(in|pre_routing|local_in|local_fn|fn|out)$/;

/** Of a `struct nf_hook_ops`. */
export function netfilterTarget(ops: TypedObject): string {
  const [number, hook] = [ops.number("pf"), ops.number("hooknum")];
  const known = FAMILIES.find((family) => family.number === number);
  return `${known?.family ?? number} ${known?.hooks[hook] ?? hook}`;
}

function chainName({ kernel, onGap }: HookContext, address: bigint): string | undefined {
  const types = withTypesOf(kernel, "nf_tables", onGap);
  if (!types.hasType("nft_chain")) return undefined;
  const chain = types.object("nft_chain", address);
  return `table ${required(chain, "table").text("name", 256)} chain ${chain.text("name", 256)}`;
}

function* entryHooks(
  context: HookContext,
  entries: TypedObject | undefined,
  place: Pick<Hook, "target" | "namespace">,
  isNested = false,
): Generator<Hook> {
  if (!entries) return;
  const { kernel, owners, onGap } = context;
  const [hooks, count] = [entries.member("hooks"), counted(entries.number("num_hook_entries"), MAX_HOOK_COUNT)];
  // What each was registered with follows the array.
  const registered = kernel.object("nf_hook_ops*", hooks.item(count).address);
  for (const [index, entry] of [...items(hooks, count)].entries()) {
    const [handler, own] = [entry.integer("hook"), entry.integer("priv")];
    // It stands in the place of one that was removed.
    if (isSymbol(kernel, handler, "accept_all")) continue;
    const { symbol = "" } = owners.at(handler);
    const [detail] = guarded("An nftables chain", onGap, () =>
      /^nft_(nat_)?do_chain|^nf_route_table_/.test(symbol) ? [chainName(context, own)] : [],
    );
    const priority = required(registered.at(index * registered.size, registered.type)).number("priority");
    const via = isSymbol(kernel, handler, "nf_hook_run_bpf") ? "ebpf" : undefined;
    yield { kind: "netfilter", ...place, handler, priority, detail, via };
    if (!isNested && own !== 0n && NAT_DISPATCHER.test(symbol)) {
      yield* entryHooks(context, kernel.object("nf_hook_entries*", own).follow(), place, true);
    }
  }
}

export function netfilterHooks(context: HookContext): Iterable<Hook> {
  const { kernel, onGap } = context;
  return eachNamespace(kernel, onGap, function* (net) {
    const namespace = net.number("ns.inum");
    const hooksAt = (target: string, entries: TypedObject | undefined): Iterable<Hook> =>
      guarded(`The netfilter hook ${target}`, onGap, () => entryHooks(context, entries, { target, namespace }));
    for (const { member, family, hooks } of FAMILIES.filter(({ member }) => net.has(member))) {
      for (const [index, hook] of hooks.entries())
        yield* hooksAt(`${family} ${hook}`, net.member(member).item(index).follow());
    }
    yield* eachDevice(net, onGap, function* (device) {
      for (const side of ["ingress", "egress"]) {
        yield* hooksAt(`netdev ${side} ${device.text("name")}`, followIfBuilt(device, `nf_hooks_${side}`));
      }
    });
  });
}
