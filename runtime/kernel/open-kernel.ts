// Opens the Linux kernel inside an image.

import { limits } from "../../generated/limits";
import { PagedSpace } from "../arch/x86/page-tables";
import { X86_PAGE_SIZE } from "../arch/x86/x86";
import { type Call, toHex } from "../contract";
import { BTF_MAGIC, Btf } from "../formats/btf";
import type { AddressSpace, Span } from "../memory/address-space";
import { Program } from "../memory/object";
import { littleEndian } from "../memory/values";
import { quoted, ToolError } from "../support/errors";
import type { ImageFile, KernelSign } from "../targets/image/image";
import { describeKernel, findKernels } from "../targets/image/kernels";
import { withZeroes, zeroBlocksWithin } from "../targets/image/zero-blocks";
import { BtfTypes } from "./btf-types";
import type { KernelImage, LinuxKernel } from "./kernel";
import { type KernelSearch, type Rejection, type RunningKernel, searchForKernel } from "./running-kernel";
import { systemRam } from "./system-ram";

type KernelMemoryMap = Pick<KernelImage, "physical" | "space" | "directMap" | "translate">;

const MAKE_ISF =
  "Make a symbol file (ISF) from that kernel's debug package with dwarf2json, and give it as symbols_path with engine vol3";

const REJECTED: Readonly<Record<Exclude<Rejection, "foreign">, string>> = {
  unverified: "its VMCOREINFO does not agree with the page tables in the image, which may be damaged or incomplete",
  stale: "the only VMCOREINFO in the image was left by an earlier boot",
  no_kallsyms: "its symbol table (kallsyms) is absent, damaged or of an unknown layout",
  no_data_symbols: "it was built without CONFIG_KALLSYMS_ALL, so its variables have no symbols",
  no_banner: "its banner is damaged or does not agree with its VMCOREINFO",
};

/** A banner names its compiler, and often a flavour, after the architecture. */
const FOREIGN_BANNER = /\b(?:aarch64|arm64|armv7l?|armmp|i[36]86|686|riscv64|s390x|ppc64(?:le|el)?|powerpc64(?:le)?)\b/;

function refusal(why: string, banners: readonly string[]): ToolError {
  const named = banners.length > 0 ? `The image names ${banners.join(" and ")}` : "The image holds no Linux banner";
  return new ToolError("unsupported", `The builtin engine cannot read this kernel: ${why}. ${named}`, MAKE_ISF);
}

function whyNotFound({ rejected, cutBy }: KernelSearch, [likeliest]: readonly KernelSign[]): string {
  const foreign = (name: string | undefined): string => `it is for ${name}, and only x86-64 is read`;
  if (cutBy) return `the search for its VMCOREINFO ended at the ${cutBy} limit`;
  if (rejected) return rejected.why === "foreign" ? foreign(rejected.info.foreignArchitecture) : REJECTED[rejected.why];
  const architecture = likeliest && FOREIGN_BANNER.exec(describeKernel(likeliest))?.[0];
  return architecture ? foreign(architecture) : "the image holds no VMCOREINFO";
}

/** The second names are those before Linux 5.7. */
const BTF_BOUNDS = [
  ["__start_BTF", "_binary__btf_vmlinux_bin_start"],
  ["__stop_BTF", "_binary__btf_vmlinux_bin_end"],
];

function readBtf({ symbols, space, banner }: RunningKernel): Uint8Array {
  const refuse = (why: string): ToolError => refusal(why, [`"${banner}"`]);
  const [start, stop] = BTF_BOUNDS.map((names) => names.flatMap((name) => symbols.named(name))[0]);
  const length = start && stop ? Number(stop.address - start.address) : 0;
  if (!start || length <= 0) throw refuse("it was built without BTF (CONFIG_DEBUG_INFO_BTF)");
  if (length > limits.kernel_btf_bytes)
    throw refuse(`its BTF is over the kernel_btf_bytes limit of ${limits.kernel_btf_bytes}`);
  const { bytes, fault } = space.read(start.address, length);
  if (fault) throw refuse("part of its BTF is not in the image");
  if (((bytes[0] ?? 0) | ((bytes[1] ?? 0) << 8)) !== BTF_MAGIC) throw refuse("its BTF is damaged");
  return bytes;
}

/** Where Documentation/arch/x86/x86_64/mm.rst puts it in a kernel that never moves it. */
const FIXED_DIRECT_MAP = 0xffff888000000000n;
const GIB = 2n ** 30n;

function variable({ symbols, space }: RunningKernel, name: string): bigint | undefined {
  const [symbol] = symbols.named(name);
  const read = symbol && space.read(symbol.address, 8);
  return read && !read.fault ? littleEndian(read.bytes) : undefined;
}

function directMapOf(kernel: RunningKernel, ramEnd: bigint): Span {
  const start = variable(kernel, "page_offset_base") ?? FIXED_DIRECT_MAP;
  return { start, end: start + ((ramEnd + GIB - 1n) & -GIB) };
}

/** Formats that declare no size of their own. */
const UNSIZED = ["raw", "lime", "avml"];
/** Tools differ over the last pages of RAM. */
const END_SLACK = 2n ** 21n;

function noteEarlyEnd(image: ImageFile, physical: AddressSpace, ramEnd: bigint, call: Call): void {
  const reached = physical.regions().at(-1)?.end ?? 0n;
  if (image.gaps.length > 0 || !UNSIZED.includes(image.format) || reached + END_SLACK >= ramEnd) return;
  const gap = `The image is cut short: it ends at ${toHex(reached)}, and the machine's RAM at ${toHex(ramEnd)}.`;
  image.gaps.push(gap);
  call.markPartial(gap);
}

/** The kernel's memory, with all that the kernel itself tells of what the image leaves out. */
function memoryOf(image: ImageFile, stored: AddressSpace, kernel: RunningKernel, call: Call): KernelMemoryMap {
  const ramEnd = (variable(kernel, "max_pfn") ?? 0n) * X86_PAGE_SIZE;
  noteEarlyEnd(image, stored, ramEnd, call);
  const paging = { ...kernel.paging, directMap: directMapOf(kernel, ramEnd) };
  const ram = image.omitsZeroBlocks ? systemRam(new PagedSpace(stored, paging), kernel.symbols) : [];
  const physical = withZeroes(stored, zeroBlocksWithin(ram, stored.regions()));
  const space = new PagedSpace(physical, paging);
  return { physical, space, directMap: paging.directMap, translate: (address) => space.translate(address) };
}

async function describe(image: ImageFile, call: Call): Promise<KernelImage | ToolError> {
  const { physical } = image;
  const search = physical && (await searchForKernel(image, physical, call));
  const [kernel, rival] = search?.kernels ?? [];
  if (!physical || !search || !kernel) {
    const signs = await findKernels(image, "linux", call);
    const why = search ? whyNotFound(search, signs) : `it does not read the container ${quoted(image.format)}`;
    return refusal(why, signs.map(describeKernel));
  }
  if (rival) {
    const banners = search.kernels.map(({ banner }) => `"${banner}"`);
    return refusal("the image holds whole kernels of several boots, and nothing shows which was running", banners);
  }
  const { banner, paging, symbols, info } = kernel;
  const memory = memoryOf(image, physical, kernel, call);
  const [pagingLevels, smeMask, slide, btf] = [paging.levels, paging.smeMask, info.slide, readBtf(kernel)];
  return { banner, pageSize: X86_PAGE_SIZE, pagingLevels, smeMask, slide, root: paging.root, symbols, btf, ...memory };
}

const described = new WeakMap<ImageFile, KernelImage | ToolError>();

/** The Linux kernel that was running in an image. Throws `unsupported`, with the banner, if it cannot be read. */
export async function findKernelImage(image: ImageFile, call: Call): Promise<KernelImage> {
  const kernel = described.get(image) ?? (await describe(image, call));
  described.set(image, kernel);
  if (kernel instanceof ToolError) throw kernel;
  return kernel;
}

const POINTER_SIZE = 8;
const WORDING = {
  noun: "kernel",
  unknownLayout: "Use engine vol3, and please report this kernel's banner",
  unreadable: "The image may be damaged or incomplete",
};

function withTypes(image: KernelImage, btf = new Btf(image.btf)): LinuxKernel {
  const types = new BtfTypes(btf, POINTER_SIZE);
  const program = new Program({ space: image.space, types, pointerSize: POINTER_SIZE, wording: WORDING });
  return {
    ...image,
    object: (type, address) => program.object(type, address),
    global(name, type) {
      const [symbol] = image.symbols.named(name);
      if (!symbol) throw program.unknownLayout(`has no symbol ${name}`);
      return program.object(type, symbol.address);
    },
    hasType: (type) => program.findType(type) !== undefined,
    constant: (name) => btf.constant(name),
    withModuleTypes: (bytes) => withTypes(image, new Btf(bytes, btf)),
  };
}

const opened = new WeakMap<ImageFile, Promise<LinuxKernel>>();

const isInterruption = (error: unknown): boolean =>
  !(error instanceof ToolError) || error.code === "cancelled" || error.code === "timeout";

/** The kernel that was running in an image. The answer, or the reason that there is none, lasts as long as the image. */
export async function openLinuxKernel(image: ImageFile, call: Call): Promise<LinuxKernel> {
  const known = opened.get(image);
  const opening = known ?? findKernelImage(image, call).then(withTypes);
  opened.set(image, opening);
  try {
    return await opening;
  } catch (error) {
    if (!isInterruption(error)) throw error;
    if (opened.get(image) === opening) opened.delete(image);
    // It was another call that was cut short.
    if (known && !call.signal.aborted) return openLinuxKernel(image, call);
    throw error;
  }
}
