import type { MemoryAnalyzeImageHandler } from "../../../generated/tools/memory_analyze_image";
import { obtainSymbols, readinessOf } from "../../forensics/readiness";
import { openLinuxKernel } from "../../kernel/open-kernel";
import { asToolError, ToolError } from "../../support/errors";
import { hashWithProgress } from "../../support/file-hash";
import type { KernelSign } from "../../targets/image/image";
import type { Host } from "../host";

const nameOf = (kernel: KernelSign): string =>
  kernel.os === "windows" ? `${kernel.pdbName} ${kernel.guid}-${kernel.age}` : kernel.banner.trim();

export const handler: MemoryAnalyzeImageHandler<Host> = async (input, { forensics, target, log, call, case: kept }) => {
  if (input.allow_network) call.passGate("network");
  const { path, fingerprint, format, size } = target.image;
  const subject = await target.subject(call);
  const symbols = await obtainSymbols(subject, input.allow_network === true, call);
  const found = symbols instanceof ToolError ? undefined : symbols;
  const engines = await readinessOf(forensics.engines, subject, found !== undefined, call);
  const isSelfDescribing = engines.some(({ name, usable }) => name === "builtin" && usable);
  if (symbols instanceof ToolError && !isSelfDescribing) {
    // With no kernel there is nothing to tell, unless the hash is wanted.
    if (subject.kernels.length === 0 && !input.hash) throw symbols;
    call.markPartial(symbols.message);
  }
  let sha256: string | undefined;
  if (input.hash) {
    const hashed = kept
      ? await kept.hashOf({ path, fingerprint, verify: () => target.verify() }, call)
      : await hashWithProgress(path, call, "Hashing the image", size);
    sha256 = hashed.sha256;
    target.verify();
    log.recordImageHash({ image_path: path, size: hashed.size, sha256 });
    if (log.failure) call.warn(log.failure);
  }
  const running = isSelfDescribing ? (await openLinuxKernel(target.image, call)).banner.trim() : undefined;
  const kernel =
    subject.kernels.find((sign) => nameOf(sign) === running) ??
    found?.kernel ??
    subject.kernels.find(({ os }) => os === subject.os);
  const others = subject.kernels.filter((other) => !Bun.deepEquals(other, kernel)).map(nameOf);
  // Only a run shows whether the caller's addresses are right.
  if ((subject.dtb ?? subject.kernelBase) !== undefined && engines.some(({ usable }) => usable)) {
    try {
      (await forensics.run(target, { plugin: "pslist" }, call)).rows.release();
    } catch (error) {
      call.signal.throwIfAborted();
      call.markPartial(`The processes cannot be listed with this session's settings: ${asToolError(error).message}`);
    }
  }
  return {
    session_id: target.id,
    os: kernel?.os ?? subject.os,
    format,
    size,
    kernel: kernel && nameOf(kernel),
    other_kernels: others.length > 0 ? others : undefined,
    symbols_path: found?.path,
    symbols_built: found?.isBuilt,
    engines,
    sha256,
  };
};
