// Finds a caller by the STACK CFI and STACK WIN records of a symbol file, which are programs in postfix notation.
import type { BreakpadSymbols, FrameData } from "../formats/breakpad-symbols";
import { mayBeReturnAddress, type RegisterState, type Registers } from "./rules";
import type { DebugInfoSession } from "./session";

/** Records do not count what a function has pushed for a call that it has yet to clean up after. */
const MOST_PUSHED_WORDS = 32;

const OPERATORS: Readonly<Record<string, (a: bigint, b: bigint) => bigint | undefined>> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => (b ? a / b : undefined),
  "%": (a, b) => (b ? a % b : undefined),
  "@": (a, b) => a & -b,
};

/** By name, without the `$` that x86's registers have. */
type Variables = Map<string, bigint | undefined>;

const bare = (name: string): string => name.replace(/^\$/, "");

/** The value that is left. `=` assigns to `variables`. */
function evaluate(program: string, variables: Variables, state: RegisterState): bigint | undefined {
  const stack: (string | bigint | undefined)[] = [];
  const pop = (): bigint | undefined => {
    const top = stack.pop();
    return typeof top === "string" ? variables.get(top) : top;
  };
  for (const token of program.match(/=|[^\s=]+/g) ?? []) {
    if (token === "^") {
      const address = pop();
      stack.push(address === undefined ? undefined : state.word(address));
    } else if (token === "=") {
      const value = pop();
      variables.set(String(stack.pop()), value);
    } else if (Object.hasOwn(OPERATORS, token)) {
      const [b, a] = [pop(), pop()];
      const value = a === undefined || b === undefined ? undefined : OPERATORS[token]?.(a, b);
      stack.push(value === undefined ? undefined : state.wrap(value));
    } else stack.push(/^-?\d{1,20}$/.test(token) ? state.wrap(BigInt(token)) : bare(token));
  }
  return pop();
}

function tableAt(session: DebugInfoSession, address: bigint): [BreakpadSymbols, number] | [] {
  const module = session.moduleAt(address);
  const file = module && session.target.symbols.symbolFileOf?.(module);
  // Only for x86 does a PDB say how to unwind.
  const unwinds = file?.listsFunctions || session.target.pointerSize === 4;
  const table = module && unwinds ? session.target.symbols.tableOf?.(module) : undefined;
  return module && table ? [table, Number(address - module.base)] : [];
}

/** Whether a symbol file shows this to be inside a function that it can unwind, and not at its start. */
export function isInRecordedCode(session: DebugInfoSession, address: bigint): boolean {
  const [table, offset = 0] = tableAt(session, address);
  if (!table || table.startsAt(offset)) return false;
  return (table.callFrameRulesAt(offset - 1) ?? table.frameDataAt(offset - 1)) !== undefined;
}

export interface RecordedCaller {
  /** None for a thread's first function. */
  readonly registers?: Registers;
  readonly isGuessed?: boolean;
}

interface Frame {
  readonly session: DebugInfoSession;
  readonly state: RegisterState;
  readonly registers: Registers;
}

const variablesOf = ({ session, registers }: Frame): Variables =>
  new Map(session.target.arch.dwarf.names.map((name, number) => [name, registers[number]]));

function byCallFrameRules(frame: Frame, rules: ReadonlyMap<string, string>): RecordedCaller {
  const { session, state, registers } = frame;
  if (rules.get(".ra")?.trim() === ".undef") return {};
  const variables = variablesOf(frame);
  const value = (name: string): bigint | undefined => evaluate(rules.get(name) ?? "", new Map(variables), state);
  variables.set(".cfa", value(".cfa"));
  const caller = session.target.arch.dwarf.names.map((name, number) => {
    const spelled = [`$${name}`, name].find((known) => rules.has(known));
    if (number === state.pc) return value(".ra");
    if (spelled) return value(spelled);
    return number === state.sp ? variables.get(".cfa") : registers[number];
  });
  return caller[state.pc] === 0n ? {} : { registers: caller };
}

function byFrameData(frame: Frame, data: FrameData, calleeBytes: number): RecordedCaller | undefined {
  const { session, state, registers } = frame;
  const { names } = session.target.arch.dwarf;
  const [sp, bp] = [registers[state.sp], registers[state.bp]];
  if (sp === undefined) return undefined;
  const callerWith = (slot: bigint): Registers => {
    if (data.program === undefined) {
      const saved = data.usesFramePointer ? state.word(sp + BigInt(calleeBytes + data.savedBytes - 8)) : bp;
      return registers
        .with(state.pc, state.word(slot))
        .with(state.sp, slot + 4n)
        .with(state.bp, saved);
    }
    const variables = variablesOf(frame)
      .set(".cbParams", BigInt(data.parameterBytes))
      .set(".cbCalleeParams", BigInt(calleeBytes))
      .set(".cbSavedRegs", BigInt(data.savedBytes))
      .set(".cbLocals", BigInt(data.localBytes))
      .set(".raSearch", slot)
      .set(".raSearchStart", slot);
    evaluate(data.program, variables, state);
    return names.map((name) => variables.get(name));
  };
  // A function that aligns its stack keeps a frame pointer.
  const isAligned = data.program?.includes("@") && bp !== undefined;
  const start = isAligned ? bp + 4n : sp + BigInt(calleeBytes + data.localBytes + data.savedBytes);
  const searches = data.program?.includes(".raSearch") ?? true;
  for (let words = 0; words < (searches ? MOST_PUSHED_WORDS : 1); words++) {
    const caller = callerWith(start + BigInt(4 * words));
    const pc = caller[state.pc];
    if (pc === undefined || !mayBeReturnAddress(session, pc)) continue;
    if (words === 0 || isInRecordedCode(session, pc)) return { registers: caller, isGuessed: words > 0 };
  }
  const caller = callerWith(start);
  // Windows starts a thread in one of these, with a return address of 0.
  const isFirst = /^(ntdll|kernel32)\.dll$/i.test(session.moduleAt(registers[state.pc] ?? 0n)?.name ?? "");
  return isFirst && caller[state.pc] === 0n ? {} : { registers: caller };
}

/** `callee` is an instruction of the frame below, if there is one. Nothing if no record applies. */
export function recordedCaller(frame: Frame, instruction: bigint, callee?: bigint): RecordedCaller | undefined {
  const [table, offset = 0] = tableAt(frame.session, instruction);
  if (!table) return undefined;
  // Old files give an entry point the rules of any other function.
  if (table.functionAt(offset)?.name === "_start") return {};
  const data = frame.state.wordBytes === 4 ? table.frameDataAt(offset) : undefined;
  if (data) {
    const [below, at = 0] = callee === undefined ? [] : tableAt(frame.session, callee);
    return byFrameData(frame, data, (below?.frameDataAt(at) ?? below?.functionAt(at))?.parameterBytes ?? 0);
  }
  const rules = table.callFrameRulesAt(offset);
  return rules && byCallFrameRules(frame, rules);
}
