// Tab completion for bash and zsh. Whatever is not a command, a flag or one of a flag's choices is a file name.
import type { Option } from "commander";
import { shellQuote } from "../../base/shell.ts";
import { type CommandOutline, flatten } from "./outline.ts";

function flagsOf({ short, long }: Option): string[] {
  return [short, long].filter((flag) => flag !== undefined);
}

/** Sets `named` to the command that the words so far name. Both shells read it, given their own list of words. */
function commandFinder(program: CommandOutline, words: string): string {
  const paths = flatten(program).slice(1).map(({ path }) => shellQuote(path.join(" ")));
  return `  local named= word
  for word in ${words}; do
    case "\${named:+$named }$word" in
      ${paths.join("|")}) named="\${named:+$named }$word" ;;
      *) break ;;
    esac
  done`;
}

/** With no command named, flags are those of `run`, which may be left out. */
function optionsOf(command: CommandOutline): Option[] {
  const run = command.subcommands.find(({ path }) => path.join() === "run");
  return run ? [...command.options.filter(({ long }) => long !== "--help"), ...run.options] : command.options;
}

function bashCase(command: CommandOutline): string {
  const options = optionsOf(command);
  const choices = options.flatMap(({ long, argChoices }) =>
    argChoices ? [`; [ "$3" != ${long} ] || choices=${shellQuote(argChoices.join(" "))}`] : []
  );
  return `    ${shellQuote(command.path.join(" "))}) flags=${shellQuote(options.flatMap(flagsOf).join(" "))}` +
    ` commands=${shellQuote(command.subcommands.map(({ path }) => path.at(-1)).join(" "))}${choices.join("")} ;;`;
}

export function bashCompletion(program: CommandOutline): string {
  return `_drover() {
${commandFinder(program, '"${COMP_WORDS[@]:1:COMP_CWORD-1}"')}
  local flags commands choices=
  case "$named" in
${flatten(program).map(bashCase).join("\n")}
  esac
  [ "$3" = "\${named##* }" ] || [ "$COMP_CWORD" = 1 ] || commands=
  case "$2" in -*) choices=$flags ;; esac
  mapfile -t COMPREPLY < <(compgen -W "\${choices:-$commands}" -- "$2")
}
complete -o default -F _drover drover
`;
}

function zshList(items: [word: string, description: string][]): string {
  return `(${items.map(([word, description]) => shellQuote(`${word}:${description}`)).join(" ")})`;
}

function zshCase(command: CommandOutline): string {
  const options = optionsOf(command);
  const flags = zshList(options.flatMap((option) => flagsOf(option).map((flag) => [flag, option.description])));
  const commands = zshList(command.subcommands.map(({ path, summary }) => [path.at(-1)!, summary]));
  const choices = options.flatMap(({ long, argChoices }) =>
    argChoices ? [`\n      [[ $words[CURRENT-1] == ${long} ]] && choices=(${argChoices.join(" ")})`] : []
  );
  const name = shellQuote(command.path.join(" "));
  return `    ${name})\n      flags=${flags}\n      commands=${commands}${choices.join("")} ;;`;
}

export function zshCompletion(program: CommandOutline): string {
  return `#compdef drover
_drover() {
${commandFinder(program, "${words[2,CURRENT-1]}")}
  local -a flags commands choices
  case "$named" in
${flatten(program).map(zshCase).join("\n")}
  esac
  if (( $#choices )); then compadd -a choices
  elif [[ $PREFIX == -* ]]; then _describe option flags
  else
    [[ $words[CURRENT-1] == \${named##* } || $CURRENT == 2 ]] && _describe command commands
    _files
  fi
}
# The file works both on fpath and when it is sourced.
if [[ $funcstack[1] == _drover ]]; then _drover; else compdef _drover drover; fi
`;
}
