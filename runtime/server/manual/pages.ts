// The manual's pages as Markdown. Import this on demand: the build puts their whole text here.

import { refreshSpecs, userSpecs } from "../../specs/user-specs";

export interface ManualPage {
  /** Such as `index`, `crashes` or `tools/run`. */
  readonly name: string;
  readonly title: string;
  readonly summary: string;
  /** Links to other pages are their URIs. */
  readonly markdown: string;
}

export interface Entry {
  readonly name: string;
  readonly label: string;
  /** Markdown. */
  readonly summary: string;
}

export interface Group {
  readonly title: string;
  readonly intro: string;
  readonly entries: Entry[];
}

export interface Manual {
  /** The index is first. */
  readonly pages: readonly ManualPage[];
  readonly guides: readonly Group[];
  readonly toolsets: readonly Group[];
}

/** Defined by the build. */
declare const MANUAL: Manual;

export async function currentManual(): Promise<Manual> {
  await refreshSpecs();
  const { tools } = userSpecs();
  return tools.length === 0 ? MANUAL : (await import("./user-pages")).withUserTools(MANUAL, tools);
}
