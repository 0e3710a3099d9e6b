// Whether a script or native code is to blame, on a stack that has both.
import type { Module } from "../../symbols/symbols";
import { ownFrame, type StackFrame, spellFrame } from "./evidence";

const STANDARD_LIBRARY = /^<frozen |\/lib(64)?\/python\d\.\d+t?\/(?!(site|dist)-packages\/)|\/python\d+t?\.zip\//;
/** What pip installs: packages, and the scripts that start them. */
const INSTALLED = /\/(site|dist)-packages\/|\/bin\/[^/.]+$/;
const INTERPRETER_MODULE = /\/(lib)?python\d[^/]*$|\/lib-dynload\/|\/libffi[.-][^/]*$/;
/** Where the interpreter is linked into another program, only its sources tell it from that. */
const INTERPRETER_SOURCE = /(^|\/)(Objects|Python|Modules|Include|Parser)\/[\w/.]+\.[ch]$/;

/** The innermost frame of the program's own scripts, or failing that of a package, or of the standard library. */
function scriptFrame<Frame extends StackFrame>(frames: readonly Frame[]): Frame | undefined {
  const scripts = frames.filter(({ language }) => language);
  const added = scripts.filter(({ file = "" }) => !STANDARD_LIBRARY.test(file));
  return added.find(({ file = "" }) => !INSTALLED.test(file)) ?? added[0] ?? scripts[0];
}

export interface Blame<Frame> {
  /** The innermost of the program's own: a script's, unless that called an extension whose source line is known. */
  readonly own?: Frame;
  /** The one to ask for variables. It may be the interpreter's. */
  readonly native?: Frame;
  readonly script?: Frame;
}

export function blameIn<Frame extends StackFrame>(frames: readonly Frame[], modules: readonly Module[]): Blame<Frame> {
  const script = scriptFrame(frames);
  if (!script) {
    const own = ownFrame(frames, modules);
    return { own, native: own };
  }
  const called = frames.slice(
    0,
    frames.findIndex(({ language }) => language),
  );
  const interpreter = new Set(modules.filter(({ path }) => INTERPRETER_MODULE.test(path)).map(({ name }) => name));
  const extension = ownFrame(
    called.filter(({ module = "", file }) => file && !interpreter.has(module) && !INTERPRETER_SOURCE.test(file)),
    modules,
  );
  return { own: extension ?? script, native: extension ?? ownFrame(called, modules), script };
}

/** A sentence on whichever of the script's frame and the native one is not `own`. */
export function spellOtherSide({ own, native, script }: Blame<StackFrame>, culprit?: string): string | undefined {
  if (script && script !== own) return `The script's line is ${spellFrame(script)}.`;
  return script && native && culprit ? `The culprit is in the interpreter's ${spellFrame(native)}.` : undefined;
}
