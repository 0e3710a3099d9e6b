import { limits } from "../../../generated/limits";
import type { CallFunctionHandler } from "../../../generated/tools/call_function";
import { toHex } from "../../contract";
import { abandonedError, buffersOf, findLibrary, parseArguments, returnValueOf } from "../../debugger/client/calls";
import { identityOf } from "../../debugger/client/tracer";
import type { Returned } from "../../debugger/protocol/calls";
import { type AddressSpace, regionAt } from "../../memory/address-space";
import { ToolError } from "../../support/errors";
import { ElfModule } from "../../symbols/elf-module";
import { hasOffset } from "../../symbols/module-symbols";
import { UnboundFunction } from "../../symbols/symbols";
import type { Target } from "../../targets/target";
import type { Host } from "../host";

function refuseUnlessCode(space: AddressSpace, address: bigint): void {
  const perms = regionAt(space.regions(), address)?.perms;
  if (!perms) throw new ToolError("unmapped", `Nothing is mapped at ${toHex(address)}`, "Check the address with maps");
  if (perms[2] !== "x") {
    const what = `${toHex(address)} is not in executable memory (${perms})`;
    throw new ToolError("invalid_argument", what, "If it holds a pointer to a function, read that with mem_read");
  }
}

/** A Go function takes its goroutine from a register, and Go's runtime must own the stack under it. */
function refuseGo({ symbols }: Target, address: bigint, isNewThread: boolean): void {
  if (symbols.codeMapAt(address)?.ownerAt(address) === "go") {
    const what = `${toHex(address)} is Go code, which runs only on a goroutine`;
    throw new ToolError("unsupported", what, "Read its data with mem_read, or log its calls with a breakpoint");
  }
  const home = symbols.modules().find((module) => module instanceof ElfModule && module.contains(address));
  if (!isNewThread && home instanceof ElfModule && home.go()) {
    const what = `C code in ${home.name} may call Go, which would end the process on a borrowed thread`;
    throw new ToolError("unsupported", what, "Set new_thread: true");
  }
}

export const handler: CallFunctionHandler<Host> = async (input, { call, target, tracer }) => {
  call.authorize("exec");
  const { symbols } = target;
  if (target.pointerSize !== 8) {
    const what = `Process ${target.pid} runs 32-bit code`;
    throw new ToolError("unsupported", what, "Only x86-64 programs can be instrumented");
  }
  const request = {
    ...identityOf(target),
    args: parseArguments(input.args ?? [], symbols),
    pointeeBytes: input.returns === "cstring" || input.returns === "utf16" ? limits.string_bytes : 0,
    library: findLibrary(symbols),
    tid: input.tid,
    newThread: input.new_thread,
    suspendsSeccomp: input.suspend_seccomp,
    timeoutMs: input.timeout_seconds * 1000,
  };
  const invoke = async (address: bigint, args: typeof request.args): Promise<{ ending: Returned; tid: number }> => {
    refuseUnlessCode(target.space, address);
    refuseGo(target, address, input.new_thread);
    const outcome = await tracer.request("callFunction", { ...request, address, args }, call);
    const { ending, tid, warnings } = outcome;
    if (ending.kind !== "returned") throw abandonedError(ending, outcome, symbols);
    for (const warning of warnings) call.warn(warning);
    return { ending, tid };
  };
  let address: bigint;
  try {
    address = symbols.resolve(input.address);
  } catch (error) {
    if (!(error instanceof UnboundFunction) || hasOffset(input.address)) throw error;
    // As the dynamic linker would on the first call.
    address = (await invoke(error.resolver, [])).ending.integer;
  }
  const { ending, tid } = await invoke(address, request.args);
  const value = returnValueOf(ending, input.returns, call);
  return { value, tid, errno: ending.errno || undefined, buffers: buffersOf(ending) };
};
