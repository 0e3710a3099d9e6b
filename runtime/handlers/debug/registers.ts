import type { RegistersHandler } from "../../../generated/tools/registers";
import { type Call, parseInteger, toHex } from "../../contract";
import { prepareToStop } from "../../debugger/client/halt";
import { identityOf } from "../../debugger/client/tracer";
import type { Registers } from "../../debugger/protocol/protocol";
import { ToolError } from "../../support/errors";
import type { CoreTarget, Target } from "../../targets/target";
import type { Host } from "../host";

export const handler: RegistersHandler<Host> = async ({ tid, include, set: texts = {} }, { call, target, tracer }) => {
  const isChange = Object.keys(texts).length > 0;
  const shown = { general: undefined, vector: target.arch.vectors.usual, all: /./ }[include];
  if (target.kind === "core") {
    if (isChange) throw new ToolError("unsupported", "A core cannot be changed", "Leave out set, or give a pid");
    const thread = recorded(target, tid);
    if (thread.isAsleep)
      call.markPartial("The thread was dumped asleep, so only its system call's registers are known.");
    return select(thread, shown, {}, call);
  }
  if (isChange) call.authorize("write");
  const set = Object.fromEntries(
    Object.entries(texts).map(([name, text]) => [name.toLowerCase(), parseValue(text, target)]),
  );
  const { pointerSize } = target;
  await prepareToStop(target, { tracer, call });
  const result = await tracer.request("registers", { ...identityOf(target), pointerSize, tid, set }, call);
  // A kill between two reads loses the vector registers. A change is reported even if it ends the process.
  if (!isChange && Object.keys(result.vector).length === 0) target.verify();
  for (const [name, actual] of Object.entries(result.differing ?? {})) {
    call.warn(`Not every bit of ${name} could take the given value: it is now ${toHex(actual)}.`);
  }
  if (result.isAsleep) {
    const why = `Thread ${result.tid} was not stopped, since that could disturb its system call`;
    call.markPartial(`${why}, so only the call's registers are known. attach gives them all.`);
  }
  return select(result, shown, set, call);
};

// A vector register has more digits than any other argument may.
const parseValue = (text: string, { symbols }: Target): bigint =>
  /^(0x[0-9a-f]+|\d+)$/i.test(text) ? BigInt(text) : (parseInteger(text) ?? symbols.resolve(text));

function recorded(core: CoreTarget, wanted: number | undefined): Registers {
  const { threads, crash } = core.halt;
  const tid = wanted ?? crash?.tid ?? threads[0]?.tid;
  const thread = threads.find((candidate) => candidate.tid === tid);
  if (!thread || Object.keys(thread.registers).length === 0) {
    const what = `The file records no registers of ${tid === undefined ? "any thread" : `thread ${tid}`}`;
    throw new ToolError("not_found", what, "Call process_info for its threads");
  }
  // Where the call in progress was worked out, it is in no register.
  const {
    recover,
    number,
    arguments: [first],
  } = core.arch.systemCalls;
  const held = Object.entries(thread.registers).filter(([name]) => !recover || (name !== number && name !== first));
  const general = Object.fromEntries(held);
  const area = core.vectorState(thread.tid);
  const vector = area && core.arch.vectors.read(area);
  return { tid: thread.tid, general, vector: vector ?? {}, isAsleep: thread.isAsleep };
}

function select(
  { tid, general, vector, isAsleep }: Registers,
  shown: RegExp | undefined,
  set: Record<string, bigint>,
  call: Call,
): { tid: number; registers: Record<string, bigint> } {
  if (shown && !isAsleep && Object.keys(vector).length === 0)
    call.warn("The target does not record this thread's vector registers.");
  const wanted = Object.entries(vector).filter(([name]) => shown?.test(name) || name in set);
  return { tid, registers: { ...general, ...Object.fromEntries(wanted) } };
}
