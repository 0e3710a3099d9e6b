import { mappingsOf } from "../../../kernel/process-memory";
import { librariesAmong } from "../libraries";
import { builtinPlugin, perProcess } from "../plugin";

export const plugin = builtinPlugin("dlllist", (context) =>
  perProcess(context, function* (task, { pid }) {
    const { kernel, onGap } = context;
    for (const { path, start, end } of librariesAmong(mappingsOf(kernel, task, onGap), task, onGap)) {
      yield { pid, name: path.slice(path.lastIndexOf("/") + 1), base: start, size: Number(end - start), path };
    }
  }),
);
