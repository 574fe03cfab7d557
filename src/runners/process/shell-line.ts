// How `/bin/sh -c LINE` is run, which is what a line of a command list is.
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { plainWords } from "../../base/shell.ts";
import { findOnPath } from "./lookup.ts";

const SHELL = "/bin/sh";

/** The keywords and built-in commands of the shells that serve as /bin/sh: dash, bash and BusyBox's ash. */
const SHELL_WORDS = new Set(
  `. : alias bg bind break builtin caller case cd chdir command compgen complete compopt continue coproc declare dirs
  disown do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash help history
  if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt
  source suspend test then time times trap true type typeset ulimit umask unalias unset until wait while`.split(/\s+/),
);
/** An assignment, a job such as `%1`, or what the shell would take for one of its own options. */
const NOT_A_PROGRAM = /=|^[%+-]|^$/;
/** The variable in which `export -f NAME` puts a function. Red Hat's older bash ends it with `()`. */
const EXPORTED_FUNCTION = /^BASH_FUNC_(.+)(?:%%|\(\))$/;
/**
 * These make bash read a line as dash does: it runs no startup file and calls no exported function (-p), expands no
 * braces (+B), and its `echo` reads backslashes.
 */
const AS_DASH = ["-p", "+B", "-O", "xpg_echo"];

export function isShellLine(argv: readonly string[]): boolean {
  return argv.length === 3 && argv[0] === SHELL && argv[1] === "-c";
}

export class ShellLines {
  private readonly functions: Set<string>;
  private shell: readonly string[] | undefined;

  constructor(private readonly variables: Readonly<Record<string, string>>) {
    this.functions = new Set(Object.keys(variables).flatMap((name) => EXPORTED_FUNCTION.exec(name)?.[1] ?? []));
  }

  /** The program and its arguments, if a shell would do no more than start it. Leaving the shell out halves the cost. */
  withoutShell(line: string): string[] | undefined {
    const words = plainWords(line);
    const name = words?.[0] ?? "";
    return NOT_A_PROGRAM.test(name) || SHELL_WORDS.has(name) || this.functions.has(name) ? undefined : words;
  }

  withShell(line: string): string[] {
    this.shell ??= this.chooseShell();
    return [...this.shell, "-c", line, ...this.shell[0] === SHELL ? [] : [SHELL]];
  }

  /** dash drops exported functions from the environment, so a bash further down would not find them. */
  private chooseShell(): string[] {
    const dropsFunctions = this.functions.size > 0 && basename(realpathSync(SHELL)) !== "bash";
    const bash = dropsFunctions ? findOnPath("bash", `/bin:${this.variables.PATH}`) : undefined;
    return bash ? [bash, ...AS_DASH] : [SHELL];
  }
}
