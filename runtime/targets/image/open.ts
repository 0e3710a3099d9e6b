// Opens a machine's image, whatever its format.

import { existsSync } from "node:fs";
import { MIN_PAGE_SIZE } from "../../arch/arch";
import type { Call } from "../../contract";
import { type ElfCore, parseElfCore } from "../../formats/elf/core";
import { ET_CORE, NT_AUXV, NT_FILE, NT_PRPSINFO, parseElf } from "../../formats/elf/elf";
import { type ImageContainer, identify } from "../../formats/identify";
import { parseCrashDump } from "../../formats/machine/crash-dump";
import { type FlattenedIndex, unflattened } from "../../formats/machine/flattened";
import { parseAvml, parseLime } from "../../formats/machine/lime";
import { malformedError } from "../../formats/machine/physical-layout";
import { isVmwareState, parseVmwareRegions } from "../../formats/machine/vmware";
import { textOf, truncatedError } from "../../formats/records";
import { type ByteSource, type StoredFile, StoredFiles, versionOf } from "../../memory/stored-files";
import { quoted, ToolError } from "../../support/errors";
import { paths } from "../../support/paths";
import { PLATFORM } from "../../support/platform";
import { unpack, unpackedCopy } from "../unpacked";
import { AvmlSpace } from "./avml-space";
import { type Contents, flatSpace, type ImageFile, storedContents } from "./image";
import { flattenedIndexOf, kdumpContents } from "./kdump-space";
import { watched } from "./omissions";
import { isInAvmlBlocks, withZeroes, zeroBlocksBetween } from "./zero-blocks";

// QEMU, VirtualBox and kdump write a machine's memory as an ELF core, whose segments have physical addresses.

const HEADER_BYTES = 64;
const HYPERVISOR_NOTE_OWNERS = ["QEMU", "VBCORE"];
const MACHINE_NOTE_OWNERS = [...HYPERVISOR_NOTE_OWNERS, "VMCOREINFO"];
const PROCESS_NOTE_TYPES = [NT_PRPSINFO, NT_AUXV, NT_FILE];
/** A saved /proc/kcore gives this to segments that are not RAM. */
const NO_ADDRESS = 2n ** 64n - 1n;

const AS_CORE = "Give it as core_path to crash_report, backtrace or mem_read";

export function isOfProcess({ notes, loads }: ElfCore): boolean {
  if (notes.some(({ owner }) => MACHINE_NOTE_OWNERS.includes(owner))) return false;
  if (notes.some(({ owner, type }) => owner === "CORE" && PROCESS_NOTE_TYPES.includes(type))) return true;
  return loads.length > 1 && loads.every(({ physicalAddress }) => physicalAddress === 0n);
}

function elfContents(file: StoredFile, pieces?: FlattenedIndex): Contents {
  const { source, size } = pieces ? { source: unflattened(file.source, pieces), size: pieces.size } : file;
  if (size < HEADER_BYTES) throw truncatedError(size, HEADER_BYTES);
  const elf = parseElf(source);
  if (!elf) throw malformedError("Its header is damaged or big-endian");
  if (elf.type !== ET_CORE) {
    const next = "Read it with readelf or objdump, or start it with run";
    throw new ToolError("unsupported", "It is an executable or a library, not an image of a machine", next);
  }
  // Xen keeps pages in sections, which Volatility reads.
  if (elf.segmentTable.count === 0 && elf.sectionTable.count > 0) return {};
  const core = parseElfCore(elf, source, size);
  if (isOfProcess(core))
    throw new ToolError("unsupported", "It is the core of one process, not an image of a machine", AS_CORE);
  const ranges = core.loads
    .filter(({ fileSize, physicalAddress }) => fileSize > 0 && physicalAddress !== NO_ADDRESS)
    .map(({ physicalAddress: start, fileSize, offset }) => ({ start, end: start + BigInt(fileSize), offset }));
  if (pieces?.gap && ranges.length === 0) {
    const what = `${pieces.gap} makedumpfile writes the list of segments last, so none of it can be read`;
    throw new ToolError("truncated", what, "Copy it again, or check the disk space where it was written");
  }
  const vmcoreinfo = core.notes.find(({ owner }) => owner === "VMCOREINFO")?.bytes;
  // In what QEMU and VirtualBox write, a segment that is not stored whole is a device.
  const isByKdump = vmcoreinfo && !core.notes.some(({ owner }) => HYPERVISOR_NOTE_OWNERS.includes(owner));
  const leftOut = (isByKdump ? core.loads : [])
    .filter(({ fileSize, memorySize }) => fileSize < memorySize)
    .map(({ physicalAddress: at, fileSize, memorySize }) => ({
      start: at + BigInt(fileSize),
      end: at + BigInt(memorySize),
    }));
  return {
    ...storedContents(file, { ranges, leftOut, isIrregular: pieces !== undefined }, pieces),
    ...(vmcoreinfo?.length && { vmcoreinfo }),
  };
}

type Opened = Contents & { readonly format: string; readonly companion?: StoredFile };

const SAMPLES = 8;
const TAR_MAGIC_AT = 257;
const PAGE_BYTES = Number(MIN_PAGE_SIZE);

const isTar = (source: ByteSource): boolean => textOf(source(TAR_MAGIC_AT, 5)) === "ustar";

/** Makes any error of `read` name the file and its container. */
function readAs<Result>(file: StoredFile, container: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    throw new ToolError(error.code, `${quoted(file.path)} (${container}): ${error.what}`, error.next);
  }
}

const refusal = (file: StoredFile, what: string, next: string): ToolError =>
  new ToolError("unsupported", `${quoted(file.path)} is ${what}`, next);

/** What each is, and the next step. */
const UNREAD = {
  "compressed LiME": ["a LiME image made with compress=1", "Unpack it first: pigz -dz < FILE > image"],
  "Windows hibernation file": [
    "a Windows hibernation file",
    "Convert it to a raw image with Hibr2Bin, or read it with MemProcFS",
  ],
  EWF: ["an EWF (E01) evidence file", "Convert it to a raw image: ewfexport -u -f raw -t image FILE"],
  AFF4: [
    "an AFF4 volume, as WinPmem 2 and 3 write",
    "Export its memory as a raw image with WinPmem 3, or linpmem: winpmem -e */PhysicalMemory -D FOLDER FILE",
  ],
  "libvirt saved state": [
    "the state that virsh save writes",
    "Restore it paused (virsh restore --paused FILE), then capture ELF with virsh dump --memory-only",
  ],
  "VirtualBox saved state": [
    "a VirtualBox saved state",
    "Start the machine, then capture ELF with VBoxManage debugvm NAME dumpvmcore --filename image",
  ],
} as const;
const EXTRACTORS: Readonly<Record<string, string>> = { zip: "unzip FILE", "7z": "7z x FILE" };

function withZeroBlocks(contents: Contents): Contents {
  const { physical } = contents;
  if (!physical || !isInAvmlBlocks(physical.regions())) return contents;
  const filled = withZeroes(physical, zeroBlocksBetween(physical.regions()));
  return { ...contents, physical: filled, omitsZeroBlocks: true, isServed: true };
}

function openFlattened(file: StoredFile): Opened {
  const fingerprint = fingerprintOf([file]);
  const pieces = flattenedIndexOf(file, fingerprint);
  if (identify(unflattened(file.source, pieces)).kind === "elf") return { format: "elf", ...elfContents(file, pieces) };
  return { format: "kdump", ...kdumpContents(file, fingerprint, pieces) };
}

function openContainer(file: StoredFile, container: ImageContainer): Opened {
  const { source, size } = file;
  switch (container) {
    case "LiME":
      return readAs(file, container, () => ({
        format: "lime",
        ...withZeroBlocks(storedContents(file, parseLime(source, size))),
      }));
    case "AVML": {
      const { ranges, gaps } = readAs(file, container, () => parseAvml(source, size));
      // Volatility's reader never ends on a block that does not shrink, and unpacks the whole file to open it.
      const contents = { ...watched(new AvmlSpace(source, ranges)), gaps: [...(gaps ?? [])], isServed: true };
      return { format: "avml", ...withZeroBlocks(contents) };
    }
    case "kdump":
      return readAs(file, container, () => ({ format: "kdump", ...kdumpContents(file, fingerprintOf([file])) }));
    case "flattened dump":
      return readAs(file, container, () => openFlattened(file));
    case "Windows kernel crash dump":
      return readAs(file, container, () => {
        const layout = parseCrashDump(source, size);
        return { format: "crashdump", ...(layout && storedContents(file, layout)) };
      });
    case "QEMU saved state":
      return { format: "qemu" };
    default: {
      const [what, next] = UNREAD[container];
      throw refusal(file, what, next);
    }
  }
}

/** Where VMware leaves room for devices, unless the machine was set otherwise. */
const VMWARE_HOLE = { start: 3n << 30n, end: 4n << 30n };

function aroundUsualHole(file: StoredFile, stem: string): Opened {
  const { start, end } = VMWARE_HOLE;
  const above = { start: end, end: end + BigInt(file.size) - start, offset: Number(start) };
  const gap = `${quoted(`${stem}.vmsn`)} (or .vmss) is missing, so what follows the first 3 GiB is taken to start at 4 GiB, as is usual. Copy that file beside it.`;
  const ranges = [{ start: 0n, end: start, offset: 0 }, above];
  return { format: "vmware", ...storedContents(file, { ranges, gaps: [gap], isIrregular: true }) };
}

/** A .vmem has no header. Like Volatility, this knows it by name, and prefers a .vmss to a .vmsn. */
function openVmem(file: StoredFile, stem: string, files: StoredFiles): Opened {
  const path = [`${stem}.vmss`, `${stem}.vmsn`].find(existsSync);
  if (!path && file.size > VMWARE_HOLE.start) return aroundUsualHole(file, stem);
  if (!path) {
    const warning = `${quoted(`${stem}.vmsn`)} (or .vmss) is missing, so the .vmem is read as flat. Copy that file beside it.`;
    return { format: "raw", physical: flatSpace(file), warnings: [warning] };
  }
  const companion = files.open(path);
  const ranges = readAs(companion, "VMware snapshot", () => parseVmwareRegions(companion.source, companion.size));
  if (ranges.length === 0) return { format: "raw", physical: flatSpace(file), companion };
  return { format: "vmware", ...readAs(file, "VMware memory", () => storedContents(file, { ranges })), companion };
}

function openRaw(file: StoredFile, realPath: string, files: StoredFiles): Opened {
  if (isVmwareState(file.source))
    throw refusal(file, "a VMware snapshot (.vmsn or .vmss)", "Give the .vmem beside it, or convert it with vmss2core");
  if (isTar(file.source)) throw refusal(file, "a tar archive", "Unpack it first: tar -xf FILE");
  if (file.size < PAGE_BYTES) {
    const what = `${quoted(file.path)} (${file.size ? "raw" : "empty"}) holds ${file.size} bytes, and one page of memory takes ${PAGE_BYTES}`;
    throw new ToolError("truncated", what, "Copy it again, or check the disk space where it was written");
  }
  if (realPath.endsWith(".vmem")) return openVmem(file, realPath.slice(0, -".vmem".length), files);
  return { format: "raw", physical: flatSpace(file) };
}

function openByContent(file: StoredFile, realPath: string, files: StoredFiles): Opened {
  const container = identify(file.source);
  switch (container.kind) {
    case "elf":
      return { format: "elf", ...readAs(file, "ELF", () => elfContents(file)) };
    case "image":
      return openContainer(file, container.name);
    case "compressed": {
      // An archive from an acquisition tool holds logs and drivers too, often before the image.
      const command = EXTRACTORS[container.name] ?? `${container.unpack} < FILE > image`;
      throw refusal(file, `compressed with ${container.name}`, `Unpack it first: ${command}`);
    }
    case "minidump":
      throw refusal(file, "a minidump of one process, not an image of a machine", AS_CORE);
    case "other":
      throw refusal(file, container.name, "Give an image of a machine's memory; objdump reads executables");
    default:
      return openRaw(file, realPath, files);
  }
}

/** A write moves ctime, which no program can set back. The samples serve file systems that do not keep one. */
function fingerprintOf(files: readonly StoredFile[]): string {
  const hasher = new Bun.CryptoHasher("sha256");
  for (const { stats, size, source } of files) {
    hasher.update(`${versionOf(stats)}:${stats.mtimeNs};`);
    for (let sample = 0; sample < SAMPLES; sample++)
      hasher.update(source(Math.floor((size * sample) / SAMPLES), PAGE_BYTES));
  }
  return hasher.digest("hex").slice(0, 32);
}

export function unpackImage(
  path: string,
  permits: (path: string) => boolean,
  call: Call,
): Promise<Disposable | undefined> {
  const wants = (head: ByteSource): boolean =>
    ["elf", "image", "unknown"].includes(identify(head).kind) && !isTar(head);
  return unpack(path, permits, { limit: "unpacked_image_bytes", wants }, call);
}

/** Reads only headers. The descriptor in `physical`'s extents stays valid until the image is disposed. */
export function openImage(path: string, permits: (path: string) => boolean): ImageFile {
  const files = new StoredFiles(permits);
  using resources = new DisposableStack();
  resources.use(files.hold());
  const stored = files.open(path);
  const copy = unpackedCopy(stored);
  resources.use(copy?.hold());
  const file = copy?.file ?? stored;
  const realPath = paths.real(path);
  const plainPath = copy ? realPath.replace(/\.(zst|xz|gz|lz4)$/, "") : realPath;
  const { companion, warnings = [], gaps = [], ...opened } = openByContent(file, plainPath, files);
  const fingerprint = fingerprintOf(companion ? [file, companion] : [file]);
  const kept = resources.move();
  return {
    ...opened,
    // Volatility finds a companion by the image's name, which a copy lacks.
    ...(copy && { unpacked: file, isServed: opened.isServed || companion !== undefined || PLATFORM === "windows" }),
    path: realPath,
    size: file.size,
    fingerprint,
    warnings,
    gaps: [...(copy?.gaps ?? []), ...gaps],
    [Symbol.dispose]: () => kept.dispose(),
  };
}
