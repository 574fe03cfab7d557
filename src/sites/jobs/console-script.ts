// The two ends, on a site, of an Interactive job's streams. They meet in files in the attempt's folder, which the
// login host shares with the job's host, so no port is needed and nothing is lost while nobody is attached.
import { shellQuote } from "../../base/shell.ts";

/** What was typed, and a file that is empty until the input has ended. */
export const CONSOLE_FILES = "typed typed.end";
/** The most that one answer carries of each stream. */
export const CHUNK_BYTES = 256 * 1024;

// Each round opens both files anew, which is what makes NFS look for changes.
const FEED = `drover_feed() {
  while { read -r drover_last || :; } <"$drover_folder/typed.end" 5<"$drover_folder/typed"; do
    command -p cat <&4 && [ -z "$drover_last" ] && command -p sleep 0.1 || break
  done 4<"$drover_folder/typed"
}`;

/** Runs `command` on what is typed, and sets `$drover_code`. The copies are shell words for files. */
export function consoleLines(command: string, copies: { stdout?: string; stderr?: string }): string[] {
  let line = `drover_feed | { (exec ${command} 3>&-); echo $? >"$drover_folder/code"; ` +
    `echo end >"$drover_folder/typed.end"; }`;
  if (copies.stderr) line = `{ { ${line}; } 2>&1 >&3 | command -p tee -a ${copies.stderr} >&2; } 3>&1`;
  if (copies.stdout) line = `${line} | command -p tee -a ${copies.stdout}`;
  return [FEED, line, `read -r drover_code <"$drover_folder/code" || drover_fail "it was stopped by a signal"`];
}

/**
 * Answers each line `STDOUT_OFFSET STDERR_OFFSET more|end TYPED` with a line `STDOUT,STDERR`, all data in base64.
 * A lost connection ends it, and does not end the job's input.
 */
export function relayScript(folder: string): string {
  return `cd ${shellQuote(folder)} 2>/dev/null || exit 0
from() { tail -c +$(($2 + 1)) $1 | head -c ${CHUNK_BYTES} | base64 -w 0; }
while read -r out err input typed; do
  if [ "$typed" ]; then printf %s "$typed" | base64 -d >>typed; fi
  if [ "$input" = end ] && [ ! -s typed.end ]; then echo end >typed.end; fi
  echo "$(from stdout $out),$(from stderr $err)"
done 2>/dev/null`;
}
