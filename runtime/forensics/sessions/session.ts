import { existsSync } from "node:fs";
import type { Call } from "../../contract";
import { buildInstead } from "../../kernel/isf/build";
import type { Symbols } from "../../kernel/isf/find";
import { findSymbols } from "../../kernel/isf/find";
import { requirePadding, runningKernelSign } from "../../kernel/running-kernel";
import { newId } from "../../support/collections";
import { quoted, ToolError } from "../../support/errors";
import { KeyedMutex } from "../../support/pacing";
import type { ImageFile, KernelSign, Os } from "../../targets/image/image";
import { findKernels } from "../../targets/image/kernels";
import type { Subject } from "../engine";
import { symbolFolders } from "../install/locate";

/** What callers have said of an image. */
export interface SessionSettings {
  readonly symbolsPath?: string;
  readonly osHint?: Os;
  readonly dtb?: bigint;
  readonly kernelBase?: bigint;
}

export interface SessionOwner {
  /** Whether the file on disk is still the one that was opened. */
  isCurrent(image: ImageFile): boolean;
  /** Drops all that is kept under a subject's key. */
  forget(key: string): void;
}

/** One version of one image, under one choice of settings. */
export class ImageSession {
  readonly kind = "image";
  readonly id: string;
  readonly key = newId("subject");
  lastUsed = new Date();
  /** What the search for kernels had to say, which every later answer repeats. */
  private readonly doubts = new Set<string>();
  private symbols?: Symbols;
  private profiled?: Subject;
  private readonly mutex = new KeyedMutex();
  /** The list of sessions is the first holder. */
  private holders = 1;

  constructor(
    readonly image: ImageFile,
    readonly settings: SessionSettings,
    private readonly owner: SessionOwner,
  ) {
    this.id = `session-${Bun.SHA256.hash(JSON.stringify([image.path, image.fingerprint]), "hex").slice(0, 16)}`;
  }

  /** What has been found out so far. */
  get known(): { readonly os?: Os; readonly symbolsPath?: string } {
    return { os: this.profiled?.os ?? this.settings.osHint, symbolsPath: this.symbols?.path };
  }

  /** Profiles the image on first use. */
  subject(call: Call): Promise<Subject> {
    return this.mutex.take("subject", call.signal, async () => {
      this.profiled ??= await this.profile(call);
      for (const doubt of this.doubts) call.warn(doubt);
      return this.profiled;
    });
  }

  /** Throws if the file has changed, since what was read may then mix two versions. */
  verify(): void {
    if (this.owner.isCurrent(this.image)) return;
    const what = `${quoted(this.image.path)} changed while it was being read, so the result was dropped`;
    throw new ToolError("invalid_state", what, "Wait until the image is whole, then repeat the call");
  }

  /** Keeps the file open and the engines warm, even if the session is closed meanwhile. */
  hold(): Disposable {
    this.holders++;
    this.lastUsed = new Date();
    return { [Symbol.dispose]: () => this.release() };
  }

  release(): void {
    if (--this.holders > 0) return;
    this.owner.forget(this.key);
    this.image[Symbol.dispose]();
    // A kernel's tables are old objects by now. Only a full collection frees them, and the runtime seldom starts one.
    if (this.profiled) setTimeout(() => Bun.gc(true)).unref();
  }

  private async profile(call: Call): Promise<Subject> {
    const { osHint, dtb, kernelBase } = this.settings;
    const { key, image } = this;
    const noting: Call = Object.assign(Object.create(call), { warn: (doubt: string) => this.doubts.add(doubt) });
    // Unverified Linux kernels are ranked by all that the image says of them. A Windows one has no more to say.
    const settles = async (kernel: KernelSign): Promise<boolean> =>
      kernel.os === "windows" && (await this.findSymbols([kernel], call).catch(() => undefined)) !== undefined;
    const running = (osHint ?? "linux") === "linux" ? await runningKernelSign(image, call) : undefined;
    const kernels = running ? [running] : await findKernels(image, osHint, noting, settles);
    const symbols = (asking: Call): Promise<Symbols> => this.findSymbols(kernels, asking);
    let os = osHint ?? kernels[0]?.os;
    if (!running && os === "linux") await requirePadding(image, call);
    // Signs of several systems: the one that has symbols is the one that can be read.
    if (!osHint && kernels.some((kernel) => kernel.os !== os)) {
      os = (await symbols(call).catch(() => call.signal.throwIfAborted()))?.kernel.os ?? os;
    }
    return { key, image, os, kernels, symbols, symbolsPath: this.settings.symbolsPath, dtb, kernelBase };
  }

  /** A failure is not remembered, so a file added later is found. */
  private findSymbols(kernels: readonly KernelSign[], call: Call): Promise<Symbols> {
    return this.mutex.take("symbols", call.signal, async () => {
      if (this.symbols && existsSync(this.symbols.path)) return this.symbols;
      const { symbolsPath } = this.settings;
      const places = [...(symbolsPath ? [symbolsPath] : []), ...symbolFolders()];
      this.symbols = await findSymbols(kernels, places, call, this.image).catch((failure) =>
        buildInstead(failure, this.image, kernels, call),
      );
      if (symbolsPath && this.symbols.isBuilt)
        call.warn(`Nothing at ${quoted(symbolsPath)} fits this kernel, so its symbols were built from the image.`);
      return this.symbols;
    });
  }
}
