import { innerPid } from "../../../kernel/namespaces";
import { builtinPlugin, perProcess } from "../plugin";
import { namespacesRow } from "./namespaces";

export const plugin = builtinPlugin("containers", (context) =>
  perProcess(context, (task, owner) => {
    const row = namespacesRow(context, task, owner);
    return row.container_id || innerPid(task).level > 0 ? [row] : [];
  }),
);
