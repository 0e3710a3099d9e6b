// Tells what a file is from its first bytes, whatever its name.
import type { ByteSource } from "../memory/stored-files";

export type Container =
  | { readonly kind: "elf" | "minidump" | "empty" | "unknown" }
  | { readonly kind: "compressed"; readonly name: string; readonly unpack: string }
  | { readonly kind: "image"; readonly name: ImageContainer }
  | { readonly kind: "other"; readonly name: string };

export type ImageContainer =
  | "LiME"
  | "compressed LiME"
  | "AVML"
  | "Windows kernel crash dump"
  | "kdump"
  | "flattened dump"
  | "Windows hibernation file"
  | "QEMU saved state"
  | "libvirt saved state"
  | "VirtualBox saved state"
  | "EWF"
  | "AFF4";

const compressed = (name: string): Container => ({ kind: "compressed", name, unpack: `${name} -dc` });

const MAGICS: readonly (readonly [string, Container])[] = [
  ["\x7fELF", { kind: "elf" }],
  ["MDMP", { kind: "minidump" }],
  ["\x28\xb5\x2f\xfd", compressed("zstd")],
  // A skippable frame, with which pzstd starts.
  ["\x50\x2a\x4d\x18", compressed("zstd")],
  ["\xfd7zXZ\0", compressed("xz")],
  ["\x04\x22\x4d\x18", compressed("lz4")],
  ["\x02\x21\x4c\x18", { kind: "compressed", name: "legacy lz4", unpack: "lz4 -dc" }],
  ["\x1f\x8b", compressed("gzip")],
  ["BZh", compressed("bzip2")],
  ["PK\x03\x04", { kind: "compressed", name: "zip", unpack: "funzip" }],
  ["7z\xbc\xaf\x27\x1c", { kind: "compressed", name: "7z", unpack: "p7zip -d" }],
  ["EMiL", { kind: "image", name: "LiME" }],
  ["AVML", { kind: "image", name: "AVML" }],
  ["PAGEDU", { kind: "image", name: "Windows kernel crash dump" }],
  ["KDUMP ", { kind: "image", name: "kdump" }],
  ["makedumpfile", { kind: "image", name: "flattened dump" }],
  ["hibr", { kind: "image", name: "Windows hibernation file" }],
  ["HIBR", { kind: "image", name: "Windows hibernation file" }],
  ["wake", { kind: "image", name: "Windows hibernation file" }],
  ["WAKE", { kind: "image", name: "Windows hibernation file" }],
  ["RSTR", { kind: "image", name: "Windows hibernation file" }],
  ["QEVM", { kind: "image", name: "QEMU saved state" }],
  ["EVF\t\r\n", { kind: "image", name: "EWF" }],
  ["EVF2\r\n", { kind: "image", name: "EWF" }],
  ["LibvirtQemud", { kind: "image", name: "libvirt saved state" }],
  ["\x7fVirtualBox Save", { kind: "image", name: "VirtualBox saved state" }],
  ["QFI\xfb", { kind: "other", name: "a QCOW disk image" }],
  ["KDMV", { kind: "other", name: "a VMDK disk image" }],
  ["vhdxfile", { kind: "other", name: "a VHDX disk image" }],
  ["MZ", { kind: "other", name: "a Windows executable" }],
  ["\xcf\xfa\xed\xfe", { kind: "other", name: "a Mach-O file" }],
  ["ProblemType:", { kind: "other", name: "an Apport report, from which apport-unpack extracts the core" }],
];

const PEEK_BYTES = 4096;
/** The names of the members that an AFF4 volume may start with, or its own. */
const AFF4_START = /container\.description|information\.turtle|PhysicalMemory\/|aff4(:|%3A)/i;

const latin1 = (bytes: Uint8Array): string => Buffer.from(bytes).toString("latin1");

function inflatedStart(source: ByteSource): string {
  try {
    const { inflateSync, constants } = process.getBuiltinModule("node:zlib");
    return latin1(inflateSync(source(0, PEEK_BYTES), { finishFlush: constants.Z_SYNC_FLUSH }).subarray(0, 4));
  } catch {
    return "";
  }
}

/** Images whose first bytes are those of a more general container. */
function wrappedImage(head: string, source: ByteSource): ImageContainer | undefined {
  if (head.startsWith("PK\x03\x04") && AFF4_START.test(latin1(source(0, PEEK_BYTES)))) return "AFF4";
  const isZlib = (head.charCodeAt(0) & 0x8f) === 8 && (head.charCodeAt(0) * 256 + head.charCodeAt(1)) % 31 === 0;
  return isZlib && inflatedStart(source) === "EMiL" ? "compressed LiME" : undefined;
}

export function identify(source: ByteSource): Container {
  const head = String.fromCharCode(...source(0, 16));
  if (head === "") return { kind: "empty" };
  const wrapped = wrappedImage(head, source);
  if (wrapped) return { kind: "image", name: wrapped };
  return MAGICS.find(([magic]) => head.startsWith(magic))?.[1] ?? { kind: "unknown" };
}
