import { capabilityNames, groupsOf, hostAccounts, loginUid, terminalOf } from "../../../kernel/accounts";
import { orGap, required } from "../../../kernel/kernel";
import { builtinPlugin, perProcess } from "../plugin";

export const plugin = builtinPlugin("credentials", (context) => {
  const { kernel, onGap } = context;
  // The first account with an id names it.
  const accounts = hostAccounts(kernel, onGap)?.accounts.toReversed() ?? [];
  const names = new Map<number | undefined, string>(accounts.map(({ uid, user }) => [uid, user]));
  return perProcess(context, function* (task, owner) {
    const cred = required(task, "real_cred");
    const [uid, euid, login_uid] = [cred.number("uid"), cred.number("euid"), loginUid(task)];
    yield {
      ...owner,
      user: names.get(uid),
      effective_user: names.get(euid),
      uid,
      euid,
      suid: cred.number("suid"),
      fsuid: cred.number("fsuid"),
      gid: cred.number("gid"),
      egid: cred.number("egid"),
      sgid: cred.number("sgid"),
      fsgid: cred.number("fsgid"),
      groups: orGap(`The groups of pid ${owner.pid}`, onGap, () => groupsOf(cred, onGap).join(",")) || undefined,
      login_uid,
      login_user: names.get(login_uid),
      terminal: orGap(`The terminal of pid ${owner.pid}`, onGap, () => terminalOf(task)),
      capabilities: capabilityNames(cred.integer("cap_effective")) || undefined,
      cap_effective: cred.integer("cap_effective"),
      cap_permitted: cred.integer("cap_permitted"),
      cap_inheritable: cred.integer("cap_inheritable"),
      cap_bounding: cred.integer("cap_bset"),
      cap_ambient: cred.integer("cap_ambient"),
    };
  });
});
