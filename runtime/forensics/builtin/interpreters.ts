// What a shell or interpreter was asked to run, from its arguments.
import { baseName } from "../triage/checks/paths";

/** Each option is a pattern for a whole argument. */
interface Syntax {
  readonly names: RegExp;
  /** The code follows as an argument. */
  readonly command: RegExp;
  /** A value follows, which is not the script. */
  readonly valued: RegExp;
  readonly module?: RegExp;
}

const SHELL: Syntax = {
  names: /^(sh|r?bash|dash|ash|hush|zsh|[lmor]?ksh|(t|bsd-)?csh|fish|yash|posh|sash)$/,
  command: /^-[a-zA-Z]*c[a-zA-Z]*$/,
  valued: /^([-+][a-z]*[oO]|--rcfile|--init-file)$/,
};

const SYNTAXES: readonly Syntax[] = [
  SHELL,
  {
    names: /^(python|pypy|platform-python)$/,
    command: /^-[bBdEiIOqsSu]*c/,
    module: /^-[bBdEiIOqsSu]*m/,
    valued: /^-[WX]$/,
  },
  { names: /^perl$/, command: /^-[alnpstTwW]*[eE]/, valued: /^-I$/ },
  { names: /^ruby$/, command: /^-[alnpw]*e/, module: /^-S$/, valued: /^-[CIr]$/ },
  { names: /^php$/, command: /^-r$/, module: /^-S$/, valued: /^-[cdtz]$/ },
  {
    names: /^(node|nodejs)$/,
    command: /^(-[ep]+|--eval|--print)$/,
    valued: /^(-r|--(require|import|loader|env-file))$/,
  },
  { names: /^(lua|luajit|tclsh|wish|jimsh|expect|guile)$/, command: /^-[ec]$/, valued: /^-l$/ },
  { names: /^[gmn]?awk$/, command: /^[^-]/, valued: /^-[Fv]$/, module: /^-f/ },
];

export interface Invocation {
  readonly interpreter: string;
  readonly shell: boolean;
  readonly runs?: "script" | "module" | "command" | "input";
  readonly interactive?: boolean;
  /** As it was given. */
  readonly script?: string;
}

/** No option or name is longer, and the patterns here must not be tried on megabytes. */
const LONGEST_OPTION = 64;
const PATH_MAX = 4096;

/** Without a login shell's dash, and without a version. */
const plainName = (path: string): string =>
  baseName(path)
    .slice(0, LONGEST_OPTION)
    .replace(/^-|[-.]?(\d[\w.-]*|static)$/g, "");

function parse(syntax: Syntax, args: readonly string[]): Pick<Invocation, "runs" | "interactive" | "script"> {
  let interactive: true | undefined;
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? "";
    if (syntax === SHELL ? /^-[a-z]*i[a-z]*$/.test(word) : word === "-i") interactive = true;
    if (syntax.command.test(word)) return { runs: "command", interactive };
    if (syntax.module?.test(word)) return { runs: "module", interactive };
    if (syntax === SHELL ? /^-[a-z]*s[a-z]*$/.test(word) : word === "-") break;
    if (syntax.valued.test(word)) at++;
    else if (!/^[-+]/.test(word)) return { runs: "script", interactive, script: word };
  }
  return { runs: "input", interactive };
}

/** Undefined unless `program` is a shell or interpreter. BusyBox is whichever its arguments say. */
export function invocationOf(program: string, readArguments: () => string[] | undefined): Invocation | undefined {
  const own = plainName(program);
  const syntaxOf = (name: string): Syntax | undefined => SYNTAXES.find(({ names }) => names.test(name));
  const isMultiCall = own === "busybox" || own === "toybox";
  if (!isMultiCall && !syntaxOf(own)) return undefined;
  const words = (readArguments() ?? []).map((word) => word.slice(0, word.startsWith("-") ? LONGEST_OPTION : PATH_MAX));
  const [first = "", ...args] = isMultiCall && plainName(words[0] ?? "") === own ? words.slice(1) : words;
  const interpreter = isMultiCall ? plainName(first) : own;
  const syntax = syntaxOf(interpreter);
  if (!syntax) return undefined;
  // A program that sets its title overwrites its arguments. A shell cannot, but may be started under any name.
  const isIntact = syntax === SHELL ? words.length > 0 : syntax.names.test(plainName(first));
  return { interpreter, shell: syntax === SHELL, ...(isIntact && parse(syntax, args)) };
}
