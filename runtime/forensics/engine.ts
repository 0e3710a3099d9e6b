import type { Call } from "../contract";
import type { Symbols } from "../kernel/isf/find";
import type { FileAttributes } from "../support/file-attributes";
import type { ImageFile, KernelSign, Os } from "../targets/image/image";

/** `rust` is memoxide. */
export type EngineName = "builtin" | "rust" | "vol3";

/** Plain JSON. Addresses and other 64-bit values are `"0x…"`, bytes are hex, times are ISO 8601; absent cells are left out. */
export type PluginRow = Record<string, unknown>;

/** A plugin's arguments, by name. */
export type Params = Readonly<Record<string, unknown>>;

/** An image, and what is known of it. An engine may keep state under `key` until `forget(key)`. */
export interface Subject {
  /** Changes with the image's fingerprint, and with every setting below. */
  readonly key: string;
  readonly image: ImageFile;
  /** Undefined if no kernel was recognised and no hint was given. */
  readonly os?: Os;
  readonly kernels: readonly KernelSign[];
  /** A symbol file that parses and matches one of the kernels, or else the error that says why there is none. */
  symbols(call: Call): Promise<Symbols>;
  /** The file or folder that the caller named, for a container in which only the engine can find the kernel. */
  readonly symbolsPath?: string;
  readonly dtb?: bigint;
  readonly kernelBase?: bigint;
}

export interface PluginParameter {
  readonly name: string;
  readonly type: "bool" | "integer" | "text" | "bytes" | "path" | "choice";
  readonly isList: boolean;
  readonly required: boolean;
  readonly doc: string;
  readonly default?: unknown;
  readonly choices?: readonly string[];
}

/** Optional and single, unless `more` says otherwise. */
export const parameter = (
  name: string,
  type: PluginParameter["type"],
  doc: string,
  more: Partial<PluginParameter> = {},
): PluginParameter => ({ name, type, isList: false, required: false, doc, ...more });

export interface PluginInfo {
  /** The engine's own full name, such as `linux.pslist.PsList`. */
  readonly name: string;
  /** Undefined if it needs no kernel. */
  readonly os?: Os;
  readonly summary: string;
  readonly parameters: readonly PluginParameter[];
  /** The plugin that this old name stands for. */
  readonly aliasOf?: string;
  /** Why it cannot run, such as a missing Python package. */
  readonly unavailable?: string;
}

export interface ExtractedFile {
  readonly name: string;
  /** Lasts until the next event is asked for. */
  readonly path: string;
  /** Zeroes stand in it for pages that the image does not hold. */
  readonly isPadded?: boolean;
  readonly attributes?: FileAttributes;
}

export type PluginEvent =
  | { readonly kind: "rows"; readonly rows: readonly PluginRow[] }
  | { readonly kind: "file"; readonly file: ExtractedFile }
  /** A credential file that was not extracted, by its name in the image. */
  | { readonly kind: "withheld"; readonly name: string }
  /** A `gap` makes the result partial, and so keeps it out of the cache. */
  | { readonly kind: "warning" | "gap"; readonly message: string };

export interface PluginRequest {
  /** Exactly a name that `plugins` gave. */
  readonly plugin: string;
  /** Checked against the plugin's parameters, and of their types; integers are `bigint`. */
  readonly params: Params;
  /** The plugin reads files, and the call has not passed the sensitive gate. */
  readonly withholdsCredentials?: boolean;
}

export interface EngineStatus {
  readonly name: EngineName;
  readonly available: boolean;
  readonly version?: string;
  /** Where it comes from, or why it cannot be used. */
  readonly detail?: string;
}

/** Starts on first use. A missing engine throws `unavailable`, naming `pagewalk setup`. */
export interface Engine {
  readonly name: EngineName;
  status(): Promise<EngineStatus>;
  plugins(call: Call): Promise<readonly PluginInfo[]>;
  /** Whether this plugin can differ from Volatility's. It then runs only for a caller who names this engine. */
  isInexact?(plugin: string): boolean;
  /** Why this engine would not be right here, or undefined if it would. */
  objection(subject: Subject, request: PluginRequest, call: Call): Promise<string | undefined>;
  /** Events that came before a throw still count. Aborting the call, or leaving the loop, ends the work. */
  run(subject: Subject, request: PluginRequest, call: Call): AsyncIterable<PluginEvent>;
  forget(key: string): void;
  shutdown(): Promise<void>;
}
