import type { Call, TargetKind, Tool } from "../contract";
import { withTables } from "../symbols/symbols";
import type { Host } from "./host";

interface Context {
  readonly call: Call;
  readonly target: Host[TargetKind];
}

type AnyHandler = (input: object, context: Context) => object | Promise<object>;

// The bundler expands this, so a new handler needs no list. Each file is checked against its generated type.
const modules = import.meta.glob<{ handler: AnyHandler }>("./*/*.ts");

export async function loadHandler({ toolset, name }: Tool): Promise<AnyHandler> {
  const load = modules[`./${toolset}/${name}.ts`];
  if (!load) throw new Error(`runtime/handlers/${toolset}/${name}.ts is missing`);
  const { handler } = await load();
  return (input, context) => {
    const { target, call } = context;
    const symbols = target && "space" in target ? target.symbols : undefined;
    return symbols?.watchTables
      ? withTables(symbols, call.signal, () => handler(input, context))
      : handler(input, context);
  };
}
