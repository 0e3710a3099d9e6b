import { hostAccounts } from "../../../kernel/accounts";
import { fileTime } from "../../../kernel/inodes";
import { builtinPlugin } from "../plugin";

export const plugin = builtinPlugin("accounts", ({ kernel, onGap }) => {
  const file = hostAccounts(kernel, onGap);
  const file_changed = file && fileTime(file.inode, "c");
  return file?.accounts.map((account) => ({ ...account, file_changed })) ?? [];
});
