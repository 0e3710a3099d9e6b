import { interfaces } from "../../../kernel/hooks/interfaces";
import { builtinPlugin } from "../plugin";

export const plugin = builtinPlugin("interfaces", ({ kernel, onGap }) => interfaces(kernel, onGap));
