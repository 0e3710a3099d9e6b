// Whose code lies at a kernel address.
import { toHex } from "../../contract";
import type { Span } from "../../memory/address-space";
import type { TypedObject } from "../../memory/object";
import { viewOf } from "../../memory/values";
import { countLeading } from "../../support/collections";
import type { Pause } from "../../support/pacing";
import { listEntries } from "../containers";
import { type LinuxKernel, type OnGap, orGap, required } from "../kernel";
import { moduleSightings } from "../module-views";
import { moduleRanges } from "../modules";
import { counted, eachOf, optionalGlobal } from "./walks";

export interface CodeOwner {
  /** `unknown` is memory that neither the kernel's image, nor a module, nor eBPF accounts for. */
  readonly kind: "kernel" | "module" | "ebpf" | "unknown";
  readonly module?: TypedObject;
  readonly symbol?: string;
  readonly offset?: bigint;
}

interface ModuleSymbol {
  readonly address: bigint;
  readonly name: bigint;
}

const ELF_SYMBOL_BYTES = 24;
const KSYM_NAME_LEN = 512;

function symbolsOf(module: TypedObject): ModuleSymbol[] {
  const table = required(module, "kallsyms");
  const [length, names] = [counted(table.number("num_symtab")), table.integer("strtab")];
  const view = viewOf(module.program.read(table.integer("symtab"), length * ELF_SYMBOL_BYTES));
  const symbols = Array.from({ length }, (_, index) => ({
    name: names + BigInt(view.getUint32(index * ELF_SYMBOL_BYTES, true)),
    address: view.getBigUint64(index * ELF_SYMBOL_BYTES + 8, true),
  }));
  return symbols.filter(({ name }) => name !== names).sort((a, b) => Number(a.address - b.address));
}

const holds = ({ start, end }: Span, address: bigint): boolean => address >= start && address < end;

export class CodeOwners {
  private readonly symbols = new Map<bigint, ModuleSymbol[]>();
  private images?: Span[];

  private constructor(
    private readonly kernel: LinuxKernel,
    readonly modules: readonly TypedObject[],
    private readonly ranges: readonly (Span & { readonly module: TypedObject })[],
    private readonly onGap: OnGap,
  ) {}

  /** It knows hidden modules too, since one that hooks the kernel often is. */
  static async of(kernel: LinuxKernel, onGap: OnGap, pause: Pause): Promise<CodeOwners> {
    const modules = (await moduleSightings(kernel, onGap, pause)).map(({ object }) => object);
    const ranges = eachOf(
      "module",
      onGap,
      () => modules,
      (module) => moduleRanges(module).map((span) => ({ ...span, module })),
    );
    return new CodeOwners(kernel, modules, [...ranges], onGap);
  }

  at(address: bigint): CodeOwner {
    const own = this.kernel.symbols.at(address);
    if (own) return { kind: "kernel", symbol: own.name, offset: address - own.address };
    const range = this.ranges.find((one) => holds(one, address));
    if (!range) return { kind: this.bpfImages().some((one) => holds(one, address)) ? "ebpf" : "unknown" };
    const { module } = range;
    const what = `The symbols of the module at ${toHex(module.address)}`;
    const symbols = this.symbols.getOrInsertComputed(
      module.address,
      () => orGap(what, this.onGap, () => symbolsOf(module)) ?? [],
    );
    const nearest = symbols[countLeading(symbols.length, (index) => (symbols[index]?.address ?? 0n) <= address) - 1];
    if (!nearest || !holds(range, nearest.address)) return { kind: "module", module };
    const symbol = orGap(what, this.onGap, () => module.program.text(nearest.name, KSYM_NAME_LEN));
    return { kind: "module", module, symbol, offset: address - nearest.address };
  }

  /** With indirect branch tracking, a function is hooked after its first instruction, which still counts as its entry. */
  placeName(address: bigint): string {
    const { symbol, offset = 0n } = this.at(address);
    if (!symbol) return toHex(address);
    return offset === 0n || offset === 4n ? symbol : `${symbol}+${toHex(offset)}`;
  }

  /** Compiled programs and trampolines. */
  private bpfImages(): Span[] {
    const head = optionalGlobal(this.kernel, "bpf_kallsyms", "list_head");
    const all = (): Iterable<TypedObject> => (head ? listEntries(head, "bpf_ksym", "lnode", this.onGap) : []);
    this.images ??= [
      ...eachOf("eBPF symbol", this.onGap, all, (one) => [{ start: one.integer("start"), end: one.integer("end") }]),
    ];
    return this.images;
  }
}
