// What can be told about one line of shell text without running a shell.
import { join } from "node:path";
import process from "node:process";
import { isExecutableFile } from "../runners/process/lookup.ts";

/** Words that start a command without being a file on PATH. */
const SHELL_WORDS = new Set(
  ": . [ [[ ! { case cd command conda eval exec exit export for if module set source time trap ulimit umask until while"
    .split(" "),
);
/** These two let most lines of a long list pass with no closer look. */
const SURELY_CLOSED = /^[^'"`(<\\]*(?:(?:'[^']*'|"[^"`(\\]*")[^'"`(<\\]*)*$/;
const MAY_BE_BLOCK = /^(?:[})]|(?:for|while|until|do|done|if|then|else|elif|fi|case|esac)\b)/;
const HERE_DOCUMENT = /<<-?[ \t]*['"\\]?[a-z_]/iy;
const OPENERS: Record<string, string> = {
  "'": "a quote (')",
  '"': 'a quote (")',
  "`": "a backquote",
  "(": "a bracket",
};
const BLOCK_START =
  /^(?:(?:for|while|until)\s(?!.*\bdone\b)|if\s(?!.*\bfi\b)|case\s(?!.*\besac\b)|(?:function \w+\s*|\w+\s*\(\)\s*)?\{$)/;
const BLOCK_MIDDLE = /^(do|then|else|elif)(\s|$)/;
const BLOCK_END = /^(done|fi|esac|\}|\))\s*($|[;<>|&#])/;
const LAST_OPERATOR = /^[^#]*[^\\#](&&|\|)$/;

/** True if the first word is a program, a path, an assignment or a word of the shell. */
export function startsWithCommand(line: string): boolean {
  const word = /^[\s(]*([^\s;&|<>]*)/.exec(line)![1]!;
  if (SHELL_WORDS.has(word) || /^(\w+=|["']?\$[\w{]|\.{0,2}\/[^,]*$)/.test(word)) return true;
  // `test = 1` sets a variable in many languages.
  if (/^\s*\S+\s+[:?+]?=\s/.test(line)) return false;
  return (process.env.PATH ?? "").split(":").some((folder) => isExecutableFile(join(folder, word)));
}

/** A quote, bracket or here-document that the line opens and does not close. */
function leftOpen(line: string): string | undefined {
  const open: string[] = [];
  for (let at = 0; at < line.length; at++) {
    const [char, inside] = [line[at]!, open.at(-1)];
    if (char === "\\") at++;
    else if (char === (inside === "(" ? ")" : inside)) open.pop();
    else if (char === "`" || (char === "(" && (inside !== '"' || line[at - 1] === "$"))) open.push(char);
    else if (inside === '"') continue;
    else if (char === '"') open.push(char);
    else if (char === "'") {
      // Shells disagree on where $'...' ends, so such a line is left to the shell.
      if (line[at - 1] === "$") return undefined;
      at = line.indexOf("'", at + 1);
      // Inside "$(...)" or "`...`" this scanner may have lost track, and it must not refuse a good line.
      if (at < 0) return open.length > 1 ? undefined : OPENERS["'"];
    } else if (char === "#" && /^$|[\s;&|]/.test(line[at - 1] ?? "") && open.length === 0) break;
    else if (char === "<" && open.length === 0 && line[at - 1] !== "<") {
      HERE_DOCUMENT.lastIndex = at;
      if (HERE_DOCUMENT.test(line)) return "a here-document";
    }
  }
  return open.length === 1 ? OPENERS[open[0]!] : undefined;
}

/** Why the line is only a part of a command that spans several lines, if it is. The line has been trimmed. */
export function whyIncomplete(line: string): string | undefined {
  const last = line.at(-1);
  if (last === "\\" && !line.endsWith("\\\\")) return "the line ends in a backslash";
  if (last === "{" || MAY_BE_BLOCK.test(line)) {
    if (BLOCK_END.test(line)) return "this ends a block that began on another line";
    if (BLOCK_MIDDLE.test(line)) return "this continues a block that began on another line";
    if (BLOCK_START.test(line)) return "this begins a block that does not end on this line";
  }
  if ((last === "&" || last === "|") && LAST_OPERATOR.test(line)) return "the line ends in an operator";
  const opened = SURELY_CLOSED.test(line) ? undefined : leftOpen(line);
  return opened && `the line opens ${opened} and does not close it`;
}
