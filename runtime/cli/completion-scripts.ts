// pagewalk completion: scripts for bash, zsh and fish.
import { START_UP_FLAGS } from "../server/policy";
import { invalidArgument } from "../support/errors";
import { shellQuote } from "../support/shell-words";
import type { CommandOptions, CommandReport, OwnCommand } from "./command";
import { COMMAND_FLAGS, OUTPUT_FLAGS } from "./command-line";
import { type Choices, type CommandChoices, type FlagChoices, flagChoices, toolChoices } from "./completion";
import { inert } from "./terminal";

interface Grammar {
  readonly commands: readonly CommandChoices[];
  /** Those that go with any command. */
  readonly flags: readonly FlagChoices[];
}

const brief = (doc: string): string => inert(doc.split(/\.\s|\.$/)[0] ?? "");
const valueFlags = (flags: readonly FlagChoices[]): string[] =>
  flags.flatMap(({ flag, value }) => (value ? [flag] : []));

/** The part that bash and zsh share. It sets `command`, and `choices` and `files` for the word after `previous`. */
function posixLookup({ commands, flags }: Grammar, before: string): string {
  const branch = (pattern: string, { words, takesFiles }: Choices): string =>
    `    ${pattern}) choices=(${shellQuote(words)})${takesFiles ? "; files=1" : ""} ;;`;
  const values = (name: string, own: readonly FlagChoices[]): string[] =>
    own.flatMap(({ flag, value }) => (value ? [branch(`${name}:${flag}`, value)] : []));
  return `  for word in ${before}; do
    if [[ $word == -- ]]; then literal=1
    elif [[ $word == = ]]; then skip=1
    elif [[ -n $skip ]]; then skip=
    elif [[ -z $command ]]; then
      case $word in
        ${valueFlags(flags).join("|")}) skip=1 ;;
        -*) ;;
        *) command=\${word//-/_} ;;
      esac
    fi
  done
  [[ -n $literal ]] && previous=
  case $command:$previous in
${commands.flatMap(({ name, flags: own }) => values(keyOf(name), own)).join("\n")}
${values("*", flags).join("\n")}
    :*|help:*) naming=1 ;;
${commands.map(({ name, operands }) => branch(`${keyOf(name)}:*`, operands)).join("\n")}
  esac`;
}

const keyOf = (name: string): string => name.replaceAll("-", "_");

/** `entry` writes a word with its description. */
function posixLists({ commands, flags }: Grammar, entry: (word: string, doc: string) => string): string {
  const list = (own: readonly FlagChoices[]): string => shellQuote(own.map(({ flag, doc }) => entry(flag, doc)));
  return `  if [[ $current == -* && -z $literal ]]; then
    files= choices=(${list(flags)})
    case $command in
${commands.map(({ name, flags: own }) => `      ${keyOf(name)}) choices+=(${list(own)}) ;;`).join("\n")}
    esac
  elif [[ -n $naming ]]; then
    choices=(${shellQuote(commands.map(({ name, doc }) => entry(name, doc)))})
  fi`;
}

const bash = (grammar: Grammar): string => `_pagewalk() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]}
  local word= command= skip= literal= naming= files= choices=()
  # bash splits --flag=value in three.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=\${COMP_WORDS[COMP_CWORD-2]}; fi
${posixLookup(grammar, `"\${COMP_WORDS[@]:1:COMP_CWORD-1}"`)}
${posixLists(grammar, (word) => word)}
  COMPREPLY=($(compgen -W "\${choices[*]}" -- "$current"))
  [[ -n $files ]] || return 0
  compopt -o default 2>/dev/null
  if ((\${#COMPREPLY[@]})); then
    compopt -o filenames 2>/dev/null
    mapfile -t -O "\${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$current")
  fi
}
complete -F _pagewalk pagewalk`;

const zsh = (grammar: Grammar): string => `#compdef pagewalk
_pagewalk() {
  local current=$PREFIX previous=\${words[CURRENT-1]} word= command= skip= literal= naming= files= result=1
  local -a choices
  if [[ $current == --*=* ]]; then previous=\${current%%=*}; compset -P 1 '*='; current=$PREFIX; fi
${posixLookup(grammar, `\${words[2,CURRENT-1]}`)}
${posixLists(grammar, (word, doc) => `${word}:${brief(doc)}`)}
  _describe pagewalk choices && result=0
  [[ -n $files ]] && _files && result=0
  return result
}
if [[ $funcstack[1] == _pagewalk ]]; then _pagewalk "$@"; else compdef _pagewalk pagewalk; fi`;

function fish({ commands, flags }: Grammar): string {
  const quote = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;
  const offer = ({ words, takesFiles }: Choices): string =>
    `${takesFiles ? " -F" : " -f"}${words.length > 0 ? ` -a ${quote(words.join(" "))}` : ""}`;
  const flagLine = (start: string, { flag, doc, value }: FlagChoices): string =>
    `${start} -l ${flag.slice(2)}${value ? ` -r${offer(value)}` : ""} -d ${quote(brief(doc))}`;
  const lines = commands.flatMap(({ name, doc, flags: own, operands }) => {
    const start = `complete -c pagewalk -n '__pagewalk_is ${keyOf(name)}'`;
    return [
      `complete -c pagewalk -n '__pagewalk_is none help' -a ${name} -d ${quote(brief(doc))}`,
      start + offer(operands),
      ...own.map((one) => flagLine(start, one)),
    ];
  });
  return `function __pagewalk_is
    set -l skip
    for word in (commandline -opc)[2..]
        if set -q skip[1]
            set skip
        else if contains -- $word ${valueFlags(flags).join(" ")}
            set skip 1
        else if not string match -q -- '-*' $word
            contains -- (string replace -a -- - _ $word) $argv
            return
        end
    end
    contains none $argv
end
complete -c pagewalk -e
complete -c pagewalk -f
${[...flags.map((one) => flagLine("complete -c pagewalk", one)), ...lines].join("\n")}`;
}

const SCRIPTS: ReadonlyMap<string, (grammar: Grammar) => string> = new Map(Object.entries({ bash, zsh, fish }));

export function completion({ operands }: CommandOptions, ownCommands: readonly OwnCommand[]): CommandReport {
  const script = operands.length === 1 ? SCRIPTS.get(operands[0] ?? "") : undefined;
  if (!script)
    throw invalidArgument("completion takes one shell's name", `Name one of ${[...SCRIPTS.keys()].join(", ")}`);
  const own = ownCommands.map(({ name, doc, operand = "" }) => ({
    name,
    doc,
    flags: (COMMAND_FLAGS[name] ?? []).map(flagChoices),
    operands: { words: operand.includes("|") ? operand.split("|") : [], takesFiles: operand.includes("DIR") },
  }));
  const flags = [...START_UP_FLAGS, ...OUTPUT_FLAGS].map(flagChoices);
  return { ok: true, text: script({ commands: [...toolChoices(), ...own], flags }) };
}
