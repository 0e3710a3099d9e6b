import { readHostTimes } from "../host-times";
import { builtinPlugin } from "../plugin";

/** By their bits, in Documentation/admin-guide/tainted-kernels.rst. */
const TAINTS = `PROPRIETARY_MODULE FORCED_MODULE CPU_OUT_OF_SPEC FORCED_RMMOD MACHINE_CHECK BAD_PAGE USER DIE
  OVERRIDDEN_ACPI_TABLE WARN CRAP FIRMWARE_WORKAROUND OOT_MODULE UNSIGNED_MODULE SOFTLOCKUP LIVEPATCH AUX RANDSTRUCT TEST
  FWCTL`.split(/\s+/);

export const plugin = builtinPlugin("host", function* ({ kernel, onGap }) {
  const names = kernel.global("init_uts_ns", "uts_namespace").member("name");
  const taint = kernel.global("tainted_mask", "u32").number();
  const bits = Array.from({ length: 32 }, (_, bit) => bit).filter((bit) => (taint >>> bit) & 1);
  yield {
    hostname: names.text("nodename"),
    release: names.text("release"),
    version: names.text("version"),
    machine: names.text("machine"),
    ...readHostTimes(kernel, onGap),
    taint,
    taints: bits.map((bit) => TAINTS[bit] ?? `BIT_${bit}`).join(",") || undefined,
  };
});
