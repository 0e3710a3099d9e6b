// What the parsers of machine images have in common.

import { limits } from "../../../generated/limits";
import type { Span, StoredRange } from "../../memory/address-space";
import { ToolError } from "../../support/errors";

export interface PhysicalLayout {
  readonly ranges: readonly StoredRange[];
  /** RAM that makedumpfile declares, but did not save. */
  readonly leftOut?: readonly Span[];
  /** What could not be read, in sentences. A range that runs past the end of the file needs none. */
  readonly gaps?: readonly string[];
  /** It has trailing bytes, damage or a variant of the format, any of which stops a strict reader. */
  readonly isIrregular?: boolean;
}

/** No processor has more bits of physical address, and every number below it is exact. */
export const PHYSICAL_END = 2n ** 52n;

export const malformedError = (what: string): ToolError =>
  new ToolError("malformed", what, "Copy it again, or acquire the image again");

export function checkRangeCount(count: number): void {
  if (count <= limits.image_ranges) return;
  const what = `It has more ranges than the image_ranges limit of ${limits.image_ranges}`;
  throw new ToolError("limit_exceeded", what, "Convert it to a raw image");
}
