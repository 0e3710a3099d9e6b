// Finds the kernels in an image, by how each system's names itself.

import { limits } from "../../../generated/limits";
import { type Pattern, scan } from "../../../native/scan/scan";
import type { Call } from "../../contract";
import { PHYSICAL_END } from "../../formats/machine/physical-layout";
import { isKernelPdb, parseCodeView } from "../../formats/pe/pe";
import { type AddressSpace, totalBytes } from "../../memory/address-space";
import { StoredFiles } from "../../memory/stored-files";
import { paths } from "../../support/paths";
import { flatSpace, type ImageFile, type KernelSign, type Os } from "./image";

/** Enough for any banner, from the start of its match. */
export const SIGN_BYTES = 1024;

// The kernel's own copy ends in a newline and a NUL. Copies in logs do not, and may be cut.
const LINUX_BANNER = /^Linux version \d+\.\d+[!-~]* \([^\0\n]*\) #[^\0\n]*(?=\n\0)/;
const DARWIN_BANNER = /^Darwin Kernel Version \d+\.\d+[.\d]*: [ -~]+; root:xnu[!-~]+\/[A-Z]+_\w+(?=\0)/;

/** `?` stands for any byte. */
const patternOf = (text: string): Pattern => ({
  bytes: Buffer.from(text, "latin1"),
  mask: Uint8Array.from(text, (character) => (character === "?" ? 0 : 0xff)),
});

const signPattern = (os: Os): Pattern =>
  patternOf({ linux: "Linux version ", mac: "Darwin Kernel Version ", windows: `RSDS${"?".repeat(20)}nt` }[os]);

function windowsSign(bytes: Buffer): KernelSign | undefined {
  const pdb = parseCodeView(bytes);
  return pdb && isKernelPdb(pdb.pdbName) ? { os: "windows", ...pdb } : undefined;
}

/** The sign that starts these bytes, unless they are a format string or a fragment. */
export function signAt(os: Os, bytes: Buffer): KernelSign | undefined {
  if (os === "windows") return windowsSign(bytes);
  const banner = (os === "linux" ? LINUX_BANNER : DARWIN_BANNER).exec(bytes.toString("latin1"))?.[0];
  return banner === undefined ? undefined : { os, banner };
}

/** Since 6.1, Linux also holds a banner from before its last link, without the build's number. */
const isDraftBanner = (sign: KernelSign): boolean => sign.os === "linux" && /\) #( |$)/.test(sign.banner);

/** printk moves a message over its two bytes of log level, which leaves its last two characters repeated. */
const isEchoOf = (sign: KernelSign, original: KernelSign): boolean =>
  sign.os === "linux" && original.os === "linux" && sign.banner === original.banner + original.banner.slice(-2);

/** A PDB's name is left out, since a symbol file has the name of whatever copy it was made from. */
export const isSameKernel = (a: KernelSign, b: KernelSign): boolean =>
  a.os === "windows"
    ? b.os === "windows" && a.guid === b.guid && a.age === b.age
    : a.os === b.os && a.banner === b.banner;

/** The release that Linux text names, such as `6.1.0-13-amd64`. */
export const releaseIn = (text: string): string | undefined => /^Linux version (\d[!-~]*) /.exec(text)?.[1];

/** Equal for equal kernels, and fit for a message. */
export const describeKernel = (sign: KernelSign): string =>
  sign.os === "windows" ? `${sign.pdbName} with GUID ${sign.guid} and age ${sign.age}` : `"${sign.banner}"`;

const SYSTEMS: readonly Os[] = ["windows", "linux", "mac"];

/** The kernels seen so far. The running one is named most often, as Linux repeats its release in its log. */
class Sightings {
  private readonly signs = new Map<string, { readonly sign: KernelSign; copies: number }>();
  private readonly mentions = new Map<string | undefined, number>();
  isOverfull = false;

  /** Returns the sign at these bytes, the first time that it is seen. */
  add(os: Os, bytes: Buffer): KernelSign | undefined {
    const release = releaseIn(bytes.toString("latin1", 0, 96));
    if (release) this.mentions.set(release, (this.mentions.get(release) ?? 0) + 1);
    const sign = signAt(os, bytes);
    if (!sign) return undefined;
    const known = this.signs.get(describeKernel(sign));
    if (!known && this.signs.size < limits.kernel_signs) {
      this.signs.set(describeKernel(sign), { sign, copies: 1 });
      return sign;
    }
    if (known) known.copies++;
    else this.isOverfull = true;
    return undefined;
  }

  ranked(): KernelSign[] {
    const releaseOf = (sign: KernelSign): string | undefined =>
      sign.os === "linux" ? releaseIn(sign.banner) : undefined;
    const seen = [...this.signs.values()];
    const finished = new Set(seen.filter(({ sign }) => !isDraftBanner(sign)).map(({ sign }) => releaseOf(sign)));
    return seen
      .filter(({ sign }) => !(isDraftBanner(sign) && finished.has(releaseOf(sign))))
      .filter(({ sign }) => !seen.some((other) => isEchoOf(sign, other.sign)))
      .map(({ sign, copies }) => ({ sign, score: copies + (this.mentions.get(releaseOf(sign)) ?? 0) }))
      .sort((a, b) => b.score - a.score)
      .map(({ sign }) => sign);
  }
}

/** Whether this kernel settles the search, as one with symbols at hand may. */
export type AcceptKernel = (sign: KernelSign) => boolean | Promise<boolean>;

async function searchSpace(
  space: AddressSpace,
  systems: readonly Os[],
  call: Call,
  accept?: AcceptKernel,
): Promise<KernelSign[]> {
  const total = totalBytes(space.regions());
  const sightings = new Sightings();
  const settled = new AbortController();
  let accepted: KernelSign | undefined;
  let offers = Promise.resolve();
  const offer = async (sign: KernelSign): Promise<void> => {
    if (settled.signal.aborted || isDraftBanner(sign) || !(await accept?.(sign))) return;
    accepted = sign;
    settled.abort();
  };
  const summary = await scan({
    extents: space.extents(0n, PHYSICAL_END),
    patterns: systems.map(signPattern),
    alignment: 1,
    maxMatches: limits.kernel_sign_matches,
    signal: AbortSignal.any([call.signal, settled.signal]),
    onProgress: (done) => call.progress(done, total, "Looking for the kernel"),
    onMatches(addresses, patternIndexes): void {
      for (const [index, address] of addresses.entries()) {
        const os = systems[patternIndexes[index] ?? 0];
        const sign = os && sightings.add(os, Buffer.from(space.read(address, SIGN_BYTES).bytes));
        if (sign) offers = offers.then(() => offer(sign)).catch((error: unknown) => settled.abort(error));
      }
    },
  }).catch((error: unknown) => {
    if (!accepted) throw error;
  });
  await offers;
  call.signal.throwIfAborted();
  if (accepted) return [accepted, ...sightings.ranked().filter((sign) => sign !== accepted)];
  settled.signal.throwIfAborted();
  if (summary?.cut) call.warn("The search for kernels ended at the kernel_sign_matches limit, so one may be missed.");
  if (sightings.isOverfull)
    call.warn("The image names more kernels than the kernel_signs limit, so one may be missed.");
  if (summary?.bytesSkipped)
    call.warn(`The search for kernels could not read ${summary.bytesSkipped} bytes of the image.`);
  return sightings.ranked();
}

/**
 * The kernels that an image shows signs of, most likely first; with a hint, only that system's.
 * `accept` is asked about each new one, in order of address. A yes ends the scan and puts that kernel first,
 * so the rest of the image, which may hold a likelier one, is not seen.
 */
export async function findKernels(
  image: ImageFile,
  osHint: Os | undefined,
  call: Call,
  accept?: AcceptKernel,
): Promise<KernelSign[]> {
  // A container that only Volatility reads still stores its pages as they are.
  const files = new StoredFiles((path) => paths.real(path) === image.path);
  using _held = files.hold();
  const space = image.physical ?? flatSpace(image.unpacked ?? files.open(image.path));
  return await searchSpace(space, osHint ? [osHint] : SYSTEMS, call, accept);
}
