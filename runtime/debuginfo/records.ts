// What the debug reader says of types and variables. It is plain data, and every address is as linked.

/** Names an entry within one module. As a type, 0 is `void`. */
export type EntryId = number;

export type Language = "c" | "c++" | "rust";

/** DW_OP_ codes. GNU's forerunners of DWARF 5's operations arrive under the standard codes. */
export const OP = {
  address: 0x03,
  deref: 0x06,
  firstConstant: 0x08,
  constant: 0x10,
  lastConstant: 0x11,
  dup: 0x12,
  drop: 0x13,
  over: 0x14,
  pick: 0x15,
  swap: 0x16,
  rotate: 0x17,
  abs: 0x19,
  and: 0x1a,
  divide: 0x1b,
  minus: 0x1c,
  modulo: 0x1d,
  times: 0x1e,
  negate: 0x1f,
  not: 0x20,
  or: 0x21,
  plus: 0x22,
  plusConstant: 0x23,
  shiftLeft: 0x24,
  shiftRight: 0x25,
  shiftRightSigned: 0x26,
  xor: 0x27,
  branch: 0x28,
  equal: 0x29,
  atLeast: 0x2a,
  above: 0x2b,
  atMost: 0x2c,
  below: 0x2d,
  unequal: 0x2e,
  skip: 0x2f,
  literal0: 0x30,
  register0: 0x50,
  baseRegister0: 0x70,
  register: 0x90,
  frameBase: 0x91,
  baseRegister: 0x92,
  piece: 0x93,
  derefSize: 0x94,
  nop: 0x96,
  threadLocal: 0x9b,
  frameAddress: 0x9c,
  bitPiece: 0x9d,
  implicitValue: 0x9e,
  stackValue: 0x9f,
  implicitPointer: 0xa0,
  addressIndex: 0xa1,
  constantIndex: 0xa2,
  entryValue: 0xa3,
  typedConstant: 0xa4,
  typedRegister: 0xa5,
  typedDeref: 0xa6,
  convert: 0xa8,
  reinterpret: 0xa9,
  parameterValue: 0xfa,
  variableValue: 0xfd,
  /** Stands for an expression that libdw could not decode. */
  undecodable: 0x00,
} as const;

export interface StackType {
  readonly size: number;
  readonly kind: "signed" | "unsigned" | "float";
}

/**
 * An operation with all that it refers to. Literals arrive as `constant`, registers as `register` and `baseRegister`,
 * and a branch's `first` is the index of the step that it goes to.
 */
export interface Step {
  readonly code: number;
  readonly first: bigint;
  readonly second: bigint;
  readonly bytes?: Uint8Array;
  readonly type?: StackType;
  /** An entry value's expression, or the location of the variable that it names. */
  readonly inner?: Location;
}

/** Where a value is at one instruction. Empty if it was optimised out. */
export type Location = readonly Step[];

/** A length, or the entry that says how to compute it, or neither for a flexible array. */
export interface Dimension {
  readonly length?: number;
  readonly bound?: EntryId;
}

/** A type, without its members. */
export type TypeRecord = {
  /** With its namespaces. */
  readonly name: string;
  readonly spelling: string;
  readonly language?: Language;
  /** Absent where it follows from other types. */
  readonly size?: number;
} & (
  | { readonly kind: "integer"; readonly signed: boolean; readonly isCharacter: boolean }
  | { readonly kind: "float" | "complex" | "boolean" | "function" | "opaque" | "struct" | "union" }
  | { readonly kind: "enum"; readonly signed: boolean }
  /** A struct, union or enum that its unit does not define. */
  | { readonly kind: "declared" }
  /** A typedef, or without a name, a qualifier. */
  | { readonly kind: "alias"; readonly target: EntryId }
  | { readonly kind: "pointer"; readonly target: EntryId; readonly isReference: boolean }
  | { readonly kind: "member pointer"; readonly target: EntryId; readonly isMethod: boolean }
  | { readonly kind: "array"; readonly target: EntryId; readonly dimensions: readonly Dimension[] }
);

export interface MemberRecord {
  readonly name: string;
  readonly type: EntryId;
  readonly offset: number;
  readonly bits?: { readonly shift: number; readonly size: number };
}

/** What a struct, union or enum holds. */
export interface Layout {
  readonly members: MemberRecord[];
  readonly bases: { readonly type: EntryId; readonly offset: number; readonly isVirtual: boolean }[];
  readonly templateArguments: { readonly name: string; readonly type: EntryId; readonly value?: bigint }[];
  readonly enumerators: { readonly name: string; readonly value: bigint }[];
  variants?: {
    readonly discriminant?: MemberRecord;
    readonly cases: readonly { readonly value?: bigint; readonly member: MemberRecord }[];
  };
}

export interface VariableRecord {
  readonly name: string;
  readonly kind: "argument" | "local" | "static" | "global" | "enumerator";
  readonly type: EntryId;
  readonly location: Location;
  /** The compiler gave one location for the whole function, though it holds only once the prologue has run. */
  readonly isFixed?: boolean;
  readonly line?: number;
  /** Of an argument, its index in `signature.parameters`. */
  readonly position?: number;
}

/** A function, or a call that was inlined, at one instruction. */
interface ScopeRecord {
  /** Arguments in order, then locals from the innermost block outwards. */
  readonly variables: readonly VariableRecord[];
}

export interface FunctionRecord {
  readonly entry: number;
  readonly prologueEnd: number;
  readonly language?: Language;
  readonly frameBase: Location;
  /** The type that it returns. */
  readonly result: EntryId;
  /** `scopes` leave such a parameter out. */
  readonly hasUnnamedParameter: boolean;
  /** As a place's scopes: innermost first. */
  readonly scopes: readonly ScopeRecord[];
  /** False if its unit describes no types, as with `-g1`. */
  readonly hasTypes: boolean;
  /** Only at its first instruction, and if it keeps every argument in its frame, as unoptimised code does. */
  readonly signature?: { readonly result: EntryId; readonly parameters: readonly EntryId[] };
}

/** A function, or one that was inlined into it. */
export interface Owner {
  readonly name: string;
  /** Where it is declared. The file is a number in its unit. */
  readonly file?: number;
  readonly line?: number;
  /** Set if it has no code at the address, but a call of it starts there, as gcc often has it. */
  readonly variables?: readonly VariableRecord[];
}

export interface CallRecord {
  /** Whom it calls: an address, a symbol, or an expression that gives the address. */
  readonly target?: number | string | Location;
  /** Each is known by its register, or by the entry of a parameter that the callee no longer takes. */
  readonly arguments: readonly { readonly register?: number; readonly parameter?: EntryId; readonly value: Location }[];
}

/** With `address`, as the code there sees the name; `inlined` counts the scopes to skip, from the innermost. */
export interface NameQuery {
  readonly name: string;
  readonly address?: number;
  readonly inlined?: number;
}

/** Several means that different things have the name, and nothing says which is meant. */
export interface Lookups {
  function(address: number): FunctionRecord | "split" | undefined;
  /** The functions that have code in the one around an address: those at the address, innermost first, then the rest. */
  owners(address: number): Owner[];
  /** Not a function's own variables, which `function` gives. */
  variable(query: NameQuery): VariableRecord[];
  type(query: NameQuery): EntryId[];
  /** The Rust type whose vtable is at an address. */
  vtable(address: number): EntryId | undefined;
  /** Gives nothing, but the answer carries the layout. */
  layout(type: EntryId): undefined;
  /** An expression for the length of a variable-length array. */
  length(query: { readonly bound: EntryId; readonly address: number }): Location;
  /** The call that returns to an address. */
  call(returnAddress: number): CallRecord | undefined;
  /** Of the function that starts at an address. Undefined unless all of them are described. */
  tailCalls(entry: number): CallRecord[] | undefined;
}

export type Lookup = keyof Lookups;
export type Query = { [Kind in Lookup]: readonly [Kind, Parameters<Lookups[Kind]>[0]] }[Lookup];

export interface Facts {
  /** One for each query. */
  readonly answers: readonly { readonly value?: unknown; readonly failure?: string }[];
  /** Every type that the answers name, and those that these are made of. */
  readonly types: ReadonlyMap<EntryId, TypeRecord>;
  readonly layouts: ReadonlyMap<EntryId, Layout>;
}
